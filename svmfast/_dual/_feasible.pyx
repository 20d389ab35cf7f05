"""A feasible point near a guess."""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs

from svmfast._dual._active_set cimport ActiveSet

import numpy as np


cdef void reach_sum(double* coef, const double* lower, const double* upper, Py_ssize_t n,
                    double total) noexcept nogil:
    """Clip to the box, then move variables towards their bounds until the sum is right.

    Free variables go first, and those at a bound of 0 last.
    """
    cdef Py_ssize_t v, turn
    cdef double value
    cdef double lack = total
    cdef double size = 0
    cdef bint is_at_bound
    for v in range(n):
        coef[v] = min(max(coef[v], lower[v]), upper[v])
        lack -= coef[v]
        size += fabs(coef[v])
    cdef double rounding = 4 * DBL_EPSILON * max(size, fabs(total))
    for turn in range(3):
        for v in range(n):
            if fabs(lack) <= rounding:
                return
            is_at_bound = coef[v] == lower[v] or coef[v] == upper[v]
            if (coef[v] == 0) + is_at_bound == turn:
                value = upper[v] if lack > 0 else lower[v]
                if fabs(value - coef[v]) > fabs(lack) + rounding:
                    value = coef[v] + lack
                lack -= value - coef[v]
                coef[v] = value


cdef void make_feasible(double* coef, ActiveSet active) noexcept nogil:
    cdef Py_ssize_t split = active.split
    reach_sum(coef, active.lower, active.upper, split, active.total)
    if active.n_groups == 2:
        reach_sum(coef + split, active.lower + split, active.upper + split, active.n - split,
                  -active.total)


def feasible(problem, guess):
    """`make_feasible` for a Problem, as a new array."""
    result = np.array(guess, float)
    cdef double[::1] coef = result
    cdef const double[::1] lower = problem.lower
    cdef const double[::1] upper = problem.upper
    cdef Py_ssize_t first, end
    edges = 0, problem.split, len(result)
    for first, end, total in zip(edges, edges[1:], problem.totals):
        reach_sum(&coef[first], &lower[first], &upper[first], end - first, total)
    return result
