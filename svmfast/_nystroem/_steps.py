"""Nystroem's linear problem, solved on ever more of the rows. Each solution starts the next."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from svmfast._linalg._squares import times_upper
from svmfast._linear._certificate import FreeIntercept, verdict_of
from svmfast._linear._design import DesignMatrix
from svmfast._linear._newton import Limits, newton
from svmfast._linear._problem import LinearProblem, Shard, Terms
from svmfast._linear._shards import OneShard, Shards
from svmfast._linear._solve import (
    FREE_AIMS,
    Settings,
    Solution,
    batches,
    solve,
    without_outliers,
)
from svmfast._nystroem._kernel_passes import Basis, KernelPasses
from svmfast._nystroem._landmarks import LandmarkMatrix
from svmfast._nystroem._whitened import WhitenedPasses, Whitening
from svmfast._parallel._pieces import COPIED_NUMBERS, pieces
from svmfast._types import Floats, Indices

# A stage has this many times the rows of the one before, and at least two for each landmark.
_THINNING = 8
_ROWS_PER_LANDMARK = 2
_START_TOL = 1e-2
_START_STEPS = 20
_HELD_BYTES = 12  # for a feature: itself, and the room that the linear solvers take beside it


class Result(NamedTuple):
    """Arrays have a row for each output."""

    w: Floats
    gaps: Floats
    n_steps: Indices


class Stages(NamedTuple):
    """A stage reads one row in each run of `step`."""

    shards: Shards
    n_rows: int
    basis: Basis
    whitening: Whitening
    settings: Settings

    def solve(self, terms: Terms, cache_bytes: float) -> Result:
        n_outputs = len(terms.outputs)
        width = len(self.basis.whitener)
        w = np.zeros((n_outputs, width))
        steps = [1]
        while self.n_rows >= steps[0] * _THINNING * _ROWS_PER_LANDMARK * width:
            steps.insert(0, steps[0] * _THINNING)

        # With the features at hand, many classes descend together in SIMD lanes, about ten times
        # sooner than each can factor its Hessians. One output gains nothing.
        n_held = min(cache_bytes / (_HELD_BYTES * width), self.n_rows)
        if (
            n_outputs > 1
            and isinstance(self.shards, OneShard)
            and n_held >= min(width, self.n_rows)
        ):
            step = math.ceil(self.n_rows / n_held)
            result = self._on_features(terms, _thinned(self.shards.shard, step), step, w)
            if step == 1:
                return result
            steps = [each for each in steps[:-1] if 4 * each <= step] + [1]

        gaps = np.empty(n_outputs)
        n_steps = np.empty(n_outputs, int)
        each_output = 2 * self.basis.whitener.nbytes + (1 if terms.squared else 9) * self.n_rows
        group_size = int(min(cache_bytes / each_output, n_outputs))
        if self.basis.centring is not None and not terms.squared:
            group_size = 1  # its certificate needs the duals, which only the last output keeps
        for group in batches(np.arange(n_outputs), group_size):
            some = terms._replace(outputs=terms.outputs[group])
            point = w[group]
            for step in steps:
                result = self._on_values(some, step, point)
            w[group], gaps[group], n_steps[group] = result
        return Result(w, gaps, n_steps)

    def _settings(self, step: int) -> Settings:
        if step == 1:
            return self.settings
        # An infinite gap keeps the bar's clock going, and does not move it.
        _, _, n_threads, report = self.settings
        return Settings(_START_TOL, _START_STEPS, n_threads, lambda _: report(math.inf))

    def _on_values(self, terms: Terms, step: int, w: Floats) -> Result:
        """Newton's method, on kernel values that each pass computes again."""
        tol, max_iter, n_threads, report = self._settings(step)
        stiffness = 2.0 if terms.squared else 1.0
        if terms.regression and not terms.squared:
            ((scale, share),) = self.shards.each(spread_of_targets)
            stiffness = 1 / scale
            tol *= share
        make = functools.partial(_passes, self.basis, terms, stiffness, step)
        passes = self._whitened(make, step)
        free = None
        if self.basis.centring is not None:
            column = self.basis.landmarks.shape[0]
            free = FreeIntercept([column], self.basis.centring.bias, terms.squared)

        n_steps = np.zeros(len(w), int)
        for aim in FREE_AIMS if free else [1]:
            limits = Limits(tol * aim, max_iter - n_steps, 0, n_threads, report, free)
            recentre = None if terms.squared else passes.recentre
            gaps, more_steps = newton(passes, w, limits, recentre, passes.solve)
            n_steps += more_steps
            if free is None or step > 1:
                break
            if len(w) > 1:  # the passes have dropped the outputs that finished first
                del passes
                passes = self._whitened(make, step)
                passes.evaluate(w)
            gaps = verdict_of(w, passes.add_up, False, free, free.bias).gap
            if (gaps <= tol).all():
                break
        return Result(w, gaps, n_steps)

    def _whitened(self, make: Callable[[Shard, int], KernelPasses], step: int) -> Any:
        values = self.shards.passes(make)
        return WhitenedPasses(values, self.whitening, self.n_rows // step, self.settings.n_threads)

    def _on_features(self, terms: Terms, shard: Shard, step: int, w: Floats) -> Result:
        """LinearSVC's own solvers."""
        kernel, landmarks, whitener, centring = self.basis
        n_threads = self.settings.n_threads
        matrix = LandmarkMatrix(kernel, landmarks, shard.X, n_threads)
        m = landmarks.shape[0]
        rows = shard.rows(np.arange(shard.n_kept))
        features = np.empty((shard.n_kept, m))
        for part in pieces(len(rows), min(matrix.height, COPIED_NUMBERS / m)):
            values = self.basis.centred(matrix.entries(rows[part]))
            features[part] = times_upper(values, whitener[:m, :m], n_threads)
        terms = self.basis.terms_of(terms, shard, rows)
        design = DesignMatrix(features, 1 if centring is None else centring.bias, n_threads)
        problem = LinearProblem(design, **terms._asdict(), free_intercept=centring is not None)
        solution = Solution(w, np.zeros((len(w), 4)), np.zeros(len(w), int), None)
        solve(problem, self._settings(step), solution, warm=False)
        return Result(w, solution.verdicts[:, 0].copy(), solution.n_iter)


def spread_of_targets(shard: Shard, n_threads: int) -> tuple[float, float]:
    return without_outliers(shard.targets if shard.kept is None else shard.targets[shard.kept])


def _passes(
    basis: Basis, terms: Terms, stiffness: float, step: int, shard: Shard, n_threads: int
) -> KernelPasses:
    return KernelPasses(basis, terms, stiffness, _thinned(shard, step), n_threads)


def _thinned(shard: Shard, step: int) -> Shard:
    """One row, at random, from each run of `step`."""
    if step == 1:
        return shard
    places = np.arange(0, shard.n_kept, step)
    places += np.random.default_rng(step).integers(step, size=len(places))
    return shard._replace(kept=shard.rows(places[places < shard.n_kept]))
