# A compiled module lists each size at which it changes its method, so that tests can lower it and
# send small problems down every path.

cdef int list_threshold(str name, double* value) except -1
