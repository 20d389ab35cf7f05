"""The one check of X, and the limits on data. The caller's objects are never changed."""

from numbers import Integral
from typing import Any

import numpy as np

from svmfast._data import _sparse as sp
from svmfast._data._containers import computed
from svmfast._data._missing import refuse_missing_numbers
from svmfast._data._soundness import all_finite
from svmfast._data._table import as_table
from svmfast._parallel._pieces import COPIED_NUMBERS, pieces
from svmfast._types import Table

# Row and column numbers are int32 in compiled code, and NuSVR has two variables a row.
MAX_ROWS = 2**30 - 1
MAX_DENSE_COLUMNS = 2**30
# Each pair of classes is a problem to solve and a value to predict.
MAX_CLASSES = 4096
# What is read in place. Rows become float64 a piece at a time, so either byte order will do.
REAL_DTYPES = frozenset(np.dtype(order + code) for order in "<>" for code in "dfe?bBhHiIlLqQ")
_WHOLE = int, Integral  # the first is far quicker to test
# Numbers that compiled code checks between two chances for Ctrl-C.
_CHECKED_AT_ONCE = 2**27

NO_WEIGHT = (
    "Invalid input - all samples have zero or negative weights. At least one sample weight must be "
    "above zero."
)


def as_samples(X: Any, *, in_place: bool, name: str = "X", n_threads: int = 1) -> Table:
    """X as a finite Table, with at least one row and one column.

    With `in_place`, an array or memory map of real numbers keeps its dtype and order, and is
    neither copied nor read. Whoever reads it first must call `require_finite`.
    """
    if not (type(X) is np.ndarray or sp.issparse(X)) or X.dtype not in REAL_DTYPES:
        X = _as_real(computed(X), name)
    shape = X.shape
    if len(shape) != 2:
        raise ValueError(f"Expected 2D input for {name}, got an array of shape {shape}.")
    if 0 in shape:
        missing = "feature" if shape[0] else "sample"
        raise ValueError(f"Found array with 0 {missing}(s) (shape={shape}) for {name}.")
    if in_place and type(X) is np.ndarray:
        return X
    table = as_table(X)
    require_finite(table, name, n_threads)
    return table


def _as_real(X: Any, name: str) -> Any:
    """An array of real numbers, or a sparse matrix of them."""
    array = X if sp.issparse(X) else np.asarray(X)
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold real numbers.")
    if sp.issparse(array):
        return array
    if array.dtype not in REAL_DTYPES:
        try:
            array = array.astype(np.float64)
        except TypeError as error:
            raise ValueError(f"Input {name} must hold real numbers: {error}") from None
    refuse_missing_numbers(X, array, name)
    return array


def require_finite(X: Any, name: str = "X", n_threads: int = 1) -> None:
    """Raise ValueError for NaN or infinity in CSR, or in an array of any shape, order and dtype."""
    values = X if isinstance(X, np.ndarray) else X.data
    if values.dtype == np.float64 and values.flags.forc and values.flags.aligned:
        flat = values.ravel("K")
        if len(flat) <= _CHECKED_AT_ONCE:
            if all_finite(flat, n_threads):
                return
        elif all(all_finite(flat[part], n_threads) for part in pieces(len(flat), _CHECKED_AT_ONCE)):
            return
    if values.dtype.kind != "f" or not values.size:
        return
    if values.flags.f_contiguous:
        values = values.T
    for rows in pieces(len(values), COPIED_NUMBERS * len(values) / values.size):
        if not np.isfinite(values[rows]).all():
            raise ValueError(_not_finite_message(values[rows], name))


def _not_finite_message(values: Any, name: str) -> str:
    """It begins as scikit-learn's does, since programs look for those words."""
    if not np.isnan(values).any():
        dtype = np.dtype(values.dtype.name)
        return f"Input {name} contains infinity or a value too large for {dtype!r}."
    if name == "X":
        return "Input X contains NaN. Impute the missing values, or drop their rows."
    return f"Input {name} contains NaN."


def count_rows(X: Any) -> int:
    """The number of samples in anything that a callable kernel may take."""
    shape = getattr(X, "shape", ())
    if shape and isinstance(shape[0], _WHOLE):
        return int(shape[0])
    X = computed(X)
    return len(X if hasattr(X, "__len__") else np.asarray(X))


def check_size(X: Any) -> None:
    """Refuse training data past the limits, before anything is copied."""
    shape: tuple[int, ...] = getattr(X, "shape", ())
    if len(shape) != 2 or not isinstance(shape[0], _WHOLE):  # a Dask frame's length is lazy
        return
    if shape[0] > MAX_ROWS:
        raise ValueError(f"X has {shape[0]:,} rows; svmfast fits at most {MAX_ROWS:,}.")
    if shape[1] > MAX_DENSE_COLUMNS and not sp.issparse(X):
        raise ValueError(
            f"X has {shape[1]:,} columns; a dense X may have at most {MAX_DENSE_COLUMNS:,}."
        )


def in_memory(X: Any) -> Any:
    """X, computed if it is Dask's, and within the limits."""
    check_size(X)
    data = computed(X)
    if data is not X:
        check_size(data)
    return data
