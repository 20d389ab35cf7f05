"""Newton's systems, solved directly. The outputs are shared among the threads."""

from svmfast._parallel._team cimport parallel_for
from svmfast._simd._routines cimport routines_for
from svmfast._linear._design cimport address

import numpy as np

from svmfast._parallel._threads import let_signals_in, threads_for_pass


cdef struct Systems:
    double* matrices
    double* vectors
    Py_ssize_t stride


cdef void solve_task(void* context, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
    cdef Systems* systems = <Systems*>context
    cdef Py_ssize_t k
    cdef Py_ssize_t stride = systems.stride
    for k in range(first, end):
        routines_for(False).linear.solve(
            systems.matrices + k * stride * stride, stride, systems.vectors + k * stride)


def solve_shifted(matrices, vectors, int n_threads):
    """(I + matrix)^-1 vector for each pair, from the upper triangles, which are overwritten.

    Both are contiguous, and their sides are `padded`.
    """
    result = np.array(vectors)
    cdef Systems systems = Systems(address(matrices), address(result), result.shape[1])
    cdef Py_ssize_t count
    cdef Py_ssize_t left = len(result)
    cdef Py_ssize_t stride = systems.stride
    cdef Py_ssize_t per_poll = n_threads * (1 + 2**31 // (stride * stride * stride))
    n_threads = threads_for_pass(left * stride * stride * stride // 64, n_threads)
    while left:
        count = min(left, per_poll)
        with nogil:
            parallel_for(solve_task, &systems, count, n_threads)
        systems.matrices += count * stride * stride
        systems.vectors += count * stride
        left -= count
        let_signals_in()
    return result
