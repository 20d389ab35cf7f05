"""Writing a file so that a failure or an interrupt leaves the old one as it was."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path

from svmfast._types import FileName

# Names for what is already open. If that is a file, replacing it would cut off its owner.
_STREAMS = ("/dev/stdout", "/dev/stderr", "/dev/fd/")
_PRIVATE_MODE = 0o600
_DEFAULT_MODE = 0o666  # less the umask


def check_writable(path: FileName) -> None:
    """Raise the error that `write_lines` would, before any work is spent on the lines."""
    target = Path(os.path.realpath(path))
    if is_stream(path):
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
    """Write a draft beside `path`, then put it there. Pipes and devices are written directly.

    A file that is replaced keeps its owner, group, mode and links.
    """
    if is_stream(path):
        with open(path, "a", encoding="ascii", newline="\n") as file:
            file.writelines(line + "\n" for line in lines)
        return
    check_writable(path)
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".svmfast-{secrets.token_hex(8)}")
    try:
        is_new = not target.exists()
        draft.touch(_DEFAULT_MODE if is_new else _PRIVATE_MODE, exist_ok=False)
        with open(draft, "w", encoding="ascii", newline="\n") as file:
            file.writelines(line + "\n" for line in lines)
        if is_new or _copy_identity(target, draft):
            os.replace(draft, target)
        else:
            _overwrite(target, draft)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def is_stream(path: FileName) -> bool:
    special = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    return special or os.fspath(path).startswith(_STREAMS)


def _copy_identity(target: Path, draft: Path) -> bool:
    """Give the draft the target's owner, group, mode and access list, so that it can take the
    target's place. False if it cannot: hard links would be cut, and only root gives files away."""
    old = target.stat()
    new = draft.stat()
    if old.st_nlink > 1:
        return False
    if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
        try:
            os.chown(draft, old.st_uid, old.st_gid)
        except OSError:
            return False
    shutil.copystat(target, draft)
    os.utime(draft)
    return True


def _overwrite(target: Path, draft: Path) -> None:
    """Copy the draft into the target itself. A backup stays until the target is whole."""
    backup = draft.with_suffix(".old")
    backup.touch(_PRIVATE_MODE, exist_ok=False)
    try:
        shutil.copyfile(target, backup)
    except BaseException:
        backup.unlink()
        raise
    try:
        _copy_into(target, draft)
    except BaseException:
        _copy_into(target, backup)
        backup.unlink()
        raise
    backup.unlink()


def _copy_into(target: Path, source: Path) -> None:
    """The target is cut to length last, so that on a full disk its old content still fits."""
    with open(source, "rb") as content, open(target, "r+b") as file:
        shutil.copyfileobj(content, file)
        file.truncate()
