"""The alerts as Prometheus' rules, and as the runbook."""

from . import capacity, config
from .alert import Alert
from .alerts import FAST, SLOW
from .panels import Json
from .records import RECORDS, Record


def prometheus_rules() -> Json:
    # Urgent alerts share the recording rules' group, so that they read this evaluation's values and not the last one's.
    fast = recording_group(RECORDS)
    fast["rules"] += [_prometheus_alert(alert) for alert in FAST]
    slow = {
        "name": "ratewatch-slow",
        "interval": f"{config.SLOW_INTERVAL_SECONDS}s",
        "rules": [*map(_prometheus_alert, SLOW)],
    }
    return {"groups": [fast, slow, *capacity.RULES]}


def runbook(alerts: list[Alert]) -> str:
    entries = []
    for alert in alerts:
        timing = f" after {alert.pending_for}" if alert.pending_for != "0s" else " at once"
        if alert.keep_firing_for != "0s":
            timing += f"; resolves {alert.keep_firing_for} after the condition ends"
        heading = f"### {alert.name}\n\n**{alert.severity.capitalize()}**{timing}."
        entries.append(f"{heading} {alert.fires_when}\n\n{alert.runbook}\n")
    return "\n".join(entries)


def recording_group(records: list[Record]) -> Json:
    rules = [{"record": record.name, "expr": record.expr} for record in records]
    return {"name": "ratewatch", "interval": f"{config.FAST_INTERVAL_SECONDS}s", "rules": rules}


def annotations(alert: Alert, summary: str) -> Json:
    links = {"page_url": alert.link, "runbook_url": config.RUNBOOK_URL and f"{config.RUNBOOK_URL}#{alert.name.lower()}"}
    return {"summary": summary, "description": alert.runbook, **{name: url for name, url in links.items() if url}}


def _prometheus_alert(alert: Alert) -> Json:
    timing = {"for": alert.pending_for, "keep_firing_for": alert.keep_firing_for}
    return {
        "alert": alert.name,
        "expr": alert.expr,
        **{key: duration for key, duration in timing.items() if duration != "0s"},
        "labels": {"severity": alert.severity},
        "annotations": annotations(alert, alert.summary + alert.detail),
    }
