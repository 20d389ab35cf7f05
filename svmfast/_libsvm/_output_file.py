"""Writing a file so that a failure or an interrupt leaves the old one as it was."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path

from svmfast._common._types import FileName

# Names for what is already open. If that is a file, replacing it would cut off its owner.
_STREAMS = ("/dev/stdout", "/dev/stderr", "/dev/fd/")


def check_writable(path: FileName) -> None:
    """Raise the error that `write_lines` would, before any work is spent on the lines."""
    target = Path(os.path.realpath(path))
    if _is_stream(path):
        return
    if target.is_dir():
        code = errno.EISDIR
    elif not target.parent.is_dir():
        code = errno.ENOENT
    elif not all(os.access(part, os.W_OK) for part in (target.parent, target) if part.exists()):
        code = errno.EACCES
    else:
        return
    raise OSError(code, os.strerror(code), os.fspath(path))


def write_lines(path: FileName, lines: Iterable[str]) -> None:
    """Write a draft beside `path`, then move it there. Pipes and devices are written directly."""
    if _is_stream(path):
        with open(path, "a", encoding="ascii", newline="\n") as file:
            file.writelines(line + "\n" for line in lines)
        return
    check_writable(path)
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".svmfast-{secrets.token_hex(8)}")
    try:
        with open(draft, "x", encoding="ascii", newline="\n") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.writelines(line + "\n" for line in lines)
        os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def _is_stream(path: FileName) -> bool:
    special = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    return special or os.fspath(path).startswith(_STREAMS)
