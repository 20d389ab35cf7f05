"""Seeing one problem through: SMO, an interior-point start if it crawls, and when to give up."""

import enum
import math
from typing import NamedTuple

import numpy as np

from svmfast._common._samples import Samples
from svmfast._common._threads import serial_blas
from svmfast._common._types import Floats, Poll, Table
from svmfast._gram._kernel import Kernel, Tiling
from svmfast._smo import Solver, Status
from svmfast._solvers import _interior
from svmfast._solvers._copies import Merger, find_copies
from svmfast._solvers._primal import far_centre, margin_levels
from svmfast._solvers._problem import Problem
from svmfast._solvers._watch import HardMargin, StallWatch

# Up to this many variables, float32 saves less than its certificate costs.
_SMALL_PROBLEM = 400
# float32 is used while a usual coefficient's worst rounding stays under this share of the margin.
_MAX_ROUGH_EFFECT = 0.1
# Beyond this, bounds and targets come too near float32's range.
_MAX_ROUGH_SIZE = 1e12
# A solve is first looked at after this work (about 0.2 s), plus this many passes over K.
# Few solves get that far. Each further look doubles the work.
_FIRST_LOOK = 2e10
_USUAL_PASSES = 16
# A lone column of K costs about 32 times its entries. The search for a factor, which may be in
# vain, gets an eighth of the work so far.
_COLUMN_COST = 32 * 8
# A factor of K may always take this much memory, whatever `cache_size` says.
_LEAST_FACTOR_BYTES = 32e6


class Settings(NamedTuple):
    tol: float
    max_iter: int
    shrinking: bool
    cache_bytes: float


class Outcome(enum.IntEnum):
    """How a solve ended, from best to worst."""

    CONVERGED = 0
    IMPRECISE = 1
    STALLED = 2
    OUT_OF_STEPS = 3


_OUTCOMES = {
    Status.CONVERGED: Outcome.CONVERGED,
    Status.IMPRECISE: Outcome.IMPRECISE,
    Status.PAUSED: Outcome.STALLED,
    Status.OUT_OF_STEPS: Outcome.OUT_OF_STEPS,
}


class Report(NamedTuple):
    outcome: Outcome = Outcome.CONVERGED
    gap: float = 0.0
    n_steps: int = 0


class Solution(NamedTuple):
    coef: Floats
    levels: list[float]  # see _primal.margin_levels
    scores: Floats  # linear - K coef: a view that lasts until the worker's next solve
    report: Report


class Gram:
    """K among the training samples, shared by every problem and thread of a fit.

    Linear data far from the origin is moved by its centre m. With x = c + m and a fixed
    sum(b), K b = C C' b + sum(b) C m + m.w: a new linear term, and a constant.
    """

    def __init__(self, kernel: Kernel, samples: Samples, n_threads: int) -> None:
        self.centre = far_centre(samples, n_threads) if kernel.name == "linear" else None
        if self.centre is not None:
            samples = samples.minus(self.centre)
            self.along_centre = np.asarray((samples.table() * self.centre).sum(axis=1))
            self.centre_square = float(np.square(self.centre).sum())
        self.samples = samples
        self.tiling = Tiling(kernel, samples, n_threads, len(samples) > _SMALL_PROBLEM)
        searched = len(samples) > _SMALL_PROBLEM and kernel.name != "precomputed"
        self.first_copy = find_copies(samples, n_threads) if searched else None
        rough = self.tiling.rough
        self._rough_error = math.inf if rough is None else float(rough.roundoff.mean()) ** 2

    def suits_float32(self, problem: Problem) -> bool:
        if len(problem.rows) <= _SMALL_PROBLEM:
            return False
        bounds, margin = problem.high - problem.low, max(np.abs(problem.linear).max(), 1)
        total = bounds.sum()
        effect = total / len(bounds) * self._rough_error / margin
        return bool(max(total, margin) < _MAX_ROUGH_SIZE and effect < _MAX_ROUGH_EFFECT)


class Worker:
    """Solves problems of up to `capacity` variables in turn, reusing its memory."""

    def __init__(
        self,
        gram: Gram,
        settings: Settings,
        capacity: int,
        cache_bytes: float,
        n_threads: int,
        poll: Poll,
    ) -> None:
        self._gram, self._settings, self._poll = gram, settings, poll
        tiling = gram.tiling
        exact = tiling.matrix(tiling.exact, n_threads, poll)
        # A small linear problem takes the same steps as its precomputed matrix, bit for bit.
        exact.keeps_w &= len(gram.samples) > _SMALL_PROBLEM
        rough = None if tiling.rough is None else tiling.matrix(tiling.rough, n_threads, poll)
        self.solver = Solver(exact, rough, capacity, cache_bytes, settings.shrinking)

    def solve(self, problem: Problem, guess: Floats | None = None) -> Solution:
        """Solve from a feasible point near `guess`, or from the usual start."""
        if self._gram.first_copy is None or len(problem.rows) <= _SMALL_PROBLEM:
            return self._solve_centred(problem, guess)
        merger = Merger(problem, self._gram.first_copy)
        if guess is not None:
            guess = merger.gather(guess.clip(problem.low, problem.high))
        solution = self._solve_centred(merger.merged, guess)
        return solution._replace(
            coef=merger.share_out(solution.coef), scores=solution.scores[merger.owner]
        )

    def _solve_centred(self, problem: Problem, guess: Floats | None) -> Solution:
        gram, solver, total = self._gram, self.solver, sum(problem.totals)
        if gram.centre is not None:
            along = gram.along_centre[problem.rows]
            problem = problem._replace(linear=problem.linear - total * along)

        coef, status = self.optimise(problem, problem.feasible(guess))
        scores = solver.scores
        levels = margin_levels(problem, coef, scores, solver.extremes)
        if gram.centre is not None:
            constant = float((along * coef).sum()) + total * gram.centre_square
            scores, levels = scores - constant, [level - constant for level in levels]
        return Solution(coef, levels, scores, Report(_OUTCOMES[status], solver.gap, solver.n_steps))

    def optimise(self, problem: Problem, coef: Floats) -> tuple[Floats, Status]:
        """The heart of `solve`: from a feasible `coef`, with no merging or centring."""
        solver, max_iter = self.solver, self._settings.max_iter
        tol = self._settings.tol * problem.tol_factor
        pass_work = len(coef) ** 2 * solver.exact.entry_cost
        budget = min(_FIRST_LOOK + _USUAL_PASSES * pass_work, self._linear_work(len(coef)))
        solver.start(problem, coef, tol, self._gram.suits_float32(problem))
        status = solver.run(budget, max_iter)
        if status == Status.CONVERGED:
            return coef, status

        hard = HardMargin(problem, solver.exact) if np.isinf(problem.high).any() else None
        watch, restarted = StallWatch(problem, pass_work), False
        while status != Status.CONVERGED:
            if hard is not None:
                hard.check(coef, solver.scores)
            if status != Status.PAUSED:
                break
            levels = margin_levels(problem, coef, solver.scores, solver.extremes)
            stalled = watch.stalled(solver.work, solver.gain, coef, solver.scores, levels)
            better = None
            if not restarted:
                with serial_blas():
                    # A stalled solve has nothing to lose, so it may spend more on this.
                    features = self._features(problem, solver.work * (64 if stalled else 1))
                    if features is not None:
                        restarted, cap = True, math.inf if hard is None else hard.cap
                        better = _interior.interior_start(
                            problem, features, coef, cap, tol, self._poll
                        )
            if better is not None:
                coef = better
                solver.jump(problem, coef)
            elif stalled:
                break
            status = solver.run(2 * solver.work, max_iter)
        return coef, status

    def _linear_work(self, n_variables: int) -> float:
        """The cost of an interior-point start on the samples themselves, if K is linear."""
        samples = self._gram.samples
        if self._gram.tiling.kernel.name != "linear" or samples.width > _interior.MAX_RANK:
            return math.inf
        length = None if samples.columns is None else len(samples.values) / len(samples)
        return _interior.interior_work(n_variables, samples.width, length)

    def _features(self, problem: Problem, allowance: float) -> Table | None:
        """Z with Z Z' = K, if an interior-point start on it costs no more than `allowance`.

        Waiting until SMO has spent as much keeps the total within twice the better choice.
        """
        n = len(problem.rows)
        if self._linear_work(n) <= allowance:
            return self._gram.samples.table()[problem.rows]
        room = max(self._settings.cache_bytes, _LEAST_FACTOR_BYTES) / (2 * 8 * n)
        column_work = _COLUMN_COST * n * self.solver.exact.entry_cost
        rank = int(min(n, _interior.MAX_RANK, room, allowance / column_work))
        while rank and _interior.interior_work(n, rank) > allowance:
            rank = rank * 3 // 4
        return _interior.factor(self.solver.exact, problem.rows, rank, self._poll)
