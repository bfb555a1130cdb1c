"""A mock of OpenAI's chat endpoint. Usage: upstream.py PORT [CERTIFICATE KEY]. A path with /open in it never ends."""

import asyncio
import json
import re
import ssl
import sys
from typing import cast

EVENTS = 100
# Each event is a write of its own, as when a model makes it.
EVENT_GAP = 0.002
HEAD = b"""HTTP/1.1 200 OK
date: Sat, 02 Jan 2027 12:00:00 GMT
server: cloudflare
cf-ray: 8fb1c2d3e4f5a6b7-IAD
strict-transport-security: max-age=31536000; includeSubDomains; preload
x-content-type-options: nosniff
x-request-id: req_0123456789abcdef0123456789abcdef
openai-organization: org-bench
openai-processing-ms: 312
openai-version: 2020-10-01
x-ratelimit-limit-requests: 10000
x-ratelimit-limit-tokens: 30000000
x-ratelimit-remaining-requests: 9999
x-ratelimit-remaining-tokens: 29999000
x-ratelimit-reset-requests: 6ms
x-ratelimit-reset-tokens: 2ms
""".replace(b"\n", b"\r\n")
COMMON = {"id": "chatcmpl-0123456789abcdefghijklmnopqrs", "created": 1798891200, "model": "gpt-4o-2024-08-06"}
USAGE = {
    "prompt_tokens": 250,
    "completion_tokens": 100,
    "total_tokens": 350,
    "prompt_tokens_details": {"cached_tokens": 0, "audio_tokens": 0},
    "completion_tokens_details": {"reasoning_tokens": 0, "audio_tokens": 0},
}
CHOICE = {"index": 0, "message": {"role": "assistant", "content": "Some words. " * 35}, "finish_reason": "stop"}
BODY = json.dumps({**COMMON, "object": "chat.completion", "choices": [CHOICE], "usage": USAGE}).encode()
WHOLE = HEAD + b"content-type: application/json\r\ncontent-length: %d\r\n\r\n" % len(BODY) + BODY


def chunk(data: str) -> bytes:
    text = f"data: {data}\n\n".encode()
    return b"%x\r\n%s\r\n" % (len(text), text)


def event(choices: list[object], usage: object = None) -> bytes:
    return chunk(json.dumps({**COMMON, "object": "chat.completion.chunk", "choices": choices, "usage": usage}))


DELTA = event([{"index": 0, "delta": {"content": " word"}, "finish_reason": None}])
END = event([{"index": 0, "delta": {}, "finish_reason": "stop"}]) + event([], USAGE) + chunk("[DONE]") + b"0\r\n\r\n"


class Provider(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.head, self.missing, self.is_stream = b"", -1, False

    def data_received(self, data: bytes) -> None:
        if self.missing < 0:
            self.head, blank, data = (self.head + data).partition(b"\r\n\r\n")
            if not blank:
                return
            length = re.search(rb"(?i)content-length: (\d+)", self.head)
            self.missing, self.is_stream = int(length[1]) if length else 0, False
        self.missing -= len(data)
        self.is_stream |= self.missing < 4096 and re.search(rb'"stream": ?true', data[-4096:]) is not None
        if self.missing == 0:
            if self.is_stream:
                self.transport.write(HEAD + b"content-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n")
                self.stream(EVENTS, b"/open" in self.head)
            else:
                self.transport.write(WHOLE)
            self.head, self.missing = b"", -1

    def stream(self, events: int, stays_open: bool) -> None:
        if self.transport.is_closing():
            return
        if events:
            self.transport.write(DELTA * (5 if stays_open else 1))
            asyncio.get_running_loop().call_later(EVENT_GAP, self.stream, events - 1, stays_open)
        else:
            self.transport.write(chunk("[OPEN]") if stays_open else END)


async def main() -> None:
    tls = None
    if sys.argv[2:]:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(sys.argv[2], sys.argv[3])
    loop = asyncio.get_running_loop()
    await (await loop.create_server(Provider, "127.0.0.1", int(sys.argv[1]), ssl=tls, backlog=4096)).serve_forever()


asyncio.run(main())
