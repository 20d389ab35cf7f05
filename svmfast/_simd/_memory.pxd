# Memory for compiled code. In a checked build every buffer is an allocation of exactly its size, so
# that the address sanitizer sees an overrun of even one byte.

cimport cython
from libc.stdint cimport int32_t, int64_t

# Append a zeroed buffer to `owner`, and return its address, which is on a cache line. The pages of
# a large one are touched only as needed.
cdef void* allocate(list owner, Py_ssize_t n_bytes) except NULL

# Arrays from `allocate`. A memoryview takes microseconds to make, which a small fit would feel.
ctypedef int32_t* Ints
ctypedef int64_t* Longs
ctypedef double* Doubles


cdef inline Ints ints(list owner, Py_ssize_t n) except NULL:
    return <Ints>allocate(owner, n * sizeof(int32_t))


cdef inline Doubles doubles(list owner, Py_ssize_t n) except NULL:
    return <Doubles>allocate(owner, n * sizeof(double))


cdef inline void** pointers_to(list owner, Py_ssize_t n) except NULL:
    return <void**>allocate(owner, n * sizeof(void*))


cdef enum:
    CACHE_LINE = 64


cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void*)  # no address can fault


# Memory that serves one set of buffers after another, and so is paged in only once.
@cython.final
cdef class Workspace:
    cdef list memory
    cdef char* start
    cdef Py_ssize_t capacity, n_reserved, n_taken

    # End all earlier buffers, and make room for new ones. Each takes whole cache lines. Room for
    # up to `n_likely` bytes may be made ahead.
    cdef int reserve(self, Py_ssize_t n_bytes, Py_ssize_t n_likely) except -1 nogil
    # A buffer on a cache line, with any contents.
    cdef void* take(self, Py_ssize_t n_bytes) except NULL nogil
