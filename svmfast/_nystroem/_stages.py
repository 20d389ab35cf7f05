"""Nystroem's linear problem, solved on ever more of the rows. Each solution starts the next."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from svmfast._linear._certificate import FreeIntercept, certificate_of
from svmfast._linear._newton import newton
from svmfast._linear._outliers import without_outliers
from svmfast._linear._problem import Problem, Stopping
from svmfast._linear._shards import OneShard, Shard, Shards
from svmfast._linear._solve import FREE_TOL_FACTORS, batches
from svmfast._nystroem._features import FeatureMap, Whitening
from svmfast._nystroem._kernel_passes import KernelPasses
from svmfast._nystroem._stored_features import StoredFeatures
from svmfast._nystroem._violators import find_violators
from svmfast._nystroem._whitened import WhitenedPasses
from svmfast._parallel._context import Context
from svmfast._types import Floats, Indices

# A stage has this many times the rows of the one before, and at least two for each landmark.
_THINNING = 8
_ROWS_PER_LANDMARK = 2
# A stage that follows one on stored features has at least this many times its rows.
_LEAST_GROWTH = 4
_START_TOL = 1e-2
_START_STEPS = 20
_STORED_BYTES = 12  # for a feature: itself, and the room that the linear solvers take beside it
# The most rows, for each landmark, of the sample that tells how large the support is.
_SAMPLE_PER_LANDMARK = 4
_CLEAR_DUAL = 0.1  # a smaller one is often that of a row which the sample's optimum only grazes
_MAX_SUPPORT_SHARE = 0.5  # of the rows. With more, growing the stored rows saves little.
_INNER_SHARE = 0.03  # of the gap of all rows, which the next solve on the stored ones aims at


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
            shard = self.shards.shard
            if len(strides) > 1 and (solved := self._on_support(problem, shard, int(n_stored))):
                return solved
            first = math.ceil(self.n_rows / n_stored)
            result = self._on_features(problem, _thinned(shard, first), first, start)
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
        tol, max_iter, report, _ = self._stopping(stride)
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
        stored = StoredFeatures(self.features, shard, shard.n_kept, self.context)
        stored.add(shard.rows(np.arange(shard.n_kept)))
        solution = stored.solve(problem, self._stopping(stride), start)
        return StageResult(solution.w, solution.certificate.gap.copy(), solution.n_iter)

    def _on_support(self, problem: Problem, shard: Shard, capacity: int) -> StageResult | None:
        """Store a sample, and then add rows that violate its solution until their loss is within
        `tol`. None if the support is too large for that."""
        width = len(self.features.inverse)
        stride = max(_THINNING, math.ceil(self.n_rows / (_SAMPLE_PER_LANDMARK * width)))
        sample = _thinned(shard, stride)
        if sample.n_kept >= capacity:
            return None
        stored = StoredFeatures(self.features, shard, capacity, self.context)
        stored.add(sample.rows(np.arange(sample.n_kept)))
        stopping = self._stopping(stride)
        solution = stored.solve(problem, stopping, None, keep_duals=True)
        support_share = (np.abs(solution.duals) > _CLEAR_DUAL).any(axis=0).mean()
        if support_share * self.n_rows > min(capacity, _MAX_SUPPORT_SHARE * self.n_rows):
            return None

        tol, max_iter, report, _ = self.stopping
        random = np.random.default_rng(0)
        n_steps = np.zeros(len(solution.w), int)
        while (quota := min((capacity - len(stored.rows)) // len(solution.w), width)) > 0:
            loss, rows = find_violators(
                self.features, problem, shard, stored.rows, solution.w, quota, random, self.context
            )
            certificate = solution.certificate
            loss_share = np.where(loss == 0, 0, loss / (certificate.objective + loss))
            gaps = loss_share + (1 - loss_share) * certificate.gap
            report(gaps.max())
            if n_steps.any() and ((gaps <= tol).all() or n_steps.max() >= max_iter):
                return StageResult(solution.w, gaps, n_steps)
            if not (np.isfinite(gaps) & (certificate.gap <= stopping.tol)).all():
                break
            stored.add(rows)
            inner_tol = max(min(_INNER_SHARE * gaps.max(), stopping.tol), tol / 2)
            stopping = stopping._replace(tol=inner_tol, max_iter=max_iter - n_steps.max())
            solution = stored.solve(problem, stopping, solution.w)
            n_steps += np.maximum(solution.n_iter, 1)
        return None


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
