"""Proximal Newton steps under the l1 penalty (Yuan, Ho and Lin 2012). All outputs step together.

Each step minimises the loss's quadratic model plus the penalty itself, so weights become exactly
zero. If X is wide, only a working set of columns may move: those in use, and those that are pulled
hardest. With about as many weights as free rows, the model holds only close by. So the penalty
starts at a higher *level*, and comes down to 1 as the steps keep up.
"""

import math
from typing import Any

import numpy as np

from svmfast._linear._lasso_step import LassoStep
from svmfast._linear._newton import Limits, Race
from svmfast._linear._passes import ArrayPasses
from svmfast._linear._problem import LinearProblem
from svmfast._linear._vectors import backtrack
from svmfast._types import Floats, Indices, Poll

# A step reduces the model's largest violation of optimality to this share.
_FORCING = 0.02
# A working set gains at most as many columns as are in use, or this many.
_LEAST_GROWTH = 100
# The level starts at this share of the largest pull. A whole step multiplies it by the weights in
# use for each free row, kept within these bounds.
_FIRST_LEVEL = 0.1
_LOWERING = (0.03, 0.5)
# Data with this many rows for each column starts at level 1.
_TALL = 10


def lasso(
    problem: LinearProblem, passes: ArrayPasses, w: Floats, limits: Limits, poll: Poll
) -> Indices:
    """Improve w in place. Returns each output's number of steps."""
    race = Race(passes, w, limits, l1=True)
    sums = passes.evaluate(w)
    gains = np.full(len(w), math.inf)
    levels = np.ones(len(w))
    if problem.design.n_rows < _TALL * problem.design.n_features:
        levels = np.maximum(_FIRST_LEVEL * np.abs(limits.penalised(sums.pull)).max(axis=1), 1)
    intercept = problem.design.n_features if problem.free_intercept else -1
    while (left := race.judge(sums, gains)) is not None:
        sums = left
        point = race.point
        level = levels[race.live, None]
        pulls = sums.pull / level
        hessians = passes.hessian() if limits.products_per_factor < 1 else None
        direction = np.zeros(point.shape)
        for place, output in enumerate(race.live.tolist()):
            columns: Any = slice(None)
            if hessians is None:
                columns = _working_set(pulls[place], point[place], intercept)
                model = LassoStep(len(columns), len(columns) - 1 if intercept >= 0 else -1, poll)
                free = np.flatnonzero(passes.duals[output] != 0)
                costs = _costs(problem, output, free) / levels[output]
                model.hold_columns(problem.design, free, costs, columns)
            else:
                model = LassoStep(point.shape[1], intercept, poll)
                model.hold_hessian(hessians[place] / levels[output])
            old = point[place, columns]
            new = model.solve(old, pulls[place, columns], _FORCING, limits.tol / 4)
            direction[place, columns] = new - old
        steps, gains = backtrack(passes, point, direction, sums, level[:, 0], intercept)
        sums = passes.move(steps)
        for place in (level[:, 0] > 1).nonzero()[0].tolist():
            output = race.live[place]
            gains[place] = math.inf
            if not steps[place] % 1:
                levels[output] = _lowered(levels[output], point[place], passes.duals[output])
    return race.n_steps


def _lowered(level: float, w: Floats, duals: Floats) -> float:
    crowding = int(np.count_nonzero(w != 0)) / max(int(np.count_nonzero(duals != 0)), 1)
    return max(level * min(max(crowding, _LOWERING[0]), _LOWERING[1]), 1)


def _costs(problem: LinearProblem, output: int, rows: Indices) -> Floats:
    label, own, other = problem.outputs[output]
    costs: Floats = problem.weights[rows] * np.where(problem.targets[rows] == label, own, other)
    return costs


def _working_set(pulls: Floats, w: Floats, intercept: int) -> Indices:
    """A free intercept is always in it, and comes last."""
    chosen = w != 0
    sizes = np.abs(pulls)
    if intercept >= 0:
        chosen[intercept] = True
    new = np.flatnonzero((sizes > 1) & ~chosen)
    room = int(np.count_nonzero(chosen))
    if len(new) > (room := max(room, _LEAST_GROWTH)):
        new = new[np.argpartition(sizes[new], -room)[-room:]]
    chosen[new] = True
    return np.flatnonzero(chosen)
