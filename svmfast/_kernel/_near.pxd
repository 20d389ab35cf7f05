cimport cython
from libc.stdint cimport int32_t

from svmfast._kernel._kernel_matrix cimport KernelMatrix, Scratch


cdef enum:
    N_LEVELS = 24  # of a source's rounding, in powers of two
    N_RUNS = 48  # a level and a sign


cdef struct Sources:  # those of run r end at ends[r]
    int32_t* rows
    double* weights
    Py_ssize_t[N_RUNS] ends


@cython.final
cdef class NearMatrix(KernelMatrix):
    cdef const double[::1] target_units, source_units
    cdef const double[:, ::1] target_points, source_points
    cdef const int32_t[::1] cells
    cdef double reach, floor
    cdef Py_ssize_t n_cells, n_order
    cdef int32_t* order  # the targets' places, cell by cell
    cdef Py_ssize_t* cell_start
    cdef object order_memory

    # The slab of sources that the threads work on, and each thread's near ones.
    cdef Sources slab
    cdef Sources* near
    cdef double* columns  # the slab's points, feature by feature
    cdef double* distances
    cdef double[N_RUNS] run_units
    cdef double slab_weight
    cdef Py_ssize_t* n_computed
    # The present call's arguments.
    cdef const int32_t* targets
    cdef const int32_t* places
    cdef double* out
    cdef double* errors
    cdef Py_ssize_t n_targets, group_size, first_group
    cdef bint skipping

    cdef int sort_targets(self) except -1 nogil
    cdef void load_slab(self, const int32_t* sources, const double* weights,
                        Py_ssize_t n) noexcept nogil
    cdef void do_group(self, Py_ssize_t group, int thread) noexcept nogil
    cdef void find_near(self, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil
    cdef void weigh_strip(self, Py_ssize_t first, int lanes, const Sources* sources,
                          const Scratch* scratch) noexcept nogil
