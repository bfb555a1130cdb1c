"""The part of a body that may be sent: a limit's refusal or a success's cost.

A gateway may quote the prompt in its refusal, so every word that the agent does not read is masked.
"""

import itertools
import json
import re
from typing import Any

from ._json import at, last_object_under, parse
from ._rules import RULES

_RULES = RULES["body"]
_MAX_BYTES: int = _RULES["max_bytes"]
_VOCABULARY = frozenset(_RULES["vocabulary"])
_WORD, _NUMBER, _MASKED_RUN = (re.compile(str(_RULES[name])) for name in ("word", "number", "masked_run"))
_SUCCESS_HINT = re.compile(_RULES["success_hint"].encode())
_STREAM_EXCEPTION = re.compile(_RULES["stream_exception"].encode())
_COST_MARKER = _RULES["cost_marker"].encode()
# An error ends a stream, but an end marker may follow it.
_LAST_EVENTS = 3

LIMIT_WORDS = re.compile(_RULES["limit_words"])


def safe_body(status: int, ends: bytearray) -> str | None:
    if status in _RULES["never_statuses"]:
        return None
    if status >= 400:
        text = _start_of(ends)
        return _mask(text) if text and (status in _RULES["always_statuses"] or _is_about_a_limit(text)) else None
    # The plain searches are ten times as fast as the pattern, and rule out nearly every success.
    if not ((b"error" in ends or b"exception" in ends or _COST_MARKER in ends) and _SUCCESS_HINT.search(ends)):
        return None
    parts = {}
    if _is_about_a_limit(error := _error_in_success(ends)):
        parts["error"] = _mask(error)
    extensions = last_object_under(ends, b'"extensions"', len(ends))
    cost = extensions and extensions[1].get("cost")
    if isinstance(cost, dict) and _RULES["cost_marker"] in cost:
        parts["extensions"] = _mask(_text(cost))
    return _text(parts) if parts else None


def _is_about_a_limit(text: str) -> bool:
    return bool(LIMIT_WORDS.search(text.lower()))


def _start_of(body: bytes | bytearray) -> str:
    return body[:_MAX_BYTES].decode(errors="replace")


def _text(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def _error_in_success(ends: bytearray) -> str:
    if exception := _STREAM_EXCEPTION.search(ends):
        return f"type: {exception[1].decode()}"
    for document in _documents(ends):
        errors = (at(document, path.split(".")) for path in _RULES["error_paths"])
        for error in [document] if at(document, ["type"]) == "error" else errors:
            if error and isinstance(error, str | list | dict):
                return _start_of(_text(error).encode(errors="replace"))
    return ""


def _documents(ends: bytearray) -> list[Any]:
    """The body as JSON, or else the last events of a stream, last first."""
    whole = parse(ends)
    if whole is not None:
        return whole[-1:] if isinstance(whole, list) else [whole]
    events = (parse(line[5:]) for line in reversed(ends.split(b"\n")) if line.startswith(b"data:"))
    return list(itertools.islice((event for event in events if event is not None), _LAST_EVENTS))


def _mask(text: str) -> str:
    """A number is kept only after a word that is, so that the numbers in quoted text are masked with it."""
    is_kept = True

    def masked(word: re.Match[str]) -> str:
        nonlocal is_kept
        is_known = word[0].isascii() and word[0].lower() in _VOCABULARY
        is_kept = is_known or (is_kept and bool(_NUMBER.match(word[0])))
        return word.group() if is_kept else "*"

    return _MASKED_RUN.sub("*", _WORD.sub(masked, text))
