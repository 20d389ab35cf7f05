"""One pass over a square matrix that shows whether it is finite and symmetric."""

from cython cimport floating

from svmfast._parallel._team cimport parallel_for

import numpy as np


cdef enum:
    ROWS = 6
    LANES = 2  # partial sums of a row: a vector of every CPU
    BANDS = 16  # of rows, each with its own column sums, whatever the thread count

cdef struct SkewJob:
    const char* entries
    Py_ssize_t n, row_step, first, n_rows
    bint float32
    const double* probe
    double* sums


cdef void add_rows(const floating* entries, const SkewJob* job, Py_ssize_t first, Py_ssize_t end,
                   double* sums) noexcept nogil:
    """Up to ROWS rows side by side, which memory delivers faster than one after another."""
    cdef const floating* row[ROWS]
    cdef double[ROWS] own
    cdef double[ROWS * LANES] lane
    cdef double[LANES] column
    cdef const double* probe = job.probe
    cdef double entry
    cdef Py_ssize_t r, j, k
    cdef Py_ssize_t n = job.n
    for r in range(ROWS):  # spare ones repeat the last, without weight
        row[r] = entries + min(first + r, end - 1) * job.row_step
        own[r] = probe[first + r] if first + r < end else 0
        for k in range(LANES):
            lane[r * LANES + k] = 0
    for j in range(n // LANES):
        for k in range(LANES):
            column[k] = sums[j * LANES + k]
        for r in range(ROWS):
            for k in range(LANES):
                entry = row[r][j * LANES + k]
                lane[r * LANES + k] += entry * probe[j * LANES + k]
                column[k] -= entry * own[r]
        for k in range(LANES):
            sums[j * LANES + k] = column[k]
    for r in range(min(ROWS, end - first)):
        for j in range(n - n % LANES, n):
            sums[first + r] += row[r][j] * probe[j]
            sums[j] -= row[r][j] * own[r]
        for k in range(LANES):
            sums[first + r] += lane[r * LANES + k]


cdef void add_bands(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    cdef const SkewJob* job = <SkewJob*>context
    cdef Py_ssize_t band, i, last
    for band in range(first, end):
        i = job.first + job.n_rows * band // BANDS
        last = job.first + job.n_rows * (band + 1) // BANDS
        while i < last:
            if job.float32:
                add_rows(<const float*>job.entries, job, i, last, job.sums + band * job.n)
            else:
                add_rows(<const double*>job.entries, job, i, last, job.sums + band * job.n)
            i += ROWS


def skew_product(matrix, const double[::1] probe, slice rows, int n_threads):
    """The part of these rows in (K - K') @ probe. Each row of K must be contiguous."""
    result = np.zeros((BANDS, len(matrix)))
    cdef double[:, ::1] sums = result
    cdef SkewJob job = SkewJob(<const char*><size_t>matrix.ctypes.data, len(matrix),
                               matrix.strides[0] // matrix.itemsize, rows.start,
                               rows.stop - rows.start, matrix.dtype == np.float32,
                               &probe[0], &sums[0, 0])
    with nogil:
        parallel_for(add_bands, &job, BANDS, n_threads)
    return result.sum(axis=0)
