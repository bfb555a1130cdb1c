"""The Python hooks from inside a process."""

import asyncio
import gc
import multiprocessing
import os
import pickle
import threading
import uuid

import httpx
import httpx2
import openai
import pytest
import requests
from servers import CANARY, INPUT_TOKENS, OUTPUT_TOKENS, Recorder, eventually, key
from urllib3.util import Retry

import ratewatch
from ratewatch import _prompt, _redact, _reporter, _usage

BODY = {"model": "model-1", "messages": []}
each_client = pytest.mark.parametrize("make", [httpx.Client, httpx2.Client, requests.Session])


@pytest.fixture
def watch(stand_in):
    return lambda target, **options: ratewatch.watch(target, url=stand_in.url, **options)


def flush():
    assert ratewatch.flush(60)


def cached_client(**headers):
    return httpx2.Client(transport=httpx2.MockTransport(lambda _: httpx2.Response(200, headers=headers)))


@each_client
def test_the_request_and_the_response_are_unchanged(make, watch, provider, stand_in):
    plain, watched = (http.post(provider.url, json=BODY) for http in (make(), watch(make(), pace=True)))

    first, second = provider.received
    assert (first.path, first.headers.items(), first.body) == (second.path, second.headers.items(), second.body)
    assert vars(watched).keys() == vars(plain).keys()
    assert pickle.loads(pickle.dumps(watched)).json() == plain.json()
    assert watched.elapsed.total_seconds() > 0


@each_client
@pytest.mark.parametrize(
    "broken", [(_redact, "endpoint"), (_redact.HeaderRule, "apply"), (_usage, "usage"), (_prompt, "estimate")]
)
def test_a_failing_hook_raises_nothing(make, broken, watch, provider, monkeypatch, caplog):
    def fail(*_):
        raise type(f"Bug{uuid.uuid4().hex}", (Exception,), {})(CANARY)

    monkeypatch.setattr(*broken, fail)

    assert watch(make(), pace=True).post(provider.url, json=BODY).json()["id"] == "1"
    assert "a hook failed" in caplog.text
    assert CANARY not in caplog.text


@each_client
def test_watching_twice_counts_once(make, watch, provider, stand_in):
    watch(watch(make(), client="old"), client="new").get(provider.url)

    flush()
    assert [capture["client"] for capture in stand_in.captures] == ["new"]
    assert stand_in.total("tokens") == 0, "a GET only repeats an earlier call's usage"


@each_client
def test_every_hop_of_a_redirect_is_seen(make, watch, provider, stand_in):
    provider.script = ["redirect"]
    http = watch(make())
    http.follow_redirects = True

    http.post(provider.url, json=BODY)

    flush()
    assert [capture["status"] for capture in stand_in.responses] == [307, 200]


@each_client
def test_a_call_that_gets_no_response_settles_its_reservation(make, watch, closed_port, stand_in):
    with pytest.raises((httpx.ConnectError, httpx2.ConnectError, requests.ConnectionError)):
        watch(make(), pace=True).post("http://{}:{}".format(*closed_port.getsockname()), json=BODY)
    gc.collect()

    flush()
    assert [(capture["phase"], capture["reservation"]) for capture in stand_in.captures] == [("usage", "r1")]


def test_the_applications_own_hooks_stay_and_hide_nothing(watch, provider, stand_in):
    provider.script = ["insufficient_quota"]
    seen = []
    http = httpx2.Client(event_hooks={"request": [seen.append], "response": [httpx2.Response.raise_for_status]})

    with pytest.raises(httpx2.HTTPStatusError):
        watch(http, pace=True).post(provider.url, json=BODY)

    flush()
    assert len(seen) == 1
    assert ["insufficient_quota" in capture["body"] for capture in stand_in.captures] == [True]


def test_an_async_client_whose_send_is_wrapped_by_a_tracer_is_paced(watch, provider, stand_in):
    class Traced(httpx2.AsyncClient):
        def send(self, *args, **kwargs):
            return super().send(*args, **kwargs)

    async def main():
        async with watch(Traced(), pace=True) as http:
            return (await http.post(provider.url, json=BODY)).status_code

    assert asyncio.run(main()) == 200
    assert ratewatch.flush(float("inf"))
    assert stand_in.responses[0]["reservation"] == "r1"


def test_an_sdks_copies_and_uploads_are_watched(watch, provider, stand_in):
    sdk = watch(openai.OpenAI(api_key=key("a"), base_url=provider.url)).with_options(max_retries=0)

    sdk.audio.transcriptions.create(model="whisper-1", file=("a.wav", b"sound"))

    flush()
    assert [capture["model"] for capture in stand_in.responses] == ["whisper-1"]
    assert b"sound" in provider.received[0].body


def test_retries_inside_urllib3_are_counted(watch, provider, stand_in):
    provider.script = ["rate_limit_exceeded"] * 2
    session = watch(requests.Session())
    session.get_adapter(provider.url).max_retries = Retry(status_forcelist=[429])

    session.get(provider.url)

    flush()
    assert [(capture["status"], capture.get("retry_count")) for capture in stand_in.captures] == [
        (429, None),
        (429, 1),
        (200, 2),
    ]


def test_a_stream_is_not_read_ahead_and_an_abandoned_one_reports_what_it_saw(watch, provider, stand_in):
    provider.mid_stream = provider.stopped.wait

    with watch(httpx2.Client()).stream("POST", f"{provider.url}/v1/messages", json={"stream": True}) as response:
        lines = response.iter_lines()
        assert next(lines) == "event: message_start"

    flush()
    assert (stand_in.total("input_tokens"), stand_in.total("output_tokens")) == (INPUT_TOKENS, 0)


def test_a_stream_read_as_text_with_requests_reports_its_usage(watch, provider, stand_in):
    response = watch(requests.Session()).post(provider.url, json={"stream": True}, stream=True)

    assert "data: [DONE]" in list(response.iter_lines(chunk_size=1, decode_unicode=True))

    flush()
    assert stand_in.total("output_tokens") == OUTPUT_TOKENS


def test_extra_headers_are_sent_unless_they_sound_secret(watch, provider, stand_in):
    watch(cached_client(left="3", cookie="c", other="o"), extra_headers=["Left", "cookie"]).get(provider.url)

    flush()
    assert stand_in.captures[0]["headers"] == {"left": "3"}


def test_the_queue_is_bounded_and_delivered_when_the_agent_returns(closed_port, provider, monkeypatch):
    monkeypatch.setattr(_reporter, "MAX_QUEUED", 5)
    port = closed_port.getsockname()[1]
    http = ratewatch.watch(cached_client(), url=f"127.0.0.1:{port}", pace=True)
    for number in range(8):
        http.get(f"{provider.url}/{number}")
    assert not ratewatch.flush(60)
    eventually(lambda: ratewatch.stats() == (0, 3, 5))

    closed_port.close()
    with Recorder(port=port) as returned:
        eventually(lambda: ratewatch.stats() == (5, 3, 0))
        assert [capture["url"][-1] for capture in returned.captures] == list("34567")
        eventually(lambda: http.get(provider.url) and returned.acquires)


def test_many_threads_lose_and_repeat_nothing(watch, provider, stand_in):
    http = watch(httpx2.Client(timeout=60))
    threads = [
        threading.Thread(target=lambda: [http.post(provider.url, json=BODY) for _ in range(25)]) for _ in range(8)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    flush()
    assert (len(stand_in.responses), stand_in.total("output_tokens")) == (200, 200 * OUTPUT_TOKENS)


def test_a_forked_child_sends_its_own_captures_and_not_its_parents(watch, provider, stand_in):
    http = watch(cached_client())
    http.get(f"{provider.url}/sent")
    flush()
    (reporter,) = _reporter._reporters.values()
    child = multiprocessing.get_context("fork").Process(target=lambda: http.get(f"{provider.url}/child"))
    with reporter.lock:  # Keeps the capture in the queue across the fork.
        http.get(f"{provider.url}/queued")
        child.start()
    child.join(60)

    flush()
    assert child.exitcode == 0
    assert sorted(os.path.basename(capture["url"]) for capture in stand_in.captures) == ["child", "queued", "sent"]


def test_async_waiters_leave_the_loop_free_and_can_be_cancelled(watch, provider, stand_in):
    release = threading.Event()
    stand_in.script = [lambda: (release.wait(), (200, {}))[1]] * 50

    async def main():
        async with watch(httpx2.AsyncClient(), pace=True) as http:
            calls = [asyncio.create_task(http.post(provider.url, json=BODY)) for _ in range(50)]
            await asyncio.to_thread(eventually, lambda: len(stand_in.acquires) == 50)
            for call in calls[1:]:
                call.cancel()
            await asyncio.wait(calls[1:])
            release.set()
            return (await calls[0]).status_code

    assert asyncio.run(main()) == 200
    assert len(provider.received) == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"priority": "urgent"}, "priority"),
        ({"max_wait": float("nan")}, "max_wait"),
        ({"account": 7}, "account"),
        ({"url": 7}, "url"),
        ({"pace": "false"}, "pace"),
        ({"extra_headers": [7]}, "extra_headers"),
        ({"url": f"ftp://user:{CANARY}@127.0.0.1"}, "URL"),
        ({"url": f"http://127.0.0.1:{CANARY}"}, "URL"),
        ({"token": f"{CANARY}\nx"}, "token"),
    ],
)
def test_a_bad_option_is_named_and_not_quoted(options, cause, stand_in):
    with pytest.raises(ValueError, match=cause) as raised:
        ratewatch.watch(cached_client(), **{"url": stand_in.url} | options)
    assert CANARY not in str(raised.value)


@pytest.mark.parametrize("target", [None, requests, httpx2.Client, requests.Session, openai.OpenAI])
def test_only_client_instances_can_be_watched(target, watch):
    with pytest.raises(TypeError, match="cannot watch"):
        watch(target)
