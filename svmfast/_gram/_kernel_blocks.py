"""A float64 kernel matrix that is never held whole, but read by blocks and products."""

import abc
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import pairwise_kernels

from svmfast._common._samples import Samples, to_samples
from svmfast._common._threads import let_signals_in, serial_blas
from svmfast._common._types import Floats, Indices, Table
from svmfast._gram._kernel import Kernel, Tiling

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
        for i in range(0, len(rows), _SIDE):
            for j in range(0, len(columns), width):
                block = self.block(rows[i : i + _SIDE], columns[j : j + width])
                result[i : i + _SIDE] += block @ weights[j : j + width]
        return result


class TiledBlocks(KernelBlocks):
    """The kernels that the solver has tiles for. X and Y are stored alike."""

    def __init__(self, kernel: Kernel, X: Samples, Y: Samples, n_threads: int) -> None:
        try:
            by_row = Tiling(kernel, X, n_threads, roughly=False)
            by_column = by_row if Y is X else Tiling(kernel, Y, n_threads, roughly=False)
        except ValueError:  # its message is about an SVM's coefficients
            raise ValueError(
                f"The {kernel.name} kernel would overflow float64 on this data. Scale the data, "
                "or lower gamma or degree."
            ) from None
        # Tiles give blocks as sources x targets, and products as a sum for each target.
        self._blocks = by_row.matrix(by_row.operand(Y, False, n_threads), n_threads, let_signals_in)
        self._sums = by_column.matrix(
            by_column.operand(X, False, n_threads), n_threads, let_signals_in
        )
        self._linear = kernel.name == "linear"

    def block(self, rows: Indices, columns: Indices) -> Floats:
        entries: Floats = self._blocks.block(columns, rows)
        return entries

    def product(self, rows: Indices, columns: Indices, weights: Floats) -> Floats:
        if weights.shape[1] == 1 or self._linear:  # summed within the tile, or through w
            vectors = np.array(weights.T, order="C")
            return np.column_stack([self._sums.product(rows, columns, v) for v in vectors])
        with serial_blas():  # its idle threads would spin against those of the tiles
            return super().product(rows, columns, weights)


class HeldBlocks(KernelBlocks):
    """A matrix that the user computed."""

    def __init__(self, matrix: Table) -> None:
        self._matrix = matrix

    def block(self, rows: Indices, columns: Indices) -> Floats:
        entries = self._matrix[np.ix_(rows, columns)]
        dense: Floats = entries if isinstance(entries, np.ndarray) else entries.toarray()
        return dense


class PairwiseBlocks(KernelBlocks):
    """Any kernel that scikit-learn's `pairwise_kernels` takes."""

    def __init__(self, kernel: Any, params: dict[str, Any], X: Any, Y: Any) -> None:
        self._kernel, self._params, self._X, self._Y = kernel, params, X, Y

    def block(self, rows: Indices, columns: Indices) -> Floats:
        # Without a second argument, a callable is asked for only one triangle.
        other = None if self._X is self._Y and rows is columns else self._Y[columns]
        entries = pairwise_kernels(
            self._X[rows], other, metric=self._kernel, filter_params=True, **self._params
        )
        if not np.isfinite([entries.min(), entries.max()]).all():
            raise ValueError(f"The kernel {self._kernel!r} gave NaN or infinity on this data.")
        return np.ascontiguousarray(entries, np.float64)
