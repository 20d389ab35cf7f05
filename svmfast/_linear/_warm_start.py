"""Starting a linear solve from an earlier fit."""

from typing import Any, NamedTuple

import numpy as np

from svmfast._data import _sparse as sp
from svmfast._linear._intercept import Origin, intercept_shift
from svmfast._linear._problem import Problem
from svmfast._linear._solve import Solution
from svmfast._parallel._poll import let_signals_in
from svmfast._types import Floats, Indices

# A start with a larger weight or intercept is no help, and is ignored.
_LARGEST_START = 1e25


class Start(NamedTuple):
    """An earlier fit to data of the same columns and classes."""

    coef: Any  # sparse after `sparsify`
    intercept: Floats
    duals: Any  # or None
    free_intercept: bool = False


def narrowed(start: Start, n_rows: int, kept: Indices | None, columns: Indices | None) -> Start:
    """The start of the rows and columns that the solver sees, where X has `n_rows`."""
    coef = start.coef if columns is None else start.coef[:, columns]
    duals = None
    if start.duals is not None:
        duals = _resized(start.duals, n_rows)
        if kept is not None:
            duals = duals[:, kept]
    return start._replace(coef=coef, duals=duals)


def _resized(duals: Any, n_rows: int) -> Any:
    """As if rows had come or gone at the end. If that is not so, the scores give better duals."""
    n_added = n_rows - duals.shape[1]
    return np.pad(duals, [(0, 0), (0, n_added)]) if n_added > 0 else duals[:, :n_rows]


def resume(solution: Solution, start: Start, problem: Problem, origin: Origin | None) -> bool:
    """Copy a start into a solution of zeros, unless it is too large. Returns whether it did."""
    coef = start.coef.toarray() if sp.issparse(start.coef) else start.coef
    intercept = start.intercept
    if not max(np.abs(coef).max(), np.abs(intercept).max()) < _LARGEST_START:
        return False
    if origin is not None:
        intercept = intercept - intercept_shift(coef, origin)
    n_features = coef.shape[1]
    solution.w[:, :n_features] = coef
    if problem.design.bias:
        solution.w[:, n_features] = intercept / problem.design.bias
    if solution.duals is not None and np.shape(start.duals) == solution.duals.shape:
        _copy_within_bounds(start.duals, solution.duals, problem)
    return True


def _copy_within_bounds(old_duals: Any, duals: Any, problem: Problem) -> None:
    bound = np.inf if problem.squared else 1
    for new, old, label in zip(duals, old_duals, problem.outputs[:, 0], strict=True):
        if problem.regression:
            new[:] = np.clip(old, -bound, bound)
        else:
            own = problem.targets[: len(new)] == label
            new[:] = np.clip(old, np.where(own, 0, -bound), np.where(own, bound, 0))
        let_signals_in()
