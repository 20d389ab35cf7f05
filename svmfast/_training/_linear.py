"""Posing LIBLINEAR's problems as scikit-learn does, and reading a Model from their solution."""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.utils import assert_all_finite

from svmfast._common import _rows
from svmfast._common._threads import let_signals_in, threads_for_pass
from svmfast._common._types import Floats, Indices
from svmfast._gram._kernels import Kernel
from svmfast._model._model import Model
from svmfast._solvers.linear._design import DesignMatrix
from svmfast._solvers.linear._problem import LinearProblem, Terms, pad
from svmfast._solvers.linear._solve import Settings, Solution, Verdict, solve
from svmfast._training._progress import Progress

# Below this share of nonzero entries, passes over CSR are quicker. Some rows stand for all.
_SPARSE_DENSITY = 0.25
_SAMPLE_ENTRIES, _SAMPLE_ROWS = 2**16, 64
_BLOCK_ENTRIES = 2**22
# The solvers square products of cost, |x|^2 and target.
_LARGEST_SCALE = 1e140
# The intercept of a class without weight. It is finite, for the sake of what reads the scores.
_NEVER = -1e30
# Data counts as far from the origin if, along its mean, it spreads less than this share of it.
_FAR_SPREAD = 0.2

# Each class's output, and its sign, which is 0 for a class without weight.
Layout = tuple[Indices, Floats]


class LinearGoal(NamedTuple):
    C: float
    squared: bool
    bias: float  # the constant column: intercept_scaling, or 0 for no intercept
    epsilon: float | None = None  # given for regression
    class_weights: Floats | None = None  # given for classification
    l1: bool = False
    joint: bool = False


class Effort(NamedTuple):
    tol: float
    max_iter: int
    n_threads: int
    verbose: bool
    keep_duals: bool


class LinearStart(NamedTuple):
    """An earlier fit to data of the same shape and classes."""

    coef: Floats
    intercept: Floats
    duals: Any  # or None


class LinearReport(NamedTuple):
    gaps: Floats  # for each output of the model
    n_iter: int
    intercept_toll: float  # about the share of the objective that a free intercept saves
    duals: Any


def fit_linear(
    X: Any, y: Any, weights: Floats, goal: LinearGoal, effort: Effort, start: LinearStart | None
) -> tuple[Model, LinearReport]:
    """X is C-ordered float64 or float32, or canonical CSR. y is targets, or class numbers."""
    table, columns = _in_use(_by_content(X, effort.n_threads))
    design = DesignMatrix(table, goal.bias, effort.n_threads)
    problem, layout = _pose(design, y, weights, goal)
    if not math.isfinite(longest := float(design.norms.max())):
        assert_all_finite(table, input_name="X")
    with np.errstate(over="ignore"):
        weight = problem.weights.sum()
    check_scale(longest, weight, problem.outputs, float(np.abs(problem.targets).max()))

    n_outputs, d = len(problem.outputs), design.n_features
    w = np.zeros((design.stride, n_outputs))  # feature by feature, as prediction reads it
    duals = np.zeros((n_outputs, design.n_rows), np.float32) if effort.keep_duals else None
    solution = Solution(w.T, np.zeros((n_outputs, 4)), np.zeros(n_outputs, int), duals)
    if start is not None:
        _resume(problem, solution, start, layout, columns, goal.bias)
    with Progress(1, effort.tol, effort.verbose) as progress:
        settings = Settings(effort.tol, effort.max_iter, effort.n_threads, progress.show)
        solve(problem, settings, solution, start is not None)
        verdict = Verdict(*solution.verdicts.T)
        progress.show(verdict.gap.max(), 1)

    coef, intercept, gaps = w[:d], w[d] * goal.bias, verdict.gap.copy()
    if columns is not None:
        coef = np.zeros((X.shape[1], n_outputs))
        coef[columns] = w[:d]
    coef, intercept, gaps = laid_out(coef, intercept, gaps, layout)
    toll = 0.0
    if goal.bias:
        toll = intercept_toll(problem, weight, spread_along_mean(table), verdict, goal.bias)
    model = Model("linear", Kernel("linear"), None, coef.T, intercept)
    return model, LinearReport(gaps, int(solution.n_iter.max()), toll, duals)


def _by_content(X: Any, n_threads: int) -> Any:
    """X dense or sparse, as its values decide. So its container changes no bit."""
    n_rows, n_features = X.shape
    step = max(n_rows // max(_SAMPLE_ENTRIES // n_features, _SAMPLE_ROWS), 1) | 1
    dense = isinstance(X, np.ndarray)
    n_nonzero = np.count_nonzero(X[::step] != 0) if dense else np.diff(X.indptr)[::step].sum()
    if n_nonzero >= _SPARSE_DENSITY * n_features * len(range(0, n_rows, step)):
        return X if dense else X.toarray()
    if not dense:
        return X
    n_threads, height = threads_for_pass(X.size, n_threads), max(_BLOCK_ENTRIES // n_features, 1)
    counts, entries = [np.zeros(1, np.int64)], []
    for first in range(0, n_rows, height):
        block = X[first : first + height].astype(np.float64, copy=False)
        starts = _rows.nonzero_starts(block, n_threads)
        counts.append(starts[1:] + counts[-1][-1])
        entries.append(_rows.compress(block, starts, n_threads))
        let_signals_in()
    values, columns = map(np.concatenate, zip(*entries, strict=True))
    offsets = np.concatenate(counts).astype(np.int32 if len(values) < 2**31 else np.int64)
    return sp.csr_array((values, columns, offsets), X.shape)


def _in_use(X: Any) -> tuple[Any, Indices | None]:
    """Very wide sparse X without its empty columns, and the numbers of those that it keeps."""
    if isinstance(X, np.ndarray) or not 0 < X.nnz < X.shape[1]:
        return X, None
    used, places = np.zeros(X.shape[1], bool), np.empty(X.shape[1], X.indices.dtype)
    used[X.indices] = True
    columns = np.flatnonzero(used)
    places[columns] = np.arange(len(columns))
    return sp.csr_array((X.data, places[X.indices], X.indptr), (X.shape[0], len(columns))), columns


def _pose(
    design: DesignMatrix, y: Any, weights: Floats, goal: LinearGoal
) -> tuple[LinearProblem, Layout | None]:
    if goal.class_weights is None:
        terms, layout = pose_by_totals(np.ones(1), goal)
    else:
        totals = np.bincount(y, weights, len(goal.class_weights))
        terms, layout = pose_by_totals(totals, goal)
    joint = goal.joint and len(terms.outputs) > 1
    if joint:
        assert goal.class_weights is not None
        weights = weights * goal.class_weights[y]
        if layout is not None:  # its classes are numbered by their outputs
            y, terms.outputs[:, 0] = layout[0][y], np.arange(len(terms.outputs))
    terms = terms._replace(targets=pad(y), weights=pad(weights))
    return LinearProblem(design, **terms._asdict(), l1=goal.l1, joint=joint), layout


def pose_by_totals(totals: Any, goal: LinearGoal) -> tuple[Terms, Layout | None]:
    """From the weight of each class. There is a layout if some have none."""
    C, layout = goal.C, None
    if goal.class_weights is None:
        assert goal.epsilon is not None
        return Terms(np.array([[0.0, C, C]]), goal.squared, True, goal.epsilon), None
    present = totals > 0
    labels, costs = np.flatnonzero(present), C * goal.class_weights[present]
    if len(costs) < 2:
        raise ValueError("Only one class has rows of positive weight. Two classes are needed.")
    if len(costs) == 2:
        # With two classes Crammer and Singer's w is -v/2 and v/2, where v has twice the costs.
        outputs = np.array([[labels[1], *(costs[::-1] * (1 + goal.joint))]])
    elif goal.joint:
        outputs = np.column_stack([labels, np.full((len(costs), 2), C)])
    else:
        # A class's weight counts only where it stands against the rest, as in LIBLINEAR.
        outputs = np.column_stack([labels, costs, np.full(len(costs), C)])
    if not present.all():
        places, signs = np.cumsum(present) - 1, present.astype(np.float64)
        if len(costs) == 2:
            signs[labels[0]], places[:] = -1, 0
        layout = np.maximum(places, 0), signs
    return Terms(outputs, goal.squared, False, 0.0), layout


def laid_out(
    coef: Floats, intercept: Floats, gaps: Floats, layout: Layout | None
) -> tuple[Floats, Floats, Floats]:
    """With a column of `coef`, and an entry of the others, for each class of the layout."""
    if layout is None:
        return coef, intercept, gaps
    source, signs = layout
    return (
        np.ascontiguousarray(coef[:, source] * signs),
        np.where(signs == 0, _NEVER, intercept[source] * signs),
        gaps[source] * np.abs(signs),
    )


def check_scale(longest: float, weight: float, outputs: Floats, target: float) -> None:
    """From the largest squared norm of a row, all the rows' weight, and the largest |target|."""
    cost = float(weight) * float(outputs[:, 1:].max())
    if not max(longest, 1) * max(cost, 1) * max(target, 1) < _LARGEST_SCALE:
        raise ValueError(
            f"The values are too large, and the fit would overflow: the longest row of X has "
            f"length {math.sqrt(longest):.3g}, C times the weights adds up to {cost:.3g}, and "
            f"the largest target is {target:.3g}. Scale the data, or lower C."
        )


def resume_weights(w: Floats, start: LinearStart, columns: Indices | None, bias: float) -> bool:
    """Copy a start into w, unless it is too large. Returns whether it did."""
    if not np.abs(start.coef).max() < math.sqrt(_LARGEST_SCALE):
        return False
    coef = start.coef if columns is None else start.coef[:, columns]
    w[:, : coef.shape[1]] = coef
    if bias:
        w[:, coef.shape[1]] = np.where(np.abs(start.intercept) < -_NEVER, start.intercept / bias, 0)
    return True


def _resume(
    problem: LinearProblem,
    solution: Solution,
    start: LinearStart,
    layout: Any,
    columns: Indices | None,
    bias: float,
) -> None:
    """Copy a start into the solution, and make its duals feasible for today's rows."""
    n_rows = problem.design.n_rows
    if layout is not None or not resume_weights(solution.w, start, columns, bias):
        return
    if start.duals is None or start.duals.shape != solution.duals.shape:
        return
    limit = np.inf if problem.squared else 1
    for duals, old, label in zip(solution.duals, start.duals, problem.outputs[:, 0], strict=True):
        own = problem.targets[:n_rows] == label
        low, high = np.where(own, 0, -limit), np.where(own, limit, 0)
        duals[:] = np.clip(old, -limit, limit) if problem.regression else np.clip(old, low, high)


def intercept_toll(
    problem: LinearProblem | Terms,
    weight: float,
    spread: tuple[float, float] | None,
    verdict: Verdict,
    bias: float,
) -> float:
    """About what a free intercept would save: its slope squared, over twice the curvature.

    Far from the origin the weights can move with it, so that the scores change little and the
    curvature is small. Near the origin, a classifier's intercept is held back no more than its
    weights are, and that is not counted.
    """
    costs = weight * problem.outputs[:, 1:].min(axis=1)
    loss = np.maximum(verdict.loss, 1e-300)
    with np.errstate(all="ignore"):
        scale = loss / costs if problem.regression else 1
        curvature = 2 * costs if problem.squared else costs / (2 * scale)
        if spread is not None:
            # Where the penalty on the weights is what holds them, a small C is the cause.
            curvature, held = (
                curvature * spread[0],
                0 if getattr(problem, "l1", False) else spread[1],
            )
            curvature = (curvature + held) ** 3 / curvature**2
        elif not problem.regression:
            return 0.0
        # A large target's intercept is most of the objective, so there the loss is the measure.
        whole = loss if problem.regression else verdict.objective
        savings = np.square(verdict.bias_pull / bias) / (2 * curvature)
        return float(savings.sum() / whole.mean() / len(savings))


def spread_along_mean(X: Any) -> tuple[float, float] | None:
    """For data far from the origin: the variance of x.m / m.m, and 1 / m.m, where m is its mean."""
    if not isinstance(X, np.ndarray):
        return None
    some = X[:: max(len(X) // _SAMPLE_ROWS, 1) | 1].astype(np.float64, copy=False)
    with np.errstate(all="ignore"):
        mean = some.sum(axis=0) / len(some)
        square = np.square(mean).sum()
        variance = np.square((some * mean).sum(axis=1) / square - 1).sum() / len(some)
        return (variance, 1 / square) if variance < _FAR_SPREAD**2 else None
