"""OLD NAMES, all of them. See _operator.py."""

import sys

from svmfast._kernel import _formula_reader
from svmfast._kernel._operator import FormulaOperator, PrecomputedOperator
from svmfast._kernel._operator import KernelOperator as KernelBlocks
from svmfast._kernel._operator import every_row as every_row
from svmfast._kernel._operator import stored_alike as stored_alike
from svmfast._parallel._context import Context
from svmfast._parallel._poll import let_signals_in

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
