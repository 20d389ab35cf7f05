"""Selecting a round's working set, and computing its block of K.

The set holds the worst violators from both ends of the gap, and the last round's free variables,
which are likely to move again.
"""

cimport cython
from libc.math cimport INFINITY, isfinite, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from svmfast._dual._iterate cimport Iterate
from svmfast._dual._stored_pair cimport StoredPair
from svmfast._kernel._reader cimport KernelReader
from svmfast._kernel_cache cimport complete_block
from svmfast._simd._memory cimport Longs, Workspace, allocate, doubles, ints, pointers_to
from svmfast._simd._routines cimport CHUNK, MAX_BLOCK, item_size, padded, read, routines_for, write
from svmfast._simd._thresholds cimport list_threshold

# The working set has room for this many times its free variables. With less it cannot take in
# violators; with more, steps scan and blocks hold variables that will not move.
cdef double SIZE_PER_FREE = 1.6
# It is also this many times the root of the active set's size. The block then costs about what
# packing the active rows does, which a round pays however few variables move.
cdef double SIZE_PER_ROOT = 4
cdef double MIN_SIZE = 128  # below this, a step's latency outweighs its scans
# A linear kernel's rounds pack no rows, so its block is most of their cost, and is made smaller.
cdef double LINEAR_SHARE = 0.5
# A float32 block of 4 MB. Steps wait for its rows, and from twice the size took twice as long
# without being much fewer.
cdef double MAX_SIZE = 1024
assert MAX_SIZE <= MAX_BLOCK, "the scans' indices would wrap"
list_threshold("working_set.SIZE_PER_ROOT", &SIZE_PER_ROOT)
list_threshold("working_set.MIN_SIZE", &MIN_SIZE)
list_threshold("working_set.MAX_SIZE", &MAX_SIZE)
# The most of a working set that the last one may fill. Each kept variable moves again, which costs
# as much as a new one's move and gains less.
cdef double KEPT_SHARE = 0.5

# A round ends at this share of the gap, since the variables outside it will move its optimum.
# The last rounds go a little under the final target, to leave room for those variables.
cdef double GAP_SHARE = 0.2
cdef double TARGET_SHARE = 0.8
cdef int64_t MAX_STEPS_PER_MEMBER = 100  # ends a round that crawls, so that its work is judged
# A round also ends once its steps have cost this many times the price of a Newton step, but not
# before it has taken enough of them to be worth its block.
cdef double PRICES_PER_ROUND = 2
cdef int64_t MIN_STEPS_PER_MEMBER = 4

# A stored problem starts as one working set, since its rows are there already. After this many
# steps for each variable it is a hard one, which gains more from shrinking. The set's copy of the
# gradient drifts from the true one, so the round also ends at this share of the gap.
cdef int64_t WHOLE_STEPS_PER_MEMBER = 4
cdef double WHOLE_GAP_SHARE = 1e-9
# A warm start skips that round if the problem is this many times its support, and so many working
# sets that the shorter scans repay gathering a block.
cdef Py_ssize_t WIDE = 3
cdef Py_ssize_t LEAST_WIDE = 6
# When a whole fit has so few variables, its steps cost nothing beside the call. It then goes well
# under the target, so that a worked example shows the digits that its reader expects.
cdef Py_ssize_t TINY_SIZE = 16
cdef double TINY_TARGET_SHARE = 0.01

# The work of a step for each variable scanned, and its fixed part in the same terms.
cdef double SCAN_COST = 16
cdef double STEP_LATENCY = 400
# Rows a power of two apart would share their sets in the CPU's caches.
cdef Py_ssize_t ROW_STAGGER = 64
# Sides of a square of float64: 10 MB, which sixteen threads can have each, and all the workspace.
cdef Py_ssize_t ROOMY_SIDE = 1152
cdef Py_ssize_t LARGEST_SIDE = 2048


cpdef Py_ssize_t block_bytes(Py_ssize_t n_variables) noexcept nogil:
    """A small problem has room for any Newton step, and a larger one for as much as its K."""
    cdef Py_ssize_t side = min(2 * padded(n_variables) + 256, ROOMY_SIDE)
    side = min(max(side, padded(n_variables)), LARGEST_SIDE)
    return side * side * sizeof(double)


@cython.final
cdef class WorkingSet:
    def __init__(self, Iterate iterate):
        self.iterate = iterate
        self.active = iterate.active
        cdef Py_ssize_t capacity = self.active.capacity
        if isinstance(iterate.precision.float64, StoredPair):
            self.stored = iterate.precision.float64
        else:
            capacity = min(capacity, <Py_ssize_t>MAX_SIZE)

        cdef Py_ssize_t scan_bytes = padded(capacity) * sizeof(double)
        self.memory = []
        self.workspace = Workspace()
        self.rows = pointers_to(self.memory, capacity)
        self.diagonal = allocate(self.memory, scan_bytes)
        self.gradient = allocate(self.memory, scan_bytes)
        for group in range(2):
            self.up[group] = allocate(self.memory, scan_bytes)
            self.low[group] = allocate(self.memory, scan_bytes)
        self.coef = doubles(self.memory, capacity)
        self.lower = doubles(self.memory, capacity)
        self.upper = doubles(self.memory, capacity)
        self.members = ints(self.memory, capacity)
        self.kept = ints(self.memory, capacity)
        self.positions = ints(self.memory, capacity)
        self.uncached = ints(self.memory, capacity)
        self.best_values = doubles(self.memory, capacity)
        self.best_places = <Longs>allocate(self.memory, capacity * sizeof(int64_t))
        self.cached_rows = pointers_to(self.memory, capacity)
        self.uncached_rows = pointers_to(self.memory, capacity)

    cdef void forget(self) noexcept nogil:
        self.size = 0

    cdef bint take_whole_problem(self) noexcept nogil:
        cdef int32_t v
        if self.stored is None or self.size > 0 or self.active.size < self.active.n:
            return False
        if self.list_narrow_support():
            return False
        self.is_whole = True
        self.size = self.active.n
        for v in range(self.size):
            self.members[v] = v
        memset(self.rows, 0, self.size * sizeof(void*))
        self.need_row(0)
        self.stored.copy_diagonal(<double*>self.diagonal)
        self.load(False)
        return True

    cdef bint list_narrow_support(self) noexcept nogil:
        """Take a warm start's support as the last working set, if it is a small part."""
        cdef int32_t v
        if self.active.n <= LEAST_WIDE * MIN_SIZE:
            return False
        for v in range(self.active.n):
            if self.active.coef[v] != 0:
                self.members[self.size] = v
                self.size += 1
        if WIDE * self.size >= self.active.n:
            self.size = 0
        return self.size > 0

    cdef int select(self) except -1 nogil:
        self.is_whole = False
        self.choose_members()
        return self.compute_block(<KernelReader>self.iterate.precision.block_reader())

    cdef void choose_members(self) noexcept nogil:
        cdef Py_ssize_t i, position, end
        cdef Py_ssize_t n_free = 0
        for i in range(self.size):
            position = self.active.position[self.members[i]]
            if position >= 0 and self.active.up[position] == self.active.low[position]:
                self.kept[n_free] = self.members[i]
                n_free += 1

        cdef double least = max(SIZE_PER_ROOT * sqrt(self.active.size), MIN_SIZE)
        if self.iterate.precision.float64.keeps_w:
            least *= LINEAR_SHARE
        cdef double wanted = max(SIZE_PER_FREE * n_free, least)
        cdef Py_ssize_t size = <Py_ssize_t>min(padded(<Py_ssize_t>wanted), MAX_SIZE)
        if self.active.size <= size:
            self.size = self.active.size
            for i in range(self.size):
                self.members[i] = self.active.variable_at[i]
            return

        cdef Py_ssize_t n_kept = min(n_free, <Py_ssize_t>(KEPT_SHARE * size))
        cdef Py_ssize_t n_ends = 2 * self.active.n_groups
        for i in range(n_kept):
            self.hide(self.active.position[self.kept[i]])
        self.size = 0
        for end in range(n_ends):
            self.add_violators(end // 2, end % 2, (size - n_kept - self.size) // (n_ends - end))
        for i in range(n_kept):
            self.members[self.size] = self.kept[i]
            self.size += 1
        self.active.fetch(self.members, self.size)
        for i in range(self.size):
            self.active.set_offsets(self.active.position[self.members[i]])

    cdef void hide(self, Py_ssize_t position) noexcept nogil:
        """Take a member out of I_up and I_low for now, so that it is not chosen twice."""
        self.active.up[position] = -INFINITY
        self.active.low[position] = INFINITY

    cdef void add_violators(self, Py_ssize_t group, bint from_low, Py_ssize_t count) noexcept nogil:
        """Deal a group into `count` strata, and take the worst violator of each.

        That needs no sort, and it always finds the worst of all. A stratum without a violator
        gives its nearest miss, which the round's own steps may turn into one.
        """
        cdef Py_ssize_t i, position
        cdef Py_ssize_t first = self.active.group_start[group]
        cdef const double* offsets = self.active.low if from_low else self.active.up
        routines_for(False).best_of_strata(
            self.active.gradient + first, offsets + first, -1 if from_low else 1,
            self.active.group_start[group + 1] - first, <int>count, self.best_values,
            self.best_places)
        for i in range(count):
            if self.best_values[i] > -INFINITY:
                position = first + self.best_places[i]
                self.members[self.size] = self.active.variable_at[position]
                self.size += 1
                self.hide(position)

    cdef int compute_block(self, KernelReader reader) except -1 nogil:
        """Compute the entries among members without a cached row, and copy the others."""
        cdef Py_ssize_t i
        cdef Py_ssize_t n_uncached = 0
        cdef Py_ssize_t item = item_size(reader.float32)
        cdef Py_ssize_t stride = padded(self.size) * item + ROW_STAGGER
        self.workspace.reserve(self.size * stride, MAX_BYTES)
        for i in range(self.size):
            self.rows[i] = self.workspace.take(stride)
            memset(<char*>self.rows[i] + self.size * item, 0,
                   (padded(self.size) - self.size) * item)
            self.positions[i] = self.active.position[self.members[i]]
            self.cached_rows[i] = NULL
            if self.iterate.cache is not None:
                self.cached_rows[i] = self.iterate.cache.peek(self.members[i])
            if not self.cached_rows[i]:
                self.uncached[n_uncached] = self.active.rows[self.members[i]]
                self.uncached_rows[n_uncached] = self.rows[i]
                n_uncached += 1

        reader.fill_square(self.uncached, n_uncached, self.uncached_rows)
        if n_uncached < self.size:
            complete_block(self.rows, self.cached_rows, self.positions, self.size,
                           self.active.size, reader)
        self.iterate.work += self.size ** 2 * reader.entry_cost
        for i in range(self.size):
            write(self.diagonal, i, read(self.rows[i], i, reader.float32), reader.float32)
        self.load(reader.float32)
        return 0

    cdef void load(self, bint float32) noexcept nogil:
        """Copy the members' coefficients, bounds and gradient."""
        cdef double[2] middle
        cdef double gradient
        cdef int i, group
        cdef int32_t v
        self.float32 = float32
        self.routines = routines_for(float32)
        cdef int width = self.routines.width
        self.padded_size = <int>((self.size + width - 1) // width * width)
        self.step_cost = SCAN_COST * (self.size * (1 if float32 else 2) + STEP_LATENCY)
        self.gain = 0
        for group in range(self.active.n_groups):
            middle[group] = (self.active.highest[group] + self.active.lowest[group]) / 2
            if not isfinite(middle[group]):
                middle[group] = 0
            for i in range(self.padded_size):
                write(self.up[group], i, -INFINITY, float32)
                write(self.low[group], i, INFINITY, float32)
        for i in range(self.size):
            v = self.members[i]
            group = self.active.group_of(v)
            self.lower[i] = self.active.lower[v]
            self.upper[i] = self.active.upper[v]
            self.set_coef(group, i, self.active.coef[v])
            gradient = self.active.gradient[self.active.position[v]]
            write(self.gradient, i, gradient - middle[group], float32)
        for i in range(self.size, self.padded_size):
            write(self.gradient, i, 0, float32)
            write(self.diagonal, i, 0, float32)

    cdef double target(self, double gap, double final_target) noexcept nogil:
        if not self.is_whole:
            return max(GAP_SHARE * gap, TARGET_SHARE * final_target)
        if self.size <= TINY_SIZE and not self.stored.is_one_of_many:
            return max(WHOLE_GAP_SHARE * gap, TINY_TARGET_SHARE * final_target)
        return max(WHOLE_GAP_SHARE * gap, TARGET_SHARE * final_target)

    cdef int64_t max_steps(self, double newton_price) noexcept nogil:
        cdef int64_t size = max(self.size, <Py_ssize_t>MIN_SIZE)
        if self.is_whole:
            return WHOLE_STEPS_PER_MEMBER * size
        cdef double n_steps = PRICES_PER_ROUND * newton_price / self.step_cost
        return <int64_t>min(max(n_steps, MIN_STEPS_PER_MEMBER * size), MAX_STEPS_PER_MEMBER * size)

    cdef int spend_steps(self, int64_t n_steps) except -1 nogil:
        """Let Ctrl-C in, if enough work has passed."""
        return (<KernelReader>self.iterate.precision.block_reader()).spend(n_steps * self.step_cost)

    cdef void write_back(self, int64_t n_steps) noexcept nogil:
        cdef Py_ssize_t i
        self.iterate.gain += self.gain
        self.iterate.work += (n_steps + CHUNK) * self.step_cost
        if not self.is_whole:
            self.active.fetch(self.members, self.size)
        for i in range(self.size):
            self.iterate.move(self.members[i], self.coef[i])
