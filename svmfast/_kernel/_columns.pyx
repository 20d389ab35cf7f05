"""Tiles for samples that are their own kernel values, as a precomputed kernel's are."""

cimport cython
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from svmfast._kernel._formula_reader cimport FormulaReader, TileBuffers

import numpy as np

from svmfast._data._samples import Samples, as_stored
from svmfast._kernel._formula_reader import PreparedSamples
from svmfast._kernel._kernels import Kernel, ScaledFormula


cdef as_they_are(samples):
    zeros = np.zeros(len(samples))
    return PreparedSamples(samples.values, samples, zeros, zeros)


@cython.final
cdef class ColumnReader(FormulaReader):
    """K is X itself, which is C-ordered float64. This gives it a FormulaReader's weighted sums."""

    def __init__(self, X, int n_threads, poll):
        n_columns = X.shape[1]
        empty = Samples(np.empty(0), np.zeros(n_columns + 1, np.int64), None, n_columns)
        identity = ScaledFormula(Kernel("linear"), 1, False)
        super().__init__(identity, as_they_are(as_stored(X)), as_they_are(empty), n_threads, poll)
        self.keeps_w = False
        self.has_few_dots = False

    cdef void sum_features(self, const int32_t* rows, const int32_t* columns, int count,
                           const TileBuffers* buffers) noexcept nogil:
        """The panel has a line for each column of X, so its lines are a tile's."""
        cdef Py_ssize_t j
        cdef Py_ssize_t line = self.routines.width * sizeof(double)
        for j in range(count):
            memcpy(<char*>buffers.tile + j * line, <char*>buffers.panel + columns[j] * line, line)
