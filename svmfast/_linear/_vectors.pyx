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


def column_moments(values):
    """The columns' means, the values less those, and the columns' variances."""
    deviation_array = np.array(values, np.float64, order="C")
    cdef Py_ssize_t i, j, n_rows, n
    n_rows, n = values.shape
    mean_array = np.zeros(n)
    variance_array = np.zeros(n)
    if n == 0:
        return mean_array, deviation_array, variance_array
    cdef double* deviations = address(deviation_array)
    cdef double* means = address(mean_array)
    cdef double* variances = address(variance_array)
    with nogil:
        for i in range(n_rows):
            for j in range(n):
                means[j] += deviations[i * n + j]
        for j in range(n):
            means[j] /= n_rows
        for i in range(n_rows):
            for j in range(n):
                deviations[i * n + j] -= means[j]
                variances[j] += deviations[i * n + j] * deviations[i * n + j]
        for j in range(n):
            variances[j] /= n_rows
    return mean_array, deviation_array, variance_array
