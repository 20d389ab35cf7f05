"""Copies of some rows and columns of X, one below the other, each standardised by itself."""

from libc.float cimport DBL_EPSILON
from libc.math cimport sqrt
from libc.stdint cimport int64_t
from libc.string cimport memset

from svmfast._simd._memory cimport pointers_to

import numpy as np


cdef enum:
    RUN = 1024  # columns that are standardised at a time, whose factors stay in the L1 cache


cdef struct Part:  # of the stack
    const double** sources  # each row as it is in X
    double* values
    Py_ssize_t n_rows, n_fitted, n_columns, width


def stack(const double[:, ::1] X, const int64_t[::1] rows, const int64_t[::1] row_starts,
          const int64_t[::1] n_fitted, const int64_t[::1] columns,
          const int64_t[::1] column_starts, bint centres, bint scales):
    """Part i has the rows from row_starts[i] to row_starts[i + 1] of the list `rows`, and likewise
    its columns, or all if `columns` is None. Narrow parts are filled up with zeros.

    A part's first `n_fitted` rows give the means and deviations, as in StandardScaler. Returns the
    stack, and for each part the variance of all the entries of those rows.
    """
    cdef Py_ssize_t n_parts = n_fitted.shape[0]
    cdef Py_ssize_t width = X.shape[1] if columns is None else np.diff(column_starts).max()
    result = np.empty((rows.shape[0], width))
    variances = np.empty(n_parts)
    cdef double[:, ::1] out = result
    cdef double[::1] variance = variances
    cdef double[:, ::1] moments = np.empty((2, width))
    cdef list memory = []
    cdef const double** sources = <const double**>pointers_to(memory, np.diff(row_starts).max())
    cdef Part part
    cdef Py_ssize_t i, row
    with nogil:
        for i in range(n_parts):
            part = Part(sources, &out[row_starts[i], 0], row_starts[i + 1] - row_starts[i],
                        n_fitted[i], width, width)
            for row in range(part.n_rows):
                sources[row] = &X[rows[row_starts[i] + row], 0]
            if columns is not None:
                part.n_columns = column_starts[i + 1] - column_starts[i]
                gather(part, &columns[column_starts[i]])
            find_moments(part, &moments[0, 0], &moments[1, 0])
            if centres or scales or columns is None:
                standardise(part, &moments[0, 0], &moments[1, 0], centres, scales)
            variance[i] = pooled_variance(part.n_columns, &moments[0, 0], &moments[1, 0])
    return result, variances


cdef void gather(Part part, const int64_t* columns) noexcept nogil:
    """Copy the part's columns, which are its sources from then on."""
    cdef double* out
    cdef Py_ssize_t i, j
    for i in range(part.n_rows):
        out = part.values + i * part.width
        for j in range(part.n_columns):
            out[j] = part.sources[i][columns[j]]
        for j in range(part.n_columns, part.width):
            out[j] = 0
        part.sources[i] = out


cdef void find_moments(Part part, double* means, double* variances) noexcept nogil:
    cdef const double* first = part.sources[0]
    cdef const double* row
    cdef Py_ssize_t i, j
    memset(means, 0, part.n_columns * sizeof(double))
    memset(variances, 0, part.n_columns * sizeof(double))
    for i in range(part.n_fitted):  # from the first row, so that a constant's mean is exact
        row = part.sources[i]
        for j in range(part.n_columns):
            means[j] += row[j] - first[j]
    for j in range(part.n_columns):
        means[j] = first[j] + means[j] / part.n_fitted
    for i in range(part.n_fitted):
        row = part.sources[i]
        for j in range(part.n_columns):
            variances[j] += (row[j] - means[j]) * (row[j] - means[j])
    for j in range(part.n_columns):
        variances[j] /= part.n_fitted


cdef void standardise(Part part, double* means, double* variances, bint centres,
                      bint scales) noexcept nogil:
    """The moments become those of the new values. A column that varies by no more than its mean's
    rounding is not scaled."""
    cdef double rounding, origin, factor
    cdef double[RUN] origins, factors
    cdef const double* source
    cdef double* row
    cdef Py_ssize_t run, first, count, i, j
    for run in range((part.n_columns + RUN - 1) // RUN):
        first = run * RUN
        count = min(RUN, part.n_columns - first)
        for j in range(count):
            rounding = part.n_fitted * means[first + j] * DBL_EPSILON
            origin = means[first + j] if centres else 0
            factor = 1
            if scales and variances[first + j] > rounding * rounding:
                factor = 1 / sqrt(variances[first + j])
            means[first + j] = (means[first + j] - origin) * factor
            variances[first + j] *= factor * factor
            origins[j] = origin
            factors[j] = factor
        for i in range(part.n_rows):
            source = part.sources[i] + first
            row = part.values + i * part.width + first
            for j in range(count):
                row[j] = (source[j] - origins[j]) * factors[j]


cdef double pooled_variance(Py_ssize_t n, const double* means,
                            const double* variances) noexcept nogil:
    cdef double mean = 0
    cdef double total = 0
    cdef Py_ssize_t j
    for j in range(n):
        mean += means[j] - means[0]
    mean = means[0] + mean / n
    for j in range(n):
        total += variances[j] + (means[j] - mean) * (means[j] - mean)
    return total / n
