"""What one process knows of its own paced calls to one target, so that it can go on pacing while the agent is away."""

import email.utils
import itertools
import math
import os
import random
import sys
import threading
import time
from collections import OrderedDict, deque
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

_MAX_LANES = 10_000
# The rate is the slower of that over all remembered grants and that over the latest few.
_MAX_GRANTS = 1000
_LATEST_GRANTS = 16
_GRANT_MEMORY = 120.0
# An agent that was alive and had not answered for this long was holding the call.
_HELD_AFTER = 0.25
# Between the calls that one Retry-After held, so that they do not leave together.
_RELEASE_GAP = 0.05

# Its own generator, since the application may have seeded the shared one.
_random = random.SystemRandom()


@dataclass(eq=False, slots=True)
class Waiter:
    number: int
    arrived: float
    # A stopping agent says how long each of its waiters should still wait.
    not_before: float = -math.inf


class Lane:
    """Times are monotonic seconds."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._numbers = itertools.count()
        self._waiters: OrderedDict[int, Waiter] = OrderedDict()
        # The grants since the agent began to slow this lane, and the one before them.
        self._grants: deque[float] = deque(maxlen=_MAX_GRANTS)
        # The gap that the latest grant asked for. None if it did not slow this lane.
        self._least_interval: float | None = None
        # The gap between calls in this outage. None until the outage's first call.
        self._interval: float | None = None
        self._next_turn = -math.inf
        self._retry_at = -math.inf

    def join(self, now: float) -> Waiter:
        with self._lock:
            waiter = Waiter(next(self._numbers), now)
            self._waiters[waiter.number] = waiter
            return waiter

    def leave(self, waiter: Waiter) -> None:
        with self._lock:
            self._waiters.pop(waiter.number, None)

    def place(self, waiter: Waiter) -> int:
        """0 for the first in line. It may count waiters that have left from the middle."""
        with self._lock:
            return waiter.number - next(iter(self._waiters))

    def granted(self, waiter: Waiter, now: float, least_interval: float | None) -> None:
        with self._lock:
            if least_interval is None:
                self._grants.clear()
            elif not self._grants or waiter.arrived - self._grants[-1] > _GRANT_MEMORY:
                self._grants.clear()
                self._grants.append(waiter.arrived)
            self._record_call(now)
            self._least_interval, self._interval = least_interval, None

    def refused(self, headers: Mapping[str, str], now: float) -> None:
        with self._lock:
            self._retry_at = max(self._retry_at, now + _retry_after(headers))

    def take_turn(self, waiter: Waiter, now: float, last_heard: float) -> float:
        """While the agent is away: 0 if the call may go now, else about how long it has to wait."""
        with self._lock:
            if self._interval is None:
                self._begin_outage(now, last_heard)
            gap = self._interval or (_RELEASE_GAP if waiter.arrived < self._retry_at else 0.0)
            wait = max(waiter.not_before, self._retry_at) - now
            if gap:
                wait = max(wait, max(self._next_turn - now, 0) + self.place(waiter) * gap)
            if wait > 0:
                return wait
            # A waiter that wakes a little late does not slow those behind it.
            self._next_turn = max(self._next_turn, now - gap / 2) + gap
            if self._interval:
                self._record_call(now)  # So that a second outage finds the same rate.
            self.leave(waiter)
            return 0.0

    def _record_call(self, now: float) -> None:
        self._grants.append(now)
        while len(self._grants) > 2 and self._grants[1] < now - _GRANT_MEMORY:
            self._grants.popleft()

    def _begin_outage(self, now: float, last_heard: float) -> None:
        self._interval = self._granted_interval(last_heard)
        due = self._grants[-1] + self._interval if self._grants else -math.inf
        # Every process learns of the outage at the same moment, so one that is overdue starts at a random point.
        self._next_turn = due if due > now else now + _random.random() * self._interval

    def _granted_interval(self, last_heard: float) -> float:
        """The gap between this lane's grants when the agent was last heard, or 0 if it was not being slowed."""
        grants = self._grants
        first_arrival = next(iter(self._waiters.values())).arrived
        held_for = last_heard - max(first_arrival, grants[-1] if grants else -math.inf)
        if self._least_interval is None or first_arrival - grants[-1] > max(_GRANT_MEMORY, self._least_interval):
            return held_for if held_for >= _HELD_AFTER else 0.0
        end, gaps = grants[-1] + max(held_for, 0), len(grants) - 1
        means = ((end - grants[-1 - count]) / count for count in (gaps, min(gaps, _LATEST_GRANTS)))
        return max(self._least_interval, *means)


def _retry_after(headers: Mapping[str, str]) -> float:
    """Seconds, or 0 if the response names no wait."""
    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        try:
            if math.isfinite(seconds := float(headers[name]) * scale):
                return seconds
        except (KeyError, ValueError):
            continue
    date = email.utils.parsedate_tz(headers.get("retry-after", ""))
    return email.utils.mktime_tz(date) - time.time() if date else 0.0


_lanes: OrderedDict[Hashable, Lane] = OrderedDict()


def lane_for(target: Hashable) -> Lane:
    lane = _lanes.get(target) or _lanes.setdefault(target, Lane())
    if len(_lanes) > _MAX_LANES:
        _lanes.popitem(last=False)
    return lane


if sys.platform != "win32":
    # The parent's waiters do not exist in a child, and the parent's rate is not the child's.
    os.register_at_fork(after_in_child=_lanes.clear)
