"""Measures the CPU time that the hooks add to a call. The last line is JSON.

Usage: bench.py [CALLS]

Rounds of plain and watched calls take turns on an in-memory transport, so that no network noise hides the difference.
Captures go over loopback to a sink in another process.
"""

import json
import multiprocessing
import statistics
import sys
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx2

import ratewatch

ROUNDS = 20
CALL = json.loads((Path(__file__).parents[1] / "tests/bench-call.json").read_text())
PROVIDER, INTERNAL = "http://provider.test/v1/chat/completions", "http://orders.test/v1/orders"
INTERNAL_HEADERS = httpx2.Headers(CALL["internal_headers"])
REPLY = json.dumps({"choices": [{"message": {"content": "word " * 200}}], "usage": CALL["usage"]}).encode()
RESPONSE_HEADERS = httpx2.Headers(CALL["response_headers"])
del RESPONSE_HEADERS["set-cookie"]  # httpx's cookie jar would take most of both sides' time.


class Sink(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


class Body(httpx2.SyncByteStream):
    def __iter__(self) -> Iterator[bytes]:
        yield REPLY


def request(prompt_bytes: int) -> bytes:
    return json.dumps({"messages": [{"role": "user", "content": "word " * (prompt_bytes // 5)}], "model": "m"}).encode()


def new_client() -> httpx2.Client:
    def respond(request: httpx2.Request) -> httpx2.Response:
        headers = INTERNAL_HEADERS if request.url.host == "orders.test" else RESPONSE_HEADERS
        return httpx2.Response(200, headers=headers, stream=Body())

    return httpx2.Client(transport=httpx2.MockTransport(respond), headers=CALL["request_headers"])


def measure(client: httpx2.Client, url: str, body: bytes, calls: int) -> float:
    """Microseconds of CPU a call, in the whole process."""
    before = time.process_time()
    for _ in range(calls):
        client.post(url, content=body)
    ratewatch.flush(60)
    return (time.process_time() - before) * 1e6 / calls


def main() -> None:
    calls = max(1, int(sys.argv[1] if len(sys.argv) > 1 else 10_000) // ROUNDS)
    sink = HTTPServer(("127.0.0.1", 0), Sink)
    multiprocessing.get_context("fork").Process(target=sink.serve_forever, daemon=True).start()
    origin = f"http://127.0.0.1:{sink.server_port}"
    # Takes the hooks off and on, so that the plain calls pay nothing for them.
    client, plain_send = new_client(), httpx2.Client._send_single_request
    ratewatch.instrument(client="bench", url=origin)
    hooked_send = httpx2.Client._send_single_request

    def run(send: object, url: str, body: bytes, count: int) -> float:
        httpx2.Client._send_single_request = send
        return measure(client, url, body, count)

    def added(url: str, body: bytes, count: int) -> float:
        # The first round warms up.
        differences = [
            run(hooked_send, url, body, count) - run(plain_send, url, body, count) for _ in range(ROUNDS + 1)
        ]
        return round(statistics.median(differences[1:]), 1)

    report = {
        "language": "python",
        "calls": calls * ROUNDS,
        "overhead_us": added(PROVIDER, request(2_000), calls),
        "large_prompt_us": added(PROVIDER, request(400_000), max(calls // 10, 1)),
        "ignored_host_us": added(INTERNAL, request(2_000), calls),
        "captures_received": ratewatch.stats().sent,
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main()
