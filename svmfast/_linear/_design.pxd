from svmfast._simd._linear cimport Design, LinearRoutines, Loss


cdef class DesignMatrix:
    cdef Design c
    cdef const LinearRoutines* routines
    cdef readonly Py_ssize_t n_rows, n_features, stride, n_entries
    cdef readonly bint sparse
    cdef readonly double bias
    cdef readonly object table, starts, norms
    cdef object _arrays


# The address of a contiguous array of doubles.
cdef double* address(array) except NULL

cdef Loss loss_of(problem) except *
