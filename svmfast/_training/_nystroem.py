"""Fitting a linear model to Nystroem's features, in a few passes over the rows."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from svmfast._common._threads import serial_blas
from svmfast._common._types import Floats, Indices, Table
from svmfast._common._validation import own_table
from svmfast._gram._kernels import Kernel, overflow_error
from svmfast._gram._landmarks import choose_landmarks, read_rows
from svmfast._model._model import Model
from svmfast._solvers.linear._certificate import Sums, objective_and_gap
from svmfast._solvers.linear._kernel_passes import Basis, KernelPasses
from svmfast._solvers.linear._newton import Limits, newton
from svmfast._solvers.linear._problem import Shard, Terms
from svmfast._solvers.linear._solve import Verdict, batches, without_outliers
from svmfast._solvers.linear._whitened import WhitenedPasses, Whitening
from svmfast._training._linear import (
    Effort,
    LinearGoal,
    LinearReport,
    check_scale,
    intercept_toll,
    laid_out,
    pose_by_totals,
)
from svmfast._training._progress import Progress
from svmfast._training._shards import Shards, Survey

MAX_LANDMARKS = 2**14  # six matrices of their size take 13 GB
_CANDIDATES = 4  # rows drawn for each landmark
# A fit starts from one to this many times fewer rows, as long as each landmark has some.
_THINNING, _ROWS_PER_LANDMARK = 8, 2
_START_TOL, _START_STEPS = 1e-2, 20
# With errors under this share of the targets' range, nothing has spoilt a fit.
_FINE_ERROR = 0.01


class NystroemGoal(NamedTuple):
    kernel: Kernel
    n_components: int
    cache_bytes: float
    seed: int


def fit_nystroem(
    shards: Shards, found: Survey, goal: LinearGoal, wanted: NystroemGoal, effort: Effort
) -> tuple[Model, LinearReport]:
    terms, layout = pose_by_totals(found.totals, goal)
    check_scale(found.longest, found.totals.sum(), terms.outputs, found.largest_target)
    progress = Progress(1, effort.tol, effort.verbose)
    with progress, serial_blas(), np.errstate(all="ignore"):
        landmarks, factor = _landmarks(shards, found, wanted, effort.n_threads)
        whitening, m = Whitening(factor, effort.n_threads), len(factor)
        del factor
        basis = Basis(wanted.kernel, landmarks, whitening.inverse)
        fit = _Fit(shards, basis, whitening, effort, progress)
        if terms.regression and not terms.squared:
            ((scale, share),) = shards.each(_spread_of_targets)
            fit.stiffness, fit.tol_share = 1 / scale, share
        elif not terms.squared:
            fit.stiffness = 1.0

        n_outputs, n_rows = len(terms.outputs), sum(found.n_kept)
        w, gaps = np.zeros((n_outputs, len(whitening.factor))), np.empty(n_outputs)
        n_iter, each_output = 0, 2 * whitening.factor.nbytes + (1 if terms.squared else 9) * n_rows
        for group in batches(
            np.arange(n_outputs), int(min(wanted.cache_bytes / each_output, n_outputs))
        ):
            some = terms._replace(outputs=terms.outputs[group])
            w[group], gaps[group], n_steps, sums = fit.run(some, n_rows)
            n_iter = max(n_iter, int(n_steps.max()))
        coef = w @ whitening.inverse.T
        if not (np.isfinite(gaps).all() and np.isfinite(coef).all()):
            raise overflow_error(wanted.kernel)
        progress.show(gaps.max(), 1)

    toll, weight = 0.0, found.totals.sum()
    error = (sums.loss[0] / weight / goal.C) ** (0.5 if terms.squared else 1)
    if terms.regression and error > _FINE_ERROR * (found.greatest_target - found.least_target):
        verdict = Verdict(gaps, objective_and_gap(w, sums)[0], sums.loss, sums.pull[:, m])
        toll = intercept_toll(terms, weight, None, verdict, 1)
    coef, intercept, gaps = laid_out(coef[:, :m].T, coef[:, m].copy(), gaps, layout)
    model = Model("nystroem", wanted.kernel, landmarks, np.ascontiguousarray(coef.T), intercept)
    return model, LinearReport(gaps, n_iter, toll, None)


def _landmarks(
    shards: Shards, found: Survey, wanted: NystroemGoal, n_threads: int
) -> tuple[Table, Floats]:
    """The landmarks and the factor of their K. How the rows are split changes neither."""
    random, ends = np.random.default_rng(wanted.seed), np.cumsum(found.n_kept)
    count = min(wanted.n_components, int(ends[-1]))
    if count > MAX_LANDMARKS:
        raise ValueError(
            f"n_components={wanted.n_components:,} is too many: a fit takes at most "
            f"{MAX_LANDMARKS:,} landmarks, as it holds several square matrices of that size."
        )
    drawn = np.sort(random.choice(ends[-1], min(_CANDIDATES * count, ends[-1]), replace=False))
    places = np.split(drawn, np.searchsorted(drawn, ends[:-1]))
    firsts = ends - found.n_kept
    tables = shards.each(_take, [some - first for some, first in zip(places, firsts, strict=True)])
    if any(map(sp.issparse, tables)):
        candidates = own_table(sp.vstack([sp.csr_array(table) for table in tables]))
    else:
        candidates = tables[0] if len(tables) == 1 else np.concatenate(tables)
    chosen, factor = choose_landmarks(wanted.kernel, candidates, count, random, n_threads)
    return own_table(candidates[chosen]), factor


def _take(shard: Shard, n_threads: int, places: Indices) -> Table:
    return read_rows(shard.X, shard.rows(places))


def _spread_of_targets(shard: Shard, n_threads: int) -> tuple[float, float]:
    return without_outliers(shard.targets if shard.kept is None else shard.targets[shard.kept])


@dataclass
class _Fit:
    shards: Shards
    basis: Basis
    whitening: Whitening
    effort: Effort
    progress: Progress
    stiffness: float = 2.0
    tol_share: float = 1.0

    def run(self, terms: Terms, n_rows: int) -> tuple[Floats, Floats, Indices, Sums]:
        """Newton's method on ever more of the rows. Returns w, its gaps, the steps on all the rows,
        and the last sums."""
        steps, width = [1], len(self.basis.whitener)
        while n_rows >= steps[0] * _THINNING * _ROWS_PER_LANDMARK * width:
            steps.insert(0, steps[0] * _THINNING)
        w, effort = np.zeros((len(terms.outputs), width)), self.effort
        for step in steps:
            tol, most = (effort.tol, effort.max_iter) if step == 1 else (_START_TOL, _START_STEPS)
            report = self.progress.show if step == 1 else lambda gap: None
            limits = Limits(
                tol * self.tol_share, np.full(len(w), most), 0, effort.n_threads, report
            )
            make = functools.partial(_thinned_passes, self.basis, terms, self.stiffness, step)
            passes: Any = WhitenedPasses(self.shards.passes(make), self.whitening, effort.n_threads)
            recentre = None if terms.squared else passes.recentre
            gaps, n_steps = newton(passes, w, limits, recentre, passes.solve)
        return w, gaps, n_steps, passes.sums


def _thinned_passes(
    basis: Basis, terms: Terms, stiffness: float, step: int, shard: Shard, n_threads: int
) -> KernelPasses:
    """Over one row, at random, in each run of `step`."""
    if step > 1:
        places = np.arange(0, shard.n_kept, step)
        places += np.random.default_rng(step).integers(step, size=len(places))
        shard = shard._replace(kept=shard.rows(places[places < shard.n_kept]))
    return KernelPasses(basis, terms, stiffness, shard, n_threads)
