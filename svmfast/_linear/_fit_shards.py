"""Fitting a linear model with a squared loss and the l2 penalty to shards, by Newton's method."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from svmfast._linear._certificate import (
    DualTotals,
    FreeIntercept,
    Sums,
    Verdict,
    verdict_of,
)
from svmfast._linear._design import DesignMatrix, padded
from svmfast._linear._driver import LinearStart
from svmfast._linear._fit import (
    Effort,
    LinearGoal,
    LinearReport,
    check_scale,
    drive,
    pose_by_totals,
    read_weights,
    resume_weights,
)
from svmfast._linear._intercept import Fit, Objective, Origin
from svmfast._linear._newton import Limits, newton
from svmfast._linear._passes import ArrayPasses
from svmfast._linear._plan import plan_for_shards
from svmfast._linear._problem import LinearProblem, Shard, Terms, pad
from svmfast._linear._rows import Rows, shifted
from svmfast._linear._shards import Shards, Survey
from svmfast._linear._solve import FREE_AIMS, Settings, batches
from svmfast._model._model import Model
from svmfast._parallel._threads import let_signals_in
from svmfast._types import Floats

Maker = Callable[[Shard, int], ArrayPasses]


def fit_linear_shards(
    shards: Shards, found: Survey, goal: LinearGoal, effort: Effort, start: LinearStart | None
) -> tuple[Model, LinearReport]:
    terms, layout = pose_by_totals(found.totals, goal)
    check_scale(found.longest, found.totals.sum(), terms.outputs, found.largest_target)
    objective = Objective(terms, False, False, found.totals, found.longest)
    rows = Rows(shards, found.n_kept, found.n_features)
    solver = _ShardSolver(shards, terms, found.n_features, goal.bias)
    return drive(objective, rows, solver.solve, goal, effort, None if layout else start, layout)


class _ShardSolver(NamedTuple):
    shards: Shards
    terms: Terms
    n_features: int
    bias: float

    def solve(self, origin: Origin | None, settings: Settings, start: LinearStart | None) -> Fit:
        bias = self.bias if origin is None else origin.bias
        free = None if origin is None else FreeIntercept([self.n_features], bias, True)
        n_outputs = len(self.terms.outputs)
        w = np.zeros((n_outputs, padded(self.n_features + 1)))
        verdicts = np.empty((len(Verdict._fields), n_outputs))
        n_iter = np.zeros(n_outputs, int)
        if start is not None:
            resume_weights(w, start, origin, bias)
        products_per_factor, size = plan_for_shards(w.shape[1])
        tol, max_iter, n_threads, report = settings
        for group in batches(np.arange(n_outputs), size):
            terms = self.terms._replace(outputs=self.terms.outputs[group])
            make = functools.partial(_passes, terms, bias, origin)
            point = w[group]
            for share in FREE_AIMS if free else [1]:
                steps = max_iter - n_iter[group]
                limits = Limits(tol * share, steps, products_per_factor, n_threads, report, free)
                n_iter[group] += newton(self.shards.passes(make), point, limits)[1]
                add_up = functools.partial(self._add_up, make, point)
                verdict = verdict_of(point, add_up, False, free, bias)
                if (verdict.gap <= tol).all():
                    break
            w[group] = point
            verdicts[:, group] = verdict
        coef, intercept = read_weights(w, self.n_features, origin, bias)
        return Fit(coef, intercept, None, Verdict(*verdicts), int(n_iter.max()))

    def _add_up(self, make: Maker, w: Floats, scales: Floats | None) -> tuple[Sums, DualTotals]:
        parts = self.shards.each(functools.partial(_certify, make, w, scales))
        fields = [functools.reduce(np.add, field) for field in zip(*parts, strict=True)]
        n_sums = len(Sums._fields)
        return Sums(*fields[:n_sums]), DualTotals(*fields[n_sums:])


def _certify(
    make: Maker, w: Floats, scales: Floats | None, shard: Shard, n_threads: int
) -> tuple[Floats, ...]:
    passes = make(shard, n_threads)
    passes.evaluate(w)
    sums, totals = passes.certify(w, list(passes.duals), scales)
    return *sums, *totals


def _passes(
    terms: Terms, bias: float, origin: Origin | None, shard: Shard, n_threads: int
) -> ArrayPasses:
    X, targets, weights, kept = shard
    if not shard.n_kept:  # the passes need a row
        X = np.zeros((1, X.shape[1]))
        targets = np.zeros(1)
        weights = np.zeros(1)
    elif kept is not None:
        X = X[kept]
        targets = targets[kept]
        weights = weights[kept]
    if origin is not None:
        X = shifted(X, origin.offsets)
        targets = targets - origin.target
    if isinstance(X, np.ndarray):
        X = np.require(X, np.float32 if X.dtype == np.float32 else np.float64, ["C", "A", "E"])
    terms = terms._replace(targets=pad(targets), weights=pad(weights))
    problem = LinearProblem(DesignMatrix(X, bias, n_threads), **terms._asdict())
    return ArrayPasses(problem, n_threads, let_signals_in).prepare()
