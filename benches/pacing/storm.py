"""Eight processes offer three times a provider's limit, in three ways. Exits 1 if pacing misses its targets."""

import argparse
import multiprocessing
import os
import sys
import time
from multiprocessing.connection import Connection
from typing import NamedTuple

from caller import Job, Way, serve_jobs
from launch import running_agent
from provider import FixedWindow, Limiter, TokenBucket, running_provider

# Each process's part of the load.
LOADS = (8, 6, 4, 3, 1, 1, 0.5, 0.5)
OVERLOAD = 3
FEWER_429S = 100
LEAST_QUOTA_USED = 0.95
# For every process to make its client.
LEAD_TIME = 2.0


class Result(NamedTuple):
    throttled: int
    failed: int
    quota_used: float


def measure(callers: list[Connection], limiter: Limiter, way: Way, seconds: float, seed: int) -> Result:
    rate = limiter.limit / limiter.window
    with running_agent() as agent_port, running_provider(limiter, time.monotonic() + LEAD_TIME) as provider:
        for index, (caller, load) in enumerate(zip(callers, LOADS, strict=True)):
            job = Job(
                way=way,
                provider_port=provider.port,
                agent_port=agent_port,
                start=provider.start,
                seconds=seconds,
                rate=OVERLOAD * rate * load / sum(LOADS),
                share=rate / len(LOADS),
                window=limiter.window,
                seed=seed * len(LOADS) + index,
            )
            caller.send(job)
        # Calls that are under way at the end run on. Their 429s count, but not the quota that they use.
        failed = sum(caller.recv() for caller in callers)
    return Result(provider.throttled.total(), failed, provider.served_until(seconds) / limiter.quota(seconds))


def start_callers() -> list[Connection]:
    # The mock is the only provider, and no proxy stands before it.
    for name in [name for name in os.environ if name.upper().endswith("_PROXY") or name.startswith("OPENAI_")]:
        del os.environ[name]
    context = multiprocessing.get_context("spawn")
    pipes = [context.Pipe() for _ in LOADS]
    for _, theirs in pipes:
        context.Process(target=serve_jobs, args=(theirs,), daemon=True).start()
        theirs.close()
    for ours, _ in pipes:
        ours.recv()
    return [ours for ours, _ in pipes]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=int, default=150, help="requests in a window")
    parser.add_argument("--window", type=float, default=10, help="in seconds")
    parser.add_argument("--windows", type=int, default=4, help="the length of each run")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    callers, is_met = start_callers(), True
    print("| Provider | Way | 429s | Calls that failed | Quota used |\n|---|---|--:|--:|--:|")
    for name, kind in (("Token bucket", TokenBucket), ("Fixed window", FixedWindow)):
        results = {}
        for way in Way:
            limiter = kind(options.limit, options.window)
            result = results[way] = measure(callers, limiter, way, options.windows * options.window, options.seed)
            cells = f"{result.throttled:,} | {result.failed:,} | {result.quota_used:.1%}"
            print(f"| {name} | {way.value} | {cells} |", flush=True)
        ours = results[Way.RATEWATCH]
        # With none of our own, the retries must still have had enough to show the ratio.
        is_met &= max(ours.throttled, 1) * FEWER_429S <= results[Way.RETRIES].throttled
        is_met &= ours.quota_used >= LEAST_QUOTA_USED
    for caller in callers:
        caller.send(None)
    print(f"\n{FEWER_429S} times fewer 429s, and {LEAST_QUOTA_USED:.0%} of the quota: {'met' if is_met else 'MISSED'}")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
