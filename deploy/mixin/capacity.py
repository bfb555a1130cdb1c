"""The capacity dashboard, and the recording rules behind it. `ratewatch plan` answers the same from the agent."""

from . import records as r
from .panels import Column, Json, Steps, dashboard, graph, table, variable
from .promql import BUCKET, CLIENT, SCOPE

DEMAND = "bucket:ratelimit_demand:window"
HOURLY_PEAK = "bucket:ratelimit_demand:max1h"
DAILY_PEAK = "bucket:ratelimit_demand:max1d"
LIMIT = "bucket:ratelimit_limit:last1d"
WINDOW = "bucket:ratelimit_window_seconds:last1d"

_DEMAND_SECONDS = 15
_NEAR = 0.8
_TREND_DAYS = 14

_SERVED = f'sum by ({SCOPE}) ({r.RESPONSES}{{outcome="ok"}})'
# Refused calls are taken to cost what served ones did. Refusals are counted by the minute, so a longer window has none.
_WITH_REFUSALS = (
    f"({r.SHADOW_USED} and {r.WINDOW} <= 60)\n* on ({SCOPE}) group_left () (1 + {r.REFUSALS} / ({_SERVED} > 0))"
)


def _group(name: str, interval: str, rules: dict[str, str]) -> Json:
    return {"name": name, "interval": interval, "rules": [{"record": key, "expr": rules[key]} for key in rules]}


RULES = [
    _group("ratewatch-demand", f"{_DEMAND_SECONDS}s", {DEMAND: f"{_WITH_REFUSALS}\nor {r.SHADOW_USED}"}),
    # Under five minutes, or these series would go stale between evaluations.
    _group(
        "ratewatch-capacity",
        "4m",
        {
            HOURLY_PEAK: f"max_over_time({DEMAND}[1h])",
            DAILY_PEAK: f"max_over_time({HOURLY_PEAK}[1d])",
            LIMIT: f"last_over_time({r.LIMIT}[1d])",
            WINDOW: f"last_over_time({r.WINDOW}[1d])",
        },
    ),
]

_IN_SCOPE = 'provider=~"$provider", account=~"$account", model=~"$model"'
_IN_BUCKET = f'{_IN_SCOPE}, bucket=~"$bucket"'
_LEGEND = "{{provider}} {{account}} {{model}} {{bucket}}"
_FULLNESS: Steps = (("green", None), ("orange", _NEAR), ("red", 1))
_ZERO_IS_GOOD: Steps = (("green", None), ("red", 1e-6))
_DAYS_LEFT: Steps = (("red", None), ("orange", 30), ("text", 90))
_EMPTY = "No demand yet. Are the recording rules loaded?"


def _over_range(function: str, record: str, *arguments: float) -> str:
    # The aggregation drops the metric's name, which would keep a table's columns from merging.
    before = "".join(f"{argument}, " for argument in arguments)
    return f"max by ({BUCKET}) ({function}_over_time({before}{record}{{{_IN_BUCKET}}}[$__range]))"


def _sum_over_range(expr: str) -> str:
    """Samples an expression of the demand and the limit once a minute."""
    return f"sum by ({BUCKET}) (sum_over_time(({expr})[$__range:1m]))"


def _share(record: str) -> str:
    total = f"sum_over_time({record}{{{_IN_SCOPE}}}[$__range])"
    return f"sum by ({CLIENT}) ({total}) / on ({SCOPE}) group_left () (sum by ({SCOPE}) ({total}) > 0)"


def _text(name: str, label: str, value: str) -> Json:
    return {"type": "textbox", "name": name, "label": label, "query": value, "current": {"text": value, "value": value}}


def _tightest() -> Json:
    limit, peak = _over_range("last", LIMIT), _over_range("max", DEMAND)
    demand, daily = f"{DEMAND}{{{_IN_BUCKET}}}", f"{DAILY_PEAK}{{{_IN_BUCKET}}}"
    growth = f"max by ({BUCKET}) (deriv({daily}[{2 * _TREND_DAYS}d]) > 0 and {daily} offset {_TREND_DAYS}d)"
    highest = f"max by ({BUCKET}) (max_over_time({daily}[7d]))"
    return table(
        "Tightest first",
        "Demand in one window as a share of today's limit, over the time that the bucket was live. "
        f"The days to the limit follow the daily peak in a straight line, and need {_TREND_DAYS} days of history.",
        [
            Column("Peak", f"{peak} / {limit}", "percentunit", _FULLNESS),
            Column("p99", f"{_over_range('quantile', DEMAND, 0.99)} / {limit}", "percentunit", _FULLNESS),
            Column("p95", f"{_over_range('quantile', DEMAND, 0.95)} / {limit}", "percentunit", _FULLNESS),
            Column("Limit", limit, "short"),
            Column(f"Time above {_NEAR:.0%}", f"60 * {_sum_over_range(f'{demand} >= bool {_NEAR} * {LIMIT}')}", "s"),
            Column("Days to the limit", f"clamp_min({limit} - {highest}, 0) / {growth} / 86400", "none", _DAYS_LEFT),
        ],
        empty=_EMPTY,
        descending=True,
    )


def _what_if() -> Json:
    limit, demand = _over_range("last", LIMIT), f"$scale * {DEMAND}{{{_IN_BUCKET}}}"
    excess = _sum_over_range(f"clamp_min({demand} - {LIMIT}, 0)")
    mean = f"{_over_range('sum', DEMAND)} * {_DEMAND_SECONDS} / $__range_s"
    spare = f"(({limit} - $scale * {mean}) / {_over_range('last', WINDOW)} > 0)"
    counts_tokens = _over_range("last", LIMIT).replace(_IN_BUCKET, f'{_IN_BUCKET}, bucket=~".*tokens.*"')
    return table(
        "At $scale times the traffic",
        "What lies above the limit counts as refused, though a token bucket lets some of it through. "
        "A backfill takes as long as the slowest of its buckets says.",
        [
            Column("Refused", f"{excess} / ({_sum_over_range(demand)} > 0)", "percentunit", _ZERO_IS_GOOD),
            Column("Needed limit", f"$scale * {_over_range('max', DEMAND)}", "short"),
            Column("Backfill", f"($backfill * $tokens / {spare} and {counts_tokens})\nor $backfill / {spare}", "s"),
        ],
        empty=_EMPTY,
        descending=True,
    )


def _dashboard() -> Json:
    names = ("provider", "account", "model", "bucket")
    variables = [
        *(variable(name, LIMIT) for name in names),
        _text("scale", "Scale", "1.5"),
        _text("backfill", "Backfill calls", "1000000"),
        _text("tokens", "Tokens each", "1500"),
    ]
    peaks = graph(
        "Peak demand against the limit",
        "The busiest window of each step, so that zooming out hides no peak.",
        "percentunit",
        {
            _LEGEND: f"max_over_time({DEMAND}{{{_IN_BUCKET}}}[$__interval]) / {LIMIT}",
            "The limit": "vector(1)",
        },
    )
    peaks["interval"] = f"{2 * _DEMAND_SECONDS}s"
    clients = table(
        "Who asks",
        "Each client's share of its model's calls and tokens.",
        [Column("Calls", _share(r.RESPONSES), "percentunit"), Column("Tokens", _share(r.TOKENS), "percentunit")],
        empty="No calls yet",
        descending=True,
    )
    description = "Which limits demand will outgrow, and what to ask for."
    rows = [[_tightest()], [peaks], [_what_if()], [clients]]
    whole = dashboard("ratewatch-capacity", "ratewatch / Capacity", description, variables, [], rows)
    return whole | {"refresh": "", "time": {"from": "now-7d", "to": "now"}}


DASHBOARD = _dashboard()
