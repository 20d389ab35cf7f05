"""All the class pairs of an SVC along C, with their variables end to end in flat arrays.

For a pair of a few hundred rows, posing the problem and reading the solution take nearly as long
as solving it, and they hold the GIL. Here they happen once for all pairs, so that the tasks of a
search do run side by side. On 3,000 rows of letter, that made a search 1.5 times as fast.
"""

import math
from typing import Any

import numpy as np

from svmfast._common._types import Floats, Indices
from svmfast._common._validation import box_bounds
from svmfast._estimators._voting import PairFit
from svmfast._model._multiclass import class_pairs
from svmfast._smo import Status
from svmfast._solvers._problem import Problem
from svmfast._solvers._solve import Outcome, Report, Worker
from svmfast._training._trainer import Trainer


class PairPath:
    """`weights` are the rows' bounds at C=1. The trainer's Gram matrix must not be centred."""

    def __init__(self, labels: Indices, n_classes: int, weights: Floats) -> None:
        members = [np.flatnonzero((labels == c) & (weights > 0)) for c in range(n_classes)]
        pairs = {
            index: (members[i], members[j])
            for index, (i, j) in enumerate(class_pairs(n_classes))
            if len(members[i]) and len(members[j])
        }
        sides = [side for pair in pairs.values() for side in pair]
        lengths = np.array([len(side) for side in sides])
        self._indices, self._sizes = list(pairs), lengths[::2] + lengths[1::2]
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._rows = np.concatenate(sides, dtype=np.int32)
        self._signs = np.repeat(np.tile([1.0, -1.0], len(pairs)), lengths)
        self._weights = weights[self._rows]
        self._C, self._coef = math.nan, np.zeros(len(self._rows))
        self._fits: dict[int, PairFit] = {}

    def solve(self, trainer: Trainer, C: float) -> dict[int, PairFit]:
        """The model of each pair that has weight in both classes. C must not fall."""
        bounds = box_bounds(C, self._weights)
        coef, todo = self._start(C, bounds)
        low, high = np.minimum(self._signs * bounds, 0), np.maximum(self._signs * bounds, 0)
        starts, sizes = self._starts[todo].tolist(), self._sizes[todo].tolist()
        scores = np.zeros(len(coef))

        def solve_pair(k: int, worker: Worker) -> tuple[Report, float]:
            at, solver = slice(starts[k], starts[k] + sizes[k]), worker.solver
            problem = Problem(self._rows[at], self._signs[at], low[at], high[at], sizes[k])
            coef[at], status = worker.optimise(problem, coef[at])
            report = Report(Outcome.CONVERGED, solver.gap, solver.n_steps)
            if status != Status.CONVERGED:  # then the result is that of a cold fit
                coef[at], _, _, report = worker.solve(problem)
            scores[at] = solver.scores
            return report, sum(solver.extremes[0]) / 2

        results = trainer.map(solve_pair, sizes) if sizes else []

        # As in _primal.margin_levels: the free variables' mean score, or else the midpoint.
        free = (coef > low) & (coef < high)
        n_free, totals = self._sums(free).tolist(), self._sums(np.where(free, scores, 0)).tolist()
        support = np.flatnonzero(coef)
        rows, values = self._rows[support], coef[support]
        edges = [*np.searchsorted(support, self._starts).tolist(), len(support)]
        for p, (report, midpoint) in zip(todo.tolist(), results, strict=True):
            at = slice(edges[p], edges[p + 1])
            intercept = totals[p] / n_free[p] if n_free[p] else midpoint
            fit = PairFit(rows[at].copy(), values[at].copy(), intercept, 1.0, report)
            self._fits[self._indices[p]] = fit
        self._C, self._coef = C, coef
        return self._fits

    def _start(self, C: float, bounds: Floats) -> tuple[Floats, Indices]:
        """A feasible point by the rule of _warm._follow_C, and the pairs to solve."""
        if not self._fits:
            return self._coef.copy(), np.arange(len(self._sizes))
        at_bound = np.abs(self._coef) >= box_bounds(self._C, self._weights)
        n_at_bound, coef = self._sums(at_bound), self._coef.copy()
        if math.isfinite(C / self._C):
            grows = np.repeat(2 * n_at_bound > self._sums(coef != 0), self._sizes)
            grown = (coef * (C / self._C)).clip(-bounds, bounds)
            coef = np.where(grows, np.where(at_bound, self._signs * bounds, grown), coef)
        # A pair that touches no bound has the same KKT gap in any larger box.
        unfinished = [bool(self._fits[index].report.outcome) for index in self._indices]
        return coef, np.flatnonzero((n_at_bound > 0) | unfinished)

    def _sums(self, values: Any) -> Floats:
        sums: Floats = np.add.reduceat(values, self._starts, dtype=float)
        return sums
