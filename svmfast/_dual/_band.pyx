"""A start from the gradient of a nearby solution.

That gradient tells where most variables will end: at 0, or at a bound. They are put there and
shrunk, and SMO works on the *band* of those nearest the margin. The others' gradient is updated
once, afterwards. A wrong guess costs time only, since the certificate covers all variables.
"""

cimport cython
from libc.math cimport INFINITY, copysign, fabs, sqrt
from libc.stdint cimport int32_t

from svmfast._dual._active_set cimport ActiveSet
from svmfast._dual._feasible cimport make_feasible
from svmfast._dual._iterate cimport is_free

import numpy as np

# Within this share of the band's width a guess is so often wrong that a variable waits at 0, unless
# a sum needs it.
cdef double UNSURE = 0.3

cdef enum:
    # One variable in this many is active wherever it lies. A narrow kernel's values would otherwise
    # run wild in places that the band does not reach.
    ALWAYS_ACTIVE = 31
    PROBES = 4096  # variables that the width is drawn from
    BISECTIONS = 20


@cython.final
cdef class Band:
    """Where to start on the problem that `active` holds, given coefficients in its box.

    `n_jumped` counts the variables that have jumped since the solution whose `gradient` this is,
    such as removed ones. When m jump, about sqrt(m * free variables) others must change to make up
    for it. The band holds `factor` times as many, and at least the share `least` of all.
    """

    cdef readonly object start  # feasible coefficients
    cdef readonly object is_active  # uint8
    cdef readonly double width  # in the units of the gradient
    cdef readonly Py_ssize_t n_support, n_past  # the second are at 0, but past the margin

    cdef ActiveSet active
    cdef const double[::1] coef, gradient
    cdef double[::1] new_coef
    cdef unsigned char[::1] marks
    cdef double[2] margin  # each group's multiplier
    cdef Py_ssize_t n_free
    cdef bint is_bounded

    def __init__(self, ActiveSet active, coef, gradient, double n_jumped, double factor,
                 double least):
        self.active = active
        self.coef = coef
        self.gradient = gradient
        self.start = coef.copy()
        self.new_coef = self.start
        self.is_active = np.ones(active.n, np.uint8)
        self.marks = self.is_active
        if least < 1 and self.find_margins():
            self.count()
            size = factor * sqrt(self.n_free * (n_jumped + self.n_past)) + self.n_free
            self.width = self.width_of(max(size / active.n, least))
            self.mark_near()
            if self.is_bounded and 2 * self.n_free <= self.n_support:
                for group in range(active.n_groups):
                    self.push(group)
            else:  # few end at their bounds
                self.mark_violators()
            self.is_active[::ALWAYS_ACTIVE] = True
        guess = self.start.copy()
        make_feasible(&self.new_coef[0], active)
        self.is_active |= self.start != guess

    cdef bint find_margins(self) except -1:
        """The median of each group's free variables. Without any, nothing tells where it is."""
        cdef ActiveSet active = self.active
        cdef double[::1] slopes = np.empty(active.n + 1)
        cdef Py_ssize_t group, v, count
        for group in range(active.n_groups):
            count = 0
            for v in range(group * active.split, active.n if group else active.split):
                slopes[count] = self.gradient[v] - copysign(active.epsilon, self.coef[v])
                count += is_free(self.coef[v], active.lower[v], active.upper[v])
            if count == 0:
                return False
            self.margin[group] = np.sort(slopes[:count])[count // 2]
            self.n_free += count
        return True

    cdef inline double slope(self, Py_ssize_t v) noexcept:
        return self.gradient[v] - self.margin[self.active.group_of(v)]

    cdef inline double excess(self, Py_ssize_t v) noexcept:
        """How far a variable is past the margin, on the side where it leaves 0."""
        cdef double upwards = self.slope(v) if self.active.upper[v] > 0 else -INFINITY
        cdef double downwards = -self.slope(v) if self.active.lower[v] < 0 else -INFINITY
        return max(upwards, downwards) - self.active.epsilon

    cdef void count(self) noexcept:
        cdef Py_ssize_t v
        cdef double widest = 0
        for v in range(self.active.n):
            self.n_support += self.coef[v] != 0
            self.n_past += (self.excess(v) > 0) & (self.coef[v] == 0)
            widest = max(widest, self.active.upper[v] - self.active.lower[v])
        self.is_bounded = widest < INFINITY

    cdef double width_of(self, double share) except? -1:
        """The distance from the margin within which this share of the variables lies."""
        cdef Py_ssize_t i
        cdef Py_ssize_t n = min(self.active.n, PROBES)
        cdef double[::1] distances = np.empty(n)
        for i in range(n):
            distances[i] = fabs(self.excess(i * self.active.n // n))
        return np.sort(distances)[<Py_ssize_t>min(share * n, n - 1)]

    cdef void mark_near(self) noexcept:
        cdef Py_ssize_t v
        for v in range(self.active.n):
            self.marks[v] = (fabs(self.excess(v)) <= self.width) | is_free(
                self.coef[v], self.active.lower[v], self.active.upper[v])

    cdef void mark_violators(self) noexcept:
        cdef Py_ssize_t v
        for v in range(self.active.n):
            self.marks[v] |= (self.excess(v) > 0) != (self.coef[v] != 0)

    cdef inline double pushed(self, Py_ssize_t v, double rise, double fall) noexcept:
        """Where a variable would end if K did not push back. To leave 0, it must be as far past
        the margin as `rise` or `fall`. The products spare branches, which would be mispredicted."""
        cdef double slope = self.slope(v)
        cdef bint rises = slope > self.active.epsilon + rise
        cdef bint falls = -slope > self.active.epsilon + fall
        return rises * self.active.upper[v] + falls * self.active.lower[v]

    cdef int push(self, int group) except -1:
        """Push the variables outside the band, and as many of its zeros as keep the group's sum.

        The side that the sum lacks goes first. If that side waited, or the other were held back,
        the gradient would start far off, and SMO would mend it with the wrong variables.
        """
        cdef ActiveSet active = self.active
        cdef int32_t[::1] zeros = np.empty(active.n + 1, np.int32)
        cdef Py_ssize_t v, i
        cdef Py_ssize_t n_zeros = 0
        cdef double lack = -active.total if group else active.total
        cdef double least_bound = INFINITY
        cdef bint is_near
        for v in range(group * active.split, active.n if group else active.split):
            is_near = self.marks[v]
            self.new_coef[v] = is_near * self.coef[v] + (1 - is_near) * self.pushed(v, 0, 0)
            lack -= self.new_coef[v]
            zeros[n_zeros] = <int32_t>v
            n_zeros += is_near & (self.coef[v] == 0)
            least_bound = min(least_bound, max(active.upper[v], -active.lower[v]))

        cdef double unsure = 0 if active.total else UNSURE * self.width
        cdef double step = self.width + unsure
        cdef double shift = 0
        cdef double rise = unsure
        cdef double fall = unsure
        cdef double total
        for _ in range(BISECTIONS):
            rise = unsure - (shift if active.total else max(shift, 0))
            fall = unsure + (shift if active.total else min(shift, 0))
            total = 0
            for i in range(n_zeros):
                total += self.pushed(zeros[i], rise, fall)
            if fabs(lack - total) <= least_bound / 2:
                break
            step /= 2
            shift += copysign(step, lack - total)
        for i in range(n_zeros):
            self.new_coef[zeros[i]] = self.pushed(zeros[i], rise, fall)
        return 0
