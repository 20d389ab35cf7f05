"""K from stored sums over features, such as dot products, which serve every gamma and fold."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from svmfast._kernel._formula_reader cimport FormulaReader, TileBuffers
from svmfast._kernel._reader cimport SCALAR_COST
from svmfast._parallel._team cimport parallel_for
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
    BAND = 8 * CHUNK  # rows of the matrix that are computed at a time
    SQUARE = 32  # the side of the squares that are mirrored, two of which fit the L1 cache


cdef struct Band:
    double* matrix
    Py_ssize_t n, first, end


cdef void mirror_band(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    """Copy the band's entries in some columns to the other side of the diagonal."""
    cdef Band band = (<Band*>context)[0]
    cdef Py_ssize_t across, down, top, i, j
    for across in range(first, end):
        for down in range((band.end - band.first + SQUARE - 1) // SQUARE):
            top = band.first + down * SQUARE
            for j in range(across * SQUARE, min((across + 1) * SQUARE, band.first)):
                for i in range(top, min(top + SQUARE, band.end)):
                    band.matrix[j * band.n + i] = band.matrix[i * band.n + j]


def all_sums(FormulaReader reader, Py_ssize_t n):
    """The sums over features between all `n` samples of a float64 reader, which this uses up."""
    result = np.empty((n, n))
    cdef double[:, ::1] matrix = result
    cdef const int32_t[::1] every = np.arange(n, dtype=np.int32)
    cdef list memory = []
    cdef void** lines = pointers_to(memory, BAND)
    cdef Band band = Band(&matrix[0, 0], n, 0, 0)
    cdef Py_ssize_t i, height
    reader.formula.kind = formula_of(Kernel("linear"), 1, False).kind
    if reader.distance_reach > 0:  # it holds for one gamma only
        reader.distance_reach = INFINITY
    with nogil:
        while band.end < n:
            band.first = band.end
            band.end = min(band.first + BAND, n)
            height = band.end - band.first
            for i in range(height):
                lines[i] = &matrix[band.first + i, 0]
            reader.fill(&every[0], band.first, &every[band.first], height, lines)
            for i in range(height):
                lines[i] = &matrix[band.first + i, band.first]
            reader.fill_square(&every[band.first], height, lines)
            parallel_for(mirror_band, &band, (band.first + SQUARE - 1) // SQUARE,
                         reader.threads_for(SCALAR_COST * band.first * height))
    return result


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
        self.entry_cost = ENTRY_COST

    cdef Py_ssize_t pack(self, const int32_t* rows, int n_lanes, double* terms,
                         const TileBuffers* buffers) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.routines.width):
            terms[i] = (<const double*>self.A.terms)[rows[i]]
        return 0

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
