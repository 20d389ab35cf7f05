"""Margins and objectives of a linear or Nystroem model.

Such a model keeps no multipliers. So the primal objective is computed afresh, and the lower bound
comes from a certificate: the fit's own, or else that of a new fit of the same problem.
"""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from svmfast._diagnose._diagnosis import Diagnosis
from svmfast._diagnose._fitted import mismatch
from svmfast._diagnose._fitted_linear import FittedLinear
from svmfast._estimators._linear import LinearSVC, LinearSVR
from svmfast._estimators._settings import with_settings_of
from svmfast._parallel._poll import let_signals_in
from svmfast._types import Floats

# A fit leaves the rows on its margin this near it. In regression, it is a share of y's spread.
ON_MARGIN = 0.01
# A model that is stretched or shifted by one of these must not beat its own lower bound ...
_MOVES = -0.1, -0.01, 0.01, 0.1
# ... by more than this share of the objective, which covers the rounding of Nystroem's |w|.
_ROUNDING = 1e-4
_NEW_FIT = {"tol": 1e-6, "max_iter": 1000, "verbose": 0, "warm_start": False, "n_threads": None}


class Problem(NamedTuple):
    """min penalty + sum(costs slack^(1 or 2)), where a slack is a shortfall above 0."""

    outputs: slice
    costs: Floats
    shortfalls: Callable[[Floats], Floats]  # of the rows, from these outputs' values
    classes: tuple[Any, ...] | None = None


def diagnose_linear(fit: FittedLinear, X: Any, y: Any) -> list[Diagnosis]:
    """One for each class that stands against the rest, or one in all."""
    problems = _problems(fit)
    certified = fit
    if np.isnan(getattr(fit.estimator, "duality_gap_", math.nan)).any():
        certified = _fitted_again(fit, X, y)
    gaps = np.ravel(certified.estimator.duality_gap_)
    reports = []
    for problem in problems:
        lower_bound = _objective(certified, problem) * (1 - gaps[problem.outputs].max())
        if certified is fit:
            _check_bound(fit, problem, lower_bound)
        reports.append(_report(fit, problem, lower_bound))
    return reports


def _problems(fit: FittedLinear) -> list[Problem]:
    svm = fit.estimator
    costs = svm.C * fit.weights
    if not is_classifier(svm):
        return [Problem(slice(1), costs, lambda f: np.abs(fit.targets - f[:, 0]) - svm.epsilon)]
    names = svm.classes_.tolist()
    present = np.flatnonzero(fit.has_weight).tolist()
    weighted = costs * fit.factors[fit.labels]

    def against_rest(label: int, output: int, costs: Floats, classes: tuple[Any, ...]) -> Problem:
        signs = np.where(fit.labels == label, 1.0, -1.0)
        return Problem(slice(output, output + 1), costs, lambda f: 1 - signs * f[:, 0], classes)

    if len(present) < 2:
        raise ValueError("Only one class has weight, so the model is a constant.")
    if len(present) == 2:  # Crammer and Singer's problem then is this one, at twice the costs
        first, second = present
        output = 0 if len(names) == 2 else second
        costs = 2 * weighted if fit.is_joint else weighted
        return [against_rest(second, output, costs, (names[first], names[second]))]
    if fit.is_joint:
        is_own = fit.labels[:, None] == np.arange(len(names))
        is_rival = ~is_own & fit.has_weight

        def shortfalls(f: Floats) -> Floats:
            return np.asarray(1 - f[is_own] + f.max(axis=1, where=is_rival, initial=-math.inf))

        return [Problem(slice(len(names)), weighted, shortfalls, tuple(names))]
    return [
        against_rest(label, label, np.where(fit.labels == label, weighted, costs), (names[label],))
        for label in present
    ]


def _objective(fit: FittedLinear, problem: Problem, stretch: float = 1, shift: float = 0) -> float:
    let_signals_in()
    slack = np.maximum(problem.shortfalls(stretch * fit.values[:, problem.outputs] + shift), 0)
    kept = problem.costs > 0
    loss = problem.costs[kept] @ slack[kept] ** (2 if fit.is_squared else 1)
    return fit.penalty(problem.outputs, stretch, shift) + float(loss)


def _fitted_again(fit: FittedLinear, X: Any, y: Any) -> FittedLinear:
    """For a model of scikit-learn's, which records no gap. Any gap that the new fit leaves is part
    of its bound, so it need not warn."""
    svm = fit.estimator
    ours = with_settings_of(svm, LinearSVC() if is_classifier(svm) else LinearSVR())
    ours.set_params(intercept_scaling=fit.scaling or 1, **_NEW_FIT)
    with warnings.catch_warnings(action="ignore"):
        return FittedLinear(ours.fit(X, y, fit.weights), X, y, fit.weights)


def _check_bound(fit: FittedLinear, problem: Problem, lower_bound: float) -> None:
    """The fit's certificate holds only for its own problem. On another, a small move usually
    gains more than it allows."""
    values = fit.values[problem.costs > 0, problem.outputs]
    middle = values.mean() if fit.scaling and values.size else 0.0
    moves = [(1 + move, -move * middle) for move in _MOVES]
    if fit.scaling:
        moves += [(1, move * _unit(fit)) for move in _MOVES]
    least = min(_objective(fit, problem, stretch, shift) for stretch, shift in moves)
    if least < lower_bound * (1 - _ROUNDING):
        raise mismatch(
            "the model is further from optimal than its duality_gap_ allows, so the rows, the "
            "weights or the model have changed"
        )


def _unit(fit: FittedLinear) -> float:
    return 1.0 if is_classifier(fit.estimator) else float(fit.targets[fit.weights > 0].std())


def _report(fit: FittedLinear, problem: Problem, lower_bound: float) -> Diagnosis:
    shortfalls = problem.shortfalls(fit.values[:, problem.outputs])
    slack = np.maximum(shortfalls, 0)
    kept = problem.costs > 0
    primal = _objective(fit, problem)
    without_slack = "inside" if problem.classes is None else "outside"
    if fit.is_squared:
        sets = np.where(slack > 0, "slack", without_slack)
    else:
        near = ON_MARGIN * _unit(fit)
        sets = np.select([shortfalls < -near, shortfalls > near], [without_slack, "bound"], "on")
    report = Diagnosis(
        fit.title,
        np.arange(len(slack)),
        2 * problem.costs * slack if fit.is_squared else None,
        slack,
        np.where(kept, sets, "dropped"),
        primal_objective=primal,
        dual_objective=float(lower_bound),
        duality_gap=float(primal - lower_bound),
        kkt_violation=None,
    )
    if problem.classes is None:
        return replace(report, epsilon=float(fit.estimator.epsilon))
    margins = 1 - shortfalls
    least = float(margins[kept].min(initial=math.inf))
    report = replace(
        report,
        classes=problem.classes,
        functional_margins=margins,
        functional_margin=least,
        hinge_loss=float(np.average(slack, weights=fit.weights)),
    )
    norms = fit.norms[problem.outputs]
    if len(norms) > 1:  # each pair of classes has a margin of its own width
        return report
    with np.errstate(all="ignore"):  # |w| may be 0
        return replace(
            report,
            geometric_margins=margins / norms[0],
            geometric_margin=float(least / norms[0]),
            margin_width=float(2 / norms[0]),
        )
