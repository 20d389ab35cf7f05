"""Fitting a linear model to Nystroem's features, in a few passes over the rows."""

from typing import NamedTuple

import numpy as np

from svmfast._common._threads import serial_blas
from svmfast._gram._kernels import Kernel, overflow_error
from svmfast._model._model import Model
from svmfast._solvers.linear._certificate import objective_and_gap
from svmfast._solvers.linear._kernel_passes import Basis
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
from svmfast._training._nystroem_landmarks import find_landmarks
from svmfast._training._nystroem_steps import Stages
from svmfast._training._progress import Progress
from svmfast._training._shards import Shards, Survey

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
        landmarks, factor = find_landmarks(
            shards, found, wanted.kernel, wanted.n_components, wanted.seed, effort.n_threads
        )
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
