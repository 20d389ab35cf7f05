"""Checking what the linear estimators are given. Here one needless pass over X would show."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import validate_data

from svmfast._data._missing import refuse_missing_numbers
from svmfast._estimators import _validation
from svmfast._types import Indices

_PRECISIONS = np.dtype(np.float64), np.dtype(np.float32)
_MAX_COLUMNS = 2**31 - 64  # column numbers are int32 in compiled code
# (penalty, loss): the values of `dual` for which LIBLINEAR has a solver.
_DUALS = {
    ("l2", "hinge"): [True],
    ("l2", "squared_hinge"): [False, True],
    ("l1", "squared_hinge"): [False],
    ("l2", "epsilon_insensitive"): [True],
    ("l2", "squared_epsilon_insensitive"): [False, True],
}


def check_method(penalty: str, loss: str, dual: Any) -> None:
    """Refuse what scikit-learn refuses, so that a model can go back to it."""
    allowed = _DUALS.get((penalty, loss))
    if allowed is None or not (dual == "auto" or dual in allowed):
        raise ValueError(
            f"Unsupported set of arguments: the combination of penalty={penalty!r} and "
            f"loss={loss!r} is not supported with dual={dual}."
        )


def check_unscanned(estimator: Any, X: Any, reset: bool) -> Any:
    """X as C-ordered float64 or float32, or as CSR with sound row offsets, with scikit-learn's
    record or check of its features. Whoever reads the entries must `scan` them if in doubt."""
    X = _validation.in_memory(X)
    if sp.issparse(X):
        X = _with_sound_offsets(X)
        plain = True
    else:
        plain = type(X) is np.ndarray and X.ndim == 2 and X.flags.c_contiguous and X.flags.aligned
    usable = plain and X.dtype in _PRECISIONS and min(X.shape)
    if usable and _validation.has_known_features(estimator, X, reset):
        return X
    table = validate_data(
        estimator,
        X,
        reset=reset,
        accept_sparse="csr",
        dtype=list(_PRECISIONS),
        order="C",
        ensure_all_finite=False,
    )
    refuse_missing_numbers(X, table, "X")
    return table if sp.issparse(table) else np.require(table, requirements=["C", "A", "E"])


def check_training(estimator: Any, X: Any) -> Any:
    """As `check_unscanned`, but CSR is also made canonical."""
    X = _validation.in_memory(X)
    if not sp.issparse(X):
        X = check_unscanned(estimator, X, reset=True)  # a sparse frame becomes CSR
        return _validation.own_table(X) if sp.issparse(X) else X
    if X.shape[-1] > _MAX_COLUMNS:
        raise ValueError(f"X has {X.shape[-1]:,} columns; a linear model takes {_MAX_COLUMNS:,}.")
    return _validation.check_samples(estimator, X, reset=True)


def _with_sound_offsets(X: Any) -> Any:
    if X.format == "csr" and X.ndim == 2 and X.indices.dtype == np.int32 and X.dtype in _PRECISIONS:
        offsets = X.indptr
        if (
            offsets.shape == (X.shape[0] + 1,)
            and offsets[0] == 0
            and X.data.shape == X.indices.shape == (offsets[-1],)
            and (offsets[1:] >= offsets[:-1]).all()
        ):
            return X
    return _validation.own_table(X)


def scan(X: Any) -> None:
    """Raise for an entry that is not finite, or a column that is out of range."""
    assert_all_finite(_validation.own_table(X) if sp.issparse(X) else X, input_name="X")


def encode_classes(y: Any) -> tuple[Any, Indices]:
    """The sorted labels, and each row's place among them."""
    if y.dtype.kind in "biu" and y.min() >= 0 and 2 * int(y.max()) < len(y):  # no need to sort
        numbers = y.astype(np.intp, copy=False)
        present = np.bincount(numbers) > 0
        classes = np.flatnonzero(present).astype(y.dtype)
        return classes, numbers if present.all() else (np.cumsum(present) - 1)[numbers]
    classes = _validation.check_classes(y)
    if len(classes) == 2:
        return classes, (y == classes[1]).astype(np.intp)
    return classes, np.searchsorted(classes, y)
