"""A start for the linear kernel on wide data, by coordinate descent through w.

There most support vectors are free, so SMO would compute large blocks of K, round after round. A
step on one variable needs no entry of K, only its row and w. Such steps cannot keep a group's sum,
so the method of multipliers does: the objective loses m s + penalty s^2 / 2, where s is the sum's
excess, and after each sweep the multiplier m grows by penalty * s.

Reference: Hsieh et al., "A dual coordinate descent method for large-scale linear SVM" (2008).
"""

cimport cython
from libc.math cimport INFINITY, copysign, fabs
from libc.stdint cimport int32_t, int64_t, uint64_t

from svmfast._data._shuffle cimport shuffle
from svmfast._dual._active_set cimport low_offset, up_offset
from svmfast._simd._arrays cimport start_of
from svmfast._simd._linear cimport DENSE_DOUBLE, PAD, SPARSE, Design, LinearRoutines
from svmfast._simd._memory cimport doubles, ints, prefetch
from svmfast._simd._routines cimport padded, routines_for

import numpy as np

from svmfast._dual._feasible import feasible

# Of the mean of K's diagonal. More slows the steps, and less the multipliers.
cdef double PENALTY_SHARE = 0.05
# A sweep sees each gradient before its step, so its gap is an estimate. It aims at this share.
cdef double TOL_SHARE = 0.5
# Descent crawls unless the gap halves within this many visits for each variable.
cdef double VISITS_PER_HALVING = 12
# A point with more of the gap has too many free variables to be a help to SMO.
cdef double GOOD_SHARE = 0.25
cdef Py_ssize_t ENTRIES_PER_POLL = 1 << 25
cdef Py_ssize_t AHEAD = 4  # steps, for which the memory is fetched


def descent_start(problem, samples, coef, double gap, double tol, poll):
    """A feasible point near the optimum, from `coef`, which has this gap. None if descent crawls
    before it has cut the gap by much."""
    cdef Descent descent = Descent(problem, samples, coef, poll)
    with nogil:
        descent.run(TOL_SHARE * tol)
    if not (descent.gap < GOOD_SHARE * gap and np.isfinite(descent.coef).all()):
        return None
    return feasible(problem, descent.coef)


@cython.final
cdef class Descent:
    cdef list memory
    cdef object poll
    cdef const LinearRoutines* routines
    cdef Design X
    cdef const int32_t[::1] rows
    cdef const double[::1] p, lower, upper, squares
    cdef double epsilon, penalty, row_length
    cdef Py_ssize_t n, split

    cdef double[::1] coef
    cdef double* w
    cdef double[2] excess, multiplier  # of each group
    cdef int32_t* order  # the variables that are not shrunk
    cdef Py_ssize_t n_active
    cdef double shrinks_beyond  # this distance from violating
    cdef double gap, n_visits, unpolled
    cdef uint64_t random

    def __init__(self, problem, samples, coef, poll):
        self.memory = [samples]
        self.poll = poll
        self.routines = routines_for(False).linear
        self.read_samples(samples)
        self.rows = problem.rows
        self.p = problem.p
        self.lower = problem.lower
        self.upper = problem.upper
        self.epsilon = problem.epsilon
        self.split = problem.split
        self.n = len(coef)
        squares = samples.squared_norms(1)[problem.rows]
        self.squares = squares
        self.penalty = PENALTY_SHARE * squares.mean()
        self.coef = np.array(coef)
        self.w = doubles(self.memory, self.X.stride)
        self.order = ints(self.memory, self.n)

    cdef read_samples(self, samples):
        cdef Py_ssize_t width = samples.width
        self.row_length = len(samples.values) / <double>len(samples)
        self.X.values = start_of(samples.values)
        self.X.n_features = width
        self.X.stride = padded(width + 1)
        if samples.columns is not None:
            self.X.storage = SPARSE
            self.X.columns = <int32_t*>start_of(samples.columns)
            self.X.starts = <int64_t*>start_of(samples.starts)
            return
        self.X.storage = DENSE_DOUBLE
        self.X.n_inner = max(len(samples) - 1 - PAD // width, 0)
        last_rows = np.pad(samples.values[self.X.n_inner * width:], (0, PAD))
        self.memory.append(last_rows)
        self.X.last_rows = start_of(last_rows)

    cdef int run(self, double target) except -1 nogil:
        cdef Py_ssize_t v
        cdef bint is_whole
        cdef double best_gap = INFINITY
        cdef double visits_at_best = 0
        for v in range(self.n):
            if self.coef[v] != 0:
                self.routines.add_rows(&self.X, &self.rows[v], 1, &self.coef[v], False, self.w)
        self.unshrink()
        while self.n_visits - visits_at_best < VISITS_PER_HALVING * self.n:
            is_whole = self.n_active == self.n
            self.sweep()
            if self.gap <= target:
                if is_whole:
                    break
                self.unshrink()
            elif self.gap < best_gap / 2:
                best_gap = self.gap
                visits_at_best = self.n_visits
        return 0

    cdef void unshrink(self) noexcept nogil:
        cdef int32_t v
        for v in range(self.n):
            self.order[v] = v
        self.n_active = self.n
        self.shrinks_beyond = INFINITY

    cdef int sweep(self) except -1 nogil:
        """Step on each active variable. Shrink those that rest further from violating than the
        last sweep's worst."""
        cdef Py_ssize_t i, group
        cdef Py_ssize_t count = self.n_active
        cdef double violation
        cdef double worst = 0
        shuffle(self.order, count, &self.random)
        self.n_active = 0
        for i in range(count):
            self.fetch(self.order[min(i + AHEAD, count - 1)])
            violation = self.step(self.order[i])
            worst = max(worst, violation)
            self.order[self.n_active] = self.order[i]
            self.n_active += violation > -self.shrinks_beyond
            self.unpolled += self.row_length + 1
            if self.unpolled > ENTRIES_PER_POLL:
                self.unpolled = 0
                with gil:
                    self.poll()
        for group in range(2):
            self.multiplier[group] += self.penalty * self.excess[group]
            worst = max(worst, fabs(self.penalty * self.excess[group]))
        self.gap = 2 * worst
        self.shrinks_beyond = worst
        self.n_visits += max(count, 1)
        return 0

    cdef inline void fetch(self, int32_t v) noexcept nogil:
        prefetch(&self.coef[v])
        prefetch(&self.p[v])
        prefetch(&self.lower[v])
        prefetch(&self.upper[v])
        prefetch(&self.squares[v])
        if self.X.columns:
            prefetch(self.X.columns + self.X.starts[self.rows[v]])
            prefetch(<double*>self.X.values + self.X.starts[self.rows[v]])

    cdef double step(self, int32_t v) noexcept nogil:
        """Returns how far the variable was from optimal. That is negative if it rests."""
        cdef int group = v >= self.split
        cdef double old = self.coef[v]
        cdef double score, change
        self.routines.dots(&self.X, &self.rows[v], 1, self.w, &score)
        cdef double gradient = self.p[v] - score - self.multiplier[group]
        gradient -= self.penalty * self.excess[group]
        cdef double violation = max(gradient + up_offset(old, self.upper[v], self.epsilon),
                                    -gradient - low_offset(old, self.lower[v], self.epsilon))
        if not violation > 0:
            return violation
        cdef double curvature = self.squares[v] + self.penalty
        cdef double top = old + gradient / curvature
        cdef double new = copysign(max(fabs(top) - self.epsilon / curvature, 0), top)
        self.coef[v] = min(max(new, self.lower[v]), self.upper[v])
        change = self.coef[v] - old
        self.excess[group] += change
        self.routines.add_rows(&self.X, &self.rows[v], 1, &change, False, self.w)
        return violation
