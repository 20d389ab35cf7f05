"""`_newton.Passes` over rows whose features are their kernel values against some landmarks.

The values are computed again in each pass, inside the tiles' sums, and never kept. A row keeps 17
bytes for each output: its score, the rate of that along the line, and whether it is free and in the
Hessian. A loss with a kink adds a centre. Vectors hold the landmarks' coefficients, the intercept,
and zeros.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from svmfast._kernel._kernels import Kernel
from svmfast._linalg._squares import add_gram, times_upper
from svmfast._linear import _losses
from svmfast._linear._certificate import Sums
from svmfast._linear._design import padded
from svmfast._linear._problem import Shard, Terms, pad
from svmfast._nystroem._landmarks import LandmarkMatrix
from svmfast._parallel._pieces import pieces
from svmfast._types import Floats, Indices, Table

_FREE = 1
_HELD = 2  # the bits of a row's mark
_BLOCK_SCORES = 2**18  # rows times outputs, in the arrays that a block makes
_MARKS = 2**20  # that are searched at a time for changes
_PANEL_ROWS = 1024  # that enter a Hessian together
_MOST_SAMPLED = 0.4  # a larger sample saves less than its extra steps cost
_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly over any rows, even periodic ones


class Centring(NamedTuple):
    """What a fit with a free intercept subtracts. That changes only its rounding."""

    values: Floats  # from each row's kernel values
    target: float
    bias: float  # the features' constant column, which sets how boldly the intercept moves


class Basis(NamedTuple):
    kernel: Kernel
    landmarks: Table
    whitener: Floats  # upper triangular: a row's values, 1 and zeros, times this, are its features
    centring: Centring | None  # None if the intercept is penalised

    def centred(self, values: Floats) -> Floats:
        return values if self.centring is None else values - self.centring.values

    def terms_of(self, terms: Terms, shard: Shard, rows: Indices) -> Terms:
        """With the targets and weights of these rows."""
        targets = shard.targets[rows]
        if self.centring is not None:
            targets = targets - self.centring.target
        return terms._replace(targets=pad(targets), weights=pad(shard.weights[rows]))


class KernelPasses:
    """`terms` lacks the targets and weights, which are the shard's."""

    def __init__(
        self, basis: Basis, terms: Terms, stiffness: float, shard: Shard, n_threads: int
    ) -> None:
        self._matrix = LandmarkMatrix(basis.kernel, basis.landmarks, shard.X, n_threads)
        self._terms = terms
        self._shard = shard
        self._n_threads = n_threads
        self._basis = basis
        self._whitener = basis.whitener
        self._m = basis.landmarks.shape[0]
        n_outputs = len(terms.outputs)
        stride = len(basis.whitener)
        shape = n_outputs, padded(shard.n_kept)
        self._scores = np.zeros(shape)
        self._rates = np.zeros(shape)
        self._centres = None if terms.squared else np.zeros(shape)
        self._marks = np.zeros(shape, np.uint8)
        self._stiffness = np.full(n_outputs, stiffness)
        self._hessians = np.zeros((n_outputs, stride, stride))
        self._form = (False, 0.0)
        self._sampled = np.ones(n_outputs)  # the share of the free rows that each Hessian has
        self._height = padded(min(self._matrix.height, 1 + _BLOCK_SCORES // n_outputs))

    def evaluate(self, w: Floats) -> Sums:
        self._project(w, self._scores)
        return self._settle()

    def aim(self, direction: Floats) -> None:
        self._project(direction, self._rates)

    def along(self, steps: Any) -> Floats:
        total = np.zeros((len(steps), 3))
        for _, span, terms in self._blocks():
            total += _losses.along(terms, *self._state(span), self._rates[:, span], steps)
        return total

    def move(self, steps: Any) -> Sums:
        for span in pieces(self._scores.shape[1], self._height):
            self._scores[:, span] += steps[:, None] * self._rates[:, span]
        return self._settle()

    def recentre(self, factors: list[float]) -> Sums:
        assert self._centres is not None
        moved = np.flatnonzero(factors)
        for _, span, terms in self._blocks():
            self._centres[moved, span] = _losses.settle(terms, *self._state(span))[0][moved]
        self._stiffness[moved] *= np.array(factors)[moved]
        return self._settle()

    def dual_totals(self, scales: Floats) -> Floats:
        """The fields of `DualTotals`, with each output's positive and negative duals scaled."""
        totals = np.zeros((3, len(scales)))
        bound = np.finfo(float).max if self._terms.squared else 1
        for _, span, terms in self._blocks():
            duals, costs, _ = _losses.settle(terms, *self._state(span))
            duals = _scaled(duals, scales)
            feasible = np.abs(duals) <= bound
            if not terms.regression:
                feasible &= np.where(terms.targets == terms.outputs[:, :1], duals, -duals) >= 0
            totals[0] += (costs * np.maximum(duals, 0)).sum(axis=1)
            totals[1] -= (costs * np.minimum(duals, 0)).sum(axis=1)
            totals[2] += np.count_nonzero(~feasible, axis=1)
        return totals

    def scaled_sums(self, scales: Floats) -> Sums:
        """The sums at the point, with the duals scaled likewise."""
        loss, slack, squares = np.zeros((3, len(scales)))
        pull = np.zeros(self._hessians.shape[:2])
        for rows, span, terms in self._blocks():
            duals, costs, sums = _losses.settle(terms, *self._state(span))
            duals = _scaled(duals, scales)
            signs = np.sign(duals)
            edges = terms.targets - terms.epsilon * signs if terms.regression else signs
            past = self._scores[:, span] - edges + terms.squared * duals / 4
            factors = costs * duals
            loss += sums[:, 0]
            slack += sums[:, 0] + (factors * past).sum(axis=1)
            squares += (factors * duals).sum(axis=1) / 4
            self._add_pull(pull, rows, factors)
        return Sums(loss, slack, squares, pull)

    def keep(self, mask: Any) -> None:
        self._terms = self._terms._replace(outputs=self._terms.outputs[mask])
        for name in (
            "_scores",
            "_rates",
            "_centres",
            "_marks",
            "_stiffness",
            "_sampled",
            "_hessians",
        ):
            if (array := getattr(self, name)) is not None:
                for new, old in enumerate(np.flatnonzero(mask)):
                    array[new] = array[old]
                setattr(self, name, array[: np.count_nonzero(mask)])

    def hessian(self, whitened: bool, share: float) -> Floats:
        """That of the features if `whitened`. If more than `share` of the rows are free, a sample
        of about that many stands for them. It is updated by the rows that have changed."""
        n_kept = self._shard.n_kept
        if self._form != (whitened, share):
            n_free = np.array([np.count_nonzero(marks & _FREE) for marks in self._marks])
            sampled = share * n_kept / np.maximum(n_free, 1)
            self._sampled = np.where(sampled < _MOST_SAMPLED, sampled, 1)
        for marks, matrix in zip(self._marks, self._hessians, strict=True):
            staying, leaving = (np.count_nonzero(marks == mark) for mark in (_FREE | _HELD, _HELD))
            if staying < leaving or whitened != self._form[0]:
                marks &= _FREE
                matrix[:] = 0
        self._form = whitened, share
        for span in pieces(n_kept, _MARKS / len(self._marks)):
            marks = self._marks[:, span]
            places = np.arange(span.start, span.stop)
            wanted = marks & _FREE
            if self._sampled.min(initial=1) < 1:
                wanted &= places * _GOLDEN % 1 < self._sampled[:, None]
            signs = wanted.view(np.int8) - (marks >= _HELD)
            changed = np.flatnonzero(signs.any(axis=0))
            for part in pieces(len(changed), min(_PANEL_ROWS, self._matrix.height)):
                self._update(places[changed[part]], signs[:, changed[part]], whitened)
            marks[:] = marks & _FREE | wanted * _HELD
        scales = self._stiffness / np.maximum(self._sampled, 1e-300)
        return np.asarray(self._hessians * scales[:, None, None])

    def _update(self, places: Indices, signs: Indices, whitened: bool) -> None:
        rows = self._shard.rows(places)
        m = self._m
        panel = np.zeros((len(rows), len(self._whitener)))
        panel[:, :m] = self._basis.centred(self._matrix.entries(rows))
        panel[:, m] = 1
        if whitened:
            panel = times_upper(panel, self._whitener, self._n_threads)
        targets = self._shard.targets[rows]
        weights = self._shard.weights[rows]
        each = self._terms.outputs, signs, self._hessians
        for (label, own, other), changes, matrix in zip(*each, strict=True):
            costs = weights * np.where(self._terms.regression | (targets == label), own, other)
            for sign in 1, -1:
                if len(picked := np.flatnonzero(changes == sign)):
                    scaled = panel[picked]
                    scaled *= np.sqrt(costs[picked, None])
                    add_gram(matrix, scaled, sign, self._n_threads)

    def _blocks(self) -> Iterator[tuple[Indices, slice, Terms]]:
        """Each block's rows of X, its padded span in our arrays, and its terms."""
        shard = self._shard
        for span in pieces(shard.n_kept, self._height):
            rows = shard.rows(np.arange(span.start, span.stop))
            terms = self._basis.terms_of(self._terms, shard, rows)
            yield rows, slice(span.start, padded(span.stop)), terms

    def _state(self, span: slice) -> tuple[Floats, Floats, Floats]:
        centres = self._scores if self._centres is None else self._centres
        return self._scores[:, span], centres[:, span], self._stiffness

    def _project(self, vectors: Floats, out: Floats) -> None:
        coef = vectors[:, : self._m]
        intercept = vectors[:, self._m, None]
        if self._basis.centring is not None:
            intercept = intercept - (coef * self._basis.centring.values).sum(axis=1, keepdims=True)
        for span in pieces(self._shard.n_kept, self._height):
            rows = self._shard.rows(np.arange(span.start, span.stop))
            out[:, span] = self._matrix.scores(rows, coef) + intercept if coef.any() else intercept

    def _settle(self) -> Sums:
        """Mark the free rows, and add up."""
        numbers = np.zeros((len(self._scores), 3))
        pull = np.zeros(self._hessians.shape[:2])
        for rows, span, terms in self._blocks():
            duals, costs, sums = _losses.settle(terms, *self._state(span))
            pulling = duals != 0
            free = pulling if terms.squared else pulling & (np.abs(duals) < 1)
            self._marks[:, span] = self._marks[:, span] & _HELD | free
            numbers += sums
            self._add_pull(pull, rows, duals * costs)
        return Sums(numbers[:, 0], numbers[:, 1], numbers[:, 2], pull)

    def _add_pull(self, pull: Floats, rows: Indices, factors: Floats) -> None:
        """Only rows that have a dual need their kernel values."""
        if len(picked := np.flatnonzero(factors.any(axis=0))):
            factors = factors[:, picked]
            totals = factors.sum(axis=1)
            pull[:, : self._m] += self._matrix.sums(rows[picked], factors)
            pull[:, self._m] += totals
            if self._basis.centring is not None:
                pull[:, : self._m] -= np.outer(totals, self._basis.centring.values)


def _scaled(duals: Floats, scales: Floats) -> Floats:
    scaled: Floats = duals * np.where(duals > 0, scales[:, :1], scales[:, 1:])
    return scaled
