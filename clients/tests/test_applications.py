"""Whole applications in both languages, which use the installed packages."""

import json
import ssl
import sys
import time

import pytest
from conftest import CLIENTS, run
from servers import CANARY, INPUT_TOKENS, OUTPUT_TOKENS, Agent, Recorder, eventually, key

SDKS = [
    f"{language}-{sdk}{manner}"
    for language, manners in [("python", ["", "-async", "-stream", "-async-stream"]), ("node", ["", "-stream"])]
    for sdk in ("openai", "anthropic")
    for manner in manners
]
PLAIN = ["python-httpx", "python-httpx-async", "python-httpx2", "python-httpx2-async", "python-requests", "node-fetch"]
each_language = pytest.mark.parametrize("kind", ["python-httpx2", "node-fetch"])
each_waiter = pytest.mark.parametrize("kind", ["python-httpx2", "python-httpx2-async", "node-fetch"])


def served(result):
    return [f"{CANARY} reply" in str(reply) for reply in result.replies]


@pytest.mark.parametrize("kind", SDKS + PLAIN)
def test_a_429_and_its_retry_reach_the_metrics(kind, app, provider, agent, wire):
    provider.script = ["ok", "rate_limit_exceeded"]

    result = app(kind, wire.url, accounts="aa", client="checkout")

    assert served(result) == [True, True]
    assert result.stderr == ""
    scope = {"account": "org-a", "model": "model-1"}
    assert agent.metric("ratelimit_responses_total", outcome="ok", client="checkout", **scope) == 2
    assert agent.metric("ratelimit_throttled_total", client="checkout", **scope) == 1
    assert agent.metric("ratelimit_responses_total") == 3
    assert agent.metric("ratelimit_limit", bucket="requests", **scope) == 500
    assert agent.metric("ratelimit_remaining", bucket="requests", **scope) == 499
    assert agent.metric("ratelimit_retry_after_seconds_sum") == pytest.approx(0.02)
    assert ["rate_limit_exceeded" in capture.get("body", "") for capture in wire.responses] == [False, True, False]
    assert [capture.get("retry_count") for capture in wire.responses] == ([0, 0, 1] if kind in SDKS else [None] * 3)
    assert all(capture["duration_ms"] > 0 for capture in wire.responses)
    assert (wire.total("input_tokens"), wire.total("output_tokens")) == (2 * INPUT_TOKENS, 2 * OUTPUT_TOKENS)
    assert wire.acquires == []
    assert CANARY not in wire.everything() + agent.everything()


@pytest.mark.parametrize("kind", ["python-anthropic-stream", "node-openai-stream"])
def test_a_stream_reports_its_headers_first_and_its_usage_once(kind, app, provider, agent, wire):
    provider.mid_stream = lambda: eventually(lambda: agent.metric("ratelimit_remaining"))

    assert served(app(kind, wire.url, pace=True)) == [True]

    headers, usage = wire.captures
    assert (headers["phase"], usage["phase"]) == ("headers", "usage")
    assert "output_tokens" not in headers
    assert (usage["input_tokens"], usage["output_tokens"]) == (INPUT_TOKENS, OUTPUT_TOKENS)
    assert list(usage["headers"].values()) == ["org-a"]
    assert usage["reservation"] == headers["reservation"]
    assert agent.metric("ratelimit_responses_total") == 1


@pytest.mark.parametrize("kind", ["python-httpx2", "python-requests", "node-fetch"])
def test_a_header_in_utf8_arrives_as_it_was_written(kind, app, stand_in):
    app(kind, stand_in.url)

    assert stand_in.responses[0]["headers"]["x-ratelimit-reset-tokens"] == "900µs"


@each_language
def test_options_are_trimmed_as_the_environment_is(kind, app, stand_in):
    settings = {"RATEWATCH_CLIENT": "billing"}

    app(kind, stand_in.url, environment=settings, url=f" {stand_in.url}\n", token="t\r\n", client=" ", account="a\n")

    assert (stand_in.responses[0]["client"], stand_in.responses[0]["account"]) == ("billing", "a")
    assert stand_in.received[0].headers["authorization"] == "Bearer t"


@each_language
def test_a_key_given_as_a_name_is_redacted_as_the_agent_would(kind, app, agent, wire):
    app(kind, wire.url, account=key("a" * 30), client=key("a" * 30), accounts=["a" * 30])
    capture = {"provider": "other", "status": 200, "client": key("a" * 30)}
    agent.request("POST", "/v1/captures", json.dumps(capture))

    assert CANARY not in wire.everything()
    assert agent.metric("ratelimit_responses_total", client=wire.responses[0]["client"]) == 2


@each_language
def test_a_spent_quota_is_not_a_throttle(kind, app, provider, agent, wire):
    provider.script = ["insufficient_quota"] * 3

    assert app(kind, wire.url).replies == [429]

    assert agent.metric("ratelimit_responses_total", outcome="quota_exhausted") == 3


@each_language
def test_each_credential_keeps_its_account_and_all_stay_on_one_shard(kind, app, provider, agent, wire):
    provider.script = ["ok", "ok", "rate_limit_exceeded"]

    assert served(app(kind, wire.url, accounts="aba", pace=True)) == [True] * 3

    accounts = [question.get("headers", {}).get("openai-organization") for question in wire.acquires]
    assert accounts == [None, None, "org-a", "org-a"]
    assert agent.metric("ratelimit_throttled_total", account="org-a") == 1
    assert agent.metric("ratelimit_throttled_total", account="org-b") == 0
    assert wire.shards == {provider.url.removeprefix("http://")}
    assert CANARY not in wire.everything()


@each_language
@pytest.mark.parametrize(
    ("options", "shard"),
    [({"account": "é (1)", "provider": "p"}, "%C3%A9%20%281%29"), ({"account": "a", "shard": "s"}, "s")],
)
def test_a_named_account_is_the_shard_from_the_first_call(kind, options, shard, app, provider, stand_in):
    provider.script = ["rate_limit_exceeded"]

    app(kind, stand_in.url, pace=True, **options)

    assert stand_in.shards == {shard}
    assert [sent["account"] for sent in stand_in.acquires + stand_in.responses] == [options["account"]] * 4


@each_waiter
def test_pacing_holds_a_retry_until_the_retry_after_has_passed(kind, app, provider, wire):
    # The plain applications retry at once. The wait is longer than the silence that starts a health check.
    provider.script, provider.retry_after_ms = ["ok", "rate_limit_exceeded"], 1200

    assert served(app(kind, wire.url, accounts="aa", pace=True, priority="high")) == [True, True]

    _, refused, retried = provider.received
    assert retried.time - refused.time >= 1.15
    assert len({capture["reservation"] for capture in wire.responses}) == 3
    question = wire.acquires[-1]
    assert (question["input_tokens"], question["max_tokens"], question["priority"]) == (5, 100, "high")


@each_waiter
def test_a_429_from_acquire_is_waited_out_if_there_is_time(kind, app, stand_in):
    stand_in.script = [(429, {"retry_after": 0.2})]

    app(kind, stand_in.url, pace=True)

    first, second = [request.time for request in stand_in.received if request.path == "/v1/acquire"]
    assert second - first >= 0.19
    assert stand_in.responses[0]["reservation"] == "r2"


@each_language
def test_any_other_answer_to_acquire_lets_the_call_go(kind, app, stand_in):
    stand_in.script = [(429, {"retry_after": 3600}), (429, b"<html>"), (404, b""), (200, b"[]"), (503, {})]

    result = app(kind, stand_in.url, accounts="aaaaa", pace=True, max_wait=30, priority="high")

    assert served(result) == [True] * 5
    assert len(stand_in.acquires) == 5
    assert all(0 < question["max_wait_ms"] <= 30_000 for question in stand_in.acquires)
    assert not any("reservation" in capture for capture in stand_in.captures)
    assert "found no room" in result.stderr


@each_language
def test_an_estimate_that_can_never_fit_is_paced_as_a_bare_request(kind, app, stand_in):
    stand_in.script = [(422, {}), (422, {})]

    assert served(app(kind, stand_in.url, pace=True)) == [True]

    assert ["input_tokens" in question for question in stand_in.acquires] == [True, False]


@each_waiter
def test_calls_go_ahead_when_the_agent_is_down(kind, app, closed_port):
    result = app(kind, "http://{}:{}".format(*closed_port.getsockname()), accounts="aaa", pace=True, max_wait=3600)

    assert served(result) == [True] * 3
    assert result.stderr.count("does not answer") == 1
    assert CANARY not in result.stderr


@each_waiter
def test_only_one_call_waits_for_an_agent_that_hangs(kind, app, stand_in):
    stand_in.hangs = True
    started = time.monotonic()

    assert served(app(kind, stand_in.url, accounts="aaa", pace=True, max_wait=3600)) == [True] * 3

    assert len(stand_in.acquires) == 1
    assert time.monotonic() - started < stand_in.acquires[0]["max_wait_ms"] / 1000


@each_language
@pytest.mark.parametrize("ending", ["exit", "crash"])
def test_captures_survive_an_abrupt_end(kind, ending, app, stand_in):
    app(kind, stand_in.url, accounts="aa", ending=ending)

    assert len(eventually(lambda: stand_in.responses[1:] and stand_in.responses)) == 2
    assert stand_in.total("tokens") == 2 * (INPUT_TOKENS + OUTPUT_TOKENS)


@pytest.mark.parametrize("kind", ["python-openai-stream", "python-openai-async-stream", "node-openai"])
def test_a_refusal_whose_body_never_comes_does_not_stop_the_retry(kind, app, provider, stand_in):
    provider.script = ["stall"]

    assert served(app(kind, stand_in.url)) == [True]

    assert [capture["status"] for capture in stand_in.responses] == [429, 200]


@each_language
def test_the_token_and_the_client_come_from_the_environment(kind, app, binary, tmp_path):
    token = "a-token-that-is-long-enough"
    with Agent(binary, tmp_path, RATEWATCH_SENDER_TOKEN=token, RATEWATCH_READER_TOKEN=token[::-1]) as agent:
        with Recorder(agent) as wire:
            assert "check RATEWATCH_TOKEN" in app(kind, wire.url, pace=True).stderr
        settings = {"RATEWATCH_TOKEN": f"{token}\n", "OTEL_SERVICE_NAME": "billing"}
        assert app(kind, f"{agent.address}/", environment=settings, pace=True).stderr == ""
        _, metrics = agent.request("GET", "/metrics", headers={"Authorization": f"Bearer {token[::-1]}"})

    assert b'client="billing"' in metrics


@each_waiter
def test_a_long_wait_and_the_last_captures_work_over_tls(kind, app, tmp_path):
    certificate, private_key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=agent"
    name = ("-addext", "subjectAltName=IP:127.0.0.1")
    run("openssl", *request.split(), *name, "-out", certificate, "-keyout", private_key)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, private_key)
    trust = {"SSL_CERT_FILE": str(certificate), "NODE_EXTRA_CA_CERTS": str(certificate)}

    with Recorder(tls=tls) as stand_in:
        stand_in.script = [lambda: (time.sleep(1.5), (200, {"reservation": "late"}))[1]]
        app(kind, stand_in.url, pace=True, environment=trust, ending="exit")

        assert eventually(lambda: stand_in.responses)[0].get("reservation") == "late"


def test_the_agent_is_not_reached_through_the_applications_proxy(app, provider, stand_in):
    app("python-httpx2", stand_in.url, pace=True, environment={"HTTP_PROXY": provider.url})

    assert [request.path.partition("?")[0] for request in provider.received] == [f"{provider.url}/chat/completions"]
    assert len(stand_in.acquires) == len(stand_in.responses) == 1


def test_the_packages_carry_their_types_and_need_nothing_else(installed):
    assert (installed / "ratewatch/py.typed").exists()
    assert (installed / "node_modules/ratewatch/src/index.d.ts").exists()
    exports = run("node", "-p", "Object.keys(require('ratewatch')).join()", cwd=installed)
    assert exports == "instrument,watch,scope,flush,stats\n"
    # Without `site`, only the standard library and this folder can be imported.
    assert run(sys.executable, "-S", "-c", "import ratewatch; print(ratewatch.__file__)", cwd=installed).startswith(
        str(installed)
    )


@pytest.mark.parametrize(
    "command", [(sys.executable, CLIENTS / "python/bench.py"), ("node", CLIENTS / "node/bench.js")]
)
def test_the_benchmark_reports_an_overhead_for_captures_that_arrived(command):
    report = json.loads(run(*command, "100").splitlines()[-1])

    assert report["captures_received"] >= report["calls"] == 100
    assert isinstance(report["overhead_us"], float | int)
