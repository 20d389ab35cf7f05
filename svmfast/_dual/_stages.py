"""Head starts for a large problem, from the solution of one with fewer or other rows.

That solution's gradient tells where most variables will end: at 0, or at a bound. They are put
there and shrunk, and SMO works on the *band* of those nearest the margin. The others' gradient is
updated once, afterwards. A wrong guess costs time only, since the certificate covers all variables.

A cold solve goes through *stages*, each with twice the variables of the last. A stage's gradient
is carried into the next, so most entries of rows x support vectors are computed once in all.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from svmfast._dual._feasible import feasible
from svmfast._dual._problems import Point, Problem
from svmfast._parallel._poll import let_signals_in
from svmfast._smo import Solver
from svmfast._types import Floats, Indices

_FIRST_STAGE = 1000  # variables, at least. A smaller stage says too little about the next.
# When m variables jump from 0 to their bounds, about sqrt(m * free variables) others must change
# to make up for it. The band is this many times as large. Half as much often misses some, which
# costs another update of the whole gradient, and twice as much only slows the rounds.
_BAND_FACTOR = 9
_LEAST_BAND = 1 / 16  # of a stage's variables; rounds on so few cost little
# Within this share of the band's width a guess is so often wrong that a variable waits at 0, unless
# a sum needs it.
_UNSURE = 0.3
# One variable in this many is active wherever it lies. A narrow kernel's values would otherwise run
# wild in places that the band does not reach.
_ALWAYS_ACTIVE = 31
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
_BISECTIONS = 20


class Band(NamedTuple):
    start: Floats  # feasible coefficients
    is_active: Indices  # uint8
    width: float  # in the units of the gradient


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
    entry_shares = (np.arange(n, dtype=np.uint32) * _GOLDEN) / 2.0**32
    first_share = 0.5 ** int(math.log2(n / _FIRST_STAGE))
    whole = Point(np.zeros(n), problem.p.copy(), np.zeros(n))

    share = first_share
    variables = np.flatnonzero(entry_shares < share)
    stage = part_of(problem, variables)
    may_stay_stale = solver.iterate.may_stay_stale
    solver.iterate.may_stay_stale = False
    solver.active.pose(stage)
    solver.active.clear()
    solver.start_at(feasible(stage, np.zeros(len(variables))), _FIRST_STAGE_TOLS * tol)
    while share < 1:
        has_ended = solver.run(
            min(pass_work * (_STAGE_PASSES * share**2 + _SPARE_PASSES), max_work)
        )
        if not has_ended:
            solver.is_optimal()  # which brings the gradient up to date
        solver.iterate.may_stay_stale = may_stay_stale
        for array, part in zip(whole, solver.active.point, strict=True):
            array[variables] = part
        pays = has_ended and _pays(stage, solver.active.point.coef, share)
        if not pays and share == first_share:  # so small a solution is no head start
            return False
        foresee(solver, share**2 if pays else 0)

        last_share = share
        share = 2 * share if pays else 1
        variables = np.flatnonzero(entry_shares < share)
        stage = part_of(problem, variables)
        point = Point(*(array[variables] for array in whole))
        let_signals_in()
        solver.active.pose(stage)
        new = np.flatnonzero(entry_shares[variables] >= last_share)
        fill_in_gradient(solver, stage, point, new, tol)
        if pays:
            band = band_around(stage, point.coef, point.gradient, 0, _LEAST_BAND)
        else:
            band = _everything(stage, point.coef)
        n_steps = solver.n_steps
        solver.active.load(point)
        stage_tol = max(tol, _STAGE_TOL * band.width) if share < 1 else tol
        solver.start_at(band.start, stage_tol, band.is_active)
        solver.n_steps = n_steps
    return True


def part_of(problem: Problem, variables: Indices) -> Problem:
    """The problem on some ascending variables, with sums in proportion to their bounds."""
    part = problem._replace(
        rows=problem.rows[variables],
        p=problem.p[variables],
        lower=problem.lower[variables],
        upper=problem.upper[variables],
        split=int(np.searchsorted(variables, problem.split)),
    )
    if not problem.totals[0] or len(variables) == len(problem.rows):
        return part
    share = min(a / b for a, b in zip(_widths(part), _widths(problem), strict=True))
    return part._replace(totals=tuple(share * total for total in problem.totals))


def fill_in_gradient(
    solver: Solver, problem: Problem, point: Point, missing: Indices, tol: float
) -> None:
    """Compute the point's gradient where it is missing, in the precision of the solver's rounds."""
    support = np.flatnonzero(point.coef)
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


def _pays(stage: Problem, coef: Floats, share: float) -> bool:
    """Stages spare the rounds that bring variables to their bounds, and repeat the work on the free
    ones. The first kind grow in proportion to the rows, and the second about as their root."""
    n_free = np.count_nonzero(_is_free(stage, coef))
    n_bound = (np.count_nonzero(coef) - n_free) / share
    return bool(n_bound >= max(_LEAST_BOUND, _BOUND_PER_FREE * n_free / math.sqrt(share)))


def band_around(
    problem: Problem, coef: Floats, gradient: Floats, n_jumped: float, least: float
) -> Band:
    """Where to start, given coefficients in the box and the gradient of a nearby solution.

    `n_jumped` counts the variables that have jumped since that solution, such as removed ones.
    The band holds at least the share `least` of the variables.
    """
    n = len(coef)
    epsilon = problem.epsilon
    is_free = _is_free(problem, coef)
    n_free = int(is_free.sum())
    groups = _groups(problem)
    if not all(is_free[group].any() for group in groups):  # so nothing tells where the margin is
        return _everything(problem, coef)
    slopes = gradient.copy()
    for group in groups:
        slopes[group] -= np.median((gradient - epsilon * np.sign(coef))[group][is_free[group]])

    # How far each variable is past the margin, on the side where it leaves 0.
    upwards = np.where(problem.upper > 0, slopes, -np.inf)
    downwards = np.where(problem.lower < 0, -slopes, -np.inf)
    excess = np.maximum(upwards, downwards) - epsilon
    distances = np.abs(excess)
    n_jumped += np.count_nonzero((excess > 0) & (coef == 0))
    size = max(_BAND_FACTOR * math.sqrt(n_free * n_jumped) + n_free, least * n)
    size = min(int(size), n - 1)
    width = float(np.partition(distances, size)[size])
    is_active = (distances <= width) | is_free

    start = coef.copy()
    few_end_at_bounds = 2 * n_free > np.count_nonzero(coef)
    if few_end_at_bounds or np.isinf(problem.upper - problem.lower).any():
        is_active |= (excess > 0) != (coef != 0)
    else:
        start[~is_active] = _pushed(slopes, problem.lower, problem.upper, epsilon)[~is_active]
        least_distance = 0 if problem.totals[0] else _UNSURE * width
        is_movable = is_active & (coef == 0) & (distances >= least_distance)
        for group, total in zip(groups, problem.totals, strict=True):
            movable = np.flatnonzero(is_movable[group]) + group.start
            lack = total - start[group].sum()
            start[movable] = _balanced(problem, movable, slopes[movable], lack, width)
    is_active[::_ALWAYS_ACTIVE] = True
    balanced = feasible(problem, start)
    return Band(balanced, (is_active | (balanced != start)).view(np.uint8), width)


def _everything(problem: Problem, coef: Floats) -> Band:
    return Band(feasible(problem, coef), np.ones(len(coef), np.uint8), 0.0)


def _groups(problem: Problem) -> list[slice]:
    return [slice(0, problem.split), slice(problem.split, None)][: len(problem.totals)]


def _widths(problem: Problem) -> list[float]:
    """Of each group's boxes, in all."""
    return [float((problem.upper[each] - problem.lower[each]).sum()) for each in _groups(problem)]


def _is_free(problem: Problem, coef: Floats) -> Indices:
    is_free: Indices = (coef != 0) & (problem.lower < coef) & (coef < problem.upper)
    return is_free


def _pushed(slopes: Floats, lower: Floats, upper: Floats, epsilon: float) -> Floats:
    """Where these slopes would leave their variables if K did not push back."""
    return np.where(slopes > epsilon, upper, np.where(slopes < -epsilon, lower, 0))


def _balanced(
    problem: Problem, variables: Indices, slopes: Floats, total: float, width: float
) -> Floats:
    """`_pushed`, with the margin shifted by up to `width` to bring the sum near `total`."""
    lower = problem.lower[variables]
    upper = problem.upper[variables]
    near = np.maximum(-lower, upper).min(initial=np.inf) / 2
    shift = 0.0
    for _ in range(_BISECTIONS):
        pushed = _pushed(slopes - shift, lower, upper, problem.epsilon)
        excess = pushed.sum() - total
        if abs(excess) < near:
            break
        width /= 2
        shift += math.copysign(width, excess)
    return pushed
