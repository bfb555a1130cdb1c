"""Decides which parts of a URL and which response headers may leave the process."""

import functools
import re
import zlib
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from ._rules import RULES

# Libraries give headers as they were on the wire, or decoded as Latin-1.
RawHeaders = Iterable[tuple[bytes, bytes]] | Iterable[tuple[str, str]]

_HEADERS = RULES["headers"]
_SENT, _SECRET_NAME, _QUANTITY, _STRIPPED = (
    re.compile(_HEADERS[name]) for name in ("send", "secret_name", "quantity", "strip")
)
_MAX_VALUE_BYTES = _HEADERS["max_value_bytes"]
_SECRET_SEGMENTS = [[re.compile(pattern) for pattern in row] for row in RULES["url"]["secret_segment"]]
_BEFORE_A_MODEL = RULES["url"]["before_a_model"]
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}
_MAX_REMEMBERED_NAMES = 1024

# `ratewatch proxy` sets these on a response that it has reported itself, or that is its own failure.
PROXY_MARKS = frozenset(("ratewatch-counted", "ratewatch-error"))


class Endpoint(NamedTuple):
    url: str
    host: str
    # The path segment that names a model or a deployment, if there is one.
    model: str | None


def endpoint(url: str) -> Endpoint:
    """Drops the user, password, query and fragment, and masks path segments that may be secret."""
    return _endpoint(url.partition("?")[0])


@functools.lru_cache(maxsize=256)
def _endpoint(url: str) -> Endpoint:
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2].lower().removesuffix(_DEFAULT_PORTS.get(parts.scheme, ""))
    segments = [segment.partition(";")[0] for segment in parts.path.split("/")]
    model = None
    for index, (before, segment) in enumerate(zip(["", *segments], segments, strict=False)):
        if before in _BEFORE_A_MODEL:
            model = segment
        elif any(all(pattern.search(segment) for pattern in row) for row in _SECRET_SEGMENTS):
            segments[index] = "_"
    return Endpoint(f"{parts.scheme}://{host}{'/'.join(segments)}", quote(host, safe=":[]"), model)


def label(name: str, secret: str) -> str:
    """A name that holds the request's key becomes what the agent would make of it."""
    return f"redacted-{zlib.crc32(name.encode(errors='replace')):08x}" if secret in name else name


def lower_case(name: bytes | str) -> str:
    return (name if isinstance(name, str) else name.decode("latin-1")).lower()


def _redecoded(value: str) -> str:
    """HTTP's own encoding is Latin-1, but a server in Go writes a reset such as 900µs in UTF-8."""
    try:
        return value.encode("latin-1").decode()
    except UnicodeError:
        return value


class HeaderRule:
    """Keeps the headers that the agent reads, and the `extra` ones."""

    def __init__(self, extra: Iterable[str]) -> None:
        self._named = {*PROXY_MARKS, *extra}
        # For each name as sent: None if it is dropped, else its lower case and whether it sounds like a credential's.
        self._verdicts: dict[bytes | str, tuple[str, bool] | None] = {}

    def apply(self, raw: RawHeaders, secret: str) -> dict[str, str]:
        """Also drops any header that repeats the request's `secret`."""
        kept: dict[str, str] = {}
        verdicts = self._verdicts
        for raw_name, raw_value in raw:
            try:
                verdict = verdicts[raw_name]
            except KeyError:
                verdict = self._judge(raw_name)
            if verdict is None or len(raw_value) > _MAX_VALUE_BYTES:
                continue
            name, sounds_secret = verdict
            value = raw_value if isinstance(raw_value, str) else raw_value.decode("latin-1")
            if not value.isascii():
                value = _redecoded(value)
            if ";" in value:
                value = _STRIPPED.sub("", value)
            if (secret and secret in value) or (sounds_secret and not _QUANTITY.fullmatch(value)):
                continue
            kept[name] = f"{kept[name]}, {value}" if name in kept else value
        return kept

    def _judge(self, raw_name: bytes | str) -> tuple[str, bool] | None:
        if len(self._verdicts) >= _MAX_REMEMBERED_NAMES:
            self._verdicts.clear()
        name = lower_case(raw_name)
        dashed = name.replace("_", "-")
        is_sent = name in self._named or _SENT.search(dashed)
        verdict = self._verdicts[raw_name] = (name, bool(_SECRET_NAME.search(dashed))) if is_sent else None
        return verdict


def account_headers(kept: dict[str, str]) -> dict[str, str]:
    """Those of the headers that name an account."""
    return {name: kept[name] for name in _HEADERS["scope"] if name in kept}
