"""Files of `label index:value ...` rows, with errors that name the line.

Column j always holds index j, so no file's content decides what its indices mean.
"""

import array
import importlib
import os
import warnings
import zlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from svmfast._io._parser import has_label, parse_rows
from svmfast._io._text import ENCODING, ENCODING_ERRORS, MAX_INT, at_line, excerpt, line_error
from svmfast._types import FileName, Floats, Indices, Table

# Imported when needed, as Python can be built without the last two.
_DECOMPRESSORS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
# Text that is parsed at once. Its words take ten times as much memory, and still fit a cache.
_BATCH_CHARACTERS = 2**16


class DataRows(NamedTuple):
    path: FileName
    X: Table  # CSR, with any zeros that the file spells out
    y: Floats
    line_numbers: Indices
    labelled: bool  # or else y is 0

    def require(self, is_valid: Any, cause: str) -> None:
        """Raise for the first row that is not valid."""
        if not is_valid.all():
            raise line_error(self.path, self.line_numbers[np.argmin(is_valid)], cause)

    def require_entries(self, is_valid: Any, cause: str) -> None:
        """Raise for the first stored entry of X that is not valid."""
        if not is_valid.all():
            row = np.searchsorted(self.X.indptr, np.argmin(is_valid), "right") - 1
            raise line_error(self.path, self.line_numbers[row], cause)

    def serial_numbers(self, highest: int) -> Floats:
        """The sample numbers that open the rows of a precomputed kernel."""
        serials: Floats = self.X[:, :1].toarray().ravel()
        self.require(
            (serials >= 1) & (serials <= highest) & (serials % 1 == 0),
            f"a precomputed kernel's row must open with 0:<sample number from 1 to {highest}>",
        )
        return serials


def read_data(path: FileName, needs_labels: bool = True) -> DataRows:
    """A data file with at least one row. Its rows all have a label, or none has."""
    module = importlib.import_module(_DECOMPRESSORS.get(os.path.splitext(path)[1], "io"))
    with module.open(path, "rt", encoding=ENCODING, errors=ENCODING_ERRORS) as file:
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
    builder = _RowBuilder(path, needs_labels)
    first_blank = None
    for number, line in lines:
        row = line.partition("#")[0].strip()
        if row:
            builder.add(number, row)
        elif first_blank is None and "#" not in line:
            first_blank = number
    rows = builder.finish()
    rows.require_entries(np.isfinite(rows.X.data), "a value is NaN or infinite")
    if first_blank is not None and not rows.labelled:
        _report_blank_line(rows, first_blank)
    return rows


def _report_blank_line(rows: DataRows, number: int) -> None:
    """Without labels it may be a row of zeros, and a guess could shift the later predictions."""
    advice = "Delete it, or write a row of zeros as 1:0"
    if number < rows.line_numbers[-1]:
        cause = f"among rows without labels, a blank line may or may not be a row. {advice}"
        raise line_error(rows.path, number, cause)
    cause = f"a blank line after the last row gives no prediction. {advice}"
    warnings.warn(at_line(rows.path, number, cause), stacklevel=1)


class _RowBuilder:
    """Parses rows a batch at a time. Its arrays grow in place, so the data is never there twice."""

    def __init__(self, path: FileName, needs_labels: bool) -> None:
        self._path = path
        self._needs_labels = needs_labels
        self._labelled = True
        self._batch: list[str] = []
        self._batch_characters = 0
        self._line_numbers = array.array("q")
        self._labels = array.array("d")
        self._lengths = array.array("q")
        self._indices = array.array("i")
        self._values = array.array("d")

    def add(self, number: int, row: str) -> None:
        if not self._line_numbers:
            self._labelled = self._needs_labels or has_label(row)
        self._line_numbers.append(number)
        self._batch.append(row)
        self._batch_characters += len(row)
        if self._batch_characters >= _BATCH_CHARACTERS:
            self._parse_batch()

    def finish(self) -> DataRows:
        self._parse_batch()
        indices = np.asarray(self._indices)
        starts = np.append(0, np.cumsum(self._lengths))
        if starts[-1] <= MAX_INT:  # or SciPy would widen the indices to match
            starts = starts.astype(np.int32)
        shape = len(self._labels), int(indices.max(initial=0)) + 1
        X = sp.csr_array((np.asarray(self._values), indices, starts), shape)
        y = np.asarray(self._labels)
        return DataRows(self._path, X, y, np.asarray(self._line_numbers), self._labelled)

    def _parse_batch(self) -> None:
        try:
            parsed = parse_rows(self._batch, self._labelled)
        except ValueError:
            self._raise_for_first_bad_row()
            raise
        self._labels.frombytes(parsed.labels.tobytes())
        self._lengths.frombytes(parsed.lengths.tobytes())
        self._indices.frombytes(parsed.indices.tobytes())
        self._values.frombytes(parsed.values.tobytes())
        self._batch = []
        self._batch_characters = 0

    def _raise_for_first_bad_row(self) -> None:
        numbers = self._line_numbers[len(self._labels) :]
        for number, row in zip(numbers, self._batch, strict=True):
            try:
                parse_rows([row], self._labelled)
            except ValueError as error:
                raise line_error(self._path, number, f"{error} (in {excerpt(row)})") from None
