cimport cython
from libc.stdint cimport int32_t

from svmfast._kernel._formula_reader cimport FormulaReader, TileBuffers


cdef enum:
    N_LEVELS = 24  # of a column's rounding, in powers of two
    N_RUNS = 48  # a level and a sign


cdef struct SortedColumns:  # those of run r end at ends[r]
    int32_t* columns
    double* weights
    Py_ssize_t[N_RUNS] ends


@cython.final
cdef class GaussianReader(FormulaReader):
    cdef const double[::1] row_units, column_units
    cdef const double[:, ::1] row_points, column_points
    cdef const int32_t[::1] cells
    cdef double reach, floor
    cdef Py_ssize_t n_cells, n_order
    cdef int32_t* order  # the rows' places, cell by cell
    cdef int32_t* ordered_rows  # the rows that `order` was made for
    cdef Py_ssize_t n_ordered
    cdef Py_ssize_t* cell_start
    cdef object order_memory

    # The slab of columns that the threads work on, and each thread's near ones.
    cdef SortedColumns slab
    cdef SortedColumns* near
    cdef double* coordinates  # the slab's points, feature by feature
    cdef double* distances
    cdef double[N_RUNS] run_units
    cdef double slab_weight
    cdef Py_ssize_t* n_computed
    # The present call's arguments.
    cdef const int32_t* rows
    cdef const int32_t* places
    cdef double* out
    cdef double* errors
    cdef Py_ssize_t n_rows, group_size, first_group
    cdef bint skipping

    cdef int sort_rows(self) except -1 nogil
    cdef int run_groups(self, const int32_t* columns, const double* weights,
                        Py_ssize_t n_columns) except -1 nogil
    cdef void load_slab(self, const int32_t* columns, const double* weights,
                        Py_ssize_t n) noexcept nogil
    cdef void do_group(self, Py_ssize_t group, int thread) noexcept nogil
    cdef void find_near(self, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil
    cdef void weigh_strip(self, Py_ssize_t first, int n_lanes, const SortedColumns* slab,
                          const TileBuffers* buffers) noexcept nogil
