"""128-bit digests of rows, by which a later fit recognises them. Stored models hold them.

A digest is a sum over a row's nonzero entries, so the container of X does not change it.
"""

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy

import numpy as np

from svmfast._parallel._pieces import NUMBERS, pieces


cdef inline uint64_t scramble(uint64_t x) noexcept nogil:
    """The finaliser of SplitMix64 (Steele, Lea and Flood): each bit of x flips half the others."""
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL
    return x ^ (x >> 31)


def digests_of(X):
    """Two uint64 for each row of a Table."""
    cdef bint dense = isinstance(X, np.ndarray)
    cdef const double[::1] values
    cdef const int64_t[::1] columns, starts
    cdef Py_ssize_t i, e, n
    cdef uint64_t column, low, high
    cdef uint64_t bits = 0
    cdef uint64_t[:, ::1] out
    result = np.empty((X.shape[0], 2), np.uint64)
    for part in pieces(X.shape[0], NUMBERS * X.shape[0] / (X.size + 1)):
        piece = X[part]
        out = result[part]
        n = part.stop - part.start
        if dense:
            values = piece.reshape(-1)
            starts = np.arange(n + 1, dtype=np.int64) * X.shape[1]
        else:
            values = piece.data
            starts = piece.indptr.astype(np.int64)
            columns = piece.indices.astype(np.int64)
        with nogil:
            for i in range(n):
                low = 0
                high = 0
                for e in range(starts[i], starts[i + 1]):
                    if values[e] != 0:
                        memcpy(&bits, &values[e], sizeof(double))
                        column = e - starts[i] if dense else columns[e]
                        low += scramble(bits + scramble(2 * column + 1))
                        high += scramble(scramble(bits) + scramble(2 * column + 2))
                out[i, 0] = low
                out[i, 1] = high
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
