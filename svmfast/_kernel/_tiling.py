"""OLD NAMES, all of them. See _preparation.py."""

from svmfast._kernel._formula_reader import FormulaReader
from svmfast._kernel._preparation import MAX_FLOAT32_ROUNDOFF, PreparedColumns

MAX_SINGLE_ROUNDOFF = MAX_FLOAT32_ROUNDOFF


class Tiling(PreparedColumns):
    def __init__(self, kernel, samples, n_threads):
        self.kernel = kernel
        self.columns = PreparedColumns(kernel, samples, n_threads)
        self.exact = self.columns.float64
        self.formula = (*self.columns.formula(), self.exact.terms)

    @property
    def float32(self):
        return self.columns.float32

    def operand(self, samples, float32, n_threads):
        self.kernel.kind.check(self.kernel, samples)
        return self.columns.prepare(samples, float32, n_threads)

    def matrix(self, A, n_threads, poll, transposed=False):
        B = self.columns.prepared(A.float32)
        if transposed:
            A, B = B, A
        return FormulaReader(self.columns.formula(A.float32), A, B, n_threads, poll)
