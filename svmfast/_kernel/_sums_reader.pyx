"""K from stored sums over features, such as dot products, which serve every gamma and fold."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from svmfast._kernel._formula_reader cimport FormulaReader, TileBuffers
from svmfast._kernel._reader cimport SCALAR_COST
from svmfast._simd._memory cimport pointers_to
from svmfast._simd._routines cimport CHUNK, formula_of

import numpy as np

from svmfast._kernel._kernels import Kernel

# The formula, and a read from memory.
ENTRY_COST = 2 * SCALAR_COST


cdef extern from * nogil:
    # With 0 and 2: for reading, into the L2 cache. No address can fault.
    void prefetch "__builtin_prefetch"(const void*, int, int)


cdef enum:
    LINE = 8  # entries in a cache line


def all_entries(FormulaReader reader, Py_ssize_t n):
    """K between all `n` samples of a float64 reader."""
    result = np.empty((n, n))
    cdef double[:, ::1] matrix = result
    cdef const int32_t[::1] every = np.arange(n, dtype=np.int32)
    cdef list memory = []
    cdef void** lines = pointers_to(memory, n)
    cdef Py_ssize_t i
    for i in range(n):
        lines[i] = &matrix[i, 0]
    with nogil:
        reader.fill_square(&every[0], n, lines)
    return result


def all_sums(FormulaReader reader, Py_ssize_t n):
    """The sums over features that those entries start from. This uses the reader up."""
    reader.formula.kind = formula_of(Kernel("linear"), 1, False).kind
    if reader.distance_reach > 0:  # it holds for one gamma only
        reader.distance_reach = INFINITY
    return all_entries(reader, n)


@cython.final
cdef class SumsReader(FormulaReader):
    """A float64 FormulaReader that looks up what it would add up. It has the same bits."""

    cdef const double* sums
    cdef Py_ssize_t n

    def __init__(self, formula, samples, const double[:, ::1] sums, int n_threads, poll):
        super().__init__(formula, samples, samples, n_threads, poll, computes_sums=False)
        self.memory.append(sums)
        self.sums = &sums[0, 0]
        self.n = sums.shape[0]
        self.keeps_w = False
        self.mirrors = False
        self.entry_cost = ENTRY_COST

    cdef void pack(self, const int32_t* rows, int n_lanes, double* terms,
                   const TileBuffers* buffers) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.routines.width):
            terms[i] = (<const double*>self.A.terms)[rows[i]]

    cdef void sum_features(self, const int32_t* rows, const int32_t* columns, int count,
                           const TileBuffers* buffers) noexcept nogil:
        """The matrix is symmetric, so read along whichever of the task's sides is longer."""
        cdef double* tile = <double*>buffers.tile
        cdef const double* line
        cdef Py_ssize_t i, j
        cdef Py_ssize_t width = self.routines.width
        if self.task.n_rows >= self.task.n_columns:
            for j in range(count):
                line = self.sums + columns[j] * self.n
                for i in range(width // LINE):  # the CPU cannot follow so many lines by itself
                    prefetch(line + rows[width - 1] + (i + 1) * LINE, 0, 2)
                for i in range(width):
                    tile[j * width + i] = line[rows[i]]
        else:
            for i in range(width):
                line = self.sums + rows[i] * self.n
                for j in range(CHUNK // LINE):
                    prefetch(line + columns[count - 1] + (j + 1) * LINE, 0, 2)
                for j in range(count):
                    tile[j * width + i] = line[columns[j]]
