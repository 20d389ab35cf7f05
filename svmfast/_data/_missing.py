"""Missing values that are not NaN, and that a conversion would turn into data."""

from typing import Any

import numpy as np

from svmfast._data import _sparse as sp

# NaT is stored as the least int64.
_NAT = -(2.0**63)


def refuse_missing_numbers(original: Any, converted: Any, name: str) -> None:
    """`converted` is the array that was made of `original`. NaN is not looked for."""
    _refuse_masked(original, name)
    if getattr(getattr(original, "dtype", None), "kind", "O") in "biuf":
        return
    if sp.issparse(converted):  # as a frame of sparse columns becomes
        converted = converted.data
    if converted.dtype.kind in "mM":
        has_nat = np.isnat(converted).any()
    else:
        has_nat = converted.dtype == np.float64 and (converted == _NAT).any()
    if has_nat:
        raise ValueError(f"Input {name} contains NaT, a missing time.")


def refuse_missing_targets(y: Any) -> None:
    """NumPy would make a class of NaT, and one called "nan" of a NaN in a list of strings."""
    _refuse_masked(y, "y")
    try:
        array = np.asarray(y)
    except ValueError:
        raise ValueError(
            "The rows of y differ in length. For lists of tags, make a table of 0 and 1 with "
            "sklearn.preprocessing.MultiLabelBinarizer."
        ) from None
    if array.dtype.kind in "mM" and np.isnat(array).any():
        raise ValueError("Input y contains NaT, a missing time.")
    if array.dtype.kind in "OT" or (array.dtype.kind in "SU" and not isinstance(y, np.ndarray)):
        for value in np.asarray(y, object).flat:
            if type(value) is not str and is_missing(value):
                raise ValueError(f"Input y contains NaN or another missing value: {value!r}.")


def _refuse_masked(data: Any, name: str) -> None:
    if isinstance(data, np.ma.MaskedArray) and np.ma.getmask(data).any():
        raise ValueError(f"Input {name} has masked entries, which are missing values.")


def is_missing(value: Any) -> bool:
    """NaN and NaT differ from themselves, and pandas' NA answers a comparison with itself."""
    if value is None:
        return True
    differs = value != value
    return bool(differs) if np.isscalar(differs) else differs is value
