"""Margins and objectives of a linear or Nystroem model.

Such a model keeps no multipliers. So the lower bound on its objective is the one that a new fit of
the same problem certifies. Its own `duality_gap_` would be false for any other data.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from svmfast._diagnose._diagnosis import Diagnosis
from svmfast._diagnose._fitted_linear import FittedLinear, Solution
from svmfast._parallel._poll import let_signals_in
from svmfast._types import Floats

# A fit leaves the rows on its margin this near it. In regression, it is a share of y's spread.
ON_MARGIN = 0.01


class Problem(NamedTuple):
    """min penalty + sum(costs slack^(1 or 2)), where a slack is a shortfall above 0."""

    outputs: slice
    costs: Floats
    shortfalls: Callable[[Floats], Floats]  # of the rows, from these outputs' values
    classes: tuple[Any, ...] | None = None


def diagnose_linear(fit: FittedLinear) -> list[Diagnosis]:
    """One for each class that stands against the rest, or one in all."""
    solution = fit.solution_of(fit.model)
    problems = _problems(fit)
    certified, gaps = fit.solved_again()
    reports = []
    for problem in problems:
        let_signals_in()
        lower_bound = _objective(fit, problem, certified) * (1 - gaps[problem.outputs].max())
        reports.append(_report(fit, problem, solution, lower_bound))
    return reports


def _problems(fit: FittedLinear) -> list[Problem]:
    svm = fit.estimator
    costs = svm.C * fit.weights
    if not is_classifier(svm):
        return [Problem(slice(1), costs, lambda f: np.abs(fit.y - f[:, 0]) - svm.epsilon)]
    names = svm.classes_.tolist()
    present = np.flatnonzero(fit.has_weight).tolist()
    weighted = costs * fit.factors[fit.y]

    def against_rest(label: int, output: int, costs: Floats, classes: tuple[Any, ...]) -> Problem:
        signs = np.where(fit.y == label, 1.0, -1.0)
        return Problem(slice(output, output + 1), costs, lambda f: 1 - signs * f[:, 0], classes)

    if len(present) < 2:
        raise ValueError("Only one class has weight, so the model is a constant.")
    if len(present) == 2:  # Crammer and Singer's problem then is this one, at twice the costs
        first, second = present
        output = 0 if len(names) == 2 else second
        costs = 2 * weighted if fit.parameters.joint else weighted
        return [against_rest(second, output, costs, (names[first], names[second]))]
    if fit.parameters.joint:
        is_own = fit.y[:, None] == np.arange(len(names))
        is_rival = ~is_own & fit.has_weight

        def shortfalls(f: Floats) -> Floats:
            return np.asarray(1 - f[is_own] + f.max(axis=1, where=is_rival, initial=-math.inf))

        return [Problem(slice(len(names)), weighted, shortfalls, tuple(names))]
    return [
        against_rest(label, label, np.where(fit.y == label, weighted, costs), (names[label],))
        for label in present
    ]


def _objective(fit: FittedLinear, problem: Problem, solution: Solution) -> float:
    slack = np.maximum(problem.shortfalls(solution.values[:, problem.outputs]), 0)
    kept = problem.costs > 0
    loss = problem.costs[kept] @ slack[kept] ** (2 if fit.parameters.squared else 1)
    return float(solution.penalties[problem.outputs].sum() + loss)


def _report(
    fit: FittedLinear, problem: Problem, solution: Solution, lower_bound: float
) -> Diagnosis:
    shortfalls = problem.shortfalls(solution.values[:, problem.outputs])
    slack = np.maximum(shortfalls, 0)
    kept = problem.costs > 0
    primal = _objective(fit, problem, solution)
    lower_bound = min(lower_bound, primal)  # which only rounding can pass
    without_slack = "inside" if problem.classes is None else "outside"
    if fit.parameters.squared:
        sets = np.where(slack > 0, "slack", without_slack)
    else:
        near = ON_MARGIN * (fit.y[kept].std() if problem.classes is None else 1)
        sets = np.select([shortfalls < -near, shortfalls > near], [without_slack, "bound"], "on")
    report = Diagnosis(
        fit.title,
        np.arange(len(slack)),
        2 * problem.costs * slack if fit.parameters.squared else None,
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
    norms = solution.norms[problem.outputs]
    if len(norms) > 1:  # each pair of classes has a margin of its own width
        return report
    with np.errstate(all="ignore"):  # |w| may be 0
        return replace(
            report,
            geometric_margins=margins / norms[0],
            geometric_margin=float(least / norms[0]),
            margin_width=float(2 / norms[0]),
        )
