"""What a request's body says of the call: its model, and how many tokens it may use."""

import math
import re
from typing import Any

from . import _json
from ._rules import RULES

_RULES = RULES["request"]
_MODEL_NAME = re.compile(_RULES["model_name"])
_ATTACHMENT = re.compile(_RULES["attachment"])
_MAX_TOKENS_PATHS = [path.split(".") for path in _RULES["max_tokens"]]
_BEFORE_JSON = "\ufeff \t\r\n".encode()

MODEL_PATH = re.compile(_RULES["model_paths"])
FREE_PATH = re.compile(_RULES["free_paths"])


def parse(body: bytes) -> dict[str, Any]:
    """The request if it is a call to a model, else nothing."""
    request = _json.parse(body) if body[:64].lstrip(_BEFORE_JSON).startswith(b"{") else None
    return request if request and not request.keys().isdisjoint(_RULES["model_call_fields"]) else {}


def model(request: dict[str, Any]) -> str | None:
    name = request.get("model")
    return name if isinstance(name, str) and _MODEL_NAME.fullmatch(name) else None


def max_tokens(request: dict[str, Any]) -> dict[str, int]:
    for path in _MAX_TOKENS_PATHS:
        if path[0] in request and _json.is_count(most := _json.at(request, path)):
            return {"max_tokens": most * (request["n"] if _json.is_count(request.get("n")) else 1)}
    return {}


def estimate(request: dict[str, Any]) -> dict[str, int]:
    """A rough `input_tokens`, and `max_tokens` if the request sets it."""
    if not request:
        return {}
    tokens = 0.0
    pending = [request.get(field) for field in _RULES["prompt_fields"]]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            if _ATTACHMENT.match(value):
                tokens += _RULES["tokens_per_attachment"]
            else:
                tokens += len(value.encode(errors="replace")) / _RULES["bytes_per_token"]
        elif isinstance(value, dict | list):
            pending.extend(value.values() if isinstance(value, dict) else value)
        elif _json.is_count(value):
            tokens += 1  # Input that is already tokenized.
    return {"input_tokens": math.ceil(tokens)} | max_tokens(request)
