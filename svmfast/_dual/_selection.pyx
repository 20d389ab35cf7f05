"""Each fold's own variables, from those of all rows."""

from libc.stdint cimport int32_t, int64_t

import numpy as np


def select_variables(const int32_t[::1] variable_rows, const int64_t[:, ::1] range_starts,
                     const int64_t[::1] rows, const int64_t[::1] row_starts,
                     const int64_t[::1] n_train, Py_ssize_t n_rows):
    """Fold i trains on the `n_train[i]` of `rows` from row_starts[i] on, all below `n_rows`. It
    takes the variables of those rows from the ranges that begin at range_starts[i].

    Returns for each variable that is taken its number, the place of its row in `rows` and how often
    the fold has that row. And where each range of each fold begins, with the end of the last.
    """
    cdef Py_ssize_t n_folds = n_train.shape[0]
    cdef Py_ssize_t n_ranges = range_starts.shape[1] - 1
    cdef Py_ssize_t fold, i, v, own
    cdef Py_ssize_t room = 1
    for fold in range(n_folds):
        room += range_starts[fold, n_ranges] - range_starts[fold, 0]
    taken = np.empty((3, room), np.int64)
    starts = np.zeros(n_folds * n_ranges + 1, np.int64)
    cdef int64_t[:, ::1] out = taken
    cdef int64_t[::1] out_starts = starts
    cdef int64_t[::1] counts = np.zeros(n_rows, np.int64)
    cdef int64_t[::1] places = np.zeros(n_rows, np.int64)
    cdef Py_ssize_t n_taken = 0
    with nogil:
        for fold in range(n_folds):
            for i in range(row_starts[fold], row_starts[fold] + n_train[fold]):
                counts[rows[i]] += 1
                places[rows[i]] = i
            for own in range(n_ranges):
                for v in range(range_starts[fold, own], range_starts[fold, own + 1]):
                    out[0, n_taken] = v
                    out[1, n_taken] = places[variable_rows[v]]
                    out[2, n_taken] = counts[variable_rows[v]]
                    n_taken += counts[variable_rows[v]] > 0  # a branch would be unpredictable
                out_starts[fold * n_ranges + own + 1] = n_taken
            for i in range(row_starts[fold], row_starts[fold] + n_train[fold]):
                counts[rows[i]] = 0
    return taken[0, :n_taken], taken[1, :n_taken], taken[2, :n_taken], starts
