"""Watches the processes that `multiprocessing` starts afresh, as uvicorn's workers are. A fork needs no help."""

import functools
import os
from typing import Any

from . import _context

# The child may not find this package until it has its parent's `sys.path`, and must start all the same.
_IN_CHILD = """
import sys
sys.path.append(folder)
try:
    import ratewatch
    ratewatch.instrument(**options)
except ImportError:
    pass
finally:
    sys.path.remove(folder)
"""


class _InstrumentWhenUnpickled:
    def __reduce__(self) -> tuple[Any, ...]:
        environment, arguments = _context.instrumented or ((), ())
        folder = os.path.dirname(os.path.dirname(__file__))
        return exec, (_IN_CHILD, {"folder": folder, "options": dict(environment + arguments)})


@functools.cache
def instrument_children() -> None:
    from multiprocessing import spawn

    prepare = spawn.get_preparation_data
    # A child unpickles this before it imports the program, and ignores a key that it does not know.
    spawn.get_preparation_data = lambda name: prepare(name) | {"ratewatch": _InstrumentWhenUnpickled()}
