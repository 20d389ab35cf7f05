"""A problem's variables and their gradient, with shrinking.

Shrinking takes out the variables that cannot be part of a violating pair, and their gradient goes
stale. A log keeps each coefficient as it was at each shrinking. To bring a stale gradient up to
date then takes only the net change of the coefficients that have moved since.

Each entry of the gradient carries a bound on its rounding error, for the certificate.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, isfinite, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from svmfast._kernel._reader cimport KernelReader
from svmfast._simd._memory cimport CACHE_LINE, Workspace, prefetch
from svmfast._simd._routines cimport MAX_WIDTH, routines_for

import numpy as np

from svmfast._dual._problems import Point, Problem


cdef enum:
    # Repacking costs a pass over the active set and the cached rows, so it waits until one
    # variable in this many can leave. The sets' sizes then sum to this multiple of n.
    SHRINK_SHARE = 8
    SHRINK_PROBES = 256  # enough to tell that share to within a sixth of itself
    MAX_SHRINKINGS = 170  # (7/8)^170 * 2^31 < 1

# A gradient stays stale only if it is this many times its possible move from violating, since its
# error lasts, and once in doubt it must be recomputed from all the support vectors.
cdef double CLEARANCE = 8
cdef double LEAST_SAVING = 3  # from skipping, over the cost of measuring how far w has moved


cdef void fill_offsets(Py_ssize_t n, const double* coef, const double* lower, const double* upper,
                       double epsilon, double* up, double* low) noexcept nogil:
    """On plain pointers these loops become vector code, which has no branches to mispredict."""
    cdef Py_ssize_t i
    for i in range(n):
        up[i] = up_offset(coef[i], upper[i], epsilon)
    for i in range(n):
        low[i] = low_offset(coef[i], lower[i], epsilon)


@cython.final
cdef class ActiveSet:
    """Room for problems of up to `capacity` variables. Pages are touched only as needed."""

    def __init__(self, Py_ssize_t capacity):
        cdef Py_ssize_t room = capacity + MAX_WIDTH
        cdef Py_ssize_t doubles = room * sizeof(double)
        cdef Py_ssize_t ints = room * sizeof(int32_t)
        cdef Py_ssize_t starts = (MAX_SHRINKINGS + 1) * sizeof(int64_t)
        # One allocation gets huge pages, where many would each fault in small ones.
        cdef Workspace arrays = Workspace()
        arrays.reserve((12 + SHRINK_SHARE) * (doubles + ints) + 2 * starts + 28 * CACHE_LINE, 0)
        self.capacity = capacity
        self.memory = arrays
        self.rows = <int32_t*>arrays.take(ints)
        self.p = <double*>arrays.take(doubles)
        self.lower = <double*>arrays.take(doubles)
        self.upper = <double*>arrays.take(doubles)
        self.coef = <double*>arrays.take(doubles)
        self.error = <double*>arrays.take(doubles)
        self.position = <int32_t*>arrays.take(ints)
        self.variable_at = <int32_t*>arrays.take(ints)
        self.row_at = <int32_t*>arrays.take(ints)
        self.gradient = <double*>memset(arrays.take(doubles), 0, doubles)  # for its padding
        self.up = <double*>arrays.take(doubles)
        self.low = <double*>arrays.take(doubles)
        self.logged_after = <int32_t*>arrays.take(ints)
        self.is_changed = <int32_t*>arrays.take(ints)
        self.shrunk_start = <int64_t*>memset(arrays.take(starts), 0, starts)
        self.log_start = <int64_t*>arrays.take(starts)
        self.staying = <int32_t*>arrays.take(ints)
        self.leaving = <int32_t*>arrays.take(ints)
        self.shrunk = <int32_t*>arrays.take(ints)
        self.shrunk_gradient = <double*>arrays.take(doubles)
        self.changed = <int32_t*>arrays.take(ints)
        self.old_coef = <double*>arrays.take(doubles)
        self.product_rows = <int32_t*>arrays.take(ints)
        self.product_columns = <int32_t*>arrays.take(ints)
        self.weights = <double*>arrays.take(doubles)
        self.sums = <double*>arrays.take(doubles)
        self.logged = <int32_t*>arrays.take(SHRINK_SHARE * ints)
        self.logged_coef = <double*>arrays.take(SHRINK_SHARE * doubles)

    @property
    def problem(self):
        """Its arrays are views of our memory."""
        return Problem(
            np.asarray(<int32_t[:self.n]>self.rows),
            np.asarray(<double[:self.n]>self.p),
            np.asarray(<double[:self.n]>self.lower),
            np.asarray(<double[:self.n]>self.upper),
            self.split,
            (self.total, -self.total)[:self.n_groups],
            self.epsilon,
        )

    @property
    def point(self):
        """Views too. The gradient is in the variables' order only while none is shrunk."""
        return Point(
            np.asarray(<double[:self.n]>self.coef),
            np.asarray(<double[:self.n]>self.gradient),
            np.asarray(<double[:self.n]>self.error),
        )

    @property
    def multipliers(self):
        return [self.multiplier(group) for group in range(self.n_groups)]

    def pose(self, problem):
        """Take up a Problem. `clear` or `load` must come next."""
        if not 0 < len(problem.rows) <= self.capacity:
            raise ValueError("The problem does not fit this solver.")
        self.n = len(problem.rows)
        self.split = problem.split
        self.epsilon = problem.epsilon
        self.n_groups = len(problem.totals)
        self.total = problem.totals[0]
        own = self.problem
        own.rows[:] = problem.rows
        own.p[:] = problem.p
        own.lower[:] = problem.lower
        own.upper[:] = problem.upper

    def load(self, point):
        """As `clear`, but at a Point whose gradient is known."""
        self.clear()
        for own, given in zip(self.point, point):
            own[:] = given

    cpdef void clear(self) noexcept nogil:
        cdef int32_t v
        for v in range(self.n):
            self.variable_at[v] = v
            self.row_at[v] = self.rows[v]
            self.gradient[v] = self.p[v]
            self.coef[v] = 0
            self.error[v] = 0
        self.size = self.n
        self.n_logged = 0
        self.n_shrinkings = 0
        self.drift = 0

    cdef void set_coef(self, int32_t variable, double value) noexcept nogil:
        if self.logged_after[variable] != self.n_shrinkings:
            self.logged_after[variable] = <int32_t>self.n_shrinkings
            self.logged[self.n_logged] = variable
            self.logged_coef[self.n_logged] = self.coef[variable]
            self.n_logged += 1
        self.coef[variable] = value
        if self.position[variable] >= 0:
            self.set_offsets(self.position[variable])

    cdef void fetch(self, const int32_t* variables, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t i, v
        for i in range(count):
            v = variables[i]
            prefetch(self.coef + v)
            prefetch(self.lower + v)
            prefetch(self.upper + v)
            prefetch(self.rows + v)
            prefetch(self.logged_after + v)
            prefetch(self.variable_at + self.position[v])
            prefetch(self.gradient + self.position[v])
            prefetch(self.up + self.position[v])
            prefetch(self.low + self.position[v])

    cdef void set_offsets(self, Py_ssize_t position) noexcept nogil:
        cdef int32_t v = self.variable_at[position]
        self.up[position] = up_offset(self.coef[v], self.upper[v], self.epsilon)
        self.low[position] = low_offset(self.coef[v], self.lower[v], self.epsilon)

    cdef double measure_gap(self) noexcept nogil:
        cdef double[MAX_WIDTH] best_up, best_low
        cdef int64_t[MAX_WIDTH] places
        cdef double highest, lowest
        cdef double gap = 0
        cdef Py_ssize_t group, i, first, count
        cdef int n_strata
        for group in range(self.n_groups):
            first = self.group_start[group]
            count = self.group_start[group + 1] - first
            n_strata = <int>min(count, MAX_WIDTH)
            routines_for(False).best_of_strata(
                self.gradient + first, self.up + first, 1, count, n_strata, best_up, places)
            routines_for(False).best_of_strata(
                self.gradient + first, self.low + first, -1, count, n_strata, best_low, places)
            highest = -INFINITY
            lowest = INFINITY
            for i in range(n_strata):
                highest = max(highest, best_up[i])
                lowest = min(lowest, -best_low[i])
            self.highest[group] = highest
            self.lowest[group] = lowest
            gap = max(gap, highest - lowest)
        return gap

    cdef double multiplier(self, int group) noexcept nogil:
        """The Lagrange multiplier of a group's sum. With one group, that is the intercept.

        It is the gradient that the free variables share. With none, KKT leaves an interval: take
        its midpoint, or its one finite end.
        """
        cdef double highest = self.highest[group]
        cdef double lowest = self.lowest[group]
        cdef double total = 0
        cdef int32_t* free = self.leaving  # which only `shrink` uses otherwise
        cdef Py_ssize_t n_free = 0
        cdef Py_ssize_t i
        for i in range(self.group_start[group], self.group_start[group + 1]):
            free[n_free] = <int32_t>i  # a branch here would often be mispredicted
            n_free += (self.up[i] == self.low[i]) & (self.coef[self.variable_at[i]] != 0)
        for i in range(n_free):
            total += self.gradient[free[i]] + self.up[free[i]]
        if n_free:
            return total / n_free
        if isfinite(highest) and isfinite(lowest):
            return highest / 2 + lowest / 2
        if isfinite(highest):
            return highest
        return lowest if isfinite(lowest) else 0

    cdef double resolution(self) noexcept nogil:
        """The rounding of the extremes themselves, where it could hide a gap."""
        cdef double unit
        cdef double worst = 0
        cdef int group
        for group in range(self.n_groups):
            unit = DBL_EPSILON * min(fabs(self.highest[group]), fabs(self.lowest[group]))
            if isfinite(unit) and self.highest[group] - self.lowest[group] >= -unit:
                worst = max(worst, unit)
        return worst

    cdef bint shrink(self, KernelReader reader) noexcept nogil:
        cdef const double* gradient = self.gradient
        cdef const double* up = self.up
        cdef const double* low = self.low
        cdef int32_t* staying = self.staying
        cdef int32_t* leaving = self.leaving
        cdef Py_ssize_t group, i
        cdef Py_ssize_t size = 0
        cdef Py_ssize_t[2] group_end
        cdef double highest, lowest
        if not self.looks_shrinkable():
            return False
        for group in range(self.n_groups):
            highest = self.highest[group]
            lowest = self.lowest[group]
            for i in range(self.group_start[group], self.group_start[group + 1]):
                # A branch here would be mispredicted, so i goes in both lists, and one keeps it.
                staying[size] = <int32_t>i
                leaving[i - size] = <int32_t>i
                size += (gradient[i] + up[i] >= lowest) | (gradient[i] + low[i] <= highest)
            group_end[group] = size
        return self.repack(group_end, reader)

    cdef bint looks_shrinkable(self) noexcept nogil:
        """A guess from evenly spaced positions, which spares most rounds a serial pass."""
        cdef Py_ssize_t probe, i, group
        cdef Py_ssize_t n_leaving = 0
        cdef Py_ssize_t n_probes = min(self.size, SHRINK_PROBES)
        for probe in range(n_probes):
            i = probe * self.size // n_probes
            group = i >= self.group_start[1]
            n_leaving += ((self.gradient[i] + self.up[i] < self.lowest[group])
                          & (self.gradient[i] + self.low[i] > self.highest[group]))
        return n_leaving * SHRINK_SHARE >= n_probes

    cdef void shrink_to(self, const unsigned char* is_active, KernelReader reader) noexcept nogil:
        cdef Py_ssize_t group, i
        cdef Py_ssize_t size = 0
        cdef Py_ssize_t[2] group_end
        for group in range(self.n_groups):
            for i in range(self.group_start[group], self.group_start[group + 1]):
                if is_active[self.variable_at[i]]:
                    self.staying[size] = <int32_t>i
                    size += 1
                else:
                    self.leaving[i - size] = <int32_t>i
            group_end[group] = size
        self.repack(group_end, reader)

    cdef bint repack(self, const Py_ssize_t* group_end, KernelReader reader) noexcept nogil:
        """Take out the leaving positions and close up the others, unless too few leave."""
        cdef Py_ssize_t group, i, old
        cdef Py_ssize_t size = group_end[self.n_groups - 1]
        cdef Py_ssize_t n_leaving = self.size - size
        cdef int32_t v
        if n_leaving * SHRINK_SHARE < self.size:
            return False

        cdef int64_t first = self.shrunk_start[self.n_shrinkings]
        for i in range(n_leaving):
            old = self.leaving[i]
            v = self.variable_at[old]
            self.shrunk[first + i] = v
            self.shrunk_gradient[first + i] = self.gradient[old]
            self.error[v] += self.drift * reader.roundoff[self.row_at[old]]
            self.position[v] = -1
        self.log_start[self.n_shrinkings] = self.n_logged
        self.n_shrinkings += 1
        self.shrunk_start[self.n_shrinkings] = first + n_leaving

        for i in range(size):
            old = self.staying[i]
            self.variable_at[i] = self.variable_at[old]
            self.row_at[i] = self.row_at[old]
            self.gradient[i] = self.gradient[old]
            self.up[i] = self.up[old]
            self.low[i] = self.low[old]
            self.position[self.variable_at[i]] = <int32_t>i
        self.size = size
        self.layout += 1
        for group in range(self.n_groups):
            self.group_start[group + 1] = group_end[group]
        return True

    cdef int unshrink(self, KernelReader reader, KernelReader float64,
                      double likely_move) except -1 nogil:
        cdef Py_ssize_t i
        self.update_shrunk(reader, float64, likely_move)
        for i in range(self.size - 1, -1, -1):  # downwards, as variable_at[i] >= i
            self.error[self.variable_at[i]] += self.drift * reader.roundoff[self.row_at[i]]
            self.gradient[self.variable_at[i]] = self.gradient[i]
        for i in range(self.n - self.size):
            self.gradient[self.shrunk[i]] = self.shrunk_gradient[i]
        for i in range(self.n):
            self.variable_at[i] = <int32_t>i
            self.position[i] = <int32_t>i
            self.row_at[i] = self.rows[i]
            self.logged_after[i] = 0
            self.is_changed[i] = 0
        fill_offsets(self.n, self.coef, self.lower, self.upper, self.epsilon, self.up, self.low)
        self.size = self.n
        self.layout += 1
        self.drift = 0
        self.n_shrinkings = 0
        self.n_logged = 0
        self.group_start[0] = 0
        self.group_start[1] = self.split
        self.group_start[2] = self.n
        return 0

    cdef int update_shrunk(self, KernelReader reader, KernelReader float64,
                           double likely_move) except -1 nogil:
        """Update the stale gradients, newest first, undoing the log into `old_coef` on the way."""
        cdef Py_ssize_t shrinking, i, first, count, n_columns
        cdef Py_ssize_t n_changed = 0
        cdef Py_ssize_t log_end = self.n_logged
        cdef double drift, least
        cdef int32_t v
        for shrinking in range(self.n_shrinkings - 1, -1, -1):
            for i in range(self.log_start[shrinking], log_end):
                v = self.logged[i]
                self.old_coef[v] = self.logged_coef[i]
                if not self.is_changed[v]:
                    self.is_changed[v] = 1
                    self.changed[n_changed] = v
                    n_changed += 1
            log_end = self.log_start[shrinking]

            n_columns = 0
            for i in range(n_changed):
                v = self.changed[i]
                if self.coef[v] != self.old_coef[v]:
                    self.product_columns[n_columns] = self.rows[v]
                    self.weights[n_columns] = self.old_coef[v] - self.coef[v]
                    n_columns += 1
            if n_columns == 0:
                continue

            first = self.shrunk_start[shrinking]
            count = self.shrunk_start[shrinking + 1] - first
            least = LEAST_SAVING * n_columns * float64.entry_cost / reader.entry_cost
            if float64.unit_diagonal and count > least and likely_move < INFINITY:
                count = self.skip_far(first, count, n_columns, float64, least, likely_move)
            for i in range(count):
                self.product_rows[i] = self.rows[self.shrunk[first + i]]
            drift = reader.add(self.product_rows, count, self.product_columns, n_columns,
                               self.weights, self.shrunk_gradient + first, self.error,
                               self.shrunk + first)
            if drift:
                for i in range(count):
                    v = self.shrunk[first + i]
                    self.error[v] += drift * reader.roundoff[self.product_rows[i]]
        return 0

    cdef double clearance(self, Py_ssize_t place) noexcept nogil:
        """How far a shrunk variable surely is from violating."""
        cdef int32_t v = self.shrunk[place]
        cdef double gradient = self.shrunk_gradient[place]
        cdef double up = up_offset(self.coef[v], self.upper[v], self.epsilon)
        cdef double low = low_offset(self.coef[v], self.lower[v], self.epsilon)
        cdef double below = self.lowest[self.group_of(v)] - gradient - up
        cdef double above = gradient + low - self.highest[self.group_of(v)]
        return min(below, above) - self.error[v]

    cdef Py_ssize_t skip_far(self, Py_ssize_t first, Py_ssize_t count, Py_ssize_t n_columns,
                             KernelReader float64, double least,
                             double likely_move) except -1 nogil:
        """No gradient has moved further than w has, by Cauchy and Schwarz.

        If that is likely to save the `least` number of updates, add w's move to the errors of the
        variables that can afford it. Returns the number of the others, which now come first.
        """
        cdef Py_ssize_t i
        cdef Py_ssize_t n_far = 0
        for i in range(first, first + count):
            n_far += self.clearance(i) > CLEARANCE * likely_move
        if n_far < least:
            return count

        for i in range(n_columns):
            self.sums[i] = 0
        cdef double drift = float64.add(self.product_columns, n_columns, self.product_columns,
                                        n_columns, self.weights, self.sums, NULL, NULL)
        cdef double square = 0
        cdef double size = 0
        for i in range(n_columns):
            square += self.weights[i] * self.sums[i]
            size += fabs(self.weights[i] * self.sums[i])
        cdef double move = sqrt(square + drift * drift + n_columns * DBL_EPSILON * size)

        cdef Py_ssize_t end = first
        for i in range(first, first + count):
            if self.clearance(i) > CLEARANCE * move:
                self.error[self.shrunk[i]] += move
            else:
                self.shrunk[end], self.shrunk[i] = self.shrunk[i], self.shrunk[end]
                self.shrunk_gradient[end], self.shrunk_gradient[i] = (
                    self.shrunk_gradient[i], self.shrunk_gradient[end])
                end += 1
        return end - first
