"""Tiles for samples that are their own kernel values, as a precomputed kernel's are."""

cimport cython
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from svmfast._kernel._kernel_matrix cimport KernelMatrix, Scratch

import numpy as np

from svmfast._data._samples import Samples, as_stored
from svmfast._kernel._kernel_matrix import Operand
from svmfast._kernel._kernels import Kernel


cdef operand_of(samples):
    zeros = np.zeros(len(samples))
    return Operand(samples.values, samples, zeros, zeros)


@cython.final
cdef class ColumnMatrix(KernelMatrix):
    """The targets are the rows of X, which is C-ordered float64. Source j is its column j."""

    def __init__(self, X, int n_threads, poll):
        empty_rows = Samples(np.empty(0), np.zeros(X.shape[1] + 1, np.int64), None, X.shape[1])
        super().__init__(Kernel("linear"), 1, False, operand_of(as_stored(X)),
                         operand_of(empty_rows), n_threads, poll)
        self.keeps_w = False

    cdef void raw_tile(self, const int32_t* targets, const int32_t* sources, int count,
                       const Scratch* scratch) noexcept nogil:
        """A panel is the targets transposed, so its rows are a tile's."""
        cdef Py_ssize_t j
        cdef Py_ssize_t line = self.routines.width * sizeof(double)
        for j in range(count):
            memcpy(<char*>scratch.tile + j * line, <char*>scratch.panel + sources[j] * line, line)
