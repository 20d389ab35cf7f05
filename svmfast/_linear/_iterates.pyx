"""What Newton's method keeps under either penalty: the outputs' points, and when each is done."""

cimport cython
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy

from svmfast._simd._memory cimport allocate, doubles, ints
from svmfast._linear._design cimport address
from svmfast._linear._vectors cimport Gap, RowSums, gap_of, relative

import numpy as np

from svmfast._linear._certificate import ROUNDING


cdef enum:
    # Steps in a row that gain only noise, and no gap, before rounding is taken to have won.
    PATIENCE = 8


cdef class CompiledPasses:
    """Abstract."""

    cdef int evaluate_at(self, const double* w) except -1 nogil:
        raise NotImplementedError

    cdef int aim_at(self, const double* direction) except -1 nogil:
        raise NotImplementedError

    cdef int measure_line(self, const double* steps, double* losses) except -1 nogil:
        raise NotImplementedError

    cdef int move_by(self, const double* steps) except -1 nogil:
        raise NotImplementedError

    cdef int recentre_by(self, const double* factors) except -1 nogil:
        raise NotImplementedError

    cdef int read_sums(self, RowSums* sums, double* dual_weights) except -1 nogil:
        raise NotImplementedError

    cdef int keep_only(self, const uint8_t* mask) except -1 nogil:
        raise NotImplementedError

    cdef int solve_factored(self, double* x) except -1 nogil:
        raise NotImplementedError

    cdef bint solve_in_row_space(self, double* x) except -1 nogil:
        return False

    cdef bint has_worked(self) noexcept nogil:
        return True


@cython.final
cdef class Iterates:
    """The outputs that are still being improved, and their `point`. The others are back in w.

    With a free intercept, the gaps are estimates.
    """

    def __init__(self, CompiledPasses passes, w, stopping, free, bint l1):
        cdef Py_ssize_t k
        cdef Py_ssize_t count = len(w)
        cdef list memory = []
        self.memory = memory
        self.passes = passes
        self.w = w
        self.n = self.w.shape[1]
        self.n_active = count
        self.step = -1
        self.tol = stopping.tol
        self.least_objective = stopping.least_objective
        self.report = stopping.report
        self.rounding = ROUNDING
        self.l1 = l1
        self.active = ints(memory, count)
        self.point = doubles(memory, count * self.n)
        self.direction = doubles(memory, count * self.n)
        self.dual_weights = doubles(memory, count * self.n)
        self.sums = <RowSums*>allocate(memory, count * sizeof(RowSums))
        self.measured = <Gap*>allocate(memory, count * sizeof(Gap))
        self.steps = doubles(memory, count)
        self.gains = doubles(memory, count)
        self.losses = doubles(memory, 3 * count)
        self.going = <uint8_t*>allocate(memory, count)
        self.gaps = np.empty(count)
        self.n_steps = np.zeros(count, np.int64)
        self.ratios = address(self.gaps)
        self.step_counts = <int64_t*>address(self.n_steps)
        self.max_steps = doubles(memory, count)
        self.best = doubles(memory, count)
        self.last_progress = <int64_t*>allocate(memory, count * sizeof(int64_t))
        limits = stopping.max_iter
        for k in range(count):
            self.active[k] = k
            self.gains[k] = INFINITY
            self.best[k] = INFINITY
            self.max_steps[k] = limits[k] if isinstance(limits, np.ndarray) else limits
        if free is not None:
            self.n_intercepts = len(free.columns)
            self.intercepts = <int64_t*>allocate(memory, self.n_intercepts * sizeof(int64_t))
            self.hidden = doubles(memory, self.n_intercepts)
            for k in range(self.n_intercepts):
                self.intercepts[k] = free.columns[k]
            self.bias = free.bias
            self.squared = free.squared

    cdef int start(self) except -1 nogil:
        """Go to w."""
        cdef Py_ssize_t k, i
        for k in range(self.n_active):
            for i in range(self.n):
                self.point[k * self.n + i] = self.w[k, i]
        self.passes.evaluate_at(self.point)
        return self.passes.read_sums(self.sums, self.dual_weights)

    cdef int move(self) except -1 nogil:
        """Go `steps` along the direction, at which the passes have been aimed."""
        cdef Py_ssize_t place, i
        cdef double step
        for place in range(self.n_active):
            step = self.steps[place]
            if step != 0:  # the line may not be finite
                for i in range(place * self.n, (place + 1) * self.n):
                    self.point[i] += step * self.direction[i]
        self.passes.move_by(self.steps)
        return self.passes.read_sums(self.sums, self.dual_weights)

    cdef void hide_intercepts(self, double* vector) noexcept nogil:
        """Make them 0, until they are restored."""
        cdef Py_ssize_t k
        for k in range(self.n_intercepts):
            self.hidden[k] = vector[self.intercepts[k]]
            vector[self.intercepts[k]] = 0

    cdef void restore_intercepts(self, double* vector) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.n_intercepts):
            vector[self.intercepts[k]] = self.hidden[k]

    cdef Gap measure(self, Py_ssize_t place) noexcept nogil:
        """With a free intercept, this is about the gap that balancing the duals would leave. It
        takes no pass, and only says when to ask for a certificate."""
        cdef double* w = self.point + place * self.n
        cdef const double* dual_weights = self.dual_weights + place * self.n
        cdef RowSums sums = self.sums[place]
        self.hide_intercepts(w)
        cdef Gap found = gap_of(w, dual_weights, self.n, sums, self.l1, self.rounding)
        self.restore_intercepts(w)
        if not self.n_intercepts:
            return found
        cdef double imbalance = 0
        cdef Py_ssize_t k
        for k in range(self.n_intercepts):
            imbalance += fabs(dual_weights[self.intercepts[k]])
        if self.l1:
            found.gap += imbalance * (found.objective - sums.loss + imbalance / 2)
        elif not self.squared:  # duals at their bounds leave them, at a cost of first order
            found.gap += imbalance / self.bias * sums.loss / max(4 * sums.squares, 1e-300)
        return found

    cdef bint goes_on(self, Py_ssize_t place) noexcept nogil:
        cdef Py_ssize_t output = self.active[place]
        cdef double ratio = self.ratios[output]
        cdef double tol = self.tol
        cdef Py_ssize_t i
        cdef bint has_gained = self.gains[place] > noise() * self.measured[place].objective
        if has_gained or ratio < 0.9 * self.best[output]:
            self.best[output] = min(self.best[output], ratio)
            self.last_progress[output] = self.step
        if self.step == 0:
            tol = 0  # at a small C even w = 0 can be within tol, but it predicts nothing
            for i in range(self.n):
                if self.point[place * self.n + i] != 0:
                    tol = self.tol
                    break
        if self.step >= self.max_steps[output]:
            return False
        if self.measured[place].objective < self.least_objective:
            return False
        return ratio > tol and self.step < self.last_progress[output] + PATIENCE

    cdef void shift(self, Py_ssize_t place, Py_ssize_t to) noexcept nogil:
        cdef size_t size = self.n * sizeof(double)
        self.active[to] = self.active[place]
        self.sums[to] = self.sums[place]
        self.measured[to] = self.measured[place]
        memcpy(self.point + to * self.n, self.point + place * self.n, size)
        memcpy(self.dual_weights + to * self.n, self.dual_weights + place * self.n, size)

    cdef bint retire(self) except -1 nogil:
        """Before each step, drop the outputs that are done. Returns whether any are left."""
        cdef Py_ssize_t place, output, i
        cdef Py_ssize_t n_going = 0
        cdef double worst = 0
        self.step += 1
        for place in range(self.n_active):
            output = self.active[place]
            self.measured[place] = self.measure(place)
            self.ratios[output] = relative(self.measured[place])
            self.step_counts[output] = self.step
            worst = max(worst, self.ratios[output])
            self.going[place] = self.goes_on(place)
            if not self.going[place]:
                for i in range(self.n):
                    self.w[output, i] = self.point[place * self.n + i]
                continue
            if n_going < place:
                self.shift(place, n_going)
            n_going += 1
        if self.passes.has_worked():
            with gil:
                self.report(worst)
        if 0 < n_going < self.n_active:
            self.passes.keep_only(self.going)
        self.n_active = n_going
        return n_going > 0
