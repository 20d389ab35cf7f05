"""How Python reads a kernel matrix that is never held whole: by blocks and products."""

import abc
import contextlib
import functools
import math
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import pairwise_kernels

from svmfast._data._samples import Samples, to_samples
from svmfast._kernel._kernel_matrix import KernelMatrix, Mixture, Operand
from svmfast._kernel._kernels import Kernel
from svmfast._kernel._tiling import Tiling
from svmfast._parallel._lazy import cached_property
from svmfast._parallel._pieces import BLAS_OPERATIONS, NUMBERS, pieces
from svmfast._parallel._threads import let_signals_in, serial_blas
from svmfast._types import Floats, Indices, Poll, Table

# The side of the blocks of a product. One block of 2 MB is still in cache when BLAS reads it.
_SIDE = 512


def every_row(n_rows: int) -> Indices:
    return np.arange(n_rows, dtype=np.int32)


def stored_alike(X: Table, Y: Table, n_threads: int) -> tuple[Samples, Samples]:
    """Two tables in the storage that suits the longer, so that the shorter is the one to grow."""
    if X.shape[0] > Y.shape[0]:
        return stored_alike(Y, X, n_threads)[::-1]
    longer = to_samples(Y, n_threads)
    return longer if X is Y else to_samples(X, n_threads, longer), longer


class KernelBlocks(abc.ABC):
    """K[i, j] = k(X[i], Y[j]). Rows and columns are chosen by int32 arrays."""

    @abc.abstractmethod
    def block(self, rows: Indices, columns: Indices) -> Floats:
        """K[rows][:, columns], as a new C-ordered array."""

    def product(self, rows: Indices, columns: Indices, weights: Floats) -> Floats:
        """K[rows][:, columns] @ weights, for a matrix of weights."""
        result = np.zeros((len(rows), weights.shape[1]))
        width = _SIDE * max(1, _SIDE // len(rows))
        width = min(width, 1 + int(BLAS_OPERATIONS / _SIDE / max(weights.shape[1], 1)))
        for i in range(0, len(rows), _SIDE):
            for j in range(0, len(columns), width):
                block = self.block(rows[i : i + _SIDE], columns[j : j + width])
                result[i : i + _SIDE] += block @ weights[j : j + width]
        return result


class TiledBlocks(KernelBlocks):
    """The kernels that have tiles. Y is the tiling's sources, and X sets the precision."""

    def __init__(
        self, tiling: Tiling, X: Operand, n_threads: int, poll: Poll = let_signals_in
    ) -> None:
        self._matrix = functools.partial(tiling.matrix, X, n_threads, poll)
        self._linear = tiling.kernel.kind.linear

    @cached_property
    def _by_row(self) -> KernelMatrix:  # tiles give a sum for each target, but a row per source
        return self._matrix(transposed=True)

    @cached_property
    def _sums(self) -> KernelMatrix:
        return self._matrix()

    def block(self, rows: Indices, columns: Indices) -> Floats:
        return self._by_row.entries(columns, rows)

    def product(self, rows: Indices, columns: Indices, weights: Floats) -> Floats:
        if weights.shape[1] == 1 or (
            self._linear and weights.size
        ):  # summed within the tile, or through w
            vectors = np.array(weights.T, order="C")
            return np.array([self._sums.product(rows, columns, v) for v in vectors]).T
        with serial_blas():  # its idle threads would spin against those of the tiles
            return super().product(rows, columns, weights)

    def transposed_block(self, rows: Indices, columns: Indices) -> Floats:
        return self._sums.entries(rows, columns)

    def mix(self, rows: Indices, columns: Indices, weights: Mixture) -> Floats:
        """The transpose of `product`, for many sparse columns of weights."""
        return self._sums.products(rows, columns, weights)


def tiled_blocks(kernel: Kernel, X: Samples, Y: Samples, n_threads: int) -> TiledBlocks:
    """The float64 matrix between samples that are stored alike."""
    kernel.kind.check(kernel, Y)
    kernel.kind.check(kernel, X)
    with contextlib.suppress(ValueError):  # its message is about an SVM's coefficients
        tiling = Tiling(kernel, Y, n_threads)
        if tiling.in_range(X, n_threads):
            return TiledBlocks(tiling, tiling.operand(X, False, n_threads), n_threads)
    raise ValueError(
        f"The {kernel.name} kernel would overflow float64 on this data. Scale the data, or lower "
        "gamma or degree."
    )


class GivenBlocks(KernelBlocks):
    """A matrix that the user computed."""

    def __init__(self, matrix: Table) -> None:
        self._matrix = matrix

    def block(self, rows: Indices, columns: Indices) -> Floats:
        entries = self._matrix[np.ix_(rows, columns)]
        dense: Floats = entries if isinstance(entries, np.ndarray) else entries.toarray()
        return dense.astype(np.float64, copy=False)


class PairwiseBlocks(KernelBlocks):
    """Any kernel that scikit-learn's `pairwise_kernels` takes."""

    def __init__(self, kernel: Any, params: dict[str, Any], X: Any, Y: Any) -> None:
        self._kernel = kernel
        self._params = params
        self._X = X
        self._Y = Y
        length = 1 + max(X.size / X.shape[0], Y.size / Y.shape[0])
        by_blas = kernel in ("cosine", "poly") and isinstance(X, np.ndarray)
        self._area = min(NUMBERS / 4, (BLAS_OPERATIONS if by_blas else 2 * NUMBERS) / length)

    def block(self, rows: Indices, columns: Indices) -> Floats:
        result = np.empty((len(rows), len(columns)))
        square = self._X is self._Y and rows is columns
        height = min(len(rows), math.sqrt(self._area))
        for down in pieces(len(rows), height):
            for across in pieces(len(columns), height if square else self._area / height):
                if square and across.start < down.start:
                    result[down, across] = result[across, down].T
                else:  # without a second argument, a callable is asked for only one triangle
                    other = None if square and across == down else self._Y[columns[across]]
                    result[down, across] = self._piece(self._X[rows[down]], other)
        return result

    def _piece(self, X: Any, Y: Any) -> Any:
        entries = pairwise_kernels(X, Y, metric=self._kernel, filter_params=True, **self._params)
        if not np.isfinite([entries.min(), entries.max()]).all():
            raise ValueError(f"The kernel {self._kernel!r} gave NaN or infinity on this data.")
        return entries
