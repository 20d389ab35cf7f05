"""Reading a file once, from its start: some lines as text, and then the rest as rows of numbers."""

import contextlib
import importlib
import os
import re
import sys
import warnings
import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from svmfast._io._compiled_text import parse_block
from svmfast._io._csr import CSR
from svmfast._io._text import MAX_INT, STANDARD_INPUT, at_line, excerpt, line_error
from svmfast._types import FileName, Floats, Indices

# A line must fit in memory whole. This is some ten million entries.
MAX_LINE_BYTES = 2**28
# Text that is read at once. It starts small, for small files, and ends within a last-level cache.
_FIRST_BLOCK_BYTES = 2**16
_BLOCK_BYTES = 2**22
# Text that a thread takes at once: some 50 microseconds of work.
_PIECE_BYTES = 2**15
# Arrays grow by this factor. Early in a file of known size they leap to the length that it suggests
# instead, but only so far at once, since the first rows may be unlike the rest.
_GROWTH = 1.25
_MAX_COPIED_SHARE = 0.25
_MAX_LEAP = 64
# Imported when needed, as Python can be built without the last two.
_DECOMPRESSORS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_BYTE_ORDER_MARK = "\ufeff".encode()
_LINE = re.compile(rb"([^\r\n]*)(?:\r\n?|\n)")

# By their numbers in parser.h. The first two are left to whoever knows what the rows should be.
_FAULTS = {
    3: f"an index is outside 0 to {MAX_INT}",
    4: "the indices are not sorted: each must be higher than the one before",
    5: "a value is NaN or infinite",
}


class Rows(NamedTuple):
    """Each row has some leading numbers, and then finite entries. Column j holds index j."""

    path: FileName
    leading: Floats
    X: CSR  # with any zeros that the file spells out
    line_numbers: Indices
    first_blank_line: int  # or 0

    def require(self, is_valid: Any, cause: str) -> None:
        """Raise for the first row that is not valid."""
        if not is_valid.all():
            raise line_error(self.path, self.line_numbers[np.argmin(is_valid)], cause)

    def require_entries(self, is_valid: Any, cause: str) -> None:
        """Raise for the first stored entry of X that is not valid."""
        if not is_valid.all():
            row = np.searchsorted(self.X.indptr, np.argmin(is_valid), "right") - 1
            raise line_error(self.path, self.line_numbers[row], cause)

    @property
    def is_labelled(self) -> bool:
        return bool(self.leading.shape[1])

    @property
    def y(self) -> Floats:
        """The labels of a data file that has them."""
        return self.leading[:, 0]


@contextlib.contextmanager
def open_text(path: FileName, may_be_compressed: bool = False) -> Iterator["TextFile"]:
    name = _DECOMPRESSORS.get(os.path.splitext(path)[1].lower()) if may_be_compressed else None
    if path is STANDARD_INPUT:
        if sys.stdin is None:
            raise ValueError("standard input is closed")
        yield TextFile(path, sys.stdin.buffer)
    elif name is None:
        with open(path, "rb") as file:
            yield TextFile(path, file, os.fstat(file.fileno()).st_size)
    else:
        module = importlib.import_module(name)
        with module.open(path, "rb") as file:
            try:
                yield TextFile(path, file)
            except (OSError, EOFError, zlib.error, getattr(module, "LZMAError", OSError)) as error:
                raise ValueError(f"{os.fspath(path)}: cannot be read: {error}") from None


class TextFile:
    """Errors name the line. `n_bytes` is the file's size, or 0 if that is not known."""

    def __init__(self, path: FileName, file: Any, n_bytes: int = 0) -> None:
        self.path = path
        self.n_lines = 0  # that have been read
        self._n_bytes = n_bytes
        self._is_unended = False  # whether the last line has been seen, and has no line break
        self._blocks = self._read_blocks(file)
        self._text = memoryview(b"")  # what is left of the block
        if self._has_text() and self._text[:3] == _BYTE_ORDER_MARK:
            self._text = self._text[3:]

    def peek(self) -> str | None:
        """The next line, or None at the end."""
        return _first_line(self._text)[0] if self._has_text() else None

    def skip_line(self) -> None:
        self._text = self._text[_first_line(self._text)[1] :]
        self.n_lines += 1

    def peek_row(self) -> str | None:
        """The next line that holds more than blanks and a comment. Those before it are read."""
        while (line := self.peek()) is not None and not _without_comment(line):
            self.skip_line()
        return None if line is None else _without_comment(line)

    def read_row(self) -> str | None:
        row = self.peek_row()
        if row is not None:
            self.skip_line()
        return row

    def error(self, cause: str) -> ValueError:
        """About the line that was read last."""
        return line_error(self.path, max(self.n_lines, 1), cause)

    def read_rows(
        self, n_leading: int, why_malformed: Callable[[str], str], n_threads: int
    ) -> Rows:
        """All the lines that are left. `why_malformed` gives the cause for a row that is none."""
        arrays = RowArrays(n_leading, self.n_lines)
        n_parsed = 0
        while self._has_text():
            n_parsed += len(self._text)
            arrays.share_read = n_parsed / max(self._n_bytes, n_parsed)
            fault, place = parse_block(self._text, arrays, _PIECE_BYTES, n_threads)
            self.n_lines = arrays.n_lines
            if fault:
                row = _without_comment(_first_line(self._text[place:])[0])
                raise self.error(f"{_FAULTS.get(fault) or why_malformed(row)} (in {excerpt(row)})")
            self._text = memoryview(b"")
        return arrays.finished(self.path)

    def read_closing_rows(
        self, n_leading: int, why_malformed: Callable[[str], str], n_threads: int
    ) -> Rows:
        """`read_rows` for a file that a program wrote, and so ended with a line break."""
        try:
            return self.read_rows(n_leading, why_malformed, n_threads)
        except ValueError as error:
            if self._is_unended:
                raise ValueError(f"{error}; the file looks cut short") from None
            raise

    def warn_if_unended(self, noun: str) -> None:
        """A line that is cut in or after a number still looks whole."""
        if self._is_unended:
            cause = f"there is no final line break, so the last {noun} may be cut short"
            message = at_line(self.path, self.n_lines, f"{cause}. If it is whole, add one.")
            warnings.warn(message, stacklevel=6)  # the caller of load_libsvm_model

    def _has_text(self) -> bool:
        if not self._text:
            self._text = next(self._blocks, self._text)
        return bool(self._text)

    def _read_blocks(self, file: Any) -> Iterator[memoryview]:
        """Whole lines, each block of which is valid until the next is asked for."""
        buffer = bytearray(_FIRST_BLOCK_BYTES)
        n_held = 0
        while n_read := file.readinto(memoryview(buffer)[n_held:]):
            n_held += n_read
            end = buffer.rfind(b"\n", 0, n_held) + 1
            # A CR in the last byte does not count, since an LF may yet follow it.
            end = max(end, buffer.rfind(b"\r", end, n_held - 1) + 1)
            if end:
                yield memoryview(buffer)[:end]
            rest = buffer[end:n_held]
            if len(rest) >= MAX_LINE_BYTES:
                cause = f"the line is longer than the limit of {MAX_LINE_BYTES // 2**20} MiB"
                raise line_error(self.path, self.n_lines + 1, cause)
            if n_held == len(buffer) and (n_held < _BLOCK_BYTES or not end):
                buffer = bytearray(min(2 * n_held, MAX_LINE_BYTES))
            n_held = len(rest)
            buffer[:n_held] = rest
        if n_held:
            self._is_unended = buffer[n_held - 1] != ord("\r")
            yield memoryview(buffer[:n_held] + b"\n")


def _first_line(text: memoryview) -> tuple[str, int]:
    """And its length with the line break. A byte that is not UTF-8 is harmless in a comment, and
    fails as a number anywhere else."""
    match = _LINE.match(text)
    assert match is not None
    return str(match[1], "utf-8", "replace"), match.end()


def _without_comment(line: str) -> str:
    return line.partition("#")[0].strip(" \t\v\f")


class RowArrays:
    """What `parse_block` fills. The arrays grow in place, so the data is never there twice."""

    def __init__(self, n_leading: int, n_lines: int) -> None:
        self.n_leading = n_leading
        self.n_lines = n_lines
        self.n_rows = 0
        self.n_entries = 0
        self.highest_index = 0
        self.first_blank_line = 0
        self.share_read = 1.0  # of the file, with the block at hand; 1 if that is not known
        self.leading = np.empty(0)
        self.row_starts = np.empty(0, np.int64)
        self.line_numbers = np.empty(0, np.int64)
        self.indices = np.empty(0, np.int32)
        self.values = np.empty(0)

    def reserve(self, n_rows: int, n_entries: int) -> None:
        self.leading = self._grown(self.leading, n_rows * self.n_leading + 1)
        self.row_starts = self._grown(self.row_starts, n_rows + 1)
        self.line_numbers = self._grown(self.line_numbers, n_rows)
        self.indices = self._grown(self.indices, n_entries)
        self.values = self._grown(self.values, n_entries)
        self.row_starts[0] = 0

    def _grown(self, array: Any, length: int) -> Any:
        """A new array's pages are first touched by the threads, and cost nothing if they never are.
        `resize` fills those that it adds with zeros, but needs no copy."""
        if length <= len(array):
            return array
        if self.share_read > _MAX_COPIED_SHARE:
            array.resize(int(_GROWTH * length), refcheck=False)
            return array
        grown = np.empty(int(_GROWTH * length / max(self.share_read, 1 / _MAX_LEAP)), array.dtype)
        grown[: len(array)] = array
        return grown

    def finished(self, path: FileName) -> Rows:
        self.reserve(self.n_rows, self.n_entries)
        self.leading.resize((self.n_rows, self.n_leading), refcheck=False)
        self.row_starts.resize(self.n_rows + 1, refcheck=False)
        self.line_numbers.resize(self.n_rows, refcheck=False)
        self.indices.resize(self.n_entries, refcheck=False)
        self.values.resize(self.n_entries, refcheck=False)
        X = CSR(self.values, self.indices, self.row_starts, self.highest_index + 1)
        return Rows(path, self.leading, X, self.line_numbers, self.first_blank_line)
