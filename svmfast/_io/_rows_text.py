"""Rows of numbers as the text that C's printf would give."""

from collections.abc import Iterator, Sequence

import numpy as np

from svmfast._io._compiled_text import format_block
from svmfast._io._csr import CSR
from svmfast._types import Floats

# Precisions, as in %.17g and %g. The last takes the fewest digits that read back exactly.
FULL = 17
BRIEF = 6
SHORTEST = 0
# Numbers that are written at once. Their text then fits a cache.
_BLOCK_NUMBERS = 2**15


def rows_text(
    leading: Floats,
    entries: CSR | None = None,
    *,
    precisions: int | Sequence[int] = FULL,
    entry_precision: int = SHORTEST,
    end_blank: bool = True,
) -> Iterator[bytes]:
    """A line for each row of `leading`, followed by that row's `index:value` pairs.

    `precisions` are those of the leading columns. With `end_blank`, the last number of a line is
    followed by a blank like the others.
    """
    n_rows, n_leading = leading.shape
    leading = leading.astype(np.float64, copy=False)
    by_column = np.empty(n_leading, np.intc)
    by_column[:] = precisions
    n_entries = 0 if entries is None else entries.nnz
    step = max(_BLOCK_NUMBERS * n_rows // max(leading.size + n_entries + n_rows, 1), 1)
    for first in range(0, n_rows, step):
        rows = slice(first, first + step)
        part = CSR.empty(len(leading[rows])) if entries is None else entries[rows]
        yield format_block(leading[rows], by_column, part, entry_precision, end_blank)
