"""Compares plans with the truth, on production demand that is played against simulated providers."""

import argparse
import statistics
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from limiters import Limiter, SlidingLog
from planners import Bucket, agent, plan, post
from production import Calls, customers, play, table, two_hours
from providers import PROVIDERS, Scenario

SCALES = (1.5, 2.0)
BACKFILL_CALLS, BACKFILL_TOKENS = 2_000_000, 1500


@dataclass
class Errors:
    """Of one bucket. Shares are absolute, and the rest relative to the truth."""

    peak: float
    refused_share: float
    is_enough: bool
    needed_over_peak: float
    backfill: float | None


@dataclass
class Bound:
    """Of a bucket whose demand is given as a lower bound."""

    peak_over_truth: float
    all_clears: int
    wrong_all_clears: int


def demands(folder: Path, r: Random, per_provider: int) -> Iterator[tuple[Scenario, Calls]]:
    services = [[(float(t), int(a) + int(b)) for t, a, b in table(path)] for path in sorted(folder.glob("calls-*.gz"))]
    for provider in PROVIDERS:
        drawn = [two_hours(customers(folder), r) for _ in range(per_provider if customers(folder) else 0)]
        for index, calls in enumerate(services + drawn):
            is_roomy = index >= len(services) and index % 3 == 2
            yield play(f"{provider.name}-{index}", provider, calls, is_roomy, r), calls


def costs(name: str, calls: Calls) -> Calls:
    return [(t, 1) for t, _ in calls] if name == "requests" else calls


def true_peak(calls: Calls, window: float) -> float:
    log, peak = SlidingLog(0, window), 0.0
    for t, cost in calls:
        log.take(t, cost)
        peak = max(peak, -log.remaining(t))
    return peak


def refused(calls: Calls, like: Limiter, limit: float) -> float:
    """The share of the units that a new limiter of this size refuses. More traffic is the same as a lower limit."""
    limiter, units = type(like)(round(1000 * limit), like.window), 0
    for t, cost in calls:
        if limiter.remaining(t) < 1000 * cost:
            units += cost
        else:
            limiter.take(t, 1000 * cost)
    return units / sum(cost for _, cost in calls)


def true_backfill(scenario: Scenario, calls: Calls) -> float:
    """In each window, the job makes as many calls as fit beside those that were served."""
    window, was_refused = scenario.provider.window, set(scenario.refusals)
    first = calls[0][0]
    windows = (calls[-1][0] - first) / window
    lengths = [1.0] * int(windows) + [windows % 1]
    room = {name: [bucket.limit * length for length in lengths] for name, bucket in scenario.buckets.items()}
    for name, left in room.items():
        for t, cost in costs(name, calls):
            left[int((t - first) / window)] -= 0 if t in was_refused else cost
    each = {"requests": 1, "tokens": BACKFILL_TOKENS}
    made = sum(min(left[index] / each[name] for name, left in room.items()) for index in range(len(lengths)))
    return BACKFILL_CALLS / made * windows * window


def judge(scenario: Scenario, calls: Calls, name: str, plans: list[Bucket]) -> Errors | Bound | None:
    if any("peak" not in bucket for bucket in plans):
        return None
    limiter, own = scenario.buckets[name], costs(name, calls)
    peak, scaled = true_peak(own, limiter.window), list(zip((1.0, *SCALES), plans, strict=True))
    if plans[0].get("lower_bound"):
        clear = [refused(own, limiter, at["enough_limit"] / scale) for scale, at in scaled if "enough_limit" in at]
        return Bound(plans[0]["peak"] / peak, int(bool(clear)), int(any(clear)))
    return Errors(
        abs(plans[0]["peak"] / peak - 1),
        max(abs(at["refused_share"] - refused(own, limiter, limiter.limit / scale)) for scale, at in scaled[1:]),
        all(refused(own, limiter, at["needed_limit"] / scale) == 0 for scale, at in scaled),
        plans[0]["needed_limit"] / peak,
        abs(backfill / true_backfill(scenario, calls) - 1) if (backfill := plans[0].get("backfill_seconds")) else None,
    )


def kind(scenario: Scenario, name: str) -> str:
    sender = scenario.sender
    if sender.share < 1:
        return f"A {sender.share:.0%} sample"
    elif name == "tokens" and not sender.sends_tokens:
        return "Every call, without tokens"
    return "Every call" if sender.sends_duration else "Every call, without durations"


def row(title: str, judged: list[Errors | None]) -> str:
    known = [errors for errors in judged if errors]
    backfills = [errors.backfill for errors in known if errors.backfill is not None]

    def within(values: list[float], bound: float) -> str:
        median, largest = statistics.median(values or [0]), max(values, default=0)
        return f"{sum(value <= bound for value in values)} ({median:.1%}, {largest:.0%})"

    cells = [
        title,
        str(len(judged)),
        within([errors.peak for errors in known], 0.05),
        within([errors.refused_share for errors in known], 0.02),
        f"{sum(errors.is_enough for errors in known)}",
        f"{statistics.median([errors.needed_over_peak for errors in known] or [0]):.2f}",
        f"{within(backfills, 0.15)} of {len(backfills)}",
    ]
    return f"| {' | '.join(cells)} |"


def bound_row(title: str, bounds: list[Bound]) -> str:
    peaks = [bound.peak_over_truth for bound in bounds]
    spread = f"{min(peaks):.2f}, {statistics.median(peaks):.2f}, {max(peaks):.2f}"
    given, wrong = sum(bound.all_clears for bound in bounds), sum(bound.wrong_all_clears for bound in bounds)
    return f"| {title} | {len(bounds)} | {spread} | {given} | {wrong} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", type=Path, help="a folder of calls-*.csv.gz and rates-*.csv.gz")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--customers", type=int, default=12, help="for each provider")
    parser.add_argument("--agent", action="store_true", help="send the captures to an agent, not through a file")
    parser.add_argument("--each", action="store_true", help="list every bucket")
    options = parser.parse_args()
    played = list(demands(options.traces, Random(options.seed), options.customers))
    captures = [text for _, text in sorted(capture for scenario, _ in played for capture in scenario.captures)]
    with TemporaryDirectory() as folder, ExitStack() as stack:
        source = [f"{folder}/captures.jsonl"]
        if options.agent:
            source = ["--agent", stack.enter_context(agent(Path(folder)))]
            post(source[1], captures)
        else:
            Path(source[0]).write_text("\n".join(captures))
        job = ("--backfill", str(BACKFILL_CALLS), "--tokens", str(BACKFILL_TOKENS))
        plans = [plan(source, "--since", "0", "--scale", str(scale), *job) for scale in (1, *SCALES)]

    groups: dict[str, list[Errors | None]] = defaultdict(list)
    bounds: dict[str, list[Bound]] = defaultdict(list)
    for scenario, calls in played:
        for name in scenario.buckets:
            is_tokens = name == "tokens"
            found = [
                next((b for b in each if (b["account"], "tokens" in b["bucket"]) == (scenario.account, is_tokens)), {})
                for each in plans
            ]
            errors = judge(scenario, calls, name, found)
            is_tight = true_peak(costs(name, calls), scenario.provider.window) > scenario.buckets[name].limit / 2
            if isinstance(errors, Bound):
                bounds[kind(scenario, name)].append(errors)
            else:
                groups[kind(scenario, name) + ("" if is_tight else ", under half the limit")].append(errors)
            if options.each:
                print(scenario.account, name, scenario.sender, f"{is_tight=}", len(scenario.refusals), errors)
    print(
        "| Captures | Buckets | Peak within 5% | Refused share within 2 points | Needed limit refuses nothing", end=""
    )
    print(" | Needed over peak | Backfill within 15% |\n|---|---|---|---|---|---|---|")
    print("\n".join(row(title, judged) for title, judged in sorted(groups.items())))
    print("\nIn brackets: the median and the largest error.\n")
    print("| Captures | Lower bounds | Peak over the truth: least, median, most | With `enough_limit` | Wrong |")
    print("|---|---|---|---|---|")
    print("\n".join(bound_row(title, found) for title, found in sorted(bounds.items())))


if __name__ == "__main__":
    main()
