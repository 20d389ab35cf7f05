"""What a large solve leaves for the next warm fit, so that it need not compute its gradient again.

For each variable it keeps the row, the coefficient, the sum K b, and a bound on that sum's error.
The sums depend on the rows and the kernel alone, so they outlast any change of labels, weights or
bounds. Without them, refits took 1.9 to 2.7 times as long. Pickles hold them, as plain tuples.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from svmfast._data._samples import to_samples
from svmfast._dual._problems import Point, Problem
from svmfast._dual._stages import fill_in_gradient
from svmfast._kernel._gaussian import change_of_width
from svmfast._kernel._kernels import Kernel
from svmfast._kernel._operator import FormulaOperator
from svmfast._parallel._pieces import spaced
from svmfast._smo import Solver
from svmfast._types import Floats, Indices, Table

Pair = tuple[int, int]  # of ranges
Gradients = dict[Pair, tuple[Indices, Floats, Floats, Floats]]

_EPS = float(np.finfo(float).eps)
# Errors grow from fit to fit. A sum is computed afresh once its error is this share of its distance
# from the margin, or of the usual one, since the certificate would recompute it at three times the
# cost. That helps only if the error is also this many times a fresh sum's.
_MAX_ERROR_SHARE = 0.25
_MAX_ERROR_GROWTH = 2.5
_PROBES = 255  # that a median is drawn from


def gradient_to_keep(solver: Solver) -> tuple[Indices, Floats, Floats, Floats]:
    problem = solver.active.problem
    coef, gradient, errors = solver.active.point
    errors = errors + _EPS * (np.abs(problem.p) + np.abs(gradient))
    return problem.rows.copy(), coef.copy(), problem.p - gradient, errors


class RowIds(NamedTuple):
    """Numbers that are equal where rows are."""

    new: Indices  # of this fit's rows
    vectors: Indices  # of the earlier model's
    old: Indices  # of the earlier fit's rows


class Resumed(NamedTuple):
    point: Point  # near the guess, on today's rows
    old_gradient: Floats  # that of the earlier solution, on today's rows
    n_jumped: float  # variables, between that solution and the guess
    n_new: int  # variables whose rows that fit did not have


class EarlierGradients(NamedTuple):
    """With what it takes to bring them to this fit's rows and kernel."""

    gradients: Gradients
    ids: RowIds
    vectors: Table
    kernel: Kernel

    def resume(
        self, pair: Pair, solver: Solver, K: FormulaOperator, guess: Floats, tol: float
    ) -> Resumed | None:
        """For the problem that the solver holds."""
        kernel_change = self._change_of_kernel(K)
        if pair not in self.gradients or kernel_change == math.inf:
            return None
        problem = solver.active.problem
        rows, coef, sums, errors = self.gradients[pair]
        new_ids = self.ids.new[problem.rows]
        old_ids = self.ids.old[rows]
        n_ids = sum(map(len, self.ids))

        # The first variable of each row takes up what the guess lacks of the row's old coefficient.
        old_totals = np.bincount(old_ids, coef, n_ids)
        lacks: Floats = np.subtract(old_totals, np.bincount(new_ids, guess, n_ids))
        changed = np.flatnonzero(lacks)
        variable = _first_places(new_ids, n_ids)
        kept = changed[variable[changed] >= 0]
        gone = changed[variable[changed] < 0]
        gone_vectors = _first_places(self.ids.vectors, n_ids)[gone]
        if (gone_vectors < 0).any():  # the model is not the one that left these gradients
            return None
        known_coef = guess.copy()
        known_coef[variable[kept]] += lacks[kept]
        gone_sums, gone_errors = self._sums_from(K, gone_vectors, lacks[gone], problem.rows)

        if kernel_change:
            old_norm = math.sqrt(np.sum(coef * sums + np.abs(coef) * errors))
            errors = errors + kernel_change * old_norm
        source = _surest_places(old_ids, errors, n_ids)[new_ids]
        gradient = problem.p - (sums[source] - gone_sums)
        point = Point(known_coef, gradient, errors[source] + gone_errors)
        is_missing = (source < 0) | _are_worn(solver, problem, point, tol)
        fill_in_gradient(solver, problem, point, np.flatnonzero(is_missing), tol)

        usual = np.abs(coef).sum() / max(np.count_nonzero(coef), 1)
        n_jumped = float(np.minimum(np.abs(lacks[changed]) / usual, 1).sum()) if usual else 0.0
        return Resumed(point, point.gradient - gone_sums, n_jumped, int(np.sum(source < 0)))

    def _change_of_kernel(self, K: FormulaOperator) -> float:
        """How far the sums can have moved with the kernel, in units of the old |w|."""
        old = self.kernel
        new = K.kernel
        if old.name != new.name:
            return math.inf
        if all(getattr(old, name) == getattr(new, name) for name in new.kind.parameters):
            return 0.0
        return change_of_width(old, new, K.A.n_features) if new.kind.gaussian else math.inf

    def _sums_from(
        self, K: FormulaOperator, vectors: Indices, coef: Floats, rows: Indices
    ) -> tuple[Floats, Floats]:
        """What some of the old model's vectors give to these rows, and the errors of that."""
        if not len(vectors):
            return np.zeros(len(rows)), np.zeros(len(rows))
        samples = to_samples(self.vectors[vectors], K.context.n_threads, K.A)
        reader = FormulaOperator(K.kernel, K.A, samples, K.context).reader()
        return reader.bounded_product(rows, np.arange(len(vectors), dtype=np.int32), coef)


def _are_worn(solver: Solver, problem: Problem, point: Point, tol: float) -> Any:
    """A mask of the gradients whose errors are large, and would be much smaller afresh."""
    support = np.flatnonzero(point.coef != 0)
    margin = np.median(spaced(point.gradient[support], _PROBES)) if len(support) else 0
    distances = np.abs(point.gradient - margin)
    usual_distance = np.median(spaced(distances, _PROBES))
    are_large = ~(point.errors <= _MAX_ERROR_SHARE * np.maximum(distances, usual_distance))
    if not are_large.any():
        return are_large
    some = spaced(problem.rows[are_large], _PROBES).copy()
    _, fresh_errors = solver.iterate.product(some, problem.rows[support], point.coef[support], tol)
    return are_large & ~(point.errors <= _MAX_ERROR_GROWTH * np.median(fresh_errors))


def _first_places(ids: Indices, n_ids: int) -> Indices:
    """Where each id first occurs, or -1."""
    places = np.full(n_ids, len(ids))
    np.minimum.at(places, ids, np.arange(len(ids)))
    return np.where(places < len(ids), places, -1)


def _surest_places(ids: Indices, errors: Floats, n_ids: int) -> Indices:
    """Where each id has its least error, or -1. A row can have a stale and a fresh sum."""
    least = np.full(n_ids, np.inf)
    np.minimum.at(least, ids, errors)
    surest = np.flatnonzero(errors == least[ids])
    places = np.full(n_ids, -1)
    places[ids[surest]] = surest
    return places
