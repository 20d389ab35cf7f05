"""Proximal Newton steps under the l1 penalty (Yuan, Ho and Lin 2012). All outputs step together.

Each step minimises the loss's quadratic model plus the penalty itself, so weights become exactly
zero. If X is wide, only a working set of columns may move: those in use, and those with the largest
dual weights. With about as many weights as free rows, the model holds only close by. So the penalty
starts with a larger *strength*, which comes down to 1 as the steps keep up.
"""

import math
from typing import Any

import numpy as np

from svmfast._linear._lasso_step import LassoStep
from svmfast._linear._newton import Iterates
from svmfast._linear._passes import ArrayPasses
from svmfast._linear._problem import Problem, Stopping
from svmfast._linear._vectors import backtrack
from svmfast._types import Floats, Indices, Poll

# A step reduces the model's largest violation of optimality to this share.
_FORCING = 0.07
# A working set gains at most as many columns as are in use, or this many.
_LEAST_GROWTH = 100
# The strength starts at this share of the largest dual weight. A whole step multiplies it by the
# weights in use for each free row, kept within these bounds.
_FIRST_STRENGTH = 0.1
_LEAST_FACTOR = 0.03
_GREATEST_FACTOR = 0.5
# Data with this many rows for each column starts at strength 1.
_TALL = 10


def lasso(
    problem: Problem,
    passes: ArrayPasses,
    w: Floats,
    stopping: Stopping,
    whole_hessian: bool,
    poll: Poll,
) -> Indices:
    """Improve w in place. Returns each output's number of steps."""
    iterates = Iterates(passes, w, stopping, problem.free, l1=True)
    sums = passes.evaluate(w)
    gains = np.full(len(w), math.inf)
    strengths = np.ones(len(w))
    if problem.design.n_rows < _TALL * problem.design.n_features:
        largest = np.abs(iterates.penalised(sums.dual_weights)).max(axis=1)
        strengths = np.maximum(_FIRST_STRENGTH * largest, 1)
    intercept = problem.design.n_features if problem.free_intercept else -1
    while (active_sums := iterates.retire(sums, gains)) is not None:
        sums = active_sums
        point = iterates.point
        strength = strengths[iterates.active]
        dual_weights = sums.dual_weights / strength[:, None]
        hessians = passes.hessian() if whole_hessian else None
        direction = np.zeros(point.shape)
        for place, output in enumerate(iterates.active.tolist()):
            columns: Any = slice(None)
            if hessians is None:
                columns = _working_set(dual_weights[place], point[place], intercept)
                model = LassoStep(len(columns), len(columns) - 1 if intercept >= 0 else -1, poll)
                free = np.flatnonzero(passes.duals[output] != 0)
                costs = _costs(problem, output, free) / strengths[output]
                model.set_columns(problem.design, free, costs, columns)
            else:
                model = LassoStep(point.shape[1], intercept, poll)
                model.set_hessian(hessians[place] / strengths[output])
            old = point[place, columns]
            new = model.solve(old, dual_weights[place, columns], _FORCING, stopping.tol / 4)
            direction[place, columns] = new - old
        steps, gains = backtrack(passes, point, direction, sums, strength, intercept)
        sums = passes.move(steps)
        for place in (strength > 1).nonzero()[0].tolist():
            output = iterates.active[place]
            gains[place] = math.inf
            if steps[place] in (0, 1):  # a whole step, or none was left to take
                strengths[output] = _lowered(strengths[output], point[place], passes.duals[output])
    return iterates.n_steps


def _lowered(strength: float, w: Floats, duals: Floats) -> float:
    weights_per_row = int(np.count_nonzero(w != 0)) / max(int(np.count_nonzero(duals != 0)), 1)
    return max(strength * min(max(weights_per_row, _LEAST_FACTOR), _GREATEST_FACTOR), 1)


def _costs(problem: Problem, output: int, rows: Indices) -> Floats:
    label, own, other = problem.outputs[output]
    costs: Floats = problem.weights[rows] * np.where(problem.targets[rows] == label, own, other)
    return costs


def _working_set(dual_weights: Floats, w: Floats, intercept: int) -> Indices:
    """A free intercept is always in it, and comes last."""
    chosen = w != 0
    sizes = np.abs(dual_weights)
    if intercept >= 0:
        chosen[intercept] = True
    new = np.flatnonzero((sizes > 1) & ~chosen)
    room = max(int(np.count_nonzero(chosen)), _LEAST_GROWTH)
    if len(new) > room:
        new = new[np.argpartition(sizes[new], -room)[-room:]]
    chosen[new] = True
    return np.flatnonzero(chosen)
