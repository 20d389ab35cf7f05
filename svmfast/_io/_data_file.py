"""Files of `label index:value ...` rows, with errors that name the line.

Column j always holds index j, so no file's content decides what its indices mean.
"""

import functools
import os
import re
import warnings

import numpy as np

from svmfast._io._csr import CSR
from svmfast._io._text import at_line, line_error
from svmfast._io._text_file import Rows, TextFile, open_text
from svmfast._types import FileName, Floats


def read_data(path: FileName, n_threads: int, needs_labels: bool = True) -> Rows:
    """A data file with at least one row. Its rows all have a label, or none has."""
    with open_text(path, may_be_compressed=True) as file:
        first_blank = 0 if needs_labels else _skip_to_first_row(file)
        is_labelled = needs_labels or _has_label(file.peek_row() or "")
        why = functools.partial(why_malformed, is_labelled=is_labelled)
        rows = file.read_rows(int(is_labelled), why, n_threads)
    if not len(rows.line_numbers):
        raise ValueError(f"{os.fspath(path)}: the file is empty: it has no rows of data")
    first_blank = first_blank or rows.first_blank_line
    if first_blank and not is_labelled:
        _report_blank_line(rows, first_blank)
    return rows


def serial_numbers(rows: Rows, highest: int) -> Floats:
    """The sample numbers that open the rows of a precomputed kernel."""
    serials = rows.X.with_width(1).toarray().ravel()
    rows.require(
        (serials >= 1) & (serials <= highest) & (serials % 1 == 0),
        f"a precomputed kernel's row must open with 0:<sample number from 1 to {highest}>",
    )
    return serials


def renumber_from_index_one(rows: Rows) -> CSR:
    """X as LIBLINEAR numbers it: column 0 is index 1. It takes over the arrays of `rows.X`."""
    X = rows.X
    if not X.indices.all():
        rows.require_entries(
            X.indices > 0,
            "index 0 is used, but LIBLINEAR's models count from 1. Write the file so, as "
            "dump_svmlight_file does with zero_based=False",
        )
    X.indices -= 1
    return CSR(X.data, X.indices, X.indptr, max(X.shape[1] - 1, 1))


def _skip_to_first_row(file: TextFile) -> int:
    """Returns the number of the first blank line on the way, or 0."""
    while (line := file.peek()) is not None and line.lstrip().startswith("#"):
        file.skip_line()
    n_comments = file.n_lines
    file.peek_row()
    return n_comments + 1 if file.n_lines > n_comments else 0


def _report_blank_line(rows: Rows, number: int) -> None:
    """Without labels it may be a row of zeros, and a guess could shift the later predictions."""
    advice = "Delete it, or write a row of zeros as 1:0"
    if number < np.max(rows.line_numbers):
        cause = f"among rows without labels, a blank line may or may not be a row. {advice}"
        raise line_error(rows.path, number, cause)
    cause = f"a blank line after the last row gives no prediction. {advice}"
    warnings.warn(at_line(rows.path, number, cause), stacklevel=1)


def _has_label(row: str) -> bool:
    return not re.match(r"(\+?\d+|qid)\s*:", row)


def why_malformed(row: str, is_labelled: bool = True) -> str:
    row = row[:10_000]  # enough to tell
    if "\0" in row or row.startswith("\ufffd"):
        return "this is not UTF-8 or ASCII text"
    if is_labelled and not _has_label(row):
        return "the row has no label"
    if not is_labelled and _has_label(row):
        return "the first row has no label, so each row must open with index:value"
    if ":" not in row and re.search(r"[,;]|\S\s+\S", row):
        return "this looks like CSV or a plain table, but rows must be 'label index:value ...'"
    if re.search(r":\s*[-+]?\d*,\d+(?![\d:])", row):
        return "a number has a decimal comma, and needs a point"
    if re.match(r"[-+]?\d+,\d+\s", row):
        return "the label has a comma: a row takes one label, with a decimal point if any"
    if re.search(r"""["']|[,;]\s*\d+:""", row):
        return "entries are parted by blanks, with no commas, semicolons or quotes"
    if odd := re.search(r"[^\t -~]", row):
        return f"the character {odd[0]!a} is neither a plain blank nor part of a number"
    return "expected a number, then index:value pairs with spaces between them"
