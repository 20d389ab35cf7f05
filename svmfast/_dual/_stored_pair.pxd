cimport cython
from libc.stdint cimport int32_t, int64_t

from svmfast._kernel._reader cimport KernelReader


cdef struct Table:  # entry (i, j) is first[i * stride + j]
    double* first
    Py_ssize_t stride


@cython.final
cdef class SideBlocks:
    cdef const int32_t[::1] rows
    cdef const int64_t[::1] starts
    cdef Table* tables  # by side; `first` is NULL where the block is not kept
    cdef list memory


@cython.final
cdef class HeldPair(KernelReader):
    # Compute K between two ranges of sides, which are the same or apart.
    cdef int cover(self, Py_ssize_t first, Py_ssize_t first_end, Py_ssize_t second,
                   Py_ssize_t second_end) except -1 nogil
    # Stand for K among the rows of side i, then j: one of each range. j may be past the last side.
    cdef int choose(self, Py_ssize_t i, Py_ssize_t j) except -1 nogil
    # A whole row, by its place in the pair. It is padded, and lasts until the next `choose`.
    cdef double* row(self, Py_ssize_t place) noexcept nogil
    cdef void copy_diagonal(self, double* out) noexcept nogil

    cdef KernelReader tiles
    cdef SideBlocks sides
    cdef Table covered, between
    cdef Table[2] own, spare
    cdef Py_ssize_t[2] corner, spare_side
    cdef Py_ssize_t n_first, n, n_joined, stride
    cdef bint square
    cdef int32_t* place_of
    cdef double* joined
    cdef double* sums
    cdef double** rows
    cdef void** pointers

    cdef int own_block(self, Py_ssize_t side, int which) except -1 nogil
