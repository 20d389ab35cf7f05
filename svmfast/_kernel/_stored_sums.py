"""The sums over features of wide samples, computed once for all the fits of a job."""

import threading

from svmfast._data._samples import Samples
from svmfast._kernel._formula_reader import FormulaReader
from svmfast._kernel._kernels import Kernel
from svmfast._kernel._operator import FormulaOperator
from svmfast._kernel._sums_reader import ENTRY_COST, SumsReader, all_sums
from svmfast._parallel._context import Context
from svmfast._types import Floats

# A fit reads about this many rows of K for its blocks and its certificate, and this share of all
# rows for its support vectors.
_FIXED_ROWS = 512
_SUPPORT_SHARE = 0.25
_SHARE_OF_CACHE = 0.8  # the rest is for the solvers' blocks


class StoredSums:
    """Gives K for any gamma, from stored sums if that pays over `n_fits` fits. They are made on
    first use, with the threads of `context`. Several threads may use an instance at once."""

    def __init__(self, samples: Samples, n_fits: int, context: Context) -> None:
        self._samples = samples
        self._n_fits = n_fits
        self._context = context
        self._lock = threading.Lock()
        self._by_distances: bool | None = None  # of the first kernel, which settles the sums
        self._sums: Floats | None = None

    @property
    def n_bytes(self) -> int:
        return 0 if self._sums is None else self._sums.nbytes

    def settle(self, kernel: Kernel) -> None:
        """Decide whether to store the sums, and compute them, unless that has been done."""
        with self._lock:
            if self._by_distances is None:
                K = FormulaOperator(kernel, self._samples, self._samples, self._context)
                reader = K.formula_reader()
                if self._pays(reader.entry_cost):
                    self._sums = all_sums(reader, len(self._samples))
                self._by_distances = K.columns.formula().by_distances

    def operator(self, kernel: Kernel, context: Context) -> FormulaOperator:
        self.settle(kernel)
        context = context._replace(cache_bytes=context.cache_bytes - self.n_bytes)
        K = _SumsOperator(kernel, self._samples, self._samples, context)
        if K.columns.formula().by_distances == self._by_distances:
            K.sums = self._sums
        return K

    def _pays(self, entry_cost: float) -> bool:
        """Work is counted for each sample. A fit by itself computes half of K in float64, or the
        rows that it needs in float32, which is half as dear."""
        n = len(self._samples)
        if 8 * n * n > _SHARE_OF_CACHE * self._context.cache_bytes:
            return False
        n_read = min(n, _FIXED_ROWS + _SUPPORT_SHARE * n)
        by_itself = n_read * entry_cost / 2
        return n * entry_cost / 2 + self._n_fits * n_read * ENTRY_COST < self._n_fits * by_itself


class _SumsOperator(FormulaOperator):
    """Without `sums` it is its base class."""

    sums: Floats | None = None

    def formula_reader(self, float32: bool = False, transposed: bool = False) -> FormulaReader:
        if self.sums is None or float32:
            return super().formula_reader(float32, transposed)
        formula = self.columns.formula()
        n_threads = self.context.n_threads
        return SumsReader(formula, self.columns.float64, self.sums, n_threads, self.context.poll)

    def float32_reader(self) -> FormulaReader | None:
        return super().float32_reader() if self.sums is None else None  # type: ignore[return-value]
