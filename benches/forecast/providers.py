"""Simulated providers: the headers that each sends, and the record of one account's calls."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timezone
from email.utils import formatdate
from random import Random

from limiters import FixedWindow, Limiter, SlidingLog, TokenBucket

START = 1_798_761_600  # a midnight


def go_duration(seconds: float) -> str:
    ms = round(seconds * 1000)
    if ms < 1000:
        return f"{ms}ms" if ms else "0s"
    minutes, ms = divmod(ms, 60_000)
    return (f"{minutes}m" if minutes else "") + f"{ms / 1000:g}s"


def no_reset_headers(name: str, bucket: Limiter, t: float) -> dict[str, str]:
    return {
        f"x-ratelimit-limit-{name}": str(bucket.limit),
        f"x-ratelimit-remaining-{name}": str(int(bucket.remaining(t))),
    }


def openai_headers(name: str, bucket: Limiter, t: float) -> dict[str, str]:
    return no_reset_headers(name, bucket, t) | {f"x-ratelimit-reset-{name}": go_duration(bucket.reset(t))}


def anthropic_headers(name: str, bucket: Limiter, t: float) -> dict[str, str]:
    remaining = bucket.remaining(t)
    shown = int(remaining) if name == "requests" else round(remaining / 1000) * 1000
    full_at = datetime.fromtimestamp(int(START + t + bucket.reset(t)), timezone.utc)
    prefix = "anthropic-ratelimit-" + ("requests" if name == "requests" else "input-tokens")
    return {
        f"{prefix}-limit": str(bucket.limit),
        f"{prefix}-remaining": str(shown),
        f"{prefix}-reset": full_at.strftime("%Y-%m-%dT%H:%M:%SZ"),
    }


def epoch_headers(name: str, bucket: Limiter, t: float) -> dict[str, str]:
    return {
        "x-ratelimit-limit": str(bucket.limit),
        "x-ratelimit-remaining": str(int(bucket.remaining(t))),
        "x-ratelimit-reset": str(math.ceil(START + t + bucket.reset(t))),
    }


def ietf_headers(name: str, bucket: Limiter, t: float) -> dict[str, str]:
    return {
        "ratelimit-policy": f'"default";q={bucket.limit};w={bucket.window}',
        "ratelimit": f'"default";r={int(bucket.remaining(t))};t={math.ceil(bucket.reset(t))}',
    }


@dataclass(frozen=True)
class Provider:
    name: str
    limiter: type[Limiter]
    headers: Callable[[str, Limiter, float], dict[str, str]]
    window: int = 60
    counts_tokens: bool = True
    median_latency: float = 1.5


PROVIDERS = [
    Provider("openai", TokenBucket, openai_headers),
    Provider("anthropic", TokenBucket, anthropic_headers),
    Provider("sliding.example", SlidingLog, no_reset_headers),
    Provider("epoch.example", FixedWindow, epoch_headers, 600, False, 0.2),
    Provider("ietf.example", FixedWindow, ietf_headers, 60, False, 0.2),
]


@dataclass(frozen=True)
class Sender:
    """What the agent is told about an account's calls."""

    share: float
    sends_duration: bool
    sends_tokens: bool = False

    @staticmethod
    def draw(r: Random, may_send_tokens: bool = False) -> "Sender":
        return Sender(r.choice([1.0, 1.0, 0.3]), r.random() < 0.7, may_send_tokens and r.random() < 0.6)


@dataclass
class Scenario:
    """One account at one provider. Times are seconds from START."""

    account: str
    provider: Provider
    buckets: dict[str, Limiter]
    sender: Sender
    seconds: int
    captures: list[tuple[float, str]] = field(default_factory=list)
    refusals: list[float] = field(default_factory=list)
    refusals_by_bucket: dict[str, list[float]] = field(default_factory=dict)
    # When each capture came, and the lowest headroom in it.
    headroom: list[tuple[float, float]] = field(default_factory=list)

    def call(self, t: float, tokens: int, r: Random) -> None:
        """The headers describe the moment of admission, and are captured when the response arrives."""
        costs = {"requests": 1, "tokens": tokens}
        short = [name for name, bucket in self.buckets.items() if bucket.remaining(t) < costs[name]]
        for name in short:
            self.refusals_by_bucket.setdefault(name, []).append(t)
        if short:
            self.refusals.append(t)
        else:
            for name, bucket in self.buckets.items():
                bucket.take(t, costs[name])
        if r.random() > self.sender.share:
            return

        latency = 0.05 if short else min(40.0, self.provider.median_latency * r.lognormvariate(0, 1))
        time = round(START + t + latency, 3)
        headers = {"date": formatdate(START + t + latency, usegmt=True)}
        for name, bucket in self.buckets.items():
            headers |= self.provider.headers(name, bucket, t)
        capture = {"provider": self.provider.name, "account": self.account, "time": time, "headers": headers}
        capture["status"] = 429 if short else 200
        if short:
            wait = max(self.buckets[name].wait(t, costs[name]) for name in short)
            headers["retry-after"] = str(max(1, math.ceil(wait)))
        elif self.sender.sends_tokens:
            capture["tokens"] = tokens
        if self.sender.sends_duration:
            capture["duration_ms"] = round(latency * 1000)
        self.captures.append((time, json.dumps(capture)))
        self.headroom.append((t + latency, min(b.remaining(t) / b.limit for b in self.buckets.values())))


def token_cost(mean: int, r: Random) -> int:
    return max(1, int(mean * r.lognormvariate(-0.32, 0.8)))
