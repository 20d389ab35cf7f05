"""The Passes of `_linear/_newton.pyi`, over rows whose features are their kernel values.

The values are computed again in each pass, inside the tiles' sums, and never kept. A row keeps 17
bytes for each output: its decision value, the rate of that along the line, and whether it is free
and in the Hessian. A loss with a kink adds a centre. Vectors hold the landmarks' coefficients, the
intercept, and zeros.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from svmfast._linalg._products import add_gram, times_upper
from svmfast._linear import _losses
from svmfast._linear._certificate import Sums
from svmfast._linear._design import padded
from svmfast._linear._problem import Problem
from svmfast._linear._shards import Shard
from svmfast._nystroem._features import FeatureMap
from svmfast._nystroem._row_blocks import (
    block_height,
    kernel_values,
    landmark_operator,
    sums_over_landmarks,
    sums_over_rows,
)
from svmfast._parallel._context import Context
from svmfast._parallel._pieces import pieces
from svmfast._types import Floats, Indices

# The bits of a row's flags.
_FREE = np.uint8(1)
_IN_HESSIAN = np.uint8(2)
_NEITHER = np.uint8(0)

_BLOCK_VALUES = 2**18  # rows times outputs, in the arrays that a block makes
_BLOCK_FLAGS = 2**20  # that are searched at a time for changes
_PANEL_ROWS = 1024  # that enter a Hessian together
_MOST_SAMPLED = 0.4  # a larger sample saves less than its extra steps cost
_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly over any rows, even periodic ones


class KernelPasses:
    """`problem` lacks the targets and weights, which are the shard's. `sigma` is the first penalty
    parameter of the method of multipliers, or 2 for a squared loss."""

    def __init__(
        self, features: FeatureMap, problem: Problem, sigma: float, shard: Shard, n_threads: int
    ) -> None:
        self._K = landmark_operator(features.kernel, features.landmarks, Context(n_threads))
        self._features = features
        self._problem = problem
        self._shard = shard
        self._n_threads = n_threads
        self._m = features.n_landmarks
        n_outputs = len(problem.outputs)
        self._height = padded(min(block_height(self._K), 1 + _BLOCK_VALUES // n_outputs))

        shape = n_outputs, padded(shard.n_kept)
        self._decisions = np.zeros(shape)
        self._rates = np.zeros(shape)
        self._centres = None if problem.squared else np.zeros(shape)
        self._flags = np.zeros(shape, np.uint8)
        self._sigma = np.full(n_outputs, sigma)

        width = len(features.inverse)
        self._hessians = np.zeros((n_outputs, width, width))
        # The arguments of the last call of `hessian`.
        self._is_whitened = False
        self._share = 0.0
        self._sampled = np.ones(n_outputs)  # the share of the free rows that each Hessian has

    def evaluate(self, w: Floats) -> Sums:
        self._project(w, self._decisions)
        return self._sums()

    def aim(self, direction: Floats) -> None:
        self._project(direction, self._rates)

    def along(self, steps: Any) -> Floats:
        total = np.zeros((len(steps), 3))
        for _, span, problem in self._blocks():
            total += _losses.along(problem, *self._state(span), self._rates[:, span], steps)
        return total

    def move(self, steps: Any) -> Sums:
        for span in pieces(self._decisions.shape[1], self._height):
            self._decisions[:, span] += steps[:, None] * self._rates[:, span]
        return self._sums()

    def recentre(self, factors: list[float]) -> Sums:
        assert self._centres is not None
        moved = np.flatnonzero(factors)
        for _, span, problem in self._blocks():
            duals, _, _ = _losses.settle(problem, *self._state(span))
            self._centres[moved, span] = duals[moved]
        self._sigma[moved] *= np.array(factors)[moved]
        return self._sums()

    def dual_totals(self, scales: Floats) -> Floats:
        """The fields of `DualTotals`, with each output's positive and negative duals scaled."""
        totals = np.zeros((3, len(scales)))
        positive, negative, n_infeasible = totals
        bound = np.finfo(float).max if self._problem.squared else 1
        for _, span, problem in self._blocks():
            duals, costs, _ = _losses.settle(problem, *self._state(span))
            duals = _scaled(duals, scales)
            feasible = np.abs(duals) <= bound
            if not problem.regression:
                is_own_class = problem.targets == problem.outputs[:, :1]
                feasible &= np.where(is_own_class, duals, -duals) >= 0
            positive += (costs * np.maximum(duals, 0)).sum(axis=1)
            negative -= (costs * np.minimum(duals, 0)).sum(axis=1)
            n_infeasible += np.count_nonzero(~feasible, axis=1)
        return totals

    def scaled_sums(self, scales: Floats) -> Sums:
        """The sums at the point, with the duals scaled likewise."""
        loss = np.zeros(len(scales))
        row_gap = np.zeros(len(scales))
        squares = np.zeros(len(scales))
        dual_weights = np.zeros((len(scales), len(self._features.inverse)))
        for rows, span, problem in self._blocks():
            duals, costs, sums = _losses.settle(problem, *self._state(span))
            block_loss, _, _ = sums.T
            duals = _scaled(duals, scales)
            signs = np.sign(duals)
            edges = problem.targets - problem.epsilon * signs if problem.regression else signs
            past_edge = self._decisions[:, span] - edges
            if problem.squared:
                past_edge += duals / 4
            factors = costs * duals
            loss += block_loss
            row_gap += block_loss + (factors * past_edge).sum(axis=1)
            squares += (factors * duals).sum(axis=1) / 4
            self._add_dual_weights(dual_weights, rows, factors)
        return Sums(loss, row_gap, squares, dual_weights)

    def keep(self, mask: Any) -> None:
        self._problem = self._problem._replace(outputs=self._problem.outputs[mask])
        self._decisions = _compacted(self._decisions, mask)
        self._rates = _compacted(self._rates, mask)
        if self._centres is not None:
            self._centres = _compacted(self._centres, mask)
        self._flags = _compacted(self._flags, mask)
        self._hessians = _compacted(self._hessians, mask)
        self._sigma = self._sigma[mask]
        self._sampled = self._sampled[mask]

    def hessian(self, whitened: bool, share: float) -> Floats:
        """That of the features if `whitened`. If more than `share` of the rows are free, a sample
        of about that many stands for them. It is updated by the rows that have changed."""
        n_kept = self._shard.n_kept
        if whitened != self._is_whitened or share != self._share:
            n_free = np.array([np.count_nonzero(flags & _FREE) for flags in self._flags])
            sampled = share * n_kept / np.maximum(n_free, 1)
            self._sampled = np.where(sampled < _MOST_SAMPLED, sampled, 1)
        for flags, matrix in zip(self._flags, self._hessians, strict=True):
            n_staying = np.count_nonzero(flags == _FREE | _IN_HESSIAN)
            n_leaving = np.count_nonzero(flags == _IN_HESSIAN)
            if n_staying < n_leaving or whitened != self._is_whitened:  # start afresh
                flags &= _FREE
                matrix[:] = 0
        self._is_whitened = whitened
        self._share = share
        for span in pieces(n_kept, _BLOCK_FLAGS / len(self._flags)):
            self._update_hessians(span)
        scales = self._sigma / np.maximum(self._sampled, 1e-300)
        return np.asarray(self._hessians * scales[:, None, None])

    def _update_hessians(self, span: slice) -> None:
        """Make them hold the sampled free rows of this span, and none of its others."""
        flags = self._flags[:, span]
        places = np.arange(span.start, span.stop)
        wanted = (flags & _FREE) != 0
        if self._sampled.min(initial=1) < 1:
            wanted &= places * _GOLDEN % 1 < self._sampled[:, None]
        present = (flags & _IN_HESSIAN) != 0
        changed = np.flatnonzero((wanted != present).any(axis=0))
        for part in pieces(len(changed), min(_PANEL_ROWS, block_height(self._K))):
            some = changed[part]
            entering = wanted[:, some] & ~present[:, some]
            leaving = present[:, some] & ~wanted[:, some]
            self._exchange_rows(self._shard.rows(places[some]), entering, leaving)
        flags &= _FREE
        flags |= np.where(wanted, _IN_HESSIAN, _NEITHER)

    def _exchange_rows(self, rows: Indices, entering: Any, leaving: Any) -> None:
        """The masks say, for each output, which of the rows its Hessian gains and loses."""
        features = self._features
        panel = np.zeros((len(rows), len(features.inverse)))
        panel[:, : self._m] = features.centred(kernel_values(self._K, self._shard.X, rows))
        panel[:, self._m] = 1
        if self._is_whitened:
            panel = times_upper(panel, features.inverse, self._n_threads)
        targets = self._shard.targets[rows]
        weights = self._shard.weights[rows]
        for k, (label, own_cost, other_cost) in enumerate(self._problem.outputs):
            if self._problem.regression:
                costs = weights * own_cost
            else:
                costs = weights * np.where(targets == label, own_cost, other_cost)
            for sign, mask in (1, entering[k]), (-1, leaving[k]):
                if mask.any():
                    scaled = panel[mask]
                    scaled *= np.sqrt(costs[mask, None])
                    add_gram(self._hessians[k], scaled, sign, self._n_threads)

    def _blocks(self) -> Iterator[tuple[Indices, slice, Problem]]:
        """Each block's rows of X, its padded span in our arrays, and its problem."""
        shard = self._shard
        for span in pieces(shard.n_kept, self._height):
            rows = shard.rows(np.arange(span.start, span.stop))
            problem = self._features.problem_on(self._problem, shard, rows)
            yield rows, slice(span.start, padded(span.stop)), problem

    def _state(self, span: slice) -> tuple[Floats, Floats, Floats]:
        """What `_losses` takes. A squared loss does not use its centres."""
        centres = self._decisions if self._centres is None else self._centres
        return self._decisions[:, span], centres[:, span], self._sigma

    def _project(self, vectors: Floats, out: Floats) -> None:
        """Write each row's decision values, with these vectors as the model."""
        shard = self._shard
        centring = self._features.centring
        coef = vectors[:, : self._m]
        intercept = vectors[:, self._m, None]
        if centring is not None:
            intercept = intercept - (coef * centring.values).sum(axis=1, keepdims=True)
        if not coef.any():
            out[:, : shard.n_kept] = intercept
            return
        for span in pieces(shard.n_kept, self._height):
            rows = shard.rows(np.arange(span.start, span.stop))
            out[:, span] = sums_over_landmarks(self._K, shard.X, rows, coef) + intercept

    def _sums(self) -> Sums:
        """Flag the free rows, and add up."""
        totals = np.zeros((len(self._decisions), 3))
        dual_weights = np.zeros((len(totals), len(self._features.inverse)))
        for rows, span, problem in self._blocks():
            duals, costs, sums = _losses.settle(problem, *self._state(span))
            is_free = duals != 0
            if not problem.squared:
                is_free &= np.abs(duals) < 1
            flags = self._flags[:, span]
            flags &= _IN_HESSIAN
            flags |= is_free  # True is _FREE
            totals += sums
            self._add_dual_weights(dual_weights, rows, duals * costs)
        loss, row_gap, squares = totals.T
        return Sums(loss, row_gap, squares, dual_weights)

    def _add_dual_weights(self, dual_weights: Floats, rows: Indices, factors: Floats) -> None:
        """Only rows that have a dual need their kernel values."""
        support = np.flatnonzero(factors.any(axis=0))
        if not len(support):
            return
        factors = factors[:, support]
        totals = factors.sum(axis=1)
        coef = dual_weights[:, : self._m]
        coef += sums_over_rows(self._K, self._shard.X, rows[support], factors)
        dual_weights[:, self._m] += totals
        if self._features.centring is not None:
            coef -= np.outer(totals, self._features.centring.values)


def _scaled(duals: Floats, scales: Floats) -> Floats:
    """`scales` has a column for the positive duals, and one for the negative."""
    scaled: Floats = duals * np.where(duals > 0, scales[:, :1], scales[:, 1:])
    return scaled


def _compacted(array: Any, mask: Any) -> Any:
    """array[mask], in the memory of the array."""
    kept = np.flatnonzero(mask)
    for new, old in enumerate(kept):
        array[new] = array[old]
    return array[: len(kept)]
