cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t

from svmfast._linear._vectors cimport Gap, RowSums


# `_newton.Passes` as compiled code calls them. Arrays have a row for each active output.
cdef class CompiledPasses:
    cdef int evaluate_at(self, const double* w) except -1 nogil
    cdef int aim_at(self, const double* direction) except -1 nogil
    # Nobody reads the losses of a negative step.
    cdef int measure_line(self, const double* steps, double* losses) except -1 nogil
    cdef int move_by(self, const double* steps) except -1 nogil
    # Where the factor is not 0, make the duals the centres, and multiply the sigma.
    cdef int recentre_by(self, const double* factors) except -1 nogil
    # The sums at the point.
    cdef int read_sums(self, RowSums* sums, double* dual_weights) except -1 nogil
    cdef int keep_only(self, const uint8_t* mask) except -1 nogil
    # x = (I + Hessian)^-1 x. The second does nothing, and returns False, if it would be inexact.
    cdef int solve_factored(self, double* x) except -1 nogil
    cdef bint solve_in_row_space(self, double* x) except -1 nogil
    # Whether the work since this was last true is worth a report of progress.
    cdef bint has_worked(self) noexcept nogil


@cython.final
cdef class Iterates:
    cdef CompiledPasses passes
    cdef list memory
    cdef object report
    cdef double[:, :] w
    cdef Py_ssize_t n, n_active, step
    cdef double tol, least_objective, rounding
    cdef bint l1

    # For each active output, in order.
    cdef int32_t* active
    cdef double* point
    cdef double* direction
    cdef double* dual_weights
    cdef RowSums* sums
    cdef Gap* measured
    cdef double* steps
    cdef double* gains  # of the last step
    cdef double* losses  # three numbers, from `measure_line`
    cdef uint8_t* going

    # For each output.
    cdef readonly object gaps, n_steps
    cdef double* ratios
    cdef int64_t* step_counts
    cdef double* max_steps
    cdef double* best
    cdef int64_t* last_progress

    # The entries of w that the penalty leaves out.
    cdef Py_ssize_t n_intercepts
    cdef int64_t* intercepts
    cdef double* hidden
    cdef double bias
    cdef bint squared

    cdef int start(self) except -1 nogil
    cdef bint retire(self) except -1 nogil
    cdef int move(self) except -1 nogil
    cdef void hide_intercepts(self, double* vector) noexcept nogil
    cdef void restore_intercepts(self, double* vector) noexcept nogil
    cdef Gap measure(self, Py_ssize_t place) noexcept nogil
    cdef bint goes_on(self, Py_ssize_t place) noexcept nogil
    cdef void shift(self, Py_ssize_t place, Py_ssize_t to) noexcept nogil


# A step that gains under this share of the objective may be rounding.
cdef inline double noise() noexcept nogil:
    return 1e-13


cdef enum:
    MAX_TRIALS = 60  # of a line search: more halvings than float64 has digits
