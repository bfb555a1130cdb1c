"""Paced programs whose agent goes away. A busy machine only makes calls later, so times are checked from below."""

import itertools
import json
import subprocess
import sys
import threading
import time

import pytest
from servers import clean_environment, eventually

each_waiter = pytest.mark.parametrize("kind", ["python", "python-async", "node"])
each_language = pytest.mark.parametrize("kind", ["python", "node"])


@pytest.fixture
def workers(installed, provider, stand_in):
    started = []

    def start(kind, count=1, calls=1, max_wait=None):
        job = {"provider": provider.url, "workers": count, "calls": calls, "max_wait": max_wait}
        program = ("node", "workers.mjs") if kind == "node" else (sys.executable, "workers.py")
        command = (*program, json.dumps(job | {"async": "async" in kind}))
        started.append(subprocess.Popen(command, cwd=installed, env=clean_environment(RATEWATCH_URL=stand_in.url)))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def grant_then_die(stand_in, **fields):
    def answer():
        stand_in.is_dead = True
        return 200, {"reservation": "last", **fields}

    return answer


def span(requests):
    return requests[-1].time - requests[0].time


@each_waiter
def test_a_slowed_process_keeps_to_its_own_rate_and_not_its_whole_clients(kind, workers, provider, stand_in):
    one_at_a_time = threading.Lock()

    def grant_slowly():
        with one_at_a_time:
            time.sleep(0.1)
            stand_in.is_dead = len(provider.received) >= 6
            return 200, {"reservation": "r", "fallback_interval_ms": 10}

    stand_in.script = [grant_slowly] * 100

    assert workers(kind, count=4, calls=6).wait(120) == 0

    assert len(provider.received) == 24
    assert len(stand_in.acquires) < 16
    assert span(provider.received[12:]) > 0.6


@each_language
def test_a_process_that_was_not_slowed_is_not_slowed(kind, workers, provider, stand_in):
    stand_in.script = [(200, {"reservation": "r", "fallback_interval_ms": 3_600_000}), grant_then_die(stand_in)]

    assert workers(kind, calls=20).wait(120) == 0

    assert len(provider.received) == 20


@each_language
def test_no_call_is_held_past_max_wait(kind, workers, provider, stand_in):
    stand_in.script = [grant_then_die(stand_in, fallback_interval_ms=3_600_000)]

    assert workers(kind, calls=3, max_wait=0.3).wait(120) == 0

    assert span(provider.received) > 0.55


@each_language
def test_a_retry_after_is_obeyed_without_the_agent(kind, workers, provider, stand_in):
    stand_in.is_dead = True
    provider.script, provider.retry_after_ms = ["rate_limit_exceeded"], 700

    assert workers(kind, calls=2).wait(120) == 0

    assert span(provider.received) > 0.69


@each_language
def test_a_stopping_agent_says_how_long_to_wait(kind, workers, provider, stand_in):
    stand_in.script = [lambda: (setattr(stand_in, "is_dead", True), (503, {"retry_after": 0.7}))[1]]

    assert workers(kind).wait(120) == 0

    assert provider.received[0].time - stand_in.received[0].time > 0.69


@each_waiter
def test_waiters_ask_again_with_their_age_when_the_agent_returns(kind, workers, provider, stand_in):
    def stop_once_all_wait():
        eventually(lambda: len(stand_in.acquires) == 3)
        stand_in.is_healthy = False
        return 503, {"retry_after": 3600}

    stand_in.script = [stop_once_all_wait] * 3
    process = workers(kind, count=3)
    eventually(lambda: not stand_in.is_healthy)
    time.sleep(0.5)
    assert provider.received == []

    stand_in.is_healthy = True

    assert process.wait(120) == 0
    assert [question["waited_ms"] >= 500 for question in stand_in.acquires[3:]] == [True] * 3


@each_waiter
def test_a_first_grant_from_the_new_agent_does_not_release_the_other_waiters(kind, workers, provider, stand_in):
    def die_while_holding_all():
        eventually(lambda: len(stand_in.acquires) >= 21)
        stand_in.is_healthy = False
        return 503, {}

    # One worker is granted, so the process is known to be slowed. Its second call waits with the others.
    stand_in.script = [(200, {"reservation": "r", "fallback_interval_ms": 3_600_000}), *[die_while_holding_all] * 20]
    process = workers(kind, count=20, calls=2)
    eventually(lambda: not stand_in.is_healthy)
    time.sleep(0.5)

    stand_in.is_healthy = True

    assert process.wait(120) == 0
    assert ["reservation" in capture for capture in stand_in.responses] == [True] * 40


@each_language
def test_a_call_without_a_deadline_is_held_and_keeps_its_age(kind, workers, stand_in):
    stand_in.script = [(429, {"retry_after": 0.1})] * 2

    assert workers(kind).wait(120) == 0

    assert [question["hold"] for question in stand_in.acquires] == [True] * 3
    ages = [question["waited_ms"] for question in stand_in.acquires]
    assert all(later - earlier >= 95 for earlier, later in itertools.pairwise(ages))


@each_language
def test_a_call_that_finds_no_room_does_not_jump_the_queue_early(kind, workers, provider, stand_in):
    stand_in.script = [(429, {"retry_after": 3600})]

    assert workers(kind, max_wait=0.8).wait(120) == 0

    waited = provider.received[0].time - stand_in.received[0].time + stand_in.acquires[0]["waited_ms"] / 1000
    assert waited > 0.4


@each_language
def test_a_batch_whose_answer_was_lost_is_sent_again_under_the_same_id(kind, workers, provider, stand_in):
    stand_in.answers_to_lose = 1
    provider.script = ["ok", "hang"]

    workers(kind, calls=2)

    first, again = eventually(lambda: (posts := stand_in.posts("/v1/captures"))[1:] and posts[:2])
    assert first.headers["ratewatch-batch"]
    assert (again.headers["ratewatch-batch"], again.body) == (first.headers["ratewatch-batch"], first.body)
