"""Head starts for a large problem, from the solution of one with fewer rows.

A cold solve goes through *stages*, each with twice the variables of the last. A stage starts in the
band (_band.pyx) around the last one's margin. Its gradient is carried into the next, so most
entries of rows x support vectors are computed once in all.
"""

import math
from collections.abc import Callable

import numpy as np

from svmfast._dual._band import Band
from svmfast._dual._feasible import feasible
from svmfast._dual._problems import Point, Problem
from svmfast._parallel._poll import let_signals_in
from svmfast._smo import Solver
from svmfast._types import Indices

_FIRST_STAGE = 1000  # variables, at least. A smaller stage says too little about the next.
# Of _band.pyx. Half as much often misses some variables, which costs another update of the whole
# gradient, and twice as much only slows the rounds.
_BAND_FACTOR = 9
_LEAST_BAND = 1 / 16  # of a stage's variables; rounds on so few cost little
_STAGE_TOL = 0.2  # of the band's width. The next stage moves the gradient by more than this.
_FIRST_STAGE_TOLS = 10  # the first stage has no band to go by, so it aims at this many times tol
# A stage crawls if it takes this many passes over its own K, plus this share of one over all K.
_STAGE_PASSES = 4
_SPARE_PASSES = 1e-2
# Stages go on while the whole problem looks like having so many variables at a bound other than 0,
# and so many for each free one.
_LEAST_BOUND = 1500
_BOUND_PER_FREE = 1.5
_GOLDEN = np.uint32(2**31 * (math.sqrt(5) - 1))


def start_in_stages(
    solver: Solver,
    problem: Problem,
    tol: float,
    max_work: float,
    foresee: Callable[[Solver, float], None],
) -> bool:
    """Solve stages as long as they pay, and start the solver on the whole problem. Returns False,
    with the first stage posed, if not even that one pays.

    No stage takes more than `max_work`. `foresee` is told the share of all work that is done, or 0
    if that is unknown.
    """
    n = len(problem.rows)
    precision = solver.iterate.precision
    pass_work = (precision.float32 or precision.float64).entry_cost * n**2
    # Multiples of the golden ratio spread each stage evenly over any run of variables.
    tickets = np.arange(n, dtype=np.uint32) * _GOLDEN
    first_share = 0.5 ** int(math.log2(n / _FIRST_STAGE))

    share = first_share
    stage = part_of(problem, np.flatnonzero(tickets < int(share * 2**32)))
    may_stay_stale = solver.iterate.may_stay_stale
    solver.iterate.may_stay_stale = False
    solver.active.pose(stage)
    solver.active.clear()
    solver.start_at(feasible(stage, np.zeros(len(stage.rows))), _FIRST_STAGE_TOLS * tol)
    while share < 1:
        has_ended = solver.run(
            min(pass_work * (_STAGE_PASSES * share**2 + _SPARE_PASSES), max_work)
        )
        if not has_ended:
            solver.is_optimal()  # which brings the gradient up to date
        solver.iterate.may_stay_stale = may_stay_stale
        pays = has_ended and _pays(solver, share)
        if not pays and share == first_share:  # so small a solution is no head start
            return False
        foresee(solver, share**2 if pays else 0)

        last_share = share
        share = 2 * share if pays else 1
        let_signals_in()
        if share < 1:
            variables = np.flatnonzero(tickets < int(share * 2**32))
            stage = part_of(problem, variables)
            _grow(solver, stage, tickets[variables] < int(last_share * 2**32), tol)
        else:
            _grow(solver, problem, tickets < int(last_share * 2**32), tol)
        coef, gradient, _ = solver.active.point
        band = Band(solver.active, coef, gradient, 0, _BAND_FACTOR, _LEAST_BAND if pays else 1)
        n_steps = solver.n_steps
        stage_tol = max(tol, _STAGE_TOL * band.width) if share < 1 else tol
        solver.start_at(band.start, stage_tol, band.is_active)
        solver.n_steps = n_steps
    return True


def _grow(solver: Solver, stage: Problem, is_old: Indices, tol: float) -> None:
    """Pose the next stage, at the solver's present point."""
    old_point = [array.copy() for array in solver.active.point]
    solver.active.pose(stage)
    solver.active.clear()
    point = solver.active.point
    old = np.flatnonzero(is_old)
    for array in point:
        array[old] = old_point.pop(0)
    fill_in_gradient(solver, stage, point, np.flatnonzero(~is_old), tol)


def part_of(problem: Problem, variables: Indices) -> Problem:
    """The problem on some ascending variables, with sums in proportion to their bounds."""
    part = problem._replace(
        rows=problem.rows[variables],
        p=problem.p[variables],
        lower=problem.lower[variables],
        upper=problem.upper[variables],
        split=int(np.searchsorted(variables, problem.split)),
    )
    if not problem.totals[0]:
        return part
    share = min(a / b for a, b in zip(_widths(part), _widths(problem), strict=True))
    return part._replace(totals=tuple(share * total for total in problem.totals))


def fill_in_gradient(
    solver: Solver, problem: Problem, point: Point, missing: Indices, tol: float
) -> None:
    """Compute the point's gradient where it is missing, in the precision of the solver's rounds."""
    support = np.flatnonzero(point.coef != 0)
    rows = problem.rows
    sums, errors = solver.iterate.product(rows[missing], rows[support], point.coef[support], tol)
    point.gradient[missing] = problem.p[missing] - sums
    point.errors[missing] = errors


def may_pay(problem: Problem) -> bool:
    """Whether the bounds are finite, and the sums let enough variables reach them."""
    above = problem.upper.sum()
    below = -problem.lower.sum()
    if not above + below < np.inf:
        return False
    if ((problem.lower < 0) & (problem.upper > 0)).all():  # in regression, nearly all can
        return len(problem.rows) >= _LEAST_BOUND
    most = abs(problem.totals[0]) * len(problem.totals) or 2 * min(above, below)
    return bool(most / (above + below) * len(problem.rows) >= _LEAST_BOUND)


def _pays(solver: Solver, share: float) -> bool:
    """Stages spare the rounds that bring variables to their bounds, and repeat the work on the free
    ones. The first kind grow in proportion to the rows, and the second about as their root."""
    n_free = solver.iterate.n_free
    n_bound = (np.count_nonzero(solver.active.point.coef != 0) - n_free) / share
    return bool(n_bound >= max(_LEAST_BOUND, _BOUND_PER_FREE * n_free / math.sqrt(share)))


def _widths(problem: Problem) -> list[float]:
    """Of each group's boxes, in all."""
    groups = [slice(0, problem.split), slice(problem.split, None)][: len(problem.totals)]
    return [float(problem.upper[each].sum() - problem.lower[each].sum()) for each in groups]
