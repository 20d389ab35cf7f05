"""128-bit digests of rows, by which a later fit recognises them. Stored models hold them.

A digest is a sum over a row's nonzero entries, so the container of X does not change it.
"""

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from svmfast._parallel._team cimport parallel_for

import numpy as np

from svmfast._parallel._pieces import NUMBERS, pieces
from svmfast._parallel._threads import threads_for_pass


cdef inline uint64_t scramble(uint64_t x) noexcept nogil:
    """The finaliser of SplitMix64 (Steele, Lea and Flood): each bit of x flips half the others."""
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL
    return x ^ (x >> 31)


cdef struct Rows:
    const double* values
    const int64_t* starts
    const int64_t* columns  # NULL if the rows are dense
    const uint64_t* keys  # two for each column of dense rows
    uint64_t* out


cdef void digest_rows(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    cdef Rows rows = (<Rows*>context)[0]
    cdef Py_ssize_t i, e, start
    cdef uint64_t low, high, low_key, high_key, mask
    cdef uint64_t bits = 0
    for i in range(first, end):
        low = 0
        high = 0
        start = rows.starts[i]
        for e in range(start, rows.starts[i + 1]):
            if rows.columns:
                low_key = scramble(2 * <uint64_t>rows.columns[e] + 1)
                high_key = scramble(2 * <uint64_t>rows.columns[e] + 2)
            else:
                low_key = rows.keys[2 * (e - start)]
                high_key = rows.keys[2 * (e - start) + 1]
            memcpy(&bits, &rows.values[e], sizeof(double))
            mask = -<uint64_t>(rows.values[e] != 0)  # a branch would be unpredictable
            low += mask & scramble(bits + low_key)
            high += mask & scramble(scramble(bits) + high_key)
        rows.out[2 * i] = low
        rows.out[2 * i + 1] = high


def digests_of(X, int n_threads=1):
    """Two uint64 for each row of a Table."""
    cdef bint dense = isinstance(X, np.ndarray)
    cdef const double[::1] values
    cdef const int64_t[::1] columns, starts
    cdef Py_ssize_t i, n
    cdef int n_used
    cdef uint64_t[:, ::1] out
    cdef uint64_t[::1] keys = np.empty(2 * X.shape[1] * dense + 1, np.uint64)
    cdef Rows rows
    for i in range(keys.shape[0]):
        keys[i] = scramble(i + 1)
    result = np.zeros((X.shape[0], 2), np.uint64)
    for part in pieces(X.shape[0], NUMBERS * X.shape[0] / (X.size + 1)):
        n = part.stop - part.start
        piece = X if n == X.shape[0] else X[part]  # a slice of CSR is a copy
        if not piece.size:
            continue
        out = result[part]
        rows = Rows(NULL, NULL, NULL, &keys[0], &out[0, 0])
        if dense:
            values = piece.reshape(-1)
            starts = np.arange(n + 1, dtype=np.int64) * X.shape[1]
        else:
            values = piece.data
            starts = piece.indptr.astype(np.int64)
            columns = piece.indices.astype(np.int64)
            rows.columns = &columns[0]
        rows.values = &values[0]
        rows.starts = &starts[0]
        n_used = threads_for_pass(values.shape[0], n_threads)
        with nogil:
            parallel_for(digest_rows, &rows, n, n_used)
    return result


def first_equals(const uint64_t[:, ::1] digests):
    """For each digest, the place of the first one that equals it."""
    cdef Py_ssize_t i
    cdef Py_ssize_t n = digests.shape[0]
    cdef uint64_t slot
    cdef uint64_t mask = (1 << int(2 * n).bit_length()) - 1
    cdef int32_t[::1] table = np.full(mask + 1, -1, np.int32)
    result = np.empty(n, np.int32)
    cdef int32_t[::1] out = result
    for part in pieces(n, NUMBERS / 10):
        for i in range(part.start, part.stop):
            slot = digests[i, 0] & mask
            while table[slot] >= 0 and (digests[table[slot], 0] != digests[i, 0]
                                        or digests[table[slot], 1] != digests[i, 1]):
                slot = (slot + 1) & mask
            if table[slot] < 0:
                table[slot] = <int32_t>i
            out[i] = table[slot]
    return result
