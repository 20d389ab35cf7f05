"""What the OpenMP runtime allows, if the package was built with one."""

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
