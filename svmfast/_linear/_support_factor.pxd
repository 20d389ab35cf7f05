cimport cython
from libc.stdint cimport int32_t


@cython.final
cdef class SupportFactor:
    cdef list memory
    cdef Py_ssize_t size, capacity
    cdef int32_t* members
    cdef double* upper

    cdef void append(self, int32_t member, double* column, double diagonal) noexcept nogil
    cdef void remove(self, Py_ssize_t place) noexcept nogil
    cdef void solve(self, double* x) noexcept nogil
    cdef void forward(self, double* x) noexcept nogil
