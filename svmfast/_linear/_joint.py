"""Crammer and Singer's loss, as one output that holds the weights of all classes end to end.

A row's duals are 1 for its own class, less a point p of the simplex. Coordinate descent solves most
such problems. Newton's method, for ill-conditioned ones, has these passes in NumPy.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from svmfast._data import _sparse as sp
from svmfast._linear._certificate import Sums
from svmfast._linear._problem import Problem
from svmfast._parallel._poll import let_signals_in
from svmfast._types import Floats

# Numbers that NumPy works on at a time.
_BATCH = 2**18
_KEPT_BATCHES = 8


def row_batches(problem: Problem) -> Iterator[slice]:
    design = problem.design
    size = 1 + _BATCH // max(len(problem.outputs), design.n_entries // design.n_rows // 8)
    for first in range(0, design.n_rows, size):
        let_signals_in()
        yield slice(first, min(first + size, design.n_rows))


def row_costs(problem: Problem, rows: slice) -> Floats:
    costs: Floats = problem.weights[rows] * problem.outputs[0, 1]
    return costs


def _own(problem: Problem, rows: slice) -> Any:
    return problem.targets[rows] == problem.outputs[:, :1]


def _violations(own: Any, scores: Floats) -> Floats:
    """How far the own class is from leading each rival by 1. Arrays are classes x rows."""
    violations: Floats = np.where(own, 0, 1 + scores - (scores * own).sum(axis=0))
    return violations


def joint_sums(
    problem: Problem, scores: Floats, duals: Sequence[Any], dual_weights: Floats
) -> Sums:
    loss = np.zeros(1)
    row_gap = np.zeros(1)
    squares = np.zeros(1)
    for rows in row_batches(problem):
        violations = _violations(_own(problem, rows), scores[:, rows])
        worst = violations.max(axis=0)
        costs = row_costs(problem, rows)
        block = np.array([each[rows] for each in duals])
        dual_gain = -(violations * block).sum(axis=0)
        squares = squares + (costs * block.max(axis=0) ** 2).sum() / 4
        loss = loss + (costs * worst).sum()
        row_gap = row_gap + (costs * (worst - dual_gain)).sum()
    return Sums(loss, row_gap, squares, dual_weights.reshape(1, -1))


def make_feasible(problem: Problem, duals: Floats) -> None:
    """Change any duals in place, so that each row's are within their bounds and add up to 0."""
    for rows in row_batches(problem):
        own = _own(problem, rows)
        rivals = np.where(own, 0, np.maximum(-duals[:, rows], 0))
        rivals /= np.maximum(rivals.sum(axis=0), 1)
        duals[:, rows] = own * rivals.sum(axis=0) - rivals


def onto_simplex(points: Floats) -> Floats:
    """The nearest columns that have no negative entry and add up to 1."""
    points = points - points.max(axis=0)
    threshold = np.full(points.shape[1], -1.0)
    n_above = points.size + 1
    above = points > threshold
    while np.count_nonzero(above) < n_above:
        n_above = int(np.count_nonzero(above))
        threshold = np.maximum(threshold, ((points * above).sum(axis=0) - 1) / above.sum(axis=0))
        above = points > threshold
    nearest: Floats = np.maximum(points - threshold, 0)
    return nearest


class JointPasses:
    """`_newton.Passes` for the method of multipliers. Use it inside `serial_blas`."""

    def __init__(self, problem: Problem, centres: Any, sigma: float = 1.0) -> None:
        self._problem = problem
        self._sigma = sigma  # the penalty parameter
        self._shape = len(problem.outputs), problem.design.stride
        size = len(problem.outputs), problem.design.n_rows
        self._centres = np.zeros(size) if centres is None else np.array(centres, np.float64)
        self._scores = np.zeros(size)
        self._rates = np.zeros(size)
        self.duals = np.zeros(size)
        self._free = np.zeros(size, bool)  # the classes that share a row's p
        self._kept_rows: dict[int, Any] = {}

    def _rows(self, rows: slice) -> Any:
        """Some rows of X in float64, with the bias and the padding. Those of a small X are kept."""
        if rows.start in self._kept_rows:
            return self._kept_rows[rows.start]
        design = self._problem.design
        X = design.table[rows]
        end = np.zeros((X.shape[0], design.stride - design.n_features))
        end[:, 0] = design.bias
        X = sp.hstack([X, sp.csr_array(end)], "csr") if design.sparse else np.hstack([X, end])
        if design.n_entries <= _KEPT_BATCHES * _BATCH:
            self._kept_rows[rows.start] = X
        return X

    def _times(self, w: Floats, out: Floats) -> None:
        for rows in row_batches(self._problem):
            out[:, rows] = w.reshape(self._shape) @ self._rows(rows).T

    def _duals_at(self, rows: slice, scores: Floats) -> tuple[Floats, Any]:
        own = _own(self._problem, rows)
        unprojected = own - self._centres[:, rows] + self._sigma * _violations(own, scores)
        p = onto_simplex(unprojected)
        rivals = p * ~own
        return own * rivals.sum(axis=0) - rivals, p > 0

    def _curvature_times(self, rows: slice, rates: Floats, free: Any) -> Floats:
        """How fast cost * p changes, if the scores change at these rates."""
        mean = (rates * free).sum(axis=0) / free.sum(axis=0)
        change: Floats = (rates - mean) * free * (self._sigma * row_costs(self._problem, rows))
        return change

    def evaluate(self, w: Floats) -> Sums:
        self._times(w, self._scores)
        return self.move([0])

    def aim(self, direction: Floats) -> None:
        self._times(direction, self._rates)

    def along(self, steps: Any) -> Floats:
        line = np.zeros((1, 3))  # the search needs no value of the loss
        for rows in row_batches(self._problem):
            rates = self._rates[:, rows]
            duals, free = self._duals_at(rows, self._scores[:, rows] + steps[0] * rates)
            line[0, 1] -= (duals * rates * row_costs(self._problem, rows)).sum()
            line[0, 2] += (self._curvature_times(rows, rates, free) * rates).sum()
        return line

    def move(self, steps: Any) -> Sums:
        dual_weights = np.zeros(self._shape)
        for rows in row_batches(self._problem):
            self._scores[:, rows] += steps[0] * self._rates[:, rows]
            self.duals[:, rows], self._free[:, rows] = self._duals_at(rows, self._scores[:, rows])
            factors = self.duals[:, rows] * row_costs(self._problem, rows)
            dual_weights += factors @ self._rows(rows)
        return joint_sums(self._problem, self._scores, list(self.duals), dual_weights)

    def recentre(self, factors: list[float]) -> Sums:
        self._centres[:] = self.duals
        self._sigma *= factors[0]
        return self.move([0])

    def hessian(self) -> Floats:
        """Each pair of classes that share a row's p adds the outer product of their difference."""
        total = np.zeros(self._shape * 2)
        for rows in row_batches(self._problem):
            X = self._rows(rows)
            free = self._free[:, rows]
            factors = self._sigma * row_costs(self._problem, rows) / free.sum(axis=0)
            for j, k in np.argwhere(np.triu(free @ free.T.astype(np.float32), 1)):
                both = free[j] & free[k]
                block = X[both].T @ (X[both] * factors[both, None])
                block = block.toarray() if sp.issparse(block) else block
                total[j, :, j] += block
                total[k, :, k] += block
                total[j, :, k] -= block
                let_signals_in()
        return total.reshape(1, self._shape[0] * self._shape[1], -1)

    def diagonal(self) -> Floats:
        total = np.zeros(self._shape)
        for rows in row_batches(self._problem):
            free = self._free[:, rows]
            factors = free * (1 - 1 / free.sum(axis=0)) * row_costs(self._problem, rows)
            total += self._sigma * factors @ self._rows(rows) ** 2
        return total.reshape(1, -1)

    def product(self, vectors: Floats) -> Floats:
        total = np.zeros(self._shape)
        for rows in row_batches(self._problem):
            X = self._rows(rows)
            rates = vectors.reshape(self._shape) @ X.T
            total += self._curvature_times(rows, rates, self._free[:, rows]) @ X
        return total.reshape(1, -1)

    def keep(self, mask: Any) -> None:
        assert mask.all(), "there is only one output"
