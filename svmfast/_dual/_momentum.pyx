"""Going on in the direction of the last rounds, where the free variables fill many working sets.

Each round then levels the gradient of some, and the next ones spoil part of that. So the point
creeps in one direction for many rounds. The gradient is linear in the point, which makes a longer
step that way nearly free: only the variables that cannot follow need entries of K.

Reference: the method of parallel tangents, of Shah, Buehler and Kempthorne (1964).
"""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int32_t

from svmfast._dual._iterate cimport Iterate, is_free
from svmfast._simd._memory cimport doubles
from svmfast._simd._thresholds cimport list_threshold

cdef double LEAST_FREE = 1024  # the largest working set
# A step comes once the working sets have held the free variables this many times.
cdef double TURNS = 1.5
# Of the last move. A shorter step is not worth its entries, and a longer one is a guess.
cdef double LEAST_LENGTH = 0.1
cdef double MOST_LENGTH = 4
# Of the free variables. While more meet their bounds, steps cost more entries than they spare.
cdef double MOST_HELD_BACK = 0.06
list_threshold("momentum.LEAST_FREE", &LEAST_FREE)
list_threshold("momentum.MOST_HELD_BACK", &MOST_HELD_BACK)


@cython.final
cdef class Momentum:
    def __init__(self, Iterate iterate):
        self.iterate = iterate
        self.active = iterate.active
        self.layout = -1
        self.memory = []

    cdef int follow(self, Py_ssize_t n_members) except -1 nogil:
        cdef Py_ssize_t n_free = self.iterate.n_free
        cdef Py_ssize_t n_held_back = 0
        cdef double slope, curvature, length
        cdef int group
        if n_free < LEAST_FREE:
            return 0
        if self.layout != self.active.layout:
            return self.remember()
        self.n_members += n_members
        if self.n_members < TURNS * n_free:
            return 0
        self.measure_line(&slope, &curvature)
        length = min(slope / curvature, MOST_LENGTH) if curvature > 0 else 0
        if not length > LEAST_LENGTH:
            return self.remember()
        for group in range(self.active.n_groups):
            n_held_back += self.aim(length, group)
        if n_held_back > MOST_HELD_BACK * n_free:
            return self.remember()
        self.iterate.gain += length * (slope - length * curvature / 2)
        return self.go(length)

    cdef int remember(self) except -1 nogil:
        cdef Py_ssize_t i
        if not self.goal:
            with gil:
                self.last_coef = doubles(self.memory, self.active.capacity)
                self.last_gradient = doubles(self.memory, self.active.capacity)
                self.last_error = doubles(self.memory, self.active.capacity)
                self.goal = doubles(self.memory, self.active.capacity)
        for i in range(self.active.size):
            self.last_coef[i] = self.active.coef[self.active.variable_at[i]]
            self.last_gradient[i] = self.active.gradient[i]
            self.last_error[i] = self.active.error[self.active.variable_at[i]]
        self.last_drift = self.active.drift
        self.layout = self.active.layout
        self.n_members = 0
        return 0

    cdef void measure_line(self, double* slope, double* curvature) noexcept nogil:
        """The objective's parabola along the last move, as far as the free variables tell."""
        cdef Py_ssize_t i
        cdef int group
        cdef double move, multiplier
        slope[0] = 0
        curvature[0] = 0
        for group in range(self.active.n_groups):
            multiplier = self.active.multiplier(group)
            for i in range(self.active.group_start[group], self.active.group_start[group + 1]):
                if self.active.up[i] == self.active.low[i]:
                    move = self.active.coef[self.active.variable_at[i]] - self.last_coef[i]
                    slope[0] += move * (self.active.gradient[i] + self.active.up[i] - multiplier)
                    curvature[0] += move * (self.last_gradient[i] - self.active.gradient[i])

    cdef Py_ssize_t aim(self, double length, int group) noexcept nogil:
        """Set a group's `goal`. Returns how many variables are held back, by a bound or to keep
        the sum."""
        cdef Py_ssize_t first = self.active.group_start[group]
        cdef Py_ssize_t end = self.active.group_start[group + 1]
        cdef Py_ssize_t i
        cdef Py_ssize_t n_held_back = 0
        cdef int32_t v
        cdef double coef, ahead, move
        cdef double excess = 0
        for i in range(first, end):
            v = self.active.variable_at[i]
            coef = self.active.coef[v]
            ahead = coef + length * (coef - self.last_coef[i])
            if not is_free(coef, self.active.lower[v], self.active.upper[v]):
                self.goal[i] = coef
            elif coef > 0:
                self.goal[i] = min(max(ahead, 0), self.active.upper[v])
            else:
                self.goal[i] = min(max(ahead, self.active.lower[v]), 0)
            excess += self.goal[i] - coef
            n_held_back += self.goal[i] != ahead
        for i in range(first, end):
            coef = self.active.coef[self.active.variable_at[i]]
            move = self.goal[i] - coef
            if move * excess > 0:
                n_held_back += 1
                if fabs(move) > fabs(excess):
                    self.goal[i] -= excess
                    break
                self.goal[i] = coef
                excess -= move
        return n_held_back

    cdef int go(self, double length) except -1 nogil:
        """Move all the variables on, without K, and then some back to their goal, with it."""
        cdef const double* roundoff = &self.iterate.precision.float64.roundoff[0]
        cdef double* gradients = self.active.gradient
        cdef double* errors = self.active.error
        cdef Py_ssize_t i
        cdef int32_t v
        cdef double coef, gradient, error
        cdef double drift = self.active.drift
        cdef double rounding = 0  # of these lines, which a product's bound covers
        for i in range(self.active.size):
            v = self.active.variable_at[i]
            coef = self.active.coef[v]
            self.iterate.move(v, coef + length * (coef - self.last_coef[i]))
            self.last_coef[i] = coef
            rounding += fabs(coef) * roundoff[self.active.row_at[i]]
        self.iterate.drop_moves()
        for i in range(self.active.size):
            v = self.active.variable_at[i]
            gradient = gradients[i]
            error = errors[v]
            gradients[i] += length * (gradient - self.last_gradient[i])
            errors[v] += length * (error - self.last_error[i])
            errors[v] += rounding * roundoff[self.active.row_at[i]]
            self.last_gradient[i] = gradient
            self.last_error[i] = error
            self.iterate.move(v, self.goal[i])
        self.active.drift += length * (drift - self.last_drift)
        self.last_drift = drift
        self.n_members = 0
        self.n_taken += 1
        return self.iterate.update_gradient()
