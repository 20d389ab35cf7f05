"""Choosing how a large problem begins: from an earlier fit's gradient, in stages, or plainly."""

import copy

from svmfast._dual._band import Band
from svmfast._dual._driver import interior_work_on_samples
from svmfast._dual._feasible import feasible
from svmfast._dual._problems import Problem, SolverOptions
from svmfast._dual._stages import may_pay, start_in_stages
from svmfast._dual._warm_state import EarlierGradients, Gradients, Pair, gradient_to_keep
from svmfast._kernel._operator import FormulaOperator
from svmfast._smo import Solver
from svmfast._types import Floats

# With fewer variables, a solve's time goes to its steps more than to entries of K.
_LEAST_STAGED = 12_000
_LEAST_KEPT = 8000
# A refit begins with this share of the variables active. Its gap is small, so most are soon shrunk,
# and a violator that the band missed would cost as much again as the whole refit.
_WARM_BAND = 0.5
_WARM_FACTOR = 9  # as in _stages.py
# New labels or targets have made another problem, which stages solve sooner, once they put this
# many of the old rows past the margin for each support vector.
_MOST_SURPRISES = 0.2


class Starter:
    """Starts one thread's large problems. Solved ones leave their gradient in `gradients`, unless
    that is None."""

    least_size = _LEAST_KEPT

    def __init__(
        self,
        K: FormulaOperator,
        options: SolverOptions,
        *,
        is_warm: bool,
        needs_all_gradients: bool,
        earlier: EarlierGradients | None,
        gradients: Gradients | None,
    ) -> None:
        self._K = K
        self._options = options
        self._is_warm = is_warm
        self._may_stay_stale = not needs_all_gradients
        self._earlier = earlier
        self._gradients = gradients
        self._work_before = 0.0
        self._likely_work = 0.0

    def start(self, solver: Solver, guess: Floats, tol: float, pair: Pair) -> None:
        """Start the solver on the problem that it holds, from near `guess`, which is in the box."""
        self._work_before = _work(solver)
        solver.iterate.may_stay_stale = self._may_stay_stale
        problem = solver.active.problem
        is_cold = not self._is_warm
        earlier = self._earlier
        resumed = earlier and earlier.resume(_stored_key(pair), solver, self._K, guess, tol)
        if resumed:
            gradient = resumed.old_gradient
            band = Band(solver.active, guess, gradient, resumed.n_jumped, _WARM_FACTOR, _WARM_BAND)
            is_cold = _is_another_problem(band, resumed.n_new)
            if not (is_cold and self._suits_stages(solver, problem)):
                is_active = band.is_active if self._options.shrinking else None
                solver.active.load(resumed.point)
                solver.start_at(band.start, tol, is_active)
                return
        if is_cold and self._suits_stages(solver, problem):
            problem = copy.deepcopy(problem)  # the stages overwrite the solver's own
            max_work = interior_work_on_samples(self._K, len(guess))
            if start_in_stages(solver, problem, tol, max_work, self._foresee):
                return
            solver.active.pose(problem)
        solver.active.clear()
        solver.start_at(feasible(problem, guess), tol)

    def end(self, solver: Solver, pair: Pair) -> None:
        self._likely_work = 0
        if self._gradients is not None and not self._K.kernel.kind.linear:
            self._gradients[_stored_key(pair)] = gradient_to_keep(solver)

    def share_done(self, solver: Solver) -> float | None:
        """The work done on the present problem over the work foreseen, if any is."""
        if not self._likely_work:
            return None
        return (_work(solver) - self._work_before) / self._likely_work

    def _foresee(self, solver: Solver, share_done: float) -> None:
        work = _work(solver) - self._work_before
        self._likely_work = work / share_done if share_done else 0

    def _suits_stages(self, solver: Solver, problem: Problem) -> bool:
        """Stages spare entries that would be computed again, so not where the cache holds them. An
        indefinite kernel would end at another KKT point, and a hard margin needs the driver's eye.
        """
        n_variables = len(problem.rows)
        kernel = self._K.kernel
        return (
            n_variables >= _LEAST_STAGED
            and solver.iterate.cache is None
            and not 0 <= self._options.max_iter < n_variables
            and self._options.shrinking
            and kernel.kind.semidefinite(kernel)
            and may_pay(problem)
        )


def _is_another_problem(band: Band, n_new: int) -> bool:
    """New rows are expected past the margin as often as the old ones are support vectors."""
    n_expected = n_new * band.n_support / max(len(band.start) - n_new, 1)
    return band.n_past - n_expected > _MOST_SURPRISES * band.n_support


def _stored_key(pair: Pair) -> Pair:
    """Pickles file a lone range's gradient under (0, 1)."""
    first, second = pair
    return first, max(second, first + 1)


def _work(solver: Solver) -> float:
    precision = solver.iterate.precision
    return precision.float64.work + (precision.float32.work if precision.float32 else 0)
