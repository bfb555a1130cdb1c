"""What the Python package takes from URLs, headers and bodies. The Node package and the agent run the same cases."""

import json
import random
import re
from pathlib import Path

import pytest

from ratewatch import _prompt, _redact, _refusal, _usage

CASES = json.loads(Path(__file__).with_name("cases.json").read_text())


def kept(name, value):
    return _redact.HeaderRule([]).apply([(name.upper().encode(), value.encode("latin-1"))], "the_secret").get(name)


@pytest.mark.parametrize(("url", "expected"), CASES["endpoint"])
def test_endpoint(url, expected):
    assert _redact.endpoint(url).url == expected


def test_headers():
    assert [name for name in CASES["kept_headers"] if not kept(name, "text")] == []
    assert [name for name in CASES["dropped_headers"] if kept(name, "text")] == []
    assert [[name, value, kept(name, value)] for name, value, _ in CASES["header_values"]] == CASES["header_values"]
    assert kept("ratelimit", "1" * 2000) is None


@pytest.mark.parametrize(("body", "expected"), CASES["model"])
def test_model(body, expected):
    assert _prompt.model(_prompt.parse(body.encode())) == expected


@pytest.mark.parametrize(("body", "expected"), CASES["usage"])
def test_usage(body, expected):
    assert _usage.usage(bytearray(body.encode())) == expected


@pytest.mark.parametrize(("status", "body", "expected"), CASES["body"])
def test_body(status, body, expected):
    sent = _refusal.safe_body(status, bytearray(body.encode()))
    assert (sent is None) == (expected is None)
    if expected:
        squeezed = re.sub(r"[\s\\]", "", sent)
        assert [part for part in expected["keeps"] + expected["drops"] if part in squeezed] == expected["keeps"]


@pytest.mark.parametrize(("body", "expected"), CASES["estimate"])
def test_estimate(body, expected):
    assert _prompt.estimate(_prompt.parse(body.encode())) == expected


@pytest.mark.parametrize("seed", range(20))
def test_usage_is_found_in_bounded_memory_however_long_the_stream_and_wherever_it_is_split(seed):
    chance = random.Random(seed)
    start = 'event: message_start\ndata: {"usage":{"input_tokens":5,"output_tokens":1}}\n\n'
    end = 'data: {"type":"message_delta","usage":{"output_tokens":7}}\n\n'
    body = (start + 'data: {"text":"é"}\n\n' * chance.randrange(50_000) + end).encode()
    ends, at = bytearray(), 0
    while at < len(body):
        size = chance.choice([1, 7, 5000, 200_000])
        _usage.keep_ends(ends, body[at : at + size])
        at += size
        assert len(ends) <= 112 * 1024
    assert _usage.usage(ends) == {"input_tokens": 5, "output_tokens": 7}
