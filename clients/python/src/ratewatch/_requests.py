"""Hooks for a `requests.Session`."""

from collections.abc import Mapping
from typing import Any

from . import _bodies
from ._call import Call
from ._log import hook_failed
from ._options import Options
from ._waiting import pace
from ._reporter import Reporter
from ._tap import Tap


def install(session: Any, options: Options, reporter: Reporter) -> None:
    # A session has no hook before a request, and a request's own hooks replace the session's. Every hop of every
    # request asks for its adapter, even one that is mounted later.
    def get_adapter(url: str) -> _WatchedAdapter:
        return _WatchedAdapter(type(session).get_adapter(session, url), options, reporter)

    session.get_adapter = get_adapter


def _encoded(text: str | bytes, encoding: str) -> bytes:
    return text if isinstance(text, bytes) else text.encode(encoding, "replace")


def _raw(headers: Mapping[str, str]) -> dict[bytes, bytes]:
    """The bytes that were on the wire."""
    return {_encoded(name, "latin-1").lower(): _encoded(value, "latin-1") for name, value in headers.items()}


class _Tap(Tap):
    READ, CLOSE = "iter_content", "close"


class _WatchedAdapter:
    """The adapter in all but `send`."""

    def __init__(self, adapter: Any, options: Options, reporter: Reporter) -> None:
        vars(self).update(_adapter=adapter, _options=options, _reporter=reporter)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._adapter, name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._adapter, name, value)

    def send(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        call = self._begin(request)
        if call is None:
            return self._adapter.send(request, *args, **kwargs)
        try:
            response = self._adapter.send(request, *args, **kwargs)
        except BaseException:
            call.abandon()
            raise
        self._observe(call, response)
        return response

    def _begin(self, request: Any) -> Call | None:
        try:
            body = _encoded(request.body, "utf-8") if isinstance(request.body, str | bytes) else b""
            headers = _raw(request.headers)
            call = Call(self._options, self._reporter, request.method, request.url, headers, _bodies.model(body))
            if self._options.pace:
                pace(call, body)
        except Exception as error:
            hook_failed(error)
            return None
        return call

    def _observe(self, call: Call, response: Any) -> None:
        try:
            # urllib3 retries below the adapter, and keeps only the statuses.
            history = getattr(getattr(response.raw, "retries", None), "history", ())
            if history:
                call.retried_unseen([attempt.status for attempt in history if attempt.status])
            if call.responded(response.status_code, _raw(response.headers).items()):
                _Tap(response, call)
        except Exception as error:
            hook_failed(error)
