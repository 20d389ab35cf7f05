"""From rows to a dual's variables, and from its solution back to rows.

Each function is a few lines of NumPy, whose calls would be much of a small fit's time.
"""

from libc.math cimport isfinite
from libc.stdint cimport int32_t, int64_t

from svmfast._simd._arrays cimport start_of
from svmfast._simd._memory cimport allocate

import numpy as np


cdef inline double bound_of(double C, double weight) noexcept:
    """A weight of 0 beats an infinite C."""
    return C * weight if weight > 0 else 0


def bounded_rows(double C, const double[::1] weights, labels=None, Py_ssize_t n_classes=1):
    """The rows whose bound, C times their weight, is above 0, in the order of their class numbers.

    Returns them as int32, where each class starts, and their bounds.
    """
    cdef Py_ssize_t n = weights.shape[0]
    cdef Py_ssize_t i, label, place
    cdef const Py_ssize_t* label_of = NULL
    if labels is not None:
        labels = np.ascontiguousarray(labels, np.intp)
        label_of = <const Py_ssize_t*>start_of(labels)
        if len(labels) != n:
            raise ValueError("There must be a class number for each weight.")

    starts = np.zeros(n_classes + 1, np.int64)
    cdef int64_t* start = <int64_t*>start_of(starts)
    for i in range(n):
        label = label_of[i] if label_of else 0
        if bound_of(C, weights[i]) > 0:
            if not 0 <= label < n_classes:
                raise ValueError(f"There is no class number {label}.")
            start[label + 1] += 1
    cdef list memory = []
    cdef int64_t* next_place = <int64_t*>allocate(memory, n_classes * sizeof(int64_t))
    for label in range(n_classes):
        start[label + 1] += start[label]
        next_place[label] = start[label]
    if not start[n_classes]:
        raise ValueError("C times each sample weight is 0 in float64. Raise C or the weights.")

    rows = np.empty(start[n_classes], np.int32)
    bounds = np.empty(start[n_classes])
    cdef int32_t* row = <int32_t*>start_of(rows)
    cdef double* bound = <double*>start_of(bounds)
    for i in range(n):
        if bound_of(C, weights[i]) > 0:
            label = label_of[i] if label_of else 0
            place = next_place[label]
            next_place[label] += 1
            row[place] = <int32_t>i
            bound[place] = bound_of(C, weights[i])
    return rows, starts, bounds


def support_of(const double[:, ::1] coef, const int32_t[::1] rows, const int64_t[::1] starts):
    """For the variables with a coefficient: their rows, their columns of `coef`, and their number
    in each range. None if a coefficient is not finite. `coef` may end before the last range."""
    cdef Py_ssize_t n = coef.shape[1]
    cdef Py_ssize_t i, v, number
    cdef list memory = []
    cdef int32_t* used = <int32_t*>allocate(memory, n * sizeof(int32_t))
    cdef const double* line
    cdef int32_t n_wild = 0
    for i in range(coef.shape[0]):
        line = &coef[i, 0]
        for v in range(n):
            used[v] |= line[v] != 0
            n_wild |= not isfinite(line[v])
    if n_wild:
        return None

    counts = np.zeros(starts.shape[0] - 1, np.intp)
    cdef Py_ssize_t* count = <Py_ssize_t*>start_of(counts)
    cdef Py_ssize_t n_used = 0
    cdef bint is_used
    for number in range(starts.shape[0] - 1):
        for v in range(starts[number], min(starts[number + 1], n)):
            is_used = used[v]
            used[n_used] = <int32_t>v  # the marks become a list, with no branch to mispredict
            n_used += is_used
            count[number] += is_used

    support = np.empty(n_used, np.int32)
    cdef int32_t* row = <int32_t*>start_of(support)
    for v in range(n_used):
        row[v] = rows[used[v]]
    if n_used == n:
        return support, coef.base, counts
    kept = np.empty((coef.shape[0], n_used))
    cdef double* out = <double*>start_of(kept)
    for i in range(coef.shape[0]):
        for v in range(n_used):
            out[i * n_used + v] = coef[i, used[v]]
    return support, kept, counts
