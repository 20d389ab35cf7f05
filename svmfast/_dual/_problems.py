"""The dual problems that the solver takes (see _smo.pyx), and their solutions, in flat arrays."""

import enum
from typing import NamedTuple

import numpy as np

from svmfast._types import Floats, Indices


class Folds(NamedTuple):
    """For each fold and variable: its bound without the fold, and its rows in the fold."""

    high: Floats
    counts: Floats


class Problems(NamedTuple):
    """Variables in *sides*, such as classes. One side alone is one problem. Otherwise each pair of
    sides (0, 1), (0, 2) ... (1, 2) ... is one, with its second side mirrored: b stands for -b.

    Coefficients are *packed* as in `dual_coef_`, with a column per variable. One of side s has
    its coefficient against side o in row o if o < s, and in row o - 1 otherwise.
    """

    rows: Indices  # each variable's row of K, as int32
    linear: Floats
    low: Floats
    high: Floats
    starts: Indices  # side s is the variables from starts[s] to starts[s + 1], as int64
    epsilon: float = 0.0
    # With a share of 0, b sums to 0. Otherwise each side sums to this share of all the problem's
    # bounds, or to as much as both sides can hold.
    share: float = 0.0
    tol_factor: float = 1.0
    rescaled: bool = False  # whether the decision function is divided by the margin
    folds: Folds | None = None  # asks for Platt's sigmoid
    above: "Problems | None" = None  # the same with larger bounds, to be solved from these

    @property
    def n_sides(self) -> int:
        return len(self.starts) - 1

    @property
    def n_problems(self) -> int:
        return max(self.n_sides * (self.n_sides - 1) // 2, 1)

    def spread(self, values: Floats | Indices) -> Floats:
        """A value for each problem, at each of its packed coefficients."""
        side = np.arange(self.n_sides)
        other = np.arange(max(self.n_sides - 1, 1))[:, None]
        problem = pair_index(side, other + (other >= side), self.n_sides)
        return np.repeat(values[problem], np.diff(self.starts), axis=1)

    def sums(self, packed: Floats | Indices) -> Floats:
        """Each problem's sum of a packed array."""
        problem = self.spread(np.arange(self.n_problems)).ravel()
        return np.bincount(problem, packed.ravel(), self.n_problems).astype(np.float64, copy=False)


def pair_index(i: Indices, j: Indices, n_sides: int) -> Indices:
    """The place of the pairs of sides i and j, whichever of the two is lower."""
    i, j = np.minimum(i, j), np.maximum(i, j)
    index: Indices = i * (2 * n_sides - i - 1) // 2 + j - i - 1
    return index


class Problem(NamedTuple):
    """The one problem that a solver holds."""

    rows: Indices
    linear: Floats
    low: Floats
    high: Floats
    split: int  # the variables from here on form a second group
    totals: tuple[float, ...]  # each group's sum
    epsilon: float

    def objective(self, coef: Floats, scores: Floats) -> float:
        """Given the scores, linear - K coef."""
        return float((coef * (self.linear + scores) / 2 - self.epsilon * np.abs(coef)).sum())


class Settings(NamedTuple):
    tol: float
    max_iter: int
    shrinking: bool
    cache_bytes: float


class Outcome(enum.IntEnum):
    """How a solve ended, from best to worst."""

    CONVERGED = 0
    IMPRECISE = 1  # float64 cannot resolve `tol`
    STALLED = 2
    OUT_OF_STEPS = 3


class Solutions(NamedTuple):
    """A problem's decision function is (K coef + intercept) / scale."""

    coef: Floats  # packed
    intercept: Floats
    scale: Floats
    gap: Floats
    n_steps: Indices
    outcome: Indices
    sigmoids: Floats  # A and B for each problem, if there are folds
    # On the training rows, each times its bound: the wrong signs, and the absolute residuals.
    errors: Floats
    above: "Solutions | None" = None


def unsolved(problems: Problems, coef: Floats) -> Solutions:
    n = problems.n_problems
    sigmoids = np.empty((0 if problems.folds is None else n, 2))
    steps, outcome = np.zeros((2, n), np.int64)
    above = problems.above and unsolved(problems.above, np.zeros_like(coef))
    errors = np.zeros((n, 2))
    return Solutions(
        coef, np.empty(n), np.ones(n), np.zeros(n), steps, outcome, sigmoids, errors, above
    )
