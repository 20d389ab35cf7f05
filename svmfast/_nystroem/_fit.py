"""The one fit of the Nystroem SVMs: choose landmarks, and solve the linear problem."""

import math
from typing import Any, NamedTuple

import numpy as np

from svmfast._kernel._kernels import Kernel, overflow_error
from svmfast._linalg._blas_cholesky import solve_triangular
from svmfast._linear._fit import Report
from svmfast._linear._pose import ClassLayout, check_scale, laid_out, pose
from svmfast._linear._probability import C_FACTOR, Scorer, calibration_of
from svmfast._linear._problem import Parameters as LinearParameters
from svmfast._linear._problem import Problem, Stopping
from svmfast._linear._shards import OneShard, Shard, Shards, Summary, summarize
from svmfast._model._model import Model
from svmfast._model._predictor import Predictor
from svmfast._nystroem._candidates import find_landmarks
from svmfast._nystroem._features import Centring, FeatureMap, Landmarks, Whitening
from svmfast._nystroem._gamma import with_gamma
from svmfast._nystroem._row_blocks import block_height, kernel_values, landmark_operator
from svmfast._nystroem._stages import Stages, spread_of_targets
from svmfast._parallel._blas import serial_blas
from svmfast._parallel._context import Context
from svmfast._parallel._pieces import COPIED_NUMBERS, pieces, spaced
from svmfast._parallel._progress import Progress
from svmfast._types import Floats, Indices

# The loss's curvature along a free intercept is at least about this many times Newton's damping.
_CURVATURE_OVER_DAMPING = 30
_SAMPLE_TARGETS = 255


class Parameters(NamedTuple):
    """What the user asks of a fit."""

    linear: LinearParameters  # of the problem on the features
    kernel: str
    gamma: str | float
    degree: int
    coef0: float
    n_components: int
    seed: int
    landmarks: Landmarks | None = None  # to keep those of an earlier fit


def fit(
    samples: Any, y: Any, weights: Floats | None, parameters: Parameters, context: Context
) -> tuple[Model, Report]:
    """`samples` is canonical CSR, or an array of any numbers that is read in pieces. y has targets
    or class numbers, and `weights` may be None for ones. Or `samples` is Shards, which hold their
    own y and weights, and those two are None."""
    linear = parameters.linear
    shards = samples if y is None else OneShard(shard_of(samples, y, weights), context.n_threads)
    summary = summarize(shards, 0 if linear.classes is None else len(linear.classes))
    problem, layout = pose(summary.totals, linear)
    weight = summary.totals.sum()
    check_scale(summary.largest_square, weight, problem.outputs, summary.largest_target)

    # An overflow shows in the gaps or the coefficients.
    progress = Progress(1, linear.tol, context.verbose)
    with progress, serial_blas(), np.errstate(all="ignore"):
        features, whitening = _feature_map(shards, summary, problem, parameters, context)
        stopping = Stopping(linear.tol, linear.max_iter, progress.show)
        stages = Stages(shards, summary.n_rows, features, whitening, stopping, context)
        w, gaps, n_steps = stages.solve(problem)
        model, gaps = _model_of(features, w, gaps, layout)
        if not all(np.isfinite(each).all() for each in (gaps, model.coef, model.intercept)):
            raise overflow_error(features.kernel)
        calibration = None
        if linear.probability:
            calibration = _calibration(stages, problem, layout, w, linear)
        progress.show(gaps.max(), 1)
    return model, Report(gaps, int(n_steps.max()), calibration=calibration)


def _model_of(
    features: FeatureMap, w: Floats, gaps: Floats, layout: ClassLayout | None
) -> tuple[Model, Floats]:
    """With a gap for each of its outputs."""
    coef, intercept = features.coefficients(w)
    by_landmark, intercept, gaps = laid_out(coef.T, intercept, gaps, layout)
    coef = np.ascontiguousarray(by_landmark.T)
    return Model("nystroem", features.kernel, features.landmarks, coef, intercept), gaps


def _calibration(
    stages: Stages,
    problem: Problem,
    layout: ClassLayout | None,
    w: Floats,
    linear: LinearParameters,
) -> Floats:
    """The folds have the model's landmarks, and start from its w."""
    assert isinstance(stages.shards, OneShard)
    X, y, weights, _ = stages.shards.shard
    context = stages.context
    in_fold = problem._replace(outputs=problem.outputs * (1, C_FACTOR, C_FACTOR))

    def scorer(w: Floats) -> Scorer:
        model, _ = _model_of(stages.features, w, np.zeros(len(w)), layout)
        predictor = Predictor(model, X.shape[1], context)

        def scores(rows: Indices) -> Floats:
            parts = pieces(len(rows), COPIED_NUMBERS * X.shape[0] / max(X.size, 1))
            return np.concatenate([predictor.decision(X[rows[part]], context) for part in parts])

        return scores

    def refit(kept: Indices, tol: float) -> Scorer:
        fold = stages._replace(
            shards=OneShard(Shard(X, y, weights, kept), context.n_threads),
            n_rows=len(kept),
            stopping=Stopping(tol, linear.max_iter, lambda _: stages.stopping.report(math.inf)),
        )
        return scorer(fold.solve(in_fold, w).w)

    return calibration_of(scorer(w), refit, y, weights, linear)


def shard_of(X: Any, y: Any, weights: Floats | None) -> Shard:
    """Without weights, it takes no memory for any."""
    if weights is None:
        return Shard(X, y, np.broadcast_to(1.0, len(y)), None)
    return Shard(X, y, weights, None if weights.all() else np.flatnonzero(weights))


def _feature_map(
    shards: Shards, summary: Summary, problem: Problem, parameters: Parameters, context: Context
) -> tuple[FeatureMap, Whitening]:
    kernel = Kernel(parameters.kernel, degree=parameters.degree, coef0=parameters.coef0)
    kernel = with_gamma(kernel, parameters.gamma, shards, summary)
    random = np.random.default_rng(parameters.seed)
    landmarks = parameters.landmarks or find_landmarks(
        shards, summary, kernel, parameters.n_components, random, context
    )
    centring = None
    bias = 1.0
    if _has_free_intercept(kernel, problem, summary):
        centring = _centring(shards, summary, problem, kernel, landmarks, context)
        bias = centring.bias
    whitening = Whitening(landmarks.factor, bias, context.n_threads)
    return FeatureMap(kernel, landmarks.rows, whitening.inverse, centring), whitening


def _has_free_intercept(kernel: Kernel, problem: Problem, summary: Summary) -> bool:
    """With a bounded kernel, a classifier needs only a small intercept. Where only one class has
    any cost, a free one would have no single optimum."""
    if problem.regression:
        return True
    both_have_costs = np.count_nonzero(summary.totals) > 1 and problem.outputs[:, 1:].all()
    return bool(kernel.kind.unbounded and both_have_costs)


def _centring(
    shards: Shards,
    summary: Summary,
    problem: Problem,
    kernel: Kernel,
    landmarks: Landmarks,
    context: Context,
) -> Centring:
    """From a sample of the rows. Any point amid them would do."""
    K = landmark_operator(kernel, landmarks.rows, context)
    rows = np.arange(landmarks.sample.shape[0])
    parts = pieces(len(rows), block_height(K))
    values = np.vstack([kernel_values(K, landmarks.sample, rows[part]) for part in parts])
    mean = values.mean(axis=0)
    features = solve_triangular(landmarks.factor, (values - mean).T, transposed=True)

    curvature = problem.outputs[:, 1:].min() * summary.totals[summary.totals > 0].min()
    target = 0.0
    if problem.regression:
        target = _middle_target(shards, summary, problem.epsilon)
        if not problem.squared:
            spread, _ = spread_of_targets(shards)
            curvature /= spread
    bias = math.sqrt(np.square(features).sum() / len(rows) + _CURVATURE_OVER_DAMPING / curvature)
    if not math.isfinite(bias):
        raise overflow_error(kernel)
    return Centring(mean, target, bias)


def _middle_target(shards: Shards, summary: Summary, epsilon: float) -> float:
    """A constant that costs nothing if there is one, and else about the median."""
    if summary.greatest_target - summary.least_target <= 2 * epsilon:
        return (summary.least_target + summary.greatest_target) / 2
    return float(np.median(np.concatenate(shards.each(_some_targets))))


def _some_targets(shard: Shard, n_threads: int) -> Floats:
    targets = shard.targets if shard.kept is None else shard.targets[shard.kept]
    return np.array(spaced(targets, _SAMPLE_TARGETS) if len(targets) else targets)
