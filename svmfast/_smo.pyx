"""Two-level SMO, for every formulation.

    maximise    p.b - epsilon |b|_1 - b.K.b / 2
    subject to  low <= b <= high, and a fixed sum of b in each of one or two groups

The score of a variable is its slope, s = p - K b, less epsilon on the side away from 0. The
gap is the highest score among the variables that can rise, less the lowest among those that
can fall, in the worse group. The point is optimal when the gap is at most `tol`.

    b: coef    p: linear    s: score    q: the size of the working set

A round selects a working set, solves its block (_block), updates the active scores from the
variables that moved, and shrinks the active set (_active_set). Rounds use the float32 kernel if
it suits the problem. When SMO crawls (_pace), a round is a Newton step on the free variables
instead (_newton). Only a float64 certificate on all variables ends the solve.

References: Joachims, "Making large-scale SVM learning practical" (1999), for working sets
and shrinking; Fan, Chen and Lin, JMLR 6 (2005), for second-order selection.
"""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport INT64_MAX, int32_t, int64_t

from svmfast._simd._memory cimport Longs, allocate, doubles, ints, pointers_to
from svmfast._simd._thresholds cimport list_threshold
from svmfast._kernel._reader cimport KernelReader
from svmfast._dual._stored_pair cimport HeldPair
from svmfast._kernel_cache cimport RowCache
from svmfast._simd._routines cimport CHUNK, MAX_BLOCK, routines_for, padded
from svmfast._dual._active_set cimport ActiveSet
from svmfast._dual._working_set cimport Block
from svmfast._dual._certificate cimport Certificate
from svmfast._dual._newton cimport Newton, is_free
from svmfast._dual._pace cimport Pace

import numpy as np

# The working set has room for this many times its free variables. With less it cannot take in
# violators; with more, steps scan and blocks hold variables that will not move.
cdef double Q_PER_FREE = 1.6
# It is also this many times the root of the active set's size. The block then costs about what
# packing the active rows does, which a round pays however few variables move.
cdef double Q_PER_ROOT = 4
list_threshold("smo.Q_PER_ROOT", &Q_PER_ROOT)
cdef double MIN_Q = 128  # below this, a step's latency outweighs its scans
list_threshold("smo.MIN_Q", &MIN_Q)
cdef double MAX_Q = 2048  # a float32 block of 16 MB, which a last-level cache can hold
list_threshold("smo.MAX_Q", &MAX_Q)
assert MAX_Q <= MAX_BLOCK, "the scans' indices would wrap"
cdef double KEPT_SHARE = 0.75  # the most of a working set that the last one may fill
# A block is solved to this share of the gap, since the variables outside it will move its
# optimum. The last ones go a little under the target, to leave room for those variables.
cdef double INNER_FACTOR = 0.1
cdef double INNER_FLOOR = 0.8
cdef int64_t STEPS_PER_MEMBER = 100  # ends a round that crawls, so that its work is judged
# A round also ends once its steps have cost this many times the price of a Newton step, but not
# before it has taken enough of them to be worth its block.
cdef double PRICES_PER_ROUND = 2
cdef int64_t LEAST_STEPS_PER_MEMBER = 4
cdef double LEAST_SINGLE_NEWTON = 256  # a smaller factor gains nothing from float32
list_threshold("smo.LEAST_SINGLE_NEWTON", &LEAST_SINGLE_NEWTON)
# Storing an entry and reading it back costs about this many multiply-adds. Cheaper entries
# are computed again.
cdef double CACHE_COST = 128
list_threshold("smo.CACHE_COST", &CACHE_COST)
cdef double PACKING_COST = 32  # packing a row costs about as much as this many of its entries
# Float32 rounds aim a little under `tol`, so that their rounding seldom fails the certificate.
cdef double SINGLE_MARGIN = 0.95
# A held problem starts as one block, whose rows are there already. After this many steps for each
# variable it is a hard one, which gains more from shrinking. Its scores drift from the true ones,
# so it also ends when the gap has fallen by this factor.
cdef int64_t WHOLE_STEPS = 4
cdef double WHOLE_FACTOR = 1e-9
# A warm start skips that block if it is this many times wider than its support and a working set.
cdef Py_ssize_t NARROW = 3
# When a whole fit has so few variables, its steps cost nothing beside the call. It then goes well
# under the target, so that a worked example shows the digits that its reader expects.
cdef Py_ssize_t TOY_SIZE = 16
cdef double TOY_FLOOR = 0.01
# float32 is used while a usual coefficient's worst rounding stays under this share of the margin.
cdef double MAX_SINGLE_EFFECT = 0.1
cdef double MAX_SINGLE_SIZE = 1e12  # beyond this, bounds and targets near float32's range
cdef double LEAST_SINGLE_TOL = 1e-15  # below this, the squares that pair selection takes underflow


def block_bytes(Py_ssize_t n_variables):
    """The most memory that the block of such a problem, or its Newton step, can take."""
    return <Py_ssize_t>min(2 * padded(n_variables) + 256, MAX_Q) ** 2 * sizeof(double)


@cython.final
cdef class Solver:
    """Solves problems of up to `capacity` variables over one kernel, one at a time.

    `rounded` is the kernel in float32, or None. _smo.pxd describes the methods.
    """

    def __init__(self, KernelReader exact, KernelReader rounded, Py_ssize_t capacity, settings):
        cdef Py_ssize_t q = capacity if isinstance(exact, HeldPair) else min(capacity, <int>MAX_Q)
        self.exact = exact
        self.rounded = rounded
        self.shrinking = settings.shrinking
        self.held = exact if isinstance(exact, HeldPair) else None
        self.max_steps = INT64_MAX if settings.max_iter < 0 else settings.max_iter
        self.single_error = np.mean(rounded.roundoff) ** 2 if rounded else INFINITY
        cdef list m = []
        self.active = ActiveSet(capacity)
        self.block = Block(q)
        self.memory = m
        self.newton = Newton()
        self.pace = Pace()
        self.members = ints(m, q + 1)
        self.previous = ints(m, q + 1)
        self.certificate = Certificate(self.active, exact)
        self.positions = ints(m, q + 1)
        self.moved = ints(m, capacity)
        self.sources = ints(m, capacity)
        self.weights = doubles(m, capacity)
        self.best = doubles(m, q)
        self.where = <Longs>allocate(m, q * sizeof(int64_t))
        # A Newton step can move every variable, and not only a working set.
        self.cached_rows = pointers_to(m, capacity)
        self.new_rows = pointers_to(m, capacity)
        self.uncached = ints(m, capacity)
        if (rounded or exact).entry_cost >= CACHE_COST and not exact.keeps_w:
            self.cache = RowCache(capacity, settings.cache_bytes)

    @property
    def problem(self):
        """The fields of a _problem.Problem. These and the next two are views of our memory."""
        cdef ActiveSet a = self.active
        arrays = map(np.asarray, (<int32_t[:a.n]>a.rows, <double[:a.n]>a.linear,
                                  <double[:a.n]>a.low, <double[:a.n]>a.high))
        return *arrays, a.split, (a.total, -a.total)[:a.n_groups], a.epsilon

    @property
    def coef(self):
        return np.asarray(<double[:self.active.n]>self.active.coef)

    @property
    def scores(self):
        """p - K b after `certify`: exact where they bear on the gap."""
        return np.asarray(<double[:self.active.n]>self.active.score)

    @property
    def levels(self):
        return [self.active.level(group) for group in range(self.active.n_groups)]

    @property
    def float32(self):
        """Whether any part of a round is in float32."""
        return self.single_block

    @property
    def counts(self):
        """What all its solves have done. A disagreement is a running score that was wrong."""
        return {
            "entries": (self.held.tiles if self.held else self.exact).n_entries
            + (self.rounded.n_entries if self.rounded else 0),
            "cache_hits": self.cache.hits if self.cache else 0,
            "cache_misses": self.cache.misses if self.cache else 0,
            "newton_steps": self.n_newton_steps,
            "sampled_scores": self.certificate.n_sampled,
            "disagreements": self.certificate.n_disagreements,
        }

    @property
    def is_feasible(self):
        """Whether the last certificate found the constraints met."""
        return self.certificate.is_feasible

    @property
    def errors(self):
        """A bound on the error of each of `scores`."""
        return np.asarray(<double[:self.active.n]>self.active.error)

    @property
    def caches(self):
        """Whether rows are dear enough to be cached. `cache_size` has no part in that."""
        return self.cache is not None

    def product(self, targets, sources, weights):
        """Entries.bounded_product, in the precision that rounds on this problem begin with."""
        kernel = self.rounded if self.suits_float32() else self.exact
        return kernel.bounded_product(targets, sources, weights)

    def pose(self, problem):
        """Take up a _problem.Problem. `begin` must come next."""
        cdef ActiveSet a = self.active
        if not 0 < len(problem.rows) <= a.capacity:
            raise ValueError("The problem does not fit this solver.")
        a.n = len(problem.rows)
        a.split = problem.split
        a.epsilon = problem.epsilon
        a.n_groups = len(problem.totals)
        a.total = problem.totals[0]
        for own, given in zip(self.problem[:4], problem):
            own[:] = given

    def begin(self, const double[::1] coef, double tol, known=None,
              const unsigned char[::1] awake=None, bint sparing=False, int64_t n_steps=0):
        """`start`, with a head start. `known` holds any coefficients, their scores and the
        scores' errors. Variables that are not `awake` are parked until the others have converged.
        With `sparing`, scores that are far from violating may stay stale, within `errors`."""
        self.reset(tol)
        self.sparing = sparing
        self.n_steps = n_steps
        self.active.clear()
        if known is not None:
            self.coef[:], self.scores[:], self.errors[:] = known
        with nogil:
            self.restore()
            if awake is not None:
                self.active.lull(&awake[0], <KernelReader>self.kernel())
                if self.cache is not None:
                    self.cache.reset(self.active.size, self.single_scores)
            self.go_to(&coef[0])

    def approach(self, double max_work):
        """`advance` alone, for a solution that needs no proof."""
        with nogil:
            self.advance(max_work)

    def attempt(self, double max_work, bint or_stop=False):
        """`advance`, then `certify` unless it paused. `or_stop` certifies a paused solve too."""
        cdef bint converged
        with nogil:
            converged = (self.advance(max_work) or or_stop) and self.certify()
        return converged

    def use_float64(self):
        with nogil:
            self.exact_scores()
        self.single_block = False

    def restart(self, const double[::1] coef):
        """Go on from another feasible point, in float64."""
        self.single_scores = self.single_block = False
        with nogil:
            self.jump(&coef[0], True)

    cdef int start(self, const double* coef, double tol, bint afresh) except -1 nogil:
        self.reset(tol)
        return self.jump(coef, afresh)

    cdef void reset(self, double tol) noexcept nogil:
        self.tol = tol
        self.gap = INFINITY
        self.work = 0
        self.gain = 0
        self.n_steps = 0
        self.single_scores = self.single_block = self.suits_float32()
        self.sparing = False
        self.restored_gain = 0
        self.newton.caution = 1
        self.pace.reset()

    cdef bint advance(self, double max_work) except -1 nogil:
        cdef bint restored = False
        while True:
            self.gap = self.active.measure()
            if not self.gap > self.target() or self.n_steps >= self.max_steps:
                if restored:
                    self.paused = False
                    return True
                self.restore()  # the parked variables may have other news
                restored = True
                continue
            if self.work >= max_work:
                self.paused = True
                return False
            if self.pace.credit > 0 and self.pace.credit >= self.newton_price():
                self.newton_round()
            else:
                self.smo_round()
            restored = False

    cdef bint certify(self) except -1 nogil:
        if self.paused:
            self.restore()
        self.gap = self.certificate.gap(self.tol, self.work)
        self.paused = False
        self.exact_scores()
        return self.gap <= self.tol and max(self.noise(), self.active.resolution()) <= self.tol

    cdef int exact_scores(self) except -1 nogil:
        """The block may stay in float32, since its rounding never reaches the scores."""
        if self.single_scores:
            self.active.restore(self.rounded, self.exact, INFINITY)
            self.single_scores = False
            self.single_block = self.cache is None
            self.recount(self.exact)
        return 0

    cpdef double target(self) noexcept nogil:
        return max(self.tol * (SINGLE_MARGIN if self.single_scores else 1), self.noise(),
                   self.active.resolution())

    cdef void* kernel(self) noexcept nogil:
        return <void*>self.rounded if self.single_scores else <void*>self.exact

    cdef bint suits_float32(self) noexcept nogil:
        cdef double bounds = 0
        cdef double margin = 1
        cdef Py_ssize_t v
        cdef Py_ssize_t n = self.active.n
        if self.rounded is None or 0 < self.tol < LEAST_SINGLE_TOL:
            return False
        for v in range(n):
            bounds += self.active.high[v] - self.active.low[v]
            margin = max(margin, fabs(self.active.linear[v]))
        self.single_effect = bounds / n * self.single_error
        return (max(bounds, margin) < MAX_SINGLE_SIZE
                and self.single_effect < MAX_SINGLE_EFFECT * margin)

    cdef int jump(self, const double* coef, bint afresh) except -1 nogil:
        if afresh:
            self.active.clear()
        self.restore()
        return self.go_to(coef)

    cdef int go_to(self, const double* coef) except -1 nogil:
        cdef int32_t v
        for v in range(self.active.n):
            self.move(v, coef[v])
        self.size = 0
        return self.update_scores(<KernelReader>self.kernel(), False)

    cdef double noise(self) noexcept nogil:
        """The likely rounding error of a score. It is the bound on that error with the terms
        added in quadrature, and a few roundings in place of a chunk's worst case."""
        return self.worst_roundoff * sqrt(max(self.coef_noise, 0)) * 4 / CHUNK

    cdef void count_noise(self, double old, double new, double roundoff) noexcept nogil:
        self.coef_noise += (new * roundoff) ** 2 - (old * roundoff) ** 2
        if not self.single_scores or self.worst_roundoff == 0:
            self.worst_roundoff = max(self.worst_roundoff, roundoff)
        else:  # float32 only has to be good enough for the usual row
            self.worst_roundoff = min(self.worst_roundoff, roundoff)

    cdef void recount(self, KernelReader kernel) noexcept nogil:
        """Start the noise estimate and the cache afresh, for new positions or a new kernel."""
        cdef Py_ssize_t v
        self.coef_noise = self.worst_roundoff = self.n_free = 0
        for v in range(self.active.n):
            self.n_free += is_free(self.active.coef[v], self.active.low[v], self.active.high[v])
            if self.active.coef[v] != 0:
                self.count_noise(0, self.active.coef[v], kernel.roundoff[self.active.rows[v]])
        if self.cache is not None:
            self.cache.reset(self.active.n, kernel.float32)

    cdef int restore(self) except -1 nogil:
        """Near the optimum, the objective gains half the square of w's move."""
        cdef double likely_move = sqrt(2 * fabs(self.gain - self.restored_gain))
        self.active.restore(<KernelReader>self.kernel(), self.exact,
                            likely_move if self.sparing else INFINITY)
        self.restored_gain = self.gain
        self.recount(<KernelReader>self.kernel())
        return 0

    cdef int smo_round(self) except -1 nogil:
        cdef Py_ssize_t i
        cdef double work = self.work
        cdef int64_t n_steps = self.n_steps
        if (self.held is not None and self.size == 0 and self.active.size == self.active.n
                and not self.recall_support()):
            self.solve_whole()
        else:
            if (self.shrinking and self.active.shrink(<KernelReader>self.kernel())
                    and self.cache is not None):
                self.cache.narrow(&self.active.survivors[0], self.active.size,
                                  &self.active.position[0])
            self.select()
            self.solve_block(<KernelReader>(<void*>self.rounded if self.single_block
                                       else self.kernel()))
        self.n_changes = 0
        for i in range(self.size):
            self.move(self.members[i], self.block.coef[i])
        self.update_scores(<KernelReader>self.kernel(), self.cache is not None)
        self.pace.note_round(self.block.gain, self.work - work,
                             (self.n_steps - n_steps) * self.block.step_cost, self.n_changes,
                             self.n_free, self.single_block)
        return 0

    cdef bint recall_support(self) noexcept nogil:
        """Take a warm start's support as the last working set, if it is a small part."""
        cdef int32_t v
        cdef int32_t n = <int32_t>self.active.n
        for v in range(n if n > NARROW * MIN_Q else 0):
            self.members[self.size] = v
            self.size += self.active.coef[v] != 0
        self.size *= NARROW * self.size < n
        return self.size > 0

    cdef void select(self) noexcept nogil:
        """The working set: violators from both ends, then the last set's free variables."""
        cdef Py_ssize_t i, position
        cdef Py_ssize_t n_free = 0
        cdef Py_ssize_t n_ends = 2 * self.active.n_groups
        for i in range(self.size):
            position = self.active.position[self.members[i]]
            if position >= 0 and self.active.rise[position] == self.active.fall[position]:
                self.previous[n_free] = self.members[i]
                n_free += 1
        cdef double wanted = max(Q_PER_FREE * n_free, Q_PER_ROOT * sqrt(self.active.size))
        cdef Py_ssize_t q = <Py_ssize_t>min(max(padded(<Py_ssize_t>wanted), MIN_Q), MAX_Q)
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
        self.active.rise[position] = -INFINITY
        self.active.fall[position] = INFINITY

    cdef void add_violators(self, Py_ssize_t group, bint falling, Py_ssize_t count) noexcept nogil:
        """Deal a group into `count` strata and take the worst violator of each.

        That needs no sort, and it always finds the worst of all. A stratum without a violator
        gives its nearest miss, which the block's own steps may turn into one.
        """
        cdef Py_ssize_t i
        cdef Py_ssize_t first = self.active.group_start[group]
        routines_for(False).best_of_strata(
            &self.active.score[first],
            &self.active.fall[first] if falling else &self.active.rise[first],
            -1 if falling else 1, self.active.group_start[group + 1] - first, <int>count,
            &self.best[0], &self.where[0])
        for i in range(count):
            if self.best[i] > -INFINITY:
                self.members[self.size] = self.active.variable[first + self.where[i]]
                self.size += 1
                self.hide(first + self.where[i])

    cdef int solve_block(self, KernelReader kernel) except -1 nogil:
        """Compute the entries among members without a cached row, copy the others, and step."""
        cdef Py_ssize_t i
        cdef Py_ssize_t n_new = 0
        self.block.lay_out(self.size, kernel.float32)
        for i in range(self.size):
            self.positions[i] = self.active.position[self.members[i]]
            self.cached_rows[i] = NULL if self.cache is None else self.cache.peek(self.members[i])
            if not self.cached_rows[i]:
                self.uncached[n_new] = self.active.rows[self.members[i]]
                self.new_rows[n_new] = self.block.rows[i]
                n_new += 1
        kernel.fill_square(&self.uncached[0], n_new, self.new_rows)
        if n_new < self.size:
            self.block.complete(self.cached_rows, &self.positions[0],
                                kernel.threads_for(CACHE_COST * self.size * self.size))
        self.work += self.size ** 2 * kernel.entry_cost
        cdef Py_ssize_t q = max(self.size, <Py_ssize_t>MIN_Q)
        cdef double worth = PRICES_PER_ROUND * self.newton_price() / self.block.step_cost
        worth = min(max(worth, LEAST_STEPS_PER_MEMBER * q), STEPS_PER_MEMBER * q)
        return self.step(kernel, INNER_FACTOR, INNER_FLOOR, <int64_t>worth)

    cdef int solve_whole(self) except -1 nogil:
        cdef int32_t v
        self.size = self.active.n
        for v in range(self.size):
            self.members[v] = v
        self.block.borrow(self.held)
        cdef bint toy = self.size <= TOY_SIZE and not self.held.joined
        return self.step(self.held, WHOLE_FACTOR, TOY_FLOOR if toy else INNER_FLOOR,
                         WHOLE_STEPS * max(self.size, <Py_ssize_t>MIN_Q))

    cdef int step(self, KernelReader kernel, double share, double floor,
                  int64_t max_steps) except -1 nogil:
        """Solve the block to a share of the gap, but not under a share of the target."""
        cdef int64_t n_steps = self.block.solve(
            self.active, &self.members[0], max(share * self.gap, floor * self.target()),
            min(max_steps, self.max_steps - self.n_steps), kernel)
        self.n_steps += n_steps
        self.gain += self.block.gain
        self.work += (n_steps + CHUNK) * self.block.step_cost
        return 0

    cdef void* newton_kernel(self) noexcept nogil:
        """Float32 needs a damping that leaves about `single_effect` in the scores."""
        if (self.single_block and self.n_free > LEAST_SINGLE_NEWTON
                and self.single_effect < self.gap):
            return <void*>self.rounded
        return <void*>self.exact

    cdef double newton_price(self) noexcept nogil:
        return self.pace.price(self.n_free, <KernelReader>self.newton_kernel(),
                               self.update_work(self.n_free))

    cdef int newton_round(self) except -1 nogil:
        """Take a Newton step, and take it back if the scores show that it has lost."""
        cdef double gain = 0
        cdef double work = self.work
        if self.newton.solve(self.active, self.n_free, <KernelReader>self.newton_kernel(),
                             self.block.workspace):
            gain = self.move_free(self.newton.coef)
            self.newton.note_step(gain >= 0)
            if not gain >= 0:
                self.move_free(self.newton.start)
                gain = 0
        self.work = self.work + self.newton.work
        self.gain = self.gain + gain
        self.n_newton_steps += 1
        self.pace.note_newton(gain, self.work - work)
        return 0

    cdef double move_free(self, const double* coef) except? -1 nogil:
        """Move the Newton step's members. Returns the gain, if they were at their start."""
        cdef Py_ssize_t i
        cdef int32_t v
        cdef double score
        cdef double gain = 0
        for i in range(self.newton.size):
            v = self.newton.members[i]
            gain += (coef[i] - self.newton.start[i]) * (
                self.newton.slope[i] - self.active.score[self.active.position[v]] / 2)
            self.move(v, coef[i])
        self.update_scores(<KernelReader>self.kernel(), self.cache is not None)
        for i in range(self.newton.size):
            score = self.active.score[self.active.position[self.newton.members[i]]]
            gain += (coef[i] - self.newton.start[i]) * score / 2
        return gain

    cdef double update_work(self, Py_ssize_t n_moved) noexcept nogil:
        return (<KernelReader>self.kernel()).entry_cost * self.active.size * (
            PACKING_COST + (0 if (<KernelReader>self.kernel()).keeps_w else n_moved))

    cdef void move(self, int32_t v, double new) noexcept nogil:
        """Set a coefficient, and list the change for `update_scores`."""
        cdef double roundoff
        cdef double old = self.active.coef[v]
        cdef int change
        if new != old:
            self.moved[self.n_moved] = v
            self.sources[self.n_moved] = self.active.rows[v]
            self.weights[self.n_moved] = old - new
            self.n_moved += 1
            roundoff = (<KernelReader>self.kernel()).roundoff[self.active.rows[v]]
            self.active.move(v, new)
            self.count_noise(old, new, roundoff)
            change = (<int>is_free(new, self.active.low[v], self.active.high[v])
                      - <int>is_free(old, self.active.low[v], self.active.high[v]))
            self.n_free = self.n_free + change
            self.n_changes = self.n_changes + (change != 0)

    cdef int update_scores(self, KernelReader kernel, bint through_cache) except -1 nogil:
        """s -= K (new b - old b), on the active variables."""
        cdef Py_ssize_t count
        cdef Py_ssize_t first = 0
        cdef Py_ssize_t n_moved = self.n_moved
        self.n_moved = 0
        self.work += self.update_work(n_moved)
        if not through_cache:
            self.active.drift += kernel.add(
                self.active.row, self.active.size, self.sources, n_moved, self.weights,
                self.active.score, self.active.error, self.active.variable)
            return 0
        self.active.drift += kernel.drift(self.sources, n_moved, self.weights)
        if self.cache.capacity < min(n_moved, CHUNK):  # the same bits as through it
            return kernel.accumulate(&self.active.row[0], self.active.size, &self.sources[0],
                                     n_moved, &self.weights[0], &self.active.score[0])
        while first < n_moved:  # whole chunks keep the order of the sums
            count = min(n_moved - first, max(self.cache.capacity // CHUNK, 1) * CHUNK)
            self.update_through_cache(kernel, first, count)
            first += count
        return 0

    cdef int update_through_cache(self, KernelReader kernel, Py_ssize_t first,
                                  Py_ssize_t count) except -1 nogil:
        cdef void** rows = self.cached_rows
        cdef Py_ssize_t i
        cdef Py_ssize_t n_new = 0
        for i in range(count):  # finding them all first protects them from eviction
            rows[i] = self.cache.find(self.moved[first + i])
        for i in range(count):
            if not rows[i]:
                rows[i] = self.new_rows[n_new] = self.cache.claim(self.moved[first + i])
                self.uncached[n_new] = self.sources[first + i]
                n_new += 1
        kernel.fill(&self.active.row[0], self.active.size, &self.uncached[0], n_new, self.new_rows)
        return kernel.combine(rows, count, &self.weights[first], self.active.size,
                              &self.active.score[0])
