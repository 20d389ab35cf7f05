"""What the OpenMP runtime allows, if the package was built with one."""

from cython.parallel cimport prange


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
