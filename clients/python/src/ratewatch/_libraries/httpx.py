"""Hooks for `httpx` and `httpx2`, which have the same shape."""

import contextlib
import functools
import time
from collections.abc import AsyncIterator, Iterator
from types import ModuleType
from typing import Any, ClassVar

from .._call import ERROR_BODY_WAIT, Call, Request, begin
from .._context import outer_host
from .._log import never_raises
from .._waiting import pace, pace_async


def hook(httpx: ModuleType) -> None:
    # These make one attempt: below redirects, auth and event hooks, and above the transports that tracers wrap.
    send, send_async = httpx.Client._send_single_request, httpx.AsyncClient._send_single_request

    @functools.wraps(send)
    def watched_send(client: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        call = _begin(request)
        if call is None:
            return send(client, request, *args, **kwargs)
        outer = outer_host.set(call.host)
        try:
            pace(call)
            response = send(client, request, *args, **kwargs)
        except BaseException:
            call.finish()
            raise
        finally:
            outer_host.reset(outer)
        _observe(call, response, _SyncTap)
        return response

    @functools.wraps(send_async)
    async def watched_send_async(client: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        call = _begin(request)
        if call is None:
            return await send_async(client, request, *args, **kwargs)
        outer = outer_host.get()
        outer_host.set(call.host)
        try:
            await pace_async(call)
            response = await send_async(client, request, *args, **kwargs)
        except BaseException:
            call.finish()
            raise
        finally:
            outer_host.set(outer)  # `reset` raises if the garbage collector closes this coroutine.
        _observe(call, response, _AsyncTap)
        return response

    httpx.Client._send_single_request, httpx.AsyncClient._send_single_request = watched_send, watched_send_async


@never_raises
def _begin(request: Any) -> Call | None:
    url = request.url
    return begin(request.method, url.netloc.decode(), url.path, lambda: _describe(request))


def _describe(request: Any) -> Request:
    headers = {lower_case: value for _, lower_case, value in request.headers._list}
    # `content` raises for an upload.
    body = getattr(request, "_content", b"") or {
        field.name: field.value for field in getattr(request.stream, "fields", ()) if hasattr(field, "value")
    }
    return Request(str(request.url), headers, body)


@never_raises
def _observe(call: Call, response: Any, tap: "type[_Tap]") -> None:
    if not call.responded(response.status_code, response.headers.raw):
        return
    if response.is_closed:  # A cache or a mock has read it.
        call.feed(getattr(response, "_content", b""))
        call.finish()
    else:
        tap(response, call)


class _Tap:
    """Stands in for two methods of one response until its body ends.

    It sits above the library's decompression, reads nothing ahead, and leaves the response as it found it.
    """

    READ: ClassVar[str]
    CLOSE: ClassVar[str]
    read: Any
    close: Any

    def __init__(self, response: Any, call: Call) -> None:
        self.response, self.call = response, call
        self.inner_read, self.inner_close = getattr(response, self.READ), getattr(response, self.CLOSE)
        # The library closes the response from inside the last read, before it hands over the last chunk.
        self.is_reading = False
        setattr(response, self.READ, self.read)
        setattr(response, self.CLOSE, self.close)

    def detach(self) -> None:
        attributes = vars(self.response)
        attributes.pop(self.READ, None)
        attributes.pop(self.CLOSE, None)
        self.call.finish()

    def is_unread_refusal(self) -> bool:
        """The SDKs close a streamed call's refusal unread when they retry. A timeout would harm a shared connection."""
        response = self.response
        return self.call.is_refusal and not response.is_stream_consumed and response.http_version.startswith("HTTP/1")

    @contextlib.contextmanager
    def brief_read(self) -> Iterator[float]:
        """Shortens the read timeout, gives the deadline, and swallows any failure."""
        extensions = self.response.request.extensions
        timeouts = extensions.get("timeout", {})
        extensions["timeout"] = timeouts | {"read": ERROR_BODY_WAIT}
        with contextlib.suppress(Exception):
            try:
                yield time.monotonic() + ERROR_BODY_WAIT
            finally:
                extensions["timeout"] = timeouts


class _SyncTap(_Tap):
    READ, CLOSE = "iter_bytes", "close"

    def read(self, *args: Any, **kwargs: Any) -> Iterator[bytes]:
        try:
            self.is_reading = True
            for chunk in self.inner_read(*args, **kwargs):
                self.is_reading = False
                self.call.feed(chunk)
                yield chunk
                self.is_reading = True
        finally:
            self.detach()

    def close(self) -> None:
        if self.is_unread_refusal():
            with self.brief_read() as deadline:
                for _ in self.read():
                    if time.monotonic() > deadline:
                        break
        if not self.is_reading:
            self.detach()
        self.inner_close()


class _AsyncTap(_Tap):
    READ, CLOSE = "aiter_bytes", "aclose"

    async def read(self, *args: Any, **kwargs: Any) -> AsyncIterator[bytes]:
        try:
            async with contextlib.aclosing(self.inner_read(*args, **kwargs)) as chunks:
                self.is_reading = True
                async for chunk in chunks:
                    self.is_reading = False
                    self.call.feed(chunk)
                    yield chunk
                    self.is_reading = True
        finally:
            self.detach()

    async def close(self) -> None:
        try:
            if self.is_unread_refusal():
                with self.brief_read() as deadline:
                    async for _ in self.read():
                        if time.monotonic() > deadline:
                            break
        finally:
            if not self.is_reading:
                self.detach()
            await self.inner_close()
