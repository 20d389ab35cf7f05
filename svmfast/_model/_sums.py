"""The routes to a Model's outputs less their intercepts, and the choice among them by cost."""

import abc
import itertools
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from svmfast._data import _rows
from svmfast._data._check import require_finite, widened
from svmfast._data._samples import Samples, as_stored, renumbered, to_samples
from svmfast._kernel._columns import ColumnMatrix
from svmfast._kernel._features import polynomial_features
from svmfast._kernel._gaussian import MAX_NEAR_SHARE, Neighbours
from svmfast._kernel._kernel_blocks import TiledBlocks, every_row
from svmfast._kernel._kernel_matrix import Mixture, Operand
from svmfast._kernel._kernels import as_linear
from svmfast._kernel._tiling import MAX_SINGLE_ROUNDOFF, Tiling
from svmfast._model._combine import RowByRow, weigh_values
from svmfast._model._linear import linear_outputs
from svmfast._model._model import Model
from svmfast._model._plain_weights import plain_decision
from svmfast._parallel._context import Context
from svmfast._parallel._lazy import cached_property
from svmfast._parallel._threads import let_signals_in, threads_for_pass
from svmfast._types import Floats, Table

# Costs are in float64 multiply-adds of a tile, of which a core does about 2e10 a second.
_ENTRY_COST = 16  # the kernel's formula
_ROW_BY_ROW_FACTOR = 6  # it reads each vector again for each sample, and adds across the lanes
_TILES_COST = 3e6  # setting tiles up for one call
_LANES = 32  # a tile computes so many samples whether they are there or not
# Making w counts for this share of its cost, since a model usually predicts more than once.
_W_SHARE = 0.25
# float32 halves the cost of tiles. Rounding the vectors first costs about this many samples.
_ROUNDING_ROWS = 64
# Margins are about 1 wide. With a larger bound, so many rows need float64 that float32 is lost.
_MAX_FLOAT32_ERROR = 0.25
# The Gaussian's own bound is five to ten times tighter at the usual gamma, for a tenth more time.
_TIGHTEN_ERROR = 0.05
_MAX_TIGHTENED_ERROR = 5 * _MAX_FLOAT32_ERROR
# Ordering a sample in space costs about a thousand entries, and boxes need many samples.
_LEAST_NEAR_SIDE = 2048
# Up to this many numbers in its vectors, a linear model costs nanoseconds a row either way.
# scikit-learn's tests want such a model's values == those of its precomputed kernel.
_TINY_MODEL = 32


class Estimate(NamedTuple):
    """Values that are off by at most their sample's error times their output's."""

    values: Floats
    sample_error: Floats
    output_error: Floats


def row_length(samples: Samples) -> float:
    """A stored entry of a sparse row costs about two of a dense one."""
    return len(samples.values) / max(len(samples), 1) * (1 if samples.columns is None else 2)


class Sum(abc.ABC):
    """coef @ K(vectors, X), for a batch X that is a Table. Tables are made on first use."""

    @abc.abstractmethod
    def __call__(self, X: Table, context: Context) -> Floats:
        """Outputs x samples, in float64."""

    def estimate(self, X: Table, context: Context) -> Estimate | None:
        """The same from float32, where that pays."""
        return None

    def row_costs(self, X: Table) -> tuple[float, float]:
        """For a row of X: the numbers that it takes in memory, and the scalar operations that it
        takes where Ctrl-C cannot come in."""
        return X.size / X.shape[0], 0


def sum_of(model: Model, n_features: int, context: Context) -> Sum:
    """For samples of `n_features` columns. Vectors count as 0 in the columns that they lack."""
    if model.vectors is None:
        if model.support is None:
            return FeatureSum(model)
        return PrecomputedSum(model, n_features)
    table = model.vectors
    if n_features > table.shape[1]:
        table = widened(table, n_features)
    vectors = to_samples(table, context.n_threads)
    if model.kernel.kind.linear:
        return LinearSum(model, vectors, context)
    if model.kernel.kind.unit_rows:
        return CosineSum(model, vectors, context)
    return KernelSum(model, vectors, context)


class SparseWeightsSum(Sum):
    """X @ weights.T for sparse weights. `like` tells of any renumbering of their columns."""

    def __init__(self, weights: Table, like: Samples | None = None) -> None:
        by_feature = sp.csr_array(weights.T)
        self._n_outputs = weights.shape[0]
        self._weights = as_stored(by_feature)
        self._weights.columns = by_feature.indices.astype(np.int32)
        if like is None or like.used is None:
            like = Samples(np.empty(0), np.zeros(1, np.int64), None, weights.shape[1])
        self._like = like

    def __call__(self, X: Table, context: Context) -> Floats:
        n_threads = context.n_threads
        if self._like.used is not None:
            samples = to_samples(X, n_threads, self._like)
        else:
            samples = as_stored(X)
            if samples.columns is not None:
                samples = renumbered(samples, self._like)
        n_threads = threads_for_pass(X.size * self._n_outputs, n_threads)
        return _rows.project(samples, self._weights, self._n_outputs, n_threads)


class FeatureSum(Sum):
    """For a model whose `coef` is w."""

    def __init__(self, model: Model) -> None:
        self._model = model._replace(intercept=np.zeros(len(model.intercept)))

    def __call__(self, X: Table, context: Context) -> Floats:
        if self._model.has_plain_weights():
            return plain_decision(self._model, X, context.n_threads).T
        features = polynomial_features(self._model.kernel, X)  # which may overflow
        model = self._model
        return linear_outputs(features, model.coef, model.intercept, context.n_threads)[0].T

    def row_costs(self, X: Table) -> tuple[float, float]:
        return self._model.coef.shape[1], 0


class PrecomputedSum(Sum):
    """For a precomputed kernel, whose samples are their kernel values. It checks that dense ones
    are finite."""

    def __init__(self, model: Model, width: int) -> None:
        assert model.support is not None
        self._model = model
        self._support = model.support
        self._width = width
        self._rows = RowByRow(model.support, None, model.coef, model.n_support)

    @cached_property
    def _mixture(self) -> Mixture:
        return Mixture(np.ascontiguousarray(self._model.coef), self._model.n_support)

    @cached_property
    def _sparse(self) -> SparseWeightsSum:  # as a data file of LIBSVM's is
        coef = self._model.by_output()
        parts = coef.data, self._support[coef.indices], coef.indptr
        return SparseWeightsSum(sp.csr_array(parts, (coef.shape[0], self._width)))

    def row_costs(self, X: Table) -> tuple[float, float]:
        return X.size / X.shape[0], self._model.coef.size

    def __call__(self, X: Table, context: Context) -> Floats:
        if not isinstance(X, np.ndarray):
            return self._sparse(X, context)
        n_threads = context.n_threads
        n_rows = len(X)
        n_terms = self._model.coef.size
        in_tiles = _TILES_COST + max(n_rows, _LANES) * (_ENTRY_COST * self._width + n_terms)
        if _ROW_BY_ROW_FACTOR * n_rows * n_terms <= in_tiles:
            return self._rows.sums(as_stored(X), n_threads)
        require_finite(X, "X", n_threads)
        matrix = ColumnMatrix(X, n_threads, context.poll)
        return matrix.products(every_row(n_rows), self._support.astype(np.int32), self._mixture)


class KernelSum(Sum):
    """coef @ K(vectors, X), with each kernel value computed once for all outputs.

    Without `weighed`, the outputs are the kernel values. Each table is made on first use.
    """

    def __init__(
        self, model: Model, vectors: Samples, context: Context, weighed: bool = True
    ) -> None:
        self._model = model
        self._vectors = vectors
        self._n_threads = context.n_threads
        self._coef = model.coef if weighed else None
        self._cost = len(vectors) * (row_length(vectors) + _ENTRY_COST + weighed * len(model.coef))

    @cached_property
    def _tiling(self) -> Tiling:
        return Tiling(self._model.kernel, self._vectors, self._n_threads)

    @cached_property
    def _row_by_row(self) -> RowByRow | None:
        formula = None if self._model.kernel.kind.linear else self._tiling.formula
        if formula and formula[2] and self._vectors.columns is not None:
            return None  # only tiles take differences of sparse rows
        return RowByRow(self._vectors, formula, self._coef, self._model.n_support)

    @cached_property
    def _mixture(self) -> Mixture:
        return Mixture(np.ascontiguousarray(self._model.coef), self._model.n_support)

    @cached_property
    def _output_error(self) -> Floats | None:
        """Each output's share of the bound on float32's error, if float32 can hold the model."""
        float32 = self._tiling.float32
        sizes = np.abs(self._model.coef)
        if float32 is None or not 1e-12 < sizes.max(initial=0) < 1e12:
            return None
        return weigh_values(sizes, self._model.n_support, float32.roundoff)

    def costs(self, n_rows: int) -> tuple[float, float]:
        """Row by row, and in tiles, which first have to pack the samples."""
        packing = _LANES * row_length(self._vectors) * n_rows
        tiles = _TILES_COST + packing + max(n_rows, _LANES) * self._cost
        return _ROW_BY_ROW_FACTOR * n_rows * self._cost, tiles

    def row_costs(self, X: Table) -> tuple[float, float]:
        if self._vectors.columns is None:  # sparse samples are made dense
            return X.shape[1], 0
        return X.size / X.shape[0], 0

    def __call__(self, X: Table, context: Context, row_by_row: bool = False) -> Floats:
        n_threads = context.n_threads
        samples = to_samples(X, n_threads, self._vectors)
        by_rows, in_tiles = self.costs(len(samples))
        if (row_by_row or by_rows <= in_tiles) and self._row_by_row is not None:
            self._model.kernel.kind.check(self._model.kernel, samples)
            return self._row_by_row.sums(samples, n_threads)
        targets = self._tiling.operand(samples, False, n_threads)
        near = self._neighbours(samples)
        if near is not None and self._skips(near, False):
            return self._among(near, targets, n_threads)[0]
        return self._in_tiles(targets, n_threads)

    def estimate(self, X: Table, context: Context) -> Estimate | None:
        n_threads = context.n_threads
        n_rows = X.shape[0]
        if n_rows < _ROUNDING_ROWS or n_rows * self._cost < 2 * _TILES_COST:
            return None
        if self._output_error is None or self._tiling.float32 is None:
            return None
        error = self._output_error.mean() * self._tiling.float32.roundoff.mean()
        samples = to_samples(X, n_threads, self._vectors)
        near = self._neighbours(samples)
        tighter = len(self._model.coef) == 1 and _TIGHTEN_ERROR < error < _MAX_TIGHTENED_ERROR
        if near is not None and not (tighter or self._skips(near, True)):
            near = None
        if near is None and not error < _MAX_FLOAT32_ERROR:
            return None
        targets = self._tiling.operand(samples, True, n_threads)
        trusted = targets.roundoff <= MAX_SINGLE_ROUNDOFF  # the others are too far out
        if near is None:
            values = self._in_tiles(targets, n_threads)
            error = targets.roundoff
            return Estimate(values, np.where(trusted, error, np.nan), self._output_error)
        values, errors = self._among(near, targets, n_threads)
        return Estimate(values, np.where(trusted, errors.max(axis=0), np.nan), np.ones(len(values)))

    def _neighbours(self, samples: Samples) -> Neighbours | None:
        """For a product that is large enough to gain from the Gaussian's bounds."""
        large = min(len(samples), len(self._vectors)) >= _LEAST_NEAR_SIDE
        if large and self._model.kernel.kind.gaussian and self._coef is not None:
            return Neighbours(self._tiling, samples, self._vectors)
        return None

    def _skips(self, near: Neighbours, float32: bool) -> bool:
        """Each output then computes its own entries."""
        return near.near_share(float32) * len(self._model.coef) <= MAX_NEAR_SHARE

    def _among(self, near: Neighbours, targets: Operand, n_threads: int) -> tuple[Floats, Floats]:
        """The values, and bounds on their errors."""
        matrix = near.matrix(targets, n_threads, let_signals_in)
        rows = every_row(len(targets.terms))
        coef = self._model.by_output()
        products = [
            matrix.bounded_product(rows, coef.indices[a:b].astype(np.int32), coef.data[a:b])
            for a, b in itertools.pairwise(coef.indptr)
        ]
        values, errors = zip(*products, strict=True)
        return np.array(values), np.array(errors)

    def _in_tiles(self, targets: Operand, n_threads: int) -> Floats:
        rows = every_row(len(targets.roundoff))
        sources = every_row(len(self._vectors))
        blocks = TiledBlocks(self._tiling, targets, n_threads)
        if self._coef is None:
            return blocks.transposed_block(rows, sources)
        if len(self._coef) > 1:
            return blocks.mix(rows, sources, self._mixture)
        return blocks.product(rows, sources, self._coef.T).T


class LinearSum(Sum):
    """Through w, or through the dot products with the vectors, whichever costs less. With many
    classes there are far more pairs than vectors, and w would not fit in memory."""

    def __init__(self, model: Model, vectors: Samples, context: Context) -> None:
        self._model = model
        self._context = context
        self._vectors = model.centred(vectors, context.n_threads)
        self._through_dots = KernelSum(model, self._vectors, context)
        self._is_tiny = len(vectors) * vectors.width <= _TINY_MODEL and self._vectors is vectors
        n_outputs = len(model.intercept)
        length = row_length(vectors)
        self._making_cost = np.inf  # of w
        self._row_cost = n_outputs * float(vectors.width)  # of a sample's product with w
        if n_outputs <= len(vectors):
            self._making_cost = _ROW_BY_ROW_FACTOR * length * np.count_nonzero(model.coef)
            if vectors.columns is not None:  # a sparse sample meets a column of w at a time
                self._row_cost = _ROW_BY_ROW_FACTOR * n_outputs * length

    @cached_property
    def _through_w(self) -> Sum:
        w = self._model.weighted_sum(self._vectors, self._context.n_threads)
        if isinstance(w, np.ndarray):
            return KernelSum(self._model, as_stored(w), self._context, weighed=False)
        return SparseWeightsSum(w, self._vectors)

    def row_costs(self, X: Table) -> tuple[float, float]:
        n_numbers, _ = self._through_dots.row_costs(X)
        if self._vectors.columns is None:
            return n_numbers, 0
        return n_numbers, n_numbers * len(self._model.intercept)

    def __call__(self, X: Table, context: Context) -> Floats:
        if self._is_tiny:
            return self._through_dots(X, context, row_by_row=True)
        n_rows = X.shape[0]
        w_cost = _W_SHARE * self._making_cost + n_rows * self._row_cost
        if w_cost < min(self._through_dots.costs(n_rows)):
            return self._through_w(X, context)
        return self._through_dots(X, context)


class CosineSum(LinearSum):
    """The linear kernel, of vectors and samples at length 1."""

    def __init__(self, model: Model, vectors: Samples, context: Context) -> None:
        kernel, unit_vectors = as_linear(model.kernel, vectors, context.n_threads)
        super().__init__(model._replace(kernel=kernel), unit_vectors, context)

    def __call__(self, X: Table, context: Context) -> Floats:
        return super().__call__(as_stored(X).unit_rows(context.n_threads).table(), context)
