"""K between the landmarks and a block of training rows, which are converted only when it is read.

In each function, K is a `landmark_operator`. X is canonical CSR or an array of any numbers, and
`rows` are at most `block_height(K)` of its row numbers, in ascending order.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp

from svmfast._data._samples import to_samples
from svmfast._data._table import as_table
from svmfast._kernel._formula_reader import FormulaReader, SparseWeights
from svmfast._kernel._kernels import Kernel
from svmfast._kernel._operator import FormulaOperator, every_row
from svmfast._linear._shards import read_rows
from svmfast._parallel._context import Context
from svmfast._parallel._pieces import COPIED_NUMBERS, pieces
from svmfast._types import Floats, Indices, Table

_BLOCK_ROWS = 2**14  # the most that are converted at a time, however short


def landmark_operator(kernel: Kernel, landmarks: Table, context: Context) -> FormulaOperator:
    """The landmarks' K. The blocks share its prepared columns."""
    samples = to_samples(landmarks, context.n_threads)
    return FormulaOperator(kernel, samples, samples, context)


def block_height(K: FormulaOperator) -> int:
    row_length = len(K.B.values) / len(K.B)
    return int(min(1 + COPIED_NUMBERS / (1 + row_length), _BLOCK_ROWS))


def kernel_values(K: FormulaOperator, X: Any, rows: Indices) -> Floats:
    """K(X[rows], landmarks)"""
    return _with_rows(K, X, rows).block(every_row(len(rows)), every_row(len(K.B)))


def sums_over_landmarks(K: FormulaOperator, X: Any, rows: Indices, coef: Floats) -> Floats:
    """coef @ K(landmarks, X[rows])"""
    reader = _with_rows(K, X, rows).formula_reader()
    return _weighted_sums(reader, len(rows), coef)


def sums_over_rows(K: FormulaOperator, X: Any, rows: Indices, weights: Floats) -> Floats:
    """weights @ K(X[rows], landmarks)"""
    reader = _with_rows(K, X, rows).formula_reader(transposed=True)
    return _weighted_sums(reader, len(K.B), weights)


def _weighted_sums(reader: FormulaReader, n_rows: int, weights: Floats) -> Floats:
    """weights @ K.T, summed within the tiles, so that no kernel value is stored."""
    weights = np.ascontiguousarray(weights)
    rows = every_row(n_rows)
    columns = every_row(weights.shape[1])
    if len(weights) == 1:
        return reader.product(rows, columns, weights[0])[None]
    return reader.weighted_sums(rows, columns, SparseWeights(weights, None))


def _with_rows(K: FormulaOperator, X: Any, rows: Indices) -> FormulaOperator:
    return K.with_rows(to_samples(_read(X, rows), K.context.n_threads, K.B), K.context)


def _read(X: Any, rows: Indices) -> Table:
    """If dense rows are mostly zeros, a block of them may be too large to copy as it is."""
    if isinstance(X, np.ndarray) and len(rows) * X.shape[1] > 2 * COPIED_NUMBERS:
        parts = pieces(len(rows), COPIED_NUMBERS / X.shape[1])
        return as_table(sp.vstack([sp.csr_array(read_rows(X, rows[part])) for part in parts]))
    first = rows[0]
    end = rows[-1] + 1
    is_range = end - first == len(rows)
    return read_rows(X, slice(first, end) if is_range else rows)
