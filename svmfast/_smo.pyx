"""Two-level SMO, for every formulation.

    maximise    p.b - epsilon |b|_1 - b.K.b / 2
    subject to  low <= b <= high, and a fixed sum of b in each of one or two groups

The score of a variable is its slope, s = p - K b, less epsilon on the side away from 0. The
gap is the highest score among the variables that can rise, less the lowest among those that
can fall, in the worse group. The point is optimal when the gap is at most `tol`.

    b: coef    p: linear    s: score    q: the size of the working set

A round selects a working set, solves its block (_block), updates the active scores from the
variables that moved, and shrinks the active set (_active_set). Rounds use the `rough`
float32 kernel if there is one. Only a float64 certificate on all variables ends the solve.
If it fails, the rounds go on with the `exact` kernel.

References: Joachims, "Making large-scale SVM learning practical" (1999), for working sets
and shrinking; Fan, Chen and Lin, JMLR 6 (2005), for second-order selection.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport INT64_MAX, int32_t, int64_t

from svmfast._solvers._active_set cimport ActiveSet
from svmfast._solvers._block cimport Block
from svmfast._kernel_cache cimport RowCache
from svmfast._gram._kernel_matrix cimport KernelMatrix
from svmfast._simd._leaves cimport CHUNK, leaves_for, padded

import numpy as np


cpdef enum Status:
    CONVERGED
    PAUSED  # out of work; `run` can go on
    OUT_OF_STEPS
    IMPRECISE  # float64 cannot resolve `tol`


# The working set has room for this many times its free variables. With less it cannot take in
# violators; with more, steps scan and blocks hold variables that will not move.
cdef double Q_PER_FREE = 1.6
# It is also this many times the root of the active set's size. The block then costs about what
# packing the active rows does, which a round pays however few variables move.
cdef double Q_PER_ROOT = 4
cdef Py_ssize_t MIN_Q = 128  # below this, a step's latency outweighs its scans
cdef Py_ssize_t MAX_Q = 2048  # a float32 block of 16 MB, which a last-level cache can hold
cdef double KEPT_SHARE = 0.75  # the most of a working set that the last one may fill
# A block is solved to this share of the gap, since the variables outside it will move its
# optimum. The last ones go a little under the target, to leave room for those variables.
cdef double INNER_FACTOR = 0.1
cdef double INNER_FLOOR = 0.8
cdef int64_t STEPS_PER_MEMBER = 100  # ends a round that crawls, so that its work is judged
# Storing an entry and reading it back costs about this many multiply-adds. Cheaper entries
# are computed again.
cdef double CACHE_COST = 128
cdef double PACKING_COST = 32  # packing a row costs about as much as this many of its entries
# Float32 rounds aim a little under `tol`, so that their rounding seldom fails the certificate.
cdef double ROUGH_MARGIN = 0.95
# Certificates that fail in float64 fail by rounding. More tries than this would be luck.
cdef int MAX_CERTIFICATES = 12


def block_bytes(Py_ssize_t n_variables):
    """The most memory that the block of such a problem can take."""
    return min(n_variables, MAX_Q) ** 2 * sizeof(double)


@cython.final
cdef class Solver:
    """Solves problems of up to `capacity` variables over one kernel, one at a time."""

    cdef readonly int64_t n_steps
    cdef readonly double gap  # certified after `run`; until then, among the active variables
    cdef readonly double work, gain  # since `start`; neither depends on threads or the cache
    cdef readonly Py_ssize_t capacity
    cdef readonly RowCache cache
    cdef readonly KernelMatrix exact, rough

    cdef KernelMatrix kernel, block_kernel
    cdef ActiveSet active
    cdef Block block
    cdef double tol, coef_noise, worst_roundoff
    cdef bint shrinking
    cdef int n_certificates
    cdef Py_ssize_t size
    cdef int32_t[::1] members, previous, sources, moved, positions
    cdef double[::1] weights, best
    cdef int64_t[::1] where, pointers

    def __init__(self, KernelMatrix exact, KernelMatrix rough, Py_ssize_t capacity,
                 double cache_bytes, bint shrinking):
        cdef Py_ssize_t q = min(capacity, MAX_Q)
        self.exact, self.rough, self.shrinking = exact, rough, shrinking
        self.capacity = capacity
        self.active, self.block = ActiveSet(capacity), Block(q)
        self.members, self.previous, self.sources, self.moved, self.positions = np.empty(
            (5, q + 1), np.int32)
        self.weights, self.best = np.empty((2, q))
        self.where, self.pointers = np.empty((2, q), np.int64)
        if (rough or exact).entry_cost >= CACHE_COST and not exact.keeps_w:
            self.cache = RowCache(capacity, cache_bytes)

    def start(self, problem, double[::1] coef, double tol, bint roughly):
        """Begin at the feasible point `coef`, which the solver then changes in place."""
        self.jump(problem, coef)
        self.kernel = self.block_kernel = self.rough if roughly else self.exact
        self.tol, self.gap = tol, INFINITY
        self.work, self.gain, self.n_steps = 0, 0, 0

    def jump(self, problem, double[::1] coef):
        """Like `start`, but the settings and the totals carry on."""
        if coef.shape[0] > self.capacity:
            raise ValueError("The problem is larger than the solver's capacity.")
        self.active.load(problem, coef)
        self.size, self.n_certificates = 0, 0

    def run(self, double max_work, int64_t max_steps):
        """Go on until convergence or a limit on the totals. max_steps=-1 sets none."""
        cdef int status
        with nogil:
            status = self.optimise(max_work, INT64_MAX if max_steps < 0 else max_steps)
        return Status(status)

    @property
    def scores(self):
        """p - K b after `run`: exact where they bear on the gap. A view, not a copy."""
        return np.asarray(self.active.score[:self.active.n])

    @property
    def extremes(self):
        """Each group's highest rising and lowest falling score, after `run`."""
        return [(self.active.top[g], self.active.bottom[g]) for g in range(self.active.n_groups)]

    @property
    def counts(self):
        """Kernel entries computed, and rows found and missed in the cache, over all solves."""
        return {
            "entries": self.exact.n_entries + (self.rough.n_entries if self.rough else 0),
            "cache_hits": self.cache.hits if self.cache else 0,
            "cache_misses": self.cache.misses if self.cache else 0,
        }

    cdef int optimise(self, double max_work, int64_t max_steps) except -1 nogil:
        cdef double gap
        self.restore()
        while True:
            gap = self.gap = self.active.measure()
            if gap > self.target() and self.work < max_work and self.n_steps < max_steps:
                self.shrink()
                self.select()
                self.fill_block()
                self.solve_block(gap, max_steps)
                self.update_scores()
                continue

            self.restore()
            gap = self.active.measure()
            if gap > self.target() and self.work < max_work and self.n_steps < max_steps:
                continue

            self.gap = self.active.certify(self.exact, self.tol)
            self.use_exact_kernel()
            if self.gap <= self.target():
                return CONVERGED if self.noise() <= self.tol else IMPRECISE
            if self.n_steps >= max_steps:
                return OUT_OF_STEPS
            if self.work >= max_work:
                self.drop_rough_block()
                return PAUSED
            self.n_certificates += 1
            if self.n_certificates >= MAX_CERTIFICATES:
                return IMPRECISE

    cdef double noise(self) noexcept nogil:
        """The likely rounding error of a score. It is the bound on that error with the terms
        added in quadrature, and a few roundings in place of a chunk's worst case."""
        return self.worst_roundoff * sqrt(max(self.coef_noise, 0)) * 4 / CHUNK

    cdef double target(self) noexcept nogil:
        return max(self.tol * (ROUGH_MARGIN if self.kernel.single else 1), self.noise())

    cdef void count_noise(self, double old, double new, double roundoff) noexcept nogil:
        self.coef_noise += (new * roundoff) ** 2 - (old * roundoff) ** 2
        if not self.kernel.single or self.worst_roundoff == 0:
            self.worst_roundoff = max(self.worst_roundoff, roundoff)
        else:  # float32 only has to be good enough for the usual row
            self.worst_roundoff = min(self.worst_roundoff, roundoff)

    cdef void recount(self) noexcept nogil:
        """Start the noise estimate and the cache afresh, for new positions or a new kernel."""
        cdef Py_ssize_t v
        self.coef_noise = self.worst_roundoff = 0
        for v in range(self.active.n):
            if self.active.coef[v] != 0:
                self.count_noise(0, self.active.coef[v], self.kernel.roundoff[self.active.rows[v]])
        if self.cache is not None:
            self.cache.reset(self.active.n, self.kernel.single)

    cdef int restore(self) except -1 nogil:
        self.active.restore(self.kernel)
        self.recount()
        return 0

    cdef int use_exact_kernel(self) except -1 nogil:
        """The block may stay rough, since its rounding never reaches the scores."""
        if self.kernel.single:
            with gil:
                self.kernel = self.exact
                if self.cache is not None:
                    self.block_kernel = self.exact
            self.recount()
        return 0

    cdef int drop_rough_block(self) except -1 nogil:
        with gil:
            self.block_kernel = self.exact
        return 0

    cdef void shrink(self) noexcept nogil:
        if self.shrinking and self.active.shrink(self.kernel) and self.cache is not None:
            self.cache.narrow(&self.active.survivors[0], self.active.size,
                              &self.active.position[0])

    cdef void select(self) noexcept nogil:
        """The working set: violators from both ends, then the last set's free variables."""
        cdef Py_ssize_t i, position, n_free = 0, n_ends = 2 * self.active.n_groups
        for i in range(self.size):
            position = self.active.position[self.members[i]]
            if position >= 0 and self.active.rise[position] == self.active.fall[position]:
                self.previous[n_free] = self.members[i]
                n_free += 1
        cdef double wanted = max(Q_PER_FREE * n_free, Q_PER_ROOT * sqrt(self.active.size))
        cdef Py_ssize_t q = min(max(padded(<Py_ssize_t>wanted), MIN_Q), MAX_Q)
        if self.active.size <= q:
            self.size = self.active.size
            for i in range(self.size):
                self.members[i] = self.active.variable[i]
            return

        cdef Py_ssize_t n_kept = min(n_free, <Py_ssize_t>(KEPT_SHARE * q))
        for i in range(n_kept):
            self.hide(self.active.position[self.previous[i]])
        self.size = 0
        for i in range(n_ends):
            self.add_violators(i // 2, i % 2, (q - n_kept - self.size) // (n_ends - i))
        for i in range(n_kept):
            self.members[self.size] = self.previous[i]
            self.size += 1
        for i in range(self.size):
            self.active.mark_directions(self.active.position[self.members[i]])

    cdef void hide(self, Py_ssize_t position) noexcept nogil:
        self.active.rise[position], self.active.fall[position] = -INFINITY, INFINITY

    cdef void add_violators(self, Py_ssize_t group, bint falling, Py_ssize_t count) noexcept nogil:
        """Deal a group into `count` strata and take the worst violator of each.

        That needs no sort, and it always finds the worst of all. A stratum without a violator
        gives its nearest miss, which the block's own steps may turn into one.
        """
        cdef Py_ssize_t i, first = self.active.group_start[group]
        leaves_for(False).best_of_strata(
            &self.active.score[first],
            &self.active.fall[first] if falling else &self.active.rise[first],
            -1 if falling else 1, self.active.group_start[group + 1] - first, <int>count,
            &self.best[0], &self.where[0])
        for i in range(count):
            if self.best[i] > -INFINITY:
                self.members[self.size] = self.active.variable[first + self.where[i]]
                self.size += 1
                self.hide(first + self.where[i])

    cdef int fill_block(self) except -1 nogil:
        """Compute the entries among members without a cached row, and copy the others."""
        cdef Py_ssize_t i, n_new = 0
        cdef void** cached = <void**>&self.pointers[0]
        cdef void** new_rows = <void**>&self.where[0]
        self.block.lay_out(self.size, self.block_kernel.single)
        self.work += self.size * self.size * self.block_kernel.entry_cost
        for i in range(self.size):
            self.positions[i] = self.active.position[self.members[i]]
            cached[i] = NULL if self.cache is None else self.cache.peek(self.members[i])
            if not cached[i]:
                self.sources[n_new] = self.active.rows[self.members[i]]
                new_rows[n_new] = self.block.rows[i]
                n_new += 1
        self.block_kernel.fill(&self.sources[0], n_new, &self.sources[0], n_new, new_rows)
        if n_new < self.size:
            self.block.complete(cached, &self.positions[0],
                                self.block_kernel.threads_for(CACHE_COST * self.size * self.size))
        return 0

    cdef int solve_block(self, double gap, int64_t max_steps) except -1 nogil:
        cdef int64_t n_steps = self.block.solve(
            self.active, &self.members[0],
            max(INNER_FACTOR * gap, INNER_FLOOR * self.target()),
            min(STEPS_PER_MEMBER * max(self.size, MIN_Q), max_steps - self.n_steps),
            self.block_kernel)
        self.n_steps += n_steps
        self.gain += self.block.gain
        self.work += (n_steps + CHUNK) * self.block.step_cost
        return 0

    cdef int update_scores(self) except -1 nogil:
        """Take over the block's moves: s -= K (new b - old b), on the active variables."""
        cdef Py_ssize_t i, n_moved = 0
        cdef double old, new, roundoff
        cdef int32_t v
        for i in range(self.size):
            v = self.members[i]
            old, new = self.active.coef[v], self.block.coef[i]
            if new != old:
                self.moved[n_moved], self.sources[n_moved] = v, self.active.rows[v]
                self.weights[n_moved] = old - new
                n_moved += 1
                roundoff = self.kernel.roundoff[self.active.rows[v]]
                self.active.move(v, new, roundoff)
                self.count_noise(old, new, roundoff)
        self.work += self.kernel.entry_cost * self.active.size * (
            PACKING_COST if self.kernel.keeps_w else PACKING_COST + n_moved)
        if self.cache is None or self.cache.capacity < min(n_moved, CHUNK):
            return self.kernel.accumulate(&self.active.row[0], self.active.size, &self.sources[0],
                                          n_moved, &self.weights[0], &self.active.score[0])
        cdef Py_ssize_t first = 0, count
        while first < n_moved:  # whole chunks keep the order of the sums
            count = min(n_moved - first, max(self.cache.capacity // CHUNK, 1) * CHUNK)
            self.update_through_cache(first, count)
            first += count
        return 0

    cdef int update_through_cache(self, Py_ssize_t first, Py_ssize_t count) except -1 nogil:
        cdef void** rows = <void**>&self.pointers[0]
        cdef void** missing = <void**>&self.where[0]
        cdef Py_ssize_t i, n_missing = 0
        for i in range(count):  # finding them all first protects them from eviction
            rows[i] = self.cache.find(self.moved[first + i])
        for i in range(count):
            if not rows[i]:
                rows[i] = missing[n_missing] = self.cache.claim(self.moved[first + i])
                self.positions[n_missing] = self.sources[first + i]
                n_missing += 1
        self.kernel.fill(&self.active.row[0], self.active.size, &self.positions[0], n_missing,
                         missing)
        return self.kernel.combine(rows, count, &self.weights[first], self.active.size,
                                   &self.active.score[0])
