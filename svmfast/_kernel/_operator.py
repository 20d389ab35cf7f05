"""K[i, j] = k(A[i], B[j]): by formula, as a matrix, or by a function."""

import abc
import threading
from typing import Any, Self

import numpy as np

from svmfast._data._samples import Samples, to_samples
from svmfast._kernel._formula_reader import FormulaReader, PreparedSamples
from svmfast._kernel._gaussian import Proximity, gaussian_reader
from svmfast._kernel._gaussian_reader import GaussianReader
from svmfast._kernel._kernels import Kernel, unit_roundoff
from svmfast._kernel._precomputed import PrecomputedReader
from svmfast._kernel._preparation import PreparedColumns
from svmfast._kernel._reader import KernelReader
from svmfast._parallel._blas import serial_blas
from svmfast._parallel._context import Context
from svmfast._parallel._pieces import BLAS_OPERATIONS, pieces
from svmfast._types import Floats, Indices, Table

# Of the square blocks of a product. One block of 2 MB is still in cache when BLAS reads it.
_BLOCK_LENGTH = 512
# Of the squares along the diagonal. Their entries cost about as much as asking for them does.
_DIAGONAL_LENGTH = 32
# With fewer rows, few gradients are in doubt, and ordering the rows costs what skipping gains.
_LEAST_NEAR_ROWS = 20_000


def every_row(n_rows: int) -> Indices:
    return np.arange(n_rows, dtype=np.int32)


def _is_run(numbers: Indices) -> bool:
    """Whether they are consecutive. A slice is copied many times sooner than indexed entries."""
    return len(numbers) > 0 and bool((numbers[1:] - numbers[:-1] == 1).all())


def stored_alike(X: Table, Y: Table, n_threads: int) -> tuple[Samples, Samples]:
    """Two tables in the storage that suits the longer, so that the shorter is the one to grow."""
    if X is Y:
        A = to_samples(X, n_threads)
        return A, A
    if X.shape[0] > Y.shape[0]:
        A = to_samples(X, n_threads)
        return A, to_samples(Y, n_threads, A)
    B = to_samples(Y, n_threads)
    return to_samples(X, n_threads, B), B


class KernelOperator(abc.ABC):
    """Rows and columns are chosen by int32 arrays. One thread uses an instance at a time."""

    def __init__(self, kernel: Kernel, shape: tuple[int, int], context: Context) -> None:
        self.kernel = kernel
        self.shape = shape
        self.context = context
        self._shared: dict[str, Any] = {}  # what is made on first use, for all copies by `using`
        self._own_readers: dict[bool, FormulaReader] = {}  # which no copy may share

    def using(self, context: Context) -> Self:
        """The same K for another thread or thread count. The two share all that is prepared."""
        other = object.__new__(type(self))  # copy.copy would show in a tiny fit
        other.__dict__.update(self.__dict__)
        other.context = context
        other._own_readers = {}
        return other

    @abc.abstractmethod
    def block(self, rows: Indices, columns: Indices) -> Floats:
        """K[rows][:, columns], as a new C-ordered float64 array."""

    def matmul(self, rows: Indices, columns: Indices, weights: Floats) -> Floats:
        """K[rows][:, columns] @ weights in float64, for a vector or a matrix of weights."""
        if weights.ndim == 1:
            return self._matrix_product(rows, columns, weights[:, None])[:, 0]
        return self._matrix_product(rows, columns, weights)

    def diagonal(self) -> Floats:
        every = every_row(min(self.shape))
        result = np.empty(len(every))
        for part in pieces(len(every), _DIAGONAL_LENGTH):
            result[part] = self.block(every[part], every[part]).diagonal()
        return result

    @abc.abstractmethod
    def reader(self) -> KernelReader:
        """K in float64, for the compiled solver."""

    def float32_reader(self) -> KernelReader | None:
        """The same in float32, if that is quicker and good enough."""
        return None

    def _matrix_product(self, rows: Indices, columns: Indices, weights: Floats) -> Floats:
        n_outputs = weights.shape[1]
        result = np.zeros((len(rows), n_outputs))
        height = _BLOCK_LENGTH
        width = _BLOCK_LENGTH * max(1, _BLOCK_LENGTH // max(len(rows), 1))
        width = min(width, 1 + int(BLAS_OPERATIONS / height / max(n_outputs, 1)))
        for i in range(0, len(rows), height):
            for j in range(0, len(columns), width):
                block = self.block(rows[i : i + height], columns[j : j + width])
                result[i : i + height] += block @ weights[j : j + width]
        return result

    def _roundoff_of_sums(self) -> Floats:
        """A reader's `roundoff`, for a kernel whose entries are taken to be exact."""
        if "roundoff" not in self._shared:
            sizes = np.abs(self.diagonal())
            with np.errstate(over="ignore"):
                units = self.kernel.kind.roundoff(self.kernel, sizes, 0)
            self._shared["roundoff"] = np.sqrt(units * unit_roundoff(float32=False))
        roundoff: Floats = self._shared["roundoff"]
        return roundoff


class FormulaOperator(KernelOperator):
    """A and B are stored alike. For a training matrix they are one object.

    Raises ValueError if they lie outside the kernel's domain, or if an entry could overflow.
    """

    def __init__(self, kernel: Kernel, A: Samples, B: Samples, context: Context) -> None:
        super().__init__(kernel, (len(A), len(B)), context)
        self.A = A
        self.B = B
        self.columns = PreparedColumns(kernel, B, context.n_threads)
        self._proximity = Proximity(kernel, A, B)
        self._skips_far = kernel.kind.gaussian and A is B and self.shape[0] >= _LEAST_NEAR_ROWS
        if A is not B:
            kernel.kind.check(kernel, A)
            self.columns.check_range(A, context.n_threads)

    def without_skipping(self) -> Self:
        """The same K with readers that compute every entry, for many small problems."""
        other = self.using(self.context)
        other._skips_far = False
        return other

    def with_rows(self, A: Samples, context: Context) -> Self:
        """K between other samples, stored like B, and the same columns. Its entries may overflow.

        Any thread may call this at any time.
        """
        self.kernel.kind.check(self.kernel, A)
        other = self.using(context)
        other.A = A
        other.shape = (len(A), len(self.B))
        other._proximity = Proximity(self.kernel, A, self.B)
        other._skips_far = False
        other._shared = {}
        return other

    def block(self, rows: Indices, columns: Indices) -> Floats:
        return self._own_reader(transposed=True).transposed_block(columns, rows)

    def reader(self) -> KernelReader:
        return self.gaussian_reader() if self._skips_far else self.formula_reader()

    def float32_reader(self) -> KernelReader | None:
        if self.A is not self.B or self.columns.float32 is None:
            return None
        if self._skips_far:
            return self.gaussian_reader(float32=True)
        return self.formula_reader(float32=True)

    def prepared_rows(self, float32: bool = False) -> PreparedSamples:
        """A as tiles read it. Here and below, float32 needs `columns.float32` not to be None."""
        if self.A is self.B:
            return self.columns.prepared(float32)
        key = "float32 rows" if float32 else "float64 rows"
        if key not in self._shared:
            self._shared[key] = self.columns.prepare(self.A, float32, self.context.n_threads)
        rows: PreparedSamples = self._shared[key]
        return rows

    def formula_reader(self, float32: bool = False, transposed: bool = False) -> FormulaReader:
        """A new reader of K, or of K.T, that computes every entry."""
        formula = self.columns.formula(float32)
        B = self.columns.prepared(float32)
        A = B if self.A is self.B else self.prepared_rows(float32)
        if transposed:
            A, B = B, A
        return FormulaReader(formula, A, B, self.context.n_threads, self.context.poll)

    def gaussian_reader(self, float32: bool = False) -> GaussianReader:
        """For a Gaussian kernel: a new reader with tighter bounds, which may skip far entries."""
        rows = self.prepared_rows(float32)
        return gaussian_reader(rows, self.columns, self._proximity, self.context)

    def near_share(self, float32: bool = False) -> float:
        """For a Gaussian kernel: about what share of the entries cannot be skipped."""
        return self._proximity.near_share(float32)

    def _own_reader(self, transposed: bool) -> FormulaReader:
        """It is kept, since making one costs more than a small block does."""
        if transposed not in self._own_readers:
            self._own_readers[transposed] = self.formula_reader(transposed=transposed)
        return self._own_readers[transposed]

    def _matrix_product(self, rows: Indices, columns: Indices, weights: Floats) -> Floats:
        through_w = self.kernel.kind.linear and weights.size > 0
        if through_w or weights.shape[1] == 1:  # no block is stored
            reader = self._own_reader(transposed=False)
            vectors = np.array(weights.T, order="C")
            return np.array([reader.product(rows, columns, vector) for vector in vectors]).T
        with serial_blas():  # its idle threads would spin against those of the tiles
            return super()._matrix_product(rows, columns, weights)


class PrecomputedOperator(KernelOperator):
    """The user's matrix. A reader needs it dense and square, in float64 or float32, with its rows
    or its columns contiguous."""

    def __init__(self, matrix: Any, context: Context) -> None:
        super().__init__(Kernel("precomputed"), matrix.shape, context)
        self.matrix = matrix
        self._copying = threading.Lock()

    def block(self, rows: Indices, columns: Indices) -> Floats:
        if isinstance(self.matrix, np.ndarray) and _is_run(rows) and _is_run(columns):
            part = self.matrix[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
            return np.array(part, np.float64, order="C")
        entries = self.matrix[np.ix_(rows, columns)]
        dense: Floats = entries if isinstance(entries, np.ndarray) else entries.toarray()
        return dense.astype(np.float64, copy=False)

    def diagonal(self) -> Floats:
        return np.array(self.matrix.diagonal(), np.float64)

    def reader(self) -> KernelReader:
        roundoff = self._roundoff_of_sums()
        matrix = self._by_rows()
        return PrecomputedReader(matrix, roundoff, self.context.n_threads, self.context.poll)

    def _by_rows(self) -> Any:
        """The solver reads rows, which is many times slower in Fortran's order. It caches none, so
        a copy in C's order may take a share of `cache_size`."""
        matrix = self.matrix
        if matrix.strides[1] == matrix.itemsize or matrix.nbytes > self.context.cache_bytes / 2:
            return matrix
        with self._copying:
            if "by rows" not in self._shared:
                by_rows = np.empty(matrix.shape, matrix.dtype)
                for columns in pieces(len(matrix), _BLOCK_LENGTH):
                    by_rows[:, columns] = matrix[:, columns]
                self._shared["by rows"] = by_rows
        return self._shared["by rows"]
