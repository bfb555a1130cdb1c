"""Scores "a refusal is coming within 60 s", second by second."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from providers import Scenario

HORIZON = 60
# One scrape interval.
USEFUL_LEAD = 15
BANDS = (0.0, 0.05, 0.2, 0.4, 0.7)


class Truth:
    """What happened in a scenario. The minute after a refusal is not scored, since a warning then is no news."""

    def __init__(self, s: Scenario) -> None:
        self.seconds = s.seconds
        self.unscored = {t for t, since, _ in distances(s) if since <= HORIZON}
        self.coming = {t for t, since, until in distances(s) if since > HORIZON >= until}
        # Only a storm whose last horizon is scored whole can be warned of, so two that are closer count as one.
        self.storms = [int(t) for before, t in pairwise([-1e9, *s.refusals]) if t - before > 2 * HORIZON]


def distances(s: Scenario) -> Iterator[tuple[int, float, float]]:
    """Each second, with the time since the last refusal and until the next."""
    times = [-1e9, *s.refusals, 1e9]
    for t in range(s.seconds):
        i = bisect_right(times, t)
        yield t, t - times[i - 1], times[i] - t


@dataclass
class Score:
    hits: int = 0
    false: int = 0
    missed: int = 0
    storms: int = 0
    storms_warned: int = 0
    starts: int = 0
    seconds: int = 0

    def add(self, truth: Truth, warned: set[int]) -> None:
        hits = len(warned & truth.coming)
        self.hits += hits
        self.missed += len(truth.coming) - hits
        self.false += sum(t < truth.seconds for t in warned - truth.unscored) - hits
        self.storms += len(truth.storms)
        self.storms_warned += sum(t - USEFUL_LEAD in warned for t in truth.storms)
        self.starts += sum(t - 1 not in warned for t in warned)
        self.seconds += truth.seconds

    @property
    def f1(self) -> float:
        return 2 * self.hits / max(1, 2 * self.hits + self.false + self.missed)

    @property
    def warned(self) -> float:
        return self.storms_warned / max(1, self.storms)

    def row(self, name: str) -> str:
        storms = f"{self.warned:.0%} of {self.storms:,}"
        return f"| {name} | {storms} | {self.false:,} | {self.f1:.2f} | {3600 * self.starts / self.seconds:.1f} |"


@dataclass
class Calibration:
    """For each band of chances: its scored seconds, the sum of their chances, and how many a refusal followed."""

    seconds: Counter[float] = field(default_factory=Counter)
    said: dict[float, float] = field(default_factory=lambda: dict.fromkeys(BANDS, 0.0))
    came: Counter[float] = field(default_factory=Counter)

    def add(self, truth: Truth, chances: dict[int, float]) -> None:
        for t in set(range(truth.seconds)) - truth.unscored:
            chance = chances.get(t, 0)
            band = BANDS[bisect_right(BANDS, chance) - 1]
            self.seconds[band] += 1
            self.said[band] += chance
            self.came[band] += t in truth.coming

    def rows(self) -> Iterator[str]:
        for band, count in sorted(self.seconds.items()):
            yield f"| From {band:.0%} | {count:,} | {self.said[band] / count:.1%} | {self.came[band] / count:.1%} |"
