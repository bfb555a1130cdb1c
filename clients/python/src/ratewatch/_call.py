"""One attempt, from its request to the end of its response's body, whichever library makes it."""

import time
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from typing import Any

from . import _bodies, _redact
from ._lane import Lane, lane_for
from ._log import hook_failed
from ._options import Options
from ._reporter import Entry, Reporter

ERROR_BODY_WAIT = 0.25

_KEY_HEADERS = (b"x-api-key", b"api-key", b"x-goog-api-key", b"authorization")
_IDENTITY_HEADERS = (*_KEY_HEADERS, b"openai-organization", b"openai-project", b"anthropic-workspace-id")
# Anything shorter is a placeholder, and would match innocent values.
_MIN_SECRET_LENGTH = 8
_MAX_CREDENTIALS = 10_000

# The scope headers last seen with each credential, under a hash that means nothing outside this process.
_scopes: OrderedDict[int, dict[str, str]] = OrderedDict()


class Call:
    __slots__ = (
        "_credential",
        "_ends",
        "_entry",
        "_has_responded",
        "_is_post",
        "_retry_count",
        "_secret",
        "fields",
        "is_refusal",
        "lane",
        "options",
        "reporter",
        "shard",
        "started",
    )

    def __init__(
        self,
        options: Options,
        reporter: Reporter,
        method: str,
        url: str,
        headers: Mapping[bytes, bytes],
        model: str | None,
    ) -> None:
        """`headers` are the request's, with names in lower case."""
        self.options, self.reporter = options, reporter
        endpoint = _redact.endpoint(url)
        self.shard = options.shard_header or endpoint.host
        # What this call's acquire and captures have in common.
        self.fields: dict[str, Any] = {"url": endpoint.url, **options.labels}
        if model:
            self.fields["model"] = model
        identity = tuple(map(headers.get, _IDENTITY_HEADERS))
        self._credential = hash((endpoint.host, identity))
        secret = next(filter(None, identity[: len(_KEY_HEADERS)]), b"").rpartition(b" ")[2]
        self._secret = secret.decode("latin-1") if len(secret) >= _MIN_SECRET_LENGTH else ""
        retries = headers.get(b"x-stainless-retry-count", b"")
        self._retry_count = int(retries) if retries.isdigit() and len(retries) < 6 else None
        self._is_post = method == "POST"
        self._has_responded = False
        self._ends: bytearray | None = None
        self.lane: Lane | None = None
        if options.pace:
            self.lane = lane_for((reporter, self._credential, model, *options.labels.values()))
        self.started: float | None = time.monotonic()

    def known_scope(self) -> dict[str, str]:
        return _scopes.get(self._credential, {})

    def retried_unseen(self, statuses: list[int]) -> None:
        """Reports earlier attempts of which only the status is known. Their pauses spoil this one's duration."""
        for count, status in enumerate(statuses):
            capture = {**self.fields, "status": status, "headers": self.known_scope(), "retry_count": count}
            capture.pop("reservation", None)
            self.reporter.submit(Entry(self.shard, capture | {"time": time.time()}))
        self._retry_count, self.started = len(statuses), None

    def responded(self, status: int, raw_headers: Iterable[tuple[bytes, bytes]]) -> bool:
        """Queues the capture, and tells whether to `feed` the body and then `finish`."""
        now, self._has_responded = time.monotonic(), True
        headers = self.options.header_rule.apply(raw_headers, self._secret)
        if scope := _redact.scope_of(headers):
            self._remember(scope)
        elif status >= 400:
            headers |= self.known_scope()
        capture = {**self.fields, "status": status, "headers": headers, "time": time.time()}
        if self.started is not None:
            capture["duration_ms"] = int((now - self.started) * 1e6) / 1e3
        if self._retry_count is not None:
            capture["retry_count"] = self._retry_count
        self._entry = Entry(self.shard, capture)
        self.is_refusal = status >= 400
        if self.is_refusal:
            if self.lane:
                self.lane.refused(headers, now)
            self._entry.held_until = now + ERROR_BODY_WAIT
            self._ends = bytearray()
        elif self._is_post and 200 <= status < 300:  # A GET only repeats the usage of some earlier call.
            capture["phase"] = "headers"
            self._ends = bytearray()
        self.reporter.submit(self._entry)
        return self._ends is not None

    def abandon(self) -> None:
        """Settles the reservation if no response came. The estimate stands, as the provider may have done the work."""
        if "reservation" in self.fields and not self._has_responded:
            self._settle(self.known_scope(), {})

    def feed(self, chunk: bytes) -> None:
        if self._ends is not None:
            _bodies.keep_ends(self._ends, chunk)

    def finish(self) -> None:
        """The body has ended, or was given up. Only the first call counts."""
        ends, self._ends = self._ends, None
        if ends is None:
            return
        try:
            if self.is_refusal:
                code = _bodies.error_code(ends, self._entry.capture["status"], self._secret)
                self._amend({"error_code": code} if code else {})
            elif not self._amend(usage := _bodies.usage(ends)) and (usage or "reservation" in self.fields):
                first = self._entry.capture
                self._settle(_redact.scope_of(first["headers"]), usage | {"status": first["status"]})
        except Exception as error:
            hook_failed(error)

    def _amend(self, facts: Mapping[str, object]) -> bool:
        """Completes the capture, unless it has left already."""
        with self.reporter.lock:
            if self._entry.is_taken:
                return False
            self._entry.capture.update(facts)
            self._entry.capture.pop("phase", None)
            self._entry.held_until = 0.0
            return True

    def _settle(self, scope: dict[str, str], facts: dict[str, int]) -> None:
        capture = {**self.fields, **facts, "phase": "usage", "headers": scope, "time": time.time()}
        self.reporter.submit(Entry(self.shard, capture))

    def _remember(self, scope: dict[str, str]) -> None:
        _scopes[self._credential] = scope
        if len(_scopes) > _MAX_CREDENTIALS:
            _scopes.popitem(last=False)
