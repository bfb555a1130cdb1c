"""Makes a paced call's pauses, on a thread or on an event loop."""

import contextlib
import functools
import os
import sys
import time
from collections.abc import Generator
from typing import Any

from ._call import Call
from ._link import is_readable
from ._log import hook_failed, never_raises
from ._pacing import Pause, pauses

_MAX_THREADS = 32
# For an event loop that cannot watch a socket, such as Windows' default one.
_SOCKET_POLL = 0.005


@never_raises
def pace(call: Call) -> None:
    if call.lane is None:
        return
    with contextlib.closing(pauses(call, call.lane)) as steps:
        for seconds, sock in steps:
            if sock:
                is_readable(sock, seconds)
            else:
                time.sleep(seconds)


async def pace_async(call: Call) -> None:
    """Runs the short steps on a thread and the long pauses on the event loop, so that a waiter holds no thread."""
    if call.lane is None:
        return
    import asyncio  # Slow to import, and most programs that never get here have no need of it.

    steps = pauses(call, call.lane)
    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        await _pace_in_trio(sys.modules["trio"], steps)
        return
    step = None
    try:
        while pause := await asyncio.wrap_future(step := _threads().submit(next, steps, None)):
            await _pause_in_asyncio(asyncio, loop, pause)
    except Exception as error:  # Out of threads or descriptors, or shutting down.
        hook_failed(error)
    finally:
        if step:  # A cancelled call's step may still be running.
            step.add_done_callback(lambda _: steps.close())


async def _pause_in_asyncio(asyncio: Any, loop: Any, pause: Pause) -> None:
    if pause.sock is None:
        await asyncio.sleep(pause.seconds)
        return
    readable, descriptor = loop.create_future(), pause.sock.fileno()
    try:
        loop.add_reader(descriptor, lambda: readable.done() or readable.set_result(None))
    except NotImplementedError:
        ends = time.monotonic() + pause.seconds
        while not is_readable(pause.sock, 0) and time.monotonic() < ends:
            await asyncio.sleep(_SOCKET_POLL)
        return
    try:
        await asyncio.wait([readable], timeout=pause.seconds)
    finally:
        loop.remove_reader(descriptor)


async def _pace_in_trio(trio: Any, steps: Generator[Pause, None, None]) -> None:
    with contextlib.closing(steps):
        while pause := await trio.to_thread.run_sync(next, steps, None):
            with trio.move_on_after(pause.seconds):
                await (trio.lowlevel.wait_readable(pause.sock) if pause.sock else trio.sleep_forever())


@functools.cache
def _threads() -> Any:
    """The event loop's default pool is the application's, and may be full."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(_MAX_THREADS, "ratewatch")


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_threads.cache_clear)
