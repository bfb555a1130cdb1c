"""Simulated demand: calls that come at random, at a rate that ramps, steps, surges and recurs."""

from collections.abc import Callable
from random import Random
from typing import NamedTuple

from providers import PROVIDERS, Provider, Scenario, Sender, token_cost

PER_PROVIDER = 6


class Stretch(NamedTuple):
    """Load moves linearly from first to last; 1 is the sustained limit."""

    seconds: float
    first: float
    last: float
    reserve: float = 0.0  # clients hold back while less than this share of a bucket is left


def calm(r: Random, base: float, w: float) -> list[Stretch]:
    return [Stretch(r.uniform(1.5, 3) * w, base, base)]


def hot_but_safe(r: Random, base: float, w: float) -> list[Stretch]:
    load = r.uniform(0.78, 0.88)
    return [Stretch(r.uniform(3, 6) * w, load, load)]


def ramp(r: Random, base: float, w: float) -> list[Stretch]:
    top = r.uniform(1.4, 2.2)
    return [Stretch(r.uniform(2, 4) * w, base, top), Stretch(1.5 * w, top, top)]


def step(r: Random, base: float, w: float) -> list[Stretch]:
    top = r.uniform(1.25, 2.0)
    return [Stretch(w / (top - 1) + w, top, top)]


def surge(r: Random, base: float, w: float) -> list[Stretch]:
    top = r.uniform(2, 3)
    return [Stretch(1.5 * w, top, top)]


def short_burst(r: Random, base: float, w: float) -> list[Stretch]:
    top = r.uniform(2, 4)
    return [Stretch(r.uniform(0.15, 0.3) * w / (top - base), top, top)]


def cron(r: Random, base: float, w: float) -> list[Stretch]:
    top, period = r.uniform(3, 5), r.choice([1, 1.5, 2]) * w
    burst = r.uniform(0.45, 0.6) * w / top
    return [Stretch(burst, top, top), Stretch(period - burst, 0.15, 0.15)] * r.randint(4, 7)


def self_limited(r: Random, base: float, w: float) -> list[Stretch]:
    top = r.uniform(1.5, 3)
    return [Stretch(r.uniform(4, 7) * w, top, top, reserve=r.uniform(0.15, 0.3))]


Workload = Callable[[Random, float, float], list[Stretch]]
WORKLOADS: list[Workload] = [hot_but_safe, ramp, step, surge, short_burst, cron, self_limited]


def with_calm_between(workloads: list[Workload], r: Random, w: float) -> list[Stretch]:
    base = r.uniform(0.2, 0.6)
    stretches = calm(r, base, w)
    for workload in workloads:
        stretches += workload(r, base, w) + calm(r, base, w)
    return stretches


def simulate(account: str, provider: Provider, r: Random) -> Scenario:
    w = provider.window
    stretches = with_calm_between(r.sample(WORKLOADS, len(WORKLOADS)), r, w)
    requests, mean_tokens = r.choice([200, 300, 500]), r.choice([400, 1000, 3000])
    tokens_bind = provider.counts_tokens and r.random() < 0.7
    buckets = {"requests": provider.limiter(requests * (4 if tokens_bind else 1), w)}
    if provider.counts_tokens:
        buckets["tokens"] = provider.limiter(requests * mean_tokens * (1 if tokens_bind else 4), w)

    out = Scenario(account, provider, buckets, Sender.draw(r), int(sum(s.seconds for s in stretches)))
    begins = 0.0
    for seconds, first, last, reserve in stretches:
        t, peak = begins, max(first, last)
        while (t := t + r.expovariate(peak * requests / w)) < begins + seconds:
            if r.random() * peak > first + (last - first) * (t - begins) / seconds:
                continue
            if all(bucket.remaining(t) >= reserve * bucket.limit for bucket in buckets.values()):
                out.call(t, token_cost(mean_tokens, r), r)
        begins += seconds
    return out


def scenarios(seed: int) -> list[Scenario]:
    r = Random(seed)
    return [simulate(f"s{i}-{j}", provider, r) for i, provider in enumerate(PROVIDERS) for j in range(PER_PROVIDER)]
