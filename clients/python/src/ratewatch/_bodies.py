"""Reads the few facts that a capture takes from bodies: the model, the usage and the error code."""

import json
import math
import re
from typing import Any

_HEAD_BYTES = 16 * 1024
_TAIL_BYTES = 48 * 1024
_MAX_USAGE_BYTES = 4096
_decode_prefix = json.JSONDecoder().raw_decode

_BEFORE_JSON = "\ufeff \t\r\n".encode()
_MODEL_NAME = re.compile(r"[\w.:/@+-]{1,200}", re.ASCII)
_LEADING_MODEL = re.compile(rb'\{\s*"model"\s*:\s*"([\w.:/@+-]{1,200})"')
_USAGE_KEY = re.compile(rb'"usage(?:Metadata)?"\s*:\s*(?=\{)')
_USAGE_FIELDS = {
    "total_tokens": "tokens",
    "totalTokens": "tokens",
    "totalTokenCount": "tokens",
    "prompt_tokens": "input_tokens",
    "input_tokens": "input_tokens",
    "inputTokens": "input_tokens",
    "promptTokenCount": "input_tokens",
    "completion_tokens": "output_tokens",
    "output_tokens": "output_tokens",
    "outputTokens": "output_tokens",
    "candidatesTokenCount": "output_tokens",
}

# Words or a small number: a message has spaces, and a key mixes letters with digits or dashes.
_CODE = re.compile(r"[A-Za-z][A-Za-z_.]{0,63}|[0-9]{1,6}")
# The most specific first.
_CODE_PATHS: tuple[tuple[str | int, ...], ...] = (
    ("error", "details", "error_code"),
    ("error", "errors", 0, "reason"),
    ("error", "code"),
    ("error", "type"),
    ("error", "status"),
    ("errors", 0, "extensions", "code"),
    ("errors", 0, "type"),
    ("errors", 0, "code"),
    (0, "errorCode"),
    ("code",),
    ("error",),
)

_PROMPT_FIELDS = ("messages", "input", "prompt", "contents", "system", "instructions", "tools")
_OUTPUT_CAP_PATHS = (
    ("max_completion_tokens",),
    ("max_output_tokens",),
    ("max_tokens",),
    ("generationConfig", "maxOutputTokens"),
    ("inferenceConfig", "maxTokens"),
)
_BYTES_PER_TOKEN = 4
_TOKENS_PER_ATTACHMENT = 1000
_ATTACHMENT = re.compile(r"data:[\w/.+-]+;base64,|[A-Za-z0-9+/]{1000}")


def keep_ends(ends: bytearray, chunk: bytes) -> None:
    """Adds a chunk, and forgets the middle of a long body: usage is reported at the start or the end."""
    ends += chunk
    if len(ends) > _HEAD_BYTES + 2 * _TAIL_BYTES:
        # No JSON holds a NUL, so nothing parses across the cut.
        ends[_HEAD_BYTES:-_TAIL_BYTES] = b"\0"


def _parse(body: bytes | bytearray) -> Any:
    try:
        return json.loads(body.decode().removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return None


def _at(value: Any, path: tuple[str | int, ...]) -> Any:
    try:
        for step in path:
            value = None if isinstance(value, str) else value[step]
    except (LookupError, TypeError):
        return None
    return value


def _is_count(value: object) -> bool:
    return type(value) is int and value >= 0


def model_name(value: object) -> str | None:
    return value if isinstance(value, str) and _MODEL_NAME.fullmatch(value) else None


def model(request: bytes) -> str | None:
    """The top-level `model`. The prompt is parsed only if that is neither the first key nor the last so named."""
    if leading := _LEADING_MODEL.match(request):
        return leading[1].decode()
    last = request.rfind(b'"model"') if request[:64].lstrip(_BEFORE_JSON).startswith(b"{") else -1
    if last < 0:
        return None
    # The rest is an object of its own only if this key is at the top level.
    rest = None if request[last - 1 : last] == b"\\" else _parse(b"{" + request[last:])
    return model_name(_at(rest or _parse(request), ("model",)))


def _last_usage(ends: bytearray, before: int) -> dict[str, int]:
    while (before := ends.rfind(b'"usage', 0, before)) >= 0:
        if key := _USAGE_KEY.match(ends, before):
            try:
                reported = _decode_prefix(ends[key.end() : key.end() + _MAX_USAGE_BYTES].decode("latin-1"))[0]
            except (ValueError, RecursionError):
                continue
            counts = {_USAGE_FIELDS[name]: n for name, n in reported.items() if name in _USAGE_FIELDS and _is_count(n)}
            # Anthropic's input limit counts what is written to the prompt cache, and not what is read from it.
            if "input_tokens" in reported and _is_count(written := reported.get("cache_creation_input_tokens")):
                counts["input_tokens"] = counts.get("input_tokens", 0) + written
            if counts:
                return counts
    return {}


def usage(ends: bytearray) -> dict[str, int]:
    """Token counts from a JSON body or an event stream."""
    if not ends.startswith((b"event: message_start", b"event:message_start")):
        return _last_usage(ends, len(ends))
    # Anthropic's first event has the input, and a placeholder for the output that only `message_delta` replaces.
    delta = ends.rfind(b'"message_delta"')
    first = _last_usage(ends, _HEAD_BYTES if delta < 0 else min(delta, _HEAD_BYTES))
    first.pop("output_tokens", None)
    final = ends[delta:] if delta >= 0 else bytearray()
    return first | _last_usage(final, len(final))


def error_code(body: bytearray, status: int, secret: str) -> str | None:
    refusal = _parse(body)
    for path in _CODE_PATHS:
        value = _at(refusal, path)
        code = str(value) if type(value) in (str, int) else ""
        if _CODE.fullmatch(code) and code != str(status) and not (secret and secret in code):
            return code
    return None


def estimate(request: bytes) -> dict[str, int]:
    """The tokens to reserve for a call to a model. Empty for any other call."""
    body = _parse(request)
    if not isinstance(body, dict) or not ("model" in body or "messages" in body or "contents" in body):
        return {}
    tokens = 0.0
    pending = [body.get(field) for field in _PROMPT_FIELDS]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            is_attachment = _ATTACHMENT.match(value)
            tokens += (
                _TOKENS_PER_ATTACHMENT if is_attachment else len(value.encode(errors="replace")) / _BYTES_PER_TOKEN
            )
        elif isinstance(value, dict | list):
            pending.extend(value.values() if isinstance(value, dict) else value)
        elif _is_count(value):
            tokens += 1  # Input that is already tokenized.
    counts = {"input_tokens": math.ceil(tokens)}
    cap = next((cap for path in _OUTPUT_CAP_PATHS if _is_count(cap := _at(body, path))), None)
    if cap is not None:
        counts["max_tokens"] = cap * (body["n"] if _is_count(body.get("n")) else 1)
    return counts
