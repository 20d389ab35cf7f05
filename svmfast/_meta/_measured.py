"""A table of targets in which some values were not measured."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from svmfast._data._containers import computed
from svmfast._data._missing import is_missing


class Measured(NamedTuple):
    values: Any  # a gap holds another value of its column, so that any check of y can run
    mask: Any  # True where there is a value; None if there is no gap


def measured(y: Any) -> Measured:
    """NaN, None, pandas' NA and a masked entry are gaps. Anything but a table is left as it is."""
    y = computed(y)
    if sp.issparse(y):
        y = y.toarray()
    values = np.asarray(y)
    if values.ndim != 2:
        return Measured(y, None)
    if values.dtype.kind in "SUT" and not isinstance(y, np.ndarray):
        values = np.asarray(y, object)  # NumPy would make "nan" of a NaN among strings
    gaps = np.ma.getmaskarray(y) if np.ma.isMaskedArray(y) else np.zeros(values.shape, bool)
    if values.dtype.kind == "f":
        gaps = gaps | np.isnan(values)
    elif values.dtype.kind in "OT":
        gaps = gaps | np.vectorize(is_missing, [bool])(values.astype(object))
    if not gaps.any():
        return Measured(y, None)
    first_values = values[gaps.argmin(axis=0), np.arange(values.shape[1])]
    first_values[gaps.all(axis=0)] = 0 if gaps.all() else values[~gaps][0]
    values = np.where(gaps, first_values, values)
    if values.dtype.kind == "O" and not any(isinstance(value, str) for value in values.flat):
        values = np.array(values.tolist())  # numbers, which the gaps had made objects
    return Measured(values, ~gaps)
