"""Head starts for a large problem, from the solution of one with fewer or other rows.

That solution's scores tell where most variables will end: at 0, or at a bound. They are put there
and parked, and SMO works on the *band* of those nearest the margin. The parked scores are updated
once, afterwards. A wrong guess costs time only, since the certificate covers all variables.

A cold solve climbs through *stages*, each with twice the variables of the last. A stage's scores
are carried into the next, so most entries of rows x support vectors are computed once in all.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from svmfast._dual._batch import feasible
from svmfast._dual._problems import Problem
from svmfast._parallel._threads import let_signals_in
from svmfast._smo import Solver
from svmfast._types import Floats, Indices

_FIRST_STAGE = 1000  # variables, at least. A smaller stage says too little about the next.
# When m variables jump from 0 to their bounds, about sqrt(m * free variables) others must change
# to make up for it. The band is this many times as large. Half as much often misses some, which
# costs another update of all scores, and twice as much only slows the rounds.
_BAND_FACTOR = 9
_LEAST_BAND = 1 / 16  # of a stage's variables; rounds on so few cost little
# Within this share of the band's width a guess is so often wrong that a variable waits at 0, unless
# a sum needs it.
_UNSURE = 0.3
# One variable in this many is awake wherever it lies. A narrow kernel's values would otherwise run
# wild in places that the band does not reach.
_SENTINELS = 31
_STAGE_TOL = 0.2  # of the band's width. The next stage moves the scores by more than this.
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


class Point(NamedTuple):
    """Any coefficients, feasible or not, with their scores and bounds on the scores' errors."""

    coef: Floats
    scores: Floats
    errors: Floats


class Band(NamedTuple):
    start: Floats  # feasible coefficients
    awake: Indices  # uint8
    width: float  # in the units of a score


def part_of(problem: Problem, variables: Indices) -> Problem:
    """The problem on some ascending variables, with sums in proportion to their bounds."""
    rows, linear, low, high = (array[variables] for array in problem[:4])
    part = Problem(
        rows, linear, low, high, int(np.searchsorted(variables, problem.split)), *problem[5:]
    )
    if not problem.totals[0] or len(variables) == len(problem.rows):
        return part
    share = min(a / b for a, b in zip(_room(part), _room(problem), strict=True))
    return part._replace(totals=tuple(share * total for total in problem.totals))


def _groups(problem: Problem) -> list[slice]:
    return [slice(problem.split), slice(problem.split, None)][: len(problem.totals)]


def _room(problem: Problem) -> list[float]:
    return [float((problem.high[group] - problem.low[group]).sum()) for group in _groups(problem)]


def complete(solver: Solver, problem: Problem, point: Point, missing: Indices) -> None:
    """Compute the point's missing scores, in the precision of the solver's rounds."""
    used = np.flatnonzero(point.coef)
    rows = problem.rows
    sums, point.errors[missing] = solver.product(rows[missing], rows[used], point.coef[used])
    point.scores[missing] = problem.linear[missing] - sums


def climb(
    solver: Solver,
    problem: Problem,
    tol: float,
    sparing: bool,
    max_work: float,
    done: Callable[[float], None],
) -> bool:
    """Solve stages as long as they pay, and begin the solver on the whole problem. Returns False,
    with the first stage posed, if not even that one pays.

    No stage takes more than `max_work`. `done` is told the share of all work that is behind, or 0
    if that is unknown.
    """
    n = len(problem.rows)
    cost = (solver.rounded or solver.exact).entry_cost
    # Multiples of the golden ratio spread each stage evenly over any run of variables.
    turns = (np.arange(n, dtype=np.uint32) * _GOLDEN) / 2.0**32
    share = first = 0.5 ** int(math.log2(n / _FIRST_STAGE))
    whole = Point(np.zeros(n), problem.linear.copy(), np.zeros(n))
    variables = np.flatnonzero(turns < share)
    stage = part_of(problem, variables)
    solver.pose(stage)
    solver.begin(feasible(stage, np.zeros(len(variables))), _FIRST_STAGE_TOLS * tol)
    while share < 1:
        solver.approach(min(cost * n**2 * (_STAGE_PASSES * share**2 + _SPARE_PASSES), max_work))
        crawled = solver.paused
        if crawled:
            solver.attempt(0, or_stop=True)  # which brings the scores up to date
        whole.coef[variables] = solver.coef
        whole.scores[variables] = solver.scores
        whole.errors[variables] = solver.errors
        last = share
        pays = not crawled and _pays(stage, solver.coef, share)
        if not pays and share == first:  # so small a solution is no head start
            return False
        done(share**2 if pays else 0)

        share = 2 * share if pays else 1
        variables = np.flatnonzero(turns < share)
        stage = part_of(problem, variables)
        point = Point(*(array[variables] for array in whole))
        let_signals_in()
        solver.pose(stage)
        complete(solver, stage, point, np.flatnonzero(turns[variables] >= last))
        band = (
            band_around(stage, *point[:2], 0, _LEAST_BAND)
            if pays
            else _everything(stage, point.coef)
        )
        aim = max(tol, _STAGE_TOL * band.width) if share < 1 else tol
        solver.begin(band.start, aim, point, band.awake, sparing, solver.n_steps)
    return True


def may_pay(problem: Problem) -> bool:
    """Whether the bounds are finite, and the sums let enough variables reach them."""
    above = problem.high.sum()
    below = -problem.low.sum()
    most = abs(problem.totals[0]) * len(problem.totals) or 2 * min(above, below)
    return bool(
        above + below < np.inf and most / (above + below) * len(problem.rows) >= _LEAST_BOUND
    )


def _pays(stage: Problem, coef: Floats, share: float) -> bool:
    """Stages spare the rounds that bring variables to their bounds, and repeat the work on the free
    ones. The first kind grow in proportion to the rows, and the second about as their root."""
    n_free = np.count_nonzero(_free(stage, coef))
    n_bound = (np.count_nonzero(coef) - n_free) / share
    return bool(n_bound >= max(_LEAST_BOUND, _BOUND_PER_FREE * n_free / math.sqrt(share)))


def _free(problem: Problem, coef: Floats) -> Indices:
    free: Indices = (coef != 0) & (problem.low < coef) & (coef < problem.high)
    return free


def _everything(problem: Problem, coef: Floats) -> Band:
    return Band(feasible(problem, coef), np.ones(len(coef), np.uint8), 0.0)


def band_around(
    problem: Problem, coef: Floats, scores: Floats, n_jumped: float, least: float
) -> Band:
    """Where to start, given coefficients in the box and the scores of a nearby solution.

    `n_jumped` counts the variables that have jumped since that solution, such as removed ones.
    The band holds at least the share `least` of the variables.
    """
    n = len(coef)
    low = problem.low
    high = problem.high
    epsilon = problem.epsilon
    free = _free(problem, coef)
    slopes = scores.copy()
    n_free = int(free.sum())
    groups = _groups(problem)
    if not all(free[group].any() for group in groups):  # so nothing tells where the margin is
        return _everything(problem, coef)
    for group in groups:
        slopes[group] -= np.median((scores - epsilon * np.sign(coef))[group][free[group]])
    # How far each variable is past the margin, on the side where it leaves 0.
    rising = np.where(high > 0, slopes, -np.inf)
    falling = np.where(low < 0, -slopes, -np.inf)
    excess = np.maximum(rising, falling) - epsilon
    distances = np.abs(excess)
    n_jumped += np.count_nonzero((excess > 0) & (coef == 0))
    size = max(_BAND_FACTOR * math.sqrt(n_free * n_jumped) + n_free, least * n)
    size = min(int(size), n - 1)
    width = float(np.partition(distances, size)[size])
    awake = (distances <= width) | free

    start = coef.copy()
    if 2 * n_free > np.count_nonzero(coef) or np.isinf(high - low).any():  # few end at a bound
        awake |= (excess > 0) != (coef != 0)
    else:
        start[~awake] = _pushed(slopes, low, high, epsilon)[~awake]
        movable = awake & (coef == 0) & (distances >= (0 if problem.totals[0] else _UNSURE * width))
        for group, total in zip(groups, problem.totals, strict=True):
            idle = np.flatnonzero(movable[group]) + (group.start or 0)
            lack = total - start[group].sum()
            start[idle] = _balanced(problem, idle, slopes[idle], lack, width)
    awake[::_SENTINELS] = True
    balanced = feasible(problem, start)
    return Band(balanced, (awake | (balanced != start)).view(np.uint8), width)


def _pushed(slopes: Floats, low: Floats, high: Floats, epsilon: float) -> Floats:
    """Where these slopes would leave their variables if K did not push back."""
    return np.where(slopes > epsilon, high, np.where(slopes < -epsilon, low, 0))


def _balanced(
    problem: Problem, which: Indices, slopes: Floats, total: float, width: float
) -> Floats:
    """`_pushed`, with the margin shifted by up to `width` to bring the sum near `total`."""
    box = problem.low[which], problem.high[which], problem.epsilon
    shift = 0.0
    near = np.maximum(-box[0], box[1]).min(initial=np.inf) / 2
    for _ in range(_BISECTIONS):
        pushed = _pushed(slopes - shift, *box)
        if abs(excess := pushed.sum() - total) < near:
            break
        width /= 2
        shift += math.copysign(width, excess)
    return pushed
