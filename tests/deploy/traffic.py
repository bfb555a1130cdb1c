"""Workloads against simulated limiters. Each gives the captures of the calls that fall due by a moment."""

import math
import time
from collections import Counter
from email.utils import formatdate

LIMIT = 60_000
REFILL = LIMIT / 60
COST = 100
# Slack would take this for a mention, unless it is escaped.
BATCH_JOB = "batch<!here>"


class Account:
    """An OpenAI token bucket. `load` is demand over the refill. With a `reserve`, the client paces itself."""

    def __init__(self, name, load, level=LIMIT, reserve=None):
        self.name, self.load, self.level, self.reserve = name, load, level, reserve
        self.last_call = time.time()
        self.clients = ("checkout", "search")
        self.sent = Counter()
        self.first_refusal = None

    def captures(self, now):
        if not self.load:
            self.last_call = now
        while self.load and self.last_call + (gap := COST / (self.load * REFILL)) <= now:
            self.last_call += gap
            self.level = min(LIMIT, self.level + gap * REFILL)
            if self.reserve is None or self.level - COST >= self.reserve:
                yield self._call()

    def _call(self):
        client = self.clients[self.sent.total() % len(self.clients)]
        is_refused = self.level < COST
        self.sent[client, "throttled" if is_refused else "ok"] += 1
        call = {"provider": "openai", "account": self.name, "model": "gpt-4o", "client": client, "time": self.last_call}
        if is_refused:
            self.first_refusal = self.first_refusal or self.last_call
            return {**call, "status": 429, "headers": {"retry-after": "1"}}
        self.level -= COST
        headers = {
            "date": formatdate(self.last_call, usegmt=True),
            "x-ratelimit-limit-tokens": LIMIT,
            "x-ratelimit-remaining-tokens": math.floor(self.level),
            "x-ratelimit-reset-tokens": f"{(LIMIT - self.level) / REFILL:.3f}s",
        }
        return {**call, "status": 200, "tokens": COST, "headers": headers}


def one_offs(now):
    """A job that leaves an hourly quota nearly empty, an account with no credit, and a header that no dialect reads."""
    for step in range(50):
        headers = {"x-ratelimit-limit": 5000, "x-ratelimit-remaining": 4950 - 100 * step}
        headers["x-ratelimit-reset"] = int(now) + 3000
        yield {"provider": "github", "account": "idle", "status": 200, "time": now - 5 + step / 10, "headers": headers}
    yield {"provider": "openai", "account": "broke", "status": 429, "error_code": "insufficient_quota", "headers": {}}
    yield {"provider": "example", "status": 200, "headers": {"x-ratelimit-remaining": "plenty"}}
