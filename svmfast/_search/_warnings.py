"""Warnings about a search's winner: it is no better than a constant, or on the grid's edge."""

import copy
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier
from sklearn.utils import _safe_indexing  # public, despite its name

from svmfast._kernel._callable import TrainingMatrix
from svmfast._model._baseline import is_useless
from svmfast._search._data import SearchData
from svmfast._search._grid import Candidate, uses_gamma
from svmfast._search._splits import Split
from svmfast._types import Floats, Indices

# C is too small if all the coefficients together cannot reach this many standard deviations.
_LEAST_REACH = 100
# Classes are imbalanced when one has this many times the weight of another.
_IMBALANCE = 1.5
# Two means of the same scores may differ by this much.
_ROUNDING = 1e-12
# A coefficient this near its bound counts as on it.
_BOUND_ROUNDING = 1e-9


def winner_warnings(
    search: Any,
    data: SearchData,
    gram: TrainingMatrix | None,
    splits: list[Split],
    targets: Any,
    weights: Floats,
    accuracy: str | None,
) -> list[Warning]:
    """A warning if the winner is no better than a constant, or else if it is on the grid's
    edge. `accuracy` names the score that chose it, if that is accuracy."""
    if search.refit:
        winner = search.best_estimator_
        is_constant = _is_constant_on_own_rows(winner, data.X, gram, targets, weights)
    else:
        winner = search._unfitted_estimator().set_params(**search.best_params_)
        is_constant = False
    if accuracy is not None and not is_constant:
        score = search.cv_results_[f"mean_test_{accuracy}"][search.best_index_]
        test_weights = data.metadata[accuracy].get("sample_weight")
        is_constant = _is_constant_on_test_rows(score, splits, targets, test_weights)
    if not is_constant:
        return _edge_warnings(search.cv_results_["params"], winner, weights)
    if is_classifier(search):
        by_accuracy = accuracy is not None
        return [_classifier_warning(winner, targets, weights, by_accuracy=by_accuracy)]
    return [_regressor_warning(winner, targets, weights)]


def _is_constant_on_own_rows(
    winner: Any, X: Any, gram: TrainingMatrix | None, targets: Any, weights: Floats
) -> bool:
    """`targets` are class numbers or values. `gram` is a callable kernel's matrix on X."""
    if gram is not None and gram.in_parts:  # predict from it, as for a precomputed kernel
        winner = copy.copy(winner)
        winner._callable = None
        X = gram.matrix
    classes = None
    if is_classifier(winner):
        classes = winner.classes_
        weights = weights * winner.class_weight_[targets]

    def predict(rows: Indices) -> Any:
        return winner.predict(_safe_indexing(X, rows))

    return is_useless(classes, predict, targets, weights)


def _is_constant_on_test_rows(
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


def _classifier_warning(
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


def _regressor_warning(winner: Any, targets: Floats, weights: Floats) -> Warning:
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


def _edge_warnings(candidates: list[Candidate], winner: Any, weights: Floats) -> list[Warning]:
    """A warning if the winner is at an end of an axis that could go further, and would change."""
    peers = [each for each in candidates if each.get("kernel", winner.kernel) == winner.kernel]
    edges = []
    for name in "C", "epsilon", "gamma":
        if name not in peers[0] or (name == "gamma" and not _depends_on_gamma(winner)):
            continue
        best = getattr(winner, name)
        numbers = np.unique([each[name] for each in peers if not isinstance(each[name], str)])
        if len(numbers) < 2 or best in (0, math.inf, "scale", "auto"):
            continue
        if best == numbers[0]:
            edges.append(f"{name}={best:.4g} is the smallest of {name}s")
        elif best == numbers[-1] and not (name == "C" and _is_below_bounds(winner, weights)):
            edges.append(f"{name}={best:.4g} is the largest of {name}s")
    if not edges:
        return []
    message = f"The best point lies on the edge of the grid: {', and '.join(edges)}."
    return [UserWarning(f"{message} A wider grid may score better.")]


def _depends_on_gamma(model: Any) -> bool:
    return uses_gamma(model.kernel) and not (model.kernel == "poly" and model.degree == 0)


def _is_below_bounds(model: Any, weights: Floats) -> bool:
    """Whether the model is fitted and no coefficient reaches its bound, so that a larger C would
    give the same model."""
    if not hasattr(model, "dual_coef_") or not len(model.support_):
        return False
    bounds = model.C * weights[model.support_]
    if hasattr(model, "class_weight_"):
        bounds *= np.repeat(model.class_weight_, model.n_support_)
    coef = model.dual_coef_.toarray() if sp.issparse(model.dual_coef_) else model.dual_coef_
    return bool((np.abs(coef) < bounds * (1 - _BOUND_ROUNDING)).all())
