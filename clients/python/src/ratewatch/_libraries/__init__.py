"""Hooks each HTTP library when the program imports it. The hooks do nothing for a call that is not watched."""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

from .._log import warn_once
from . import aiohttp, httpx, urllib3

# `requests` and botocore send through urllib3.
_unhooked: dict[str, Callable[[ModuleType], None]] = {
    "httpx": httpx.hook,
    "httpx2": httpx.hook,
    "urllib3": urllib3.hook,
    "aiohttp": aiohttp.hook,
}


def hook_all() -> None:
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
    for name in list(_unhooked):
        if module := sys.modules.get(name):
            _hook(module)


def _hook(module: ModuleType) -> None:
    if hook := _unhooked.pop(module.__name__, None):
        try:
            hook(module)
        except Exception:
            warn_once(f"this version of {module.__name__} cannot be watched; its calls go ahead unseen")


class _Finder:
    """Leaves finding and loading to the others, and only hooks a library once it has loaded."""

    _finding: frozenset[str] = frozenset()

    @classmethod
    def find_spec(cls, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        # A tracer's finder may in turn ask all the others, this one included.
        if name not in _unhooked or name in cls._finding:
            return None
        cls._finding |= {name}
        try:
            finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        finally:
            cls._finding -= {name}
        if spec and spec.loader and hasattr(spec.loader, "__dict__"):
            load = spec.loader.exec_module

            def load_and_hook(module: ModuleType) -> None:
                load(module)
                _hook(module)

            spec.loader.exec_module = load_and_hook  # type: ignore[method-assign]
        return spec
