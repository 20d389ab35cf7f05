from libc.stdint cimport int32_t

from svmfast._simd._memory cimport Workspace
from svmfast._simd._routines cimport Matrix, Routines, Slab


cdef class CommonFeatures:
    cdef list memory
    cdef int32_t* line_of  # in a panel, from 1 up. It is 0 for a rare feature.
    cdef readonly Py_ssize_t count
    cdef double n_shared  # the rare features that two samples share, on average


cdef class SplitSamples:
    cdef list memory
    cdef Matrix common  # its features are lines of a panel
    cdef Matrix rare
    cdef Py_ssize_t n_rows
    cdef double n_shared


cdef class SparseDots:
    cdef list memory
    cdef const Routines* routines
    cdef SplitSamples A, B
    cdef bint float32
    cdef Py_ssize_t max_columns  # of a slab
    cdef double cost  # of an entry
    cdef void** rare_dots  # for each thread, those of its strip with the slab
    cdef const int32_t* slab_columns
    cdef Slab slab
    cdef Py_ssize_t n_used  # the slab's features
    cdef Workspace workspace  # the slab's memory

    cdef int load_slab(self, const int32_t* columns, Py_ssize_t count) except -1 nogil
    # Begin a strip.
    cdef void pack(self, const int32_t* rows, int count, void* panel, int thread) noexcept nogil
    # `columns` points into the slab.
    cdef void fill_tile(self, const int32_t* columns, int count, const void* panel, void* tile,
                        int thread) noexcept nogil


cdef SplitSamples split(const Matrix* whole, Py_ssize_t n_rows, bint float32,
                        CommonFeatures features)
