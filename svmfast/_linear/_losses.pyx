"""The losses of _simd/linear.h, on scores that the caller keeps.

The problem needs its targets and weights, but no design. The other arrays have a row for each of
its outputs, which is contiguous and as long as its `padded` targets.
"""

from svmfast._simd._routines cimport routines_for
from svmfast._simd._linear cimport LinearRoutines, Loss, Output
from svmfast._linear._design cimport address, loss_of

import numpy as np


def settle(problem, const double[:, :] scores, const double[:, :] centres,
           const double[::1] sigma):
    """The rows' duals and costs, and the first three of their `Sums`."""
    cdef const LinearRoutines* routines = routines_for(False).linear
    cdef const Output* outputs = <Output*>address(problem.outputs)
    cdef Loss loss = loss_of(problem)
    cdef Py_ssize_t k
    cdef Py_ssize_t n_outputs = scores.shape[0]
    cdef int count = <int>scores.shape[1]
    result = np.empty((n_outputs, count)), np.empty((n_outputs, count)), np.zeros((n_outputs, 3))
    cdef double[:, ::1] duals, costs, sums
    duals, costs, sums = result
    with nogil:
        for k in range(n_outputs):
            routines.duals_at(&loss, outputs + k, 0, count, &scores[k, 0], &centres[k, 0],
                              sigma[k], &duals[k, 0])
            routines.add_sums(&loss, outputs + k, 0, count, &scores[k, 0], &duals[k, 0],
                              &costs[k, 0], &sums[k, 0])
    return result


def along(problem, const double[:, :] scores, const double[:, :] centres, const double[::1] sigma,
          const double[:, :] rates, const double[::1] steps):
    """The loss and its first two derivatives, at scores + steps * rates."""
    cdef const LinearRoutines* routines = routines_for(False).linear
    cdef const Output* outputs = <Output*>address(problem.outputs)
    cdef Loss loss = loss_of(problem)
    cdef Py_ssize_t k
    result = np.zeros((scores.shape[0], 3))
    cdef double[:, ::1] sums = result
    with nogil:
        for k in range(scores.shape[0]):
            routines.along(&loss, outputs + k, 0, <int>scores.shape[1], &scores[k, 0],
                           &centres[k, 0], sigma[k], &rates[k, 0], steps[k], &sums[k, 0])
    return result
