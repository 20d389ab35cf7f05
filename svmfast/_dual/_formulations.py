"""The five formulations: from labels, weights, C and nu to the problems that the solver takes."""

from typing import Any, NamedTuple

import numpy as np

from svmfast._dual._problems import Folds, Problems
from svmfast._estimators._validation import box_bounds
from svmfast._types import Floats, Indices

N_FOLDS = 5  # of Platt scaling
_FAR = 1e250  # a target further out has its row at the bound either way, and would overflow
_LEAST_SPREAD = 1e-8  # of the targets' size; below it they are a constant and its rounding


class Goal(NamedTuple):
    """What to fit. A formulation ignores the numbers that it does not have."""

    formulation: str  # a key of POSERS
    C: float = 1.0
    nu: float = 0.5
    epsilon: float = 0.0
    folds: np.random.RandomState | None = None  # draws Platt's folds, if sigmoids are wanted


class Targets(NamedTuple):
    y: Any  # class numbers, regression targets or None
    weights: Floats  # each row's bound at C=1; 0 drops it
    n_classes: int = 0
    sample_weights: Floats | None = None  # without the classes' factors, for Platt's sigmoid

    def of_rows(self, rows: Indices) -> "Targets":
        y = None if self.y is None else self.y[rows]
        sample_weights = None if self.sample_weights is None else self.sample_weights[rows]
        return Targets(y, self.weights[rows], self.n_classes, sample_weights)


def largest_nu(first_weight: float, second_weight: float) -> float:
    """The largest nu for two classes with these sums of weights."""
    return 2 * min(first_weight, second_weight) / (first_weight + second_weight)


def c_svc(goal: Goal, targets: Targets) -> tuple[Problems, float]:
    """b = y alpha, with a side for each class."""
    bounds = box_bounds(goal.C, targets.weights)
    rows = _kept(bounds)
    rows = rows[np.argsort(targets.y[rows], kind="stable")]
    labels = targets.y[rows]
    high = bounds[rows]
    folds = None
    if goal.folds is not None:  # every class is spread evenly over the folds
        shuffled = goal.folds.permutation(len(rows))
        fold = np.empty(len(rows), np.int8)
        fold[shuffled[np.argsort(labels[shuffled], kind="stable")]] = np.arange(len(rows)) % N_FOLDS
        held_out = fold == np.arange(N_FOLDS)[:, None]
        folds = Folds(np.where(held_out, 0, high), held_out * _counts(targets, rows))
    starts = np.searchsorted(labels, np.arange(targets.n_classes + 1)).astype(np.int64)
    return Problems(rows, np.ones(len(rows)), np.zeros(len(rows)), high, starts, folds=folds), 0.0


def _counts(targets: Targets, rows: Indices) -> Floats:
    """How often each row counts for Platt's sigmoid. The mean is 1, since the unit of the weights
    belongs to C and says nothing of how much evidence there is."""
    if targets.sample_weights is None:
        return np.ones(len(rows))
    counts: Floats = targets.sample_weights[rows] / targets.sample_weights[rows].max()
    counts /= counts.mean()
    return counts


def nu_svc(goal: Goal, targets: Targets) -> tuple[Problems, float]:
    """Each class's alphas sum to nu / 2 of the pair's weight."""
    problems, _ = c_svc(goal, targets)
    return problems._replace(linear=problems.low, share=goal.nu / 2, rescaled=True), 0.0


def one_class(goal: Goal, targets: Targets) -> tuple[Problems, float]:
    """Scores scale with the alphas' sum, so a small sum scales `tol` down with it."""
    rows = _kept(targets.weights)
    zeros = np.zeros(len(rows))
    high = targets.weights[rows]
    starts = np.array([0, len(rows)])
    factor = min(1.0, goal.nu * high.sum())
    return Problems(rows, zeros, zeros, high, starts, share=goal.nu, tol_factor=factor), 0.0


def epsilon_svr(goal: Goal, targets: Targets) -> tuple[Problems, float]:
    """b = alpha - alpha*. One of the two is always 0, so a row needs one variable.

    The coefficients sum to 0, so a constant in the targets belongs to the intercept. The median is
    taken out, since that leaves the usual target its digits however wild a few others are.

    The gradient has the unit of the targets, so a small spread scales `tol` down with it.
    """
    bounds = box_bounds(goal.C, targets.weights)
    rows = _kept(bounds)
    y = targets.y[rows]
    high = bounds[rows]
    starts = np.array([0, len(rows)])
    middle = np.partition(y, len(y) // 2)[len(y) // 2]
    linear = 2 * (y / 2 - middle / 2).clip(-_FAR, _FAR)
    spread = max(2 * np.abs(linear).mean(), _LEAST_SPREAD * abs(middle))
    factor = min(float(spread), 1.0) or 1.0
    return Problems(rows, linear, -high, high, starts, goal.epsilon, tol_factor=factor), middle


def nu_svr(goal: Goal, targets: Targets) -> tuple[Problems, float]:
    """b = (alpha, -alpha*). Both can be nonzero here, so a row is in each of two sides.

    Only their sum is public. Where the tube has no width and they cancel, the gap seen from that
    sum can be twice theirs, so they are solved to half of `tol`.
    """
    one, middle = epsilon_svr(goal, targets)
    rows = np.tile(one.rows, 2)
    high = np.tile(one.high, 2)
    starts = np.arange(3) * len(one.rows)
    linear = np.concatenate([one.linear, -one.linear])
    low = np.zeros(len(rows))
    factor = one.tol_factor / 2
    return Problems(rows, linear, low, high, starts, share=goal.nu / 4, tol_factor=factor), middle


def _kept(bounds: Floats) -> Indices:
    if not bounds.any():
        raise ValueError("C times each sample weight is 0 in float64. Raise C or the weights.")
    return np.flatnonzero(bounds).astype(np.int32)


# Each gives the problems, and a constant for the intercept. Names and order are LIBSVM's.
POSERS = {pose.__name__: pose for pose in (c_svc, nu_svc, one_class, epsilon_svr, nu_svr)}
