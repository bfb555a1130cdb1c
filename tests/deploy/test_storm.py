"""What the webhook, the dashboards and a fleet of agents make of one storm."""

import itertools
import json
import re
import statistics

import pytest
from stack import ROOT, http, load
from traffic import BATCH_JOB, LIMIT

DASHBOARDS = sorted((ROOT / "dashboards").glob("*.json"))
GRAFANA_RULES = [rule for group in load("grafana/alert-rules.yaml")["groups"] for rule in group["rules"]]
MACROS = {"$__rate_interval": "1m", "$__interval": "10s", "$__range_s": "600", "$__range": "10m"}


def test_a_page_names_the_batch_job_before_the_first_429_then_the_storm_then_the_resolution(storm):
    predicted_at, prediction = storm.notified("victim", "RateLimitThrottlingImminent")
    paged_at, page = storm.notified("victim", "RateLimitStorm")
    resolution = storm.pages("victim")[-1]
    first_429 = storm.victim.first_refusal
    for message in storm.receiver.notifications:
        alerts = [f"{alert['status']}: {alert['annotations']['summary']}" for alert in message["alerts"]]
        print(f"{message['received'] - first_429:+4.0f} s {message['receiver']} {alerts}")

    assert storm.at.surge < predicted_at < first_429 < paged_at < resolution["received"]
    assert predicted_at == storm.pages("victim")[0]["received"]
    assert resolution["status"] == "resolved"
    assert "RateLimitStorm" in [alert["labels"]["alertname"] for alert in resolution["alerts"]]
    assert re.match(
        r"openai victim gpt-4o tokens is running out: 429s are likely from about [\d:]{8} UTC \(\d+ of 60000 left\)\. "
        rf"Spending it: {BATCH_JOB} \d+%",
        prediction["annotations"]["summary"],
    )
    assert re.match(
        r"429 storm at openai victim gpt-4o: \d+ refused in a minute \(\d+% of all\)\. "
        rf"Spending it: {BATCH_JOB} .* Calls refused: {BATCH_JOB} \d+",
        page["annotations"]["summary"],
    )
    query = prediction["annotations"]["page_url"].partition("#/")[2]
    assert json.loads(http(f"http://{storm.agent}/v1/status{query}")[1])["focus"]["account"] == "victim"


def test_slack_gets_the_advice_and_the_link_and_no_stale_forecast(storm):
    messages = [message for message in storm.receiver.slack if message["title"].endswith("openai victim")]
    first = next(message["text"] for message in messages if "is running out" in message["text"])
    assert "Spending it: batch&lt;!here&gt; " in first and "\nPause or slow the client" in first
    assert "<http://localhost:17429/#/?focus=openai%0Avictim%0Agpt-4o%0Atokens|Open in ratewatch>" in first
    refusals_known = storm.notified("victim", "RateLimitThrottled")[0]
    later = "".join(message["text"] for message in messages if message["received"] > refusals_known - 1)
    assert "429 storm" in later and "chance of 429s" not in later


def test_one_incident_is_one_page(storm):
    pages = storm.pages("victim")
    assert len({page["groupKey"] for page in pages}) == 1
    assert [page["status"] for page in pages] == ["firing"] * (len(pages) - 1) + ["resolved"]
    assert len(pages) <= 3
    critical = 'ALERTS{account="victim", severity="critical", alertstate="firing"}'
    assert len(storm.whole.values(f"max_over_time({critical}[10m])")) == 3


def test_a_burst_an_idle_bucket_and_a_paced_job_wake_nobody(storm):
    low = storm.whole.values('bucket:ratelimit_headroom_ratio:latest{account=~"idle|paced"} < 0.1', storm.at.paged)
    assert len(low) == 2
    assert storm.notified("burst", "RateLimitThrottled")
    assert {page["groupLabels"].get("account") for page in storm.pages()} == {"victim", "broke"}


def test_a_first_response_that_says_no_credit_pages(storm):
    _, alert = storm.notified("broke", "RateLimitQuotaExhausted")
    assert "refused 1 of our calls" in alert["annotations"]["summary"]


def test_every_rule_evaluates(storm):
    assert sum(storm.whole.values("ALERTS").values()) > 0
    for prometheus in (storm.whole, storm.merged):
        groups = prometheus.api("rules")["groups"]
        assert {rule["health"] for group in groups for rule in group["rules"]} == {"ok"}


def fill(query, variables):
    for name, value in {**MACROS, **variables}.items():
        query = query.replace(name, value)
    assert "$" not in query
    return query


@pytest.mark.parametrize("path", DASHBOARDS, ids=lambda path: path.stem)
def test_every_dashboard_query_returns_data(storm, path):
    dashboard = json.loads(path.read_text())
    variables = [variable for variable in dashboard["templating"]["list"] if variable["type"] == "query"]
    everything = {f"${variable['name']}": variable["allValue"] for variable in variables}
    boxes = [variable for variable in dashboard["templating"]["list"] if variable["type"] == "textbox"]
    everything |= {f"${box['name']}": box["query"] for box in boxes}
    span = {"start": storm.at.start, "end": storm.at.paged}
    empty = []
    for variable in variables:
        selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
        if not storm.whole.api(f"label/{label}/values", **{"match[]": fill(selector, everything)}, **span):
            empty.append(variable["query"])
    targets = [target for panel in dashboard["panels"] for target in panel["targets"]]
    for target in targets + dashboard["annotations"]["list"]:
        query = fill(target["expr"], everything)
        if target.get("instant"):
            result = storm.whole.api("query", query=query, time=storm.at.paged)["result"]
            points = [series["value"] for series in result]
        else:
            result = storm.whole.api("query_range", query=query, step=10, **span)["result"]
            points = [point for series in result for point in series["values"]]
        needs_weeks = "offset 14d" in query
        if all(value == "NaN" for _, value in points) and not needs_weeks:
            empty.append(query)
    assert targets
    assert empty == []


def test_grafanas_paging_rule_fires_once_and_finds_the_batch_job(storm):
    (rule,) = (rule for rule in GRAFANA_RULES if rule["title"] == "RateLimitIncident")
    _, verdict, _, spender = (query["model"].get("expr") for query in rule["data"])
    span = {"start": storm.at.start, "end": storm.at.end, "step": 10}
    firing = storm.merged.api("query_range", query=f"({verdict}) > 0", **span)["result"]
    (times,) = ([at for at, _ in series["values"]] for series in firing if series["metric"]["account"] == "victim")
    assert times[0] < storm.victim.first_refusal < storm.at.paged < times[-1] < storm.at.end
    # A gap that is shorter than its keepFiringFor does not end it.
    assert max(later - earlier for earlier, later in itertools.pairwise(times)) < 60
    spenders = [dict(labels) for labels in storm.merged.values(spender, storm.at.paged)]
    assert [labels["client"] for labels in spenders if labels["account"] == "victim"] == [BATCH_JOB]


@pytest.mark.parametrize(
    "rule", [rule for rule in GRAFANA_RULES if rule["title"] != "RateLimitIncident"], ids=lambda rule: rule["title"]
)
def test_every_grafana_rule_has_data_and_agrees_with_prometheus(storm, rule):
    figures, verdicts = (storm.whole.values(query["model"]["expr"], storm.at.paged) for query in rule["data"][:2])
    assert figures
    assert verdicts.keys() == figures.keys()
    groups = load("prometheus/rules.yaml")["groups"]
    (expr,) = (twin["expr"] for group in groups for twin in group["rules"] if twin.get("alert") == rule["title"])
    in_trouble = storm.whole.values(f"1 * ({expr})", storm.at.paged)
    assert {labels for labels, verdict in verdicts.items() if verdict > 0} == in_trouble.keys()


def test_three_agents_count_exactly_what_one_does(storm):
    # The burst is over within 10 s, so this minute holds all of it, however the scrapes fell.
    at = storm.at.paged + 50
    rules = load("grafana/recording-rules.yaml")["groups"][0]["rules"]
    for record in (rule["record"] for rule in rules if rule["record"].endswith(":increase1m")):
        query = f'{record}{{account="burst"}}'
        assert storm.merged.values(query, at) == storm.whole.values(query, at) != {}, record

    counts = 'sum by (client, outcome) (client_outcome:ratelimit_responses:increase1m{account="burst"}) > 0'
    counted = {(client, outcome): n for ((_, client), (_, outcome)), n in storm.merged.values(counts, at).items()}
    assert counted == storm.burst.sent
    assert counted["search", "throttled"] > 0
    assert len(storm.merged.values('count by (instance) (ratelimit_responses_total{account="burst"})', at)) == 3


def test_three_agents_report_the_limits_that_one_does(storm):
    for record in ("bucket:ratelimit_limit:latest", "bucket:ratelimit_window_seconds:latest"):
        query = f'{record}{{provider!="polled"}}'
        assert storm.merged.values(query, storm.at.paged) == storm.whole.values(query, storm.at.paged) != {}


# The bucket drains by 2% a second, and two views of it may be a 5 s scrape apart. docs/deployment.md states these.
@pytest.mark.parametrize(
    ("record", "tolerance"),
    [
        ("ratelimit_remaining:latest", 0.12 * LIMIT),
        ("ratelimit_headroom_ratio:latest", 0.12),
        ("ratelimit_headroom_min_ratio:min", 0.12),
        ("ratelimit_shadow_used:latest", 0.22 * LIMIT),
        ("ratelimit_reset_after_seconds:latest", 7),
        ("ratelimit_utilization_ratio:latest", 0.2),
        ("ratelimit_throttle_eta_seconds:latest", 7),
        ("ratelimit_throttle_predicted:latest", 0),
    ],
)
def test_three_agents_track_a_draining_bucket_as_one_does(storm, record, tolerance):
    differences = []
    for at in range(int(storm.at.surge) + 20, int(storm.victim.first_refusal), 2):
        query = f'bucket:{record}{{account="victim"}}'
        ((one,), (three,)) = (prometheus.values(query, at).values() for prometheus in (storm.whole, storm.merged))
        differences.append(abs(one - three))
    print(f"{record}: median {statistics.median(differences):.3g}, worst {max(differences):.3g}")
    # The median, so that one late scrape on a busy machine decides nothing.
    assert statistics.median(differences) <= tolerance
