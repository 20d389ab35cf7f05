"""Copying rows: from an array into CSR, and some rows out of either."""

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from svmfast._parallel._team cimport parallel_for
from svmfast._simd._arrays cimport start_of

import numpy as np


def has_nonzeros(const double[:, ::1] X, double least):
    """Whether X has at least so many. It reads no more rows than it must."""
    cdef Py_ssize_t i, k
    cdef Py_ssize_t count = 0
    cdef Py_ssize_t d = X.shape[1]
    cdef const double* row
    if not d:
        return least <= 0
    with nogil:
        for i in range(X.shape[0]):
            if count >= least:
                break
            row = &X[i, 0]
            for k in range(d):
                count += is_nonzero(row[k])
    return count >= least


cdef inline uint64_t is_nonzero(double x) noexcept nogil:
    """x != 0, in integer operations that every instruction set has for vectors."""
    cdef uint64_t bits = 0
    memcpy(&bits, &x, sizeof(double))
    bits <<= 1
    return (bits | -bits) >> 63


def dense_starts(Py_ssize_t n_rows, Py_ssize_t n_features):
    """The row offsets of an array."""
    starts = np.empty(n_rows + 1, np.int64)
    cdef int64_t* start = <int64_t*>start_of(starts)
    cdef Py_ssize_t i
    for i in range(n_rows + 1):
        start[i] = i * n_features
    return starts


cdef struct CountJob:
    const double* X
    Py_ssize_t n_features
    int64_t* counts


def nonzero_starts(const double[:, ::1] X, int n_threads):
    """The row offsets that X would have as CSR."""
    starts = np.zeros(X.shape[0] + 1, np.int64)
    cdef int64_t[::1] out = starts
    cdef CountJob job
    if X.shape[0] and X.shape[1]:
        job = CountJob(&X[0, 0], X.shape[1], &out[1])
        with nogil:
            parallel_for(count_nonzeros, &job, X.shape[0], n_threads)
    return np.cumsum(starts, out=starts)


cdef void count_nonzeros(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    cdef CountJob job = (<CountJob*>context)[0]
    cdef Py_ssize_t i, k
    cdef int64_t count
    for i in range(first, end):
        count = 0
        for k in range(job.n_features):
            count += is_nonzero(job.X[i * job.n_features + k])
        job.counts[i] = count


cdef struct CompressJob:
    const double* X
    Py_ssize_t n_features
    const int64_t* starts
    double* values
    int32_t* columns


def compress(const double[:, ::1] X, const int64_t[::1] starts, int n_threads):
    """The values and columns of X as CSR, given its `nonzero_starts`."""
    values = np.zeros(starts[X.shape[0]])
    columns = np.zeros(len(values), np.int32)
    cdef double[::1] out_values = values
    cdef int32_t[::1] out_columns = columns
    cdef CompressJob job
    if len(values):
        job = CompressJob(&X[0, 0], X.shape[1], &starts[0], &out_values[0], &out_columns[0])
        with nogil:
            parallel_for(compress_rows, &job, X.shape[0], n_threads)
    return values, columns


cdef void compress_rows(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    cdef CompressJob job = (<CompressJob*>context)[0]
    cdef Py_ssize_t i, k, at, stop
    cdef const double* row
    for i in range(first, end):
        row = job.X + i * job.n_features
        at = job.starts[i]
        stop = job.starts[i + 1]
        for k in range(job.n_features):
            if at == stop:
                break
            # Write every entry and advance past the nonzero ones: no branch to mispredict.
            job.values[at] = row[k]
            job.columns[at] = <int32_t>k
            at += row[k] != 0


cdef struct GatherJob:
    const double* X
    const int32_t* rows
    Py_ssize_t n_features
    double* out


def gather(const double[:, ::1] X, const int32_t[::1] rows, double[:, ::1] out, int n_threads):
    """out[:] = X[rows], for at least one row and one column."""
    cdef GatherJob job = GatherJob(&X[0, 0], &rows[0], X.shape[1], &out[0, 0])
    with nogil:
        parallel_for(gather_rows, &job, rows.shape[0], n_threads)


cdef void gather_rows(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    cdef GatherJob job = (<GatherJob*>context)[0]
    cdef Py_ssize_t i
    cdef Py_ssize_t d = job.n_features
    for i in range(first, end):
        memcpy(job.out + i * d, job.X + job.rows[i] * d, d * sizeof(double))


def gather_sparse(values, columns, offsets, const int32_t[::1] rows):
    """The arrays of these rows of CSR, from its own. Its indices are int32 or int64."""
    values = np.ascontiguousarray(values, np.float64)
    columns = np.ascontiguousarray(columns)
    offsets = np.ascontiguousarray(offsets, np.int64)
    starts = np.zeros(rows.shape[0] + 1, np.int64)
    cdef const int64_t* offset = <const int64_t*>start_of(offsets)
    cdef int64_t* start = <int64_t*>start_of(starts)
    cdef Py_ssize_t i, size
    for i in range(rows.shape[0]):
        start[i + 1] = start[i] + offset[rows[i] + 1] - offset[rows[i]]

    cdef const char* source
    cdef char* out
    arrays = []
    for array in values, columns:
        arrays.append(np.empty(start[rows.shape[0]], array.dtype))
        size = array.itemsize
        source = <const char*>start_of(array)
        out = <char*>start_of(arrays[len(arrays) - 1])
        for i in range(rows.shape[0]):
            memcpy(out + start[i] * size, source + offset[rows[i]] * size,
                   (start[i + 1] - start[i]) * size)
    return arrays[0], arrays[1], starts.astype(columns.dtype)
