"""The three dashboards."""

from . import config
from . import records as r
from .panels import DATASOURCE, SHORTEST_STEP, Column, Json, Steps, dashboard, graph, heatmap, stat, table, variable
from .promql import BUCKET, CLIENT, PROBE, SCOPE, of_agents

_IN_PROVIDER = 'provider=~"$provider"'
_IN_SCOPE = f'{_IN_PROVIDER}, account=~"$account", model=~"$model"'
_IN_BUCKET = f'{_IN_SCOPE}, bucket=~"$bucket"'
_IN_AGENT = 'job=~"$job", instance=~"$instance"'

_SCOPE_LEGEND = "{{provider}} {{account}} {{model}}"
_BUCKET_LEGEND = _SCOPE_LEGEND + " {{bucket}}"

_HEADROOM: Steps = (("red", None), ("orange", config.LOW_HEADROOM), ("green", 0.3))
_UTILIZATION: Steps = (("green", None), ("orange", 0.8), ("red", 1))
_ETA: Steps = (("red", None), ("orange", 60), ("text", 900))
_ZERO_IS_GOOD: Steps = (("green", None), ("red", 1))

_DRILL_DOWN = "/d/ratewatch-buckets?${__url_time_range}&${datasource:queryparam}" + "".join(
    f"&var-{label}=${{__data.fields.{label}:percentencode}}" for label in ("provider", "account", "model")
)

# Providers that send no headers have responses and no bucket; a project has a bucket and no responses.
_NAMED = f'__name__=~"{r.RESPONSES}|{r.SEEN_AGO}"'
_SCOPE_VARIABLES = [
    variable("provider", f"{{{_NAMED}}}"),
    variable("account", f"{{{_NAMED}, {_IN_PROVIDER}}}"),
    variable("model", f'{{{_NAMED}, {_IN_PROVIDER}, account=~"$account"}}'),
]

_STORMS = {
    "name": "Storms",
    "datasource": DATASOURCE,
    "enable": True,
    "iconColor": "red",
    "expr": f"group by ({SCOPE}) (min_over_time({r.THROTTLED_AGO}{{{_IN_SCOPE}}}[$__interval]) < 15)",
    "step": SHORTEST_STEP,
    "titleFormat": "Throttled",
    "textFormat": _SCOPE_LEGEND,
    "tagKeys": "provider,account,model",
}


def _over_step(function: str, record: str, selector: str = _IN_SCOPE) -> str:
    """One point for each step of a graph, so that zooming out hides no dip or spike."""
    return f"{function}_over_time({record}{{{selector}}}[$__interval])"


def _per_minute(record: str, labels: str, selector: str = _IN_SCOPE) -> str:
    return f"sum by ({labels}) ({_over_step('avg', record, selector)})"


def _now(record: str) -> str:
    # The aggregation drops the metric's name, which would keep a table's columns from merging.
    return f"max by ({BUCKET}) ({record}{{{_IN_SCOPE}}})"


def _rate(counter: str, labels: str, selector: str = _IN_AGENT) -> str:
    return f"sum by ({labels}) (rate({counter}{{{selector}}}[$__rate_interval]))"


def _overview() -> Json:
    headroom, eta = _now(r.HEADROOM), _now(r.ETA)
    refused = f"{r.THROTTLED}{{{_IN_SCOPE}}}"
    exhausted = f"{r.OUT_OF_CREDIT}{{{_IN_SCOPE}}}"
    predicted = f"{r.PREDICTED}{{{_IN_SCOPE}}}"
    headlines = [
        stat("Lowest headroom", "The bucket closest to its limit.", f"min({headroom})", "percentunit", _HEADROOM),
        stat("Next throttle", "The soonest forecast.", f"min({eta})", "s", _ETA, empty="None in sight"),
        stat("Buckets at risk", "Throttling is predicted for these.", f"sum({predicted})", "short", _ZERO_IS_GOOD),
        stat("Throttled", "Calls throttled in the last minute.", f"sum({refused})", "short", _ZERO_IS_GOOD),
        stat("Out of credit", "Billing refusals in the last minute.", f"sum({exhausted})", "short", _ZERO_IS_GOOD),
        stat("Calls", "Responses in the last minute.", f"sum({r.RESPONSES}{{{_IN_SCOPE}}})", "short"),
    ]
    closest = table(
        "Closest to the limit",
        "Every live bucket, least headroom first. Click a provider to drill down.",
        [
            Column("Headroom", headroom, "percentunit", _HEADROOM),
            Column("Lowest in 60 s", _now(r.HEADROOM_MIN), "percentunit", _HEADROOM),
            Column("Remaining", _now(r.REMAINING), "short"),
            Column("Limit", _now(r.LIMIT), "short"),
            Column("Utilization", _now(r.UTILIZATION), "percentunit", _UTILIZATION),
            Column("Resets in", _now(r.RESET_AFTER), "s"),
            Column("Last seen", _now(r.SEEN_AGO), "s"),
        ],
        empty="No buckets yet. Are captures arriving, and are the recording rules loaded?",
        link=_DRILL_DOWN,
    )
    upcoming = table(
        "Will throttle next",
        "Buckets that will run out if demand holds, soonest first.",
        [Column("Throttles in", eta, "s", _ETA), Column("Chance", f"{_now(r.PROBABILITY)} and {eta}", "percentunit")],
        empty="None in sight",
        link=_DRILL_DOWN,
    )
    throttled = table(
        "Being throttled",
        "Calls throttled in the last minute. The bucket is `unknown` when the refusal did not name it.",
        [Column("Refused", f"sum by ({CLIENT}, bucket) ({refused}) > 0", "short", _ZERO_IS_GOOD)],
        empty="Nothing",
        descending=True,
        link=_DRILL_DOWN,
    )
    in_trouble = f"({predicted} == 1 or {r.HEADROOM_MIN}{{{_IN_SCOPE}}} < {config.LOW_HEADROOM})"
    shares = f"max by ({BUCKET}, client) ({r.SPEND_SHARE}{{{_IN_SCOPE}}})"
    unaccounted = f'label_replace({_now(r.UNACCOUNTED)} >= 0.1, "client", "(in no capture)", "", "")'
    spenders = table(
        "Who is spending",
        "Each client's share of the current spending, for the buckets that are at risk or low.",
        [Column("Share", f"({shares} or {unaccounted}) and on ({BUCKET}) {in_trouble}", "percentunit")],
        empty="No bucket is at risk or low",
        descending=True,
        link=_DRILL_DOWN,
    )
    trends = [
        graph(
            "Headroom",
            "The ten lowest buckets at each moment, with dips between scrapes included.",
            "percentunit",
            {_BUCKET_LEGEND: f"bottomk(10, {_over_step('min', r.HEADROOM_MIN)})"},
        ),
        graph(
            "Share of calls throttled",
            "Throttled responses over all responses, in the trailing minute.",
            "percentunit",
            {_SCOPE_LEGEND: _over_step("max", r.REFUSED_SHARE)},
        ),
    ]
    return dashboard(
        "ratewatch-overview",
        "ratewatch / Overview",
        "What is closest to its limit, what will throttle next, who is spending it, and what is being throttled.",
        _SCOPE_VARIABLES,
        [_STORMS],
        [headlines, [upcoming, spenders], [closest], [throttled], trends],
    )


def _buckets() -> Json:
    def gauge(function: str, record: str) -> str:
        return _over_step(function, record, _IN_BUCKET)

    limit = {f"{_BUCKET_LEGEND} limit": gauge("max", r.LIMIT)}
    levels = [
        graph(
            "Remaining against limit",
            "What the provider last reported. Pick one bucket: requests and tokens differ in scale.",
            "short",
            {_BUCKET_LEGEND: gauge("min", r.REMAINING), **limit},
        ),
        graph(
            "Spent in the window",
            "Units spent in the trailing window by every consumer of the quota, seen by the agent or not.",
            "short",
            {_BUCKET_LEGEND: gauge("max", r.SHADOW_USED), **limit},
        ),
    ]
    forecast = [
        graph("Headroom", "Remaining over limit.", "percentunit", {_BUCKET_LEGEND: gauge("min", r.HEADROOM)}),
        graph(
            "Utilization",
            "Demand over the rate that the limit sustains. Above 100% the bucket drains.",
            "percentunit",
            {_BUCKET_LEGEND: gauge("max", r.UTILIZATION)},
        ),
        graph(
            "Time until throttling",
            "The forecast. A gap means that no throttling was in sight.",
            "s",
            {_BUCKET_LEGEND: gauge("min", r.ETA)},
        ),
        graph(
            "Chance of a refusal",
            "Within the forecast horizon.",
            "percentunit",
            {_BUCKET_LEGEND: gauge("max", r.PROBABILITY)},
        ),
    ]
    demand = [
        graph(title, description, "short", {"{{" + label + "}}": _per_minute(record, label)}, stacked=True)
        for title, description, record, label in [
            ("Calls by client", "Calls a minute, refused ones included.", r.RESPONSES, "client"),
            ("Tokens by client", "Tokens a minute, where captures report usage.", r.TOKENS, "client"),
            ("Calls by outcome", "Calls a minute. Waiting helps `throttled` only.", r.RESPONSES, "outcome"),
        ]
    ]
    # A refusal that names no bucket may belong to the chosen one.
    in_bucket_or_unknown = f'{_IN_SCOPE}, bucket=~"$bucket|unknown"'
    storm = [
        graph(
            "Share of the spending",
            "The top spenders of each bucket. Pick one bucket.",
            "percentunit",
            {"{{client}} {{bucket}}": gauge("avg", r.SPEND_SHARE)},
        ),
        graph(
            "Refusals by client and bucket",
            "Throttled calls a minute, by the bucket that ran out.",
            "short",
            {"{{client}} {{bucket}}": _per_minute(r.THROTTLED, "client, bucket", in_bucket_or_unknown)},
            stacked=True,
        ),
        heatmap(
            "Retry-After",
            "Refusals a minute, by the wait that the provider asked for.",
            _per_minute(r.RETRY_AFTER, "le", in_bucket_or_unknown),
            "s",
        ),
    ]
    waits = _rate("ratelimit_acquire_wait_seconds_bucket", "provider, le", _IN_PROVIDER)
    pacing = [
        graph(
            "Pacing: answers",
            "Answers to acquire requests. Empty unless clients pace their calls.",
            "reqps",
            {"{{provider}} {{result}}": _rate("ratelimit_acquires_total", "provider, result", _IN_PROVIDER)},
        ),
        graph(
            "Pacing: calls waiting",
            "Calls that the agent is holding until there is room.",
            "short",
            {"{{provider}}": f"sum by (provider) (ratelimit_acquire_queue_depth{{{_IN_PROVIDER}}})"},
        ),
        graph(
            "Pacing: wait",
            "The 95th percentile of how long granted calls waited.",
            "s",
            {"{{provider}}": f"histogram_quantile(0.95, {waits})"},
        ),
    ]
    return dashboard(
        "ratewatch-buckets",
        "ratewatch / Buckets and storms",
        "How a bucket drained, who drained it, and how long the provider asked them to wait.",
        [*_SCOPE_VARIABLES, variable("bucket", f"{r.SEEN_AGO}{{{_IN_SCOPE}}}")],
        [_STORMS],
        [levels, forecast, demand, storm, pacing],
    )


def _health() -> Json:
    def own(metric: str) -> str:
        return f"{metric}{{{_IN_AGENT}}}"

    def graded(counter: str, *matchers: str) -> str:
        selector = ", ".join((_IN_AGENT, _IN_PROVIDER, *matchers))
        return f"sum by (provider) (ratelimit_forecast_{counter}{{{selector}}})"

    in_both = f"{_IN_AGENT}, {_IN_SCOPE}"
    room = f"max({own('ratewatch_series')} / {own('ratewatch_series_limit')})"
    silence = f"time() - max({own('ratewatch_last_capture_timestamp_seconds')})"
    no_history = f"sum(1 - {own('ratewatch_history_up')})"
    old_config = f"sum(1 - {own('ratewatch_config_last_reload_successful')})"
    headlines = [
        stat("Agents", "Agents that are reporting.", f"count({own('ratewatch_build_info')})", "short", empty="0"),
        stat("Last capture", "Time since any agent accepted one.", silence, "s", empty="Never"),
        stat("Live buckets", "On the agent that has most.", f"max({own('ratewatch_buckets')})", "short"),
        stat("Series used", "Of the limit, on the fullest agent.", room, "percentunit", _UTILIZATION),
        stat("History down", "Agents that cannot write history.", no_history, "short", _ZERO_IS_GOOD, empty="Off"),
        stat("Bad config", "Agents that rejected their last reload.", old_config, "short", _ZERO_IS_GOOD),
    ]
    ingest = [
        graph(title, description, "cps", {"{{" + label + "}}": _rate(counter, label)}, stacked=True)
        for title, description, counter, label in [
            ("Captures accepted", "By the kind of sender.", "ratewatch_captures_total", "source"),
            ("Records dropped", "Single records that were rejected.", "ratewatch_dropped_total", "reason"),
            ("Requests rejected", "Whole requests and connections.", "ratewatch_requests_refused_total", "reason"),
        ]
    ]
    cpu = of_agents(f"rate({own('process_cpu_seconds_total')}[$__rate_interval])")
    resources = [
        graph(title, description, unit, {"{{instance}}": expr})
        for title, description, unit, expr in [
            ("CPU", "100% is one core.", "percentunit", cpu),
            ("Memory", "Resident set size.", "bytes", of_agents(own("process_resident_memory_bytes"))),
            ("History on disk", "The size of the database.", "bytes", own("ratewatch_history_size_bytes")),
        ]
    ]
    outbound = [
        graph(
            "OTLP exports",
            "Empty unless an OTLP endpoint is set.",
            "cps",
            {
                "{{job}} delivered": _rate("ratewatch_otlp_exports_total", "job"),
                "{{job}} failed": _rate("ratewatch_otlp_export_failures_total", "job"),
            },
        ),
        graph(
            "Polls",
            "Empty unless polls are configured.",
            "cps",
            {"{{poll}} {{result}}": _rate("ratewatch_polls_total", "poll, result")},
        ),
        table(
            "Probes",
            "The latest verdict of each scheduled probe, and how many agents reached it.",
            [Column("Agents", f"sum by ({PROBE}, verdict) ({own('ratelimit_probe_verdict')}) > 0", "short")],
            empty="None configured",
        ),
    ]
    headers = [
        graph(
            "Responses without headers",
            "Responses a minute that lacked their rate-limit headers, and refusals that lacked a wait.",
            "short",
            {
                "{{provider}} {{client}}": _per_minute(r.HEADERS_MISSING, "provider, client"),
                "{{provider}} {{client}} retry-after": _per_minute(r.RETRY_AFTER_MISSING, "provider, client"),
            },
        ),
        graph(
            "Headers not understood",
            "Headers that look like rate limits but that no dialect reads.",
            "cps",
            {"{{provider}} {{header}}": _rate("ratelimit_unread_headers_total", "provider, header", in_both)},
        ),
        graph(
            "Clock skew",
            "The sender's clock minus the provider's Date, which has whole seconds only.",
            "s",
            {"{{instance}} {{provider}}": f"avg by (instance, provider) (ratelimit_clock_skew_seconds{{{in_both}}})"},
        ),
    ]
    grades = table(
        "Forecast record",
        "How the forecast has done since the agents started. Each agent grades the storms that it saw.",
        [
            Column("Storms missed", graded("storms_total", 'result="missed"'), "short", _ZERO_IS_GOOD),
            Column("Storms warned of", graded("storms_total", 'result="warned"'), "short"),
            Column("False warnings", graded("false_warnings_total"), "short"),
            Column("Mean lead", f"{graded('lead_seconds_sum')} / ({graded('lead_seconds_count')} > 0)", "s"),
        ],
        empty="No storms or warnings yet",
        descending=True,
    )
    agents = [variable("job", "ratewatch_build_info"), variable("instance", 'ratewatch_build_info{job=~"$job"}')]
    return dashboard(
        "ratewatch-health",
        "ratewatch / Agent health",
        "Whether the agents are receiving, understanding and passing on what they should.",
        [*agents, *_SCOPE_VARIABLES],
        [],
        [headlines, ingest, resources, outbound, headers, [grades]],
    )


DASHBOARDS = {"overview": _overview(), "buckets": _buckets(), "health": _health()}
