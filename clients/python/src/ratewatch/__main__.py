"""Runs a program as `python` would, with its HTTP calls watched."""

import os
import pkgutil
import runpy
import sys
from types import ModuleType

from . import instrument

_USAGE = """usage: python -m ratewatch SCRIPT [ARGUMENT...]
       python -m ratewatch -m MODULE [ARGUMENT...]

Runs the program, and reports its calls to rate-limited APIs to the ratewatch agent at RATEWATCH_URL.
RATEWATCH_CLIENT names the program, and RATEWATCH_PACE=1 paces its calls."""


def _fail(message: object) -> None:
    print(message, file=sys.stderr)
    sys.exit(2)


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[:1] in (["-h"], ["--help"]):
        print(_USAGE)
        return
    is_module = arguments[:1] == ["-m"]
    program = arguments[is_module:]
    if not program or program[0].startswith("-"):
        _fail(_USAGE)
    if not is_module and not os.path.exists(program[0]):
        _fail(f"ratewatch: there is no file {program[0]}; for a module, use: python -m ratewatch -m MODULE")
    try:
        instrument()
    except ValueError as error:
        _fail(error)
    sys.argv[:] = program
    # The program gets a `__main__` of its own, which stays in place for its threads and exit handlers.
    module = sys.modules["__main__"] = ModuleType("__main__")
    if is_module:
        runpy._run_module_as_main(program[0])  # type: ignore[attr-defined]
        return
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        sys.path[0] = os.path.dirname(os.path.realpath(program[0]))
    if pkgutil.get_importer(program[0]):  # A folder or a zip file.
        runpy.run_path(program[0], run_name="__main__")
        return
    module.__file__ = os.path.abspath(program[0])
    with open(module.__file__, "rb") as script:
        code = compile(script.read(), module.__file__, "exec")
    exec(code, vars(module))


if __name__ == "__main__":
    main()
