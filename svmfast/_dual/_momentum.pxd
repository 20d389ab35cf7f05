cimport cython
from libc.stdint cimport int64_t

from svmfast._dual._active_set cimport ActiveSet
from svmfast._dual._iterate cimport Iterate
from svmfast._simd._memory cimport Doubles


@cython.final
cdef class Momentum:
    cdef readonly int64_t n_taken

    cdef Iterate iterate
    cdef ActiveSet active
    # The last point, by position. It is of use while the positions stay as they are.
    cdef Doubles last_coef, last_gradient, last_error
    cdef double last_drift
    cdef int64_t layout
    cdef Py_ssize_t n_members  # of the rounds since
    cdef Doubles goal
    cdef list memory

    # After an SMO round on so many variables.
    cdef int follow(self, Py_ssize_t n_members) except -1 nogil

    cdef int remember(self) except -1 nogil
    cdef void measure_line(self, double* slope, double* curvature) noexcept nogil
    cdef Py_ssize_t aim(self, double length, int group) noexcept nogil
    cdef int go(self, double length) except -1 nogil
