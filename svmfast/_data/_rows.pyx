"""The sizes of dense or CSR rows: their norms and moments, and copies that are scaled by them."""

from cython cimport floating
from libc.math cimport fabs, sqrt
from libc.stdint cimport int64_t

from svmfast._data._row_pointers cimport RowPointers, pointers_to
from svmfast._parallel._team cimport parallel_for

import numpy as np


cdef enum:
    # Independent partial sums, so that a pass is not bound by the latency of one adder.
    LANES = 8
    N_PAIRS = 5  # pairs of rows that stand for all in `rows_are_close`


cdef inline double power_sum(
    const floating* x, Py_ssize_t n, double origin, bint squares
) noexcept nogil:
    cdef double[LANES] lane
    cdef double value
    cdef double total = 0
    cdef Py_ssize_t i, k
    cdef Py_ssize_t whole = n - n % LANES
    for k in range(LANES):
        lane[k] = 0
    for i in range(whole // LANES):
        for k in range(LANES):
            value = x[i * LANES + k] - origin
            lane[k] += value * value if squares else value
    for i in range(whole, n):
        value = x[i] - origin
        total += value * value if squares else value
    for k in range(LANES):
        total += lane[k]
    return total


cdef struct MomentsJob:
    RowPointers rows
    Py_ssize_t n_rows, n_features
    double* out


def sizes(const double[::1] values, const int64_t[::1] starts, Py_ssize_t n_features,
          int n_threads):
    """The rows' squared norms, their largest and their mean, and the variance of all entries."""
    cdef Py_ssize_t i
    cdef Py_ssize_t n = starts.shape[0] - 1
    cdef double mean
    cdef double largest = 0
    result = np.empty((3, n))
    cdef double[:, ::1] out = result
    cdef MomentsJob job
    if not n:
        return result[2], 0.0, 0.0, 0.0
    job = MomentsJob(pointers_to(values, None, starts), n, n_features, &out[0, 0])
    with nogil:
        parallel_for(find_moments, &job, n, n_threads)
    for i in range(n):
        largest = max(largest, out[2, i])
    mean = power_sum(&out[0, 0], n, 0, False) / n
    variance = (power_sum(&out[1, 0], n, 0, False) / n_features
                + power_sum(&out[0, 0], n, mean, True)) / n
    return result[2], largest, power_sum(&out[2, 0], n, 0, False) / n, variance


def moments(const double[::1] values, const int64_t[::1] starts, Py_ssize_t n_features,
            int n_threads):
    """Each row's mean, and the mean square of its entries' distances from that. There is a row."""
    cdef Py_ssize_t n = starts.shape[0] - 1
    result = np.empty((3, n))
    cdef double[:, ::1] out = result
    cdef MomentsJob job = MomentsJob(pointers_to(values, None, starts), n, n_features, &out[0, 0])
    with nogil:
        parallel_for(find_moments, &job, n, n_threads)
    return result[0], result[1] / n_features


def pooled_variance(const double[::1] means, const double[::1] variances, const int64_t[::1] rows):
    """The variance of all the entries of some rows, from the `moments` of every row."""
    cdef Py_ssize_t i
    cdef Py_ssize_t n = rows.shape[0]
    cdef double origin = means[rows[0]]
    cdef double mean = 0
    cdef double total = 0
    for i in range(n):
        mean += means[rows[i]] - origin
    mean = origin + mean / n
    for i in range(n):
        total += variances[rows[i]] + (means[rows[i]] - mean) * (means[rows[i]] - mean)
    return total / n


cdef void find_moments(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    """Each row's mean, squared distance from that mean, and squared norm."""
    cdef MomentsJob job = (<MomentsJob*>context)[0]
    cdef Py_ssize_t i, count
    cdef const double* row
    cdef double mean
    for i in range(first, end):
        row = job.rows.values + job.rows.starts[i]
        count = job.rows.starts[i + 1] - job.rows.starts[i]
        mean = power_sum(row, count, 0, False) / job.n_features
        job.out[i] = mean
        job.out[job.n_rows + i] = (power_sum(row, count, mean, True)
                                   + (job.n_features - count) * mean * mean)
        job.out[2 * job.n_rows + i] = power_sum(row, count, 0, True)


cdef struct Float32Job:
    RowPointers rows
    const double* centre
    double scale
    float* out
    double* norms


def to_float32(const double[::1] values, const int64_t[::1] starts, const double[::1] centre,
               double scale, int n_threads):
    """(values - centre) * scale in float32, and its rows' squared norms.

    `centre` has an entry per column of a dense matrix, or is None.
    """
    cdef Py_ssize_t n = starts.shape[0] - 1
    result = np.empty(values.shape[0] + 1, np.float32)
    norms = np.empty(n)
    cdef float[::1] out = result
    cdef double[::1] out_norms = norms
    cdef const double* origin = &centre[0] if centre is not None else NULL
    cdef Float32Job job
    if n:
        job = Float32Job(pointers_to(values, None, starts), origin, scale, &out[0], &out_norms[0])
        with nogil:
            parallel_for(convert_rows, &job, n, n_threads)
    return result[:values.shape[0]], norms


cdef void convert_rows(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    cdef Float32Job job = (<Float32Job*>context)[0]
    cdef Py_ssize_t i, k, count
    cdef const double* row
    cdef float* out
    for i in range(first, end):
        row = job.rows.values + job.rows.starts[i]
        out = job.out + job.rows.starts[i]
        count = job.rows.starts[i + 1] - job.rows.starts[i]
        for k in range(count):
            out[k] = <float>((row[k] - job.centre[k] if job.centre else row[k]) * job.scale)
        job.norms[i] = power_sum(out, count, 0, True)


cdef inline double compensated_sum(const floating* x, Py_ssize_t n, bint squares) noexcept nogil:
    """The sum of |x| or x^2, compensated, so that its error does not grow with n."""
    cdef double[LANES] lane, lost
    cdef double term, after
    cdef double total = 0
    cdef Py_ssize_t i, k
    cdef Py_ssize_t whole = n - n % LANES
    for k in range(LANES):
        lane[k] = x[whole + k] if whole + k < n else 0
        lost[k] = 0
        lane[k] = lane[k] * lane[k] if squares else fabs(lane[k])
    for i in range(whole // LANES):
        for k in range(LANES):
            term = x[i * LANES + k]
            term = (term * term if squares else fabs(term)) - lost[k]
            after = lane[k] + term
            lost[k] = (after - lane[k]) - term
            lane[k] = after
    for k in range(LANES):
        total += lane[k]
    return total


cdef struct SumJob:
    const void* values
    const int64_t* starts
    bint float32, squares
    double* out


def own_products(const floating[::1] values, const int64_t[::1] starts, bint squares,
                 int n_threads):
    """Each row's sum of squares or of absolute values, within 10 units of roundoff."""
    cdef Py_ssize_t n = starts.shape[0] - 1
    result = np.zeros(n)
    cdef double[::1] out = result
    cdef SumJob job
    if values.shape[0]:
        job = SumJob(&values[0], &starts[0], sizeof(floating) == 4, squares, &out[0])
        with nogil:
            parallel_for(sum_rows, &job, n, n_threads)
    return result


cdef void sum_rows(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    cdef SumJob job = (<SumJob*>context)[0]
    cdef Py_ssize_t i, at, count
    for i in range(first, end):
        at = job.starts[i]
        count = job.starts[i + 1] - job.starts[i]
        if job.float32:
            job.out[i] = compensated_sum(<const float*>job.values + at, count, job.squares)
        else:
            job.out[i] = compensated_sum(<const double*>job.values + at, count, job.squares)


cdef struct UnitJob:
    RowPointers rows
    double* out


def unit_rows(const double[::1] values, const int64_t[::1] starts, int n_threads):
    """The values of the rows at length 1. An empty row stays empty. Zeros change no bit."""
    result = np.empty(values.shape[0])
    cdef double[::1] out = result
    cdef UnitJob job
    if values.shape[0]:
        job = UnitJob(pointers_to(values, None, starts), &out[0])
        with nogil:
            parallel_for(scale_rows, &job, starts.shape[0] - 1, n_threads)
    return result


cdef void scale_rows(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    """Dividing by the largest entry first keeps the squares in range. The sum is compensated."""
    cdef UnitJob job = (<UnitJob*>context)[0]
    cdef Py_ssize_t i, k, count
    cdef const double* row
    cdef double* out
    cdef double largest, total, lost, term, after
    for i in range(first, end):
        row = job.rows.values + job.rows.starts[i]
        out = job.out + job.rows.starts[i]
        count = job.rows.starts[i + 1] - job.rows.starts[i]
        largest = 0
        for k in range(count):
            largest = max(largest, fabs(row[k]))
        if largest == 0:
            largest = 1
        total = 1
        lost = 0
        for k in range(count):  # `total` stays above every term, so `lost` is exact
            out[k] = row[k] / largest
            term = out[k] * out[k]
            after = total + term
            lost += term - (after - total)
            total = after
        total = 1 / sqrt(max(total - 1 + lost, 1))
        for k in range(count):
            out[k] *= total


def rows_are_close(samples, double fraction):
    """Whether most of a few pairs of rows are apart by less than this fraction of their squared
    norms. Rows that are bunched far from the origin are."""
    cdef RowPointers rows = pointers_to(samples.values, samples.columns, samples.starts)
    cdef Py_ssize_t pair, i, j, e, f
    cdef Py_ssize_t n = len(samples)
    cdef Py_ssize_t n_close = 0
    cdef double squares, dot
    if not n:
        return False
    for pair in range(N_PAIRS):
        i = 2 * pair * n // (2 * N_PAIRS)
        j = (2 * pair + 1) * n // (2 * N_PAIRS)
        if i == j:
            j = (i + 1) % n
        squares = 0
        dot = 0
        f = rows.starts[j]
        for e in range(rows.starts[i], rows.starts[i + 1]):
            while rows.columns and f < rows.starts[j + 1] and rows.columns[f] < rows.columns[e]:
                f += 1
            if not rows.columns or (f < rows.starts[j + 1] and rows.columns[f] == rows.columns[e]):
                dot += rows.values[e] * rows.values[f]
                f += 1
        for e in (i, j):
            squares += power_sum(rows.values + rows.starts[e], rows.starts[e + 1] - rows.starts[e],
                                 0, True)
        if squares - 2 * dot < fraction * squares:
            n_close += 1
    return 2 * n_close > N_PAIRS
