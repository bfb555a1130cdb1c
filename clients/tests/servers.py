"""The loopback servers that the tests talk to: a mock provider, the real agent, and a recorder in front of it."""

import contextlib
import gzip
import http.client
import json
import os
import re
import subprocess
import threading
import time
from collections import namedtuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client.parser import text_string_to_metric_families

CANARY = "canary"
PROMPT = f"{CANARY} prompt"
INPUT_TOKENS, OUTPUT_TOKENS = 12, 30

# So that no SDK looks for credentials, or reports to a tracing service.
OFFLINE = {
    "AWS_ACCESS_KEY_ID": "AKIAMADEUP",
    "AWS_SECRET_ACCESS_KEY": CANARY,
    "AWS_REGION": "us-east-1",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "NO_GCE_CHECK": "true",
    "LANGSMITH_TRACING": "false",
}

Received = namedtuple("Received", "path headers body time")


def key(account):
    """The provider answers this key as `org-ACCOUNT`."""
    return f"sk-{CANARY}-key-{account}"


def eventually(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


def clean_environment(**settings):
    """Nothing that could point a program at another agent, provider or proxy."""
    foreign = re.compile(
        r"^(RATEWATCH|OPENAI|ANTHROPIC|OTEL|AWS|GOOGLE|GEMINI|LANGCHAIN|LANGSMITH|GITHUB)_|_PROXY$", re.IGNORECASE
    )
    return {name: value for name, value in os.environ.items() if not foreign.search(name)} | OFFLINE | settings


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        while "transfer-encoding" in self.headers and (
            chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]
        ):
            body += chunk
        request = Received(self.path, self.headers, body, time.monotonic())
        self.server.received.append(request)
        self.server.answer(self, request)

    do_GET = do_POST

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def reply(self, status, body, headers=None):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.begin(status, {"content-type": "application/json", "content-length": len(body), **(headers or {})})
        self.wfile.write(body)

    def stream(self, headers, parts, after_first=lambda: None):
        self.begin(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"} | headers)
        for index, part in enumerate([*parts, b""]):
            data = part if isinstance(part, bytes) else part.encode()
            self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
            if index == 0:
                after_first()

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, port=0, tls=None):
        super().__init__(("127.0.0.1", port), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.received = []
        self.stopped = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.stopped.set()
        self.shutdown()
        self.server_close()


def openai_reply(is_stream):
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
    usage["total_tokens"] = INPUT_TOKENS + OUTPUT_TOKENS
    message = {"role": "assistant", "content": f"{CANARY} reply"}
    if not is_stream:
        return {"id": "1", "choices": [{"index": 0, "message": message, "finish_reason": "stop"}], "usage": usage}
    events = [{"choices": [{"index": 0, "delta": message}], "usage": None}, {"choices": [], "usage": usage}]
    return [*(f"data: {json.dumps(event)}\n\n" for event in events), "data: [DONE]\n\n"]


def anthropic_reply(is_stream):
    block = {"type": "text", "text": f"{CANARY} reply"}
    message = {"id": "1", "type": "message", "role": "assistant", "model": "m"}
    if not is_stream:
        return message | {"content": [block], "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}}
    message |= {"content": [], "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": 1}}
    events = [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block | {"text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": block | {"type": "text_delta"}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": OUTPUT_TOKENS}},
        {"type": "message_stop"},
    ]
    return [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events]


class Provider(Server):
    """Speaks Anthropic's API at /v1/messages, and OpenAI's elsewhere. Its refusals name no account."""

    def __init__(self):
        # What to answer next: "ok", "hang", "stall", "redirect", or a 429's error code. After the script, "ok".
        self.script = []
        self.retry_after_ms = 20
        # A stream stops after its first event until this returns.
        self.mid_stream = lambda: None
        super().__init__()

    def answer(self, handler, request):
        step = self.script.pop(0) if self.script else "ok"
        if step == "ok":
            self.serve(handler, request)
        elif step == "redirect":
            handler.reply(307, {}, {"location": "/moved"})
        elif step == "hang":
            self.stopped.wait()
        elif step == "stall":
            handler.begin(429, {"content-length": 100, "retry-after-ms": self.retry_after_ms})
            self.stopped.wait()
        else:
            error = {"error": {"message": f"Too much of {PROMPT}", "code": step}}
            headers = {"retry-after-ms": self.retry_after_ms, "content-encoding": "gzip"}
            handler.reply(429, gzip.compress(json.dumps(error).encode()), headers)

    def serve(self, handler, request):
        secret = (request.headers["x-api-key"] or request.headers["authorization"] or "none").split()[-1]
        account = f"org-{secret.rpartition('-')[2]}"
        is_stream = b'"stream":true' in request.body.replace(b" ", b"")
        if request.path.startswith("/v1/messages"):
            reply = anthropic_reply(is_stream)
            headers = {
                "anthropic-organization-id": account,
                "anthropic-ratelimit-requests-limit": 500,
                "anthropic-ratelimit-requests-remaining": 499,
            }
        else:
            reply = openai_reply(is_stream)
            headers = {
                "openai-organization": account,
                "x-ratelimit-limit-requests": 500,
                "x-ratelimit-remaining-requests": 499,
                "x-ratelimit-reset-requests": "120ms",
                "x-ratelimit-reset-tokens": "900µs".encode().decode("latin-1"),
            }
        headers |= {"set-cookie": f"session={CANARY}", "x-request-id": CANARY, "x-ratelimit-key": secret}
        if not is_stream:
            handler.reply(200, gzip.compress(json.dumps(reply).encode()), headers | {"content-encoding": "gzip"})
            return
        handler.stream(headers, reply, self.mid_stream)


class Recorder(Server):
    """Keeps what the hooks send. It passes that on to `agent`, or with none plays an agent itself."""

    def __init__(self, agent=None, port=0, tls=None):
        self.agent = agent
        # The next answers to acquire, each (status, body) or a function that returns one. After them, a grant.
        self.script = []
        self.hangs = False
        # It hangs up on every request, as if it had been killed.
        self.is_dead = False
        self.is_healthy = True
        self.answers_to_lose = 0
        super().__init__(port, tls)

    def answer(self, handler, request):
        if self.hangs:
            self.stopped.wait()
        elif self.is_dead or (request.path == "/v1/captures" and self.answers_to_lose):
            self.answers_to_lose -= not self.is_dead
            handler.close_connection = True
        elif self.agent:
            handler.reply(*self.agent.request(handler.command, request.path, request.body, dict(request.headers)))
        elif request.path != "/v1/acquire":
            handler.reply(200 if self.is_healthy else 503, {"rejected": 0})
        else:
            step = self.script.pop(0) if self.script else (200, {"reservation": f"r{len(self.acquires)}"})
            handler.reply(*(step() if callable(step) else step))

    def posts(self, path):
        return [request for request in self.received if request.path == path]

    def bodies(self, path):
        return [json.loads(request.body) for request in self.posts(path)]

    @property
    def captures(self):
        batches = {request.headers["ratewatch-batch"]: request.body for request in self.posts("/v1/captures")}
        return [capture for batch in batches.values() for capture in json.loads(batch)]

    @property
    def responses(self):
        return [capture for capture in self.captures if capture.get("phase") != "usage"]

    @property
    def acquires(self):
        return self.bodies("/v1/acquire")

    @property
    def shards(self):
        return {request.headers["ratewatch-shard"] for request in self.received}

    def total(self, field):
        return sum(capture.get(field, 0) for capture in self.captures)

    def everything(self):
        return "".join(f"{request.path}{request.headers}{request.body}" for request in self.received)


class Agent:
    def __init__(self, binary, folder, **settings):
        self.folder = folder
        self.log = folder / "agent.log"
        command = [binary, "serve", "--listen", "127.0.0.1:0", "--data-dir", folder / "data"]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, stderr=log, env=clean_environment(**settings))

    def __enter__(self):
        def listening():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(r"listening on http://(127\.0\.0\.1:\d+)\s", self.log.read_text())

        self.address = eventually(listening)[1]
        self.url = f"http://{self.address}"
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def request(self, method, path, body=None, headers=None):
        with contextlib.closing(http.client.HTTPConnection(self.address, timeout=60)) as connection:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return response.status, response.read()

    def scrape(self):
        return self.request("GET", "/metrics")[1].decode()

    def metric(self, name, **labels):
        """The sum of the series that have these labels, or None if there is none."""
        samples = [sample for family in text_string_to_metric_families(self.scrape()) for sample in family.samples]
        values = [sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items()]
        return sum(values) if values else None

    def everything(self):
        files = [path.read_bytes().decode("latin-1") for path in self.folder.rglob("*") if path.is_file()]
        return "".join([self.scrape(), *files])
