cimport cython
from libc.stdint cimport int32_t

from svmfast._simd._memory cimport Workspace
from svmfast._simd._routines cimport Matrix, Routines, Transposed


@cython.final
cdef class CommonFeatures:
    cdef list memory
    cdef int32_t* line_of  # in a panel, from 1 up. It is 0 for a rare feature.
    cdef readonly Py_ssize_t count
    cdef readonly bint are_all
    cdef double n_common, n_rare  # the values of a sample, on average
    cdef double n_shared  # the rare features that two samples share, on average


@cython.final
cdef class SplitSamples:
    cdef list memory
    cdef Matrix common  # its features are lines of a panel
    cdef Matrix rare


cdef SplitSamples split(const Matrix* whole, Py_ssize_t n_rows, bint float32,
                        CommonFeatures features)


cdef struct StripBuffers:  # one thread's
    void* rare_dots  # of its strip with the slab
    int32_t* slot_of
    int32_t* used
    Py_ssize_t n_used


@cython.final
cdef class SparseSums:
    cdef list memory
    cdef const Routines* routines
    cdef Matrix A, B  # as far as tiles read them
    cdef Matrix rare_of_A, rare_of_B
    cdef int product
    cdef bint float32, by_counts
    cdef CommonFeatures common
    cdef bint has_rare  # whether the sums come in two parts
    cdef bint has_slots  # whether each strip gives lines to its own features
    cdef Py_ssize_t n_lines  # of a panel
    # With two parts: the most columns of a slab, and the cost of an entry.
    cdef Py_ssize_t max_columns
    cdef double cost
    cdef StripBuffers* buffers

    cdef const int32_t* slab_columns
    cdef Matrix slab
    cdef Transposed transposed  # the slab's rare part
    cdef Py_ssize_t n_used  # its features
    cdef Workspace slab_memory, transposed_memory

    # A strip of A has at most `most_used` features.
    cdef int set_up(self, const Matrix* A, const Matrix* B, Py_ssize_t most_used,
                    int n_threads) except -1
    # In its place, if it `has_rare`.
    cdef int set_up_parts(self, SplitSamples A, SplitSamples B, Py_ssize_t n_columns,
                          int n_threads) except -1
    cdef int load_slab(self, const int32_t* columns, Py_ssize_t count) except -1 nogil
    # Begin a strip.
    cdef void pack(self, const int32_t* rows, int count, void* panel, int thread) noexcept nogil
    # `columns` points into those of the slab.
    cdef void fill_tile(self, const int32_t* columns, int count, const void* panel, void* tile,
                        int thread) noexcept nogil

    cdef int transpose_rare(self, const int32_t* columns, Py_ssize_t count) except -1 nogil
