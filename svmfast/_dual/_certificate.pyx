"""The proof that a point is optimal: its KKT gap, in float64 over all variables.

Each entry of the solver's running gradient carries a bound on its rounding error. Every entry that,
within its bound, could be an extreme is computed afresh from the coefficients, so the gap is true.

That rests on the other entries being what the solver says. So a seeded sample of them is computed
afresh too. If any fresh entry disagrees with the running one, all are computed from X, and from
then on every certificate of this solver does so.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t, uint64_t

from svmfast._dual._iterate cimport Iterate
from svmfast._dual._stored_pair cimport StoredPair
from svmfast._kernel._reader cimport KernelReader
from svmfast._simd._memory cimport doubles, ints
from svmfast._simd._routines cimport MAX_WIDTH
from svmfast._simd._thresholds cimport list_threshold

# An entry counts as exact if its bound is within this factor of a recomputed one's, and
# either negligible beside `tol` or about as small as recomputing would make it.
cdef double EXACT_FACTOR = 1e3
cdef double NEGLIGIBLE = 1e-3
# The sample takes this share of the solve's work, up to a size that finds a fault in one entry of
# a hundred nine times in ten.
cdef double SAMPLE_WORK = 0.005
cdef double MAX_SAMPLE = 256
list_threshold("certificate.SAMPLE_WORK", &SAMPLE_WORK)
list_threshold("certificate.MAX_SAMPLE", &MAX_SAMPLE)
# A small problem's work is mostly steps. Its sample computes at most this share of its stored K.
cdef double SAMPLE_ENTRIES = 0.015
# Chosen variables. With fewer, three products cost more than the triangle saves.
cdef double LEAST_MIRRORED = 256
list_threshold("certificate.LEAST_MIRRORED", &LEAST_MIRRORED)
# The bounds leave out the rounding of the additions to an entry, of which there is one a round.
cdef double ADDITIONS = 1e4
# A group's sum may be off by this share of its coefficients' sizes. Each step rounds it once.
cdef double SUM_ROUNDING = 1e-8


ctypedef fused item:
    int32_t
    double


cdef inline void swap(item* items, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    items[i], items[j] = items[j], items[i]


cdef inline uint64_t next_random(uint64_t* state) noexcept nogil:
    """31 bits from Knuth's linear congruential generator."""
    state[0] = state[0] * 6364136223846793005ULL + 1442695040888963407ULL
    return state[0] >> 33


@cython.final
cdef class Certificate:
    def __init__(self, Iterate iterate):
        cdef Py_ssize_t room = iterate.active.capacity + MAX_WIDTH
        self.iterate = iterate
        self.active = iterate.active
        self.float64 = iterate.precision.float64
        self.from_samples = self.float64
        if isinstance(self.float64, StoredPair):
            self.stored = self.float64
            self.from_samples = self.stored.from_samples
        self.memory = []
        self.support = ints(self.memory, room)
        self.support_rows = ints(self.memory, room)
        self.weights = doubles(self.memory, room)
        self.chosen = ints(self.memory, room)
        self.chosen_rows = ints(self.memory, room)
        self.fresh = doubles(self.memory, room)

    cdef double gap(self, double tol) except? -1 nogil:
        cdef double gap
        self.tol = tol
        self.list_support()
        if self.n_disagreements or not self.sample_agrees():
            self.recompute_all()
        while True:  # recomputed extremes can retreat, and bring more gradients within reach
            gap = self.active.measure_gap()
            self.choose_doubtful()
            if self.n_chosen == 0:
                break
            self.compute_doubtful()
            if self.agrees():
                self.adopt()
            else:
                self.recompute_all()
        self.is_feasible = self.meets_constraints()
        return gap if self.is_feasible else INFINITY

    cdef bint meets_constraints(self) noexcept nogil:
        cdef double[2] excess = [-self.active.total, self.active.total]
        cdef double[2] size = [0, 0]
        cdef double coef
        cdef Py_ssize_t i, v, group
        for i in range(self.n_support):  # 0 is in every box
            v = self.support[i]
            coef = self.active.coef[v]
            if coef < self.active.lower[v] or coef > self.active.upper[v]:
                return False
            group = self.active.group_of(v)
            excess[group] += coef
            size[group] += fabs(coef)
        for group in range(self.active.n_groups):
            if fabs(excess[group]) > SUM_ROUNDING * size[group]:
                return False
        return True

    cdef void list_support(self) noexcept nogil:
        cdef int32_t v, row
        cdef Py_ssize_t i
        cdef Py_ssize_t n_support = 0
        cdef double drift = 0
        for v in range(self.active.n):  # a branch here would often be mispredicted
            self.support[n_support] = v
            n_support += self.active.coef[v] != 0
        for i in range(n_support):
            v = self.support[i]
            row = self.active.rows[v]
            self.support_rows[i] = row
            self.weights[i] = -self.active.coef[v]
            drift += fabs(self.weights[i]) * self.float64.roundoff[row]
        self.n_support = n_support
        self.drift = drift

    cdef bint sample_agrees(self) except -1 nogil:
        """Tiles compute a whole strip of rows at a time. A problem too small to afford one has its
        stored K, from which a row costs only reads."""
        cdef Py_ssize_t strip = self.from_samples.routines.width
        cdef int64_t n_entries
        cdef double work = self.iterate.work
        cdef double row_work = self.from_samples.entry_cost * (self.n_support + strip)
        cdef double most = MAX_SAMPLE
        cdef Py_ssize_t n_rows
        if self.stored is not None:
            work += self.stored.n_first * (self.stored.n - self.stored.n_first) * (
                self.from_samples.entry_cost)
            # NuSVR has two variables for each row of K.
            n_rows = min(self.stored.n, self.from_samples.roundoff.shape[0])
            most = min(most, SAMPLE_ENTRIES * n_rows * n_rows / (self.n_support + strip))
        cdef double affordable = min(SAMPLE_WORK * work / row_work, most)
        cdef Py_ssize_t n_strips = <Py_ssize_t>(affordable / strip)
        if n_strips == 0 and self.stored is not None:
            row_work = self.stored.entry_cost * (self.n_support + self.active.n)
            affordable = min(SAMPLE_WORK * self.iterate.work / row_work, MAX_SAMPLE)
            self.choose_sample(1 + <Py_ssize_t>affordable)
            self.read_stored()
        else:
            self.choose_sample(max(n_strips, 1) * strip)
            n_entries = self.from_samples.n_entries
            self.compute(self.from_samples)
            self.n_sampled_entries += self.from_samples.n_entries - n_entries
        self.n_sampled += self.n_chosen
        return self.agrees()

    cdef int recompute_all(self) except -1 nogil:
        cdef Py_ssize_t v
        self.n_chosen = 0
        for v in range(self.active.n):
            self.choose(v)
        self.compute(self.from_samples)
        self.adopt()
        return 0

    cdef void choose(self, Py_ssize_t variable) noexcept nogil:
        self.chosen[self.n_chosen] = <int32_t>variable
        self.chosen_rows[self.n_chosen] = self.active.rows[variable]
        self.n_chosen += 1

    cdef void choose_sample(self, Py_ssize_t size) noexcept nogil:
        """One variable from each of `size` equal runs. The seed follows from the problem alone."""
        cdef Py_ssize_t run, first, end
        cdef Py_ssize_t n = self.active.n
        self.seed = (<uint64_t>self.active.rows[n - 1] << 32) + self.active.rows[0] + self.n_support
        self.n_chosen = 0
        size = min(size, n)
        for run in range(size):
            first = run * n // size
            end = (run + 1) * n // size
            self.choose(first + next_random(&self.seed) % (end - first))

    cdef void choose_doubtful(self) noexcept nogil:
        """The free variables and the possible extremes, unless they are exact already."""
        cdef const double* gradient = self.active.gradient
        cdef const double* up = self.active.up
        cdef const double* low = self.active.low
        cdef Py_ssize_t v, group
        cdef double error, fresh_error
        cdef double negligible = NEGLIGIBLE * self.tol
        self.n_chosen = 0
        for v in range(self.active.n):
            error = self.active.error[v]
            fresh_error = self.drift * self.float64.roundoff[self.active.rows[v]]
            if not error > min(EXACT_FACTOR * fresh_error, max(2 * fresh_error, negligible)):
                continue
            group = self.active.group_of(v)
            if ((gradient[v] + up[v] + error >= self.active.highest[group])
                    | (gradient[v] + low[v] - error <= self.active.lowest[group])
                    | (up[v] == low[v])):
                self.choose(v)

    cdef int compute(self, KernelReader kernel) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(self.n_chosen):
            self.fresh[i] = self.active.p[self.chosen[i]]
        kernel.add(self.chosen_rows, self.n_chosen, self.support_rows, self.n_support, self.weights,
                   self.fresh, NULL, NULL)
        return 0

    cdef int compute_doubtful(self) except -1 nogil:
        """The free variables are among both the chosen and the support vectors. If they are many,
        they go to the front of both lists, where their block of K is symmetric."""
        cdef Py_ssize_t i, n_both
        if not self.float64.mirrors or self.n_chosen < LEAST_MIRRORED:
            return self.compute(self.float64)
        n_both = self.put_support_first()
        for i in range(self.n_chosen):
            self.fresh[i] = self.active.p[self.chosen[i]]
        self.float64.accumulate_square(self.chosen_rows, n_both, self.weights, self.fresh)
        self.float64.add(self.chosen_rows, n_both, self.support_rows + n_both,
                         self.n_support - n_both, self.weights + n_both, self.fresh, NULL, NULL)
        self.float64.add(self.chosen_rows + n_both, self.n_chosen - n_both, self.support_rows,
                         self.n_support, self.weights, self.fresh + n_both, NULL, NULL)
        return 0

    cdef Py_ssize_t put_support_first(self) noexcept nogil:
        """Returns the number of chosen support vectors. The chosen must ascend."""
        cdef Py_ssize_t i
        cdef Py_ssize_t j = 0
        cdef Py_ssize_t n_both = 0
        self.list_support()
        for i in range(self.n_chosen):
            if self.active.coef[self.chosen[i]] == 0:
                continue
            while self.support[j] != self.chosen[i]:
                j += 1
            swap(self.chosen, i, n_both)
            swap(self.chosen_rows, i, n_both)
            swap(self.support, j, n_both)
            swap(self.support_rows, j, n_both)
            swap(self.weights, j, n_both)
            n_both += 1
        return n_both

    cdef void read_stored(self) noexcept nogil:
        cdef const double* row
        cdef double gradient
        cdef Py_ssize_t i, j
        for i in range(self.n_chosen):
            row = self.stored.row(self.chosen[i])
            gradient = self.active.p[self.chosen[i]]
            for j in range(self.n_support):
                gradient += self.weights[j] * row[self.support[j]]
            self.fresh[i] = gradient

    cdef bint agrees(self) noexcept nogil:
        """Whether the running entries are within their bounds of the fresh ones. NaN is not."""
        cdef Py_ssize_t i, v
        cdef double allowed
        for i in range(self.n_chosen):
            v = self.chosen[i]
            allowed = self.active.error[v] + NEGLIGIBLE * self.tol
            allowed += self.drift * self.float64.roundoff[self.chosen_rows[i]]
            allowed += ADDITIONS * DBL_EPSILON * (fabs(self.fresh[i]) + fabs(self.active.p[v]))
            if not fabs(self.fresh[i] - self.active.gradient[v]) <= allowed:
                self.n_disagreements += 1
                return False
        return True

    cdef void adopt(self) noexcept nogil:
        cdef Py_ssize_t i, v
        for i in range(self.n_chosen):
            v = self.chosen[i]
            self.active.gradient[v] = self.fresh[i]
            self.active.error[v] = self.drift * self.float64.roundoff[self.chosen_rows[i]]
