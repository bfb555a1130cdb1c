"""The alerts about the agent itself, with their summaries and runbook entries."""

from . import config, text
from .alert import Alert
from .promql import AGENT, JOB, bracketed, of_agents

_AGENTS_UP = f"(up{{{config.JOB_SELECTOR}}} or up and on ({AGENT}) last_over_time(ratewatch_build_info[1d]))"


def _gained(counter: str, labels: str = AGENT) -> str:
    """What one of the agent's own counters gained in 10 minutes. Those labelled by reason are born above 0."""
    new_series = f"({counter} unless {counter} offset 10m) and on ({AGENT}) ratewatch_build_info offset 10m"
    return f"sum by ({labels}) " + bracketed(f"{new_series}\nor increase({counter}[10m])")


AGENT_ALERTS = [
    Alert(
        name="RateLimitClockSkew",
        figure=f"max by ({AGENT}, provider) (abs(ratelimit_clock_skew_seconds))",
        condition=f"> {config.CLOCK_SKEW_SECONDS}",
        pending_for="10m",
        summary=f"A sender to {text.AGENT} has a clock {text.DURATION} away from {{{{ $labels.provider }}}}'s",
        fires_when=f"A sender's clock is over {config.CLOCK_SKEW_SECONDS} s from the provider's `Date`.",
        runbook="Clients that wait until a reset time will wake early or late. Check NTP on the sending hosts "
        "(`timedatectl`). If only one provider is off, look for a cache or gateway that sets Date.",
    ),
    Alert(
        name="RatewatchDown",
        severity="critical",
        figure=f"max by ({AGENT}) {_AGENTS_UP}",
        condition="== 0",
        pending_for="2m",
        summary=f"{text.AGENT} has failed every scrape for 2 minutes",
        fires_when="An agent cannot be scraped.",
        runbook="Applications are unaffected, but nothing watches their limits. Prometheus' targets page gives the "
        "error: 401 means a wrong reader token. Otherwise read the agent's log and restart it.",
    ),
    Alert(
        name="RatewatchAbsent",
        severity="critical",
        figure="(count(ratewatch_build_info) or vector(0))",
        condition=f"== 0\nunless on () {_AGENTS_UP} == 0",
        pending_for="5m",
        summary="No ratewatch agent has reported for 5 minutes",
        fires_when="No agent reports at all: the targets left service discovery, or OTLP pushes stopped.",
        runbook="Check that an agent is running, and that the scrape job or ServiceMonitor selects it. "
        "If it pushes OTLP, check the collector.",
    ),
    Alert(
        name="RatewatchNoCaptures",
        # By job, since one sidecar or shard may rightly be idle.
        figure="time() - "
        + bracketed(
            f"max by ({JOB}) (ratewatch_last_capture_timestamp_seconds)\n"
            f"or min by ({JOB}) {of_agents('process_start_time_seconds')}"
        ),
        condition=f"> {config.SILENCE_SECONDS}",
        summary=f"No agent{text.optional('job', 'of job ')} has received a capture for {text.DURATION}",
        fires_when=f"No agent of a job has accepted a capture for {config.SILENCE_SECONDS // 60} minutes.",
        runbook="If the applications are making calls, check their RATEWATCH_URL and RATEWATCH_TOKEN, and the rejected "
        "requests on the health dashboard.",
    ),
    Alert(
        name="RatewatchCapturesDropped",
        figure=_gained("ratewatch_dropped_total", f"{AGENT}, reason"),
        condition="> 0",
        pending_for="5m",
        summary=f"{text.AGENT} dropped {text.COUNT} records in 10 minutes: {{{{ $labels.reason }}}}",
        fires_when="The agent rejected records in the last 10 minutes.",
        runbook="The agent's answer to the sender says what is wrong with each record. To see it, pass a sample of "
        "that sender's output to `ratewatch normalize`.",
    ),
    Alert(
        name="RatewatchRequestsRefused",
        figure=_gained("ratewatch_requests_refused_total", f"{AGENT}, reason"),
        condition=">= 10",
        pending_for="5m",
        summary=f"{text.AGENT} rejected {text.COUNT} requests in 10 minutes: {{{{ $labels.reason }}}}",
        fires_when="The agent rejected 10 or more whole requests in the last 10 minutes.",
        runbook="Every capture in those requests is lost. The reason names a wrong token or the limit that was hit; "
        "docs/operations.md lists the limits.",
    ),
    Alert(
        name="RatewatchSeriesLimitReached",
        figure=f"sum by ({AGENT}) (increase(ratewatch_series_overflows_total[10m]))",
        condition="> 0",
        pending_for="5m",
        summary=f"{text.AGENT} had no room for {text.COUNT} names or readings in 10 minutes",
        fires_when="The agent is folding new names into `_overflow`.",
        runbook="New buckets are not watched. Look for a sender that puts an ID in client, model or account. "
        "If the names are real, raise the series limit.",
    ),
    Alert(
        name="RatewatchOtlpExportFailing",
        figure=f"sum by ({AGENT}) (increase(ratewatch_otlp_export_failures_total[5m]))",
        condition="> 0",
        pending_for="10m",
        summary=f"{text.AGENT} failed {text.COUNT} OTLP exports in 5 minutes",
        fires_when="OTLP exports keep failing.",
        runbook="The agent's log has the collector's answer. Check the endpoint, protocol and credentials. "
        "Export recovers by itself, and /metrics is unaffected.",
    ),
    Alert(
        name="RatewatchHistoryDown",
        figure=f"min by ({AGENT}) (ratewatch_history_up)",
        condition="== 0",
        pending_for="5m",
        summary=f"{text.AGENT} has been unable to write its history for 5 minutes",
        fires_when="History cannot be written.",
        runbook="Metrics and alerts still work, but a storm now would leave no report. Check the free space and "
        "permissions of the data directory; the agent's log has the error.",
    ),
    Alert(
        name="RatewatchPollFailing",
        figure=f'sum by ({AGENT}, poll) (increase(ratewatch_polls_total{{result="failed"}}[15m]))',
        condition=f'> 0\nunless on ({AGENT}, poll) increase(ratewatch_polls_total{{result="ok"}}[15m]) > 0',
        pending_for="15m",
        summary=f"{text.AGENT} failed all {text.COUNT} polls of {{{{ $labels.poll }}}} in 15 minutes",
        fires_when="Every recent poll of a configured URL failed.",
        runbook="That quota is not being watched. The agent's log has the error; an expired token is the usual one.",
    ),
    Alert(
        name="RatewatchConfigReloadFailed",
        figure=f"min by ({AGENT}) (ratewatch_config_last_reload_successful)",
        condition="== 0",
        pending_for="5m",
        summary=f"{text.AGENT} rejected its new config over 5 minutes ago",
        fires_when="The last reload was rejected.",
        runbook="The old config is still in force, but the agent would not survive a restart. "
        "`ratewatch check-config` names the key to fix.",
    ),
]
