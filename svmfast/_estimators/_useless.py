"""The warning for a model that is optimal, and yet no better than a constant on its own rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier

from svmfast._parallel._pieces import spaced
from svmfast._types import Floats, Indices

_DEFAULTS = {"C": 1.0, "gamma": "scale"}
# A model is no better than a constant if it keeps this share of the constant's errors.
_KEPT_SHARE = 0.97
_SAMPLE_ROWS = 1000
# One that keeps under this share of them on a first, smaller sample needs no closer look.
_PLAIN_SHARE = 0.8
_FIRST_ROWS = 128
# Values or columns count as out of scale from this factor on.
_OUT_OF_SCALE = 30
_IMBALANCED_SHARE = 0.7


def has_defaults(estimator: Any, default_epsilon: float) -> bool:
    """Whether C, epsilon and gamma are as the constructor sets them. A user who has chosen one of
    them, or a search, needs no hint that they matter."""
    defaults = {**_DEFAULTS, "epsilon": default_epsilon}
    return all(getattr(estimator, name, value) == value for name, value in defaults.items())


def beats_constant(estimator: Any, error_bound: float, y: Any, weights: Floats) -> bool:
    """From an upper bound on the weight of the wrong labels, or on the weighted absolute error."""
    if is_classifier(estimator):
        totals = np.bincount(y, weights)
        return bool(error_bound < _KEPT_SHARE * (totals.sum() - totals.max()))
    middle = np.partition(y, len(y) // 2)[len(y) // 2]
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(error_bound < _KEPT_SHARE * (weights * np.abs(y - middle)).sum())


def is_useless(estimator: Any, predict: Callable[[Indices], Any], y: Any, weights: Floats) -> bool:
    """`predict` takes row numbers, and y holds class numbers or targets. Targets that are all equal
    have no better model, and do not count."""
    if _is_plainly_useful(estimator, predict, y, weights):
        return False
    rows = np.flatnonzero(weights)
    with np.errstate(all="ignore"):
        if is_classifier(estimator):
            return _keeps_the_errors(estimator.classes_, predict, rows, y, weights)
        some = spaced(rows, _SAMPLE_ROWS)
        return _keeps_the_residuals(predict(some), y[some], weights[some])


def useless_fit_warning(
    estimator: Any, predict: Callable[[Indices], Any], X: Any, y: Any, weights: Floats
) -> Warning | None:
    """X is None if it is not a table of features."""
    if not is_useless(estimator, predict, y, weights):
        return None
    rows = np.flatnonzero(weights)
    features = None if X is None else X[spaced(rows, _SAMPLE_ROWS)]
    with np.errstate(all="ignore"):
        cause = _likely_cause(estimator, features, y[rows], weights[rows])
    return UserWarning(
        f"{type(estimator).__name__} is no better than a constant on its own training rows. {cause}"
    )


def _is_plainly_useful(
    estimator: Any, predict: Callable[[Indices], Any], y: Any, weights: Floats
) -> bool:
    """From a few rows, which spares the usual fit every pass over all of them."""
    some = np.arange(0, len(y), 1 + len(y) // _FIRST_ROWS)
    some = some[weights[some] > 0]
    if not len(some):
        return False
    with np.errstate(all="ignore"):
        if is_classifier(estimator):
            errors = predict(some) != estimator.classes_[y[some]]
        else:
            errors = np.abs(predict(some) - y[some])
        error = (weights[some] * errors).sum()
    return beats_constant(estimator, error / _PLAIN_SHARE, y[some], weights[some])


def _keeps_the_errors(
    classes: Any, predict: Callable[[Indices], Any], rows: Indices, y: Indices, weights: Floats
) -> bool:
    """The largest class and the others are sampled apart, so that rare classes are seen."""
    totals = np.bincount(y, weights)
    in_largest = y[rows] == totals.argmax()
    if in_largest.all():
        return False
    errors = 0.0
    for group in rows[in_largest], rows[~in_largest]:
        some = spaced(group, _SAMPLE_ROWS)
        is_wrong = predict(some) != classes[y[some]]
        errors += weights[group].sum() * np.average(is_wrong, weights=weights[some])
    return bool(errors >= _KEPT_SHARE * (totals.sum() - totals.max()))


def _keeps_the_residuals(predicted: Floats, y: Floats, weights: Floats) -> bool:
    """Both by absolute and by squared error, since either alone can miss a useful model."""
    absolute = np.average(np.abs(y - np.median(y)), weights=weights)
    squared = np.average(np.square(y - np.average(y, weights=weights)), weights=weights)
    return bool(
        absolute > 0
        and np.average(np.abs(y - predicted), weights=weights) >= _KEPT_SHARE * absolute
        and np.average(np.square(y - predicted), weights=weights) >= _KEPT_SHARE**2 * squared
    )


def _likely_cause(estimator: Any, X: Any, y: Any, weights: Floats) -> str:
    kernel = getattr(estimator, "kernel", "linear")
    if not is_classifier(estimator):
        spread = float(np.abs(y - np.median(y)).mean())
        epsilon = getattr(estimator, "epsilon", 0)
        if spread < epsilon:
            return (
                f"Most targets lie within epsilon={epsilon:g} of one value: their spread is "
                f"{spread:.2g}. Scale y, as TransformedTargetRegressor can, or lower epsilon."
            )
        if spread > _OUT_OF_SCALE:
            return (
                f"C=1 is too small for targets with a spread of {spread:.2g}. Scale y, as "
                "TransformedTargetRegressor can, or raise C."
            )
    if kernel == "sigmoid":
        return 'The sigmoid kernel saturates on this X. Scale X, lower gamma, or use kernel="rbf".'
    if X is not None:
        spreads = _column_spreads(X)
        if kernel == "linear" and 0 < spreads.max(initial=0) < 1 / _OUT_OF_SCALE:
            return "X's values are too small for C=1. Scale X, as StandardScaler does, or raise C."
        if not sp.issparse(X) and len(spreads) and spreads.max() > _OUT_OF_SCALE * spreads.min():
            return "X's widest columns drown the others. Scale X, as StandardScaler does."
    if is_classifier(estimator):
        share = np.bincount(y, weights).max() / weights.sum()
        if share > _IMBALANCED_SHARE:
            return f'One class has {share:.0%} of the rows. Try class_weight="balanced".'
    return "Scale X and search for better parameters, starting with a larger C."


def _column_spreads(X: Any) -> Floats:
    """Of the columns that vary. For sparse X, the sizes of its entries stand in."""
    spreads: Floats = np.abs(X.data) if sp.issparse(X) else np.std(X, axis=0, dtype=np.float64)
    return spreads[spreads > 0]
