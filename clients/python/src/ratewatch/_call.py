"""One attempt, from its request to the end of its response's body, whichever library makes it."""

import functools
import re
import time
from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote

from . import _context, _prompt, _redact, _refusal, _usage
from ._hosts import shows_a_limit
from ._lane import Lane, lane_for
from ._log import hook_failed
from ._options import Options
from ._reporter import Entry
from ._rules import RULES

ERROR_BODY_WAIT = 0.25

_KEY_HEADERS = [name.encode() for name in RULES["headers"]["credential"]]
_IDENTITY_HEADERS = [name.encode() for name in RULES["headers"]["identity"]]
_AWS_ATTEMPT = re.compile(rb"attempt=([1-9]\d{0,4})")
# AWS rejects a request five minutes after it was signed.
_MAX_SIGNED_WAIT = 240.0
# Anything shorter is a placeholder, and would match innocent values.
_MIN_SECRET_LENGTH = 8
_MAX_CREDENTIALS = 10_000

_percent_encoded = functools.lru_cache(maxsize=256)(functools.partial(quote, safe=""))

# The account headers last seen with each credential, under a hash that means nothing outside this process.
_accounts: OrderedDict[int, dict[str, str]] = OrderedDict()


class Request(NamedTuple):
    url: str
    # With names in lower case.
    headers: Mapping[bytes, bytes]
    # A JSON body, or a form's fields. Empty for an upload, which must not be read.
    body: bytes | dict[str, Any]
    # Of a library that retries without saying so in a header.
    retry_count: int | None = None


def begin(method: str, host: str, path: str, describe: Callable[[], Request]) -> "Call | None":
    """None if the call is surely not watched. `describe` runs only if it is, which may not be known until its reply."""
    watch = _context.watched.get()
    options = _context.current_options(watch)
    if options is None or _context.outer_host.get() == host:
        return None
    is_watched = True if watch else options.host_filter.is_watched(host)
    if is_watched is False:
        return None
    call = Call(options, method, host, describe)
    if is_watched:
        call.read_request()
    elif method == "POST" and _prompt.MODEL_PATH.search(path.partition("?")[0]):
        call.read_request(only_for_a_model=True)
    return call


class Call:
    # Set if the call is to be paced.
    lane: Lane | None = None
    is_refusal = False
    _is_watched = False
    _awaits_response = True
    # The start and the end of the response's body, while it is being read.
    _ends: bytearray | None = None

    def __init__(self, options: Options, method: str, host: str, describe: Callable[[], Request]) -> None:
        self.options, self.host, self._method = options, host, method
        self._describe: Callable[[], Request] | None = describe
        self.started = time.monotonic()

    def read_request(self, only_for_a_model: bool = False) -> None:
        assert self._describe
        url, headers, body, retry_count = self._describe()
        options, endpoint = self.options, _redact.endpoint(url)
        prompt = body if isinstance(body, dict) else _prompt.parse(body)
        model = _prompt.model(prompt)
        if only_for_a_model:
            if not (model or endpoint.model):
                return
            options.host_filter.watch(self.host)
        self._describe, self._is_watched = None, True
        self.max_wait = options.max_wait
        self._read_credential(headers)
        labels, shard = options.labels, options.shard_name
        if self._secret and self._secret in options.names:  # The key was given as a name by mistake.
            labels = {field: _redact.label(name, self._secret) for field, name in labels.items()}
            shard = _redact.label(shard, self._secret)
        self.reporter, self.shard = options.reporter, _percent_encoded(shard) if shard else endpoint.host
        # What this call's acquire and captures have in common.
        self.fields: dict[str, Any] = {"url": endpoint.url, **labels}
        if model:
            self.fields["model"] = model
        self._retry_count = _retry_count(headers, retry_count)
        self._max_tokens = _prompt.max_tokens(prompt)
        if options.pace:
            self.estimate = {} if _prompt.FREE_PATH.search(endpoint.url) else _prompt.estimate(prompt)
            self.lane = lane_for((self.reporter, self._credential, model or endpoint.model, *options.labels.values()))

    def _read_credential(self, headers: Mapping[bytes, bytes]) -> None:
        key = next(filter(None, map(headers.get, _KEY_HEADERS)), b"")
        if key.startswith(b"AWS4-"):
            key = key.partition(b"/")[0]  # What follows the key's id differs in every request.
            self.max_wait = min(self.max_wait, _MAX_SIGNED_WAIT)
        self._credential = hash((self.host, key, *map(headers.get, _IDENTITY_HEADERS)))
        secret = key.rpartition(b" ")[2]
        self._secret = secret.decode("latin-1") if len(secret) >= _MIN_SECRET_LENGTH else ""

    def known_account(self) -> dict[str, str]:
        return _accounts.get(self._credential, {})

    def responded(self, status: int, raw_headers: _redact.RawHeaders) -> bool:
        """Queues the capture, and tells whether to `feed` the body and then `finish`."""
        now = time.monotonic()
        if not self._is_watched:
            if not shows_a_limit(status, raw_headers):
                return False
            self.options.host_filter.watch(self.host)
            self.read_request()
        headers = self.options.header_rule.apply(raw_headers, self._secret)
        if not _redact.PROXY_MARKS.isdisjoint(headers):
            self.finish()
            return False
        self._awaits_response, self.is_refusal = False, status >= 400
        if account := _redact.account_headers(headers):
            self._remember(account)
        elif self.is_refusal:
            headers |= self.known_account()
        capture = {**self.fields, "status": status, "headers": headers, "time": time.time()}
        capture["duration_ms"] = int((now - self.started) * 1e6) / 1e3
        if self._retry_count is not None:
            capture["retry_count"] = self._retry_count
        self._entry = Entry(self.shard, capture)
        if self.is_refusal:
            if self.lane:
                self.lane.refused(headers, now)
            capture |= self._max_tokens
            self._entry.held_until = now + ERROR_BODY_WAIT
            self._ends = bytearray()
        elif self._method == "POST" and 200 <= status < 300:  # A GET only repeats the usage of some earlier call.
            capture["phase"] = "headers"
            self._ends = bytearray()
        self.reporter.submit(self._entry)
        return self._ends is not None

    def feed(self, chunk: bytes) -> None:
        if self._ends is not None:
            _usage.keep_ends(self._ends, chunk)

    def finish(self) -> None:
        """The body has ended, or the call was given up. Only the first call counts."""
        ends, self._ends = self._ends, None
        try:
            if ends is not None:
                self._report_body(ends)
            elif self._awaits_response and self.lane and "reservation" in self.fields:
                # The estimate stands, since the provider may have done the work.
                self._awaits_response = False
                self._report_usage(self.known_account(), {})
        except Exception as error:
            hook_failed(error)

    # A response that its owner drops unread ends here.
    __del__ = finish

    def _report_body(self, ends: bytearray) -> None:
        entry = self._entry
        status = entry.capture["status"]
        facts: dict[str, Any] = {} if self.is_refusal else _usage.usage(ends) | self._max_tokens
        if body := _refusal.safe_body(status, ends):
            facts["body"] = body
        with self.reporter.lock:
            if not entry.is_taken:
                entry.capture.update(facts)
                entry.capture.pop("phase", None)
                entry.held_until = 0.0
                return
        if not self.is_refusal and (facts or "reservation" in self.fields):
            self._report_usage(_redact.account_headers(entry.capture["headers"]), facts | {"status": status})

    def _report_usage(self, account: dict[str, str], facts: dict[str, Any]) -> None:
        capture = {**self.fields, **facts, "phase": "usage", "headers": account, "time": time.time()}
        self.reporter.submit(Entry(self.shard, capture))

    def _remember(self, account: dict[str, str]) -> None:
        _accounts[self._credential] = account
        if len(_accounts) > _MAX_CREDENTIALS:
            _accounts.popitem(last=False)


def _retry_count(headers: Mapping[bytes, bytes], library_count: int | None) -> int | None:
    retries = headers.get(b"x-stainless-retry-count", b"")
    if retries.isdigit() and len(retries) < 6:
        return int(retries)
    attempt = _AWS_ATTEMPT.search(headers.get(b"amz-sdk-request", b""))
    return int(attempt[1]) - 1 if attempt else library_count
