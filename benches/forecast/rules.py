"""The alert rules that people use today, on a gauge of the lowest headroom that is scraped every second."""

from collections.abc import Callable

from providers import Scenario

# The seconds of a scenario that are under warning.
Rule = Callable[[Scenario], set[int]]


def gauge(s: Scenario) -> list[float]:
    readings, values, value, i = sorted(s.headroom), [], 1.0, 0
    for t in range(s.seconds):
        while i < len(readings) and readings[i][0] <= t:
            value, i = readings[i][1], i + 1
        values.append(value)
    return values


def threshold(level: float) -> Rule:
    return lambda s: {t for t, value in enumerate(gauge(s)) if value < level}


def predict_linear(span: int, ahead: int) -> Rule:
    """PromQL's predict_linear(gauge[span], ahead) < 0."""

    def warned(s: Scenario) -> set[int]:
        values, out = gauge(s), set()
        middle = (span - 1) / 2
        spread = sum((x - middle) ** 2 for x in range(span))
        total = sum(values[:span])
        moment = sum(x * value for x, value in enumerate(values[:span]))
        for t in range(span, s.seconds):
            total += values[t] - values[t - span]
            moment += span * values[t] - total
            slope = (moment - middle * total) / spread
            if total / span + slope * (middle + ahead) < 0:
                out.add(t)
        return out

    return warned


RULES = {f"headroom < {level:.0%}": threshold(level) for level in (0.05, 0.1, 0.2, 0.3, 0.5)} | {
    f"predict_linear([{span}s], {ahead}) < 0": predict_linear(span, ahead)
    for span in (15, 30, 60, 120)
    for ahead in (30, 60)
}
