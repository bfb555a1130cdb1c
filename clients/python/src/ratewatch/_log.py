"""The package's own warnings. None quotes a request, a response or an exception's message."""

import functools
import logging
from collections.abc import Callable
from typing import Any, TypeVar

_Result = TypeVar("_Result")


@functools.lru_cache(maxsize=64)
def warn_once(message: str) -> None:
    logging.getLogger("ratewatch").warning("ratewatch: %s", message)


def hook_failed(error: Exception) -> None:
    warn_once(f"a hook failed with {type(error).__name__}; the call went ahead")


def never_raises(hook: Callable[..., _Result]) -> Callable[..., _Result | None]:
    """A fault in a hook must not reach the application's call."""

    def guarded(*args: Any) -> _Result | None:
        try:
            return hook(*args)
        except Exception as error:
            hook_failed(error)
            return None

    return guarded
