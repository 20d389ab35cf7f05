"""svm-scale's range file: the ranges that were seen, and the limits that they are scaled to."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from svmfast._io._header import number_or_nan
from svmfast._io._output_file import encoded, write_bytes
from svmfast._io._rows_text import rows_text
from svmfast._io._text import MAX_INT, comma_note, excerpt
from svmfast._io._text_file import TextFile, open_text
from svmfast._types import FileName, Floats, Indices

Interval = tuple[float, float]
_FEATURE_RULE = "a feature's line must be 'index min max', with finite numbers"


class Ranges(NamedTuple):
    limits: Interval  # of the scaled features
    indices: Indices  # rising
    minima: Floats
    maxima: Floats
    label_limits: Interval | None = None  # None if the labels stay as they are
    label_range: Interval = (0.0, 0.0)


def write_ranges(ranges: Ranges, path: FileName) -> None:
    lines = ["x", _line(ranges.limits)]
    if ranges.label_limits is not None:
        lines = ["y", _line(ranges.label_limits), _line(ranges.label_range), *lines]
    table = np.column_stack([ranges.indices, ranges.minima, ranges.maxima])
    write_bytes(path, itertools.chain(encoded(lines), rows_text(table, end_blank=False)))


def _line(interval: Interval) -> str:
    return "{:.17g} {:.17g}".format(*interval)


def read_ranges(path: FileName, n_threads: int) -> Ranges:
    with open_text(path) as file:
        label_limits = None
        label_range = 0.0, 0.0
        if file.peek_row() == "y":
            file.skip_line()
            label_limits = _interval(file, "the labels' limits")
            label_range = _interval(file, "the labels' range", may_be_a_point=True)
        if (row := _next_row(file)) != "x":
            raise file.error(f"expected the line 'x' of a range file; got {excerpt(row)}")
        limits = _interval(file, "the features' limits")
        rows = file.read_closing_rows(3, lambda row: _FEATURE_RULE + comma_note(row), n_threads)
    is_finite = np.isfinite(rows.leading).all(axis=1)
    rows.require(is_finite & (np.diff(rows.X.indptr) == 0), _FEATURE_RULE)
    indices, minima, maxima = rows.leading.T
    rows.require(
        (indices % 1 == 0) & (np.diff(indices, prepend=-1) > 0) & (indices <= MAX_INT),
        f"the indices must be integers from 0 to {MAX_INT}, each higher than the one before",
    )
    rows.require(minima <= maxima, "the feature's min is above its max")
    file.warn_if_unended("range")
    return Ranges(limits, indices.astype(np.int32), minima, maxima, label_limits, label_range)


def _next_row(file: TextFile) -> str:
    row = file.read_row()
    if row is None:
        raise file.error("the range file is empty or cut short")
    return row


def _interval(file: TextFile, name: str, may_be_a_point: bool = False) -> Interval:
    row = _next_row(file)
    numbers = list(map(number_or_nan, row.split()))
    if len(numbers) == 2 and all(map(math.isfinite, numbers)):
        low, high = numbers
        if low < high or (may_be_a_point and low == high):
            return low, high
    rule = f"{name} must be two finite numbers, the lower first"
    raise file.error(f"{rule}{comma_note(row)}; got {excerpt(row)}")
