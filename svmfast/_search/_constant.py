"""Telling that a search's winner is no better than a constant, and why."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import _safe_indexing  # public, despite its name

from svmfast._common._pieces import spaced
from svmfast._common._types import Floats, Indices
from svmfast._search._grid import uses_gamma
from svmfast._search._splits import Split

# A useful model shows on this many rows, which spares it a prediction of them all.
_FIRST_ROWS = 256
# A regression must take this share off a constant's absolute or squared error.
_LEAST_GAIN = 0.01
# Classes are imbalanced when one has this many times the weight of another.
_IMBALANCE = 1.5
# Two means of the same scores may differ by this much.
_ROUNDING = 1e-12


def is_constant_on_own_rows(model: Any, X: Any, targets: Any, weights: Floats) -> bool:
    """Whether a fitted model does no better than a constant. `targets` are class numbers or
    values. Targets that are all equal have no better model, and do not count."""
    rows = np.flatnonzero(weights)
    if np.ptp(targets[rows]) == 0:
        return False
    beats_constant: Callable[[Any, Any, Any, Floats], bool] = _beats_constant_value
    if is_classifier(model):
        beats_constant = _beats_commonest_class
        weights = weights * model.class_weight_[targets]
    samples = [spaced(rows, _FIRST_ROWS), rows] if len(rows) > _FIRST_ROWS else [rows]
    return not any(
        beats_constant(model, _safe_indexing(X, some), targets[some], weights[some])
        for some in samples
    )


def _beats_commonest_class(model: Any, X: Any, labels: Indices, weights: Floats) -> bool:
    is_right = model.predict(X) == model.classes_[labels]
    return bool(weights @ is_right > np.bincount(labels, weights).max() * (1 + _ROUNDING))


def _beats_constant_value(model: Any, X: Any, targets: Floats, weights: Floats) -> bool:
    """By either measure: the mean has the least squared error, the median the least absolute."""
    errors = np.abs(targets - model.predict(X))
    from_mean = targets - np.average(targets, weights=weights)
    order = np.argsort(targets)
    cumulative = np.cumsum(weights[order])
    median = targets[order[np.searchsorted(cumulative, cumulative[-1] / 2)]]
    return bool(
        weights @ errors < (1 - _LEAST_GAIN) * (weights @ np.abs(targets - median))
        or weights @ errors**2 < (1 - _LEAST_GAIN) * (weights @ from_mean**2)
    )


def is_constant_on_test_rows(
    accuracy: float, splits: Sequence[Split], labels: Indices, weights: Floats | None
) -> bool:
    """Whether the commonest class of all would have had this mean accuracy too. A model that only
    memorises its training rows shows here alone."""
    weights = np.ones(len(labels)) if weights is None else weights
    is_commonest = labels == np.bincount(labels, weights).argmax()
    if not all(weights[test].any() for _, test in splits):
        return False
    scores = [np.average(is_commonest[test], weights=weights[test]) for _, test in splits]
    # A score of 1 has no better, and comes from test rows of one class.
    return bool(accuracy < 1 and accuracy <= np.mean(scores) + _ROUNDING)


def classifier_warning(
    winner: Any, labels: Indices, weights: Floats, *, by_accuracy: bool
) -> Warning:
    totals = np.bincount(labels, weights)
    shares = totals[totals > 0] / totals.sum()
    remedies = []
    if winner.class_weight != "balanced":
        remedies.append('class_weight="balanced"')
    if by_accuracy:
        remedies.append('scoring="balanced_accuracy" (or "roc_auc", for two classes)')
    cause = _other_causes(winner)
    if remedies and shares.max() >= _IMBALANCE * shares.min():
        cause = (
            f"The likely cause is imbalance: the largest class has {shares.max():.1%} of the "
            f"weight, and the smallest {shares.min():.1%}. Use {' with '.join(remedies)}."
        )
    return _warning("which predicts one class", cause)


def regressor_warning(winner: Any, targets: Floats, weights: Floats) -> Warning:
    spread = targets[weights > 0].std()
    causes = []
    if winner.epsilon >= spread:
        causes.append(f"epsilon={winner.epsilon:.3g} is too large")
    # A kernel near 1 moves a prediction by at most the sum of the bounds.
    if winner.C * weights.sum() < spread / _LEAST_GAIN:
        causes.append(f"C={winner.C:.3g} is too small")
    cause = _other_causes(winner)
    if causes:
        cause = (
            f"Most likely {' and '.join(causes)} for targets whose standard deviation is "
            f"{spread:.3g}. The default Cs and epsilons follow it. If they do no better, X may say "
            "little about y."
        )
    return _warning("which predicts one value", cause)


def _other_causes(winner: Any) -> str:
    axes = "larger Cs or other gammas" if uses_gamma(winner.kernel) else "larger Cs"
    return f"The features may need scaling, the grid may need {axes}, or X may say little about y."


def _warning(constant: str, cause: str) -> Warning:
    return UserWarning(f"The best model is no better than a constant, {constant}. {cause}")
