"""Hooks for `urllib3`, and so for `requests` and botocore."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from types import ModuleType
from typing import Any

from .._call import Call, Request, begin
from .._log import never_raises
from .._waiting import pace

_DEFAULT_PORTS = {"http": 80, "https": 443}
# The attribute of a response that holds its call while the body is being read.
_CALL = "_ratewatch_call"
_MAX_DRAINED_BYTES = 16 * 1024

# The attempt whose response has not been made yet.
_sending: ContextVar[Call | None] = ContextVar("ratewatch.sending", default=None)


def hook(urllib3: ModuleType) -> None:
    pool, response = urllib3.HTTPConnectionPool, urllib3.HTTPResponse
    pool.urlopen = _watched_urlopen(pool.urlopen)
    wrappers: dict[str, Any] = {"__init__": _watched_init, "read": _watched_read, "read1": _watched_read}
    wrappers |= {"read_chunked": _watched_read_chunked, "drain_conn": _watched_drain, "close": _watched_close}
    for name, wrap in wrappers.items():
        if name in vars(response):  # Version 1 has no `read1`.
            method = getattr(response, name)
            setattr(response, name, functools.wraps(method)(wrap(method)))


def _watched_urlopen(urlopen: Callable[..., Any]) -> Callable[..., Any]:
    """`urlopen` calls itself for each retry and redirect, and takes its connection only after pacing."""

    @functools.wraps(urlopen)
    def watched(pool: Any, method: str, url: str, *args: Any, **kwargs: Any) -> Any:
        call = _begin(pool, method, url, args, kwargs)
        _sending.set(call)
        if call is None:
            return urlopen(pool, method, url, *args, **kwargs)
        try:
            pace(call)
            return urlopen(pool, method, url, *args, **kwargs)
        except BaseException:
            call.finish()
            raise
        finally:
            _sending.set(None)

    return watched


@never_raises
def _begin(pool: Any, method: str, target: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call | None:
    if target.startswith("/"):
        host = f"[{pool.host}]" if ":" in pool.host else pool.host
        if pool.port and pool.port != _DEFAULT_PORTS.get(pool.scheme):
            host = f"{host}:{pool.port}"
        url = f"{pool.scheme}://{host}{target}"
    else:  # The pool is a proxy's.
        host, url = target.split("/", 3)[2].rpartition("@")[2].lower(), target

    def describe() -> Request:
        given = dict(zip(("body", "headers", "retries"), args, strict=False)) | kwargs
        body, headers = given.get("body"), given.get("headers") or pool.headers
        raw = {_encoded(name).lower(): _encoded(value) for name, value in headers.items()}
        retry_count = sum(not attempt.redirect_location for attempt in getattr(given.get("retries"), "history", ()))
        return Request(url, raw, _encoded(body) if isinstance(body, str | bytes) else b"", retry_count or None)

    return begin(method.upper(), host, target, describe)


def _encoded(text: object) -> bytes:
    return text if isinstance(text, bytes) else str(text).encode(errors="replace")


def _watched_init(init: Callable[..., None]) -> Callable[..., Any]:
    """Sees a response before `Retry` does, which may read it, raise on it or throw it away."""

    def watched(response: Any, *args: Any, **kwargs: Any) -> None:
        init(response, *args, **kwargs)
        if call := _sending.get():
            _sending.set(None)
            _observe(call, response)

    return watched


@never_raises
def _observe(call: Call, response: Any) -> None:
    if not call.responded(response.status, list(response.headers.items())):
        return
    if response._body is not None or response.length_remaining == 0:  # It was preloaded, or is empty.
        call.feed(response._body or b"")
        call.finish()
    else:
        vars(response)[_CALL] = call


def _watched_read(read: Callable[..., Any]) -> Callable[..., Any]:
    def watched(response: Any, *args: Any, **kwargs: Any) -> Any:
        # Taken off the response meanwhile, since the last read closes it before handing over its data.
        call = vars(response).pop(_CALL, None)
        if call is None:
            return read(response, *args, **kwargs)
        try:
            data = read(response, *args, **kwargs)
        except BaseException:
            call.finish()
            raise
        call.feed(data or b"")
        if _has_ended(response, data, args[0] if args else kwargs.get("amt")):
            call.finish()
        else:
            vars(response)[_CALL] = call
        return data

    return watched


def _has_ended(response: Any, data: bytes | None, amount: int | None) -> bool:
    """A full read from a closed connection may leave more in the decoder."""
    return bool(response.closed) and (amount is None or len(data or b"") != amount)


def _watched_read_chunked(read_chunked: Callable[..., Iterator[bytes]]) -> Callable[..., Any]:
    def tapped(call: Call, chunks: Iterator[bytes]) -> Iterator[bytes]:
        try:
            for chunk in chunks:
                call.feed(chunk)
                yield chunk
        finally:
            call.finish()

    def watched(response: Any, *args: Any, **kwargs: Any) -> Iterator[bytes]:
        chunks, call = read_chunked(response, *args, **kwargs), vars(response).pop(_CALL, None)
        return tapped(call, chunks) if call else chunks

    return watched


def _watched_drain(drain: Callable[..., None]) -> Callable[..., Any]:
    def watched(response: Any) -> None:
        if call := vars(response).get(_CALL):
            with contextlib.suppress(Exception):
                response.read(_MAX_DRAINED_BYTES, decode_content=True)
            call.finish()
        drain(response)

    return watched


def _watched_close(close: Callable[..., None]) -> Callable[..., Any]:
    def watched(response: Any) -> None:
        if call := vars(response).pop(_CALL, None):
            call.finish()
        close(response)

    return watched
