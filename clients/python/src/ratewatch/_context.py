"""Which options apply to the call that is being made. From weakest: environment, `instrument`, `watch`, `scope`."""

from contextvars import ContextVar
from typing import Any, NamedTuple

from ._options import Layer, Options, resolve


class Choice(NamedTuple):
    """What one call of `instrument` or `watch` found and was given."""

    environment: Layer
    arguments: Layer


# Set once the whole process is watched.
instrumented: Choice | None = None
# Set while a watched object is sending.
watched: ContextVar[Choice | None] = ContextVar("ratewatch.watched", default=None)
# The host that an outer library is calling, so that a library which it sends through does not count the call again.
outer_host: ContextVar[str | None] = ContextVar("ratewatch.outer_host", default=None)
# For each open scope, outermost first, its options joined with those of the scopes around it.
_scopes: ContextVar[tuple[Layer, ...]] = ContextVar("ratewatch.scopes", default=((),))


def current_options(watch: Choice | None) -> Options | None:
    """None if this call is not watched."""
    choice = watch or instrumented
    if choice is None:
        return None
    inherited = instrumented.arguments if watch and instrumented else ()
    return resolve(choice.environment + inherited + choice.arguments + _scopes.get()[-1])


class Scope:
    """It holds no state of its own, so several threads and tasks can be inside one at once."""

    def __init__(self, layer: Layer) -> None:
        self._layer = layer

    def __enter__(self) -> None:
        scopes = _scopes.get()
        _scopes.set((*scopes, scopes[-1] + self._layer))

    def __exit__(self, *_: Any) -> None:
        _scopes.set(_scopes.get()[:-1] or ((),))
