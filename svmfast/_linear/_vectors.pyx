"""Arithmetic on vectors of weights. Arrays have a row for each output.

It is compiled because NumPy's cost for each call would be most of a small fit, and because BLAS
rounds differently with its threads.
"""

from svmfast._linear._design cimport address

import numpy as np


def dot(left, right):
    """Each row's dot product. The shapes must agree."""
    left = np.ascontiguousarray(left)
    right = np.ascontiguousarray(right)
    cdef Py_ssize_t k, n_rows, n
    n_rows, n = left.shape
    result = np.empty(n_rows)
    cdef double* out = address(result)
    cdef const double* a = address(left)
    cdef const double* b = address(right)
    with nogil:
        for k in range(n_rows):
            out[k] = product(a + k * n, b + k * n, n, False)
    return result


def objectives_and_gaps(w, sums, bint l1, double rounding):
    """Each output's primal objective, and its relative gap."""
    w = np.ascontiguousarray(w)
    dual_weights = np.ascontiguousarray(sums.dual_weights)
    cdef Py_ssize_t k, n_rows, n
    n_rows, n = w.shape
    objectives = np.empty(n_rows)
    gaps = np.empty(n_rows)
    cdef const double* a = address(w)
    cdef const double* b = address(dual_weights)
    cdef RowSums numbers
    cdef Gap found
    for k in range(n_rows):
        numbers = RowSums(sums.loss[k], sums.row_gap[k], sums.squares[k])
        found = gap_of(a + k * n, b + k * n, n, numbers, l1, rounding)
        objectives[k] = found.objective
        gaps[k] = relative(found)
    return objectives, gaps
