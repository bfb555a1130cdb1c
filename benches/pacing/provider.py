"""A mock of OpenAI's chat endpoint, with a limit on requests or on tokens."""

import contextlib
import json
import math
import random
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

LATENCY = (0.1, 0.4)
COMPLETION = {
    "id": "chatcmpl-1",
    "object": "chat.completion",
    "created": 0,
    "model": "gpt-4o",
    "choices": [{"index": 0, "message": {"role": "assistant", "content": "Hello."}, "finish_reason": "stop"}],
}


class Verdict(NamedTuple):
    remaining: float
    reset: float
    # None if the call is served.
    retry_after: float | None


@dataclass
class Limiter:
    """Its times count from the start of a run."""

    limit: int
    window: float
    used: float = 0.0
    updated: float = -1e6

    def take(self, now: float, cost: int) -> Verdict:
        raise NotImplementedError

    def quota(self, seconds: float) -> float:
        """The most that it can serve in the first `seconds`."""
        raise NotImplementedError


class TokenBucket(Limiter):
    def take(self, now: float, cost: int) -> Verdict:
        rate = self.limit / self.window
        self.used, self.updated = max(self.used - (now - self.updated) * rate, 0), now
        missing = self.used + cost - self.limit
        self.used += cost if missing <= 0 else 0
        return Verdict(self.limit - self.used, self.used / rate, missing / rate if missing > 0 else None)

    def quota(self, seconds: float) -> float:
        return self.limit * (1 + seconds / self.window)


class FixedWindow(Limiter):
    def take(self, now: float, cost: int) -> Verdict:
        if now // self.window != self.updated // self.window:
            self.used = 0
        self.updated, reset, is_full = now, self.window - now % self.window, self.used + cost > self.limit
        self.used += 0 if is_full else cost
        return Verdict(self.limit - self.used, reset, reset if is_full else None)

    def quota(self, seconds: float) -> float:
        return self.limit * math.ceil(seconds / self.window)


@dataclass
class SlidingLog(Limiter):
    # When each cost comes back.
    log: deque[tuple[float, int]] = field(default_factory=deque)

    def take(self, now: float, cost: int) -> Verdict:
        while self.log and self.log[0][0] <= now:
            self.used -= self.log.popleft()[1]
        missing, retry_after = self.used + cost - self.limit, None
        if missing <= 0:
            self.log.append((now + self.window, cost))
            self.used += cost
        for back, spent in self.log:
            if missing <= 0:
                break
            missing, retry_after = missing - spent, back - now
        return Verdict(self.limit - self.used, self.log[0][0] - now, retry_after)

    def quota(self, seconds: float) -> float:
        return self.limit * math.ceil(seconds / self.window)


@dataclass
class Provider:
    limiter: Limiter
    # On the monotonic clock, which all processes share.
    start: float
    port: int = 0
    # When, and at what cost.
    served: list[tuple[float, int]] = field(default_factory=list)
    # By the request's `user`.
    throttled: Counter[str] = field(default_factory=Counter)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def admit(self, user: str, cost: int) -> Verdict:
        with self.lock:
            now = time.monotonic() - self.start
            verdict = self.limiter.take(now, cost)
            if verdict.retry_after is None:
                self.served.append((now, cost))
            else:
                self.throttled[user] += 1
            return verdict

    def served_until(self, seconds: float) -> int:
        return sum(cost for moment, cost in self.served if 0 <= moment < seconds)


class Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def handle_error(self, request: object, client_address: object) -> None:
        """Callers are killed in mid-call when a run ends."""


@contextlib.contextmanager
def running_provider(limiter: Limiter, start: float, unit: str = "requests") -> Iterator[Provider]:
    provider = Provider(limiter, start)

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            tokens = len(request["messages"][0]["content"]) // 4
            remaining, reset, retry_after = provider.admit(request.get("user", ""), tokens if unit == "tokens" else 1)
            usage = {"prompt_tokens": tokens, "completion_tokens": 0, "total_tokens": tokens}
            refusal = {"error": {"message": "Rate limit reached", "type": unit, "code": "rate_limit_exceeded"}}
            body = json.dumps(COMPLETION | {"usage": usage} if retry_after is None else refusal).encode()
            headers = {
                "content-type": "application/json",
                "content-length": len(body),
                "openai-organization": "org-bench",
                f"x-ratelimit-limit-{unit}": limiter.limit,
                f"x-ratelimit-remaining-{unit}": math.floor(remaining),
                f"x-ratelimit-reset-{unit}": f"{reset:.3f}s",
            }
            if retry_after is None:
                time.sleep(random.uniform(*LATENCY))
            else:
                headers |= {"retry-after": math.ceil(retry_after), "retry-after-ms": math.ceil(retry_after * 1000)}
            self.send_response(200 if retry_after is None else 429)
            for name, value in headers.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    with Server(("127.0.0.1", 0), Handler) as server:
        provider.port = server.server_port
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield provider
        finally:
            server.shutdown()
