"""Writes each fuzz target's first inputs, from the tests' fixtures and the docs' examples."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
START = 1_798_761_600


def captures() -> Iterator[dict[str, Any]]:
    for path in sorted(ROOT.glob("tests/dialect/fixtures/*.jsonl")):
        for line in filter(None, path.read_text().splitlines()):
            capture = json.loads(line)["capture"]
            if isinstance(capture.get("headers"), dict):
                yield capture


def header_lines(capture: dict[str, Any]) -> str:
    return "".join(f"{name}: {value}\r\n" for name, value in capture["headers"].items())


def records() -> Iterator[str]:
    yield from (path.read_text() for path in ROOT.glob("tests/sources/fixtures/*"))
    for capture in list(captures())[::8]:
        pairs = [{"name": name, "value": value} for name, value in capture["headers"].items()]
        entry = {"request": {"url": capture.get("url")}, "response": {"status": 429, "headers": pairs}}
        yield json.dumps(capture)
        yield json.dumps([capture, capture], indent=1)
        yield json.dumps({"log": {"entries": [entry]}})
        yield json.dumps({"msec": START, "upstream_status": "429, 200", "headers": capture["headers"]})
        yield json.dumps({"ts": START, "request": {"host": "a.example"}, "resp_headers": capture["headers"]})
        yield f'HTTP/1.1 100 Continue\r\n\r\nHTTP/2 429\r\n{header_lines(capture)}\r\n{{"error": {{"code": "x"}}}}'


def bodies() -> Iterator[str]:
    for capture in filter(lambda capture: "body" in capture, captures()):
        body = capture["body"] if isinstance(capture["body"], str) else json.dumps(capture["body"])
        yield f"{capture.get('status', '')} {capture.get('url', '')}\n{body}"


def field(number: int, content: bytes) -> bytes:
    """A length-delimited protobuf field of under 16 KiB."""
    return bytes([number << 3 | 2, len(content) & 127 | 128, len(content) >> 7]) + content


def spans() -> Iterator[str | bytes]:
    for capture in list(captures())[::8]:
        texts = {f"http.response.header.{name}": str(value) for name, value in capture["headers"].items()}
        texts |= {"url.full": "https://a.example/", "http.response.status_code": "429", "gen_ai.request.model": "m"}
        values = {key: {"arrayValue": {"values": [{"stringValue": text}]}} for key, text in texts.items()}
        attributes = [{"key": key, "value": value} for key, value in values.items()]
        span = {"traceId": "ab" * 16, "spanId": "cd" * 8, "kind": 3, "attributes": attributes}
        yield json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]})
        pairs = (field(9, field(1, key.encode()) + field(2, field(1, text.encode()))) for key, text in texts.items())
        yield field(1, field(2, field(2, field(1, b"t" * 16) + field(2, b"s" * 8) + b"\x30\x03" + b"".join(pairs))))


def stories() -> Iterator[str]:
    for provider, reset in [("openai", "30s"), ("github", START + 40), ("api", 9), ("api", None)]:
        lines = []
        for step in range(24):
            left = max(0, 90 - step * 5)
            headers = {"x-ratelimit-limit": 100, "x-ratelimit-remaining": left, "x-ratelimit-reset": reset}
            call = {"provider": provider, "time": START + step * 3, "client": "ab"[step % 2], "tokens": 5}
            refusal = {} if left else {"status": 429, "retry_count": step % 3}
            lines.append(json.dumps(call | refusal | {"duration_ms": 900, "headers": headers | {"retry-after": 4}}))
        yield "\n".join(lines)


def acquires() -> Iterator[str]:
    headers = {"x-ratelimit-limit-tokens": 900, "x-ratelimit-remaining-tokens": 100, "x-ratelimit-reset-tokens": "4s"}
    for target in [{"provider": "gemini"}, {"url": "https://api.openai.com/v1/responses", "model": "gpt-4o"}]:
        ask = target | {"client": "a", "tokens": 400, "max_wait_ms": 90_000}
        urgent = ask | {"priority": "high", "output_tokens": 9, "fallbacks": [{"account": "b"}, {"provider": "api"}]}
        served = target | {"status": 200, "account": "org", "tokens": 5, "reservation": "x", "headers": headers}
        refused = target | {"status": 429, "client": "a", "headers": {"retry-after": 2}}
        yield "\n".join(map(json.dumps, [ask, ask, urgent, served, ask, refused, urgent, served]))


def pastes() -> Iterator[str]:
    for case in (ROOT / "src/input/tests/pastes.txt").read_text().split("\n=== ")[1:]:
        yield case.split("\n", 1)[1].split("\n--> ")[0]


def configs() -> Iterator[str]:
    for page in ROOT.glob("docs/**/*.md"):
        yield from re.findall(r"```yaml\n(# ratewatch\.yaml.*?)```", page.read_text(), re.DOTALL)


def main() -> None:
    headers = (f"{capture.get('url', '')}\n{header_lines(capture)}" for capture in captures())
    seeds = {
        "records": records(),
        "pastes": pastes(),
        "headers": headers,
        "bodies": bodies(),
        "spans": spans(),
        "story": stories(),
        "config": configs(),
        "acquire": acquires(),
    }
    for target, inputs in seeds.items():
        folder = ROOT / "fuzz" / "corpus" / target
        folder.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(inputs):
            (folder / f"seed-{number}").write_bytes(seed if isinstance(seed, bytes) else seed.encode())


if __name__ == "__main__":
    main()
