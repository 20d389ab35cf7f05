"""The `svmfast` command: what it prints, and how it ends."""

import contextlib
import gc
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType
from typing import Any, TextIO

from svmfast import __version__
from svmfast._cli._arguments import SYNTAX, UsageError, parse
from svmfast._cli._help import HELP
from svmfast._io._text import STANDARD_OUTPUT, excerpt

# What a shell reports for a command that SIGINT or SIGPIPE ended.
_INTERRUPTED = 130
_PIPE_CLOSED = 141


def main(words: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. A failure is one line on standard error."""
    owns_process = words is None
    words = list(sys.argv[1:] if words is None else words)
    name = f"svmfast {words[0]}" if words and words[0] in SYNTAX else "svmfast"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = _show_warning
            program = None
            if words[:1] == ["run"]:
                from svmfast._cli import _script

                program = _script.program_of(words[1:])
            if program is None:
                _run(words, owns_process)
    except KeyboardInterrupt:
        _complain(f"{name}: interrupted")
        return _INTERRUPTED
    except BrokenPipeError:
        with contextlib.suppress(OSError):  # or Python would try to flush it again at exit
            sys.stdout.close()
        return _PIPE_CLOSED
    except UsageError as error:
        _complain(f"{name}: {error}. See '{name} --help'.")
    except OSError as error:
        place = "" if error.filename is None else f"{os.fspath(error.filename)}: "
        _complain(f"{name}: {place}{error.strerror or error}")
    except MemoryError as error:
        _complain(f"{name}: out of memory. {error}")
    except ValueError as error:
        _complain(f"{name}: {error}")
    else:
        return 0 if program is None else _script.run_program(program)
    return 1


def _run(words: list[str], owns_process: bool) -> None:
    if "--version" in words:
        return _print([f"svmfast {__version__}"], sys.stdout)
    if words[:1] in (["--help"], ["-h"]):
        return _print([HELP], sys.stdout)
    if not words or words[0] not in SYNTAX:
        got = excerpt(words[0]) if words else "nothing"
        raise UsageError(f"the command must be one of {', '.join(SYNTAX)}; got {got}")
    command, *rest = words
    if "--help" in rest or rest == ["-h"]:
        return _print([SYNTAX[command].help], sys.stdout)
    arguments = parse(SYNTAX[command], rest)
    name = f"svmfast._cli._{command}"
    module = _imported_for_process(name) if owns_process else import_module(name)
    lines = getattr(module, command)(arguments)
    return _print(lines, sys.stderr if arguments.count(STANDARD_OUTPUT) else sys.stdout)


def _imported_for_process(name: str) -> ModuleType:
    """A command's module, where no other code will run in this process."""
    # The commands use BLAS on one thread. OpenBLAS's others would spin beside ours as they start.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # Collections, those at exit too, would go through all that the imports make.
    gc.disable()
    module = import_module(name)
    gc.freeze()
    gc.enable()
    return module


def _print(lines: list[str], stream: TextIO) -> None:
    stream.writelines(line + "\n" for line in lines)
    stream.flush()


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    _complain(f"WARNING: {message}")


def _complain(message: str) -> None:
    print(" ".join(message.splitlines()).rstrip(), file=sys.stderr)


if __name__ == "__main__":
    sys.exit(main())
