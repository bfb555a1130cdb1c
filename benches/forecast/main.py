"""Fits and scores the throttle forecast. `run` starts it, and docs/forecast.md has the method."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import production
import simulated
import unusual
from providers import START, Scenario
from rules import RULES
from scoring import HORIZON, Calibration, Score, Truth

FITTED = Path("src/forecast/fitted.rs")
FITTING_SEEDS = (101, 102, 103)
SCORING_SEEDS = (3, 4)
# What a second of each kind of demand counts for in the fit.
# Simulated storms come with signs, so the last seconds in which a warning is of use count for more there.
WEIGHTS = {
    "production": {"weight": 1.0, "last_chance_weight": 1.0},
    "simulated": {"weight": 2.0, "last_chance_weight": 1.5},
    "unusual": {"weight": 0.2, "last_chance_weight": 1.0},
}
LEVELS = (0.05, 0.1, 0.12, 0.13, 0.14, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7)


def demands(traces: Path, half: slice) -> dict[str, Callable[[int], list[Scenario]]]:
    return {
        "production": lambda seed: production.scenarios(seed, traces, half),
        "simulated": simulated.scenarios,
        "unusual": unusual.scenarios,
    }


def write_captures(scenarios: list[Scenario], path: Path) -> None:
    captures = sorted((capture for s in scenarios for capture in s.captures), key=lambda capture: capture[0])
    with path.open("w") as file:
        file.writelines(line + "\n" for _, line in captures)


def fit(traces: Path, folder: Path, fitter: list[str]) -> None:
    runs = []
    for name, demand in demands(traces, production.FITTED).items():
        for seed in FITTING_SEEDS:
            scenarios, path = demand(seed), folder / f"{name}-{seed}.jsonl"
            write_captures(scenarios, path)
            accounts = {
                s.account: {
                    "end": START + s.seconds,
                    "refusals": {unit: [START + t for t in times] for unit, times in s.refusals_by_bucket.items()},
                }
                for s in scenarios
            }
            runs.append({"captures": str(path), "horizon": HORIZON, "accounts": accounts, **WEIGHTS[name]})
    (folder / "runs.json").write_text(json.dumps(runs))
    environment = os.environ | {"FORECAST_RUNS": str(folder / "runs.json")}
    FITTED.write_bytes(subprocess.run(fitter, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def replay(binary: str, path: Path) -> tuple[dict[str, set[int]], dict[str, dict[int, float]]]:
    """By account: the seconds in which any bucket was under warning, and the highest chance in each second."""
    warned: dict[str, set[int]] = defaultdict(set)
    chances: dict[str, dict[int, float]] = defaultdict(dict)
    with subprocess.Popen([binary, "replay", path], stdout=subprocess.PIPE) as process:
        for row in map(json.loads, process.stdout or []):
            account, second = row["account"], round(row["time"]) - START
            if row.get("throttle_predicted"):
                warned[account].add(second)
            if chance := row.get("throttle_probability"):
                chances[account][second] = max(chance, chances[account].get(second, 0))
    if process.returncode:
        raise SystemExit(f"replay exited with status {process.returncode}")
    return warned, chances


def score(name: str, demand: Callable[[int], list[Scenario]], seeds: list[int], binary: str, folder: Path) -> None:
    ours: dict[str, Score] = defaultdict(Score)
    theirs: dict[str, Score] = defaultdict(Score)
    calibration = Calibration()
    for seed in seeds:
        scenarios, path = demand(seed), folder / "captures.jsonl"
        write_captures(scenarios, path)
        warned, chances = replay(binary, path)
        for s in scenarios:
            truth = Truth(s)
            for part in ("", f", {s.provider.limiter.__name__} alone"):
                ours[f"`throttle_predicted`{part}"].add(truth, warned[s.account])
            for level in LEVELS:
                seconds = {t for t, chance in chances[s.account].items() if chance >= level}
                ours[f"`throttle_probability >= {level}`"].add(truth, seconds)
            for label, rule in RULES.items():
                theirs[f"`{label}`"].add(truth, rule(s))
            calibration.add(truth, chances[s.account])

    print(f"\n## {name} demand, {ours['`throttle_predicted`'].seconds / 3600:.0f} hours\n")
    print("| Rule | Storms warned of | False seconds | F1 | Warnings an hour |\n|---|---|---|---|---|")
    print(*(result.row(label) for label, result in [*sorted(ours.items()), *theirs.items()]), sep="\n")
    print("\n| Chance | Seconds | Mean chance | A refusal came |\n|---|---|---|---|", *calibration.rows(), sep="\n")
    sys.stdout.flush()


def main() -> None:
    parser = argparse.ArgumentParser(prog="benches/forecast/run")
    parser.add_argument("job", choices=["fit", "score"], help="`fit` rewrites the weights, and then scores them")
    parser.add_argument("traces", type=Path, help="a folder of calls-*.csv.gz and rates-*.csv.gz")
    parser.add_argument("--seeds", type=int, nargs="+", default=SCORING_SEEDS, help="to score on")
    parser.add_argument("--binary", help="score this, and build none")
    parser.add_argument("--profile", default="release", help="Cargo's")
    args = parser.parse_args()
    if not args.traces.is_dir():
        parser.error(f"{args.traces} is not a folder")
    cargo = ["--locked", "--quiet", "--profile", args.profile]
    with tempfile.TemporaryDirectory() as folder:
        if args.job == "fit":
            fit(args.traces, Path(folder), ["cargo", "bench", *cargo, "--bench", "forecast"])
        if not args.binary:
            subprocess.run(["cargo", "build", *cargo], check=True)
        for name, demand in demands(args.traces, production.HELD_OUT).items():
            score(name, demand, args.seeds, args.binary or f"target/{args.profile}/ratewatch", Path(folder))


if __name__ == "__main__":
    main()
