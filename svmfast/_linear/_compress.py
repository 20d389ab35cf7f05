"""A large dense array as CSR, with chances for Ctrl-C on the way."""

from typing import Any

import numpy as np

from svmfast._data import _sparse as sp
from svmfast._parallel._pieces import COPIED_NUMBERS, pieces


def to_csr(coef: Any) -> Any:
    """It reads some columns at a time, as a fit stores them together."""
    n_rows, n_columns = coef.shape
    width = COPIED_NUMBERS / n_rows
    starts = np.zeros(n_rows + 1, np.int64)
    for part in pieces(n_columns, width):
        starts[1:] += np.count_nonzero(coef[:, part], axis=1)
    starts = starts.cumsum()
    index_type = np.int32 if max(starts[-1], n_columns) < 2**31 else np.int64
    values = np.empty(starts[-1], coef.dtype)
    columns = np.empty(starts[-1], index_type)
    ends = starts[:-1].copy()  # of what each row has so far
    for part in pieces(n_columns, width):
        block = sp.csr_array(coef[:, part])
        counts = np.diff(block.indptr)
        places = np.repeat(ends - block.indptr[:-1], counts) + np.arange(block.nnz)
        values[places] = block.data
        columns[places] = block.indices.astype(index_type) + part.start
        ends += counts
    return sp.csr_array((values, columns, starts.astype(index_type)), coef.shape)
