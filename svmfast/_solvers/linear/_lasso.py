"""Proximal Newton steps for one output under the l1 penalty (Yuan, Ho and Lin 2012).

Each step minimises the loss's quadratic model plus the penalty itself, so weights become exactly
zero. If X is wide, only a working set of columns may move: those in use, and those that are pulled
hardest.
"""

import math

import numpy as np

from svmfast._common._types import Floats, Poll
from svmfast._solvers.linear._certificate import objective_and_gap, relative
from svmfast._solvers.linear._lasso_step import LassoStep
from svmfast._solvers.linear._newton import Limits, Patience
from svmfast._solvers.linear._passes import ArrayPasses
from svmfast._solvers.linear._problem import LinearProblem

# A step reduces the model's largest violation of optimality to this share.
_FORCING = 0.1
# A working set gains at most as many columns as are in use, or this many.
_LEAST_GROWTH = 100
# A step is taken if it gains this share of what its slope promises.
_ENOUGH_GAIN = 0.01
_MAX_HALVINGS = 40


def lasso(
    problem: LinearProblem, passes: ArrayPasses, w: Floats, limits: Limits, poll: Poll
) -> tuple[float, int]:
    """Improve the one row of w in place. Returns its relative gap and the number of steps."""
    sums, watch, gain, n_steps = passes.evaluate(w), Patience(1), math.inf, 0
    while True:
        primal, gap = objective_and_gap(w, sums, l1=True)
        ratio = relative(primal, gap)
        limits.report(ratio[0])
        hopeful = watch.hopeful(primal, ratio, np.array([gain]))[0]
        # Just above the least useful C, w = 0 is within tol, but it is not the answer.
        wanted = ratio[0] > (limits.tol if n_steps or w.any() else 0)
        if not (hopeful and wanted and n_steps < limits.max_steps[0]):
            return float(ratio[0]), n_steps
        pull, used = sums.pull[0], np.flatnonzero(w[0])
        violations = np.abs(pull) - 1
        violations[used] = np.abs(pull[used] - np.sign(w[0, used]))
        goal = max(_FORCING * violations.max(), limits.tol / 4)
        if limits.products_per_factor < 1:
            columns, model = np.arange(len(pull)), LassoStep(len(pull), poll)
            model.hold_hessian(passes.hessian())
        else:
            columns = _working_set(violations, used)
            model, free = LassoStep(len(columns), poll), np.flatnonzero(passes.duals[0])
            label, own, other = problem.outputs[0]
            costs = problem.weights[free] * np.where(problem.targets[free] == label, own, other)
            model.hold_columns(problem.design, free, costs, columns)
        old, direction = w[0, columns], np.zeros(w.shape)
        direction[0, columns] = change = model.solve(old, pull[columns], goal) - old
        passes.aim(direction)
        step, gain = _backtrack(passes, old, change, pull[columns], sums.loss[0])
        w[0, columns] = old + step * change
        sums, n_steps = passes.move([step]), n_steps + 1


def _working_set(violations: Floats, used: np.ndarray) -> np.ndarray:
    violations[used] = 0
    new, room = np.flatnonzero(violations > 0), max(len(used), _LEAST_GROWTH)
    if len(new) > room:
        new = new[np.argpartition(violations[new], -room)[-room:]]
    return np.sort(np.concatenate([used, new]))


def _backtrack(
    passes: ArrayPasses, w: Floats, change: Floats, pull: Floats, loss: float
) -> tuple[float, float]:
    """A step that lowers the objective, and its gain. Only a whole step makes exact zeros."""
    sizes, step = np.abs(w), 1.0
    promise = (pull * change + sizes - np.abs(w + change)).sum()
    for _ in range(_MAX_HALVINGS):
        gain = loss - passes.along([step])[0, 0] + (sizes - np.abs(w + step * change)).sum()
        # Close to the optimum the gain drowns in rounding, while the gap can still fall.
        if gain >= _ENOUGH_GAIN * step * promise - 1e-14 * loss:
            return step, gain
        step /= 2
    return 0.0, 0.0
