"""Making a Table: C-ordered float64, or canonical CSR. The caller's objects are never changed."""

from typing import Any

import numpy as np

from svmfast._data import _sparse as sp
from svmfast._data._soundness import is_canonical
from svmfast._data._storage import gather, gather_sparse
from svmfast._parallel._pieces import NUMBERS, pieces
from svmfast._parallel._threads import threads_for_pass
from svmfast._types import Indices, Table

FLOAT_DTYPES = frozenset([np.dtype(np.float64), np.dtype(np.float32)])


def as_table(X: Any) -> Table:
    """A numeric array or sparse matrix as a Table, which is a copy only if it must be. NaN and
    infinity pass."""
    if type(X) is not np.ndarray:
        if sp.issparse(X):
            return _as_sparse_table(X)
        X = np.asarray(X)
    if X.size <= NUMBERS:
        table = np.asarray(X, np.float64, "C")
        return table if table.flags.aligned else table.copy()
    if is_contiguous(X, np.float64):
        return X
    table = np.empty(X.shape)
    for rows in pieces(len(X), NUMBERS * len(X) / X.size):
        table[rows] = X[rows]
    return table


def as_float_rows(X: Any) -> Any:
    """An array as C-ordered float32 if it is float32, and else as a Table. CSR stays as it is."""
    if not isinstance(X, np.ndarray):
        return X
    if X.dtype in FLOAT_DTYPES and X.flags.c_contiguous and X.flags.aligned:
        return X
    if X.dtype == np.float32:
        return np.array(X, order="C")
    return as_table(X)


def take_rows(X: Table, rows: Indices, n_threads: int) -> Table:
    """X[rows], for distinct int32 rows. Threads share the slow first touch of the memory."""
    if not isinstance(X, np.ndarray):
        return sp.csr_array(
            gather_sparse(X.data, X.indices, X.indptr, rows), (len(rows), X.shape[1])
        )
    n_threads = threads_for_pass(len(rows) * X.shape[1], n_threads)
    if n_threads == 1 and X.size <= NUMBERS:
        return X.take(rows, axis=0)
    taken = np.empty((len(rows), X.shape[1]))
    for part in pieces(len(rows), NUMBERS / X.shape[1]):
        gather(X, rows[part], taken[part], n_threads)
    return taken


def widened(X: Table, width: int) -> Table:
    """X as CSR of `width` columns."""
    X = sp.csr_array(X)
    return sp.csr_array((X.data, X.indices, X.indptr), (X.shape[0], width))


def take_columns(X: Any, columns: Indices) -> Any:
    """X[:, columns] of CSR, for ascending columns. SciPy would take memory for the whole width."""
    is_kept = np.isin(X.indices, columns)
    starts = np.append(0, np.cumsum(is_kept))[X.indptr]
    places = np.searchsorted(columns, X.indices[is_kept])
    return sp.csr_array((X.data[is_kept], places, starts), (X.shape[0], len(columns)))


def is_contiguous(array: Any, dtype: type) -> bool:
    """Whether compiled code can read it through a pointer to `dtype`."""
    if not isinstance(array, np.ndarray) or array.dtype != dtype:
        return False
    return array.flags.c_contiguous and array.flags.aligned


def canonical_csr(X: Any) -> Any:
    """Sparse X as valid CSR of its own dtype, sorted, and without duplicates or stored zeros. It
    shares X's arrays only if nothing had to change."""
    if X.ndim != 2:
        raise ValueError(f"Expected 2D input, got a sparse array of shape {X.shape}.")
    if X.format in ("csr", "csc"):  # a new object, since checking may rewrite it
        X = type(X)((X.data, X.indices, X.indptr), shape=X.shape)
        X.check_format(full_check=True)
    X = sp.csr_array(X)
    aligned = all(array.flags.aligned for array in (X.data, X.indices, X.indptr))
    if not (aligned and X.has_canonical_format and X.data.all()):
        X = X.copy()
        X.sum_duplicates()
        X.eliminate_zeros()
    return X


def has_valid_offsets(X: Any) -> bool:
    """Whether X is CSR of floats and int32 whose rows lie within its arrays. Neither its values
    nor its columns are read."""
    if not (sp.issparse(X) and X.format == "csr" and X.ndim == 2):
        return False
    offsets = X.indptr
    return bool(
        X.indices.dtype == np.int32
        and X.dtype in FLOAT_DTYPES
        and offsets.shape == (X.shape[0] + 1,)
        and offsets[0] == 0
        and X.data.shape == X.indices.shape == (offsets[-1],)
        and (offsets[1:] >= offsets[:-1]).all()
    )


def _as_sparse_table(X: Any) -> Table:
    if X.format == "csr" and X.ndim == 2:
        values = X.data.astype(np.float64) if is_contiguous(X.data, np.float32) else X.data
        if _is_sparse_table(X, values):
            if values is not X.data:
                return sp.csr_array((values, X.indices, X.indptr), X.shape)
            return X if isinstance(X, sp.csr_array) else sp.csr_array(X)
        del values
    return canonical_csr(X).astype(np.float64, copy=False)


def _is_sparse_table(X: Any, values: Any) -> bool:
    """One compiled pass, where SciPy's checks would be much of a small call's time."""
    if not is_contiguous(values, np.float64):
        return False
    index_type = np.int32 if getattr(X.indices, "dtype", None) == np.int32 else np.int64
    return (
        is_contiguous(X.indices, index_type)
        and is_contiguous(X.indptr, index_type)
        and values.ndim == X.indices.ndim == X.indptr.ndim == 1
        and is_canonical(values, X.indices, X.indptr, *X.shape)
    )
