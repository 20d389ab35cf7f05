"""Arithmetic on the columns of a *table*: some rows of X, as C-ordered float64 or as `Entries`.

It is compiled because NumPy and SciPy would take longer than a small fit's solve, and because BLAS
rounds differently with its threads.
"""

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t

from svmfast._simd._memory cimport doubles, ints
from svmfast._simd._routines cimport routines_for
from svmfast._simd._linear cimport PAD
from svmfast._linear._design cimport address

import numpy as np


cdef struct Table:
    Py_ssize_t n_rows
    Py_ssize_t n_features
    const double* values
    const int64_t* columns  # these two are null if it is dense
    const int64_t* counts


cdef Table table_of(table, Py_ssize_t n_features) except *:
    if isinstance(table, np.ndarray):
        return Table(len(table), n_features, address(table), NULL, NULL)
    return Table(len(table.counts), n_features, address(table.values),
                 <int64_t*>address(table.columns), <int64_t*>address(table.counts))


cdef inline Py_ssize_t size_of(const Table* X, Py_ssize_t row) noexcept nogil:
    return X.counts[row] if X.counts else X.n_features


cdef inline Py_ssize_t column_of(const Table* X, Py_ssize_t first, Py_ssize_t e) noexcept nogil:
    """That of entry e, in the row that starts at `first`."""
    return X.columns[e] if X.counts else e - first


cdef int add_powers(const Table* X, const double* weights, const double* offsets, double* totals,
                    double* squares) except -1:
    """Each column's weighted sums of x - offset and of its square. Null weights are 1."""
    cdef list memory = []
    cdef double* stored = doubles(memory, X.n_features)  # the weight of each column's entries
    cdef double whole = 0
    cdef double weight, value
    cdef Py_ssize_t i, j, e
    cdef Py_ssize_t first = 0
    for i in range(X.n_rows):
        weight = weights[i] if weights else 1
        whole += weight
        for e in range(first, first + size_of(X, i)):
            j = column_of(X, first, e)
            value = X.values[e] - offsets[j]
            totals[j] += weight * value
            squares[j] += weight * value * value
            stored[j] += weight
        first += size_of(X, i)
    for j in range(X.n_features):
        weight = whole - stored[j]  # exactly 0 in a full column
        totals[j] -= weight * offsets[j]
        squares[j] += weight * offsets[j] * offsets[j]
    return 0


def power_sums(table, weights, offsets):
    """The weighted sums of each column less its offset, and of all the squares of those."""
    cdef Table X = table_of(table, len(offsets))
    totals = np.zeros(X.n_features)
    squares = np.zeros(X.n_features)
    add_powers(&X, address(weights), address(offsets), address(totals), address(squares))
    return totals, float(np.add.reduce(squares))


def column_moments(table, Py_ssize_t n_features):
    """The columns' means and variances."""
    cdef Table X = table_of(table, n_features)
    mean_array = np.zeros(n_features)
    variance_array = np.zeros(n_features)
    cdef double* means = address(mean_array)
    cdef double* variances = address(variance_array)
    cdef list memory = []
    cdef Py_ssize_t i, j, e
    cdef Py_ssize_t first = 0
    for i in range(X.n_rows):
        for e in range(first, first + size_of(&X, i)):
            means[column_of(&X, first, e)] += X.values[e]
        first += size_of(&X, i)
    for j in range(n_features):
        means[j] /= X.n_rows
    add_powers(&X, NULL, means, doubles(memory, n_features), variances)
    for j in range(n_features):
        variances[j] /= X.n_rows
    return mean_array, variance_array


def scores_of(table, const double[:, :] coef):
    """Rows x outputs, without an intercept."""
    cdef Table X = table_of(table, coef.shape[1])
    cdef Py_ssize_t n_outputs = coef.shape[0]
    result = np.zeros((X.n_rows, n_outputs))
    cdef double* scores = address(result)
    cdef Py_ssize_t i, j, k, e
    cdef Py_ssize_t first = 0
    cdef double total
    for i in range(X.n_rows):
        if n_outputs == 1:
            total = 0
            for e in range(first, first + size_of(&X, i)):
                total += X.values[e] * coef[0, column_of(&X, first, e)]
            scores[i] = total
        else:  # the outputs of a feature lie together
            for e in range(first, first + size_of(&X, i)):
                j = column_of(&X, first, e)
                for k in range(n_outputs):
                    scores[i * n_outputs + k] += X.values[e] * coef[k, j]
        first += size_of(&X, i)
    return result


cdef int gather(const Table* X, const int64_t* columns, Py_ssize_t count, Py_ssize_t stride,
                double* out) except -1:
    """Write these columns into zeroed rows that lie `stride` apart."""
    cdef list memory = []
    cdef Py_ssize_t i, k, e
    cdef Py_ssize_t first = 0
    if not X.counts:
        for i in range(X.n_rows):
            for k in range(count):
                out[i * stride + k] = X.values[i * X.n_features + columns[k]]
        return 0
    cdef int32_t* places = ints(memory, X.n_features)  # plus 1, or 0 for none
    for k in range(count):
        places[columns[k]] = <int32_t>(k + 1)
    for i in range(X.n_rows):
        for e in range(first, first + X.counts[i]):
            if places[X.columns[e]]:
                out[i * stride + places[X.columns[e]] - 1] = X.values[e]
        first += X.counts[i]
    return 0


def dense_columns(table, Py_ssize_t n_features, columns):
    cdef Table X = table_of(table, n_features)
    result = np.zeros((X.n_rows, len(columns)))
    gather(&X, <int64_t*>address(columns), len(columns), len(columns), address(result))
    return result


cdef void find_largest(const double* values, Py_ssize_t n, Py_ssize_t count,
                       int64_t* places) noexcept:
    """The places of the `count` largest sizes, from the largest down."""
    cdef Py_ssize_t j, k
    for j in range(n):
        k = min(j, count)
        while k > 0 and fabs(values[j]) > fabs(values[places[k - 1]]):
            if k < count:
                places[k] = places[k - 1]
            k -= 1
        if k < count:
            places[k] = j


def squared_distance(table, mean_array, variance_array, double ridge, Py_ssize_t n_correlated):
    """mean' (covariance + ridge)^-1 mean, as if only the columns of largest mean covaried."""
    cdef Table X = table_of(table, len(mean_array))
    cdef const double* mean = address(mean_array)
    cdef const double* variances = address(variance_array)
    cdef Py_ssize_t count = min(n_correlated, X.n_features)
    cdef Py_ssize_t side = (count + PAD - 1) // PAD * PAD
    cdef list memory = []
    cdef int64_t* largest = <int64_t*>doubles(memory, count + 1)
    cdef double* terms = doubles(memory, X.n_features)
    cdef Py_ssize_t _, j, k
    find_largest(mean, X.n_features, count, largest)
    for j in range(X.n_features):
        # A sample's mean has noise, which many columns would add up to an offset.
        terms[j] = (mean[j] * mean[j] - variances[j] / X.n_rows) / (variances[j] + ridge)
    for k in range(count):
        terms[largest[k]] = 0
    cdef double rest = 0
    for j in range(X.n_features):
        rest += terms[j]

    # In units of the ridge, the matrix is I plus a padded covariance, as in Newton's method.
    cdef double* row = doubles(memory, X.n_rows * side + 1)
    cdef double* matrix = doubles(memory, (side + 1) * side + 1)
    cdef double* vector = doubles(memory, side + 1)
    cdef double scale = 1 / (X.n_rows * ridge)
    cdef double factor
    gather(&X, largest, count, side, row)
    for k in range(count):
        vector[k] = mean[largest[k]]
    for _ in range(X.n_rows):
        for k in range(side):
            row[k] -= vector[k]
        for j in range(count):
            factor = scale * row[j]
            for k in range(j - j % PAD, side):
                matrix[j * side + k] += factor * row[k]
        row += side
    routines_for(False).linear.solve(matrix, side, vector)
    cdef double total = 0
    for k in range(count):
        total += mean[largest[k]] * vector[k]
    return total / ridge + max(rest, 0)


def shifted_entries(entries, moved_array, offset_array):
    """The counts, columns and values of the rows less the offsets, without zeros. `moved_array` has
    the ascending columns whose offset is not 0."""
    cdef Table X = table_of(entries, len(offset_array))
    cdef Py_ssize_t n_moved = len(moved_array)
    count_array = np.zeros(X.n_rows, np.int64)
    column_array = np.empty(len(entries.values) + X.n_rows * n_moved, np.int64)
    value_array = np.empty(len(column_array))
    cdef const int64_t* moved = <int64_t*>address(moved_array)
    cdef const double* offsets = address(offset_array)
    cdef int64_t* counts = <int64_t*>address(count_array)
    cdef int64_t* columns = <int64_t*>address(column_array)
    cdef double* values = address(value_array)
    cdef Py_ssize_t i, j, k, end
    cdef Py_ssize_t e = 0
    cdef Py_ssize_t size = 0
    cdef double value
    for i in range(X.n_rows):
        end = e + X.counts[i]
        k = 0
        while e < end or k < n_moved:
            j = min(X.columns[e] if e < end else X.n_features,
                    moved[k] if k < n_moved else X.n_features)
            value = -offsets[j]
            if e < end and X.columns[e] == j:
                value += X.values[e]
                e += 1
            if offsets[j] != 0:
                k += 1
            if value != 0:
                columns[size] = j
                values[size] = value
                counts[i] += 1
                size += 1
    return count_array, column_array[:size], value_array[:size]
