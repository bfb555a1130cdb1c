"""Production demand from a folder of traces, played against the simulated limiters."""

import csv
import gzip
from collections import Counter, defaultdict
from functools import cache
from itertools import accumulate
from pathlib import Path
from random import Random
from typing import NamedTuple

from providers import PROVIDERS, Provider, Scenario, Sender, token_cost

# A customer's rate and burstiness were recorded for each ten minutes.
SLOT = 600
SLOTS = 12
# Busier customers are thinned to this many calls a second, to keep a run short.
MAX_RATE = 3
PER_PROVIDER = 12

# The traces are halved by customer and by service, so that nothing is judged on what it was fitted on.
FITTED, HELD_OUT = slice(0, None, 2), slice(1, None, 2)

Calls = list[tuple[float, int]]


class Slot(NamedTuple):
    rate: float
    law: str
    shape: float

    def gap(self, r: Random) -> float:
        return 1e-12 + (r.gammavariate(self.shape, 1) if self.law == "gamma" else r.weibullvariate(1, self.shape))


@cache
def table(path: Path) -> list[list[str]]:
    with gzip.open(path, "rt") as file:
        return list(csv.reader(file))[1:]


def is_busy(slots: list[Slot]) -> bool:
    return sum(slot.rate for slot in slots) / SLOTS >= 0.4 and sum(slot.rate > 0 for slot in slots) >= 0.75 * SLOTS


@cache
def customers(folder: Path) -> list[list[Slot]]:
    slots: dict[tuple[Path, str], list[Slot]] = defaultdict(list)
    for path in sorted(folder.glob("rates-*.csv.gz")):
        for customer, _, rate, law, shape in table(path):
            slots[path, customer].append(Slot(float(rate), law, float(shape) or 1))
    return list(slots.values())


def two_hours(pool: list[list[Slot]], r: Random) -> Calls:
    """A busy stretch of one customer. Its rates and burstiness are real, and each call is drawn from them."""
    for _ in range(100_000):
        slots = r.choice(pool)
        first = r.randrange(len(slots) - SLOTS)
        if is_busy(slots := slots[first : first + SLOTS]):
            break
    else:
        raise SystemExit("no customer in the traces has two busy hours")
    thinning = min(1, MAX_RATE / (sum(slot.rate for slot in slots) / SLOTS))
    calls, mean_tokens = [], r.choice([400, 1000, 3000])
    for index, slot in enumerate(slots):
        *ends, total = accumulate(slot.gap(r) for _ in range(round(slot.rate * SLOT * thinning) + 1))
        calls += [(SLOT * (index + end / total), token_cost(mean_tokens, r)) for end in ends]
    return calls


def play(account: str, provider: Provider, calls: Calls, is_roomy: bool, r: Random) -> Scenario:
    """The limit that binds lies among the busiest fifth of the windows or, if roomy, at 1.2 to 2 times the busiest."""
    binds = "tokens" if provider.counts_tokens and r.random() < 0.7 else "requests"
    buckets = {}
    for name in ["requests", "tokens"] if provider.counts_tokens else ["requests"]:
        windows: Counter[tuple[int, int]] = Counter()
        for t, tokens in calls:
            for phase in range(4):
                windows[phase, int(t / provider.window + phase / 4)] += tokens if name == "tokens" else 1
        demand = sorted(windows.values())
        if name != binds:
            limit = 3 * demand[-1]
        elif is_roomy:
            limit = int(demand[-1] * r.uniform(1.2, 2))
        else:
            limit = demand[int(r.uniform(0.8, 0.95) * len(demand))]
        buckets[name] = provider.limiter(max(5, limit), provider.window)
    out = Scenario(account, provider, buckets, Sender.draw(r, provider.counts_tokens), int(calls[-1][0]))
    for t, tokens in calls:
        out.call(t, tokens, r)
    return out


def scenarios(seed: int, folder: Path, half: slice) -> list[Scenario]:
    """Each recorded service against every provider, and customers of whom one in three has room to spare."""
    r, out = Random(seed), []
    for path in sorted(folder.glob("calls-*.csv.gz"))[half]:
        calls = [(float(t), int(sent) + int(received)) for t, sent, received in table(path)]
        name = path.name.split(".")[0]
        out += [play(f"{name}-{i}", provider, calls, False, r) for i, provider in enumerate(PROVIDERS)]
    if pool := customers(folder)[half]:
        for i, provider in enumerate(PROVIDERS):
            out += [play(f"customer-{i}-{j}", provider, two_hours(pool, r), j % 3 == 2, r) for j in range(PER_PROVIDER)]
    if not out:
        raise SystemExit(f"{folder} holds too few calls-*.csv.gz or rates-*.csv.gz files")
    return out
