"""The driver: every decision about a solve that does not converge at its first short attempt.

It lets the solver go on, raises its precision, gives it a better point, or gives up. Work is
counted, never timed, and a pause changes nothing.
"""

import math

import numpy as np

from svmfast._dual import _interior
from svmfast._dual._descent import descent_start
from svmfast._dual._feasible import feasible
from svmfast._dual._problems import Outcome, Problem
from svmfast._dual._watch import HardMargin, StallWatch
from svmfast._kernel._operator import FormulaOperator, KernelOperator
from svmfast._linalg._pivoted_cholesky import exact_factor
from svmfast._parallel._blas import serial_blas
from svmfast._smo import Solver
from svmfast._types import Floats, Table

# A solve is first reviewed after this work (about 0.2 s), plus this many passes over K. Few solves
# get that far. Each further review comes at twice the work.
_FIRST_REVIEW = 2e10
_USUAL_PASSES = 16
# A lone column of K costs about 32 times its entries. The search for a factor, which may be in
# vain, gets an eighth of the work so far.
_COLUMN_COST = 32 * 8
# A stalled solve has nothing to lose, so it may spend this many times its work on a new start.
_STALLED_ALLOWANCE = 64
# A factor of K may always take this much memory, whatever `cache_size` says.
_LEAST_FACTOR_BYTES = 32e6
# Certificates that fail in float64 fail by rounding. More tries than this would be luck.
_MAX_CERTIFICATES = 12
# Descent is tried from this width on, where the free variables can fill a working set, or from this
# many times the root of the variables. With less, SMO's blocks cost less than a vain attempt.
_WIDE = 640
_WIDTH_PER_ROOT = 3
# It needs few sweeps if the mean of C |x|^2 is this small, or if rows are nearly orthogonal. That
# shows in so many free variables, which also make SMO's blocks dear.
_GOOD_CONDITION = 2
_MANY_FREE = 400


def interior_work_on_samples(K: KernelOperator, n_variables: int) -> float:
    """The cost of an interior-point start on the samples themselves, if K is linear."""
    if not (isinstance(K, FormulaOperator) and K.kernel.kind.linear):
        return math.inf
    if K.A.width > _interior.MAX_RANK:
        return math.inf
    row_length = None if K.A.columns is None else len(K.A.values) / len(K.A)
    return _interior.interior_work(n_variables, K.A.width, row_length)


def finish(K: KernelOperator, solver: Solver, gamma_share: float = 1.0) -> Outcome:
    """Take over a solver that has paused or failed its certificate, and leave it certified."""
    if gamma_share != 1:
        assert isinstance(K, FormulaOperator)
        kernel = K.kernel._replace(gamma=K.kernel.gamma * gamma_share)
        K = FormulaOperator(kernel, K.A, K.B, K.context)
    return _Driver(K, solver).finish()


class _Driver:
    def __init__(self, K: KernelOperator, solver: Solver) -> None:
        self._K = K
        self._solver = solver
        self._problem: Problem = solver.active.problem
        n_variables = len(self._problem.rows)
        pass_work = n_variables**2 * solver.iterate.precision.float64.entry_cost
        usual_work = _FIRST_REVIEW + _USUAL_PASSES * pass_work
        self._next_review = min(usual_work, interior_work_on_samples(K, n_variables))
        self._watch = StallWatch(self._problem, pass_work)
        self._hard_margin = None
        if np.isinf(self._problem.upper).any():
            self._hard_margin = HardMargin(self._problem, K)
        self._n_failed_certificates = 0
        self._has_restarted = False

    def finish(self) -> Outcome:
        solver = self._solver
        may_descend = solver.paused and self._hard_margin is None
        if may_descend and self._try_descent() and solver.is_optimal():
            return Outcome.CONVERGED
        while True:
            if not solver.paused:
                if reason := self._after_failed_certificate():
                    return reason
            elif solver.iterate.work >= self._next_review and (reason := self._review()):
                solver.run(0)
                return Outcome.CONVERGED if solver.is_optimal() else reason
            if solver.run(self._next_review) and solver.is_optimal():
                return Outcome.CONVERGED

    def _try_descent(self) -> bool:
        """Give a linear solve on wide data a start by coordinate descent, once that looks like
        paying. Returns whether SMO has ended before."""
        K = self._K
        solver = self._solver
        problem = self._problem
        if not (isinstance(K, FormulaOperator) and K.kernel.kind.linear):
            return False
        if K.A.width < min(_WIDE, _WIDTH_PER_ROOT * math.sqrt(len(problem.rows))):
            return False
        squares = K.A.squared_norms(K.context.n_threads)[problem.rows]
        condition = np.mean(np.maximum(problem.upper, -problem.lower) * squares)
        has_C = not problem.totals[0]  # with nu, the bounds say nothing
        while not (has_C and condition < _GOOD_CONDITION) and solver.iterate.n_free < _MANY_FREE:
            if solver.iterate.work >= self._next_review:
                return False
            if solver.run(solver.iterate.work + 1):  # one round
                return True
        coef = solver.active.point.coef
        better = descent_start(problem, K.A, coef, solver.gap, solver.tol, K.context.poll)
        if better is not None:
            solver.restart_at(better)
        return False

    def _after_failed_certificate(self) -> Outcome | None:
        """The reason to give up, if there is one."""
        solver = self._solver
        coef, gradient, _ = solver.active.point
        if self._hard_margin is not None:
            self._hard_margin.check(coef, gradient)
        self._n_failed_certificates += 1
        if solver.gap <= solver.target() or self._n_failed_certificates == _MAX_CERTIFICATES:
            return Outcome.IMPRECISE
        if not solver.certificate.is_feasible:
            solver.restart_at(feasible(self._problem, coef))
        elif solver.n_steps == solver.max_steps:
            return Outcome.OUT_OF_STEPS
        return None

    def _review(self) -> Outcome | None:
        """Help a solve that crawls. Returns the reason to give up, if there is one."""
        solver = self._solver
        iterate = solver.iterate
        self._next_review = 2 * iterate.work
        coef = solver.active.point.coef
        gradient = self._gradient(coef)
        if self._hard_margin is not None:
            self._hard_margin.check(coef, gradient)
        multipliers = solver.active.multipliers
        is_stalled = self._watch.is_stalled(iterate.work, iterate.gain, coef, gradient, multipliers)
        is_noise = self._watch.is_noise(solver.target(), solver.tol)
        if iterate.precision.block_in_float32 and (is_stalled or is_noise or self._watch.is_misled):
            iterate.use_float64()
            is_stalled = False
        elif is_noise:
            return Outcome.IMPRECISE
        allowance = iterate.work * (_STALLED_ALLOWANCE if is_stalled else 1)
        if not self._has_restarted and self._restart(coef, allowance):
            return None
        return Outcome.STALLED if is_stalled else None

    def _gradient(self, coef: Floats) -> Floats:
        """All of it in float64, which the solver has only when it is certified."""
        rows = self._problem.rows
        support = np.flatnonzero(coef)
        return self._problem.p - self._K.matmul(rows, rows[support], coef[support])

    def _restart(self, coef: Floats, allowance: float) -> bool:
        """Give the solver an interior-point start, if one costs at most `allowance` and is better.
        Waiting until SMO has spent as much keeps the total within twice the better choice."""
        with serial_blas():
            features = self._features(allowance)
            if features is None:
                return False
            self._has_restarted = True
            cap = math.inf if self._hard_margin is None else self._hard_margin.cap
            better = _interior.interior_start(
                self._problem, features, coef, cap, self._solver.tol, self._K.context.poll
            )
            if better is None:
                return False
            self._solver.restart_at(better)
        self._n_failed_certificates = 0
        return True

    def _features(self, allowance: float) -> Table | None:
        """Z with Z Z' = K, if it has few enough columns."""
        K = self._K
        rows = self._problem.rows
        n = len(rows)
        if isinstance(K, FormulaOperator) and interior_work_on_samples(K, n) <= allowance:
            return K.A.table()[rows]
        room = max(K.context.cache_bytes, _LEAST_FACTOR_BYTES) / (2 * 8 * n)
        column_work = _COLUMN_COST * n * self._solver.iterate.precision.float64.entry_cost
        rank = int(min(n, _interior.MAX_RANK, room, allowance / column_work))
        while rank and _interior.interior_work(n, rank) > allowance:
            rank = rank * 3 // 4
        factor = exact_factor(lambda i, j: K.block(rows[i], rows[j]), n, rank, K.context.poll)
        return None if factor is None else np.ascontiguousarray(factor.T)
