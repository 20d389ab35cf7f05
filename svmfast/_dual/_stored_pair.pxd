cimport cython
from libc.stdint cimport int32_t, int64_t

from svmfast._kernel._reader cimport KernelReader


cdef struct Block:  # entry (i, j) is first[i * stride + j]
    double* first
    Py_ssize_t stride


@cython.final
cdef class ClassBlocks:
    cdef const int32_t[::1] rows
    cdef const int64_t[::1] starts
    cdef bint has_many_pairs
    cdef Block* blocks  # by class; `first` is NULL where the block is not kept
    cdef list memory


@cython.final
cdef class StoredPair(KernelReader):
    cdef KernelReader from_samples
    cdef bint is_one_of_many  # else the covered block is the problem's K as it stands
    cdef Py_ssize_t n, n_first  # the rows of the pair, and of its first class

    # Compute K between two runs of classes, which are the same or apart.
    cdef int cover(self, Py_ssize_t first, Py_ssize_t first_end, Py_ssize_t second,
                   Py_ssize_t second_end) except -1 nogil
    # Stand for K among the rows of class i, then j: one of each run. j is -1 for a lone range.
    cdef int choose(self, Py_ssize_t i, Py_ssize_t j) except -1 nogil
    # A whole row, by its place in the pair. It is padded, and lasts until the next `choose`.
    cdef double* row(self, Py_ssize_t place) noexcept nogil
    cdef void copy_diagonal(self, double* out) noexcept nogil

    cdef ClassBlocks classes
    cdef Block covered, between
    cdef Py_ssize_t[2] covered_from  # the first variable of each run
    cdef bint is_square  # whether the two runs are the same
    cdef Block[2] own, spare
    cdef Py_ssize_t[2] spare_class
    cdef int32_t* place_of  # by row of K
    cdef double** rows  # by place; NULL until it is joined
    cdef double* joined
    cdef Py_ssize_t n_joined, stride
    cdef double* sums
    cdef void** pointers

    cdef int find_own_block(self, Py_ssize_t number, int which) except -1 nogil
