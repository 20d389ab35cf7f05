"""Any number of duals on one K, and their solutions. svmfast/_smo.pyx states the dual."""

import enum
from typing import NamedTuple

import numpy as np

from svmfast._model._model import pair_index
from svmfast._types import Floats, Indices


class HeldOut(NamedTuple):
    """Variables whose decision values are wanted. Both arrays are int32."""

    variables: Indices  # range by range
    columns: Indices  # where each one's value goes in `Solution.held_out`


class Variant(NamedTuple):
    """The numbers of a dual: one target, one value of C or one fold. Variants may share arrays.

    Each gives a Solution, unless it has `held_out`. Then it only adds those values to the Solution
    that it starts from. A bound of 0 keeps a variable out of the fit, while its gradient, and so
    its decision value, is still computed.
    """

    p: Floats
    lower: Floats
    upper: Floats
    tol: float
    epsilon: float = 0.0
    # With a share of 0, b sums to 0. Otherwise each range of a problem sums to this share of all
    # the problem's upper bounds, or to as much as both of its ranges can hold.
    sum_share: float = 0.0
    start: int = -1  # the number of an earlier Solution to start from, or -1
    growth: float = 1.0  # these bounds over those of the start
    held_out: HeldOut | None = None


class Problems(NamedTuple):
    """The variables lie in ranges. Each variant is solved on each range, or on each pair of ranges.

    Pairs run (0, 1), (0, 2) ... (1, 2) ..., and a pair's second range is mirrored: its b stands for
    -b. So with a range for each class, one set of arrays serves all class pairs. In pairs, every
    lower bound is 0.

    Coefficients are *packed* as in `dual_coef_`, with a column for each variable. A variable of
    range r has its coefficient against range s in row s if s < r, and else in row s - 1. Without
    pairs there is one row.

    The ranges may form several equal *sets*, one for each fold of a job. Then pairs and packing are
    within a set, and the problems are numbered set by set.
    """

    rows: Indices  # each variable's row of K, as int32
    starts: Indices  # range r is the variables from starts[r] to starts[r + 1], as int64
    is_paired: bool
    variants: list[Variant]
    divides_by_margin: bool = False  # as nu-SVC does with its decision values
    n_sets: int = 1
    # Each set's gamma as a share of K's, if they differ. K then has a formula and is not large.
    gamma_shares: Floats | None = None

    @property
    def n_ranges(self) -> int:
        """The number in one set."""
        return (len(self.starts) - 1) // self.n_sets

    @property
    def n_problems(self) -> int:
        """The number of duals in one variant."""
        n_ranges = self.n_ranges
        return self.n_sets * (n_ranges * (n_ranges - 1) // 2 if self.is_paired else n_ranges)

    @property
    def packed_shape(self) -> tuple[int, int]:
        return self.n_ranges - 1 if self.is_paired else 1, len(self.rows)

    def spread(self, values: Floats | Indices) -> Floats:
        """A value for each problem, at each of its packed coefficients."""
        if self.n_problems == 1:
            return values.repeat(len(self.rows))[None]
        own = np.arange(self.n_ranges)
        problem = own[None]
        if self.is_paired:
            row = np.arange(self.n_ranges - 1)[:, None]
            problem = pair_index(own, row + (row >= own), self.n_ranges)
        by_set = values.reshape(self.n_sets, -1)[:, problem]
        return np.repeat(np.hstack(list(by_set)), np.diff(self.starts), axis=1)

    def sums(self, packed: Floats | Indices) -> Floats:
        """Each problem's sum of a packed array, or of a number for each variable."""
        problem = self.spread(np.arange(self.n_problems)).ravel()
        terms = np.broadcast_to(packed, self.packed_shape).ravel()
        return np.bincount(problem, terms, self.n_problems).astype(np.float64, copy=False)


class Outcome(enum.IntEnum):
    """How a solve ended, from best to worst."""

    CONVERGED = 0
    IMPRECISE = 1  # float64 cannot resolve `tol`
    STALLED = 2
    OUT_OF_STEPS = 3


class Solution(NamedTuple):
    """One variant's results, with an entry for each problem.

    A decision value is (K coef + intercept) / scale.
    """

    coef: Floats  # packed
    intercept: Floats
    scale: Floats
    gap: Floats
    # Over the training rows: the wrong signs, each times its bound, and the absolute residuals,
    # each times the bound on its side.
    wrong_signs: Floats
    residuals: Floats
    n_steps: Indices
    outcome: Indices  # the worst, with the variants that add held-out values
    held_out: Floats  # decision values, packed by their `columns`


def empty_solutions(problems: Problems, guess: Floats | None) -> list[Solution]:
    """Room for the results. The first solutions' coefficients are the rows of `guess` itself, as
    far as those go, and the others are 0."""
    n_rows, n_variables = problems.packed_shape
    n_problems = problems.n_problems
    n_columns = 0
    for variant in problems.variants:
        if variant.held_out is not None:
            n_columns = max(n_columns, int(variant.held_out.columns.max(initial=-1)) + 1)
    solutions: list[Solution] = []
    for variant in problems.variants:
        if variant.held_out is None:
            first = len(solutions) * n_rows
            if guess is not None and first < len(guess):
                coef = guess[first : first + n_rows]
            else:
                coef = np.zeros((n_rows, n_variables))
            numbers = [np.zeros(n_problems) for _ in range(5)]
            counts = [np.zeros(n_problems, np.int64) for _ in range(2)]
            held_out = np.zeros((n_rows, n_columns))
            solutions.append(Solution._make((coef, *numbers, *counts, held_out)))
    return solutions


class Problem(NamedTuple):
    """The one dual that a solver holds."""

    rows: Indices
    p: Floats
    lower: Floats
    upper: Floats
    split: int  # the variables from here on form a second group
    totals: tuple[float, ...]  # each group's sum
    epsilon: float

    def objective(self, coef: Floats, gradient: Floats) -> float:
        return float((coef * (self.p + gradient) / 2 - self.epsilon * np.abs(coef)).sum())


class Point(NamedTuple):
    """Any coefficients, feasible or not, with their gradient and bounds on its errors."""

    coef: Floats
    gradient: Floats
    errors: Floats


class SolverOptions(NamedTuple):
    max_iter: int = -1  # steps for each problem, or -1 for no limit
    shrinking: bool = True
