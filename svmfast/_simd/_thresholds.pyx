"""The size thresholds of the compiled modules, by name."""

cdef dict addresses = {}


cdef int list_threshold(str name, double* value) except -1:
    addresses[name] = <size_t>value
    return 0


def names():
    """Those of the modules that have been imported."""
    return sorted(addresses)


def replace(str name, double value):
    """Set a threshold for later calls. Returns the value that it had."""
    cdef double* address = <double*><size_t>addresses[name]
    cdef double old = address[0]
    address[0] = value
    return old
