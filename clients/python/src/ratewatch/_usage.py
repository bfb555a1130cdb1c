"""Token counts from a response's body: JSON, server-sent events or an AWS event stream."""

import base64
import binascii
import functools
import re
from typing import Any

from ._json import at, is_count, last_object_under
from ._rules import RULES

_RULES = RULES["usage"]
_HEAD_BYTES, _TAIL_BYTES = _RULES["head_bytes"], _RULES["tail_bytes"]
_OBJECT_KEYS = [f'"{key}"'.encode() for key in _RULES["objects"]]
_FIELDS = [(path.split(".")[0], path.split(".")[1:], field) for path, field in _RULES["fields"]]
_WRAPPED_CHUNK = re.compile(_RULES["wrapped_chunk"].encode())


def keep_ends(ends: bytearray, chunk: bytes) -> None:
    """Adds a chunk, and forgets the middle of a long body: usage and errors come at the start or the end."""
    ends += chunk
    if len(ends) > _HEAD_BYTES + 2 * _TAIL_BYTES:
        # No JSON holds a NUL, so nothing parses across the cut.
        ends[_HEAD_BYTES:-_TAIL_BYTES] = b"\0"


def usage(ends: bytearray) -> dict[str, int]:
    """The amounts as the provider gave them."""
    if not ends.startswith((b"event: message_start", b"event:message_start")):
        return _last_usage(ends) or _last_usage(_unwrapped_chunk(ends))
    # Anthropic's first event has the input, and a placeholder for the output that only `message_delta` replaces.
    delta = ends.rfind(b'"message_delta"')
    start, end = (ends, bytearray()) if delta < 0 else (ends[:delta], ends[delta:])
    first = _last_usage(start[:_HEAD_BYTES])
    first.pop("output_tokens", None)
    return first | _last_usage(end)


def _unwrapped_chunk(ends: bytearray) -> bytes:
    """Bedrock's InvokeModel stream wraps each of the model's events in base64."""
    chunks = _WRAPPED_CHUNK.findall(ends)
    try:
        return base64.b64decode(chunks[-1]) if chunks else b""
    except binascii.Error:
        return b""


def _last_usage(text: bytes | bytearray) -> dict[str, int]:
    for key in _OBJECT_KEYS:
        end = len(text)
        while found := last_object_under(text, key, end):
            end, reported = found
            if counts := _counts(reported):
                return counts
    return {}


@functools.lru_cache(maxsize=64)
def _fields_among(keys: tuple[str, ...]) -> list[tuple[str, list[str], str]]:
    """A provider's usage objects all have the same few keys."""
    return [row for row in _FIELDS if row[0] in keys]


def _counts(reported: dict[str, Any]) -> dict[str, int]:
    counts: dict[str, int] = {}
    for key, path, field in _fields_among(tuple(reported)):
        if is_count(count := at(reported[key], path) if path else reported[key]):
            counts.setdefault(field, count)
    has_cache = "cache_read_tokens" in counts or "cache_write_tokens" in counts
    if has_cache and not reported.keys().isdisjoint(_RULES["cache_is_in_input"]):
        counts["input_includes_cache"] = True
    return counts
