"""One pass over a square matrix that shows whether it is finite and symmetric."""

from cython cimport floating

from svmfast._common._team cimport share

import numpy as np


cdef enum:
    STRANDS = 8  # independent partial sums, so that the pass is not bound by one adder
    BANDS = 16  # of rows, each with its own column sums, whatever the thread count

cdef struct Pass:
    const char* entries
    Py_ssize_t n, row_bytes, first, n_rows
    bint single
    const double* probe
    double* sums


cdef void add_row(const floating* row, Py_ssize_t n, Py_ssize_t i, const double* probe,
                  double* sums) noexcept nogil:
    cdef double[STRANDS] strand = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef double own = probe[i]
    cdef Py_ssize_t j, k
    for j in range(n // STRANDS):
        for k in range(STRANDS):
            strand[k] += row[j * STRANDS + k] * probe[j * STRANDS + k]
    for j in range(n - n % STRANDS, n):
        strand[0] += row[j] * probe[j]
    for j in range(n):
        sums[j] -= row[j] * own
    for k in range(STRANDS):
        sums[i] += strand[k]


cdef void add_bands(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    cdef const Pass* job = <Pass*>context
    cdef Py_ssize_t band, i
    cdef const char* row
    for band in range(first, end):
        for i in range(job.first + job.n_rows * band // BANDS,
                       job.first + job.n_rows * (band + 1) // BANDS):
            row = job.entries + i * job.row_bytes
            if job.single:
                add_row(<const float*>row, job.n, i, job.probe, job.sums + band * job.n)
            else:
                add_row(<const double*>row, job.n, i, job.probe, job.sums + band * job.n)


def skew_product(matrix, const double[::1] probe, slice rows, int n_threads):
    """The share of these rows in (K - K') @ probe. Each row of K must be contiguous."""
    result = np.zeros((BANDS, len(matrix)))
    cdef double[:, ::1] sums = result
    cdef Pass job = Pass(<const char*><size_t>matrix.ctypes.data, len(matrix), matrix.strides[0],
                         rows.start, rows.stop - rows.start, matrix.dtype == np.float32,
                         &probe[0], &sums[0, 0])
    with nogil:
        share(add_bands, &job, BANDS, n_threads)
    return result.sum(axis=0)
