"""Finds values in JSON that may be cut short, or be one event of a stream."""

import json
import re
from collections.abc import Sequence
from typing import Any

_MAX_OBJECT_BYTES = 4096
_BEFORE_AN_OBJECT = re.compile(rb"\s*:\s*(?=\{)")
_decode_start = json.JSONDecoder().raw_decode


def parse(text: bytes | bytearray) -> Any:
    """None if it is not JSON."""
    try:
        return json.loads(text.decode().removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return None


def at(value: Any, path: Sequence[str]) -> Any:
    for key in path:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def is_count(value: object) -> bool:
    return type(value) is int and value >= 0


def last_object_under(text: bytes | bytearray, quoted_key: bytes, end: int) -> tuple[int, dict[str, Any]] | None:
    """The last object under this key before `end`, at any depth, and where its key is.

    A key inside a JSON string does not match, since its quotes are escaped.
    """
    while (end := text.rfind(quoted_key, 0, end)) >= 0:
        if gap := _BEFORE_AN_OBJECT.match(text, end + len(quoted_key)):
            try:
                return end, _decode_start(text[gap.end() : gap.end() + _MAX_OBJECT_BYTES].decode("latin-1"))[0]
            except (ValueError, RecursionError):
                continue
    return None
