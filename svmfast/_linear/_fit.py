"""Posing LIBLINEAR's problems as scikit-learn does, and reading a Model from their solution."""

import functools
import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.utils import assert_all_finite

from svmfast._data import _rows
from svmfast._kernel._kernels import Kernel
from svmfast._linear._design import DesignMatrix
from svmfast._linear._driver import Driver, LinearStart, Solver
from svmfast._linear._intercept import Fit, Objective, Origin
from svmfast._linear._problem import LinearProblem, Shard, Terms, pad
from svmfast._linear._rows import Rows, shifted
from svmfast._linear._shards import OneShard
from svmfast._linear._solve import Settings, Solution, Verdict, solve
from svmfast._model._model import Model
from svmfast._parallel._pieces import COPIED_NUMBERS, pieces
from svmfast._parallel._progress import Progress
from svmfast._parallel._threads import let_signals_in, threads_for_pass
from svmfast._types import Floats, Indices

# Below this share of nonzero entries, passes over CSR are quicker. Some rows stand for all.
_SPARSE_DENSITY = 0.25
_SAMPLE_ENTRIES = 2**16
_SAMPLE_ROWS = 64
_BLOCK_ENTRIES = 2**22
# The solvers square products of cost, |x|^2 and target.
_LARGEST_SCALE = 1e140
# A start with a larger weight or intercept is no help, and is ignored.
_LARGEST_START = 1e25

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
    auto: bool = False  # whether to free the intercept, if a bias of 1 harms the fit


class Effort(NamedTuple):
    tol: float
    max_iter: int
    n_threads: int
    verbose: bool
    keep_duals: bool


class LinearReport(NamedTuple):
    gaps: Floats  # for each output of the model
    n_iter: int
    intercept_harm: float = 0.0  # the estimated harm of a given intercept_scaling
    duals: Any = None
    intercept_scaling: float = 1.0  # infinite for a free intercept


def fit_linear(
    X: Any, y: Any, weights: Floats, goal: LinearGoal, effort: Effort, start: LinearStart | None
) -> tuple[Model, LinearReport]:
    """X is C-ordered float64 or float32, or canonical CSR. y is targets, or class numbers."""
    n_rows, n_features = X.shape
    kept = None if weights.all() else np.flatnonzero(weights)
    if kept is not None:
        assert_all_finite(X, input_name="X")
        X = _rows_of(X, kept)
        y = y[kept]
        weights = weights[kept]
    table, columns = _in_use(_by_content(X, effort.n_threads))
    design = DesignMatrix(table, goal.bias, effort.n_threads)
    problem, totals, layout = _pose(design, y, weights, goal)
    if not math.isfinite(longest := float(design.norms.max())):
        assert_all_finite(table, input_name="X")
    with np.errstate(over="ignore"):
        check_scale(longest, totals.sum(), problem.outputs, float(np.abs(problem.targets).max()))

    if start is not None:
        start = _narrowed(start, n_rows, kept, columns) if layout is None else None
    terms = Terms(problem.outputs, problem.squared, problem.regression, problem.epsilon)
    objective = Objective(terms, problem.l1, problem.joint, totals, longest - goal.bias**2)
    shard = OneShard(Shard(table, y, weights, None), effort.n_threads)
    rows = Rows(shard, [design.n_rows], design.n_features)
    solver = functools.partial(_solve_in_memory, problem, effort.keep_duals)
    model, report = drive(objective, rows, solver, goal, effort, start, layout)
    if columns is not None:
        model = model._replace(coef=_spread_out(model.coef.T, columns, n_features).T)
    if kept is not None and report.duals is not None:
        report = report._replace(duals=_spread_out(report.duals.T, kept, n_rows).T)
    return model, report


def drive(
    objective: Objective,
    rows: Rows,
    solver: Solver,
    goal: LinearGoal,
    effort: Effort,
    start: LinearStart | None,
    layout: Layout | None,
) -> tuple[Model, LinearReport]:
    """The part of a fit that is the same in memory and on shards."""
    with Progress(1, effort.tol, effort.verbose) as progress:
        settings = Settings(effort.tol, effort.max_iter, effort.n_threads, progress.show)
        driver = Driver(objective, rows, solver, settings)
        fit, scaling, harm = driver.fit(goal.bias, goal.auto, start)
        progress.show(fit.verdict.gap.max(), 1)
    coef = np.ascontiguousarray(fit.coef.T)  # feature by feature, as prediction reads it
    coef, intercept, gaps = laid_out(coef, fit.intercept, fit.verdict.gap.copy(), layout)
    model = Model("linear", Kernel("linear"), None, coef.T, intercept)
    return model, LinearReport(gaps, fit.n_iter, harm, fit.duals, scaling)


def _solve_in_memory(
    problem: LinearProblem,
    keep_duals: bool,
    origin: Origin | None,
    settings: Settings,
    start: LinearStart | None,
) -> Fit:
    design = problem.design
    n_outputs = len(problem.outputs)
    if origin is not None:
        table = shifted(design.table, origin.offsets)
        design = DesignMatrix(table, origin.bias, settings.n_threads)
        targets = pad(problem.targets[: design.n_rows] - origin.target)
        problem = replace(problem, design=design, targets=targets, free_intercept=True)
    w = np.zeros((design.stride, n_outputs)).T  # feature by feature, as prediction reads it
    duals = np.zeros((n_outputs, design.n_rows), np.float32) if keep_duals else None
    solution = Solution(w, np.zeros((n_outputs, 4)), np.zeros(n_outputs, int), duals)
    if start is not None and resume_weights(w, start, origin, design.bias):
        _resume_duals(problem, duals, start.duals)
    solve(problem, settings, solution, start is not None)
    coef, intercept = read_weights(w, design.n_features, origin, design.bias)
    return Fit(coef, intercept, duals, Verdict(*solution.verdicts.T), int(solution.n_iter.max()))


def _rows_of(X: Any, rows: Indices) -> Any:
    if not isinstance(X, np.ndarray):
        return X[rows]
    result = np.empty((len(rows), X.shape[1]), X.dtype)
    for part in pieces(len(rows), COPIED_NUMBERS / X.shape[1]):
        result[part] = X[rows[part]]
    return result


def _spread_out(values: Any, places: Indices, length: int) -> Any:
    """The rows at their places, among rows of zeros. A first write to fresh memory is slow, so
    each piece covers a short stretch of the result."""
    result = np.zeros((length, values.shape[1]), values.dtype)
    for stretch in pieces(length, COPIED_NUMBERS / values.shape[1]):
        part = slice(*np.searchsorted(places, [stretch.start, stretch.stop]))
        result[places[part]] = values[part]
    return result


def _narrowed(
    start: LinearStart, n_rows: int, kept: Indices | None, columns: Indices | None
) -> LinearStart:
    """The start of the rows and columns that the solver sees."""
    coef = start.coef if columns is None else start.coef[:, columns]
    duals = None
    if start.duals is not None and start.duals.shape[1] == n_rows:
        duals = start.duals if kept is None else start.duals[:, kept]
    return start._replace(coef=coef, duals=duals)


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
    n_threads = threads_for_pass(X.size, n_threads)
    height = max(_BLOCK_ENTRIES // n_features, 1)
    counts = [np.zeros(1, np.int64)]
    entries = []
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
    used = np.zeros(X.shape[1], bool)
    places = np.empty(X.shape[1], X.indices.dtype)
    used[X.indices] = True
    columns = np.flatnonzero(used)
    places[columns] = np.arange(len(columns))
    return sp.csr_array((X.data, places[X.indices], X.indptr), (X.shape[0], len(columns))), columns


def _pose(
    design: DesignMatrix, y: Any, weights: Floats, goal: LinearGoal
) -> tuple[LinearProblem, Floats, Layout | None]:
    """Also returns the weight of each class, or in regression of all rows."""
    totals: Any
    if goal.class_weights is None:
        with np.errstate(over="ignore"):
            totals = weights.sum(keepdims=True)
    else:
        totals = np.bincount(y, weights, len(goal.class_weights))
    terms, layout = pose_by_totals(totals, goal)
    joint = goal.joint and len(terms.outputs) > 1
    if joint:
        assert goal.class_weights is not None
        weights = weights * goal.class_weights[y]
        totals = totals * goal.class_weights
        if layout is not None:  # its classes are numbered by their outputs
            y = layout[0][y]
            terms.outputs[:, 0] = np.arange(len(terms.outputs))
    terms = terms._replace(targets=pad(y), weights=pad(weights))
    return LinearProblem(design, **terms._asdict(), l1=goal.l1, joint=joint), totals, layout


def pose_by_totals(totals: Any, goal: LinearGoal) -> tuple[Terms, Layout | None]:
    """From the weight of each class. There is a layout if some have none."""
    C = goal.C
    layout = None
    if goal.class_weights is None:
        assert goal.epsilon is not None
        return Terms(np.array([[0.0, C, C]]), goal.squared, True, goal.epsilon), None
    present = totals > 0
    labels = np.flatnonzero(present)
    costs = C * goal.class_weights[present]
    if len(costs) == 2:
        # With two classes Crammer and Singer's w is -v/2 and v/2, where v has twice the costs.
        outputs = np.array([[labels[1], *(costs[::-1] * (1 + goal.joint))]])
    elif goal.joint:
        outputs = np.column_stack([labels, np.full((len(costs), 2), C)])
    else:
        # A class's weight counts only where it stands against the rest, as in LIBLINEAR.
        outputs = np.column_stack([labels, costs, np.full(len(costs), C)])
    if not present.all():
        places = np.cumsum(present) - 1
        signs = present.astype(np.float64)
        if len(costs) == 2:
            signs[labels[0]] = -1
            places[:] = 0
        layout = np.maximum(places, 0), signs
    return Terms(outputs, goal.squared, False, 0.0), layout


def laid_out(
    coef: Floats, intercept: Floats, gaps: Floats, layout: Layout | None
) -> tuple[Floats, Floats, Floats]:
    """With a column of `coef`, and an entry of the others, for each class of the layout.

    A class without weight scores 1 less than the mean of the others. So it never wins, and an
    average of several models' scores can still favour it. A lone class with weight scores 1.
    """
    if layout is None:
        return coef, intercept, gaps
    source, signs = layout
    present = signs != 0
    if np.count_nonzero(present) == 1:
        scores = np.where(present, 1.0, -1.0)[1 if len(signs) == 2 else 0 :]
        return np.zeros((len(coef), len(scores))), scores, np.zeros(len(scores))
    coef = np.ascontiguousarray(coef[:, source] * signs)
    intercept = intercept[source] * signs
    coef[:, ~present] = coef[:, present].mean(axis=1, keepdims=True)
    intercept[~present] = intercept[present].mean() - 1
    return coef, intercept, np.where(present, gaps[source], 0)


def check_scale(longest: float, weight: float, outputs: Floats, target: float) -> None:
    """From the largest squared norm of a row, all the rows' weight, and the largest |target|."""
    cost = float(weight) * float(outputs[:, 1:].max())
    if not max(longest, 1) * max(cost, 1) * max(target, 1) < _LARGEST_SCALE:
        raise ValueError(
            f"The values are too large, and the fit would overflow: the longest row of X has "
            f"length {math.sqrt(longest):.3g}, C times the weights adds up to {cost:.3g}, and "
            f"the largest target is {target:.3g}. Scale the data, or lower C."
        )


def resume_weights(w: Floats, start: LinearStart, origin: Origin | None, bias: float) -> bool:
    """Copy a start into w, unless it is too large. Returns whether it did."""
    coef = start.coef.toarray() if sp.issparse(start.coef) else start.coef
    intercept = start.intercept
    if not max(np.abs(coef).max(), np.abs(intercept).max()) < _LARGEST_START:
        return False
    if origin is not None:
        intercept = intercept - _intercept_shift(coef, origin)
    w[:, : coef.shape[1]] = coef
    if bias:
        w[:, coef.shape[1]] = intercept / bias
    return True


def read_weights(
    w: Floats, n_features: int, origin: Origin | None, bias: float
) -> tuple[Floats, Floats]:
    """The weights and the intercepts, for X and y as they were given."""
    coef = w[:, :n_features]
    intercept = w[:, n_features] * bias
    if origin is not None:
        intercept += _intercept_shift(coef, origin)
    return coef, intercept


def _intercept_shift(coef: Floats, origin: Origin) -> Floats:
    shift: Floats = origin.target - np.einsum("kj,j->k", coef, origin.offsets)
    return shift


def _resume_duals(problem: LinearProblem, duals: Any, old_duals: Any) -> None:
    """Copy those of a start, within the bounds of today's rows."""
    if duals is None or old_duals is None or old_duals.shape != duals.shape:
        return
    limit = np.inf if problem.squared else 1
    for new, old, label in zip(duals, old_duals, problem.outputs[:, 0], strict=True):
        own = problem.targets[: len(new)] == label
        low = np.where(own, 0, -limit)
        high = np.where(own, limit, 0)
        new[:] = np.clip(old, -limit, limit) if problem.regression else np.clip(old, low, high)
        let_signals_in()
