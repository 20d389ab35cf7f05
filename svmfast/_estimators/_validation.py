"""Checking what users pass to an estimator, in scikit-learn's words.

The caller's objects are never changed.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
import sklearn
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from svmfast._data._check import (
    NO_WEIGHT,
    REAL_DTYPES,
    as_samples,
    in_memory,
)
from svmfast._data._containers import computed
from svmfast._data._gram_check import as_kernel_matrix
from svmfast._data._missing import refuse_missing_numbers, refuse_missing_targets
from svmfast._data._table import canonical_csr, has_valid_offsets
from svmfast._parallel._pieces import pieces
from svmfast._parallel._threads import thread_count
from svmfast._types import Floats, Indices, Table

# scikit-learn keeps any of these, and converts all else to the first.
_KEPT_DTYPES = [np.dtype(np.float64), *REAL_DTYPES]
_CHECKED_ALONE = 2**16  # numbers below which threads are of no use
_LABELS_AT_ONCE = 200_000  # sorting as many Python strings takes about 0.1 s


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
    is_plain = (
        (type(X) is np.ndarray or sp.issparse(X))
        and X.ndim == 2
        and 0 not in X.shape
        and X.dtype in REAL_DTYPES
    )
    if not (is_plain and has_known_features(estimator, X, reset)):
        X = _check_by_sklearn(estimator, X, reset, name)
    if unread_csr and has_valid_offsets(X):
        return X
    n_threads = 1
    if X.size > _CHECKED_ALONE:
        n_threads = thread_count(getattr(estimator, "n_threads", None))
    return as_samples(X, in_place=in_place, name=name, n_threads=n_threads)


def has_known_features(estimator: Any, X: Any, reset: bool) -> bool:
    """For X without column names: record its width if `reset`, and say whether the estimator
    expects such data. If not, `validate_data` has the words for it."""
    if estimator is None:
        return True
    if reset:
        vars(estimator).pop("feature_names_in_", None)
        estimator.n_features_in_ = X.shape[1]
    unnamed = not hasattr(estimator, "feature_names_in_")
    return unnamed and X.shape[1] == getattr(estimator, "n_features_in_", None)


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


def as_user_csr(table: Any) -> Any:
    """CSR of the class that scikit-learn's configuration asks for."""
    wants_array = sklearn.get_config().get("sparse_interface") == "sparray"
    return sp.csr_array(table) if wants_array else sp.csr_matrix(table)


def check_targets(estimator: Any, y: Any, n_rows: int, dtype: Any = None) -> Any:
    """y as a finite vector with an entry per row."""
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biuf"):
        y = computed(y)
        refuse_missing_targets(y)
        y = column_or_1d(y, warn=True)
    if dtype is not None:
        y = np.asarray(y, dtype)
    if y.dtype.kind not in "biuU" and not (y.dtype.kind == "f" and np.isfinite(y).all()):
        assert_all_finite(y, input_name="y")
    if len(y) != n_rows:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: {[n_rows, len(y)]}"
        )
    return y


def check_classes(y: Any) -> Any:
    """The distinct labels. A few whole numbers or strings skip the full check, which is slow."""
    if y.dtype.kind in "biufU" or (y.dtype.kind == "O" and set(map(type, y)) == {str}):
        parts = [np.unique(y[part]) for part in pieces(len(y), _LABELS_AT_ONCE)]
        classes = parts[0] if len(parts) == 1 else np.unique(np.concatenate([y[:0], *parts]))
        if 2 * len(classes) <= len(y) and not (y.dtype.kind == "f" and (classes % 1).any()):
            return classes
    check_classification_targets(y)
    return np.unique(y)


def encode_classes(y: Any) -> tuple[Any, Indices]:
    """The sorted labels, and each row's place among them."""
    if y.dtype.kind in "biu" and y.min() >= 0 and 2 * int(y.max()) < len(y):  # no need to sort
        numbers = y.astype(np.intp, copy=False)
        present = np.bincount(numbers) > 0
        classes = np.flatnonzero(present).astype(y.dtype)
        if present.all():
            return classes, numbers
        return classes, (np.cumsum(present) - 1)[numbers]
    classes = check_classes(y)
    if len(classes) == 2:
        return classes, (y == classes[1]).astype(np.intp)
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
