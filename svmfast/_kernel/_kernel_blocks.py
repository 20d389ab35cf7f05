"""OLD NAMES, all of them. See _operator.py."""

import math
import sys
from typing import Any

import numpy as np

from svmfast._kernel import _formula_reader
from svmfast._kernel._operator import FormulaOperator, PrecomputedOperator
from svmfast._kernel._operator import KernelOperator as KernelBlocks
from svmfast._kernel._operator import every_row as every_row
from svmfast._kernel._operator import stored_alike as stored_alike
from svmfast._parallel._context import Context
from svmfast._parallel._pieces import BLAS_OPERATIONS, NUMBERS, pieces
from svmfast._parallel._threads import let_signals_in
from svmfast._types import Floats, Indices

_SIDE = 512
KernelBlocks.product = KernelBlocks.matmul
_formula_reader.Mixture = _formula_reader.SparseWeights
_formula_reader.Operand = _formula_reader.PreparedSamples
_formula_reader.KernelMatrix = _formula_reader.FormulaReader
sys.modules["svmfast._kernel._kernel_matrix"] = _formula_reader


class TiledBlocks(FormulaOperator):
    def __init__(self, tiling, rows, n_threads):
        self.kernel = tiling.kernel
        self._own_readers = {}
        self.formula_reader = lambda transposed=False: tiling.matrix(
            rows, n_threads, let_signals_in, transposed
        )

    def transposed_block(self, rows, columns):
        return self.formula_reader().transposed_block(rows, columns)

    def mix(self, rows, columns, weights):
        return self.formula_reader().weighted_sums(rows, columns, weights)


def tiled_blocks(kernel, A, B, n_threads):
    K = FormulaOperator(kernel, A, B, Context(n_threads))
    K.__class__ = TiledBlocks
    return K


def GivenBlocks(matrix):
    return PrecomputedOperator(matrix, Context(1))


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
        from sklearn.metrics.pairwise import pairwise_kernels

        entries = pairwise_kernels(X, Y, metric=self._kernel, filter_params=True, **self._params)
        if not np.isfinite([entries.min(), entries.max()]).all():
            raise ValueError(f"The kernel {self._kernel!r} gave NaN or infinity on this data.")
        return entries

    def reader(self):
        raise NotImplementedError
