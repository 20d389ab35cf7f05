"""Prediction: a Model's outputs, votes and probabilities, for batches of samples."""

from collections.abc import Iterator

import numpy as np

from svmfast._data._soundness import all_finite
from svmfast._model import _pairwise
from svmfast._model._model import Model, reordered_pairs
from svmfast._model._sums import KernelSum, sums_of
from svmfast._parallel._threads import threads_for_pass
from svmfast._types import Floats, Indices, Table

# Numbers in a batch of rows and its outputs. It bounds memory and keeps the batch in cache.
_BATCH_SIZE = 2**20
# However wide the rows or many the outputs, a batch may fill a few tiles if this much holds it.
_TILE_ROWS = 128
_LARGE_BATCH_SIZE = 2**22
# Scalar operations that sums outside the tiles may do between two chances for Ctrl-C.
_BATCH_WORK = 2e8


class Expansion:
    """For samples of `width` columns. Values come as outputs x samples. An instance can serve
    several threads at once."""

    def __init__(self, model: Model, width: int, n_threads: int) -> None:
        self._model = model
        self._intercept = model.intercept[:, None]
        self._sums, self._makes_dense = sums_of(model, width, n_threads)

    def batches(self, X: Table) -> Iterator[tuple[slice, Table]]:
        """X in pieces that bound the memory of a prediction."""
        n_rows = X.shape[0]
        size = 1 if n_rows == 1 else max(1, self._batch_rows(X))
        if n_rows <= size:
            yield slice(None), X
            return
        size = -(-n_rows // -(-n_rows // size))
        for first in range(0, n_rows, size):
            yield slice(first, first + size), X[first : first + size]

    def exact(self, X: Table, n_threads: int) -> Floats:
        values = self._sums(X, n_threads)
        values += self._intercept
        if not all_finite(values.reshape(-1), 1):
            raise ValueError("The kernel overflows float64 on this X. Is it scaled as in fit?")
        return values

    def winners(self, X: Table, n_threads: int, order: Indices | None = None) -> Indices:
        """The class that the outputs, taken as class pairs, vote for.

        Rows vote in float32, and again in float64 where rounding could change the result.
        Ties are settled as if the classes were numbered in `order`.
        """
        n_classes = 2 if self._model.n_support is None else len(self._model.n_support)

        def vote(values: Floats, sample_error: Floats, output_error: Floats) -> Indices:
            team = threads_for_pass(values.size, n_threads)
            if order is None:
                return _pairwise.winners(values, n_classes, sample_error, output_error, team)
            pairs, signs = reordered_pairs(order)
            values = values[pairs] * signs[:, None]
            output_error = output_error[pairs]
            places = _pairwise.winners(values, n_classes, sample_error, output_error, team)
            return np.where(places < 0, places, order[places])

        def vote_exactly(rows: Table) -> Indices:
            values = self.exact(rows, n_threads)
            return vote(values, np.zeros(values.shape[1]), np.zeros(len(values)))

        estimate = self._sums.estimate(X, n_threads) if isinstance(self._sums, KernelSum) else None
        if estimate is None:
            return vote_exactly(X)
        np.add(estimate.values, self._intercept, out=estimate.values)
        result = vote(*estimate)
        if result.min() < 0:
            doubtful = np.flatnonzero(result < 0)
            result[doubtful] = vote_exactly(X[doubtful])
        return result

    def shares(self, X: Table, n_threads: int, order: Indices | None = None) -> Floats:
        """The classes' probabilities. Their coupling stops at a point that depends on `order`."""
        sigmoids = self._model.sigmoids
        n_support = self._model.n_support
        assert sigmoids is not None
        assert n_support is not None
        odds = self.exact(X, n_threads)
        odds *= sigmoids[:, :1]
        odds += sigmoids[:, 1:]
        if order is not None:
            pairs, signs = reordered_pairs(order)
            odds = odds[pairs] * signs[:, None]
        with np.errstate(over="ignore", under="ignore"):
            np.exp(odds, out=odds)
        shares = _pairwise.couple(odds, len(n_support), threads_for_pass(odds.size, n_threads))
        return shares if order is None else shares[:, np.argsort(order)]

    def _batch_rows(self, X: Table) -> int:
        length = X.shape[1] if self._makes_dense else X.size / X.shape[0]
        size = len(self._intercept) + length + 8
        kind = self._model.kernel.kind
        rows = max(_BATCH_SIZE / size, min(_TILE_ROWS, _LARGE_BATCH_SIZE / size))
        if kind.given:
            return int(min(rows, _BATCH_WORK / (1 + self._model.coef.size)))
        if kind.linear and not self._makes_dense:
            return int(min(rows, _BATCH_WORK / (1 + length * len(self._intercept))))
        return int(rows)
