"""Fitting a linear model to Nystroem's features, in a few passes over the rows."""

import math
from typing import NamedTuple

import numpy as np

from svmfast._kernel._kernels import Kernel, overflow_error
from svmfast._linalg._dense import divide
from svmfast._linear._fit import (
    Effort,
    LinearGoal,
    LinearReport,
    check_scale,
    laid_out,
    pose_by_totals,
)
from svmfast._linear._problem import Shard, Terms
from svmfast._linear._shards import Shards, Survey
from svmfast._linear._solve import Settings
from svmfast._model._model import Model
from svmfast._nystroem._candidates import Landmarks, find_landmarks
from svmfast._nystroem._kernel_passes import Basis, Centring
from svmfast._nystroem._landmarks import LandmarkMatrix
from svmfast._nystroem._steps import Stages, spread_of_targets
from svmfast._nystroem._whitened import Whitening
from svmfast._parallel._pieces import pieces, spaced
from svmfast._parallel._progress import Progress
from svmfast._parallel._threads import serial_blas

# Their features grow with X. With the other kernels' a classifier needs only a small intercept.
_UNBOUNDED_KERNELS = "linear", "poly", "intersection"
# Damping may add about the inverse of this to the curvature along a free intercept.
_BOLDNESS = 30
_SAMPLE_TARGETS = 255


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
    kernel = wanted.kernel
    n_threads = effort.n_threads
    progress = Progress(1, effort.tol, effort.verbose)
    with progress, serial_blas(), np.errstate(all="ignore"):
        landmarks = find_landmarks(
            shards, found, kernel, wanted.n_components, wanted.seed, n_threads
        )
        centring = None
        if _has_free_intercept(kernel, terms, found):
            centring = _centring(shards, found, terms, kernel, landmarks, n_threads)
        whitening = Whitening(landmarks.factor, centring.bias if centring else 1, n_threads)
        basis = Basis(kernel, landmarks.rows, whitening.inverse, centring)
        m = len(landmarks.factor)
        del landmarks
        settings = Settings(effort.tol, effort.max_iter, n_threads, progress.show)
        stages = Stages(shards, found.n_rows, basis, whitening, settings)
        w, gaps, n_steps = stages.solve(terms, wanted.cache_bytes)
        coef = w @ whitening.inverse.T
        if centring is not None:
            coef[:, m] += centring.target - coef[:, :m] @ centring.values
        if not (np.isfinite(gaps).all() and np.isfinite(coef).all()):
            raise overflow_error(kernel)
        progress.show(gaps.max(), 1)

    coef, intercept, gaps = laid_out(coef[:, :m].T, coef[:, m].copy(), gaps, layout)
    model = Model("nystroem", kernel, basis.landmarks, np.ascontiguousarray(coef.T), intercept)
    return model, LinearReport(gaps, int(n_steps.max()))


def _has_free_intercept(kernel: Kernel, terms: Terms, found: Survey) -> bool:
    """Where only one side has any cost, a free intercept would have no single optimum."""
    two_sided = np.count_nonzero(found.totals) > 1 and terms.outputs[:, 1:].all()
    return bool(terms.regression or (kernel.name in _UNBOUNDED_KERNELS and two_sided))


def _centring(
    shards: Shards,
    found: Survey,
    terms: Terms,
    kernel: Kernel,
    landmarks: Landmarks,
    n_threads: int,
) -> Centring:
    """From a sample of the rows. Any point amid them would do."""
    matrix = LandmarkMatrix(kernel, landmarks.rows, landmarks.sample, n_threads)
    rows = np.arange(landmarks.sample.shape[0])
    values = np.vstack([matrix.entries(rows[part]) for part in pieces(len(rows), matrix.height)])
    mean = values.mean(axis=0)
    features = divide(landmarks.factor, (values - mean).T, transposed=True)

    curvature = terms.outputs[:, 1:].min() * found.totals[found.totals > 0].min()
    target = 0.0
    if terms.regression:
        target = _middle_target(shards, found, terms.epsilon)
        if not terms.squared:
            ((spread, _),) = shards.each(spread_of_targets)
            curvature /= spread
    bias = math.sqrt(np.square(features).sum() / len(rows) + _BOLDNESS / curvature)
    if not math.isfinite(bias):
        raise overflow_error(kernel)
    return Centring(mean, target, bias)


def _middle_target(shards: Shards, found: Survey, epsilon: float) -> float:
    """A constant that costs nothing if there is one, and else about the median."""
    if found.greatest_target - found.least_target <= 2 * epsilon:
        return (found.least_target + found.greatest_target) / 2
    return float(np.median(np.concatenate(shards.each(_some_targets))))


def _some_targets(shard: Shard, n_threads: int) -> np.ndarray:
    targets = shard.targets if shard.kept is None else shard.targets[shard.kept]
    return np.array(spaced(targets, _SAMPLE_TARGETS) if len(targets) else targets)
