"""What a site may want to change. Run `python3 -m deploy.mixin` afterwards."""

# Labels that tell apart agents whose quotas are unrelated, such as ("cluster",) or ("namespace",).
# Agents are merged across every other label.
KEEP_LABELS: tuple[str, ...] = ()

# Finds agents that have never answered a scrape. One that has answered is known by its metrics, whatever its job.
JOB_SELECTOR = 'job=~".*ratewatch.*"'

# Where docs/alerts.md is published, if anywhere. Each alert then gets a runbook_url.
RUNBOOK_URL = ""

# Where those who get alerts reach the agent's page. It ends in a slash.
PAGE_URL = "http://localhost:17429/"

# The datasource of the Grafana alert rules. Dashboards choose theirs with a variable.
GRAFANA_DATASOURCE_UID = "prometheus"

# A prediction comes at most a minute ahead, so little of that may be spent waiting for an evaluation.
FAST_INTERVAL_SECONDS = 5
SLOW_INTERVAL_SECONDS = 30

# The chance of a refusal that pages. A lower one pages sooner, and more often for nothing.
PAGE_CHANCE = 0.5
# A page for a refusal that is due sooner than this would arrive after it.
LEAST_LEAD_SECONDS = 10

LOW_HEADROOM = 0.1
# The fall in headroom, over 15 s, that tells a draining bucket from a job that hovers above its reserve.
LEAST_FALL = 0.005

# Windows longer than this are watched for running out before their reset.
LONG_WINDOW_SECONDS = 300
# A job that spreads a quota over its window runs out just as it resets, so "before" needs a margin.
EARLY_SHARE = 0.9

# A storm pages at this many refusals a minute that are also this share of all calls.
STORM_REFUSALS = 5
STORM_SHARE = 0.02
# However few the calls, it also pages when this share of them is refused.
LOCKOUT_SHARE = 0.5

CLOCK_SKEW_SECONDS = 5
SILENCE_SECONDS = 1800
