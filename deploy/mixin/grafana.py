"""The alerts as Grafana's rules.

Grafana cannot mute one rule by another, and by default it notifies for each rule apart. So the stages of an incident
are only warnings here, and one rule pages for all of them.
"""

import hashlib
import math
from dataclasses import replace

from . import capacity, config, text
from . import records as r
from .alert import Alert
from .alerts import FAST, REFUSED_WHEN_LAST_SEEN, SLOW
from .panels import Json
from .promql import ACCOUNT, BUCKET, SCOPE, bracketed
from .rules import annotations, recording_group

# From the first to the worst, with what the incident's summary says of each.
_STAGES = {
    "RateLimitThrottlingImminent": "is likely to run out of a quota, or just has",
    "RateLimitHeadroomLow": "is nearly out of a quota",
    "RateLimitStorm": "is in a 429 storm",
}


def _stage(number: int, name: str) -> str:
    """`number`, for each account on which that alert would be firing."""
    (alert,) = (alert for alert in FAST if alert.name == name)
    step, seconds = config.FAST_INTERVAL_SECONDS, int(alert.pending_for.removesuffix("s"))
    held = f"count_over_time({bracketed(alert.expr)}[{seconds}s:{step}s]) >= {seconds // step}"
    return f"{number} * group by ({ACCOUNT}) ({held if seconds else alert.expr})"


_STAGE = "account:ratelimit_incident_stage:max"
_STAGE_RECORD = r.Record(
    _STAGE,
    "\nor ".join(
        [
            *reversed([_stage(number, name) for number, name in enumerate(_STAGES, 1)]),
            # Clients that obey a Retry-After go quiet, which does not end the incident.
            f"({_STAGE} and on ({ACCOUNT}) ({r.HEADROOM} < {config.LOW_HEADROOM} and {REFUSED_WHEN_LAST_SEEN}))",
        ]
    ),
)

INCIDENT = Alert(
    name="RateLimitIncident",
    severity="critical",
    # 0 for a calm account, so that the rule has data.
    figure=f"({_STAGE} or 0 * group by ({ACCOUNT}) ({r.SEEN_AGO} or {r.REFUSALS}))",
    condition="> 0",
    keep_firing_for="1m",
    summary=f"{text.ACCOUNT} {{{{ if eq $value 0.0 }}}}has calmed down"
    + "".join(f"{{{{ else if eq $value {number}.0 }}}}{words}" for number, words in enumerate(_STAGES.values(), 1))
    + "{{ end }}",
    link=text.ACCOUNT_LINK,
    fires_when="Grafana only. An account is in any of the stages that page in Prometheus: "
    + ", ".join(f"[{name}](#{name.lower()})" for name in _STAGES)
    + ".",
    runbook="Pause or slow the client that is spending the quota. The agent's page shows the bucket, and the storm "
    "if one has begun.",
)

_FAST = [INCIDENT, *(replace(alert, severity="warning") if alert.name in _STAGES else alert for alert in FAST)]

# By alert: a query for the top spender. Grafana pairs it with the alert whose labels it includes.
_OF_BUCKET = f"topk by ({BUCKET}) (1, {r.SPEND_SHARE})"
_OF_SCOPE = f"topk by ({SCOPE}) (1, {r.EMPTIEST_SPEND_SHARE})"
_OF_IMMINENT = f"({r.SPEND_SHARE} and on ({BUCKET}) {r.IMMINENT})"
_SPENDERS = {
    INCIDENT.name: f"topk by ({ACCOUNT}) (1, {r.EMPTIEST_SPEND_SHARE} or {_OF_IMMINENT})",
    **{alert.name: _OF_BUCKET for alert in FAST + SLOW if alert.detail.endswith(text.BUCKET_CLIENTS)},
    **{alert.name: _OF_SCOPE for alert in FAST + SLOW if alert.detail.endswith(text.SCOPE_CLIENTS)},
}
# An alert with no account is paired with any account's spender too, so the two are compared.
_TOP_SPENDER = (
    '{{ with $values.D }}{{ if and (index .Labels "client") (eq (index .Labels "account") (index $labels "account")) }}'
    f". Spending {{{{ .Labels.bucket }}}}: {{{{ .Labels.client }}}} {text.percent('.Value')}.{{{{ end }}}}{{{{ end }}}}"
)


def recording_rules() -> Json:
    return {"groups": [recording_group([*r.RECORDS, _STAGE_RECORD]), *capacity.RULES]}


def alert_rules() -> Json:
    groups = [
        ("ratewatch", config.FAST_INTERVAL_SECONDS, _FAST),
        ("ratewatch-slow", config.SLOW_INTERVAL_SECONDS, SLOW),
    ]
    return {
        "apiVersion": 1,
        "groups": [
            {
                "orgId": 1,
                "name": name,
                "folder": "ratewatch",
                # Grafana's scheduler takes multiples of 10 s.
                "interval": f"{math.ceil(seconds / 10) * 10}s",
                "rules": [*map(_alert, alerts)],
            }
            for name, seconds, alerts in groups
        ],
    }


def _alert(alert: Alert) -> Json:
    # Grafana fires on a value, not on a series' presence, so B is 1 or 0 for every series of the figure.
    is_firing = f"0 * {bracketed(alert.expr)} + 1\nor 0 * {bracketed(alert.figure)}"
    threshold = {"type": "threshold", "expression": "B", "conditions": [{"evaluator": {"type": "gt", "params": [0]}}]}
    spenders = _SPENDERS.get(alert.name)
    # A query with no data would silence the whole rule.
    more = [_query("D", f"{spenders}\nor on () vector(0)")] if spenders else []
    return {
        # A uid has at most 40 characters, and must not change between releases.
        "uid": "ratewatch-" + hashlib.sha256(alert.name.encode()).hexdigest()[:12],
        "title": alert.name,
        "condition": "C",
        "data": [
            _query("A", f"1 * {bracketed(alert.figure)}"),
            _query("B", is_firing),
            _step("C", "__expr__", threshold),
            *more,
        ],
        "for": alert.pending_for,
        "keepFiringFor": alert.keep_firing_for,
        "noDataState": "OK",
        # If Prometheus is down, one alert says so and the others hold their state.
        "execErrState": "Error" if alert.name == "RatewatchAbsent" else "KeepLast",
        "labels": {"severity": alert.severity},
        "annotations": annotations(
            alert, alert.summary.replace("$value", "$values.A.Value") + (_TOP_SPENDER if spenders else "")
        ),
    }


def _query(ref: str, expr: str) -> Json:
    return _step(ref, config.GRAFANA_DATASOURCE_UID, {"expr": expr, "instant": True, "range": False})


def _step(ref: str, datasource: str, model: Json) -> Json:
    return {
        "refId": ref,
        "datasourceUid": datasource,
        "relativeTimeRange": {"from": 600, "to": 0},
        "model": {"refId": ref, **model},
    }
