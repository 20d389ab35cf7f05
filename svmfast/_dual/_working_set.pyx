"""SMO with second-order pair selection, on one working set.

A step takes the variable with the highest score among those that can rise, and the partner
with which it gains most. It moves one up and the other down, to their best point in the box.

The scans run in the precision of the block, on scores measured from the middle of the gap.
Their rounding costs steps but no accuracy: coefficients are float64, and the outer level
updates the real scores from them.
"""

cimport cython
from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport INFINITY, fabs, isfinite
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from svmfast._simd._memory cimport Workspace, allocate, doubles, pointers_to
from svmfast._dual._active_set cimport ActiveSet, fall_of, rise_of
from svmfast._parallel._team cimport parallel_for
from svmfast._kernel._reader cimport KernelReader
from svmfast._dual._stored_pair cimport HeldPair
from svmfast._simd._routines cimport item_size, routines_for, padded, read, write


cdef enum:
    STEPS_PER_POLL = 1024  # milliseconds, on the largest block
    # Rows a power of two apart would share their sets in the CPU's caches.
    ROW_STAGGER = 64
    BAND = 16  # rows completed together, so that their columns share cache lines

# The work of a step, per variable scanned, and its fixed part in the same terms.
cdef double SCAN_COST = 16
cdef double STEP_LATENCY = 400
# A gap that grows this far means an unbounded problem. Stop before it overflows.
cdef double RUNAWAY = 1e15


cdef void complete_band(
    cython.floating** rows, cython.floating** cached, const int32_t* positions,
    Py_ssize_t size, Py_ssize_t first,
) noexcept nogil:
    cdef Py_ssize_t i, j, k
    cdef Py_ssize_t n_new = 0
    cdef Py_ssize_t packed = 0
    cdef Py_ssize_t[BAND] new
    for i in range(first, min(first + BAND, size)):
        if cached[i]:
            for j in range(size):
                rows[i][j] = cached[i][positions[j]]
        else:
            new[n_new] = i
            n_new += 1
    if n_new == 0:
        return
    for j in range(size):
        packed += not cached[j]
    for j in range(size - 1, -1, -1):  # downwards, so that unpacking overwrites nothing
        if cached[j]:  # K is symmetric, bit for bit
            for k in range(n_new):
                rows[new[k]][j] = cached[j][positions[new[k]]]
        else:
            packed -= 1
            for k in range(n_new):
                rows[new[k]][j] = rows[new[k]][packed]


cdef struct Completion:
    void** rows
    void** cached
    const int32_t* positions
    Py_ssize_t size
    bint float32


cdef void complete_bands(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    cdef const Completion* job = <Completion*>context
    cdef Py_ssize_t band, at
    for band in range(first, end):
        at = band * BAND
        if job.float32:
            complete_band(<float**>job.rows, <float**>job.cached, job.positions, job.size, at)
        else:
            complete_band(<double**>job.rows, <double**>job.cached, job.positions, job.size, at)


@cython.final
cdef class Block:
    """Room for working sets of up to `capacity` variables."""

    def __init__(self, Py_ssize_t capacity):
        cdef Py_ssize_t line = padded(capacity) * sizeof(double)
        self.memory = []
        self.workspace = Workspace()
        self.score = allocate(self.memory, line)
        self.diagonal = allocate(self.memory, line)
        self.rows = pointers_to(self.memory, capacity)
        for group in range(2):
            self.rise[group] = allocate(self.memory, line)
            self.fall[group] = allocate(self.memory, line)
        self.coef = doubles(self.memory, capacity)
        self.low = doubles(self.memory, capacity)
        self.high = doubles(self.memory, capacity)

    cdef int lay_out(self, Py_ssize_t size, bint float32) except -1 nogil:
        cdef Py_ssize_t i
        cdef Py_ssize_t item = item_size(float32)
        cdef Py_ssize_t stride = padded(size) * item + ROW_STAGGER
        self.workspace.reserve(size * stride, MAX_BYTES)
        self.size = size
        self.float32 = float32
        self.routines = routines_for(float32)
        self.borrowed = False
        self.step_cost = SCAN_COST * (size * item // sizeof(float) + STEP_LATENCY)
        for i in range(size):
            self.rows[i] = self.workspace.take(stride)
            memset(<char*>self.rows[i] + size * item, 0, (padded(size) - size) * item)
        return 0

    cdef void borrow(self, HeldPair pair) noexcept nogil:
        self.size = pair.n
        self.float32 = False
        self.routines = pair.routines
        self.borrowed = True
        self.step_cost = SCAN_COST * (2 * self.size + STEP_LATENCY)
        pair.copy_diagonal(<double*>self.diagonal)
        memset(self.rows, 0, self.size * sizeof(void*))
        self.rows[0] = pair.row(0)

    cdef void complete(self, void** cached, const int32_t* positions,
                       int n_threads) noexcept nogil:
        cdef Completion job = Completion(self.rows, cached, positions, self.size, self.float32)
        parallel_for(complete_bands, &job, (self.size + BAND - 1) // BAND, n_threads)

    cdef int64_t solve(self, ActiveSet active, const int32_t* members, double target,
                       int64_t max_steps, KernelReader kernel) except -1 nogil:
        cdef int width = self.routines.width
        cdef int n = <int>((self.size + width - 1) // width * width)
        cdef int up = 0
        cdef int down = 0
        cdef int group = 0
        cdef int n_idle = 0
        cdef bint float32 = self.float32
        cdef int64_t n_steps = 0
        cdef double top, gap, violation
        cdef double length = 0
        self.load(active, members)
        while n_idle < active.n_groups and n_steps < max_steps:
            group = active.n_groups - 1 - group  # the groups take turns
            up = self.routines.step_and_peak(
                self.score, self.rows[up], self.rows[down], length, self.rise[group], n)
            if not self.rows[up]:
                self.rows[up] = (<HeldPair>kernel).row(up)
            top = read(self.score, up, float32) + read(self.rise[group], up, float32)
            down = self.routines.best_partner(
                self.score, self.fall[group], self.rows[up], self.diagonal, top,
                read(self.diagonal, up, float32), n, &gap)
            violation = top - read(self.score, down, float32) - read(self.fall[group], down, float32)
            if not self.rows[down]:
                self.rows[down] = (<HeldPair>kernel).row(down)
            if not (target < gap < RUNAWAY * target and violation > 0):
                length = 0
                n_idle = n_idle + 1
                continue
            length = self.step(group, up, down, violation)
            n_idle = 0
            n_steps += 1
            if n_steps % STEPS_PER_POLL == 0:
                kernel.spend(STEPS_PER_POLL * self.step_cost)
        return n_steps

    cdef void load(self, ActiveSet active, const int32_t* members) noexcept nogil:
        cdef bint float32 = self.float32
        cdef double[2] middle
        cdef Py_ssize_t i, group
        cdef Py_ssize_t n = (self.size - 1) // self.routines.width * self.routines.width
        cdef int32_t v
        n += self.routines.width
        self.epsilon = active.epsilon
        self.gain = 0
        for group in range(active.n_groups):
            middle[group] = (active.top[group] + active.bottom[group]) / 2
            if not isfinite(middle[group]):
                middle[group] = 0
            for i in range(n):
                write(self.rise[group], i, -INFINITY, float32)
                write(self.fall[group], i, INFINITY, float32)
        for i in range(self.size):
            v = members[i]
            group = v >= active.split
            self.low[i] = active.low[v]
            self.high[i] = active.high[v]
            self.set_coef(<int>group, <int>i, active.coef[v])
            write(self.score, i, active.score[active.position[v]] - middle[group], float32)
            if not self.borrowed:
                write(self.diagonal, i, read(self.rows[i], i, float32), float32)
        for i in range(self.size, n):
            write(self.score, i, 0, float32)
            write(self.diagonal, i, 0, float32)

    cdef double step(self, int group, int up, int down, double violation) noexcept nogil:
        """Move a pair as far as pays, or as its box allows. Returns the distance."""
        cdef double a = self.coef[up]
        cdef double b = self.coef[down]
        cdef double ceiling = 0 if a < 0 < self.epsilon else self.high[up]
        cdef double floor = 0 if b > 0 < self.epsilon else self.low[down]
        cdef double own = read(self.diagonal, up, self.float32)
        cdef double curvature = (own + read(self.diagonal, down, self.float32)
                                 - 2 * read(self.rows[up], down, self.float32))
        cdef double flattest = fabs(own) * (FLT_EPSILON if self.float32 else DBL_EPSILON) + 1e-100
        cdef double length = min(violation / max(curvature, flattest), ceiling - a, b - floor)
        # Land on a bound exactly, also when rounding would leave a crumb short of it.
        cdef double reach = length + 2 * DBL_EPSILON * (length + fabs(a) + fabs(b))
        self.set_coef(group, up, ceiling if ceiling - a <= reach else a + length)
        self.set_coef(group, down, floor if b - floor <= reach else b - length)
        self.gain += length * (violation - length * curvature / 2)
        return length

    cdef void set_coef(self, int group, int i, double value) noexcept nogil:
        self.coef[i] = value
        write(self.rise[group], i, rise_of(value, self.high[i], self.epsilon), self.float32)
        write(self.fall[group], i, fall_of(value, self.low[i], self.epsilon), self.float32)
