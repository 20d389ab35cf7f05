"""The samples that all the fits of a job take their rows from, and K on all of them."""

import numpy as np

from svmfast._data import _rows
from svmfast._data._samples import Samples, as_stored, to_samples
from svmfast._dual._formulations import Parameters, Targets
from svmfast._dual._scaled_linear import ScaledLinear, suits
from svmfast._dual._training_set import Centre, TrainingSet, simplified
from svmfast._kernel._gamma import choose_kernel, follows_distances, reciprocal
from svmfast._kernel._kernels import Kernel
from svmfast._kernel._operator import KernelOperator
from svmfast._kernel._stored_sums import StoredSums
from svmfast._parallel._context import Context
from svmfast._parallel._lazy import cached_property
from svmfast._parallel._pieces import spaced
from svmfast._parallel._threads import threads_for_pass
from svmfast._types import Floats, Indices, Table

_FAR = 1e3  # times a column's range
_SAMPLE_ROWS = 256


class SharedSamples:
    """X holds the samples, or is their kernel matrix if the user computes it.

    Nothing that depends on a fit's rows is shared: gamma="scale" is settled on those alone. Several
    threads may use an instance at once.
    """

    def __init__(
        self,
        X: Table | KernelOperator,
        kernel_name: str,
        n_fits: int,
        context: Context,
        has_one_kernel: bool = False,
    ) -> None:
        self.table = None if isinstance(X, KernelOperator) else X
        self.n_rows: int = X.shape[0]
        self.n_columns: int = X.shape[1]
        self._X = X
        self._kernel_name = kernel_name
        self._n_fits = n_fits
        self._has_one_kernel = has_one_kernel
        self._context = context
        self._last: tuple[Kernel, KernelOperator] | None = None

    def kernel(self, parameters: Parameters, rows: Indices) -> Kernel:
        """That of a fit on these rows, none of which has weight 0."""
        (gamma,) = self.gammas(parameters, [rows]).tolist()
        return Kernel(parameters.kernel, gamma, parameters.degree, parameters.coef0)

    def gammas(self, parameters: Parameters, parts: list[Indices]) -> Floats:
        """For a fit on each of these lists of rows."""
        name = parameters.kernel
        if self.table is None:
            return np.zeros(len(parts))
        if parameters.gamma != "scale":
            kernel = choose_kernel(name, parameters.gamma, 0, 0, self._as_stored, 1)
            return np.full(len(parts), kernel.gamma)
        if follows_distances(name):
            tables = (to_samples(self.table[rows], 1) for rows in parts)
            return np.array([choose_kernel(name, "scale", 0, 0, each, 1).gamma for each in tables])
        means, variances = self._moments
        pooled = (_rows.pooled_variance(means, variances, rows) for rows in parts)
        return np.array([reciprocal(self.n_columns * variance) for variance in pooled])

    def operator(self, kernel: Kernel, context: Context) -> KernelOperator:
        """K on all the rows. A linear one may be that of rows which `centre` has moved."""
        if isinstance(self._X, KernelOperator):
            return self._X.using(context)
        kernel = self._simplest(kernel)
        last = self._last
        if last is None or last[0] != kernel:
            last = kernel, self._prepared[0].operator(kernel, context)
            self._last = last
        K = last[1]
        return K.using(context._replace(cache_bytes=K.context.cache_bytes))

    def stores_sums(self, parameters: Parameters) -> bool:
        """Whether K's entries are looked up, and are those of the rows as they are."""
        stored, centre = self._prepared
        kernel = self._simplest(self.kernel(parameters, np.arange(self.n_rows)))
        return stored.operator(kernel, self._context).is_stored and centre is None

    def training_set(
        self, rows: Indices, targets: Targets, parameters: Parameters, context: Context
    ) -> TrainingSet:
        """For a fit on these distinct rows, with their targets. The others get weight 0."""
        kernel = self.kernel(parameters, rows[targets.weights > 0])
        y = None if targets.y is None else self._on_all_rows(targets.y, rows)
        weights = self._on_all_rows(targets.weights, rows)
        sample_weights = self._on_all_rows(targets.sample_weights, rows)
        targets = Targets(y, weights, sample_weights, targets.n_classes)
        K = self.operator(kernel, context)
        centre = None if self.table is None else self._prepared[1]
        return TrainingSet(self.table, targets, kernel, K, self._X.shape, None, centre)

    @cached_property
    def dense(self) -> Floats | None:
        """The samples as an array, unless that would take much of the cache."""
        table = self.table
        if table is None or isinstance(table, np.ndarray):
            return table
        if 8 * table.shape[0] * table.shape[1] > self._context.cache_bytes / 4:
            return None
        dense: Floats = table.toarray()
        return dense

    @cached_property
    def is_far(self) -> bool:
        """Whether a dense column lies so far out that a scaled copy would lose digits of its
        spread. One that is constant is measured against the others."""
        assert self.dense is not None
        some = spaced(self.dense, _SAMPLE_ROWS)
        with np.errstate(over="ignore"):
            spreads = np.ptp(some, axis=0)
            spreads[spreads == 0] = spreads.max()
            return bool((np.abs(some[0]) > _FAR * spreads).any())

    @cached_property
    def scaled_linear(self) -> ScaledLinear | None:
        """For a linear kernel behind a scaler, where that way pays."""
        if self.dense is None or not suits(self.n_rows, self.n_columns, self._context):
            return None
        return ScaledLinear(self.dense)

    @staticmethod
    def _simplest(kernel: Kernel) -> Kernel:
        if kernel.kind.linear or kernel.kind.unit_rows:
            return Kernel("linear")
        return kernel if "gamma" in kernel.kind.parameters else kernel._replace(gamma=0.0)

    def _on_all_rows(self, values: Floats, rows: Indices) -> Floats:
        spread = np.zeros(self.n_rows, values.dtype)
        spread[rows] = values
        return spread

    @cached_property
    def _as_stored(self) -> Samples:
        return as_stored(self._X)

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        samples = self._as_stored
        n_threads = threads_for_pass(len(samples.values), self._context.n_threads)
        return _rows.moments(samples.values, samples.starts, samples.n_features, n_threads)

    @cached_property
    def _prepared(self) -> tuple[StoredSums, Centre | None]:
        n_threads = self._context.n_threads
        samples = to_samples(self._X, n_threads)
        _, samples, centre = simplified(Kernel(self._kernel_name), samples, n_threads)
        return StoredSums(samples, self._n_fits, self._context, self._has_one_kernel), centre
