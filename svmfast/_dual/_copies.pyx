"""The loops of _duplicates.py that NumPy has no quick way for."""

from libc.stdint cimport int32_t, int64_t

import numpy as np


def first_in_range(const int32_t[::1] rows, const int64_t[::1] starts, Py_ssize_t n_rows):
    """For each variable, the first of its range with the same row."""
    cdef Py_ssize_t number, v
    cdef Py_ssize_t[::1] first_with = np.full(n_rows, -1, np.intp)
    result = np.empty(rows.shape[0], np.intp)
    cdef Py_ssize_t[::1] out = result
    for number in range(starts.shape[0] - 1):
        for v in range(starts[number], starts[number + 1]):
            if first_with[rows[v]] < starts[number]:
                first_with[rows[v]] = v
            out[v] = first_with[rows[v]]
    return result


def fill_in_turn(double[::1] rest, const Py_ssize_t[::1] owners, const double[::1] bounds):
    """Each member takes what is left of its owner's `rest`, up to its bound."""
    cdef Py_ssize_t i
    result = np.empty(owners.shape[0])
    cdef double[::1] parts = result
    for i in range(owners.shape[0]):
        parts[i] = min(bounds[i], rest[owners[i]])
        rest[owners[i]] -= parts[i]
    return result
