"""Single passes over the rows of a dense or CSR matrix."""

from cython cimport floating
from cython.parallel cimport prange
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcmp, memcpy

import numpy as np


cdef enum:
    # Independent partial sums, so that a pass is not bound by the latency of one adder.
    STRANDS = 8


cdef inline double power_sum(
    const floating* x, Py_ssize_t n, double origin, bint squares
) noexcept nogil:
    cdef double[STRANDS] strand
    cdef double value, total = 0
    cdef Py_ssize_t i, k, whole = n - n % STRANDS
    for k in range(STRANDS):
        strand[k] = 0
    for i in range(whole // STRANDS):
        for k in range(STRANDS):
            value = x[i * STRANDS + k] - origin
            strand[k] += value * value if squares else value
    for i in range(whole, n):
        value = x[i] - origin
        total += value * value if squares else value
    for k in range(STRANDS):
        total += strand[k]
    return total


def moments(const double[::1] values, const int64_t[::1] starts, Py_ssize_t n_features,
            int n_threads):
    """Each row's mean, squared distance from that mean, and squared norm."""
    cdef Py_ssize_t i, count, n = starts.shape[0] - 1
    cdef const double* first = &values[0] if values.shape[0] else NULL
    cdef double mean
    result = np.empty((3, n))
    cdef double[:, ::1] out = result
    for i in prange(n, nogil=True, num_threads=n_threads, schedule="static"):
        count = starts[i + 1] - starts[i]
        mean = power_sum(first + starts[i], count, 0, False) / n_features
        out[0, i] = mean
        out[1, i] = (power_sum(first + starts[i], count, mean, True)
                     + (n_features - count) * mean * mean)
        out[2, i] = power_sum(first + starts[i], count, 0, True)
    return result


def rounded(const double[::1] values, const int64_t[::1] starts, const double[::1] centre,
            double scale, int n_threads):
    """(values - centre) * scale in float32, and its rows' squared norms.

    `centre` has an entry per column of a dense matrix, or is None.
    """
    cdef Py_ssize_t i, k, count, n = starts.shape[0] - 1
    cdef const double* first = &values[0] if values.shape[0] else NULL
    cdef const double* origin = &centre[0] if centre is not None else NULL
    cdef const double* row
    cdef float* to
    result, norms = np.empty(values.shape[0] + 1, np.float32), np.empty(n)
    cdef float[::1] out = result
    cdef double[::1] out_norms = norms
    for i in prange(n, nogil=True, num_threads=n_threads, schedule="static"):
        row, to, count = first + starts[i], &out[starts[i]], starts[i + 1] - starts[i]
        for k in range(count):
            to[k] = <float>((row[k] - origin[k] if origin else row[k]) * scale)
        out_norms[i] = power_sum(to, count, 0, True)
    return result[:values.shape[0]], norms


def nonzero_starts(const double[:, ::1] X, int n_threads):
    """The row offsets that X would have as CSR."""
    cdef Py_ssize_t i, k
    cdef const double* row
    cdef int64_t count
    starts = np.zeros(X.shape[0] + 1, np.int64)
    cdef int64_t[::1] out = starts
    for i in prange(X.shape[0], nogil=True, num_threads=n_threads, schedule="static"):
        row, count = &X[i, 0], 0
        for k in range(X.shape[1]):
            count = count + (row[k] != 0)
        out[i + 1] = count
    return np.cumsum(starts, out=starts)


def compress(const double[:, ::1] X, const int64_t[::1] starts, int n_threads):
    """The values and columns of X as CSR, given its `nonzero_starts`."""
    cdef Py_ssize_t i, k, at, end
    cdef const double* row
    values = np.zeros(starts[X.shape[0]])
    columns = np.zeros(len(values), np.int32)
    cdef double[::1] out_values = values
    cdef int32_t[::1] out_columns = columns
    for i in prange(X.shape[0], nogil=True, num_threads=n_threads, schedule="static"):
        row, at, end = &X[i, 0], starts[i], starts[i + 1]
        for k in range(X.shape[1]):
            if at == end:
                break
            # Write every entry and advance past the nonzero ones: no branch to mispredict.
            out_values[at] = row[k]
            out_columns[at] = <int32_t>k
            at = at + (row[k] != 0)
    return values, columns


cdef uint64_t GOLDEN = 0x9E3779B97F4A7C15ULL  # 2^64 over the golden ratio


cdef inline uint64_t stir(uint64_t x) noexcept nogil:
    x = (x ^ (x >> 32)) * GOLDEN
    return x ^ (x >> 29)


def first_copies(samples, int n_threads):
    """For each row, the first row with the same bits. Rows are hashed, and then compared."""
    cdef const double[::1] values = samples.values
    cdef const int32_t[::1] columns = samples.columns
    cdef const int64_t[::1] starts = samples.starts
    cdef bint dense = samples.columns is None
    cdef Py_ssize_t i, j, e, count, n = starts.shape[0] - 1
    cdef uint64_t bits = 0, total, slot, mask = (1 << int(2 * n).bit_length()) - 1
    cdef uint64_t[::1] hashes = np.empty(n, np.uint64)
    cdef int32_t[::1] table = np.full(mask + 1, -1, np.int32)
    result = np.empty(n, np.int32)
    cdef int32_t[::1] out = result
    with nogil:
        for i in prange(n, num_threads=n_threads, schedule="static"):
            total = 0
            for e in range(starts[i], starts[i + 1]):
                bits = 0
                memcpy(&bits, &values[e], sizeof(double))
                total = total + stir(bits + (e - starts[i] if dense else columns[e]) * GOLDEN)
            hashes[i] = stir(total)
        for i in range(n):
            slot, count = hashes[i] & mask, starts[i + 1] - starts[i]
            while table[slot] >= 0:
                j = table[slot]
                if hashes[j] == hashes[i] and starts[j + 1] - starts[j] == count and (
                    count == 0
                    or not memcmp(&values[starts[i]], &values[starts[j]], 8 * count)
                    and (dense or not memcmp(&columns[starts[i]], &columns[starts[j]], 4 * count))
                ):
                    break
                slot = (slot + 1) & mask
            if table[slot] < 0:
                table[slot] = <int32_t>i
            out[i] = table[slot]
    return result


def project(samples, weights, Py_ssize_t n_outputs, int n_threads):
    """samples @ weights, transposed, where `weights` is CSR with a row per feature.

    Terms are added in column order, so dense and sparse samples give the same bits.
    """
    cdef const double[::1] values = samples.values, weight = weights.values
    cdef const int32_t[::1] columns = samples.columns, output = weights.columns
    cdef const int64_t[::1] starts = samples.starts, weight_starts = weights.starts
    cdef bint dense = samples.columns is None
    cdef Py_ssize_t i, e, f, k, n = starts.shape[0] - 1
    result = np.zeros((n, n_outputs))
    cdef double[:, ::1] out = result
    for i in prange(n, nogil=True, num_threads=n_threads, schedule="static"):
        for e in range(starts[i], starts[i + 1]):
            k = e - starts[i] if dense else columns[e]
            for f in range(weight_starts[k], weight_starts[k + 1]):
                out[i, output[f]] += values[e] * weight[f]
    return np.ascontiguousarray(result.T)
