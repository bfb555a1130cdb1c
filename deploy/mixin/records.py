"""Recording rules. They merge any number of agents into one view, which is what alerts and dashboards read."""

from dataclasses import dataclass

from . import config
from .promql import AGENT, BUCKET, CLIENT, SCOPE, bracketed, of_agents


@dataclass(frozen=True)
class Record:
    name: str
    expr: str


# In order of evaluation: a rule reads only those above it, and its own last result.
RECORDS: list[Record] = []


def record(name: str, expr: str) -> str:
    RECORDS.append(Record(name, expr))
    return name


_LAST_SEEN = "ratelimit_last_seen_timestamp_seconds"
_LAST_THROTTLED = "ratelimit_last_throttled_timestamp_seconds"
_STARTED = "process_start_time_seconds"

# Each agent's view of a bucket that another agent has seen since. Empty with one agent.
_OUTDATED = record(
    f"instance_bucket:{_LAST_SEEN}:outdated",
    f"{_LAST_SEEN}\n< on ({BUCKET}) group_left ()\nmax by ({BUCKET}) ({_LAST_SEEN})",
)

# Agents that were running a minute ago but were not scraped then, so that their counters' past is unknown.
_UNWATCHED = record(
    f"instance:{_STARTED}:unwatched",
    f"{of_agents(_STARTED)} < time() - 60\nunless {_STARTED} offset 1m",
)

# Buckets that refuse nothing. They get no headroom here, so they raise no alarm and top no table.
ADVISORY = "ratelimit_advisory"


def latest(metric: str, tie_break: str, *, unless: str = "") -> str:
    """A gauge, from the agent that saw the bucket last. A tie goes to the worse reading."""
    series = " unless ".join(filter(None, (metric, _OUTDATED, unless)))
    return record(f"bucket:{metric}:latest", f"{tie_break} by ({BUCKET}) ({series})")


def last_minute(level: str, labels: str, counter: str) -> str:
    """What a counter gained in the last minute, summed over agents.

    increase() alone misses the count that a series is born with, which is often the first 429.
    """
    gain = (
        f"{counter} - {counter} offset 1m >= 0\n"
        f"or ({counter} unless on ({AGENT}) {_UNWATCHED})\n"
        f"or increase({counter}[1m])"
    )
    return record(f"{level}:{counter.removesuffix('_total')}:increase1m", f"sum by ({labels}) {bracketed(gain)}")


def age(level: str, labels: str, name: str, instant: str) -> str:
    """Seconds from an instant to the scrape, so that a long scrape interval does not pass for silence."""
    return record(f"{level}:{name}:min", f"min by ({labels}) (timestamp({instant}) - {instant})")


LIMIT = latest("ratelimit_limit", "min")
REMAINING = latest("ratelimit_remaining", "min")
HEADROOM = latest("ratelimit_headroom_ratio", "min", unless=ADVISORY)
RESET_AFTER = latest("ratelimit_reset_after_seconds", "max")
WINDOW = latest("ratelimit_window_seconds", "max")
SHADOW_USED = latest("ratelimit_shadow_used", "max")
UTILIZATION = latest("ratelimit_utilization_ratio", "max")
ETA = latest("ratelimit_throttle_eta_seconds", "min")
PROBABILITY = latest("ratelimit_throttle_probability", "max")
PREDICTED = latest("ratelimit_throttle_predicted", "max")
HEADROOM_MIN = record(
    "bucket:ratelimit_headroom_min_ratio:min", f"min by ({BUCKET}) (ratelimit_headroom_min_ratio unless {ADVISORY})"
)
SEEN_AGO = age("bucket", BUCKET, "ratelimit_last_seen_age_seconds", _LAST_SEEN)
THROTTLED_AGO = age("model", SCOPE, "ratelimit_last_throttled_age_seconds", _LAST_THROTTLED)
LAST_THROTTLED = record(f"model:{_LAST_THROTTLED}:max", f"max by ({SCOPE}) ({_LAST_THROTTLED})")
JUST_THROTTLED = record("model:ratelimit_last_throttled_age_seconds:under1m", f"{THROTTLED_AGO} < 60")

# Each agent gives shares of all spending, and what it did not see itself may be in another agent's captures.
_SHARES = f"sum by ({BUCKET}, client) (ratelimit_spend_share_ratio)"
SPEND_SHARE = record(
    "bucket_client:ratelimit_spend_share_ratio:sum",
    f"{_SHARES}\n/ on ({BUCKET}) group_left ()\nclamp_min(sum by ({BUCKET}) (ratelimit_spend_share_ratio), 1)",
)
UNACCOUNTED = record(
    "bucket:ratelimit_spend_unaccounted_ratio:merged",
    f"clamp_min(1 - sum by ({BUCKET}) (1 - ratelimit_spend_unaccounted_ratio), 0)",
)
# For refusals, which may name no bucket. A bucket that never ran low is not why they came, so nobody is named for it.
EMPTIEST_SPEND_SHARE = record(
    "bucket_client:ratelimit_spend_share_ratio:emptiest",
    f"{SPEND_SHARE} and on ({BUCKET}) bottomk by ({SCOPE}) (1, {HEADROOM_MIN} < {config.LOW_HEADROOM})",
)

# Begins with a sure forecast that leaves time to act, and lasts through the refusals that follow.
IMMINENT = "bucket:ratelimit_throttle_imminent:group"
_HAS_TIME = f"{ETA} >= {config.LEAST_LEAD_SECONDS}"
# With no trend to give a time, the chance may be the echo of a job that has just ended.
_HAS_LASTED = f"({PROBABILITY} offset 15s >= {config.PAGE_CHANCE} unless {ETA})"
record(
    IMMINENT,
    f"group by ({BUCKET}) "
    + bracketed(
        f"({PROBABILITY} >= {config.PAGE_CHANCE} and ({_HAS_TIME} or {_HAS_LASTED}) "
        f"unless on ({SCOPE}) {JUST_THROTTLED})\n"
        # The chance goes up and down with each burst, and the agent's warning does not.
        f"or ({IMMINENT} and {PREDICTED} == 1)\n"
        # Over the alert's keep_firing_for, so that a dip just before the first refusal does not end it.
        f"or (last_over_time({IMMINENT}[30s]) and on ({SCOPE}) {JUST_THROTTLED})"
    ),
)

RESPONSES = last_minute("client_outcome", f"{CLIENT}, outcome", "ratelimit_responses_total")
THROTTLED = last_minute("client_bucket", f"{CLIENT}, bucket", "ratelimit_throttled_total")
TOKENS = last_minute("client", CLIENT, "ratelimit_tokens_total")
HEADERS_MISSING = last_minute("client", CLIENT, "ratelimit_headers_missing_total")
RETRY_AFTER_MISSING = last_minute("client", CLIENT, "ratelimit_retry_after_missing_total")
RETRY_AFTER = last_minute("bucket_le", f"{BUCKET}, le", "ratelimit_retry_after_seconds_bucket")
OUT_OF_CREDIT = record(
    "client:ratelimit_quota_exhausted:increase1m", f'sum by ({CLIENT}) ({RESPONSES}{{outcome="quota_exhausted"}})'
)

# Not by bucket: within one storm, refusals move between buckets and `unknown`.
REFUSALS = record("model:ratelimit_throttled:increase1m", f"sum by ({SCOPE}) ({THROTTLED})")
REFUSED_SHARE = record("model:ratelimit_throttled:ratio1m", f"{REFUSALS} / (sum by ({SCOPE}) ({RESPONSES}) > 0)")

# A project's bucket has refusals but no share, since responses are counted under its organization.
HEAVY_REFUSALS = record(
    "model:ratelimit_throttled:heavy1m",
    f"({REFUSALS} >= {config.STORM_REFUSALS} unless {REFUSED_SHARE} < {config.STORM_SHARE})\n"
    f"or ({REFUSALS} and {REFUSED_SHARE} >= {config.LOCKOUT_SHARE})",
)

# 1 while a long window's quota is in use and will not last until its reset, else 0.
RUNNING_OUT = record(
    "bucket:ratelimit_running_out:bool",
    "group by ({}) {}\nor 0 * {}".format(
        BUCKET,
        bracketed(
            f"({ETA} unless {ETA} >= {config.EARLY_SHARE} * {RESET_AFTER})\n"
            f"and ({WINDOW} or {RESET_AFTER}) > {config.LONG_WINDOW_SECONDS}\n"
            f"and {SEEN_AGO} < 240"
        ),
        HEADROOM,
    ),
)
