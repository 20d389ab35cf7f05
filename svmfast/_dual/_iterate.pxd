cimport cython
from libc.stdint cimport int32_t

from svmfast._dual._active_set cimport ActiveSet
from svmfast._dual._precision cimport Precision
from svmfast._kernel._reader cimport KernelReader
from svmfast._kernel_cache cimport RowCache
from svmfast._simd._memory cimport Doubles, Ints


@cython.final
cdef class Iterate:
    cdef readonly ActiveSet active
    cdef readonly Precision precision
    cdef readonly RowCache cache  # None where computing a row again is quicker than reading it
    # Since `reset`: the work counted, and the objective gained. Neither depends on threads.
    cdef readonly double work, gain
    cdef readonly Py_ssize_t n_free
    cdef Py_ssize_t n_free_changes  # the variables that the last update freed or brought to a bound
    # Whether a shrunk variable's gradient may stay stale if it is far from violating.
    cdef public bint may_stay_stale

    cdef double gain_at_unshrink
    # The moves that the gradient does not know of yet.
    cdef Py_ssize_t n_moved, n_pending_changes
    cdef Ints moved, moved_rows
    cdef Doubles decreases
    cdef list memory

    # Begin a new solve from the present point.
    cdef void reset(self, double tol) noexcept nogil
    # Set one coefficient. `update_gradient` must follow before the gradient is read.
    cdef void move(self, int32_t variable, double value) noexcept nogil
    cdef int update_gradient(self) except -1 nogil
    # In its place, if the caller has brought the gradient in step.
    cdef void drop_moves(self) noexcept nogil
    # Set all coefficients, and the gradient. `is_active` is NULL, or marks those not to shrink.
    cdef int move_to(self, const double* coef, const unsigned char* is_active) except -1 nogil
    cdef void shrink(self) noexcept nogil
    cdef int unshrink(self) except -1 nogil
    cdef int keep_gradient_in_float64(self) except -1 nogil
    # The least gap that the gradient can show.
    cdef double rounding(self) noexcept nogil
    cdef double update_work(self, Py_ssize_t n_moved) noexcept nogil

    cdef int apply_moves(self, KernelReader reader, bint through_cache) except -1 nogil
    cdef void recount(self) noexcept nogil


cdef inline bint is_free(double coef, double lower, double upper) noexcept nogil:
    return (lower < coef) & (coef < upper) & (coef != 0)
