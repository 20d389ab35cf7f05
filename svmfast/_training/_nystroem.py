"""Fitting a linear model to Nystroem's features, in a few passes over the rows."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from svmfast._common._threads import serial_blas
from svmfast._common._types import Floats, Indices, Table
from svmfast._common._validation import own_table
from svmfast._gram._kernels import Kernel, overflow_error
from svmfast._gram._landmarks import choose_landmarks, read_rows
from svmfast._model._model import Model
from svmfast._solvers.linear._certificate import objective_and_gap
from svmfast._solvers.linear._kernel_passes import Basis
from svmfast._solvers.linear._problem import Shard
from svmfast._solvers.linear._solve import Settings, Verdict
from svmfast._solvers.linear._whitened import Whitening
from svmfast._training._linear import (
    Effort,
    LinearGoal,
    LinearReport,
    check_scale,
    intercept_toll,
    laid_out,
    pose_by_totals,
)
from svmfast._training._nystroem_steps import Stages
from svmfast._training._progress import Progress
from svmfast._training._shards import Shards, Survey

MAX_LANDMARKS = 2**14  # six matrices of their size take 13 GB
_CANDIDATES = 4  # rows drawn for each landmark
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
        settings = Settings(effort.tol, effort.max_iter, effort.n_threads, progress.show)
        stages = Stages(shards, sum(found.n_kept), basis, whitening, settings)
        w, gaps, n_steps, sums = stages.solve(terms, wanted.cache_bytes)
        coef = w @ whitening.inverse.T
        if not (np.isfinite(gaps).all() and np.isfinite(coef).all()):
            raise overflow_error(wanted.kernel)
        progress.show(gaps.max(), 1)

    toll, weight = 0.0, found.totals.sum()
    if terms.regression:
        assert sums is not None
        error = (sums.loss[0] / weight / goal.C) ** (0.5 if terms.squared else 1)
        if error > _FINE_ERROR * (found.greatest_target - found.least_target):
            verdict = Verdict(gaps, objective_and_gap(w, sums)[0], sums.loss, sums.pull[:, m])
            toll = intercept_toll(terms, weight, None, verdict, 1)
    coef, intercept, gaps = laid_out(coef[:, :m].T, coef[:, m].copy(), gaps, layout)
    model = Model("nystroem", wanted.kernel, landmarks, np.ascontiguousarray(coef.T), intercept)
    return model, LinearReport(gaps, int(n_steps.max()), toll, None)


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
