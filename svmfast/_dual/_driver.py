"""The driver: every decision about a solve that does not converge at its first short attempt.

It lets the solver go on, raises its precision, gives it a better point, or gives up. Work is
counted, never timed, and a pause changes nothing.
"""

import math

import numpy as np

from svmfast._dual import _interior
from svmfast._dual._batch import feasible
from svmfast._dual._problems import Outcome, Problem, Settings
from svmfast._dual._watch import HardMargin, StallWatch
from svmfast._kernel._shared_kernel import SharedKernel
from svmfast._linalg._low_rank import exact_factor
from svmfast._parallel._threads import serial_blas
from svmfast._smo import Solver
from svmfast._types import Floats, Poll, Table

# A solve is first looked at after this work (about 0.2 s), plus this many passes over K.
# Few solves get that far. Each further look doubles the work.
_FIRST_LOOK = 2e10
_USUAL_PASSES = 16
# A lone column of K costs about 32 times its entries. The search for a factor, which may be in
# vain, gets an eighth of the work so far.
_COLUMN_COST = 32 * 8
# A factor of K may always take this much memory, whatever `cache_size` says.
_LEAST_FACTOR_BYTES = 32e6
# Certificates that fail in float64 fail by rounding. More tries than this would be luck.
_MAX_CERTIFICATES = 12


def linear_work(kernel: SharedKernel, n_variables: int) -> float:
    """The cost of an interior-point start on the samples themselves, if K is linear."""
    if not kernel.formula.kind.linear or kernel.samples.width > _interior.MAX_RANK:
        return math.inf
    samples = kernel.samples
    length = None if samples.columns is None else len(samples.values) / len(samples)
    return _interior.interior_work(n_variables, samples.width, length)


class Driver:
    def __init__(
        self, kernel: SharedKernel, settings: Settings, n_threads: int, poll: Poll
    ) -> None:
        self._kernel = kernel
        self._settings = settings
        self._poll = poll
        self._blocks = kernel.blocks(n_threads, poll)

    def finish(self, solver: Solver) -> Outcome:
        """Take over a solver that has paused or failed its certificate, and leave it certified."""
        problem = Problem(*solver.problem)
        n_failures = 0
        restarted = False
        n = len(problem.rows)
        pass_work = n**2 * solver.exact.entry_cost
        look = min(_FIRST_LOOK + _USUAL_PASSES * pass_work, linear_work(self._kernel, n))
        hard = HardMargin(problem, self._blocks) if np.isinf(problem.high).any() else None
        watch = StallWatch(problem, pass_work)
        while True:
            if not solver.paused:  # so its certificate has failed
                if hard is not None:
                    hard.check(solver.coef, solver.scores)
                n_failures += 1
                if not solver.is_feasible and n_failures < _MAX_CERTIFICATES:
                    solver.restart(feasible(problem, solver.coef))
                if solver.gap <= solver.target() or n_failures == _MAX_CERTIFICATES:
                    return Outcome.IMPRECISE
                if solver.n_steps == self._settings.max_iter:
                    return Outcome.OUT_OF_STEPS
            elif solver.work >= look:
                coef = solver.coef
                look = 2 * solver.work
                scores = self._scores(problem, coef)
                if hard is not None:
                    hard.check(coef, scores)
                stalled = watch.stalled(solver.work, solver.gain, coef, scores, solver.levels)
                drowned = watch.drowned(solver.target(), solver.tol)
                if solver.float32 and (stalled or drowned or watch.misled):
                    solver.use_float64()
                    stalled = False
                elif drowned:
                    return self._stop(solver, Outcome.IMPRECISE)
                if not restarted:  # a stalled solve has nothing to lose, so it may spend more
                    with serial_blas():
                        features = self._features(problem, solver, 64 if stalled else 1)
                        if features is not None:
                            restarted = True
                            cap = math.inf if hard is None else hard.cap
                            better = _interior.interior_start(
                                problem, features, coef, cap, solver.tol, self._poll
                            )
                            if better is not None:
                                solver.restart(better)
                                stalled = False
                                n_failures = 0
                if stalled:
                    return self._stop(solver, Outcome.STALLED)
            if solver.attempt(look):
                return Outcome.CONVERGED

    def _stop(self, solver: Solver, reason: Outcome) -> Outcome:
        return Outcome.CONVERGED if solver.attempt(0, or_stop=True) else reason

    def _scores(self, problem: Problem, coef: Floats) -> Floats:
        """Every score in float64, which the solver has only when it is certified."""
        used = np.flatnonzero(coef)
        sums = self._blocks.product(problem.rows, problem.rows[used], coef[used, None])
        return problem.linear - sums[:, 0]

    def _features(self, problem: Problem, solver: Solver, multiple: float) -> Table | None:
        """Z with Z Z' = K, if an interior-point start on it costs at most a multiple of the work
        so far. Waiting until SMO has spent as much keeps the total within twice the better choice.
        """
        rows = problem.rows
        n = len(problem.rows)
        allowance = multiple * solver.work
        if linear_work(self._kernel, n) <= allowance:
            return self._kernel.samples.table()[rows]
        room = max(self._settings.cache_bytes, _LEAST_FACTOR_BYTES) / (2 * 8 * n)
        column_work = _COLUMN_COST * n * solver.exact.entry_cost
        rank = int(min(n, _interior.MAX_RANK, room, allowance / column_work))
        while rank and _interior.interior_work(n, rank) > allowance:
            rank = rank * 3 // 4
        block = self._blocks.block
        factor = exact_factor(lambda i, j: block(rows[i], rows[j]), n, rank, self._poll)
        return None if factor is None else np.ascontiguousarray(factor.T)
