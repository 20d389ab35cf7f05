"""Checking what users pass to an estimator, in scikit-learn's words.

The caller's objects are never changed.
"""

from typing import Any

import numpy as np
import sklearn
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from svmfast._data import _sparse as sp
from svmfast._data._check import (
    NO_WEIGHT,
    REAL_DTYPES,
    as_samples,
    in_memory,
    require_finite,
)
from svmfast._data._containers import computed
from svmfast._data._frames import are_strings, read_frame, read_series
from svmfast._data._gram_check import as_kernel_matrix
from svmfast._data._missing import refuse_missing_numbers, refuse_missing_targets
from svmfast._data._table import canonical_csr, has_valid_offsets
from svmfast._data._targets import number_labels
from svmfast._parallel._threads import thread_count
from svmfast._types import Floats, Indices, Table

# scikit-learn keeps any of these, and converts all else to the first.
_KEPT_DTYPES = [np.dtype(np.float64), *REAL_DTYPES]
_CHECKED_ALONE = 2**16  # numbers below which threads are of no use
_MOST_HASHED = 2**16  # distinct labels. More are hardly classes, and are sorted.


def check_X(
    estimator: Any,
    X: Any,
    *,
    reset: bool,
    in_place: bool,
    name: str = "X",
    unread_csr: bool = False,
) -> Table:
    """X as `as_samples` gives it, from any container that scikit-learn takes.

    With `reset`, X is training data, and the estimator records its features. Otherwise they are
    compared with that record. With no estimator there is no record, and errors speak of `name`.

    `unread_csr` is for a caller whose one pass checks values and columns itself. CSR with valid
    offsets is then returned as it is.
    """
    if reset:
        X = in_memory(X)
    # scikit-learn's check would be much of a small call's time, so plain input goes round it.
    if type(X) is np.ndarray or sp.issparse(X):
        is_plain = X.ndim == 2 and 0 not in X.shape and X.dtype in REAL_DTYPES
        if not (is_plain and has_known_features(estimator, X, reset)):
            X = _check_by_sklearn(estimator, X, reset, name)
    elif (frame := read_frame(X)) and has_known_features(
        estimator, frame.values, reset, frame.names
    ):
        X = frame.values
    else:
        X = _check_by_sklearn(estimator, X, reset, name)
    if unread_csr and has_valid_offsets(X):
        return X
    n_threads = 1
    if X.size > _CHECKED_ALONE:
        n_threads = thread_count(getattr(estimator, "n_threads", None))
    return as_samples(X, in_place=in_place, name=name, n_threads=n_threads)


def has_known_features(estimator: Any, X: Any, reset: bool, names: list[str] | None = None) -> bool:
    """Record the width of X and the names of its columns if `reset`, and say whether the estimator
    expects such data. If not, `validate_data` has the words for it."""
    if estimator is None:
        return True
    if reset:
        vars(estimator).pop("feature_names_in_", None)
        if names is not None:
            estimator.feature_names_in_ = np.array(names, object)
        estimator.n_features_in_ = X.shape[1]
        return True
    expected = getattr(estimator, "feature_names_in_", None)
    if names != (None if expected is None else np.asarray(expected).tolist()):
        return False
    return bool(X.shape[1] == getattr(estimator, "n_features_in_", None))


def _check_by_sklearn(estimator: Any, X: Any, reset: bool, name: str) -> Any:
    """An array or CSR whose shape and feature names have been checked, but not its entries."""
    X = computed(X)
    if sp.issparse(X):  # SciPy's conversions trust the indices
        X = canonical_csr(X)
    options = {"accept_sparse": "csr", "dtype": _KEPT_DTYPES, "ensure_all_finite": False}
    if estimator is None:
        array = check_array(X, input_name=name, **options)
    else:
        array = validate_data(estimator, X, reset=reset, **options)
    refuse_missing_numbers(X, array, name)
    return array


def check_for_kernel(estimator: Any, X: Any) -> Any:
    """Training data as the estimator's kernel takes it: a Table, the user's own object for a
    callable, or a precomputed matrix, which must then go through `check_gram`."""
    if callable(estimator.kernel):
        for stale in "n_features_in_", "feature_names_in_":
            vars(estimator).pop(stale, None)
        return in_memory(X)
    if estimator.kernel == "precomputed":
        return as_kernel_matrix(check_X(estimator, X, reset=True, in_place=True))
    return check_X(estimator, X, reset=True, in_place=False)


def as_user_csr(table: Any, shape: tuple[int, int] | None = None) -> Any:
    """CSR of the class that scikit-learn's configuration asks for, from that class's arguments."""
    wants_array = sklearn.get_config().get("sparse_interface") == "sparray"
    return sp.csr_array(table, shape) if wants_array else sp.csr_matrix(table, shape)


def check_targets(estimator: Any, y: Any, n_rows: int, dtype: Any = None) -> Any:
    """y as a finite vector with an entry per row."""
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    vector = read_series(y)
    if vector is None:
        y = computed(y)
        refuse_missing_targets(y)
        vector = column_or_1d(y, warn=True)
    y = np.asarray(vector, dtype)
    if y.dtype.kind == "f":
        require_finite(y, "y")
    elif y.dtype.kind not in "biuU" and not are_strings(y):
        assert_all_finite(y, input_name="y")
    if len(y) != n_rows:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: {[n_rows, len(y)]}"
        )
    return y


def encode_classes(y: Any) -> tuple[Any, Indices]:
    """The sorted labels, and each row's place among them. A few whole numbers or strings skip the
    full check, which is slow."""
    if y.dtype.kind in "biufU" or are_strings(y):
        encoded = number_labels(y, min(len(y) // 2, _MOST_HASHED))
        if encoded and (y.dtype.kind != "f" or all(x % 1 == 0 for x in encoded[0].tolist())):
            return encoded
    check_classification_targets(y)
    classes = np.unique(y)
    return classes, np.searchsorted(classes, y)


def are_like_labels(y: Any, labels: Any) -> bool:
    """Whether y can be compared with these as it is. The checks of scikit-learn's metrics take
    longer than a small fit."""
    if not (type(y) is type(labels) is np.ndarray and y.shape == labels.shape == (len(labels),)):
        return False
    if y.dtype.kind == labels.dtype.kind == "f":
        return bool(((np.floor(y) == y) & (np.abs(y) < np.float64(2**53))).all())
    return y.dtype.kind == labels.dtype.kind and y.dtype.kind in "biuU"


def check_weights(sample_weight: Any, n_rows: int) -> Floats:
    """A weight per row, with 0 for the rows to drop."""
    if sample_weight is None:
        return np.ones(n_rows)
    sample_weight = computed(sample_weight)
    if np.isscalar(sample_weight) or getattr(sample_weight, "ndim", None) == 0:
        sample_weight = np.repeat(sample_weight, n_rows)
    weights = read_series(sample_weight)
    if weights is not None and weights.dtype in REAL_DTYPES:
        weights = np.asarray(weights, np.float64)
        require_finite(weights, "sample_weight")
    else:
        weights = check_array(
            sample_weight,
            dtype=np.float64,
            ensure_2d=False,
            ensure_min_samples=0,
            input_name="sample_weight",
        )
        refuse_missing_numbers(sample_weight, weights, "sample_weight")
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight and X have incompatible shapes: {weights.shape} for {n_rows} rows."
        )
    if not (weights > 0).any():
        raise ValueError(NO_WEIGHT)
    kept: Floats = np.maximum(weights, 0)
    return kept
