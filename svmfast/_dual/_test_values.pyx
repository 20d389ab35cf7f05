"""K @ coef in float64, for the test rows of each set of Problems."""

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from svmfast._data._pairs cimport packed_pair
from svmfast._kernel._gamma_scale cimport GammaScale
from svmfast._kernel._reader cimport KernelReader
from svmfast._simd._memory cimport Doubles, Ints, doubles, ints, pointers_to
from svmfast._simd._routines cimport CHUNK, padded

import numpy as np


cdef enum:
    # With more than two classes, a block of K this large is weighed for every pair that needs it.
    BLOCK_ROWS = 256
    BLOCK_COLUMNS = 4 * CHUNK


def kernel_sums(KernelReader reader, problems, const double[:, ::1] coef,
                const int32_t[::1] rows, const int64_t[::1] row_starts):
    """A row for each problem of a set, and a column for each of `rows`. Set i has those from
    row_starts[i] to row_starts[i + 1]. `coef` is packed, and the reader is new."""
    cdef Sums sums = Sums(reader, problems, coef)
    result = np.zeros((problems.n_problems // problems.n_sets, rows.shape[0]))
    cdef double[:, ::1] out = result
    cdef Py_ssize_t i, first
    with nogil:
        for i in range(row_starts.shape[0] - 1):
            first = row_starts[i]
            sums.add_set(i, &rows[first], row_starts[i + 1] - first, &out[0, first], out.shape[1])
    return result


@cython.final
cdef class Sums:
    cdef KernelReader reader
    cdef const int32_t[::1] variable_rows
    cdef const int64_t[::1] starts
    cdef const double[:, ::1] coef
    cdef Py_ssize_t n_ranges
    cdef const double[::1] gamma_shares
    cdef GammaScale gamma  # None if all sets have the reader's
    cdef list memory
    cdef Ints support, support_rows
    cdef Doubles weights, line
    cdef void** block
    cdef void** picked

    def __init__(self, KernelReader reader, problems, const double[:, ::1] coef):
        self.reader = reader
        self.variable_rows = problems.rows
        self.starts = problems.starts
        self.coef = coef
        self.n_ranges = problems.n_ranges
        if problems.gamma_shares is not None:
            self.gamma_shares = problems.gamma_shares
            self.gamma = GammaScale(reader)
        self.memory = []
        cdef Py_ssize_t j
        cdef Py_ssize_t largest = np.diff(problems.starts[::self.n_ranges]).max()
        self.support = ints(self.memory, largest)
        self.support_rows = ints(self.memory, largest)
        self.weights = doubles(self.memory, largest)
        if self.n_ranges > 2:
            self.line = doubles(self.memory, (BLOCK_COLUMNS + 1) * BLOCK_ROWS)
            self.block = pointers_to(self.memory, BLOCK_COLUMNS)
            self.picked = pointers_to(self.memory, BLOCK_COLUMNS)
            for j in range(BLOCK_COLUMNS):
                self.block[j] = self.line + (j + 1) * BLOCK_ROWS

    cdef int add_set(self, Py_ssize_t number, const int32_t* rows, Py_ssize_t n_rows, double* out,
                     Py_ssize_t stride) except -1 nogil:
        cdef const int64_t* starts = &self.starts[number * self.n_ranges]
        cdef Py_ssize_t n_support = self.list_support(starts[0], starts[self.n_ranges])
        cdef Py_ssize_t j, down, across, top, left
        if self.gamma is not None:
            self.gamma.set_share(self.gamma_shares[number])
        if self.n_ranges <= 2:
            for j in range(n_support):
                self.weights[j] = self.coef[0, self.support[j]]
            return self.reader.accumulate(rows, n_rows, self.support_rows, n_support, self.weights,
                                          out)
        for down in range((n_rows + BLOCK_ROWS - 1) // BLOCK_ROWS):
            top = down * BLOCK_ROWS
            for across in range((n_support + BLOCK_COLUMNS - 1) // BLOCK_COLUMNS):
                left = across * BLOCK_COLUMNS
                self.add_block(starts, rows + top, min(BLOCK_ROWS, n_rows - top), left,
                               min(BLOCK_COLUMNS, n_support - left), out + top, stride)
        return 0

    cdef Py_ssize_t list_support(self, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
        cdef Py_ssize_t v, row
        cdef Py_ssize_t n_support = 0
        for v in range(first, end):
            for row in range(self.coef.shape[0]):
                if self.coef[row, v] != 0:
                    self.support[n_support] = <int32_t>v
                    self.support_rows[n_support] = self.variable_rows[v]
                    n_support += 1
                    break
        return n_support

    cdef int add_block(self, const int64_t* starts, const int32_t* rows, Py_ssize_t n_rows,
                       Py_ssize_t left, Py_ssize_t n_columns, double* out,
                       Py_ssize_t stride) except -1 nogil:
        """For the support vectors from `left` on. `starts` are those of the set's classes."""
        cdef const int32_t* support = self.support + left
        cdef double* pair_out
        cdef Py_ssize_t own, row, i, j, n_picked
        cdef Py_ssize_t first = 0
        cdef Py_ssize_t end = 0
        self.reader.fill(rows, n_rows, self.support_rows + left, n_columns, self.block)
        for own in range(self.n_ranges):
            first = end
            while end < n_columns and support[end] < starts[own + 1]:
                end += 1
            if first == end:
                continue
            for row in range(self.n_ranges - 1):
                n_picked = 0
                for j in range(first, end):
                    self.picked[n_picked] = self.block[j]
                    self.weights[n_picked] = self.coef[row, support[j]]
                    n_picked += self.weights[n_picked] != 0  # a branch would be unpredictable
                memset(self.line, 0, padded(n_rows) * sizeof(double))
                self.reader.combine(self.picked, n_picked, self.weights, n_rows, self.line)
                pair_out = out + packed_pair(own, row, self.n_ranges) * stride
                for i in range(n_rows):
                    pair_out[i] += self.line[i]
        return 0
