"""Prediction: sums of coefficient x kernel value over the support vectors, for many outputs."""

import abc
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from svmfast._common import _rows
from svmfast._common._samples import Samples, as_stored, renumbered, to_samples
from svmfast._common._threads import let_signals_in, threads_for_pass
from svmfast._common._types import Floats, Indices, Table
from svmfast._gram._kernel import Kernel, Tiling
from svmfast._gram._kernel_matrix import Operand, Weights
from svmfast._model import _pairwise
from svmfast._model._multiclass import reordered_pairs
from svmfast._solvers._primal import far_centre, weight_vectors

# Numbers in a batch of rows and its outputs. It bounds memory and keeps the batch in cache.
_BATCH_SIZE = 2**20
# Scalar operations that a projection may do between two chances for Ctrl-C.
_BATCH_WORK = 1e8
# Margins are about 1 wide. With a larger bound, so many rows need float64 that float32 is lost.
_MAX_ROUGH_ERROR = 0.25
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

    def __init__(self, intercept: Floats) -> None:
        self._intercept = intercept[:, None]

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

    def winners(
        self,
        X: Table,
        n_classes: int,
        n_threads: int,
        negate: bool = False,
        order: Indices | None = None,
    ) -> Indices:
        """The class that the outputs, taken as class pairs, vote for.

        Rows vote in float32, and again in float64 where rounding could change the result.
        Ties are settled as if the classes were numbered in `order`.
        """

        def vote(values: Floats, sample_error: Floats, output_error: Floats) -> Indices:
            team = threads_for_pass(values.size, n_threads)
            values = -values if negate else values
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

    def estimate(self, X: Table, n_threads: int) -> Estimate | None:
        """The values from float32 tiles, where that pays."""
        return None

    @abc.abstractmethod
    def _batch_rows(self, X: Table) -> int: ...

    @abc.abstractmethod
    def _sums(self, X: Table, n_threads: int) -> Floats: ...


class Projection(Expansion):
    """X @ weights.T, for the linear kernel's w or for a precomputed kernel's coefficients."""

    def __init__(self, weights: Table, intercept: Floats, like: Samples | None = None) -> None:
        super().__init__(intercept)
        by_feature = sp.csr_array(weights.T)
        self._weights = as_stored(by_feature)
        self._weights.columns = by_feature.indices.astype(np.int32)
        if like is None or like.used is None:
            like = Samples(np.empty(0), np.zeros(1, np.int64), None, weights.shape[1])
        self._like = like

    def _batch_rows(self, X: Table) -> int:
        length, n_outputs = X.size / X.shape[0], len(self._intercept)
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
        n_outputs = len(self._intercept)
        n_threads = threads_for_pass(X.size * n_outputs, n_threads)
        return _rows.project(samples, self._weights, n_outputs, n_threads)


class DotSum(Projection):
    """coef @ (vectors @ X.T), which rounds as a model of the precomputed kernel does."""

    def __init__(self, coef: Table, vectors: Samples, intercept: Floats) -> None:
        super().__init__(coef, intercept)
        self._dots = Projection(vectors.table(), np.zeros(len(vectors)), vectors)

    def _batch_rows(self, X: Table) -> int:
        return self._dots._batch_rows(X)

    def _sums(self, X: Table, n_threads: int) -> Floats:
        return super()._sums(self._dots._sums(X, n_threads).T.copy(), n_threads)


def linear_expansion(coef: Table, vectors: Samples, intercept: Floats, balanced: bool) -> Expansion:
    """Predict through w, unless the model is too small for w to save anything."""
    if 0 < len(vectors) * vectors.width <= _TINY_MODEL and far_centre(vectors, 1) is None:
        return DotSum(coef, vectors, intercept)
    return Projection(weight_vectors(coef, vectors, balanced), intercept, vectors)


class KernelSum(Expansion):
    """coef @ K(vectors, X), with each kernel value computed once for all outputs."""

    def __init__(
        self, kernel: Kernel, coef: Table, vectors: Samples, intercept: Floats, n_threads: int
    ) -> None:
        super().__init__(intercept)
        n_outputs, n_vectors = coef.shape
        self._vectors, self._sources = vectors, np.arange(n_vectors, dtype=np.int32)
        self._tiling = Tiling(kernel, vectors, n_threads, roughly=False)
        self._coef = coef
        self._rough: tuple[Tiling, Floats | None] | None = None
        self._weights: Floats | Weights
        if n_outputs == 1:
            self._weights = coef.toarray()[0]
        else:
            outputs = np.repeat(np.arange(n_outputs), np.diff(coef.indptr))
            self._weights = Weights(outputs, coef.indices, coef.data, n_outputs, n_vectors)

    def estimate(self, X: Table, n_threads: int) -> Estimate | None:
        if self._rough is None:
            self._rough = self._prepare_rough(n_threads)
        tiling, output_error = self._rough
        if output_error is None:
            return None
        targets = tiling.operand(to_samples(X, n_threads, self._vectors), True, n_threads)
        values = self._multiply(tiling, targets, n_threads)
        values += self._intercept
        return Estimate(values, tiling.trusted_roundoff(targets), output_error)

    def _prepare_rough(self, n_threads: int) -> tuple[Tiling, Floats | None]:
        """The float32 tiling and each output's error, made on first use."""
        tiling = Tiling(self._tiling.kernel, self._vectors, n_threads, roughly=True)
        sizes = np.abs(self._coef.data)
        if tiling.rough is None or not 1e-12 < sizes.max(initial=0) < 1e12:
            return tiling, None
        error = abs(self._coef) @ tiling.rough.roundoff
        pays = error.mean() * tiling.rough.roundoff.mean() < _MAX_ROUGH_ERROR
        return tiling, error if pays else None

    def _batch_rows(self, X: Table) -> int:
        length = X.shape[1] if self._vectors.columns is None else X.size / X.shape[0]
        return int(_BATCH_SIZE / (len(self._intercept) + length + 8))

    def _sums(self, X: Table, n_threads: int) -> Floats:
        targets = self._tiling.operand(to_samples(X, n_threads, self._vectors), False, n_threads)
        return self._multiply(self._tiling, targets, n_threads)

    def _multiply(self, tiling: Tiling, targets: Operand, n_threads: int) -> Floats:
        rows = np.arange(len(targets.roundoff), dtype=np.int32)
        if len(rows) <= _FEW_ROWS and self._vectors.columns is None:
            matrix = tiling.matrix(targets, n_threads, let_signals_in, transposed=True)
            sums: Floats = self._coef @ matrix.block(self._sources, rows).T
            return np.ascontiguousarray(sums)
        matrix = tiling.matrix(targets, n_threads, let_signals_in)
        if isinstance(self._weights, Weights):
            return matrix.products(rows, self._sources, self._weights)
        return matrix.product(rows, self._sources, self._weights)[None]
