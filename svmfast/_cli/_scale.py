"""`svmfast scale`: the job of LIBSVM's svm-scale. Its arithmetic is done in the same order, so that
the same digits come out."""

import re
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from svmfast._cli._arguments import Arguments, UsageError
from svmfast._cli._overwrite import RANGE_FILE, check_target
from svmfast._io._csr import CSR
from svmfast._io._data_file import read_data
from svmfast._io._output_file import write_bytes
from svmfast._io._range_file import Interval, Ranges, read_ranges, write_ranges
from svmfast._io._rows_text import BRIEF, rows_text
from svmfast._io._text import STANDARD_OUTPUT
from svmfast._io._text_file import Rows
from svmfast._parallel._pieces import pieces
from svmfast._parallel._threads import thread_count
from svmfast._types import Floats, Indices

# Entries that are scaled at once. The output may have far more of them than the input.
_PIECE_ENTRIES = 2**17
_N_NAMED = 5  # indices that a warning lists


def scale(arguments: Arguments) -> list[str]:
    (data_path,) = arguments.files
    _check_options(arguments)
    if arguments.save is not None:
        check_target(arguments.save, [data_path], RANGE_FILE)
    n_threads = thread_count(arguments.n_threads)
    restored = None if arguments.restore is None else read_ranges(arguments.restore, n_threads)
    data = read_data(data_path, n_threads, needs_labels=False)
    columns = _Columns(data.X)
    ranges = _ranges_of(data, columns, arguments)
    if restored is not None:
        _warn_of_unseen(np.setdiff1d(ranges.indices, restored.indices, True), arguments)
        if restored.label_limits is None:  # as in svm-scale, -y then takes this file's range
            restored = restored._replace(
                label_limits=ranges.label_limits, label_range=ranges.label_range
            )
        ranges = restored
    scaler = _Scaler(data, columns, ranges)
    try:
        write_bytes(STANDARD_OUTPUT, scaler.text())
    except BrokenPipeError:  # as after `| head`, which is no failure
        _save(ranges, arguments)
        raise
    _save(ranges, arguments)
    if scaler.n_written > data.X.nnz:
        warnings.warn(
            f"scaling has raised the number of nonzeros from {data.X.nnz} to {scaler.n_written}. "
            "If the values are sparse and not negative, use -l 0 rather than the default -l -1",
            stacklevel=1,
        )
    return []


def _check_options(arguments: Arguments) -> None:
    if not arguments.lower < arguments.upper:
        raise UsageError(f"-l must be below -u; got {arguments.lower:g} and {arguments.upper:g}")
    if arguments.label_limits and not arguments.label_limits[0] < arguments.label_limits[1]:
        raise UsageError("-y must have the lower limit first, and then a higher one")
    if arguments.save is not None and arguments.restore is not None:
        raise UsageError("-s and -r cannot go together")
    if arguments.save is STANDARD_OUTPUT:
        raise UsageError("-s needs a file, since the scaled rows go to standard output")


def _save(ranges: Ranges, arguments: Arguments) -> None:
    if arguments.save is not None:
        write_ranges(ranges, arguments.save)


class _Columns:
    """The range of some rising `indices`, among which are all that X has. `places` says which of
    them each entry has. Entries that are left out count as 0."""

    def __init__(self, X: CSR) -> None:
        if X.shape[1] <= X.nnz:
            self.indices = np.arange(X.shape[1])
            self.places = X.indices
        else:  # memory must not follow the highest index
            self.indices, self.places = np.unique(X.indices, return_inverse=True)
        self.counts = np.bincount(self.places, minlength=len(self.indices))
        is_full = self.counts == X.shape[0]
        self.minima = np.where(is_full, np.inf, 0.0)
        self.maxima = np.where(is_full, -np.inf, 0.0)
        np.minimum.at(self.minima, self.places, X.data)
        np.maximum.at(self.maxima, self.places, X.data)


def _ranges_of(data: Rows, columns: _Columns, arguments: Arguments) -> Ranges:
    """Constant columns have none."""
    varies = columns.minima != columns.maxima
    limits = arguments.lower, arguments.upper
    ranges = Ranges(limits, columns.indices[varies], columns.minima[varies], columns.maxima[varies])
    if arguments.label_limits is None:
        return ranges
    if not data.is_labelled:
        raise ValueError(f"{data.path}: -y scales the labels, and the rows have none")
    label_range = float(data.y.min()), float(data.y.max())
    return ranges._replace(label_limits=arguments.label_limits, label_range=label_range)


def _warn_of_unseen(indices: Indices, arguments: Arguments) -> None:
    if len(indices):
        named = ", ".join(map(str, indices[:_N_NAMED].tolist()))
        more = f" and {len(indices) - _N_NAMED} more" if len(indices) > _N_NAMED else ""
        warnings.warn(
            f"{arguments.restore} has no range for index {named}{more} of {arguments.files[0]}, "
            "so those features are scaled to 0",
            stacklevel=1,
        )


def _scaled(values: Any, low: Any, high: Any, limits: Interval) -> Floats:
    """The ends of a range go to the limits exactly."""
    lower, upper = limits
    with np.errstate(all="ignore"):
        between = lower + (upper - lower) * (values - low) / (high - low)
    return np.where(values == low, lower, np.where(values == high, upper, between))


class _Scaler:
    """All that can fail is done at once, before any output."""

    def __init__(self, data: Rows, columns: _Columns, ranges: Ranges) -> None:
        self.n_written = 0
        self._labels = data.leading
        if ranges.label_limits is not None:
            data.require(np.isfinite(data.leading).all(axis=1), "the label is NaN or infinite")
            self._labels = _scaled(data.leading, *ranges.label_range, ranges.label_limits)
            data.require(np.isfinite(self._labels).all(axis=1), "the scaled label is not finite")

        varies = ranges.minima != ranges.maxima
        indices = ranges.indices[varies]
        minima = ranges.minima[varies]
        maxima = ranges.maxima[varies]
        found = np.searchsorted(indices, columns.indices)
        has_range = np.append(indices, -1)[found] == columns.indices
        X = data.X
        values = np.zeros(X.nnz)
        for part in pieces(X.nnz, _PIECE_ENTRIES):
            is_kept = has_range[columns.places[part]]
            places = found[columns.places[part][is_kept]]
            scaled = _scaled(X.data[part][is_kept], minima[places], maxima[places], ranges.limits)
            values[part][is_kept] = scaled
        data.require_entries(np.isfinite(values), "a scaled value is not finite")
        self._stored = CSR(values, X.indices, X.indptr, X.shape[1])

        zeros = _scaled(0.0, minima, maxima, ranges.limits)
        n_stored = np.bincount(found[has_range], columns.counts[has_range], len(indices))
        is_filled = (zeros != 0) & (n_stored < X.shape[0])
        self._filled_indices = indices[is_filled].astype(np.int32)
        self._filled_values = zeros[is_filled]
        if not np.isfinite(self._filled_values).all():
            raise ValueError(f"{data.path}: a value of 0, once scaled, is not finite")

    def text(self) -> Iterator[bytes]:
        n_rows = len(self._labels)
        row_length = 1 + self._stored.nnz / n_rows + len(self._filled_indices)
        for rows in pieces(n_rows, _PIECE_ENTRIES / row_length):
            entries = self._with_filled(self._stored[rows]).without_zeros()
            self.n_written += entries.nnz
            for block in rows_text(self._labels[rows], entries, entry_precision=BRIEF):
                # Without a label, a row of zeros would be a blank line.
                yield block if self._labels.size else re.sub(rb"(?m)^\n", b"1:0 \n", block)

    def _with_filled(self, stored: CSR) -> CSR:
        """With the entries that were left out as 0, and no longer are."""
        if not len(self._filled_indices):
            return stored
        n_rows = stored.shape[0]
        row_keys = np.arange(n_rows + 1) << 32  # an entry's key is that plus its index
        keys = np.concatenate(
            [
                np.repeat(row_keys[:-1], np.diff(stored.indptr)) + stored.indices,
                (row_keys[:-1, None] + self._filled_indices).ravel(),
            ]
        )
        values = np.concatenate([stored.data, np.tile(self._filled_values, n_rows)])
        keys, firsts = np.unique(keys, return_index=True)
        width = max(stored.shape[1], int(self._filled_indices[-1]) + 1)
        return CSR(values[firsts], keys.astype(np.int32), np.searchsorted(keys, row_keys), width)
