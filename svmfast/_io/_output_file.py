"""Writing a file so that a failure or an interrupt leaves the old one as it was."""

import contextlib
import errno
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from svmfast._io._text import STANDARD_OUTPUT
from svmfast._types import FileName

# Names for what is already open. If that is a file, replacing it would cut off its owner.
_STREAMS = ("/dev/stdout", "/dev/stderr", "/dev/fd/")
_DRAFT_PREFIX = ".svmfast-"
_PRIVATE_MODE = 0o600
_DEFAULT_MODE = 0o666  # less the umask


def check_writable(path: FileName) -> None:
    """Raise the error that `writing` would, before any work is spent on the content."""
    if is_stream(path):
        return
    target = os.path.realpath(path)
    folder = os.path.dirname(target)
    if os.path.isdir(target):
        code = errno.EISDIR
    elif not os.path.isdir(folder):
        code = errno.ENOENT
    elif not all(os.access(part, os.W_OK) for part in (folder, target) if os.path.exists(part)):
        code = errno.EACCES
    else:
        return
    raise OSError(code, os.strerror(code), os.fspath(path))


def encoded(lines: Iterable[str]) -> Iterator[bytes]:
    return (line.encode("ascii") + b"\n" for line in lines)


def write_bytes(path: FileName, parts: Iterable[bytes]) -> None:
    with writing(path) as file:
        file.writelines(parts)


@contextlib.contextmanager
def writing(path: FileName) -> Iterator[BinaryIO]:
    """A draft beside `path`, which is put there if all goes well. Pipes and devices are written
    directly. A file that is replaced keeps its owner, group, mode and links."""
    check_writable(path)
    try:
        if path is STANDARD_OUTPUT:
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        else:
            with open(path, "ab") if is_stream(path) else _draft_for(path) as file:
                yield file
    except OSError as error:
        if error.filename is None or _DRAFT_PREFIX in os.fspath(error.filename):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise


def is_stream(path: FileName) -> bool:
    special = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    return path is STANDARD_OUTPUT or special or os.fspath(path).startswith(_STREAMS)


@contextlib.contextmanager
def _draft_for(path: FileName) -> Iterator[BinaryIO]:
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), _DRAFT_PREFIX + os.urandom(8).hex())
    try:
        is_new = not os.path.exists(target)
        with _created(draft, _DEFAULT_MODE if is_new else _PRIVATE_MODE) as file:
            yield file
        if is_new or _copy_identity(target, draft):
            os.replace(draft, target)
        else:
            _overwrite(target, draft)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(draft)


def _created(path: str, mode: int) -> BinaryIO:
    return open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode))


def _copy_identity(target: str, draft: str) -> bool:
    """Give the draft the target's owner, group, mode and access list, so that it can take the
    target's place. False if it cannot: hard links would be cut, and only root gives files away."""
    old = os.stat(target)
    new = os.stat(draft)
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


def _overwrite(target: str, draft: str) -> None:
    """Copy the draft into the target itself. A backup stays until the target is whole."""
    backup = draft + ".old"
    _created(backup, _PRIVATE_MODE).close()
    try:
        shutil.copyfile(target, backup)
    except BaseException:
        os.unlink(backup)
        raise
    try:
        _copy_into(target, draft)
    except BaseException:
        _copy_into(target, backup)
        os.unlink(backup)
        raise
    os.unlink(backup)


def _copy_into(target: str, source: str) -> None:
    """The target is cut to length last, so that on a full disk its old content still fits."""
    with open(source, "rb") as content, open(target, "r+b") as file:
        shutil.copyfileobj(content, file)
        file.truncate()
