"""The pool of helper threads in pool.c, for the other compiled modules and for Python."""

from svmfast._parallel._grain cimport threads_for

import numpy as np


cdef extern from "pool.h" nogil:
    ctypedef void (*svmfast_task)(void*, ptrdiff_t, ptrdiff_t, int) noexcept
    void svmfast_parallel_for(svmfast_task task, void* context, ptrdiff_t n_items, int n_threads)
    void svmfast_set_cores(int n_cores, const int* cpus, int n_cpus)
    int svmfast_physical_cores()


cdef void parallel_for(Task task, void* context, Py_ssize_t n_items, int n_threads) noexcept nogil:
    svmfast_parallel_for(<svmfast_task>task, context, n_items, n_threads)


def threads_for_work(double work, double grain, int n_threads):
    return threads_for(work, grain, n_threads)


def set_cores(int n_cores, cpus):
    """Say how many cores overlapping callers share, and on which CPUs new helpers run.

    With no CPUs, they run wherever the main thread may.
    """
    cdef const int[::1] numbers = np.fromiter(cpus, np.intc)
    svmfast_set_cores(n_cores, &numbers[0] if len(cpus) else NULL, <int>len(cpus))


def physical_cores():
    """The machine's cores, without hyper-threads, on Windows and macOS. Elsewhere 0."""
    return svmfast_physical_cores()
