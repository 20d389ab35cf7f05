"""K[i, j] = k(A[i], B[j]), which is never held whole: by formula, as a matrix, or by a function."""

import abc
import copy
from typing import Any, Self

import numpy as np

from svmfast._data._samples import Samples
from svmfast._kernel._callable import CalledBlocks
from svmfast._kernel._gaussian import Neighbours
from svmfast._kernel._kernel_blocks import GivenBlocks, TiledBlocks
from svmfast._kernel._kernels import Kernel
from svmfast._kernel._precomputed import CalledEntries, MatrixEntries
from svmfast._kernel._reader import KernelReader
from svmfast._kernel._tiling import Tiling
from svmfast._parallel._context import Context
from svmfast._types import Floats, Indices

# With fewer rows, few gradients are in doubt, and ordering the rows costs what skipping gains.
_LEAST_NEAR_ROWS = 20_000


class KernelOperator(abc.ABC):
    """Rows and columns are chosen by int32 arrays. One thread uses an instance at a time."""

    kernel: Kernel
    context: Context

    def using(self, context: Context) -> Self:
        """The same K for another thread or thread count. The two share all that is prepared."""
        other = copy.copy(self)
        other.context = context
        return other

    @abc.abstractmethod
    def block(self, rows: Indices, columns: Indices) -> Floats:
        """K[rows][:, columns], as a new C-ordered float64 array."""

    @abc.abstractmethod
    def matmul(self, rows: Indices, columns: Indices, weights: Floats) -> Floats:
        """K[rows][:, columns] @ weights in float64, for a vector or a matrix of weights."""

    @abc.abstractmethod
    def reader(self) -> KernelReader:
        """K in float64, for compiled code."""

    def float32_reader(self) -> KernelReader | None:
        """The same in float32, if that is quicker and good enough."""
        return None


def _matmul(blocks: Any, rows: Indices, columns: Indices, weights: Floats) -> Floats:
    table = weights[:, None] if weights.ndim == 1 else weights
    result: Floats = blocks.product(rows, columns, table)
    return result[:, 0] if weights.ndim == 1 else result


class FormulaOperator(KernelOperator):
    """A and B are stored alike. For a training matrix they are one object."""

    def __init__(self, kernel: Kernel, A: Samples, B: Samples, context: Context) -> None:
        self.kernel = kernel
        self.A = A
        self.B = B
        self.context = context
        self._tiling = Tiling(kernel, B, context.n_threads)
        self._rows = self._tiling.exact
        self._maker: Tiling | Neighbours = self._tiling
        if A is not B:
            self._rows = self._tiling.operand(A, False, context.n_threads)
        elif kernel.kind.gaussian and len(A) >= _LEAST_NEAR_ROWS:
            self._maker = Neighbours(self._tiling, A, B)

    def _blocks(self) -> TiledBlocks:
        return TiledBlocks(self._tiling, self._rows, self.context.n_threads, self.context.poll)

    def block(self, rows: Indices, columns: Indices) -> Floats:
        return self._blocks().block(rows, columns)

    def matmul(self, rows: Indices, columns: Indices, weights: Floats) -> Floats:
        return _matmul(self._blocks(), rows, columns, weights)

    def reader(self) -> KernelReader:
        return self._maker.matrix(self._rows, self.context.n_threads, self.context.poll)

    def float32_reader(self) -> KernelReader | None:
        operand = self._tiling.float32
        if operand is None or self.A is not self.B:
            return None
        return self._maker.matrix(operand, self.context.n_threads, self.context.poll)


class PrecomputedOperator(KernelOperator):
    """The user's matrix, or a callable's CalledBlocks."""

    def __init__(self, matrix: Any, context: Context) -> None:
        self.kernel = Kernel("precomputed")
        self.context = context
        self._matrix = matrix
        self._blocks = matrix if isinstance(matrix, CalledBlocks) else GivenBlocks(matrix)
        sizes = np.abs(matrix.diagonal(), dtype=np.float64)
        with np.errstate(over="ignore"):
            self._roundoff = np.sqrt(self.kernel.kind.roundoff(self.kernel, sizes, 0) * 2.0**-53)

    def block(self, rows: Indices, columns: Indices) -> Floats:
        return self._blocks.block(rows, columns)

    def matmul(self, rows: Indices, columns: Indices, weights: Floats) -> Floats:
        return _matmul(self._blocks, rows, columns, weights)

    def reader(self) -> KernelReader:
        context = self.context
        if isinstance(self._matrix, CalledBlocks):
            return CalledEntries(self._matrix, self._roundoff, context.poll)
        return MatrixEntries(self._matrix, self._roundoff, context.n_threads, context.poll)
