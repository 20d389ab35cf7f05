"""Choosing how a large problem begins: in stages, from its trace in the last fit, or plainly."""

import copy

from svmfast._dual._batch import feasible
from svmfast._dual._driver import linear_work
from svmfast._dual._problems import Problem, Settings
from svmfast._dual._stages import band_around, climb, may_pay
from svmfast._dual._traces import Pair, Recall, Traces, trace_of
from svmfast._kernel._shared_kernel import TiledKernel
from svmfast._smo import Solver
from svmfast._types import Floats, Poll

# With fewer variables, a solve's time goes to its steps more than to entries of K.
_LEAST_STAGED = 12_000
_LEAST_TRACED = 8000
# A refit wakes this share of the variables. Its gap is small, so shrinking soon parks most, and
# a violator that the band missed would cost as much again as the whole refit.
_WARM_BAND = 0.5


class Starter:
    """One thread's. `warm` says that the guesses come from a solution, and `folds` that all scores
    will be read. Solved problems leave their trace in `traces`, unless that is None."""

    least_size = _LEAST_TRACED

    def __init__(
        self,
        kernel: TiledKernel,
        settings: Settings,
        warm: bool,
        folds: bool,
        recall: Recall | None,
        traces: Traces | None,
        poll: Poll,
    ) -> None:
        self._kernel = kernel
        self._settings = settings
        self._warm = warm
        self._sparing = not folds
        self._recall = recall
        self._traces = traces
        self._poll = poll
        self._work_before = self._likely_work = 0.0

    def begin(self, solver: Solver, guess: Floats, tol: float, pair: Pair) -> None:
        """Begin the solver on the problem that it holds, from near `guess`."""
        problem = Problem(*solver.problem)
        self._work_before = _work(solver)
        if self._recall is not None:
            guess = guess.clip(problem.low, problem.high)
            if found := self._recall.find(pair, solver, guess, self._poll):
                point, scores, n_jumped = found
                band = band_around(problem, guess, scores, n_jumped, _WARM_BAND)
                awake = band.awake if self._settings.shrinking else None
                solver.begin(band.start, tol, point, awake, self._sparing)
                return
        if self._climbs(solver, problem):

            def done(share: float) -> None:
                self._likely_work = share and (_work(solver) - self._work_before) / share

            problem = copy.deepcopy(problem)  # the stages overwrite the solver's own
            max_work = linear_work(self._kernel, len(guess))
            if climb(solver, problem, tol, self._sparing, max_work, done):
                return
            solver.pose(problem)
        solver.begin(feasible(problem, guess), tol, sparing=self._sparing)

    def end(self, solver: Solver, pair: Pair) -> None:
        self._likely_work = 0
        if self._traces is not None and not solver.exact.keeps_w:
            self._traces[pair] = trace_of(solver)

    def share(self, solver: Solver) -> float | None:
        """The work done on the present problem over the work foreseen, if any is."""
        return (
            (_work(solver) - self._work_before) / self._likely_work if self._likely_work else None
        )

    def _climbs(self, solver: Solver, problem: Problem) -> bool:
        """Stages spare entries that would be computed again, so not where the cache holds them. An
        indefinite kernel would end at another KKT point, and a hard margin needs the driver's eye.
        """
        n = len(problem.rows)
        formula = self._kernel.formula
        settings = self._settings
        return (
            n >= _LEAST_STAGED
            and not (self._warm or solver.caches or 0 <= settings.max_iter < n)
            and settings.shrinking
            and formula.kind.semidefinite(formula)
            and may_pay(problem)
        )


def _work(solver: Solver) -> float:
    return solver.exact.work + (solver.rounded.work if solver.rounded else 0)
