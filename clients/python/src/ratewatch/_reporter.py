"""The bounded queue of captures, and the thread that posts it to the agent."""

import atexit
import os
import sys
import threading
import time
from collections import deque
from dataclasses import dataclass
from typing import Any, NamedTuple

from ._link import FAILURES, Link
from ._log import hook_failed, warn_once

MAX_QUEUED = 10_000
_MAX_BATCH = 500
_LINGER = 0.1
_PROMPT_LINGER = 0.01
_RETRY_PAUSE = 1.0
_PROMPT_RETRY_PAUSE = 0.25
_POST_TIMEOUT = 5.0
# A lock cannot be waited on for an infinite time.
_MAX_FLUSH_WAIT = threading.TIMEOUT_MAX / 2
_TRY_LATER = (408, 429, 502, 503, 504)


class Stats(NamedTuple):
    """Captures in this process."""

    sent: int
    dropped: int
    queued: int


@dataclass(slots=True)
class Entry:
    shard: str
    capture: dict[str, Any]
    # A refusal waits for its error code until this monotonic time.
    held_until: float = 0.0
    # Once taken for sending, the capture must not change.
    is_taken: bool = False


class _Batch(NamedTuple):
    """The agent counts a batch once, however often it is sent under the same id."""

    id: str
    captures: list[dict[str, Any]]


class Reporter:
    def __init__(self, link: Link) -> None:
        self.link = link
        self._linger, self._retry_pause = _LINGER, _RETRY_PAUSE
        self.reset()

    def reset(self) -> None:
        """Also runs in a forked child, which has no thread, and must not repeat its parent's captures."""
        # Re-entrant, since the garbage collector can end an abandoned stream on any thread at any moment.
        self.lock = threading.RLock()
        self._changed = threading.Condition(self.lock)
        self._queue: deque[Entry] = deque()
        # For each shard, the batch that was sent and may or may not have been counted.
        self._unanswered: dict[str, _Batch] = {}
        # While the agent is away, the shard on which it was last missed.
        self._missed_shard: str | None = None
        self._is_running = self._is_hurried = False
        self._submitted = self._sent = self._dropped = self._failures = 0
        self.link.close_idle()
        self.link.is_down = False

    def send_promptly(self) -> None:
        """For pacing, which needs the agent to learn of each response soon."""
        self._linger, self._retry_pause = _PROMPT_LINGER, _PROMPT_RETRY_PAUSE

    def await_agent(self, shard: str) -> None:
        """Marks the agent as away, and looks for it in the background until it is back."""
        with self.lock:
            self.link.mark_down()
            self._missed_shard = shard
            self._changed.notify_all()
            if not self._is_running:
                self._start()

    def submit(self, entry: Entry) -> None:
        with self.lock:
            self._submitted += 1
            self._queue.append(entry)
            if len(self._queue) == 1:
                self._changed.notify_all()
            elif len(self._queue) > MAX_QUEUED:
                self._trim()
            if not self._is_running:
                self._start()

    def flush(self, timeout: float) -> bool:
        with self.lock:
            target, failures = self._submitted, self._failures
            if self._sent + self._dropped >= target:
                return True
            self._is_hurried = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._sent + self._dropped >= target or self._failures > failures, timeout)
            return self._sent + self._dropped >= target and self._failures == failures

    def stats(self) -> Stats:
        with self.lock:
            return Stats(self._sent, self._dropped, self._submitted - self._sent - self._dropped)

    def _trim(self) -> None:
        while len(self._queue) > MAX_QUEUED:
            self._queue.popleft().is_taken = True
            self._dropped += 1

    def _start(self) -> None:
        self._is_running = True
        try:
            threading.Thread(target=self._run, name="ratewatch", daemon=True).start()
        except RuntimeError as error:  # Out of threads, or shutting down. The next capture tries again.
            self._is_running = False
            hook_failed(error)
            return
        # The children of `multiprocessing` and Celery end without running `atexit`.
        if signals := sys.modules.get("celery.signals"):
            signals.worker_process_shutdown.connect(_flush_at_exit)
        if util := sys.modules.get("multiprocessing.util"):
            util.Finalize(None, _flush_at_exit, exitpriority=0)

    def _run(self) -> None:
        pause = self._linger
        while True:
            with self.lock:
                self._changed.wait_for(lambda: self._queue or self._unanswered or self._missed_shard is not None)
                self._changed.wait_for(lambda: self._is_hurried, pause)
                self._is_hurried = False
                shards: dict[str, list[Entry]] = {shard: [] for shard in self._unanswered} | self._take()
                has_more = bool(self._queue) and self._queue[0].held_until <= time.monotonic()
                missed_shard = self._missed_shard
            is_delivered = all([self._deliver(shard, entries) for shard, entries in shards.items()])  # noqa: C419
            pause = self._retry_pause if not is_delivered else 0 if has_more else self._linger
            # Paced calls ask again only once the agent has heard of the calls that were made without it.
            if is_delivered and not has_more and missed_shard is not None:
                if self.link.is_healthy(missed_shard):
                    self._mark_up()
                else:
                    pause = self._retry_pause

    def _mark_up(self) -> None:
        with self.lock:
            self._missed_shard = None
            self.link.mark_up()

    def _take(self) -> dict[str, list[Entry]]:
        shards: dict[str, list[Entry]] = {}
        now = time.monotonic()
        for _ in range(min(len(self._queue), _MAX_BATCH)):
            if self._queue[0].held_until > now:
                break
            entry = self._queue.popleft()
            entry.is_taken = True
            shards.setdefault(entry.shard, []).append(entry)
        return shards

    def _deliver(self, shard: str, entries: list[Entry]) -> bool:
        """Sends the shard's unanswered batch and then the entries, and tells whether the agent answered both."""
        is_answered = shard not in self._unanswered or self._post(shard, self._unanswered[shard])
        if is_answered and entries:
            is_answered = self._post(shard, _Batch(os.urandom(16).hex(), [entry.capture for entry in entries]))
            if shard in self._unanswered:
                entries = []
        if not is_answered:
            with self.lock:
                self._queue.extendleft(reversed(entries))
                self._trim()
                self._failures += 1
                self._changed.notify_all()
        return is_answered

    def _post(self, shard: str, batch: _Batch) -> bool:
        accepted = 0
        try:
            connection = self.link.send("/v1/captures", shard, batch.captures, _POST_TIMEOUT, batch.id)
            self._unanswered[shard] = batch
            status, receipt = self.link.receive(connection)
            if status < 300:
                accepted = len(batch.captures) - int(receipt.get("rejected", 0))
            elif status not in (401, 403):
                warn_once(f"the agent at {self.link.address} answered captures with status {status}")
            if status in _TRY_LATER:
                return False
        except FAILURES:
            self.await_agent(shard)
            return False
        except Exception as error:
            hook_failed(error)
        with self.lock:
            self._unanswered.pop(shard, None)
            self._sent += accepted
            self._dropped += len(batch.captures) - accepted
            self._failures += not accepted
            self._changed.notify_all()
        return True


_reporters: dict[tuple[str, str | None], Reporter] = {}


def reporter_for(url: str, token: str | None) -> Reporter:
    return _reporters.get((url, token)) or _reporters.setdefault((url, token), Reporter(Link(url, token)))


def flush(timeout: float = 1.0) -> bool:
    """Waits up to `timeout` seconds for the queued captures to reach the agent, and tells whether they did."""
    deadline = time.monotonic() + min(timeout, _MAX_FLUSH_WAIT)
    results = [reporter.flush(max(0, deadline - time.monotonic())) for reporter in list(_reporters.values())]
    return all(results)


def stats() -> Stats:
    """How many captures this process has sent, has dropped and still holds."""
    counts = [reporter.stats() for reporter in list(_reporters.values())]
    return Stats(*map(sum, zip(Stats(0, 0, 0), *counts, strict=True)))


def _flush_at_exit(**_: object) -> None:
    # Both exit handlers may run, and a hanging agent must cost only one wait.
    global _has_failed_at_exit
    _has_failed_at_exit = _has_failed_at_exit or not flush()


def _reset_after_fork() -> None:
    for reporter in _reporters.values():
        reporter.reset()


_has_failed_at_exit = False
atexit.register(_flush_at_exit)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_reset_after_fork)
