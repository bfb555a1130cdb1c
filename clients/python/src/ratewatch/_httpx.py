"""Hooks for `httpx` and `httpx2`, which the SDKs are built on. Neither is imported: they have the same shape."""

import contextlib
import time
import weakref
from collections.abc import AsyncIterator, Iterator
from typing import Any

from . import _bodies
from ._call import ERROR_BODY_WAIT, Call
from ._log import hook_failed
from ._options import Options
from ._waiting import pace, pace_async
from ._reporter import Reporter
from ._tap import Tap


def install(client: Any, options: Options, reporter: Reporter) -> None:
    hooks = (_AsyncHooks if hasattr(client, "aclose") else _SyncHooks)(options, reporter)
    theirs = {
        event: [hook for hook in installed if not isinstance(getattr(hook, "__self__", None), _Hooks)]
        for event, installed in client.event_hooks.items()
    }
    # Nearest to the wire, so that a hook which edits the request or raises on a 429 hides nothing.
    client.event_hooks = {
        "request": [*theirs["request"], hooks.on_request],
        "response": [hooks.on_response, *theirs["response"]],
    }


def _body(request: Any) -> bytes:
    # `content` raises for an upload, which must not be read.
    return getattr(request, "_content", b"")


def _model(request: Any) -> str | None:
    if body := _body(request):
        return _bodies.model(body)
    form = getattr(request.stream, "fields", ())
    return next((_bodies.model_name(getattr(field, "value", None)) for field in form if field.name == "model"), None)


class _Hooks:
    def __init__(self, options: Options, reporter: Reporter) -> None:
        self._options, self._reporter = options, reporter
        self._calls: weakref.WeakKeyDictionary[Any, Call] = weakref.WeakKeyDictionary()

    def _describe(self, request: Any) -> Call:
        headers = {name.lower(): value for name, value in request.headers.raw}
        return Call(self._options, self._reporter, request.method, str(request.url), headers, _model(request))

    def _begin(self, request: Any) -> Call:
        call = self._calls[request] = self._describe(request)
        if self._options.pace:
            # No hook runs for a request that fails, so its end is noticed when the request is let go.
            weakref.finalize(request, call.abandon)
        return call

    def _observe(self, response: Any, tap: type[Tap]) -> None:
        try:
            call = self._calls.pop(response.request, None)
            if call is None:  # The request was under way when the hooks came, or is being sent twice at once.
                call = self._describe(response.request)
                call.started = None
            if not call.responded(response.status_code, response.headers.raw):
                return
            if response.is_closed:  # A cache or a mock has read it.
                call.feed(getattr(response, "_content", b""))
                call.finish()
            else:
                tap(response, call)
        except Exception as error:
            hook_failed(error)


class _SyncHooks(_Hooks):
    def on_request(self, request: Any) -> None:
        try:
            call = self._begin(request)
            if self._options.pace:
                pace(call, _body(request))
        except Exception as error:
            hook_failed(error)

    def on_response(self, response: Any) -> None:
        self._observe(response, _SyncTap)


class _AsyncHooks(_Hooks):
    async def on_request(self, request: Any) -> None:
        try:
            call = self._begin(request)
            if self._options.pace:
                await pace_async(call, _body(request))
        except Exception as error:
            hook_failed(error)

    async def on_response(self, response: Any) -> None:
        self._observe(response, _AsyncTap)


def _hides_error_code(response: Any, call: Call) -> bool:
    """The SDKs close a streamed call's refusal unread when they retry it. A timeout would harm a shared connection."""
    return call.is_refusal and not response.is_stream_consumed and response.http_version.startswith("HTTP/1")


@contextlib.contextmanager
def _brief_read(response: Any) -> Iterator[float]:
    """Shortens the read timeout, gives the deadline, and swallows any failure."""
    extensions = response.request.extensions
    timeouts = extensions.get("timeout", {})
    extensions["timeout"] = timeouts | {"read": ERROR_BODY_WAIT}
    with contextlib.suppress(Exception):
        try:
            yield time.monotonic() + ERROR_BODY_WAIT
        finally:
            extensions["timeout"] = timeouts


class _SyncTap(Tap):
    READ, CLOSE = "iter_bytes", "close"

    def close(self) -> None:
        if _hides_error_code(self.response, self.call):
            with _brief_read(self.response) as deadline:
                for _ in self.read():
                    if time.monotonic() > deadline:
                        break
        super().close()


class _AsyncTap(Tap):
    READ, CLOSE = "aiter_bytes", "aclose"

    async def read(self, *args: Any, **kwargs: Any) -> AsyncIterator[bytes]:  # type: ignore[override]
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

    async def close(self) -> None:  # type: ignore[override]
        try:
            if _hides_error_code(self.response, self.call):
                with _brief_read(self.response) as deadline:
                    async for _ in self.read():
                        if time.monotonic() > deadline:
                            break
        finally:
            if not self.is_reading:
                self.detach()
            await self.inner_close()
