"""A paced batch beside an unpaced checkout, with no config. Exits 1 if pacing misses its targets."""

import argparse
import contextlib
import csv
import gzip
import itertools
import json
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from launch import free_port, ratewatch, running_agent, running_balancer
from provider import FixedWindow, Limiter, SlidingLog, TokenBucket, running_provider

HERE = Path(__file__).resolve().parent
LIMITERS: dict[str, type[Limiter]] = {
    "token-bucket": TokenBucket,
    "fixed-window": FixedWindow,
    "sliding-log": SlidingLog,
}
SCENARIOS = ["retries-only", "steady", "restart", "kill", "failover", "cold-start"]
LIMIT, WINDOW = 120_000, 60
BATCH_TOKENS, CHECKOUT_TOKENS, CHECKOUT_GAP = 500, 1500, 2
# Checkout has the quota to itself for this long, unless the start is cold.
HEAD_START = 30
OUTAGE = 10
FEWER_429S = 100
LEAST_QUOTA_USED = 0.9


@dataclass
class Run:
    # python, node, or proxy: the Python SDK with no hooks, through `ratewatch proxy`.
    way: str
    limiter: str
    scenario: str
    windows: int
    traces: Path | None
    seed: int


class Result(NamedTuple):
    checkout_429s: int
    batch_429s: int
    quota_used: float


def sizes(run: Run, trace: str, mean: int) -> list[int]:
    """A stretch of the trace's calls, scaled to the mean."""
    if run.traces is None:
        return [mean]
    with gzip.open(run.traces / f"calls-azure-{trace}.csv.gz", "rt") as file:
        calls = [int(prompt) + int(output) for _, prompt, output in itertools.islice(csv.reader(file), 1, None)]
    first, scale = random.Random(run.seed).randrange(len(calls) - 2000), mean / statistics.mean(calls)
    return [max(1, round(tokens * scale)) for tokens in calls[first : first + 2000]]


def start_app(stack: contextlib.ExitStack, run: Run, name: str, provider: int, agent: int) -> subprocess.Popen[str]:
    """Only the batch is paced, and nothing else is set."""
    is_paced, is_watched, agent_url = name == "batch", run.scenario != "retries-only", f"http://127.0.0.1:{agent}"
    if run.way == "proxy" and is_watched:
        flags = ["--upstream", f"http://127.0.0.1:{provider}", "--agent", agent_url, "--client", name]
        provider = free_port()
        stack.enter_context(ratewatch("proxy", provider, *flags, *["--pace", "--max-wait", "1h"] * is_paced))
    is_hooked = is_watched and run.way != "proxy"
    python = [sys.executable, *["-m", "ratewatch"] * is_hooked, str(HERE / "app.py")]
    node = ["node", *["--import", str(HERE / "../../clients/node/src/register.js")] * is_hooked, str(HERE / "app.cjs")]
    environment = {key: os.environ[key] for key in ("PATH", "PYTHONPATH", "NODE_PATH")} | {
        "OPENAI_BASE_URL": f"http://127.0.0.1:{provider}/v1",
        "OPENAI_API_KEY": "unused",
        "RATEWATCH_URL": agent_url,
        "RATEWATCH_CLIENT": name,
    }
    environment |= {"RATEWATCH_PACE": "1", "RATEWATCH_MAX_WAIT": "inf"} if is_paced else {}
    pipe = subprocess.PIPE
    app = stack.enter_context(
        subprocess.Popen(node if run.way == "node" else python, stdin=pipe, stdout=pipe, env=environment, text=True)
    )
    stack.callback(app.kill)
    if not (app.stdout and app.stdout.readline()):
        raise RuntimeError(f"{name} did not start")
    return app


def begin(app: subprocess.Popen[str], name: str, workers: int, gap: float, call_sizes: list[int]) -> None:
    print(json.dumps({"name": name, "workers": workers, "gap": gap, "sizes": call_sizes}), file=app.stdin, flush=True)


def measure(run: Run, all_ready: threading.Barrier) -> Result:
    with contextlib.ExitStack() as stack:
        stack.callback(all_ready.abort)
        limiter, seconds = LIMITERS[run.limiter](LIMIT, WINDOW), run.windows * WINDOW
        provider = stack.enter_context(running_provider(limiter, 0, "tokens"))
        data, port = stack.enter_context(tempfile.TemporaryDirectory()), free_port()
        agent, address = stack.enter_context(ratewatch("serve", port, "--data-dir", data)), port
        if run.scenario == "failover":
            address = stack.enter_context(running_balancer(port, stack.enter_context(running_agent())))
        checkout, batch = (start_app(stack, run, name, provider.port, address) for name in ("checkout", "batch"))
        checkout_sizes, batch_sizes = sizes(run, "code", CHECKOUT_TOKENS), sizes(run, "conv", BATCH_TOKENS)

        # The runs share the machine, so they do not all start in the same second.
        turn = all_ready.wait()
        provider.start = time.monotonic() + HEAD_START + turn / 2
        is_cold = run.scenario == "cold-start"
        sleep_until(provider.start - (0 if is_cold else HEAD_START))
        begin(checkout, "checkout", 0, CHECKOUT_GAP, checkout_sizes)
        sleep_until(provider.start)
        begin(batch, "batch", 200 if is_cold else 32, 0, batch_sizes)
        if run.scenario in ("restart", "kill", "failover"):
            sleep_until(provider.start + WINDOW * (1 + random.Random(run.seed).random()))
            agent.send_signal(signal.SIGTERM if run.scenario == "restart" else signal.SIGKILL)
            if run.scenario != "failover":
                time.sleep(OUTAGE)
                stack.enter_context(ratewatch("serve", port, "--data-dir", data))
        sleep_until(provider.start + seconds)
        used = provider.served_until(seconds) / limiter.quota(seconds)
        return Result(provider.throttled["checkout"], provider.throttled["batch"], used)


def sleep_until(moment: float) -> None:
    time.sleep(max(moment - time.monotonic(), 0))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", type=Path, help="a folder of production traces to take call sizes from")
    parser.add_argument("--ways", nargs="+", default=["python", "node"], choices=["python", "node", "proxy"])
    parser.add_argument("--limiters", nargs="+", default=list(LIMITERS), choices=list(LIMITERS))
    parser.add_argument("--scenarios", nargs="+", default=SCENARIOS[1:], choices=SCENARIOS[1:])
    parser.add_argument("--windows", type=int, default=4, help="the minutes that each run takes; all run at once")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    combinations = itertools.product(options.ways, options.limiters, [SCENARIOS[0], *options.scenarios])
    runs = [Run(*each, options.windows, options.traces, options.seed) for each in combinations]
    all_ready = threading.Barrier(len(runs))
    with ThreadPoolExecutor(len(runs)) as pool:
        results = list(pool.map(measure, runs, itertools.repeat(all_ready)))

    print("| SDK | Limiter | Scenario | Checkout's 429s | Batch's 429s | Quota used | Targets |")
    print("|---|---|---|--:|--:|--:|---|")
    with_retries, misses = 0, 0
    for run, (checkout, batch, used) in zip(runs, results, strict=True):
        with_retries = checkout if run.scenario == SCENARIOS[0] else with_retries
        is_met = with_retries > 0 and checkout * FEWER_429S <= with_retries and used >= LEAST_QUOTA_USED
        verdict = "" if run.scenario == SCENARIOS[0] else "met" if is_met else "MISSED"
        misses += verdict == "MISSED"
        print(f"| {run.way} | {run.limiter} | {run.scenario} | {checkout:,} | {batch:,} | {used:.1%} | {verdict} |")
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
