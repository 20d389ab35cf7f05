from libc.stdint cimport uint64_t
from libc.string cimport memcpy


cdef inline bint are_finite(const double* values, Py_ssize_t n) noexcept nogil:
    """Adding 1 to an exponent of all ones, as NaN and infinity have, carries into the sign."""
    cdef uint64_t bits = 0
    cdef uint64_t carries = 0
    cdef Py_ssize_t i
    for i in range(n):
        memcpy(&bits, values + i, sizeof(double))
        carries |= (bits & 0x7FF0000000000000ULL) + 0x0010000000000000ULL
    return not carries >> 63
