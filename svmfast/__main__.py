"""The `svmfast` command: what it prints, and how it ends."""

import contextlib
import gc
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from svmfast import __version__
from svmfast._cli._arguments import SYNTAX, UsageError, parse
from svmfast._cli._help import HELP
from svmfast._cli._script import program_of, run_program
from svmfast._io._text import excerpt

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
            program = program_of(words[1:]) if words[:1] == ["run"] else None
            lines = [] if program else _run(words, owns_process)
        sys.stdout.writelines(line + "\n" for line in lines)
        sys.stdout.flush()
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
        return run_program(program) if program else 0
    return 1


def _run(words: list[str], owns_process: bool) -> list[str]:
    if "--version" in words:
        return [f"svmfast {__version__}"]
    if words[:1] in (["--help"], ["-h"]):
        return [HELP]
    if not words or words[0] not in SYNTAX:
        got = excerpt(words[0]) if words else "nothing"
        raise UsageError(f"the command must be train, predict, grid or run; got {got}")
    command, *rest = words
    if "--help" in rest or rest == ["-h"]:
        return [SYNTAX[command].help]
    arguments = parse(SYNTAX[command], rest)
    module = import_module(f"svmfast._cli._{command}")  # only now, as it brings libraries
    if owns_process:
        gc.freeze()  # or collections, those at exit too, would go through all that the imports made
    lines: list[str] = getattr(module, command)(arguments)
    return lines


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    _complain(f"WARNING: {message}")


def _complain(message: str) -> None:
    print(" ".join(message.splitlines()).rstrip(), file=sys.stderr)


if __name__ == "__main__":
    sys.exit(main())
