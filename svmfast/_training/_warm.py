"""Warm starts: the last fit's coefficients as the starting point of a new problem."""

import contextlib
from typing import Any

import numpy as np

from svmfast._common._types import Floats, Indices
from svmfast._solvers._problem import Problem
from svmfast._solvers._solve import Outcome, Solution, Worker

# A rescaled coefficient that is this close to its bound, relatively, was at its bound.
_AT_BOUND = 1 - 1e-12
# Steps keep the coefficients' sum only to the rounding of the largest. From a start this many
# times larger than its solution, that error could matter.
_MAX_SHRINKAGE = 1e4


class LastFit:
    """A model's coefficients by training row. `growth` is the new C over the model's."""

    def __init__(self, n_rows: int, support: Indices, dual_coef: Floats, growth: float) -> None:
        self._column = np.full(n_rows, len(support))
        self._column[support] = np.arange(len(support))
        self._dual_coef = np.pad(dual_coef, ((0, 0), (0, 1)))
        self.growth = growth
        self.settled: dict[int, Any] = {}  # PairFits, by index, that are known to be optimal still

    def of_rows(self, rows: Indices) -> Floats:
        """The coefficients of a model that is one problem."""
        coef: Floats = self._dual_coef[0].take(self._column.take(rows))
        return coef

    def of_pair(self, i: int, j: int, rows: Indices, n_positive: int) -> Floats:
        """The coefficients of classes i < j, positive for i, whose rows come first."""
        if len(self._dual_coef) == 1:
            return -self.of_rows(rows)
        first, second = self._column.take(rows[:n_positive]), self._column.take(rows[n_positive:])
        return np.concatenate([self._dual_coef[j - 1].take(first), self._dual_coef[i].take(second)])


def solve_warm(worker: Worker, problem: Problem, coef: Floats, growth: float) -> Solution:
    """Solve from `coef`, which has an entry per variable. If that goes wrong, solve cold."""
    guess = _adapt(problem, coef, growth)
    size = np.abs(guess).max()
    with contextlib.suppress(ValueError):  # "not separable", which a cold solve has to confirm
        solution = worker.solve(problem, guess)
        sound = solution.report.outcome in (Outcome.CONVERGED, Outcome.OUT_OF_STEPS)
        if sound and size <= _MAX_SHRINKAGE * np.abs(solution.coef).max():
            return solution
    return worker.solve(problem)


def _adapt(problem: Problem, coef: Floats, growth: float) -> Floats:
    """A point in the problem's box with the shape of the old solution."""
    if len(problem.totals) == 1:
        return _follow_C(problem, coef, growth)
    if problem.rows[0] == problem.rows[problem.split]:
        return _split_in_two(problem, coef[: problem.split] * growth)
    # NuSVC's public coefficients are rescaled, and the sum of the alphas tells by how much.
    size = np.abs(coef).sum()
    return _snap(problem, coef * (2 * problem.totals[0] / size) if size else coef)


def _follow_C(problem: Problem, coef: Floats, growth: float) -> Floats:
    """Where most support vectors are at their bound, the solution grows with C; else it stays.

    Along grids of C on magic, letter and diamonds, always scaling took up to 1.7 times as long
    as this rule, and never scaling up to 1.4 times.
    """
    if growth != 1:
        scaled = coef * growth
        at_bound = np.abs(scaled) >= _AT_BOUND * np.maximum(problem.high, -problem.low)
        if 2 * np.count_nonzero(at_bound) > np.count_nonzero(coef):
            return _snap(problem, scaled)
    return coef.clip(problem.low, problem.high)


def _split_in_two(problem: Problem, coef: Floats) -> Floats:
    """NuSVR's alpha and -alpha*. What their sums lack goes to both, which changes no score."""
    guess = _snap(problem, np.tile(coef, 2))
    above, below = np.split(guess, 2)
    lack = problem.totals[0] - above.sum()
    if lack > (1 - _AT_BOUND) * problem.totals[0]:
        room = problem.high[: problem.split] - above + below
        extra = (lack - (np.cumsum(room) - room)).clip(0, room)
        above += extra
        below -= extra
    return _snap(problem, guess)


def _snap(problem: Problem, coef: Floats) -> Floats:
    """Clip to the box, and put back on its bound what rounding moved off it."""
    coef = np.where(coef >= _AT_BOUND * problem.high, problem.high, coef)
    return np.where(coef <= _AT_BOUND * problem.low, problem.low, coef)
