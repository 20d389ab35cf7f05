"""pandas' and polars' frames and series of plain numbers or strings, as arrays.

The general conversion takes longer than a small fit. Anything unusual is left to it, by a result of
None. Whoever holds a frame has imported its library, so nothing here does.
"""

import sys
from typing import Any, NamedTuple

import numpy as np

from svmfast._data._check import REAL_DTYPES


class Frame(NamedTuple):
    values: Any  # a real array in any order, perhaps a view. A missing value is NaN.
    names: list[str] | None  # of the columns, unless they are only numbered


def read_frame(X: Any) -> Frame | None:
    """For a frame that is not empty, whose columns are dense and real, and all have distinct names
    or all have numbers."""
    if _is_of(X, "pandas", "DataFrame"):
        read = _pandas_values
        names = np.asarray(X.columns).tolist()
    elif _is_of(X, "polars", "DataFrame"):
        read = _polars_values
        names = X.columns
    else:
        return None
    types = set(map(type, names))
    if types not in ({str}, {int}) or len(set(names)) < len(names):
        return None
    values = read(X)
    if values is None or not len(values):
        return None
    return Frame(values, names if types == {str} else None)


def read_series(y: Any) -> Any:
    """A vector for an array or series of real numbers or of strings. NaN is not looked for."""
    if type(y) is np.ndarray:
        vector = y
    elif _is_of(y, "polars", "Series"):
        vector = np.asarray(y)
    elif _is_of(y, "pandas", "Series"):
        vector = y.to_numpy()
        if vector.dtype.kind != "O" and y.dtype != vector.dtype:  # scikit-learn converts some
            return None
    else:
        return None
    if vector.ndim == 1 and (vector.dtype.kind in "biufU" or are_strings(vector)):
        return vector
    return None


def are_strings(vector: Any) -> bool:
    """Whether it holds Python's strings, and nothing else."""
    return vector.dtype.kind == "O" and set(map(type, vector.tolist())) == {str}


def _is_of(data: Any, library: str, name: str) -> bool:
    """A subclass may convert in its own way, and does not count."""
    return type(data) is getattr(sys.modules.get(library), name, None)


def _pandas_values(X: Any) -> Any:
    dtypes = set(X.dtypes.tolist())
    if dtypes <= REAL_DTYPES:
        return X.to_numpy(np.result_type(*dtypes))
    if {getattr(dtype, "numpy_dtype", dtype) for dtype in dtypes} <= REAL_DTYPES:  # nullable
        return X.to_numpy(np.float64, na_value=np.nan)
    return None


def _polars_values(X: Any) -> Any:
    kinds: set[Any] = set(map(type, X.dtypes))
    if not all(kind.to_python() in (float, int, bool) for kind in kinds):
        return None
    values = X.to_numpy()
    return values if values.dtype in REAL_DTYPES else None  # a missing truth value is an object
