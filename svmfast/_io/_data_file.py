"""Rows of `label index:value ...`, read by scikit-learn, with errors that name the line.

Column j always holds index j, so no file's content decides what its indices mean.
"""

import importlib
import os
import re
import warnings
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from svmfast._io._text import MAX_INT, excerpt
from svmfast._types import FileName, Floats, Table

# A byte that is not UTF-8 is harmless in a comment, and fails as a number anywhere else.
TEXT: dict[str, Any] = {"encoding": "utf-8-sig", "errors": "replace"}

# Imported when needed, as Python can be built without the last two.
_MODULES = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}


class DataRows(NamedTuple):
    path: FileName
    X: Table
    y: Floats
    line_numbers: list[int]
    labelled: bool = True  # or else y is 0

    def require(self, sound: Any, cause: str) -> None:
        """Raise for the first row that is not `sound`."""
        if not sound.all():
            raise line_error(self.path, self.line_numbers[np.argmin(sound)], cause)

    def require_entries(self, sound: Any, cause: str) -> None:
        """Raise for the first stored entry of X that is not `sound`."""
        if not sound.all():
            row = np.searchsorted(self.X.indptr, np.argmin(sound), "right") - 1
            raise line_error(self.path, self.line_numbers[row], cause)

    def serial_numbers(self, highest: int) -> Floats:
        """The sample numbers that open the rows of a precomputed kernel."""
        serials: Floats = self.X[:, :1].toarray().ravel()
        self.require(
            (serials >= 1) & (serials <= highest) & (serials % 1 == 0),
            f"a precomputed kernel's row must open with 0:<sample number from 1 to {highest}>",
        )
        return serials


def line_error(path: FileName, number: int, cause: str) -> ValueError:
    return ValueError(f"{os.fspath(path)}, line {number}: {cause}")


def read_data(path: FileName, needs_labels: bool = True) -> DataRows:
    """A data file with at least one row. Its rows all have a label, or none has."""
    module = importlib.import_module(_MODULES.get(os.path.splitext(path)[1], "io"))
    with module.open(path, "rt", **TEXT) as file:
        try:
            rows = read_rows(path, enumerate(file, 1), needs_labels)
        except (OSError, EOFError, zlib.error, getattr(module, "LZMAError", OSError)) as error:
            raise ValueError(f"{os.fspath(path)}: cannot be read: {error}") from None
    if not len(rows.y):
        raise ValueError(f"{os.fspath(path)}: the file is empty: it has no rows of data")
    return rows


def read_rows(
    path: FileName, lines: Iterable[tuple[int, str]], needs_labels: bool = True
) -> DataRows:
    """Numbered lines as rows whose values are finite."""
    from sklearn.datasets import load_svmlight_file  # here, so that estimators are spared it

    feed = _Feed(lines, needs_labels)
    try:
        X, y = load_svmlight_file(feed, zero_based=True)
    except (ValueError, OverflowError) as error:
        raise line_error(path, feed.numbers[-1], _cause(feed, error)) from None
    rows = DataRows(path, sp.csr_array(X), y, feed.numbers, feed.labelled)
    rows.require_entries(np.isfinite(X.data), "a value is NaN or infinite")
    if feed.first_blank and not feed.labelled:
        advice = "Delete it, or write a row of zeros as 1:0"
        if feed.first_blank < feed.numbers[-1]:  # a guess could shift the later predictions
            cause = f"among rows without labels, a blank line may or may not be a row. {advice}"
            raise line_error(path, feed.first_blank, cause)
        cause = f"a blank line after the last row gives no prediction. {advice}"
        warnings.warn(str(line_error(path, feed.first_blank, cause)), stacklevel=1)
    return rows


class _Feed:
    """A binary file for the reader, which notes the line that each row came from."""

    def __init__(self, lines: Iterable[tuple[int, str]], needs_labels: bool) -> None:
        self._lines = lines
        self._needs_labels = needs_labels
        self.line = ""
        self.labelled = True
        self.first_blank = 0
        self.numbers: list[int] = []

    def __iter__(self) -> Iterator[bytes]:
        for number, line in self._lines:
            self.line = line.partition("#")[0].strip()
            if self.line:
                row = _unpadded(self.line)
                if not (self.numbers or self._needs_labels):
                    self.labelled = not _lacks_label(row)
                self.numbers.append(number)
                yield (row if self.labelled else f"0 {row}").encode() + b"\n"
            elif not self.first_blank and "#" not in line:
                self.first_blank = number

    def read(self) -> bytes:
        return b"".join(self)


def _lacks_label(row: str) -> bool:
    return bool(re.match(r"(\d+|qid):", row))


def _unpadded(line: str) -> str:
    """Columns of fixed width put blanks beside a colon, as in `2: .50`."""
    if ": " in line or " :" in line or "\t" in line:
        return ":".join(map(str.strip, line.split(":")))
    return line


def _cause(feed: _Feed, error: Exception) -> str:
    """Why the reader refused its last line."""
    line = feed.line
    if isinstance(error, OverflowError) or "Invalid index" in str(error):
        cause = f"an index is outside 0 to {MAX_INT}"
    elif "sorted" in str(error):
        cause = "the indices are not sorted: each must be higher than the one before"
    elif "\0" in line:
        cause = "this is not UTF-8 or ASCII text"
    elif feed.labelled and _lacks_label(_unpadded(line)):
        cause = "the row has no label"
    elif not (feed.labelled or _lacks_label(_unpadded(line))):
        cause = "the first row has no label, so each row must open with index:value"
    elif ":" not in line and re.search(r"[,;]|\S\s+\S", line):
        cause = "this looks like CSV or a plain table, but rows must be 'label index:value ...'"
    elif re.search(r":\s*[-+]?\d*,\d+(?![\d:])", line):
        cause = "a number has a decimal comma, and needs a point"
    elif re.match(r"[-+]?\d+,\d+\s", line):
        cause = "the label has a comma: a row takes one label, with a decimal point if any"
    else:
        cause = "expected a number, then index:value pairs with spaces between them"
    return f"{cause} (in {excerpt(line)})"
