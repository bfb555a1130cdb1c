"""Decides how long a paced call waits: the agent says, or the call's lane while the agent is away."""

import socket
import time
from collections.abc import Generator
from typing import Any, NamedTuple

from ._call import Call
from ._lane import Lane
from ._link import ANSWER_TIMEOUT, FAILURES, Answer, is_readable
from ._log import hook_failed, warn_once

_MAX_WAIT_PER_ASK = 60.0
_MIN_PAUSE = 0.05
_FLUSH_WAIT = 0.05
# A queue and a hung agent are equally silent, so after this long a silence the agent must answer a health check.
_SILENCE = 0.5
# How often a call that waits without the agent looks whether it is back.
_POLL = 0.2
# Between two calls that ask again when the agent is back.
_RETURN_GAP = 0.003
_MAX_RETURN_DELAY = 1.0


class Pause(NamedTuple):
    """Ends early if the socket becomes readable."""

    seconds: float
    sock: socket.socket | None = None


def pauses(call: Call, lane: Lane) -> Generator[Pause, None, None]:
    """The pauses that the call must make before it goes ahead. The steps between them may block briefly."""
    wait = _Wait(call, lane)
    try:
        yield from wait.run(call.estimate)
    except Exception as error:
        hook_failed(error)
    finally:
        lane.leave(wait.waiter)
    call.started = time.monotonic()


class _Wait:
    def __init__(self, call: Call, lane: Lane) -> None:
        self._call, self._lane, self._link = call, lane, call.reporter.link
        self.waiter = lane.join(time.monotonic())
        self._deadline = self.waiter.arrived + call.max_wait
        # Going ahead early would take the room that is kept for others, which only the highest priority may do.
        self._may_give_up_early = call.options.priority == "high"

    def run(self, tokens: dict[str, int]) -> Generator[Pause, None, None]:
        if not self._link.is_down:
            # The answer should reflect every response that this process has seen.
            self._call.reporter.flush(_FLUSH_WAIT)
        while not (yield from self._wait_alone() if self._link.is_down else self._wait_at_agent(tokens)):
            pass

    def _wait_at_agent(self, tokens: dict[str, int]) -> Generator[Pause, None, bool]:
        """Asks once, and tells whether the call may go."""
        ask_ends = min(self._deadline, time.monotonic() + _MAX_WAIT_PER_ASK)
        try:
            status, answer = yield from self._ask(tokens, ask_ends)
        except FAILURES:
            status, answer = 503, {}
        now, retry_after = time.monotonic(), _number(answer, "retry_after")
        if status == 200 and isinstance(answer.get("reservation"), str):
            self._call.fields["reservation"] = answer["reservation"]
            interval_ms = _number(answer, "fallback_interval_ms")
            self._lane.granted(self.waiter, now, None if interval_ms is None else interval_ms / 1000)
        elif status == 422 and tokens:
            # The estimate may be too high, and the provider is the judge. The other buckets still apply.
            tokens.clear()
            return False
        elif status == 429 and retry_after is not None:
            if self._is_out_of_time(retry_after):
                return True
            # A call that was held for the whole ask goes on at once, and so keeps its place.
            yield Pause(max(min(max(retry_after, _MIN_PAUSE), ask_ends - now), 0))
            return self._is_out_of_time(0)
        elif status >= 500:
            if retry_after is not None:
                self.waiter.not_before = now + retry_after
            self._call.reporter.await_agent(self._call.shard)
            return (yield from self._wait_alone(has_just_failed=True))
        return True

    def _wait_alone(self, has_just_failed: bool = False) -> Generator[Pause, None, bool]:
        """Waits for the call's turn in its lane (True), or for the agent to come back (False)."""
        while True:
            now = time.monotonic()
            if self._link.is_down or has_just_failed:
                has_just_failed = False
                wait = self._lane.take_turn(self.waiter, now, self._link.last_heard)
                if wait == 0 or self._is_out_of_time(wait):
                    return True
            else:
                # By then every waiter has seen that the agent is back, so they ask in order of arrival.
                delay = _POLL + min(self._lane.place(self.waiter) * _RETURN_GAP, _MAX_RETURN_DELAY)
                wait = self._link.returned_at + delay - now
                if wait <= 0:
                    return False
                if self._is_out_of_time(0):
                    return True
            yield Pause(min(wait, _POLL, max(self._deadline - now, 0)))

    def _is_out_of_time(self, expected_wait: float) -> bool:
        is_out = time.monotonic() + (expected_wait if self._may_give_up_early else 0) >= self._deadline - 0.001
        if is_out:
            warn_once("a call found no room within max_wait, and went ahead")
        return is_out

    def _ask(self, tokens: dict[str, int], ask_ends: float) -> Generator[Pause, None, Answer]:
        call, link, now = self._call, self._link, time.monotonic()
        question = {**call.fields, **tokens, "max_wait_ms": int(max(ask_ends - now, 0) * 1000)}
        question["waited_ms"] = int((now - self.waiter.arrived) * 1000)
        question["hold"] = ask_ends < self._deadline or not self._may_give_up_early
        if account := call.known_account():
            question["headers"] = account
        connection = link.send("/v1/acquire", call.shard, question, ANSWER_TIMEOUT)
        try:
            while True:
                yield Pause(_SILENCE, connection.sock)
                if is_readable(connection.sock, 0):
                    break
                now = time.monotonic()
                is_check_due = now - max(link.last_heard, link.last_checked) >= _SILENCE
                if (
                    link.is_down
                    or now > ask_ends + ANSWER_TIMEOUT
                    or (is_check_due and not link.is_healthy(call.shard))
                ):
                    raise TimeoutError
        except BaseException:
            connection.close()  # Frees the place in the agent's queue.
            raise
        return link.receive(connection)


def _number(answer: dict[str, Any], name: str) -> float | None:
    value = answer.get(name)
    return value if isinstance(value, int | float) and value >= 0 else None
