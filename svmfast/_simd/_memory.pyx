"""Buffers on cache lines, owned by Python objects so that no error can leak them."""

cimport cython
from cpython.bytes cimport PyBytes_AsString, PyBytes_FromStringAndSize
from libc.stdlib cimport free
from libc.string cimport memset

import numpy as np


cdef extern from *:
    """
    #ifdef SVMFAST_CHECKED
    enum { CHECKED = 1 };
    static void *exact_block(size_t alignment, size_t size) {
        void *block;
        return posix_memalign(&block, alignment, size) ? NULL : block;
    }
    #else
    enum { CHECKED = 0 };
    #define exact_block(alignment, size) NULL
    #endif
    """
    bint CHECKED
    void* exact_block(size_t alignment, size_t size)


cdef enum:
    SMALL_BUFFER = 1 << 16  # quicker to clear than to have NumPy make


@cython.final
cdef class ExactBuffer:
    cdef void* start

    def __cinit__(self, Py_ssize_t n_bytes):
        self.start = exact_block(CACHE_LINE, n_bytes)
        if not self.start:
            raise MemoryError
        memset(self.start, 0, n_bytes)

    def __dealloc__(self):
        free(self.start)


cdef void* allocate(list owner, Py_ssize_t n_bytes) except NULL:
    return new_buffer(owner, n_bytes, True)


cdef void* new_buffer(list owner, Py_ssize_t n_bytes, bint is_zeroed) except NULL:
    cdef ExactBuffer exact
    cdef unsigned char[::1] view
    cdef char* first
    if CHECKED:
        exact = ExactBuffer(n_bytes)
        owner.append(exact)
        return exact.start
    if n_bytes < SMALL_BUFFER:
        small = PyBytes_FromStringAndSize(NULL, n_bytes + CACHE_LINE)
        owner.append(small)
        first = PyBytes_AsString(small)
        if is_zeroed:
            memset(first, 0, n_bytes + CACHE_LINE)
    else:
        view = (np.zeros if is_zeroed else np.empty)(n_bytes + CACHE_LINE, np.uint8)
        owner.append(view.base)
        first = <char*>&view[0]
    return first + (-<size_t>first) % CACHE_LINE


@cython.final
cdef class Workspace:
    cdef int reserve(self, Py_ssize_t n_bytes, Py_ssize_t n_likely) except -1 nogil:
        self.n_reserved = n_bytes
        self.n_taken = 0
        if CHECKED or n_bytes >= self.capacity:
            with gil:
                self.capacity = 0
                self.memory = []
                if not CHECKED:
                    n_bytes = max(min(2 * n_bytes, n_likely), n_bytes) + 1
                    self.start = <char*>new_buffer(self.memory, n_bytes, False)
                    self.capacity = n_bytes
        return 0

    cdef void* take(self, Py_ssize_t n_bytes) except NULL nogil:
        cdef Py_ssize_t offset = self.n_taken + (-<size_t>self.n_taken) % CACHE_LINE
        self.n_taken = offset + n_bytes
        if self.n_taken > self.n_reserved:
            with gil:
                raise AssertionError("A workspace was asked for more than was reserved.")
        if CHECKED:
            with gil:
                return allocate(self.memory, n_bytes)
        return self.start + offset


def write_at(Py_ssize_t n_bytes, Py_ssize_t offset, bint in_workspace):
    """In a checked build, write a byte into a new buffer or past it. Returns whether it is one."""
    cdef list owner = []
    cdef Workspace workspace = Workspace()
    cdef char* buffer
    if not CHECKED:
        return False
    if in_workspace:
        workspace.reserve(2 * n_bytes + CACHE_LINE, 0)
        buffer = <char*>workspace.take(n_bytes)
    else:
        buffer = <char*>allocate(owner, n_bytes)
    buffer[offset] = 1
    return True
