"""Plans from each customer's first week, and judges the advised limit on the second."""

import argparse
import json
import math
import statistics
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from planners import plan
from production import SLOT, Slot, table
from providers import START

MINUTES_PER_SLOT = SLOT // 60
WEEK_MINUTES = 7 * 24 * 60
# A minute's calls are sent as the tokens of one capture, since the traces hold some 200 million. The captures are a
# little more than a window apart, so that no window holds two.
SPACING = 61
CONFIG = "limits:\n  - provider: backtest\n    tpm: 1000000000\n    limiter: sliding_log\n"


def minutes(slot: Slot, r: Random) -> list[int]:
    """Divides a slot's calls among its minutes, as unevenly as its gaps between calls would."""
    calls = slot.rate * SLOT
    moments = math.lgamma(1 + 2 / slot.shape) - 2 * math.lgamma(1 + 1 / slot.shape)
    gap_variance = 1 / slot.shape if slot.law == "gamma" else math.expm1(min(moments, 20))
    shape = max(0.02, calls / MINUTES_PER_SLOT / max(gap_variance, 1e-3))
    weights = [1e-30 + r.gammavariate(shape, 1) for _ in range(MINUTES_PER_SLOT)]
    return [round(calls * weight / sum(weights)) for weight in weights]


def advised_limits(first_weeks: dict[str, list[int]]) -> dict[str, float]:
    with TemporaryDirectory() as folder:
        Path(folder, "config.yaml").write_text(CONFIG)
        with Path(folder, "captures.jsonl").open("w") as file:
            for minute in range(WEEK_MINUTES):
                for account, calls in first_weeks.items():
                    # Every account is heard from at the week's end, so that a quiet last day counts as one.
                    if calls[minute] or minute == WEEK_MINUTES - 1:
                        capture = {"provider": "backtest", "account": account, "status": 200, "headers": {}}
                        print(
                            json.dumps(capture | {"time": START + SPACING * minute, "tokens": calls[minute]}), file=file
                        )
        buckets = plan([f"{folder}/captures.jsonl", "--config", f"{folder}/config.yaml"])
    return {bucket["account"]: bucket["advised_limit"] for bucket in buckets}


def row(name: str, rule: str, ratios: list[float]) -> str:
    """Each ratio is of the limit to the second week's peak."""
    held = [ratio - 1 for ratio in ratios if ratio >= 1]
    mean = statistics.geometric_mean(max(1, ratio) for ratio in ratios) - 1
    figures = f"{len(held) / len(ratios):.0%} | {statistics.median(held):.0%} | {mean:.0%}"
    return f"| {name} | {len(ratios)} | {rule} | {figures} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", type=Path, help="a folder of rates-*.csv.gz, each with two weeks")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    r = Random(options.seed)
    print("| Customers | Count | Rule | Held | Over-asked where it held, median | Over-asked, geometric mean of all |")
    print("|---|---|---|---|---|---|")
    everyone: dict[str, list[float]] = {}
    for path in sorted(options.traces.glob("rates-*.csv.gz")):
        demand: dict[str, list[int]] = {}
        for customer, _, rate, law, shape in table(path):
            demand.setdefault(customer, []).extend(minutes(Slot(float(rate), law, float(shape) or 1), r))
        peaks = {name: (max(calls[:WEEK_MINUTES]), max(calls[WEEK_MINUTES:])) for name, calls in demand.items()}
        peaks = {name: both for name, both in peaks.items() if min(both) > 0}
        advised, name = advised_limits({name: demand[name] for name in peaks}), path.name.split(".")[0]
        rules = {
            "`advised_limit`": [advised[customer] / second for customer, (_, second) in peaks.items()],
            "Last week's peak plus 20%": [1.2 * first / second for first, second in peaks.values()],
        }
        for rule, ratios in rules.items():
            print(row(name, rule, ratios))
            everyone.setdefault(rule, []).extend(ratios)
    for rule, ratios in everyone.items():
        print(row("All", rule, ratios))


if __name__ == "__main__":
    main()
