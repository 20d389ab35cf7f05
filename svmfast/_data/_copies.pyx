"""Finding the rows that repeat an earlier one."""

from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcmp, memcpy

from svmfast._data._row_pointers cimport RowPointers, pointers_to
from svmfast._parallel._team cimport parallel_for

import numpy as np

cdef uint64_t GOLDEN = 0x9E3779B97F4A7C15ULL  # 2^64 over the golden ratio


cdef inline uint64_t mix(uint64_t x) noexcept nogil:
    x = (x ^ (x >> 32)) * GOLDEN
    return x ^ (x >> 29)


cdef struct HashJob:
    RowPointers rows
    uint64_t* hashes


cdef void hash_rows(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    cdef HashJob job = (<HashJob*>context)[0]
    cdef RowPointers rows = job.rows
    cdef Py_ssize_t i, e, start
    cdef uint64_t total
    cdef uint64_t bits = 0
    for i in range(first, end):
        total = 0
        start = rows.starts[i]
        for e in range(start, rows.starts[i + 1]):
            memcpy(&bits, rows.values + e, sizeof(double))
            total += mix(bits + (rows.columns[e] if rows.columns else e - start) * GOLDEN)
        job.hashes[i] = mix(total)


cdef inline bint are_equal(const RowPointers* rows, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    cdef Py_ssize_t a = rows.starts[i]
    cdef Py_ssize_t b = rows.starts[j]
    cdef Py_ssize_t count = rows.starts[i + 1] - a
    if rows.starts[j + 1] - b != count:
        return False
    if count == 0:
        return True
    if memcmp(rows.values + a, rows.values + b, count * sizeof(double)):
        return False
    if rows.columns == NULL:
        return True
    return memcmp(rows.columns + a, rows.columns + b, count * sizeof(int32_t)) == 0


def first_copies(samples, int n_threads):
    """For each row, the first row with the same bits. Rows are hashed, and then compared."""
    cdef Py_ssize_t i, j
    cdef Py_ssize_t n = len(samples.starts) - 1
    cdef uint64_t slot
    cdef uint64_t mask = (1 << int(2 * n).bit_length()) - 1
    cdef uint64_t[::1] hashes = np.empty(n, np.uint64)
    cdef int32_t[::1] table = np.full(mask + 1, -1, np.int32)
    result = np.empty(n, np.int32)
    cdef int32_t[::1] out = result
    if not n:
        return result
    cdef RowPointers rows = pointers_to(samples.values, samples.columns, samples.starts)
    cdef HashJob job = HashJob(rows, &hashes[0])
    with nogil:
        parallel_for(hash_rows, &job, n, n_threads)
        for i in range(n):
            slot = hashes[i] & mask
            while table[slot] >= 0:
                j = table[slot]
                if hashes[j] == hashes[i] and are_equal(&rows, i, j):
                    break
                slot = (slot + 1) & mask
            if table[slot] < 0:
                table[slot] = <int32_t>i
            out[i] = table[slot]
    return result
