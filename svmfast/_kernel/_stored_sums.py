"""The sums over features of wide samples, computed once for all the fits of a job."""

import threading

from svmfast._data._samples import Samples
from svmfast._kernel._formula_reader import FormulaReader
from svmfast._kernel._gamma import reciprocal
from svmfast._kernel._kernels import Kernel, ScaledFormula
from svmfast._kernel._operator import FormulaOperator
from svmfast._kernel._precomputed import PrecomputedReader
from svmfast._kernel._reader import KernelReader
from svmfast._kernel._sums_reader import ENTRY_COST, SumsReader, all_entries, all_sums
from svmfast._parallel._context import Context
from svmfast._types import Floats

# A fit reads about this many rows of K for its blocks and its certificate, and this share of all
# rows for its support vectors.
_FIXED_ROWS = 512
_SUPPORT_SHARE = 0.25
_SHARE_OF_CACHE = 0.8  # the rest is for the solvers' blocks


class StoredSums:
    """Gives K for any gamma, from stored sums if that pays over `n_fits` fits.

    If they all have one kernel, its entries are stored instead, which are quicker to read. Either
    is made on first use, with the threads of `context`. Several threads may use an instance.
    """

    def __init__(
        self, samples: Samples, n_fits: int, context: Context, has_one_kernel: bool = False
    ) -> None:
        self._samples = samples
        self._n_fits = n_fits
        self._context = context
        self._has_one_kernel = has_one_kernel
        self._lock = threading.Lock()
        self._formula: ScaledFormula | None = None  # that the matrix was made for
        self._matrix: Floats | None = None

    def operator(self, kernel: Kernel, context: Context) -> "StoredOperator":
        with self._lock:
            if self._formula is None:
                self._store(kernel)
        assert self._formula is not None
        n_bytes = 0 if self._matrix is None else self._matrix.nbytes
        context = context._replace(cache_bytes=context.cache_bytes - n_bytes)
        K = StoredOperator(kernel, self._samples, self._samples, context)
        if self._has_one_kernel:
            K.entries = self._matrix if kernel == self._formula.kernel else None
        elif K.columns.formula().by_distances == self._formula.by_distances:
            K.sums = self._matrix
        return K

    def _store(self, kernel: Kernel) -> None:
        """Sums are of the kind that the usual gamma takes, whichever fit comes first."""
        samples = self._samples
        if not self._has_one_kernel:
            variance = samples.sizes(self._context.n_threads).variance
            kernel = Kernel(kernel.name, reciprocal(samples.n_features * variance), 1)
        K = FormulaOperator(kernel, samples, samples, self._context)
        reader = K.formula_reader()
        if self._pays(reader.entry_cost):
            self._matrix = (all_entries if self._has_one_kernel else all_sums)(reader, len(samples))
        self._formula = K.columns.formula()

    def _pays(self, entry_cost: float) -> bool:
        """Work is counted for each sample. A fit by itself computes half of K in float64, or the
        rows that it needs in float32, which is half as dear."""
        n = len(self._samples)
        if 8 * n * n > _SHARE_OF_CACHE * self._context.cache_bytes:
            return False
        n_read = min(n, _FIXED_ROWS + _SUPPORT_SHARE * n)
        by_itself = n_read * entry_cost / 2
        return n * entry_cost / 2 + self._n_fits * n_read * ENTRY_COST < self._n_fits * by_itself


class StoredOperator(FormulaOperator):
    """With neither matrix, it is its base class."""

    sums: Floats | None = None
    entries: Floats | None = None

    @property
    def is_stored(self) -> bool:
        return self.sums is not None or self.entries is not None

    def reader(self) -> KernelReader:
        if self.entries is None:
            return super().reader()
        roundoff = self.columns.float64.roundoff
        return PrecomputedReader(self.entries, roundoff, self.context.n_threads, self.context.poll)

    def float32_reader(self) -> KernelReader | None:
        return None if self.is_stored else super().float32_reader()

    def formula_reader(self, float32: bool = False, transposed: bool = False) -> FormulaReader:
        if self.sums is None or float32:
            return super().formula_reader(float32, transposed)
        formula = self.columns.formula()
        n_threads = self.context.n_threads
        return SumsReader(formula, self.columns.float64, self.sums, n_threads, self.context.poll)
