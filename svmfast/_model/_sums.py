"""The routes to a Model's outputs less their intercepts, and the choice among them by cost."""

import abc
from typing import NamedTuple

import numpy as np

from svmfast._data import _sparse as sp
from svmfast._data._check import require_finite
from svmfast._data._samples import Samples, as_stored, renumbered, to_samples
from svmfast._data._table import widened
from svmfast._kernel._columns import ColumnReader
from svmfast._kernel._features import polynomial_features
from svmfast._kernel._formula_reader import SparseWeights
from svmfast._kernel._gaussian import MAX_NEAR_SHARE
from svmfast._kernel._kernels import as_linear
from svmfast._kernel._operator import FormulaOperator, every_row
from svmfast._kernel._preparation import MAX_FLOAT32_ROUNDOFF
from svmfast._model._combine import RowByRow, weigh_values
from svmfast._model._linear import linear_outputs, project
from svmfast._model._model import Model
from svmfast._model._plain_weights import plain_decision
from svmfast._parallel._context import Context
from svmfast._parallel._lazy import cached_property
from svmfast._parallel._threads import threads_for_pass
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
_LEAST_NEAR_ROWS = 2048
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
    n_stored = len(samples.values) / max(len(samples), 1)
    return n_stored if samples.columns is None else 2 * n_stored


class Sum(abc.ABC):
    """coef @ K(vectors, X), for a batch X that is a Table. Derived arrays are made on first use."""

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


class SparseProjection(Sum):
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
        return project(samples, self._weights, self._n_outputs, n_threads)


class FeatureSum(Sum):
    """For a model whose `coef` is w."""

    def __init__(self, model: Model) -> None:
        self._model = model._replace(intercept=np.zeros(len(model.intercept)))

    def __call__(self, X: Table, context: Context) -> Floats:
        model = self._model
        if model.has_plain_weights():
            return plain_decision(X, model.coef, model.intercept, context.n_threads).T
        features = polynomial_features(model.kernel, X)  # an overflow shows in the outputs
        outputs, _ = linear_outputs(features, model.coef, model.intercept, context.n_threads)
        return outputs.T

    def row_costs(self, X: Table) -> tuple[float, float]:
        return self._model.coef.shape[1], 0


class PrecomputedSum(Sum):
    """The samples are their kernel values. It checks that dense ones are finite."""

    def __init__(self, model: Model, n_features: int) -> None:
        assert model.support is not None
        self._model = model
        self._support = model.support
        self._n_features = n_features
        self._row_by_row = RowByRow(model.support, model.coef, model.n_support)

    @cached_property
    def _weights(self) -> SparseWeights:
        return SparseWeights(np.ascontiguousarray(self._model.coef), self._model.n_support)

    @cached_property
    def _on_sparse_rows(self) -> Sum:  # as a data file of LIBSVM's has
        coef = self._model.by_output()
        parts = coef.data, self._support[coef.indices], coef.indptr
        return SparseProjection(sp.csr_array(parts, (coef.shape[0], self._n_features)))

    def row_costs(self, X: Table) -> tuple[float, float]:
        return X.size / X.shape[0], self._model.coef.size

    def __call__(self, X: Table, context: Context) -> Floats:
        if not isinstance(X, np.ndarray):
            return self._on_sparse_rows(X, context)
        n_rows = len(X)
        n_terms = self._model.coef.size
        in_tiles = _TILES_COST + max(n_rows, _LANES) * (_ENTRY_COST * self._n_features + n_terms)
        if _ROW_BY_ROW_FACTOR * n_rows * n_terms <= in_tiles:
            return self._row_by_row.sums(as_stored(X), context.n_threads)
        require_finite(X, "X", context.n_threads)
        reader = ColumnReader(X, context.n_threads, context.poll)
        columns = self._support.astype(np.int32)
        return reader.weighted_sums(every_row(n_rows), columns, self._weights)


class KernelSum(Sum):
    """A few samples go row by row, and many in tiles. Either way, each kernel value is computed
    once for all outputs. A large Gaussian sum may skip the vectors that are far from a sample.

    Without `weighted`, the outputs are the kernel values themselves.
    """

    def __init__(
        self, model: Model, vectors: Samples, context: Context, weighted: bool = True
    ) -> None:
        self._model = model
        self._kind = model.kernel.kind
        self._vectors = vectors
        self._context = context
        self._coef = model.coef if weighted else None
        length = row_length(vectors)
        n_weights = len(model.coef) if weighted else 0
        self._row_cost = len(vectors) * (length + _ENTRY_COST + n_weights)
        self._packing_cost = _LANES * length  # of a sample, for tiles

    @cached_property
    def _K(self) -> FormulaOperator:
        """Of the vectors with themselves. Its columns are prepared once, for all batches."""
        return FormulaOperator(self._model.kernel, self._vectors, self._vectors, self._context)

    @cached_property
    def _row_by_row(self) -> RowByRow | None:
        n_support = self._model.n_support
        if self._kind.linear:
            return RowByRow(self._vectors, self._coef, n_support)
        columns = self._K.columns
        formula = columns.formula()
        if formula.by_distances and self._vectors.columns is not None:
            return None  # only tiles take differences of sparse rows
        return RowByRow(self._vectors, self._coef, n_support, formula, columns.float64.terms)

    @cached_property
    def _weights(self) -> SparseWeights:
        return SparseWeights(np.ascontiguousarray(self._model.coef), self._model.n_support)

    @cached_property
    def _output_error(self) -> Floats | None:
        """Each output's share of the bound on float32's error, if float32 can hold the model."""
        vectors = self._K.columns.float32
        sizes = np.abs(self._model.coef)
        if vectors is None or not 1e-12 < sizes.max(initial=0) < 1e12:
            return None
        return weigh_values(sizes, self._model.n_support, vectors.roundoff)

    def costs(self, n_rows: int) -> tuple[float, float]:
        """Row by row, and in tiles."""
        in_tiles = _TILES_COST + n_rows * self._packing_cost + max(n_rows, _LANES) * self._row_cost
        return _ROW_BY_ROW_FACTOR * n_rows * self._row_cost, in_tiles

    def row_costs(self, X: Table) -> tuple[float, float]:
        if self._vectors.columns is None:  # sparse samples are made dense
            return X.shape[1], 0
        return X.size / X.shape[0], 0

    def __call__(self, X: Table, context: Context, row_by_row: bool = False) -> Floats:
        samples = to_samples(X, context.n_threads, self._vectors)
        by_rows, in_tiles = self.costs(X.shape[0])
        if (row_by_row or by_rows <= in_tiles) and self._row_by_row is not None:
            self._kind.check(self._model.kernel, samples)
            return self._row_by_row.sums(samples, context.n_threads)
        K = self._K.with_rows(samples, context)
        if self._suits_gaussian_bounds(K) and self._skipping_pays(K, float32=False):
            return self._with_gaussian_bounds(K, float32=False)[0]
        return self._in_tiles(K, float32=False)

    def estimate(self, X: Table, context: Context) -> Estimate | None:
        n_rows = X.shape[0]
        if n_rows < _ROUNDING_ROWS or n_rows * self._row_cost < 2 * _TILES_COST:
            return None
        vectors = self._K.columns.float32
        if vectors is None or self._output_error is None:
            return None
        usual_error = self._output_error.mean() * vectors.roundoff.mean()
        K = self._K.with_rows(to_samples(X, context.n_threads, self._vectors), context)
        tighten = len(self._model.coef) == 1 and _TIGHTEN_ERROR < usual_error < _MAX_TIGHTENED_ERROR
        if self._suits_gaussian_bounds(K) and (tighten or self._skipping_pays(K, float32=True)):
            values, errors = self._with_gaussian_bounds(K, float32=True)
            sample_error = errors.max(axis=0)
            output_error = np.ones(len(values))
        elif usual_error < _MAX_FLOAT32_ERROR:
            values = self._in_tiles(K, float32=True)
            sample_error = K.prepared_rows(float32=True).roundoff
            output_error = self._output_error
        else:
            return None
        bounded = K.prepared_rows(float32=True).roundoff <= MAX_FLOAT32_ROUNDOFF  # not too far out
        return Estimate(values, np.where(bounded, sample_error, np.nan), output_error)

    def _suits_gaussian_bounds(self, K: FormulaOperator) -> bool:
        return self._kind.gaussian and min(K.shape) >= _LEAST_NEAR_ROWS

    def _skipping_pays(self, K: FormulaOperator, float32: bool) -> bool:
        """Each output then computes its own entries."""
        return K.near_share(float32) * len(self._model.coef) <= MAX_NEAR_SHARE

    def _with_gaussian_bounds(self, K: FormulaOperator, float32: bool) -> tuple[Floats, Floats]:
        """The values, and bounds on their errors."""
        reader = K.gaussian_reader(float32)
        rows = every_row(K.shape[0])
        outputs, vectors, weights = self._model.terms()
        order = np.argsort(outputs, kind="stable")
        values = np.empty((len(self._model.intercept), len(rows)))
        errors = np.empty_like(values)
        starts = np.searchsorted(outputs[order], np.arange(1, len(values)))
        for output, own in enumerate(np.split(order, starts)):
            columns = vectors[own].astype(np.int32)
            values[output], errors[output] = reader.bounded_product(rows, columns, weights[own])
        return values, errors

    def _in_tiles(self, K: FormulaOperator, float32: bool) -> Floats:
        reader = K.formula_reader(float32)
        rows = every_row(K.shape[0])
        columns = every_row(K.shape[1])
        if self._coef is None:
            return reader.transposed_block(rows, columns)
        if len(self._coef) > 1:
            return reader.weighted_sums(rows, columns, self._weights)
        return reader.product(rows, columns, np.ascontiguousarray(self._coef[0]))[None]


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
            return KernelSum(self._model, as_stored(w), self._context, weighted=False)
        return SparseProjection(w, self._vectors)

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
