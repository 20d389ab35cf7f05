"""Many small systems (I + A) x = b, by the SIMD routines' Cholesky. A thread takes whole ones."""

from svmfast._parallel._team cimport parallel_for
from svmfast._simd._routines cimport routines_for

import numpy as np

from svmfast._parallel._poll import let_signals_in
from svmfast._parallel._threads import threads_for_pass


cdef struct Systems:
    double* matrices
    double* vectors
    Py_ssize_t side


cdef void solve_task(void* context, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
    cdef Systems* systems = <Systems*>context
    cdef Py_ssize_t side = systems.side
    cdef Py_ssize_t k
    for k in range(first, end):
        routines_for(False).linear.solve(
            systems.matrices + k * side * side, side, systems.vectors + k * side)


def solve_shifted(double[:, :, ::1] matrices, vectors, int n_threads):
    """(I + matrix)^-1 vector for each pair, from the upper triangles, which are overwritten.

    Their sides are a multiple of the routines' PAD.
    """
    result = np.array(vectors)
    cdef double[:, ::1] solutions = result
    cdef Py_ssize_t n_systems = solutions.shape[0]
    cdef Py_ssize_t side = solutions.shape[1]
    cdef Py_ssize_t cube = side * side * side
    cdef Py_ssize_t per_poll = n_threads * (1 + 2**31 // cube)
    cdef Py_ssize_t first = 0
    cdef Py_ssize_t count
    cdef Systems systems
    n_threads = threads_for_pass(n_systems * cube // 64, n_threads)
    while first < n_systems:
        count = min(n_systems - first, per_poll)
        systems = Systems(&matrices[first, 0, 0], &solutions[first, 0], side)
        with nogil:
            parallel_for(solve_task, &systems, count, n_threads)
        first += count
        let_signals_in()
    return result
