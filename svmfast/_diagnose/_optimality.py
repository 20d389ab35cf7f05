"""Margins, both objectives and the KKT conditions of each dual problem, in float64."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from svmfast._diagnose._diagnosis import Diagnosis
from svmfast._diagnose._fitted import FittedSVM, mismatch
from svmfast._dual._formulations import largest_nu
from svmfast._model._model import class_pairs
from svmfast._types import Floats, Indices

# NuSVC's bound is recovered from a sum, so an alpha this near its bound counts as on it.
_BOUND_ROUNDING = 1e-9
# The relative error that a solver's steps may leave in a fixed sum of coefficients.
_SUM_ROUNDING = 1e-7
# A converged regression leaves each support vector a residual with its coefficient's sign. One
# that has the other sign, by ten times tol and this share of y's spread, had another target.
_WRONG_SIGN = 0.1


def diagnose_problems(fit: FittedSVM) -> list[Diagnosis]:
    """One for each pair of classes, or one in all."""
    if fit.model.formulation == "quantile_svr":
        reports = []
        for output, quantile in enumerate(np.ravel(fit.estimator.quantile_)):
            report = _regression(fit, output, quantile * fit.bounds, (1 - quantile) * fit.bounds)
            reports.append(replace(report, title=f"{fit.title}, at the quantile {quantile:g}"))
        return reports
    if fit.formulation.task == "regression":
        return [_regression(fit, 0, fit.bounds, fit.bounds)]
    if fit.formulation.task == "novelty":
        return [_one_class(fit)]
    names = fit.estimator.classes_.tolist()
    members = [np.flatnonzero(fit.labels == label) for label in range(len(names))]
    reports = []
    for pair, (first, second) in enumerate(class_pairs(len(names))):
        rows = np.union1d(members[first], members[second])
        signs = np.where(fit.labels[rows] == first, 1.0, -1.0)
        report = _classification(fit, pair, rows, signs)
        reports.append(replace(report, classes=(names[first], names[second])))
    return reports


def _classification(fit: FittedSVM, pair: int, rows: Indices, signs: Floats) -> Diagnosis:
    """min |w|^2 / 2 + sum(C slack), against max sum(alpha) - |w|^2 / 2."""
    coef = fit.coefficients(pair, rows)
    values, squared_norm = fit.values.of_problem(rows, coef, fit.model.intercept[pair])
    alpha = signs * coef
    margins = signs * values
    bounds = fit.bounds[rows]
    kept = bounds > 0
    groups = [kept]  # the rows under each equality constraint
    unit = 1.0
    if "nu" in fit.parameters and alpha.any():  # NuSVC is an SVC whose C follows from sum(alpha)
        nu = min(fit.parameters["nu"], largest_nu(bounds[signs > 0].sum(), bounds[signs < 0].sum()))
        unit = float(alpha.sum() / (nu * bounds.sum()))
        groups = [kept & (signs > 0), kept & (signs < 0)]
        bounds = unit * bounds
    sets = _kkt_sets(alpha, bounds, "outside")
    up = np.where(signs > 0, sets != "bound", sets != "outside")
    low = np.where(signs > 0, sets != "outside", sets != "bound")
    gradient = signs - values
    violation = max(_gap(gradient[up & group], gradient[low & group]) for group in groups) / unit

    slack = np.maximum(1 - margins, 0)
    least = float(margins[kept].min(initial=math.inf))
    if not np.isinf(bounds).any():
        primal = squared_norm / 2 + _weighted_sum(slack, bounds)
    elif least > 0:  # no slack is allowed, so stretch w and b until there is none
        primal = squared_norm / 2 / min(least, 1) ** 2
    else:
        primal = math.inf
    dual = alpha.sum() - squared_norm / 2
    report = _report(fit, rows, alpha, slack, sets, primal, dual, violation + _off_sum(coef, 0))
    weights = fit.weights[rows]
    with np.errstate(all="ignore"):  # |w| may be 0, or imaginary for an indefinite kernel
        per_norm = 1 / np.sqrt(squared_norm)
        return replace(
            report,
            functional_margins=margins,
            geometric_margins=margins * per_norm,
            functional_margin=least,
            geometric_margin=float(least * per_norm),
            margin_width=float(2 * per_norm),
            hinge_loss=float(_weighted_sum(slack, weights) / weights.sum()),
        )


def _regression(fit: FittedSVM, output: int, above: Floats, below: Floats) -> Diagnosis:
    """min |w|^2 / 2 + sum(C slack), against max y.coef - epsilon |coef|_1 - |w|^2 / 2.

    NuSVR adds nu sum(C) epsilon to the first, chooses epsilon, and has none in the second. `above`
    and `below` hold each row's C for a target on that side of the curve.
    """
    bounds = fit.bounds
    kept = bounds > 0
    rows = np.arange(len(bounds))
    coef = fit.coefficients(output, rows)
    values, squared_norm = fit.values.of_problem(rows, coef, fit.model.intercept[output])
    alpha = np.abs(coef)
    residuals = fit.targets - values
    sets = _kkt_sets(alpha, np.where(coef < 0, below, above), "inside")
    allowed = 10 * fit.solver_tol + _WRONG_SIGN * fit.targets[kept].std()
    converged = not fit.estimator.fit_status_
    if converged and (np.sign(coef[kept]) * residuals[kept]).min() < -allowed:
        raise mismatch("the targets of the support vectors contradict their coefficients")

    up = kept & ~((sets == "bound") & (coef > 0))
    low = kept & ~((sets == "bound") & (coef < 0))
    primal = squared_norm / 2
    dual = float((fit.targets - np.median(fit.targets[kept])) @ coef) - squared_norm / 2
    if "nu" in fit.parameters:
        total = fit.parameters["nu"] * bounds.sum()
        epsilon = _best_epsilon(np.abs(residuals[kept]), bounds[kept], total)
        primal += total * epsilon
        if alpha.sum() < total * (1 - _SUM_ROUNDING):  # the tube has no width
            violation = _gap_in_tube(residuals, coef, up, low, 0.0)
        else:
            violation = _gap_at_each_edge(residuals, coef, up, low)
    else:
        epsilon = fit.parameters.get("epsilon", 0.0)
        dual -= epsilon * alpha.sum()
        violation = _gap_in_tube(residuals, coef, up, low, epsilon)

    slack = np.maximum(np.abs(residuals) - epsilon, 0)
    costs = np.where(residuals < 0, below, above)
    if np.isinf(bounds).any():  # no stretching makes a tube feasible: charge the least exact C
        costs = np.where(kept, alpha.max(), 0)
    primal += _weighted_sum(slack, costs)
    report = _report(fit, rows, alpha, slack, sets, primal, dual, violation + _off_sum(coef, 0))
    return replace(report, epsilon=epsilon)


def _gap_in_tube(residuals: Floats, coef: Floats, up: Any, low: Any, epsilon: float) -> float:
    """A coefficient pays epsilon to move away from 0, and regains it on the way back."""
    gradient_up = residuals + np.where(coef < 0, epsilon, -epsilon)
    gradient_down = residuals + np.where(coef > 0, -epsilon, epsilon)
    return _gap(gradient_up[up], gradient_down[low])


def _gap_at_each_edge(residuals: Floats, coef: Floats, up: Any, low: Any) -> float:
    """NuSVR has an equality constraint for each edge of its tube."""
    upper_edge = residuals[up].max(initial=-math.inf) - residuals[coef > 0].min()
    lower_edge = residuals[coef < 0].max() - residuals[low].min(initial=math.inf)
    return float(max(upper_edge, lower_edge, 0))


def _best_epsilon(errors: Floats, bounds: Floats, total: float) -> float:
    """The tube that NuSVR's primal prefers: the rows beyond it have at most `total` in bounds."""
    order = np.argsort(-errors)
    n_beyond = np.searchsorted(np.cumsum(bounds[order]), total * (1 + _BOUND_ROUNDING), "right")
    return float(np.append(errors[order], 0)[n_beyond])


def _one_class(fit: FittedSVM) -> Diagnosis:
    """min |w|^2 / 2 + sum(weight slack) - nu sum(weight) offset, against max -|w|^2 / 2."""
    bounds = fit.bounds
    rows = np.arange(len(bounds))
    alpha = fit.coefficients(0, rows)
    intercept = fit.model.intercept[0]
    total = fit.parameters["nu"] * bounds.sum()
    values, squared_norm = fit.values.of_problem(rows, alpha, intercept)
    sets = _kkt_sets(alpha, bounds, "outside")
    up = (bounds > 0) & (sets != "bound")
    low = alpha > 0
    violation = _gap(-values[up], -values[low]) + _off_sum(alpha, total)
    slack = np.maximum(-values, 0)
    primal = squared_norm / 2 + _weighted_sum(slack, bounds) + total * intercept
    return _report(fit, rows, alpha, slack, sets, primal, -squared_norm / 2, violation)


def _report(
    fit: FittedSVM,
    rows: Indices,
    alpha: Floats,
    slack: Floats,
    sets: Any,
    primal: float,
    dual: float,
    violation: float,
) -> Diagnosis:
    return Diagnosis(
        fit.title,
        rows,
        np.abs(alpha),  # without negative zeros
        slack,
        sets,
        primal_objective=float(primal),
        dual_objective=float(dual),
        duality_gap=float(primal - dual),
        kkt_violation=float(violation),
    )


def _weighted_sum(slack: Floats, weights: Floats) -> float:
    """A row of weight 0 adds nothing, even if its slack is not finite."""
    return float(weights @ np.where(weights > 0, slack, 0))


def _kkt_sets(alpha: Floats, bounds: Floats, name_at_zero: str) -> Any:
    if (alpha < 0).any() or (alpha > bounds * (1 + _BOUND_ROUNDING)).any():
        raise mismatch("an alpha lies outside its bounds, so sample_weight or C has changed")
    at_bound = alpha >= bounds * (1 - _BOUND_ROUNDING)
    return np.select([bounds == 0, alpha == 0, at_bound], ["dropped", name_at_zero, "bound"], "on")


def _gap(gradient_in_up: Floats, gradient_in_low: Floats) -> float:
    """The solver's gap, from gradients with the intercept taken out. A wrong intercept widens it.

    "up" and "low" are LIBSVM's sets: the rows whose signed coefficient can rise, and can fall.
    """
    return float(gradient_in_up.max(initial=0) - gradient_in_low.min(initial=0))


def _off_sum(coef: Floats, total: float) -> float:
    """Infinite if the dual's equality constraint is broken, and else 0."""
    return 0 if abs(coef.sum() - total) <= _SUM_ROUNDING * np.abs(coef).sum() else math.inf
