"""OLD NAME: all of this file. Delete it once nothing imports it."""

from typing import Any

import scipy.sparse as sp

from svmfast._data._check import as_float_rows, as_samples, require_finite
from svmfast._estimators._validation import check_X
from svmfast._estimators._validation import encode_classes as encode_classes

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
    return as_float_rows(check_X(estimator, X, reset=reset, in_place=True, unread_csr=True))


def check_training(estimator: Any, X: Any) -> Any:
    X = check_X(estimator, X, reset=True, in_place=True)
    if X.shape[1] > _MAX_COLUMNS:
        raise ValueError(f"X has {X.shape[1]:,} columns; a linear model takes {_MAX_COLUMNS:,}.")
    return as_float_rows(X)


def scan(X: Any) -> None:
    if sp.issparse(X):
        as_samples(X, in_place=False)
    else:
        require_finite(X)
