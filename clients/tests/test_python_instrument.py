"""`instrument`, `scope` and what `watch` takes, from inside a process."""

import asyncio
import threading
from collections import Counter

import aiohttp
import boto3
import httpx2
import openai
import pytest
import requests
from apis import aws_event
from servers import CANARY, OUTPUT_TOKENS, PROMPT, Server, key

import ratewatch

BODY = {"model": "model-1", "messages": []}


@pytest.fixture(autouse=True)
def agent_url(no_foreign_settings, monkeypatch, stand_in):
    monkeypatch.setenv("RATEWATCH_URL", stand_in.url)


@pytest.fixture
def served(stand_in):
    """The clients of the calls that were served, in order."""

    def clients():
        assert ratewatch.flush(60)
        return [capture.get("client") for capture in stand_in.responses if capture["status"] == 200]

    return clients


class Fixed(Server):
    """Answers with `reply`, which is a status, a body and headers, or else streams `parts`."""

    reply, parts, after_first = (200, {}), None, staticmethod(lambda: None)

    def answer(self, handler, _):
        return handler.stream({}, self.parts, self.after_first) if self.parts else handler.reply(*self.reply)


@pytest.fixture
def fixed():
    with Fixed() as server:
        yield server


@pytest.mark.parametrize("library", [requests, httpx2])
@pytest.mark.parametrize(
    "sign", [(429, {}), (200, {}, {"RateLimit": "1"}), (400, {}, {"x-amzn-ErrorType": "ThrottlingException"})]
)
def test_a_host_is_watched_from_its_first_sign_of_a_limit(library, sign, fixed, stand_in):
    ratewatch.instrument(pace=True)
    for fixed.reply in [(200, {}), (500, {}), (400, {}, {"x-amzn-ErrorType": "ValidationException"})]:
        library.post(f"{fixed.url}/messages", json={"text": "hello"})
    assert ratewatch.flush(60)
    assert stand_in.received == []

    for fixed.reply in [sign, (200, {})]:
        library.get(fixed.url)

    assert ratewatch.flush(60)
    assert [capture["status"] for capture in stand_in.responses] == [sign[0], 200]
    assert len(stand_in.acquires) == 1


@pytest.mark.parametrize(
    ("hosts", "count"), [("127.0.0.1", 2), ("!127.*", 0), ("!*, 127.0.0.1:PORT", 2), ("127.*,!127.0.0.1", 0), ("a", 1)]
)
def test_a_list_of_hosts_widens_and_narrows(hosts, count, api, served, stand_in, monkeypatch):
    monkeypatch.setenv("RATEWATCH_HOSTS", hosts.replace("PORT", str(api.server_port)))
    ratewatch.instrument()

    for url in (f"{api.url}/internal", f"{api.url}/users/a", f"{stand_in.url}/the-agent"):
        requests.get(url)

    assert len(served()) == count


@pytest.mark.parametrize("mark", ["Ratewatch-Counted", "Ratewatch-Error"])
def test_a_response_that_the_proxy_marks_is_skipped(mark, fixed, stand_in):
    fixed.reply = (429, {}, {mark: "1"})

    ratewatch.watch(requests.Session()).get(fixed.url)

    assert ratewatch.flush(60)
    assert stand_in.captures == []


@pytest.mark.parametrize(
    "error",
    [b'data: {"error": {"message": "Throttling canary"}}\n\n', aws_event("throttlingException", {"m": CANARY}, True)],
)
def test_an_error_in_mid_stream_follows_its_headers(error, fixed, stand_in):
    fixed.parts, fixed.after_first = [f"data: {CANARY}\n\n", error], lambda: has_flushed.wait(60)
    has_flushed = threading.Event()

    response = ratewatch.watch(requests.Session()).post(fixed.url, json=BODY, stream=True)
    assert ratewatch.flush(60)
    has_flushed.set()
    assert error in response.content

    assert ratewatch.flush(60)
    assert [capture["phase"] for capture in stand_in.captures] == ["headers", "usage"]
    assert "throttling" in stand_in.captures[1]["body"].lower()
    assert CANARY not in stand_in.everything()


def test_scope_overrules_watch_which_overrules_instrument_and_each_call_counts_once(provider, served, stand_in):
    ratewatch.instrument(client="process", account="a")
    http = ratewatch.watch(requests.Session(), client="object")

    requests.get(provider.url)
    http.get(provider.url)
    with ratewatch.scope(client="outer", pace=True):
        with ratewatch.scope(priority="low", account="b"):
            http.get(provider.url)
        requests.get(provider.url)
    http.get(provider.url)

    assert served() == ["process", "object", "outer", "outer", "object"]
    assert [capture["account"] for capture in stand_in.responses] == list("aabaa")
    assert [capture.get("priority") for capture in stand_in.responses] == [None, None, "low", "normal", None]
    assert len(stand_in.acquires) == 2


def test_scopes_stay_apart_across_threads_and_tasks(provider, served, stand_in):
    ratewatch.instrument()
    all_inside = threading.Barrier(4)

    def on_thread(name):
        with ratewatch.scope(client=name):
            all_inside.wait(60)
            requests.get(f"{provider.url}/{name}")

    async def in_task(session, name):
        with ratewatch.scope(client=name):
            await asyncio.sleep(0.01)
            await session.get(f"{provider.url}/{name}")

    async def main():
        async with aiohttp.ClientSession() as session:
            threads = (asyncio.to_thread(on_thread, name) for name in "abcd")
            await asyncio.gather(*threads, *(in_task(session, name) for name in "efgh"))

    asyncio.run(main())

    assert sorted(served()) == list("abcdefgh")
    assert all(capture["url"][-1] == capture["client"] for capture in stand_in.responses)


def test_a_call_that_one_library_sends_through_another_counts_once(provider, served):
    def through_requests(request):
        response = requests.get(str(request.url))
        return httpx2.Response(response.status_code, headers={"ratelimit": "1"})

    ratewatch.instrument(hosts=["127.0.0.1"])

    httpx2.Client(transport=httpx2.MockTransport(through_requests)).get(provider.url)

    assert len(served()) == 1


def test_sdk_clients_that_share_an_http_client_keep_their_own_options(provider, served):
    shared = httpx2.Client()
    one, two, plain = (openai.OpenAI(api_key=key("a"), base_url=provider.url, http_client=shared) for _ in range(3))
    ratewatch.watch(one, client="one")
    ratewatch.watch(ratewatch.watch(two, client="old"), client="two")

    for sdk in (one, two, plain, one.with_options(max_retries=0)):
        sdk.chat.completions.create(**BODY)
    ratewatch.watch(shared, client="shared")
    for sdk in (one, plain):
        sdk.chat.completions.create(**BODY)

    assert served() == ["one", "two", "one", "one", "shared"]
    one.close()
    assert shared.is_closed


@pytest.mark.parametrize("module", ["langchain_openai.ChatOpenAI", "langchain_anthropic.ChatAnthropic"])
def test_langchain_models_are_watched_each_on_its_own(module, provider, served, stand_in):
    package, name = module.split(".")
    settings = {"model": "model-1", "base_url": provider.url, "api_key": key("a"), "stream_usage": True}
    checkout, summaries, plain = (getattr(__import__(package), name)(**settings) for _ in range(3))
    ratewatch.watch(checkout, client="checkout", pace=True, priority="high")
    ratewatch.watch(summaries, client="summaries")
    bound = ratewatch.watch(plain.bind(stop=["x"]), client="bound")
    copied = ratewatch.watch(checkout.model_copy(), client="copied")

    async def main():
        for model in (checkout, summaries, plain, bound, copied):
            model.invoke(PROMPT)
            list(model.stream(PROMPT))
            await model.ainvoke(PROMPT)
            assert [chunk async for chunk in model.astream(PROMPT)]

    asyncio.run(main())

    assert Counter(served()) == dict.fromkeys(("checkout", "summaries", "bound", "copied"), 4)
    assert stand_in.total("output_tokens") == 16 * OUTPUT_TOKENS
    assert [question["client"] for question in stand_in.acquires] == ["checkout"] * 4


def test_genai_boto3_and_aiohttp_objects_are_watched_each_on_its_own(api, served, stand_in):
    from google import genai

    options = {"base_url": api.url, "retry_options": {"attempts": 5, "initial_delay": 0.03, "jitter": 0.01}}

    async def call_each(watch):
        gemini = watch(genai.Client(api_key=key("a"), http_options=options), client="gemini")
        gemini.models.generate_content(model="m", contents=PROMPT)
        assert [chunk async for chunk in await gemini.aio.models.generate_content_stream(model="m", contents=PROMPT)]
        await gemini.aio.aclose()
        watch(boto3.client("bedrock-runtime", endpoint_url=api.url), client="bedrock").converse(modelId="m")
        async with watch(aiohttp.ClientSession(), client="session") as session:
            await session.get(f"{api.url}/internal")

    asyncio.run(call_each(ratewatch.watch))
    asyncio.run(call_each(lambda target, client: target))

    assert served() == ["gemini", "gemini", "bedrock", "session"]
    assert stand_in.total("output_tokens") == 3 * OUTPUT_TOKENS
