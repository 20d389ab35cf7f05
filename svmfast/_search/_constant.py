"""Telling that a search's winner is no better than a constant, and why."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import _safe_indexing  # public, despite its name

from svmfast._estimators._useless import is_useless
from svmfast._search._grid import uses_gamma
from svmfast._search._splits import Split
from svmfast._types import Floats, Indices

# C is too small if all the coefficients together cannot reach this many standard deviations.
_LEAST_REACH = 100
# Classes are imbalanced when one has this many times the weight of another.
_IMBALANCE = 1.5
# Two means of the same scores may differ by this much.
_ROUNDING = 1e-12


def is_constant_on_own_rows(model: Any, X: Any, targets: Any, weights: Floats) -> bool:
    """`targets` are class numbers or values."""
    if is_classifier(model):
        weights = weights * model.class_weight_[targets]
    return is_useless(model, lambda rows: model.predict(_safe_indexing(X, rows)), targets, weights)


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
    if winner.C * weights.sum() < _LEAST_REACH * spread:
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
