"""`svmfast run`: a script, a module or a string of code, run under the patch as Python runs it."""

import builtins
import os
import runpy
import sys
from importlib.machinery import BuiltinImporter, SourceFileLoader
from pathlib import Path
from types import ModuleType, TracebackType
from typing import NamedTuple, cast

import svmfast
from svmfast._cli._arguments import UsageError

_FLAGS = {"-m": "the name of a module", "-c": "a string of code"}


class Program(NamedTuple):
    argv: list[str]  # it opens with -m, -c or the script's name
    source: str | bytes  # the module's name, or the code


def program_of(words: list[str]) -> Program | None:
    """What the words after `run` name, if anything. All that follows is the program's own."""
    if not words:
        return None
    first, *rest = words
    if not first.startswith("-"):
        return Program(words, Path(first).read_bytes())
    flag = first[:2]
    if flag not in _FLAGS:
        return None
    if first != flag:  # as in -mpytest
        return Program([flag, *rest], first.removeprefix(flag))
    if not rest:
        raise UsageError(f"{flag} must be followed by {_FLAGS[flag]}")
    return Program([flag, *rest[1:]], rest[0])


def run_program(program: Program) -> int:
    """Run it, and return 1 if it raises.

    runpy's public functions would take the program's `__main__` away at its last line, while its
    threads and exit handlers may still need that to pickle.
    """
    svmfast.patch_sklearn()
    main = ModuleType("__main__")
    vars(main).update(__builtins__=builtins, __annotations__={}, __loader__=BuiltinImporter)
    name = program.argv[0]
    path = "<string>"
    if name == "-m":
        folder = os.getcwd()
    elif name == "-c":
        folder = ""
    else:
        path = os.path.abspath(name)
        folder = os.path.dirname(os.path.realpath(path))
        loader = SourceFileLoader("__main__", path)
        vars(main).update(__file__=path, __cached__=None, __loader__=loader)
    sys.argv = program.argv
    sys.modules["__main__"] = main
    if not sys.flags.safe_path:
        sys.path[0] = folder
    try:
        if name == "-m":  # the function that `python -m` calls
            runpy._run_module_as_main(program.source)  # type: ignore[attr-defined]
        else:
            exec(compile(program.source, path, "exec", dont_inherit=True), vars(main))
    except Exception as error:
        frames = cast(TracebackType, error.__traceback__).tb_next  # without this one
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        return 1
    return 0
