"""The alerts about providers' limits, with their summaries and runbook entries.

Alertmanager repeats a summary for as long as its alert is open, so a summary gives times of day and no countdowns.
"""

from . import config, text
from . import records as r
from .agent_alerts import AGENT_ALERTS
from .alert import Alert
from .promql import ACCOUNT, BUCKET, CLIENT, PROBE, SCOPE, bracketed


def _when_due(words: str) -> str:
    """The time of day that the forecast gives, unless it gives none or says "now"."""
    return text.with_result(f"time() + ({r.ETA}{{}} >= 1)", BUCKET, words + text.clock(text.FOUND))


# Throttling can be predicted for a job that paces itself, so the bucket must also reach new lows, or be refusing.
_FALLING = bracketed(
    f"{r.HEADROOM_MIN} < {r.HEADROOM_MIN} offset 15s - {config.LEAST_FALL}\n"
    f"or ({r.HEADROOM} and on ({SCOPE}) {r.THROTTLED_AGO} < 10)"
)
# The offset keeps a single scrape from paging, when scrapes are a minute apart.
_DRAINING_FAST = bracketed(f"{r.PREDICTED} == 1 and {r.PREDICTED} offset 30s == 1\nand {_FALLING}")
# Longer than a bucket counts as in use after its last call, so that one burst cannot satisfy it.
_RUNNING_OUT = f"(min_over_time({r.RUNNING_OUT}[5m]) == 1 and {r.RUNNING_OUT} offset 5m)"
# Refusals often carry no bucket headers, and clients that obey Retry-After go quiet. Neither ends the incident.
REFUSED_WHEN_LAST_SEEN = f"{r.SEEN_AGO} + 60 > on ({SCOPE}) group_left () {r.THROTTLED_AGO}"
_STILL_REFUSED = bracketed(
    f'max by ({BUCKET}) (ALERTS{{alertname="RateLimitHeadroomLow", alertstate="firing"}})\nand {REFUSED_WHEN_LAST_SEEN}'
)
_ALTERNATES = f'{r.LIMIT}{{bucket=~".+_alt[0-9]+"}}'
# `tokens`, for each `tokens_alt2`. The first label_replace keeps _alt2 and _alt3 distinct once both are renamed.
_WITH_ALTERNATES = (
    f'label_replace(label_replace({_ALTERNATES}, "alternate", "$1", "bucket", "(.+)"), '
    '"bucket", "$1", "bucket", "(.+)_alt[0-9]+")'
)

# Evaluated with the recording rules, every FAST_INTERVAL_SECONDS.
FAST = [
    Alert(
        name="RateLimitThrottlingPredicted",
        figure=r.PREDICTED,
        condition=f"== 1\nunless on ({SCOPE}) {r.JUST_THROTTLED}",
        keep_firing_for="30s",
        summary=f"{text.BUCKET} may run out",
        detail=text.with_result(r.PROBABILITY + "{}", BUCKET, f": {text.percent(text.FOUND)} chance of 429s")
        + _when_due(" from about ")
        + text.LEFT
        + text.BUCKET_CLIENTS,
        link=text.BUCKET_LINK,
        fires_when="The agent sees a fair chance of a refusal within its forecast horizon, 60 s by default, and "
        "none has come in the last minute.",
        runbook="See whether the client that is spending the quota can wait. If so, pause or slow it, "
        "or move its traffic to another model or account.",
    ),
    Alert(
        name="RateLimitThrottlingImminent",
        severity="critical",
        figure=r.PREDICTED,
        condition=f"and {r.IMMINENT}",
        keep_firing_for="30s",
        summary=f"{text.BUCKET} is running out",
        detail=text.with_result(
            r.JUST_THROTTLED + "{}", SCOPE, ", and 429s have begun", _when_due(": 429s are likely from about ")
        )
        + text.LEFT
        + text.BUCKET_CLIENTS,
        link=text.BUCKET_LINK,
        fires_when=f"The chance of a refusal reaches {config.PAGE_CHANCE:.0%} before any has come, and at least "
        f"{config.LEAST_LEAD_SECONDS} s ahead (or, with no time in sight, stays there for 15 s). "
        "It then stays open while the agent warns or calls are refused, so that the storm updates the same page.",
        runbook="Pause or slow the client that is spending the quota, or move its traffic to another model or "
        "account. To keep it from happening again, pace that client.",
    ),
    Alert(
        name="RateLimitHeadroomLow",
        severity="critical",
        figure=r.HEADROOM,
        condition=f"< {config.LOW_HEADROOM}\nand "
        + bracketed(f"{_DRAINING_FAST}\nor {_RUNNING_OUT}\nor {_STILL_REFUSED}"),
        pending_for="30s",
        keep_firing_for="30s",
        summary=f"{text.BUCKET} is down to {text.PERCENT} headroom",
        detail=text.LEFT + text.BUCKET_CLIENTS,
        link=text.BUCKET_LINK,
        fires_when=f"Headroom is under {config.LOW_HEADROOM:.0%}, and either throttling is predicted while headroom "
        "still falls or calls are refused, or the quota is running out (see below). It then stays open while calls "
        "are refused or a Retry-After is pending.",
        runbook="Refusals have begun or are close. Pause batch work on this account; `ratewatch status` shows "
        "how long is left. If this is ordinary load, ask the provider for a higher limit.",
    ),
    Alert(
        name="RateLimitThrottled",
        # The count; else 1 if a recent refusal's counter was missed; else 0, so that Grafana has a value.
        figure=f"({r.REFUSALS} > 0 or group by ({SCOPE}) ({r.THROTTLED_AGO} < 60) or {r.REFUSALS})",
        condition="> 0",
        keep_firing_for="1m",
        summary=f"{text.SCOPE} throttled {text.COUNT} of our calls in a minute",
        detail=text.SCOPE_CLIENTS,
        link=text.STORMS_LINK,
        fires_when="Any call was throttled in the last minute, even a client's very first.",
        runbook="A few refusals that are retried do no harm. If they recur, `ratewatch report` names the bucket "
        "and the client; pace that client.",
    ),
    Alert(
        name="RateLimitStorm",
        severity="critical",
        figure=r.REFUSALS,
        # By the clock and not by the scrape, which would make one burst last for a whole scrape interval.
        condition=f"and {r.HEAVY_REFUSALS}\nand (time() - {r.LAST_THROTTLED} < 20 or {r.HEAVY_REFUSALS} offset 1m)",
        pending_for="45s",
        keep_firing_for="1m",
        summary=f"429 storm at {text.SCOPE}: {text.COUNT} refused in a minute",
        detail=text.with_result(r.REFUSED_SHARE + "{}", SCOPE, f" ({text.percent(text.FOUND)} of all)")
        + text.SCOPE_CLIENTS,
        link=text.STORMS_LINK,
        fires_when=f"A storm is sustained. Refusals have gone on for 25 s, or keep coming back each minute: at least "
        f"{config.STORM_REFUSALS} a minute and {config.STORM_SHARE:.0%} of calls, or {config.LOCKOUT_SHARE:.0%} of "
        "calls however few.",
        runbook="Stop or slow the client that is spending the quota. The storm's page, or `ratewatch report`, has the "
        "cause and what to do. If clients retry sooner than they were told to, run `ratewatch probe`: "
        "a gateway may be dropping retry-after.",
    ),
    Alert(
        name="RateLimitQuotaExhausted",
        severity="critical",
        figure=f"sum by ({ACCOUNT}) ({r.OUT_OF_CREDIT})",
        condition="> 0",
        keep_firing_for="15m",
        summary=f"{text.ACCOUNT} is out of credit or over its spend cap, "
        f"and refused {text.COUNT} of our calls in a minute",
        detail="." + text.refused(r.OUT_OF_CREDIT, ACCOUNT),
        link=text.STORMS_LINK,
        fires_when="A call was refused for billing or a spend cap.",
        runbook="Waiting will not help. Add credit or raise the cap in the provider's console, or fail over to "
        "another account.",
    ),
]

SLOW = [
    Alert(
        name="RateLimitQuotaRunningOut",
        figure=r.ETA,
        condition=f"and {_RUNNING_OUT}",
        keep_firing_for="10m",
        summary=f"{text.BUCKET} is on course to run out",
        detail=text.with_result(f"time() + {r.ETA}{{}}", BUCKET, f" at about {text.date_and_time(text.FOUND)}")
        + text.with_result(
            f"time() + {r.RESET_AFTER}{{}}", BUCKET, f", before its reset at {text.date_and_time(text.FOUND)}"
        )
        + text.LEFT
        + text.BUCKET_CLIENTS,
        link=text.BUCKET_LINK,
        fires_when=f"For 5 minutes, a quota with a window over {config.LONG_WINDOW_SECONDS // 60} minutes has been "
        "in use and on course to run out before its reset.",
        runbook="Put off whatever can wait until the reset, or spread it over the window.",
    ),
    Alert(
        name="RateLimitLowered",
        # Each agent against its own past: agents may number the quotas that share a name differently.
        figure=f"max by ({BUCKET}) (1 - ratelimit_limit / max_over_time(ratelimit_limit[1h]))",
        condition=f"> 0\nunless on ({BUCKET}) "
        + bracketed(f"ratelimit_limit_declared\nor {r.ADVISORY}\nor {_ALTERNATES}\nor {_WITH_ALTERNATES}"),
        pending_for="5m",
        summary=f"The limit of {text.BUCKET} fell by {text.PERCENT}",
        detail=text.with_result(r.LIMIT + "{}", BUCKET, f", to {text.whole(text.FOUND)}"),
        link=text.BUCKET_LINK,
        fires_when="A limit is lower than it was within the last hour. Declared and advisory limits, and quotas that "
        "share a name (`tokens`, `tokens_alt2`), are left out.",
        runbook="Check the account's tier, billing and project limits in the provider's console, and whether a "
        "service changed its key. Compare peak demand with the new limit.",
    ),
    Alert(
        name="RateLimitHeadersMissing",
        figure=f"sum by ({CLIENT}) (sum_over_time({r.HEADERS_MISSING}[10m]))\n"
        f"/ (sum by ({CLIENT}) (sum_over_time({r.RESPONSES}[10m])) > 0)",
        condition="> 0.5",
        pending_for="10m",
        summary=f"{text.PERCENT} of responses from {text.SCOPE}{text.optional('client', 'to ')} "
        "lack their rate-limit headers",
        fires_when="Over half of a client's responses lack the headers that their provider sends.",
        runbook="The agent cannot see this traffic's limits, and the client may not see retry-after. Run "
        "`ratewatch probe` with that client's environment; it prints the headers to allow at the gateway.",
    ),
    Alert(
        name="RateLimitProbeFailed",
        figure=f'sum by ({PROBE}, verdict) (ratelimit_probe_verdict{{verdict!~"headers-intact|inconclusive"}})',
        condition="> 0",
        pending_for="1m",
        summary="Probe {{ $labels.probe }} of {{ $labels.provider }} found {{ $labels.verdict }} "
        f"on {text.COUNT} of the agents",
        fires_when="A scheduled probe's latest verdict is a finding. `inconclusive` is not one.",
        runbook="Run `ratewatch probe` against the same gateway. It lists each header that was lost or changed, "
        "and the repair.",
    ),
    *AGENT_ALERTS,
]
