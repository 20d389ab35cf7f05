"""Rows of `label index:value ...` as numbers, or the reason why a row is not such a row."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from svmfast._io._text import MAX_INT
from svmfast._types import Floats, Indices

_MALFORMED = "expected a number, then index:value pairs with spaces between them"
_OUT_OF_RANGE = f"an index is outside 0 to {MAX_INT}"


class ParsedRows(NamedTuple):
    labels: Floats
    lengths: Indices  # each row's number of entries
    indices: Indices
    values: Floats


def parse_rows(rows: Sequence[str], labelled: bool) -> ParsedRows:
    """The rows are not blank, and have no comments. Without labels, they get the label 0.

    The ValueError for a single row says what is wrong with it.
    """
    try:
        parsed = _numbers(rows, labelled)
    except OverflowError:
        raise ValueError(_OUT_OF_RANGE) from None
    except ValueError:
        raise ValueError(_why_malformed(rows[0], labelled)) from None
    if ((parsed.indices < 0) | (parsed.indices > MAX_INT)).any():
        raise ValueError(_OUT_OF_RANGE)
    row_of_entry = np.repeat(np.arange(len(rows)), parsed.lengths)
    in_same_row = np.diff(row_of_entry) == 0
    if (np.diff(parsed.indices)[in_same_row] <= 0).any():
        raise ValueError("the indices are not sorted: each must be higher than the one before")
    return parsed._replace(indices=parsed.indices.astype(np.int32))


def _numbers(rows: Sequence[str], labelled: bool) -> ParsedRows:
    """A colon is made a word of its own, so an entry is three words, with or without blanks beside
    its colon. As bytes, only ASCII digits and blanks count as such."""
    labels = []
    lengths = []
    entries = []
    for row in rows:
        words = row.encode().replace(b":", b" : ").split()
        labels.append(words.pop(0) if labelled else b"0")
        if words[:2] == [b"qid", b":"] and len(words) > 2:  # SVMlight's query, which is ignored
            del words[:3]
        if len(words) % 3:
            raise ValueError(_MALFORMED)
        lengths.append(len(words) // 3)
        entries += words
    n_entries = len(entries) // 3
    if entries[1::3].count(b":") != n_entries:
        raise ValueError(_MALFORMED)
    return ParsedRows(
        labels=np.fromiter(map(float, labels), np.float64, len(rows)),
        lengths=np.array(lengths, np.int64),
        indices=np.fromiter(map(int, entries[0::3]), np.int64, n_entries),
        values=np.fromiter(map(float, entries[2::3]), np.float64, n_entries),
    )


def has_label(row: str) -> bool:
    return not re.match(r"(\d+|qid)\s*:", row)


def _why_malformed(row: str, labelled: bool) -> str:
    if "\0" in row:
        return "this is not UTF-8 or ASCII text"
    if labelled and not has_label(row):
        return "the row has no label"
    if not labelled and has_label(row):
        return "the first row has no label, so each row must open with index:value"
    if ":" not in row and re.search(r"[,;]|\S\s+\S", row):
        return "this looks like CSV or a plain table, but rows must be 'label index:value ...'"
    if re.search(r":\s*[-+]?\d*,\d+(?![\d:])", row):
        return "a number has a decimal comma, and needs a point"
    if re.match(r"[-+]?\d+,\d+\s", row):
        return "the label has a comma: a row takes one label, with a decimal point if any"
    return _MALFORMED
