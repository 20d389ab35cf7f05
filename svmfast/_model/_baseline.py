"""Telling that a model is no better than a constant on its own training rows, and why.

Throughout, y holds class numbers or regression targets.
"""

import enum
from collections.abc import Callable
from typing import Any

import numpy as np

from svmfast._data._targets import centred_targets
from svmfast._parallel._pieces import spaced
from svmfast._types import Floats, Indices

# A model is no better than a constant if it keeps this share of the constant's errors.
_KEPT_SHARE = 0.97
_SAMPLE_ROWS = 1000
# A sample of that size is off by some hundredths. This near the limit, a larger one decides.
_DOUBTFUL_SHARE = 0.1
_LARGE_SAMPLE_ROWS = 16000
# One that keeps under this share of them on a first, smaller sample needs no closer look.
_PLAIN_SHARE = 0.7
_FIRST_ROWS = 128
# Values or columns count as out of scale from this factor on.
_OUT_OF_SCALE = 30
_IMBALANCED_SHARE = 0.7
_ROWS_PER_WILD = 100


class Cause(enum.Enum):
    """Why a fit at C=1 came out so. Some causes come with a size."""

    WIDE_TUBE = enum.auto()  # epsilon exceeds the targets' spread, which is the size
    WIDE_TARGETS = enum.auto()  # their spread, the size, is beyond the reach of C
    SATURATED_SIGMOID = enum.auto()
    SMALL_VALUES = enum.auto()  # in X, for the linear kernel
    UNEVEN_COLUMNS = enum.auto()
    IMBALANCE = enum.auto()  # the size is the largest class's share
    UNKNOWN = enum.auto()


def beats_constant(is_classifier: bool, error_bound: float, y: Any, weights: Floats) -> bool:
    """From an upper bound on the weight of the wrong labels, or on the weighted absolute error."""
    if is_classifier:
        totals = np.bincount(y, weights).tolist()  # in a tiny fit, NumPy's reductions would show
        return bool(error_bound < _KEPT_SHARE * (sum(totals) - max(totals)))
    _, _, distances = centred_targets(y, weights)
    return bool(error_bound < _KEPT_SHARE * distances)


def is_useless(classes: Any, predict: Callable[[Indices], Any], y: Any, weights: Floats) -> bool:
    """`predict` takes row numbers, and gives members of `classes`, or targets if that is None.
    Targets that are all equal have no better model, and do not count."""
    if _is_plainly_useful(classes, predict, y, weights):
        return False
    rows = np.flatnonzero(weights)
    with np.errstate(all="ignore"):
        if classes is not None:
            return _keeps_the_errors(classes, predict, rows, y, weights)
        some = spaced(rows, _SAMPLE_ROWS)
        return _keeps_the_residuals(predict(some), y[some], weights[some])


def keeps_the_pinball_loss(
    loss: float, y: Floats, weights: Floats, quantiles: tuple[float, ...]
) -> bool:
    """Whether a weighted loss, summed over the quantiles, is nearly that of the best constants.
    Where a few wild targets are most of either, it cannot tell, and says no."""
    order = np.argsort(y)
    order = order[weights[order] > 0]
    y = y[order]
    weights = weights[order]
    with np.errstate(all="ignore"):
        shares = np.cumsum(weights) / weights.sum()
        losses = np.zeros(len(y))
        for quantile in quantiles:
            errors = y - y.take(shares.searchsorted(quantile), mode="clip")
            losses += weights * np.maximum(quantile * errors, (quantile - 1) * errors)
        usual = np.sort(losses)[: -1 - len(y) // _ROWS_PER_WILD].sum()
        return bool(losses.sum() < 2 * usual and loss >= _KEPT_SHARE * losses.sum())


def likely_cause(
    is_classifier: bool, kernel: Any, epsilon: float, X: Any, y: Any, weights: Floats
) -> tuple[Cause, float]:
    """The cause and its size, or 0. X is None if it is not a table of features."""
    rows = np.flatnonzero(weights)
    y = y[rows]
    weights = weights[rows]
    with np.errstate(all="ignore"):
        if not is_classifier:
            spread = float(np.abs(y - np.median(y)).mean())
            if spread < epsilon:
                return Cause.WIDE_TUBE, spread
            if spread > _OUT_OF_SCALE:
                return Cause.WIDE_TARGETS, spread
        if kernel == "sigmoid":
            return Cause.SATURATED_SIGMOID, 0.0
        if X is not None:
            spreads = _column_spreads(X[spaced(rows, _SAMPLE_ROWS)])
            widest = spreads.max(initial=0)
            if kernel == "linear" and 0 < widest < 1 / _OUT_OF_SCALE:
                return Cause.SMALL_VALUES, 0.0
            if isinstance(X, np.ndarray) and widest > _OUT_OF_SCALE * spreads.min(initial=np.inf):
                return Cause.UNEVEN_COLUMNS, 0.0
        if is_classifier:
            share = float(np.bincount(y, weights).max() / weights.sum())
            if share > _IMBALANCED_SHARE:
                return Cause.IMBALANCE, share
    return Cause.UNKNOWN, 0.0


def _is_plainly_useful(
    classes: Any, predict: Callable[[Indices], Any], y: Any, weights: Floats
) -> bool:
    """From a few rows, which spares the usual fit every pass over all of them."""
    some = np.arange(0, len(y), 1 + len(y) // _FIRST_ROWS)
    some = some[weights[some] > 0]
    if not len(some):
        return False
    with np.errstate(all="ignore"):
        if classes is not None:
            errors = predict(some) != classes[y[some]]
        else:
            errors = np.abs(predict(some) - y[some])
        error = float((weights[some] * errors).sum())
    return beats_constant(classes is not None, error / _PLAIN_SHARE, y[some], weights[some])


def _keeps_the_errors(
    classes: Any, predict: Callable[[Indices], Any], rows: Indices, y: Indices, weights: Floats
) -> bool:
    """The largest class and the others are sampled apart, so that rare classes are seen."""
    totals = np.bincount(y, weights)
    in_largest = y[rows] == totals.argmax()
    if in_largest.all():
        return False
    groups = rows[in_largest], rows[~in_largest]

    def kept_share(sample_rows: int) -> float:
        errors = 0.0
        for group in groups:
            some = spaced(group, sample_rows)
            is_wrong = predict(some) != classes[y[some]]
            errors += weights[group].sum() * np.average(is_wrong, weights=weights[some])
        return float(errors / (totals.sum() - totals.max()))

    share = kept_share(_SAMPLE_ROWS)
    is_sample = max(map(len, groups)) > _SAMPLE_ROWS
    if is_sample and abs(share - _KEPT_SHARE) < _DOUBTFUL_SHARE:
        share = kept_share(_LARGE_SAMPLE_ROWS)
    return share >= _KEPT_SHARE


def _keeps_the_residuals(predicted: Floats, y: Floats, weights: Floats) -> bool:
    """By absolute, squared and median error, since each alone can miss a useful model. One outlier
    can be nearly all of the first two."""
    deviations = np.abs(y - np.median(y))
    if np.median(np.abs(y - predicted)) < _PLAIN_SHARE * np.median(deviations):
        return False
    absolute = np.average(deviations, weights=weights)
    squared = np.average(np.square(y - np.average(y, weights=weights)), weights=weights)
    return bool(
        absolute > 0
        and np.average(np.abs(y - predicted), weights=weights) >= _KEPT_SHARE * absolute
        and np.average(np.square(y - predicted), weights=weights) >= _KEPT_SHARE**2 * squared
    )


def _column_spreads(X: Any) -> Floats:
    """Of the columns that vary. For sparse X, the sizes of its entries stand in."""
    spreads: Floats = np.std(X, 0, np.float64) if isinstance(X, np.ndarray) else np.abs(X.data)
    return spreads[spreads > 0]
