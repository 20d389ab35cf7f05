"""Nystroem's linear problem, solved on ever more of the rows. Each solution starts the next."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from svmfast._linalg._products import times_upper
from svmfast._linear._certificate import FreeIntercept, certificate_of
from svmfast._linear._design import DesignMatrix
from svmfast._linear._newton import newton
from svmfast._linear._problem import Problem, Stopping
from svmfast._linear._shards import OneShard, Shard, Shards
from svmfast._linear._solve import FREE_TOL_FACTORS, batches, solve, without_outliers, zero_solution
from svmfast._nystroem._features import FeatureMap, Whitening
from svmfast._nystroem._kernel_passes import KernelPasses
from svmfast._nystroem._row_blocks import block_height, kernel_values, landmark_operator
from svmfast._nystroem._whitened import WhitenedPasses
from svmfast._parallel._context import Context
from svmfast._parallel._pieces import COPIED_NUMBERS, pieces
from svmfast._types import Floats, Indices

# A stage has this many times the rows of the one before, and at least two for each landmark.
_THINNING = 8
_ROWS_PER_LANDMARK = 2
# A stage that follows one on stored features has at least this many times its rows.
_LEAST_GROWTH = 4
_START_TOL = 1e-2
_START_STEPS = 20
_STORED_BYTES = 12  # for a feature: itself, and the room that the linear solvers take beside it


class StageResult(NamedTuple):
    """Arrays have a row for each output."""

    w: Floats
    gaps: Floats
    n_steps: Indices


class Stages(NamedTuple):
    """A stage reads one row in each run of `stride`, so the last has a stride of 1."""

    shards: Shards
    n_rows: int
    features: FeatureMap
    whitening: Whitening
    stopping: Stopping
    context: Context

    def solve(self, problem: Problem, start: Floats | None = None) -> StageResult:
        """With a start, there is only the last stage."""
        n_outputs = len(problem.outputs)
        width = len(self.features.inverse)
        w = np.zeros((n_outputs, width)) if start is None else start.copy()
        strides = [1]
        while start is None and self.n_rows >= strides[0] * _THINNING * _ROWS_PER_LANDMARK * width:
            strides.insert(0, strides[0] * _THINNING)

        # With the features stored, many classes descend together in SIMD lanes, about ten times
        # sooner than each can factor its Hessians. One output gains nothing.
        n_stored = min(self.context.cache_bytes / (_STORED_BYTES * width), self.n_rows)
        has_room = n_stored >= (min(width, self.n_rows) if start is None else self.n_rows)
        if n_outputs > 1 and has_room and isinstance(self.shards, OneShard):
            first = math.ceil(self.n_rows / n_stored)
            result = self._on_features(problem, _thinned(self.shards.shard, first), first, start)
            if first == 1:
                return result
            w = result.w
            strides = [each for each in strides[:-1] if _LEAST_GROWTH * each <= first] + [1]

        gaps = np.empty(n_outputs)
        n_steps = np.empty(n_outputs, int)
        for group in batches(np.arange(n_outputs), self._group_size(problem)):
            point = w[group]
            for stride in strides:
                result = self._on_values(problem.only(group), stride, point)
            w[group] = result.w
            gaps[group] = result.gaps
            n_steps[group] = result.n_steps
        return StageResult(w, gaps, n_steps)

    def _group_size(self, problem: Problem) -> int:
        """How many outputs are solved together."""
        if self.features.centring is not None and not problem.squared:
            return 1  # its certificate needs the duals, which only the last output keeps
        row_bytes = 1 if problem.squared else 9
        output_bytes = 2 * self.features.inverse.nbytes + row_bytes * self.n_rows
        return int(min(self.context.cache_bytes / output_bytes, len(problem.outputs)))

    def _stopping(self, stride: int) -> Stopping:
        if stride == 1:
            return self.stopping
        # An infinite gap keeps the bar's clock going, and does not move it.
        return Stopping(_START_TOL, _START_STEPS, lambda _: self.stopping.report(math.inf))

    def _on_values(self, problem: Problem, stride: int, w: Floats) -> StageResult:
        """Improve w in place by Newton's method, on kernel values that each pass computes again."""
        tol, max_iter, report = self._stopping(stride)
        sigma = 2.0 if problem.squared else 1.0
        if problem.regression and not problem.squared:
            spread, share = spread_of_targets(self.shards)
            sigma = 1 / spread
            tol *= share
        passes = self._passes(problem, sigma, stride)
        free = None
        tol_factors: Any = [1]
        if self.features.centring is not None:
            bias = self.features.centring.bias
            free = FreeIntercept([self.features.n_landmarks], bias, problem.squared)
            tol_factors = FREE_TOL_FACTORS

        # With a free intercept, Newton's gaps are estimates, which a certificate has to confirm.
        n_steps = np.zeros(len(w), int)
        for factor in tol_factors:
            stopping = Stopping(tol * factor, max_iter - n_steps, report)
            recentre = None if problem.squared else passes.recentre
            gaps, more_steps = newton(
                passes, w, stopping, self.context, free=free, recentre=recentre, solve=passes.solve
            )
            n_steps += more_steps
            if free is None or stride > 1:
                break
            if len(w) > 1:  # the passes have dropped the outputs that finished first
                del passes
                passes = self._passes(problem, sigma, stride)
                passes.evaluate(w)
            gaps = certificate_of(w, passes.add_up, free=free, bias=free.bias).gap
            if (gaps <= tol).all():
                break
        return StageResult(w, gaps, n_steps)

    def _passes(self, problem: Problem, sigma: float, stride: int) -> Any:
        make = functools.partial(_kernel_passes, self.features, problem, sigma, stride)
        n_rows = self.n_rows // stride
        n_threads = self.context.n_threads
        return WhitenedPasses(self.shards.passes(make), self.whitening, n_rows, n_threads)

    def _on_features(
        self, problem: Problem, shard: Shard, stride: int, start: Floats | None
    ) -> StageResult:
        """Store the shard's features, and run LinearSVC's own solvers on them."""
        features = self.features
        n_threads = self.context.n_threads
        m = features.n_landmarks
        K = landmark_operator(features.kernel, features.landmarks, self.context)
        rows = shard.rows(np.arange(shard.n_kept))
        table = np.empty((len(rows), m))
        for part in pieces(len(rows), min(block_height(K), COPIED_NUMBERS / m)):
            values = features.centred(kernel_values(K, shard.X, rows[part]))
            table[part] = times_upper(values, features.inverse[:m, :m], n_threads)
        bias = 1.0 if features.centring is None else features.centring.bias
        problem = features.problem_on(problem, shard, rows)._replace(
            design=DesignMatrix(table, bias, n_threads),
            free_intercept=features.centring is not None,
        )
        solution = zero_solution(problem)
        if start is not None:
            solution.w[:] = start
        solve(problem, self._stopping(stride), self.context, solution, warm=start is not None)
        return StageResult(solution.w, solution.certificate.gap.copy(), solution.n_iter)


def spread_of_targets(shards: Shards) -> tuple[float, float]:
    """`without_outliers` of the targets. A loss with a kink has only one shard."""
    assert isinstance(shards, OneShard)
    shard = shards.shard
    return without_outliers(shard.targets if shard.kept is None else shard.targets[shard.kept])


def _kernel_passes(
    features: FeatureMap, problem: Problem, sigma: float, stride: int, shard: Shard, n_threads: int
) -> KernelPasses:
    return KernelPasses(features, problem, sigma, _thinned(shard, stride), n_threads)


def _thinned(shard: Shard, stride: int) -> Shard:
    """One row, at random, from each run of `stride`."""
    if stride == 1:
        return shard
    places = np.arange(0, shard.n_kept, stride)
    places += np.random.default_rng(stride).integers(stride, size=len(places))
    return shard._replace(kept=shard.rows(places[places < shard.n_kept]))
