"""Prediction: sums of coefficient x kernel value over the support vectors, for many outputs."""

import abc
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from svmfast._common import _rows
from svmfast._common._samples import Samples, as_stored, renumbered, to_samples
from svmfast._common._threads import threads_for_pass
from svmfast._common._types import Floats, Indices, Table
from svmfast._common._validation import widened
from svmfast._gram._kernel_blocks import TiledBlocks, every_row
from svmfast._gram._kernel_matrix import Mixture, Operand
from svmfast._gram._tiling import MAX_SINGLE_ROUNDOFF, Tiling
from svmfast._model import _pairwise
from svmfast._model._model import Model, reordered_pairs

# Numbers in a batch of rows and its outputs. It bounds memory and keeps the batch in cache.
_BATCH_SIZE = 2**20
# Scalar operations that a projection may do between two chances for Ctrl-C.
_BATCH_WORK = 1e8
# Margins are about 1 wide. With a larger bound, so many rows need float64 that float32 is lost.
_MAX_SINGLE_ERROR = 0.25
# So few rows would leave most of a tile's lanes empty, so the support vectors go across them.
_FEW_ROWS = 6
# Up to this many numbers in its support vectors, a linear model costs nanoseconds a row either
# way. scikit-learn's tests want such a model's values == those of its precomputed twin.
_TINY_MODEL = 32


class Estimate(NamedTuple):
    """Values that are off by at most their sample's error times their output's."""

    values: Floats
    sample_error: Floats
    output_error: Floats


class Expansion(abc.ABC):
    """Values come as outputs x samples. An instance can serve several threads at once."""

    def __init__(self, model: Model) -> None:
        self._model, self._intercept = model, model.intercept[:, None]

    def batches(self, X: Table) -> Iterator[tuple[slice, Table]]:
        """X in pieces that bound the memory of a prediction."""
        n_rows = X.shape[0]
        size = max(1, self._batch_rows(X))
        if n_rows <= size:
            yield slice(None), X
            return
        size = -(-n_rows // -(-n_rows // size))
        for first in range(0, n_rows, size):
            yield slice(first, first + size), X[first : first + size]

    def exact(self, X: Table, n_threads: int) -> Floats:
        values = self._sums(X, n_threads)
        values += self._intercept
        if not math.isfinite(float(values.max()) - float(values.min())):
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
            values, output_error = values[pairs] * signs[:, None], output_error[pairs]
            places = _pairwise.winners(values, n_classes, sample_error, output_error, team)
            return np.where(places < 0, places, order[places])

        def vote_exactly(rows: Table) -> Indices:
            values = self.exact(rows, n_threads)
            return vote(values, np.zeros(values.shape[1]), np.zeros(len(values)))

        estimate = self.estimate(X, n_threads)
        if estimate is None:
            return vote_exactly(X)
        result = vote(*estimate)
        if result.min() < 0:
            doubtful = np.flatnonzero(result < 0)
            result[doubtful] = vote_exactly(X[doubtful])
        return result

    def shares(self, X: Table, n_threads: int, order: Indices | None = None) -> Floats:
        """The classes' probabilities. Their coupling stops at a point that depends on `order`."""
        sigmoids, n_support = self._model.sigmoids, self._model.n_support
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

    def estimate(self, X: Table, n_threads: int) -> Estimate | None:
        """The values from float32 tiles, where that pays."""
        return None

    @abc.abstractmethod
    def _batch_rows(self, X: Table) -> int: ...

    @abc.abstractmethod
    def _sums(self, X: Table, n_threads: int) -> Floats: ...


class Projection(Expansion):
    """X @ weights.T, for the linear kernel's w or for a precomputed kernel's coefficients."""

    def __init__(self, model: Model, weights: Table, like: Samples | None = None) -> None:
        super().__init__(model)
        by_feature, self._n_outputs = sp.csr_array(weights.T), weights.shape[0]
        self._weights = as_stored(by_feature)
        self._weights.columns = by_feature.indices.astype(np.int32)
        if like is None or like.used is None:
            like = Samples(np.empty(0), np.zeros(1, np.int64), None, weights.shape[1])
        self._like = like

    def _batch_rows(self, X: Table) -> int:
        length, n_outputs = X.size / X.shape[0], self._n_outputs
        return int(
            min(_BATCH_SIZE / (n_outputs + length / 8), _BATCH_WORK / (1 + length * n_outputs))
        )

    def _sums(self, X: Table, n_threads: int) -> Floats:
        if self._like.used is not None:
            samples = to_samples(X, n_threads, self._like)
        else:
            samples = as_stored(X)
            if samples.columns is not None:
                samples = renumbered(samples, self._like)
        n_threads = threads_for_pass(X.size * self._n_outputs, n_threads)
        return _rows.project(samples, self._weights, self._n_outputs, n_threads)


class DotSum(Projection):
    """coef @ (vectors @ X.T), which rounds as a model of the precomputed kernel does."""

    def __init__(self, model: Model, vectors: Samples) -> None:
        super().__init__(model, model.by_output())
        self._dots = Projection(model, vectors.table(), vectors)

    def _batch_rows(self, X: Table) -> int:
        return self._dots._batch_rows(X)

    def _sums(self, X: Table, n_threads: int) -> Floats:
        return super()._sums(self._dots._sums(X, n_threads).T.copy(), n_threads)


class KernelSum(Expansion):
    """coef @ K(vectors, X), with each kernel value computed once for all outputs."""

    def __init__(self, model: Model, vectors: Samples, n_threads: int) -> None:
        super().__init__(model)
        self._vectors, self._sources = vectors, every_row(len(vectors))
        self._tiling = Tiling(model.kernel, vectors, n_threads)
        self._coef = coef = model.by_output()
        self._single: tuple[Tiling, Floats | None] | None = None
        outputs = np.repeat(np.arange(coef.shape[0]), np.diff(coef.indptr))
        self._mixture = len(model.coef) > 1 and Mixture(
            outputs, coef.indices, coef.data, *coef.shape
        )

    def estimate(self, X: Table, n_threads: int) -> Estimate | None:
        if self._single is None:
            self._single = self._prepare_single(n_threads)
        tiling, output_error = self._single
        if output_error is None:
            return None
        targets = tiling.operand(to_samples(X, n_threads, self._vectors), True, n_threads)
        values = self._multiply(tiling, targets, n_threads)
        values += self._intercept
        trusted = targets.roundoff <= MAX_SINGLE_ROUNDOFF  # the others are too far out
        return Estimate(values, np.where(trusted, targets.roundoff, np.nan), output_error)

    def _prepare_single(self, n_threads: int) -> tuple[Tiling, Floats | None]:
        """The float32 tiling and each output's error, made on first use."""
        tiling = self._tiling
        if tiling.single is None or not 1e-12 < np.abs(self._coef.data).max(initial=0) < 1e12:
            return tiling, None
        error = abs(self._coef) @ tiling.single.roundoff
        pays = error.mean() * tiling.single.roundoff.mean() < _MAX_SINGLE_ERROR
        return tiling, error if pays else None

    def _batch_rows(self, X: Table) -> int:
        length = X.shape[1] if self._vectors.columns is None else X.size / X.shape[0]
        return int(_BATCH_SIZE / (len(self._intercept) + length + 8))

    def _sums(self, X: Table, n_threads: int) -> Floats:
        targets = self._tiling.operand(to_samples(X, n_threads, self._vectors), False, n_threads)
        return self._multiply(self._tiling, targets, n_threads)

    def _multiply(self, tiling: Tiling, targets: Operand, n_threads: int) -> Floats:
        rows, blocks = every_row(len(targets.roundoff)), TiledBlocks(tiling, targets, n_threads)
        if len(rows) <= _FEW_ROWS and self._vectors.columns is None:
            return np.ascontiguousarray(self._coef @ blocks.block(rows, self._sources).T)
        if self._mixture:
            return blocks.mix(rows, self._sources, self._mixture)
        return blocks.product(rows, self._sources, self._model.coef.T).T


def expansion_of(model: Model, width: int, n_threads: int) -> Expansion:
    """The outputs for samples of `width` columns. Vectors count as 0 in those that they lack."""
    if model.kernel.kind.given:
        assert model.support is not None
        coef = model.by_output()
        parts = coef.data, model.support[coef.indices], coef.indptr
        return Projection(model, sp.csr_array(parts, (coef.shape[0], width)))
    if model.vectors is None:
        return Projection(model, model.coef)
    table = widened(model.vectors, width) if width > model.vectors.shape[1] else model.vectors
    vectors = to_samples(table, n_threads)
    if not model.kernel.kind.linear:
        return KernelSum(model, vectors, n_threads)
    if 0 < len(vectors) * vectors.width <= _TINY_MODEL and not vectors.near_origin(1)[2]:
        return DotSum(model, vectors)
    return Projection(model, model.weights(vectors), vectors)
