"""Threads from the OpenMP runtime, if the package was built with one."""

from cython.parallel cimport prange, threadid


cdef extern from *:
    """
    #ifdef _OPENMP
    #include <omp.h>
    #define svmfast_max_threads() omp_get_max_threads()
    #else
    #define svmfast_max_threads() 1
    #endif
    """
    int svmfast_max_threads()


def max_threads():
    """The calling thread's limit, from OMP_NUM_THREADS or threadpoolctl."""
    return svmfast_max_threads()


def start_threads(int count):
    """Have the runtime start the calling thread's team now. Returns `count`."""
    cdef int _, total = 0
    for _ in prange(count, nogil=True, num_threads=count):
        total += 1
    return total


cdef void share(Task task, void* context, Py_ssize_t n_items, int n_threads) noexcept nogil:
    cdef Py_ssize_t part, n_parts = n_threads * (1 if n_items < 256 else 8)
    if n_threads == 1 or n_items == 1:
        task(context, 0, n_items, 0)
        return
    for part in prange(n_parts, num_threads=n_threads, schedule="guided"):
        task(context, n_items * part // n_parts, n_items * (part + 1) // n_parts, threadid())
