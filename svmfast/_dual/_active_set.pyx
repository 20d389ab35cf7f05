"""Scores of a problem's variables: shrinking and restoring.

Shrinking parks the variables that cannot be part of a violating pair, and their scores go
stale. A log keeps each coefficient as it was at each parking. To restore a parked score
then takes only the net change of the coefficients that have moved since.

Each score carries a bound on its rounding error, for the certificate.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, isfinite, sqrt
from libc.stdint cimport int32_t, int64_t

from svmfast._simd._memory cimport Longs, allocate, doubles, ints
from svmfast._kernel._reader cimport KernelReader
from svmfast._simd._routines cimport MAX_WIDTH, routines_for


cdef enum:
    # Repacking costs a pass over the active set and the cached rows, so it waits until one
    # variable in this many can leave. The sets' sizes then sum to this multiple of n.
    SHRINK_SHARE = 8
    SHRINK_PROBES = 256  # enough to tell that share to within a sixth of itself
    MAX_PARKINGS = 170  # (7/8)^170 * 2^31 < 1

# A parked score stays stale only if it is this many times its possible move from violating, since
# its error lasts, and once in doubt it must be recomputed from all the support vectors.
cdef double CLEARANCE = 8
cdef double SPARING_GAIN = 3  # the least saving, over the cost of measuring how far w has moved


@cython.final
cdef class ActiveSet:
    """Room for problems of up to `capacity` variables. Pages are touched only as needed."""

    def __init__(self, Py_ssize_t capacity):
        cdef Py_ssize_t room = capacity + MAX_WIDTH
        cdef list m = []
        self.capacity = capacity
        self.memory = m
        self.rows = ints(m, room)
        self.position = ints(m, room)
        self.variable = ints(m, room)
        self.row = ints(m, room)
        self.survivors = ints(m, room)
        self.leavers = ints(m, room)
        self.parked = ints(m, room)
        self.moved_in = ints(m, room)
        self.changed = ints(m, room)
        self.is_changed = ints(m, room)
        self.targets = ints(m, room)
        self.sources = ints(m, room)
        self.linear = doubles(m, room)
        self.low = doubles(m, room)
        self.high = doubles(m, room)
        self.coef = doubles(m, room)
        self.error = doubles(m, room)
        self.score = doubles(m, room)
        self.rise = doubles(m, room)
        self.fall = doubles(m, room)
        self.was = doubles(m, room)
        self.weights = doubles(m, room)
        self.sums = doubles(m, room)
        self.parked_score = doubles(m, room)
        self.moved = ints(m, SHRINK_SHARE * room)
        self.moved_from = doubles(m, SHRINK_SHARE * room)
        self.parked_start = <Longs>allocate(m, (MAX_PARKINGS + 1) * sizeof(int64_t))
        self.moved_start = <Longs>allocate(m, (MAX_PARKINGS + 1) * sizeof(int64_t))

    cdef void clear(self) noexcept nogil:
        """Take up a new problem, at b = 0. `restore` must come next."""
        cdef int32_t v
        for v in range(self.n):
            self.variable[v] = v
            self.row[v] = self.rows[v]
            self.score[v] = self.linear[v]
            self.coef[v] = self.error[v] = 0
        self.size = self.n
        self.n_moved = 0
        self.n_parkings = 0
        self.drift = 0

    cdef double level(self, int group) noexcept nogil:
        """The score that a group's free variables share. With one group, that is the intercept.

        With none, KKT leaves an interval: take its midpoint, or its one finite end.
        """
        cdef double total = 0
        cdef double top = self.top[group]
        cdef double bottom = self.bottom[group]
        cdef Py_ssize_t i
        cdef Py_ssize_t count = 0
        for i in range(self.group_start[group], self.group_start[group + 1]):
            if self.rise[i] == self.fall[i] and self.coef[self.variable[i]] != 0:
                total = total + (self.score[i] + self.rise[i])
                count = count + 1
        if count:
            return total / count
        if isfinite(top) and isfinite(bottom):
            return top / 2 + bottom / 2
        return top if isfinite(top) else bottom if isfinite(bottom) else 0

    cdef double resolution(self) noexcept nogil:
        """The rounding of the extreme scores themselves, where it could hide a gap."""
        cdef double unit
        cdef double worst = 0
        cdef int group
        for group in range(self.n_groups):
            unit = DBL_EPSILON * min(fabs(self.top[group]), fabs(self.bottom[group]))
            if isfinite(unit) and self.top[group] - self.bottom[group] >= -unit:
                worst = max(worst, unit)
        return worst

    cdef double measure(self) noexcept nogil:
        """Find each group's extreme scores. Returns the gap among the active variables."""
        cdef double[MAX_WIDTH] highest, lowest
        cdef int64_t[MAX_WIDTH] where
        cdef double top, bottom
        cdef double gap = 0
        cdef Py_ssize_t group, i, first, count
        cdef int strata
        for group in range(self.n_groups):
            first = self.group_start[group]
            count = self.group_start[group + 1] - first
            strata = <int>min(count, MAX_WIDTH)
            routines_for(False).best_of_strata(
                &self.score[first], &self.rise[first], 1, count, strata, highest, where)
            routines_for(False).best_of_strata(
                &self.score[first], &self.fall[first], -1, count, strata, lowest, where)
            top = -INFINITY
            bottom = INFINITY
            for i in range(strata):
                top = max(top, highest[i])
                bottom = min(bottom, -lowest[i])
            self.top[group] = top
            self.bottom[group] = bottom
            gap = max(gap, top - bottom)
        return gap

    cdef void move(self, int32_t variable, double value) noexcept nogil:
        """Set a coefficient. The caller updates the active scores."""
        if self.moved_in[variable] != self.n_parkings:
            self.moved_in[variable] = <int32_t>self.n_parkings
            self.moved[self.n_moved] = variable
            self.moved_from[self.n_moved] = self.coef[variable]
            self.n_moved += 1
        self.coef[variable] = value
        if self.position[variable] >= 0:
            self.mark_directions(self.position[variable])

    cdef void mark_directions(self, Py_ssize_t position) noexcept nogil:
        cdef int32_t v = self.variable[position]
        self.rise[position] = rise_of(self.coef[v], self.high[v], self.epsilon)
        self.fall[position] = fall_of(self.coef[v], self.low[v], self.epsilon)

    cdef bint shrink(self, KernelReader kernel) noexcept nogil:
        """Park what cannot violate, given the last `measure`. Returns whether it did."""
        cdef const double* score = &self.score[0]
        cdef const double* rise = &self.rise[0]
        cdef const double* fall = &self.fall[0]
        cdef int32_t* survivors = &self.survivors[0]
        cdef int32_t* leavers = &self.leavers[0]
        cdef Py_ssize_t group, i
        cdef Py_ssize_t size = 0
        cdef Py_ssize_t[2] group_end
        cdef double top, bottom
        if not self.looks_shrinkable():
            return False
        for group in range(self.n_groups):
            top = self.top[group]
            bottom = self.bottom[group]
            for i in range(self.group_start[group], self.group_start[group + 1]):
                survivors[size] = leavers[i - size] = <int32_t>i
                size += (score[i] + rise[i] >= bottom) | (score[i] + fall[i] <= top)
            group_end[group] = size
        return self.park(group_end, kernel)

    cdef void lull(self, const unsigned char* awake, KernelReader kernel) noexcept nogil:
        cdef Py_ssize_t group, i
        cdef Py_ssize_t size = 0
        cdef Py_ssize_t[2] group_end
        for group in range(self.n_groups):
            for i in range(self.group_start[group], self.group_start[group + 1]):
                self.survivors[size] = self.leavers[i - size] = <int32_t>i
                size += awake[self.variable[i]] != 0
            group_end[group] = size
        self.park(group_end, kernel)

    cdef bint park(self, const Py_ssize_t* group_end, KernelReader kernel) noexcept nogil:
        """Park the leavers and repack the survivors, unless too few leave."""
        cdef Py_ssize_t group, i, old
        cdef Py_ssize_t size = group_end[self.n_groups - 1]
        cdef const int32_t* survivors = self.survivors
        cdef const int32_t* leavers = self.leavers
        cdef const double* score = self.score
        cdef const double* rise = self.rise
        cdef const double* fall = self.fall
        cdef int32_t v
        if (self.size - size) * SHRINK_SHARE < self.size:
            return False

        cdef int64_t first = self.parked_start[self.n_parkings]
        for i in range(self.size - size):
            old = leavers[i]
            v = self.variable[old]
            self.parked[first + i] = v
            self.parked_score[first + i] = score[old]
            self.error[v] += self.drift * kernel.roundoff[self.row[old]]
            self.position[v] = -1
        self.moved_start[self.n_parkings] = self.n_moved
        self.n_parkings += 1
        self.parked_start[self.n_parkings] = first + self.size - size
        for i in range(size):
            old = survivors[i]
            self.variable[i] = self.variable[old]
            self.row[i] = self.row[old]
            self.score[i] = score[old]
            self.rise[i] = rise[old]
            self.fall[i] = fall[old]
            self.position[self.variable[i]] = <int32_t>i
        self.size = size
        for group in range(self.n_groups):
            self.group_start[group + 1] = group_end[group]
        return True

    cdef bint looks_shrinkable(self) noexcept nogil:
        """A guess from evenly spaced positions, which spares most rounds a serial pass."""
        cdef Py_ssize_t k, i, group
        cdef Py_ssize_t n_leavers = 0
        cdef Py_ssize_t count = min(self.size, SHRINK_PROBES)
        for k in range(count):
            i = k * self.size // count
            group = i >= self.group_start[1]
            n_leavers += ((self.score[i] + self.rise[i] < self.bottom[group])
                          & (self.score[i] + self.fall[i] > self.top[group]))
        return n_leavers * SHRINK_SHARE >= count

    cdef int restore(self, KernelReader kernel, KernelReader exact, double likely_move) except -1 nogil:
        """Make every variable active, with a current score and error bound."""
        cdef Py_ssize_t i
        self.catch_up(kernel, exact, likely_move)
        for i in range(self.size - 1, -1, -1):  # downwards, as variable[i] >= i
            self.error[self.variable[i]] += self.drift * kernel.roundoff[self.row[i]]
            self.score[self.variable[i]] = self.score[i]
        for i in range(self.n - self.size):
            self.score[self.parked[i]] = self.parked_score[i]
        for i in range(self.n):
            self.variable[i] = self.position[i] = <int32_t>i
            self.row[i] = self.rows[i]
            self.moved_in[i] = 0
            self.is_changed[i] = 0
            self.rise[i] = rise_of(self.coef[i], self.high[i], self.epsilon)
            self.fall[i] = fall_of(self.coef[i], self.low[i], self.epsilon)
        self.size = self.n
        self.drift = 0
        self.n_parkings = self.n_moved = 0
        self.group_start[0] = 0
        self.group_start[1] = self.split
        self.group_start[2] = self.n
        return 0

    cdef int catch_up(self, KernelReader kernel, KernelReader exact, double likely_move) except -1 nogil:
        """Update the parked scores, newest first, undoing the log into `was` on the way."""
        cdef Py_ssize_t parking, i, first, count, n_sources
        cdef Py_ssize_t n_changed = 0
        cdef Py_ssize_t end = self.n_moved
        cdef double drift, change, least
        cdef int32_t v
        for parking in range(self.n_parkings - 1, -1, -1):
            for i in range(self.moved_start[parking], end):
                v = self.moved[i]
                self.was[v] = self.moved_from[i]
                if not self.is_changed[v]:
                    self.is_changed[v] = 1
                    self.changed[n_changed] = v
                    n_changed += 1
            end = self.moved_start[parking]
            n_sources = 0
            for i in range(n_changed):
                v = self.changed[i]
                change = self.coef[v] - self.was[v]
                self.sources[n_sources] = self.rows[v]
                self.weights[n_sources] = -change
                n_sources += change != 0
            if n_sources == 0:
                continue
            first = self.parked_start[parking]
            count = self.parked_start[parking + 1] - first
            least = SPARING_GAIN * n_sources * exact.entry_cost / kernel.entry_cost
            if exact.unit_diagonal and count > least and likely_move < INFINITY:
                count = self.spare_the_far(first, count, n_sources, exact, least, likely_move)
            for i in range(count):
                self.targets[i] = self.rows[self.parked[first + i]]
            drift = kernel.add(self.targets, count, self.sources, n_sources, self.weights,
                               self.parked_score + first, self.error, self.parked + first)
            for i in range(count if drift else 0):
                self.error[self.parked[first + i]] += drift * kernel.roundoff[self.targets[i]]
        return 0

    cdef double clearance(self, Py_ssize_t place) noexcept nogil:
        """How far a parked score surely is from violating."""
        cdef int32_t v = self.parked[place]
        cdef double score = self.parked_score[place]
        cdef int group = v >= self.split
        return min(self.bottom[group] - score - rise_of(self.coef[v], self.high[v], self.epsilon),
                   score + fall_of(self.coef[v], self.low[v], self.epsilon) - self.top[group]
                   ) - self.error[v]

    cdef Py_ssize_t spare_the_far(self, Py_ssize_t first, Py_ssize_t count, Py_ssize_t n_sources,
                                  KernelReader exact, double least, double likely_move) except -1 nogil:
        """No score has moved further than w has, by Cauchy and Schwarz. If that is likely to spare
        the `least` number of updates, charge it to the errors of the scores that can afford it.
        Returns the number of the others, which now come first."""
        cdef Py_ssize_t i
        cdef Py_ssize_t n_far = 0
        cdef Py_ssize_t at = first
        cdef double drift, term
        cdef double square = 0
        cdef double size = 0
        for i in range(first, first + count):
            n_far += self.clearance(i) > CLEARANCE * likely_move
        if n_far < least:
            return count
        for i in range(n_sources):
            self.sums[i] = 0
        drift = exact.add(self.sources, n_sources, self.sources, n_sources, self.weights,
                          self.sums, NULL, NULL)
        for i in range(n_sources):
            term = self.weights[i] * self.sums[i]
            square = square + term
            size = size + fabs(term)
        cdef double move = sqrt(square + drift * drift + n_sources * DBL_EPSILON * size)
        for i in range(first, first + count):
            if self.clearance(i) > CLEARANCE * move:
                self.error[self.parked[i]] += move
            else:
                self.parked[at], self.parked[i] = self.parked[i], self.parked[at]
                self.parked_score[at], self.parked_score[i] = (
                    self.parked_score[i], self.parked_score[at])
                at += 1
        return at - first
