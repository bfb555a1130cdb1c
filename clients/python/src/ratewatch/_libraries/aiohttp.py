"""Hooks for `aiohttp`'s client, from version 3.12 on."""

import functools
from collections.abc import Awaitable, Callable
from types import ModuleType
from typing import Any

from .._call import Call, Request, begin
from .._log import never_raises
from .._waiting import pace_async


def hook(aiohttp: ModuleType) -> None:
    request = aiohttp.ClientSession._request
    if not hasattr(aiohttp, "ClientMiddlewareType"):
        raise NotImplementedError("this version has no client middlewares")

    @functools.wraps(request)
    async def watched_request(session: Any, *args: Any, middlewares: Any = None, **kwargs: Any) -> Any:
        # The last middleware is nearest to the wire, so it sees each redirect, and each retry by another middleware.
        theirs = session._middlewares if middlewares is None else middlewares
        return await request(session, *args, middlewares=(*(theirs or ()), _middleware), **kwargs)

    aiohttp.ClientSession._request = watched_request


async def _middleware(request: Any, handler: Callable[[Any], Awaitable[Any]]) -> Any:
    call = _begin(request)
    if call is None:
        return await handler(request)
    try:
        await pace_async(call)
        response = await handler(request)
    except BaseException:
        call.finish()
        raise
    _observe(call, response)
    return response


@never_raises
def _begin(request: Any) -> Call | None:
    url = request.url
    if url.scheme not in ("http", "https"):
        return None
    return begin(request.method, url.host_port_subcomponent, url.raw_path, lambda: _describe(request))


def _describe(request: Any) -> Request:
    headers = {name.lower().encode(): value.encode(errors="replace") for name, value in request.headers.items()}
    body = getattr(request.body, "_value", b"")
    return Request(str(request.url), headers, body if isinstance(body, bytes) else b"")


@never_raises
def _observe(call: Call, response: Any) -> None:
    if not call.responded(response.status, response.raw_headers):
        return
    reader = response.content
    for chunk in getattr(reader, "_buffer", ()):
        call.feed(chunk)
    if reader.is_eof():
        call.finish()
    else:
        reader.__class__ = _tapped(reader.__class__)
        reader.on_eof(call.finish)


@functools.cache
def _tapped(reader_class: Any) -> type:
    """A reader that shows each decompressed chunk to its call as the chunk arrives."""

    def feed_data(reader: Any, data: bytes, *args: Any) -> Any:
        # A reader has no room for another attribute, so its call is found by the callback that ends it.
        for callback in reader._eof_callbacks:
            if isinstance(call := getattr(callback, "__self__", None), Call):
                call.feed(data)
        return reader_class.feed_data(reader, data, *args)

    return type(reader_class.__name__, (reader_class,), {"__slots__": (), "feed_data": feed_data})
