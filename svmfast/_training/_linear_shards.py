"""Fitting a linear model with a squared loss and the l2 penalty to shards, by Newton's method."""

import functools

import numpy as np

from svmfast._common._threads import let_signals_in
from svmfast._gram._kernels import Kernel
from svmfast._model._model import Model
from svmfast._solvers.linear._certificate import objective_and_gap, relative
from svmfast._solvers.linear._design import DesignMatrix, padded
from svmfast._solvers.linear._newton import Limits, newton
from svmfast._solvers.linear._passes import ArrayPasses
from svmfast._solvers.linear._plan import plan_for_shards
from svmfast._solvers.linear._problem import LinearProblem, Shard, Terms, pad
from svmfast._solvers.linear._solve import Verdict, batches
from svmfast._training._linear import (
    Effort,
    LinearGoal,
    LinearReport,
    LinearStart,
    check_scale,
    intercept_toll,
    laid_out,
    pose_by_totals,
    resume_weights,
    spread_along_mean,
)
from svmfast._training._progress import Progress
from svmfast._training._shards import Shards, Survey


def fit_linear_shards(
    shards: Shards, found: Survey, goal: LinearGoal, effort: Effort, start: LinearStart | None
) -> tuple[Model, LinearReport]:
    terms, layout = pose_by_totals(found.totals, goal)
    check_scale(found.longest, found.totals.sum(), terms.outputs, found.largest_target)
    n_outputs, d = len(terms.outputs), found.n_features
    w, verdicts, n_iter = np.zeros((n_outputs, padded(d + 1))), np.empty((4, n_outputs)), 0
    if start is not None and layout is None:
        resume_weights(w, start, None, goal.bias)
    products_per_factor, size = plan_for_shards(w.shape[1])
    with Progress(1, effort.tol, effort.verbose) as progress, np.errstate(all="ignore"):
        for group in batches(np.arange(n_outputs), size):
            some, most = (
                terms._replace(outputs=terms.outputs[group]),
                np.full(len(group), effort.max_iter),
            )
            make, point = functools.partial(_passes, some, goal.bias), w[group]
            limits = Limits(effort.tol, most, products_per_factor, effort.n_threads, progress.show)
            n_iter = max(n_iter, int(newton(shards.passes(make), point, limits)[1].max()))
            sums = shards.passes(make).evaluate(point)
            objective, gap = objective_and_gap(point, sums)
            w[group] = point
            verdicts[:, group] = relative(objective, gap), objective, sums.loss, sums.pull[:, d]
        verdict = Verdict(*verdicts)
        progress.show(verdict.gap.max(), 1)

    toll = 0.0
    if goal.bias:
        spreads = shards.each(_spread)
        spread = None if None in spreads else spreads[0]
        toll = intercept_toll(terms, found.totals.sum(), spread, verdict, goal.bias)
    coef = np.ascontiguousarray(w[:, :d].T)  # feature by feature, as prediction reads it
    coef, intercept, gaps = laid_out(coef, w[:, d] * goal.bias, verdict.gap, layout)
    model = Model("linear", Kernel("linear"), None, coef.T, intercept)
    return model, LinearReport(gaps, n_iter, toll, None)


def _passes(terms: Terms, bias: float, shard: Shard, n_threads: int) -> ArrayPasses:
    X = shard.X
    if isinstance(X, np.ndarray):
        X = np.require(X, np.float32 if X.dtype == np.float32 else np.float64, ["C", "A", "E"])
    terms = terms._replace(targets=pad(shard.targets), weights=pad(shard.weights))
    problem = LinearProblem(DesignMatrix(X, bias, n_threads), **terms._asdict())
    return ArrayPasses(problem, n_threads, let_signals_in).prepare()


def _spread(shard: Shard, n_threads: int) -> tuple[float, float] | None:
    return spread_along_mean(shard.X)
