"""What a large solve leaves for the next warm fit, so that it need not compute every score again.

A *trace* holds each variable's row, coefficient and sum K b, and a bound on that sum's error. Sums
depend on the rows and the kernel alone, so they outlast any change of labels, weights or bounds.
Pickles hold traces, as plain tuples.
"""

import math
from typing import NamedTuple

import numpy as np

from svmfast._data._samples import to_samples
from svmfast._dual._problems import Problem
from svmfast._dual._stages import Point, complete
from svmfast._kernel._gaussian import change_of_width
from svmfast._kernel._kernel_blocks import every_row
from svmfast._kernel._kernels import Kernel
from svmfast._kernel._shared_kernel import TiledKernel
from svmfast._kernel._tiling import Tiling
from svmfast._smo import Solver
from svmfast._types import Floats, Indices, Poll, Table

Pair = tuple[int, int]  # of sides
Trace = tuple[Indices, Floats, Floats, Floats]
Traces = dict[Pair, Trace]

_EPS = float(np.finfo(float).eps)
# Errors grow from fit to fit. A sum is computed afresh once its error is this share of the usual
# distance from the margin, since the certificate would recompute it at three times the cost.
_WORN = 0.25


def trace_of(solver: Solver) -> Trace:
    rows, linear = solver.problem[:2]
    errors = solver.errors + _EPS * (np.abs(linear) + np.abs(solver.scores))
    return rows.copy(), solver.coef.copy(), linear - solver.scores, errors


class Identities(NamedTuple):
    """Numbers that are equal where rows are."""

    new: Indices  # of this fit's rows
    vectors: Indices  # of the last model's
    old: Indices  # of the last fit's rows


class Recall(NamedTuple):
    """The last fit's traces, and what it takes to bring them to this fit's rows and kernel."""

    traces: Traces
    identities: Identities
    vectors: Table
    old_kernel: Kernel
    kernel: TiledKernel
    n_threads: int

    def find(
        self, pair: Pair, solver: Solver, guess: Floats, poll: Poll
    ) -> tuple[Point, Floats, float] | None:
        """A point near `guess` for the solver's problem, the old solution's scores there, and how
        many variables have jumped between that solution and the guess."""
        if pair not in self.traces or (change := self._change_of_kernel()) == math.inf:
            return None
        problem, (rows, coef, sums, errors) = Problem(*solver.problem), self.traces[pair]
        new = self.identities.new[problem.rows]
        old = self.identities.old[rows]
        n_ids = sum(map(len, self.identities))

        # The first variable of each row takes up what the guess lacks of the row's old coefficient.
        lacks: Floats = np.subtract(np.bincount(old, coef, n_ids), np.bincount(new, guess, n_ids))
        changed = np.flatnonzero(lacks)
        variable = _first_places(new, n_ids)
        kept = changed[variable[changed] >= 0]
        gone = changed[variable[changed] < 0]
        vectors = _first_places(self.identities.vectors, n_ids)[gone]
        if (vectors < 0).any():  # the model is not the one that left this trace
            return None
        base = guess.copy()
        base[variable[kept]] += lacks[kept]
        gone_sums, gone_errors = self._sums_from(vectors, lacks[gone], problem.rows, poll)

        if change:
            errors = errors + change * math.sqrt(np.sum(coef * sums + np.abs(coef) * errors))
        source = _surest_places(old, errors, n_ids)[new]
        point = Point(
            base, problem.linear - (sums[source] - gone_sums), errors[source] + gone_errors
        )
        used = base != 0
        level = np.median(point.scores[used]) if used.any() else 0
        usable = point.errors <= _WORN * np.median(np.abs(point.scores - level))
        complete(solver, problem, point, np.flatnonzero((source < 0) | ~usable))

        usual = np.abs(coef).sum() / max(np.count_nonzero(coef), 1)
        n_jumped = float(np.minimum(np.abs(lacks[changed]) / usual, 1).sum()) if usual else 0.0
        return point, point.scores - gone_sums, n_jumped

    def _change_of_kernel(self) -> float:
        """How far the sums can have moved with the kernel, in units of the old |w|."""
        old = self.old_kernel
        new = self.kernel.formula
        if old.name == new.name and all(
            getattr(old, p) == getattr(new, p) for p in new.kind.parameters
        ):
            return 0.0
        if old.name == new.name and new.kind.gaussian:
            return change_of_width(old, new, self.kernel.samples.n_features)
        return math.inf

    def _sums_from(
        self, vectors: Indices, coef: Floats, rows: Indices, poll: Poll
    ) -> tuple[Floats, Floats]:
        """What some of the old model's vectors give to these rows, and the errors of that."""
        if not len(vectors):
            return np.zeros(len(rows)), np.zeros(len(rows))
        samples = self.kernel.samples
        n_threads = self.n_threads
        sources = to_samples(self.vectors[vectors], n_threads, samples)
        tiling = Tiling(self.kernel.formula, sources, n_threads)
        matrix = tiling.matrix(tiling.operand(samples, False, n_threads), n_threads, poll)
        return matrix.bounded_product(rows, every_row(len(vectors)), coef)


def _first_places(identities: Indices, n_identities: int) -> Indices:
    """Where each identity first occurs, or -1."""
    places = np.full(n_identities, len(identities))
    np.minimum.at(places, identities, np.arange(len(identities)))
    return np.where(places < len(identities), places, -1)


def _surest_places(identities: Indices, errors: Floats, n_identities: int) -> Indices:
    """Where each identity has its least error, or -1. A row can have a stale and a fresh sum."""
    least = np.full(n_identities, np.inf)
    places = np.full(n_identities, -1)
    np.minimum.at(least, identities, errors)
    surest = np.flatnonzero(errors == least[identities])
    places[identities[surest]] = surest
    return places
