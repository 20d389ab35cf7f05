"""The table of formulations: from labels, weights, C and nu to the duals that the solver takes."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from svmfast._data._targets import centred_targets
from svmfast._dual._problems import Problems, Variant
from svmfast._dual._variables import bounded_rows
from svmfast._types import Floats, Indices

_LEAST_SPREAD = 1e-8  # of the targets' size; below it they are a constant and its rounding
_ROUNDING = 1e-12  # of a sum of coefficients, relatively
_NEARLY_FULL = 0.25  # how far from its bound, relatively, nu-SVC's largest may land and be put back
_ONE_CLASS_LEFT = "all samples with positive weights belong to the same class"


class Parameters(NamedTuple):
    """What to fit, under scikit-learn's names. A formulation ignores those that it does not use."""

    formulation: str  # a key of FORMULATIONS
    kernel: str = "rbf"
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0
    C: float = 1.0
    nu: float = 0.5
    epsilon: float = 0.0
    tol: float = 1e-3
    max_iter: int = -1
    shrinking: bool = True
    random_state: Any = None  # a RandomState asks for Platt's sigmoids, and draws their folds
    quantiles: tuple[float, ...] = (0.5,)  # the model has an output for each


class Targets(NamedTuple):
    """`make_targets` makes and checks them."""

    y: Any  # class numbers, regression targets or None
    weights: Floats  # each row's bound at C=1; 0 drops it
    sample_weights: Floats  # the same without the classes' factors
    n_classes: int

    def of_rows(self, rows: Indices) -> "Targets":
        y = None if self.y is None else self.y[rows]
        return Targets(y, self.weights[rows], self.sample_weights[rows], self.n_classes)


class Posed(NamedTuple):
    problems: Problems  # with a variant for each output of a regression, and else with one
    offset: float = 0.0  # taken out of the targets, and so to be added to the intercept


class Formulation(NamedTuple):
    parameters: tuple[str, ...]  # which of C, nu and epsilon it has
    task: str  # "classification", "regression" or "novelty"
    pose: Callable[[Parameters, Targets], Posed]
    check: Callable[[Parameters, Targets], None] = lambda parameters, targets: None
    # An earlier model's coefficients, at the problems' variables, as a start: it gets them and the
    # growth of C, and returns them with the growth that is still to be applied.
    adapt: Callable[[Problems, Floats, float], tuple[Floats, float]] = (
        lambda problems, coef, growth: (coef, growth)
    )


def make_targets(
    parameters: Parameters, y: Any, sample_weights: Floats, class_weights: Floats | None = None
) -> Targets:
    """A classifier has class numbers as y, and a weight for each class. Raises ValueError if the
    formulation has no solution for them."""
    targets = Targets(y, sample_weights, sample_weights, 0)
    if class_weights is not None:
        targets = Targets(y, sample_weights * class_weights[y], sample_weights, len(class_weights))
    FORMULATIONS[parameters.formulation].check(parameters, targets)
    return targets


def box_bounds(C: float, weights: Floats) -> Floats:
    """C times the weights, where a weight of 0 beats an infinite C."""
    if math.isinf(C):
        return np.where(weights > 0, math.inf, 0)
    with np.errstate(over="ignore"):
        return float(C) * weights


def largest_nu(first_weight: float, second_weight: float) -> float:
    """The largest nu for two classes with these sums of weights."""
    return 2 * min(first_weight, second_weight) / (first_weight + second_weight)


def _pose_c_svc(parameters: Parameters, targets: Targets) -> Posed:
    """b = y alpha, with a range for each class."""
    rows, starts, upper = bounded_rows(parameters.C, targets.weights, targets.y, targets.n_classes)
    variant = Variant(np.ones(len(rows)), np.zeros(len(rows)), upper, parameters.tol)
    return Posed(Problems(rows, starts, True, [variant]))


def _check_c_svc(parameters: Parameters, targets: Targets) -> None:
    if np.count_nonzero(np.bincount(targets.y, targets.weights)) < 2:
        raise ValueError(f"Invalid input - {_ONE_CLASS_LEFT}.")


def _pose_nu_svc(parameters: Parameters, targets: Targets) -> Posed:
    """p is 0, and each class's alphas sum to nu / 2 of the pair's weight."""
    rows, starts, upper = bounded_rows(1, targets.weights, targets.y, targets.n_classes)
    zeros = np.zeros(len(rows))
    variant = Variant(zeros, zeros, upper, parameters.tol, sum_share=parameters.nu / 2)
    return Posed(Problems(rows, starts, True, [variant], divides_by_margin=True))


def _check_nu_svc(parameters: Parameters, targets: Targets) -> None:
    totals = [total for total in np.bincount(targets.y, targets.weights).tolist() if total > 0]
    if len(totals) < 2:
        raise ValueError(f"specified nu is infeasible: {_ONE_CLASS_LEFT}.")
    limit = largest_nu(min(totals), max(totals))
    if parameters.nu > limit * (1 + 1e-9):
        raise ValueError(
            "specified nu is infeasible: with these class sizes and weights the largest feasible "
            f"nu is {limit:.10g}; got {parameters.nu}."
        )


def _adapt_nu_svc(problems: Problems, coef: Floats, growth: float) -> tuple[Floats, float]:
    """A model's coefficients were divided by its margin. The sum of the alphas undoes that."""
    variant = problems.variants[0]
    wanted = problems.sums(variant.upper) * 2 * variant.sum_share
    sizes = problems.sums(np.abs(coef))
    coef = coef * problems.spread(wanted / np.where(sizes > 0, sizes, 1))
    # With other rows that is a little off, and the largest ones show where the bounds were.
    problem = problems.spread(np.arange(problems.n_problems)).astype(np.intp)
    fullest = np.zeros(problems.n_problems)
    np.maximum.at(fullest, problem.ravel(), (np.abs(coef) / variant.upper).ravel())
    return coef / problems.spread(np.where(np.abs(fullest - 1) < _NEARLY_FULL, fullest, 1)), 1.0


def _pose_one_class(parameters: Parameters, targets: Targets) -> Posed:
    """b = alpha. The gradient scales with the alphas' sum, so a small sum scales `tol` with it."""
    rows, starts, upper = bounded_rows(1, targets.weights)
    zeros = np.zeros(len(rows))
    tol = parameters.tol * min(1.0, parameters.nu * upper.sum())
    variant = Variant(zeros, zeros, upper, tol, sum_share=parameters.nu)
    return Posed(Problems(rows, starts, False, [variant]))


def _pose_epsilon_svr(parameters: Parameters, targets: Targets) -> Posed:
    """b = alpha - alpha*. One of the two is always 0, so a row needs one variable.

    The coefficients sum to 0, so a constant in the targets belongs to the intercept. The median is
    taken out, since that leaves the usual target its digits however wild a few others are.

    The gradient has the unit of the targets, so a small spread scales `tol` down with it.
    """
    rows, starts, upper = bounded_rows(parameters.C, targets.weights)
    p, median, distances = centred_targets(targets.y.take(rows))
    spread = max(2 * distances / len(p), _LEAST_SPREAD * abs(median))
    tol = parameters.tol * (spread if 0 < spread < 1 else 1)
    variant = Variant(p, -upper, upper, tol, parameters.epsilon)
    return Posed(Problems(rows, starts, False, [variant]), median)


def _pose_nu_svr(parameters: Parameters, targets: Targets) -> Posed:
    """b = (alpha, -alpha*). Both can be nonzero here, so a row is in each of a pair of ranges.

    Only their sum is public. Where the tube has no width and they cancel, the gap seen from that
    sum can be twice theirs, so they are solved to half of `tol`.
    """
    once, median = _pose_epsilon_svr(parameters, targets)
    n_rows = len(once.rows)
    variant = Variant(
        p=np.concatenate([once.variants[0].p, -once.variants[0].p]),
        lower=np.zeros(2 * n_rows),
        upper=np.concatenate([once.variants[0].upper] * 2),
        tol=once.variants[0].tol / 2,
        sum_share=parameters.nu / 4,
    )
    rows = np.concatenate([once.rows] * 2)
    return Posed(Problems(rows, np.array([0, n_rows, 2 * n_rows]), True, [variant]), median)


def _check_nu_svr(parameters: Parameters, targets: Targets) -> None:
    if math.isinf(parameters.C):
        raise ValueError(
            "NuSVR's coefficients sum to C * nu * n_samples, so it has no solution with C=inf. "
            "Use a finite C."
        )


def _adapt_nu_svr(problems: Problems, coef: Floats, growth: float) -> tuple[Floats, float]:
    """Split into alpha and -alpha*. What their sums lack goes to both, and cancels."""
    variant = problems.variants[0]
    n_rows = problems.starts[1]
    upper = variant.upper[:n_rows]
    total = variant.sum_share * variant.upper.sum()
    above = (growth * coef[0, :n_rows]).clip(0, upper)
    below = (growth * coef[0, :n_rows]).clip(-upper, 0)
    lack = total - above.sum()
    extra = np.zeros(n_rows)
    if lack > _ROUNDING * total:
        room = upper - above + below
        extra = (lack - (np.cumsum(room) - room)).clip(0, room)
    return np.concatenate([above + extra, below - extra])[None], 1.0


def _pose_quantile_svr(parameters: Parameters, targets: Targets) -> Posed:
    """SVR without a tube, in which an error above the curve costs the quantile times C, and one
    below it the rest of C (Takeuchi, Le, Sears and Smola, JMLR 7, 2006)."""
    problems, median = _pose_epsilon_svr(parameters._replace(epsilon=0.0), targets)
    (svr,) = problems.variants
    variants = [
        svr._replace(lower=(1 - quantile) * svr.lower, upper=quantile * svr.upper)
        for quantile in parameters.quantiles
    ]
    return Posed(problems._replace(variants=variants), median)


# The first five have LIBSVM's names and order.
FORMULATIONS = {
    "c_svc": Formulation(("C",), "classification", _pose_c_svc, _check_c_svc),
    "nu_svc": Formulation(("nu",), "classification", _pose_nu_svc, _check_nu_svc, _adapt_nu_svc),
    "one_class": Formulation(("nu",), "novelty", _pose_one_class),
    "epsilon_svr": Formulation(("C", "epsilon"), "regression", _pose_epsilon_svr),
    "nu_svr": Formulation(("C", "nu"), "regression", _pose_nu_svr, _check_nu_svr, _adapt_nu_svr),
    "quantile_svr": Formulation(("C",), "regression", _pose_quantile_svr),
}
