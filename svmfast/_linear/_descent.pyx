"""Coordinate descent on the dual, a row at a time in random order (Hsieh and others 2008).

A *block* of outputs shares each read of a row. It is one output in float64; or a class in each
lane of a float32 vector; or all of Crammer and Singer's classes (Keerthi and others 2008). Blocks
are independent, and threads share them out.

A *round* sweeps all rows, and then again and again those that are still moving. The rows' gaps, as
they are met, estimate the whole gap. That only says when to stop: the certificate comes afterwards.
Once few rows move, a lone output finds them by a *scan*, which reads the rows in order and takes
no steps.

Between sweeps, a block in float64 goes on in the direction that it has just taken. This *momentum*
grows as in Nesterov's method, and starts afresh when the objective falls (O'Donoghue and Candes
2015). On raw columns it saves nine sweeps in ten.
"""

cimport cython
from libc.math cimport INFINITY, fabs, log
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memset

from svmfast._parallel._team cimport parallel_for
from svmfast._simd._memory cimport allocate, doubles, ints
from svmfast._simd._routines cimport routines_for
from svmfast._simd._linear cimport (
    LISTED_RIVALS, MAX_LANES, PAD, SWEEP_ROWS, LinearRoutines, Loss, Output, Sweep, Sweeper
)
from svmfast._linear._design cimport DesignMatrix, address, loss_of
from svmfast._linear._recentring cimport Recentring
from svmfast._data._shuffle cimport shuffle

import numpy as np

from svmfast._linear._design import padded
from svmfast._parallel._threads import threads_for_pass


cdef enum:
    CACHE_LINE = 64
    # A round's later sweeps visit at most this many times the rows, or this many entries.
    ROUND_LENGTH = 4
    ROUND_ENTRIES = 1 << 20
    # Easy problems end within this many sweeps, and momentum would only overshoot.
    PLAIN_SWEEPS = 4
    SCAN_ROWS = 256  # at a time, on the stack
    SCANNED_PER_VISIT = 4  # rows that a scan reads in the time of a step
    FIRST_SLICES = 16  # at least, in the first sweep

# Entries that a block reads between two polls, over the number of blocks: under 0.1 s.
WORK_PER_POLL = 1 << 24
# Rows whose gaps are summed in float32.
MAX_SLICE = 4096
# Batches of SCAN_ROWS whose scores are kept at a time, in L2.
MAX_SCAN_BATCHES = 64

# A round's later sweeps end sooner once their gap is this share of the first sweep's.
cdef double SETTLED = 0.1
# A sweep that keeps more than this share of the rows might as well be followed by a whole one.
cdef double MOST = 0.9
# A round begins with a scan if the last one began with less than this share of the rows moving.
cdef double FEW = 0.4
# The momentum is k / (k + this), after k extrapolations in a row that gained.
cdef double INERTIA = 5
# A block in float64 spends this share of its allowance before it judges its course.
cdef double TRIAL = 0.25


cdef struct Block:
    Sweep sweep
    void* recentring  # a Recentring, or null
    int32_t* rows
    uint64_t random
    bint running
    int64_t count, position, n_kept
    int64_t rounds, visits, round_began, next_check, visits_at_check
    int64_t n_sweeps
    int64_t n_moving  # rows, as the round began
    bint scanning
    double* scores  # in a scan, of the rows from `position` on
    int64_t n_scores
    # The last point that was extrapolated from. Before there is one, `n_gains` is -1.
    double* last_w
    double* last_duals
    int64_t n_gains, visits_at_last
    double[MAX_LANES] gaps  # relative, as the last whole sweep saw them
    double[MAX_LANES] thresholds  # the sum of row gaps at which the round ends
    double[MAX_LANES] gaps_at_check  # absolute


def lanes():
    """The classes in a block of float32."""
    return routines_for(True).linear.lanes


cdef inline void sum_squares(const cython.floating* w, Py_ssize_t size, Py_ssize_t n_lanes,
                             double* squares) noexcept nogil:
    cdef Py_ssize_t i, lane
    for lane in range(n_lanes):
        squares[lane] = 0
    for i in range(size // n_lanes):
        for lane in range(n_lanes):
            squares[lane] += <double>w[i * n_lanes + lane] * w[i * n_lanes + lane]


cdef void score_task(void* context, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
    cdef Block* block = <Block*>context
    cdef Py_ssize_t stop = min(end * SCAN_ROWS, block.n_scores)
    first *= SCAN_ROWS
    routines_for(False).linear.dots(
        block.sweep.X, block.rows + block.position + first, <int>(stop - first),
        <const double*>block.sweep.w, block.scores + first)


cdef void advance_task(void* context, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
    cdef Py_ssize_t b
    for b in range(first, end):
        (<Descent>context).advance(b)


@cython.final
cdef class Descent:
    """Starts from zero, or from `start`: weights, and the feasible duals that they come from.

    If an intercept differs from its dual weight, the difference is its centre (`_recentring`).
    """

    cdef object problem, w, all_duals
    cdef list memory
    cdef Loss loss
    cdef const LinearRoutines* routines
    cdef Sweeper sweeper
    cdef Block* blocks
    cdef bint float32, joint
    cdef Py_ssize_t n_blocks, n_outputs, width, n_rows, stride, row_size
    cdef int64_t slice_length, scan_length, momentum_period, visits_per_poll, max_rounds
    cdef double tol, allowance, most_moving
    cdef int scan_threads

    def __init__(self, problem, route, start=None):
        cdef bint in_lanes = route.in_lanes
        cdef DesignMatrix design = problem.design
        self.problem = problem
        self.loss = loss_of(problem)
        self.memory = []
        self.n_rows = design.n_rows
        self.stride = design.stride
        self.n_outputs = len(problem.outputs)
        self.float32 = in_lanes
        self.joint = problem.joint
        self.allowance = route.allowance
        self.most_moving = route.most_moving
        routines = routines_for(in_lanes).linear
        self.routines = routines
        self.width = routines.lanes if in_lanes else 1
        self.sweeper = routines.sweep_lanes if in_lanes else routines.sweep_one
        self.row_size = 8 + design.n_entries // self.n_rows
        # An extrapolation reads all of w and of the duals. Visits that read as much come between.
        self.momentum_period = (self.n_rows + self.stride) // self.row_size
        if self.joint:
            self.width = padded(self.n_outputs)
            self.sweeper = routines.sweep_joint
            self.row_size *= 1 + self.n_outputs // 4
            self.momentum_period *= self.width // 2
        cdef Py_ssize_t b
        self.n_blocks = (self.n_outputs + self.width - 1) // self.width
        self.slice_length = min(MAX_SLICE, 1 + WORK_PER_POLL // 64 // self.row_size)
        self.scan_length = SCAN_ROWS * min(
            MAX_SCAN_BATCHES, 1 + WORK_PER_POLL // 4 // SCAN_ROWS // self.row_size)
        if self.joint and not design.sparse:
            self.w = self.zeros((1, self.width, self.stride)).transpose(0, 2, 1)
        else:
            self.w = self.zeros((self.n_blocks, self.stride, self.width))
        self.all_duals = self.zeros((self.n_blocks, self.n_rows, self.width))
        self.blocks = <Block*>allocate(self.memory, self.n_blocks * sizeof(Block))

        row_length = (self.stride + MAX_LANES - 1) // MAX_LANES * MAX_LANES
        cdef const Output* outputs = <Output*>address(problem.outputs)
        cdef const double* norms = address(design.norms)
        cdef unsigned char[:, ::1] w = self.w.ravel("K").view(np.uint8).reshape(self.n_blocks, -1)
        cdef unsigned char[:, :, ::1] duals = self.all_duals.view(np.uint8)
        cdef Block* block
        for b in range(self.n_blocks):
            block = self.blocks + b
            block.sweep.X = &design.c
            block.sweep.loss = &self.loss
            block.sweep.norms = norms
            block.sweep.outputs = outputs + b * self.width
            block.sweep.n_outputs = min(self.width, self.n_outputs - b * self.width)
            block.sweep.width = self.width
            block.sweep.w = &w[b, 0]
            block.sweep.duals = &duals[b, 0, 0]
            if self.joint:
                block.sweep.rivals = ints(self.memory, self.n_rows * (LISTED_RIVALS + 1))
                block.sweep.classes = ints(self.memory, self.width + 1)
                block.sweep.scores = doubles(self.memory, self.width)
                block.sweep.changes = doubles(self.memory, self.width)
            elif in_lanes and not design.sparse:
                block.sweep.dense_rows = allocate(self.memory, 4 * SWEEP_ROWS * row_length)
            if problem.free_intercept or route.bias_share < 1:
                self.attach(block, Recentring(problem, self.width, in_lanes, route.bias_share))
            block.rows = <int32_t*>allocate(self.memory, 4 * self.n_rows)
            if self.width == 1:
                block.scores = doubles(self.memory, min(self.scan_length, padded(self.n_rows)))
            block.n_moving = self.n_rows
            block.next_check = 2
        if start is not None:
            for k, (weights, vector) in enumerate(zip(*start, strict=True)):
                self.weights(k)[:] = weights
                self.duals(k)[:] = vector[:self.n_rows]

    cdef attach(self, Block* block, Recentring recentring):
        self.memory.append(recentring)
        block.recentring = <void*>recentring
        block.sweep.X = &recentring.X
        block.sweep.norms = recentring.norms

    cdef zeros(self, shape):
        """An array that starts on a cache line."""
        cdef size_t size = shape[0] * shape[1] * shape[2]
        array = np.zeros(size + CACHE_LINE, np.float32 if self.float32 else np.float64)
        cdef const unsigned char[::1] view = array.view(np.uint8)
        skipped = (-<size_t>&view[0]) % CACHE_LINE // array.itemsize
        return array[skipped:skipped + size].reshape(shape)

    def weights(self, Py_ssize_t output):
        """A view of one output's weights."""
        return self.w[output // self.width, :, output % self.width]

    def duals(self, Py_ssize_t output):
        """A view of one output's duals."""
        return self.all_duals[output // self.width, :, output % self.width]

    def run(self, wanted, double tol, max_rounds, int n_threads, report):
        """Work on the blocks of the `wanted` outputs, until their gaps look to be within `tol`.

        A block gives up beyond the route's limits. Returns each output's estimated gap and its
        rounds so far.
        """
        cdef Py_ssize_t b, k, n_running
        cdef list memory = []  # the momentum's, which is gone before a certificate takes its own
        self.tol = tol
        self.max_rounds = min(max_rounds, 2**62)
        for k in wanted:
            b = k // self.width
            if not self.blocks[b].running and self.blocks[b].rounds < self.max_rounds:
                self.resume(self.blocks + b, memory)
        n_threads = threads_for_pass(self.n_rows * self.row_size, n_threads)
        while True:
            n_running = 0
            for b in range(self.n_blocks):
                if self.blocks[b].running:
                    n_running += 1
            if not n_running:
                return self.estimates()
            self.visits_per_poll = 1 + WORK_PER_POLL * min(n_threads, n_running) // (
                self.row_size * n_running)
            self.scan_threads = max(n_threads // n_running, 1)
            with nogil:
                parallel_for(advance_task, <void*>self, self.n_blocks, n_threads)
            report(self.estimates()[0].max())

    cdef resume(self, Block* block, list memory):
        if block.recentring and block.rounds:
            (<Recentring>block.recentring).convert(&block.sweep, True)
            (<Recentring>block.recentring).recentre(&block.sweep, NULL)
        self.begin_sweep(block, True)
        block.running = True
        block.n_gains = -1
        if not self.float32:
            block.last_w = doubles(memory, self.stride * self.width)
            block.last_duals = doubles(memory, self.n_rows * self.width)

    cdef estimates(self):
        cdef Py_ssize_t k, lane
        cdef Block* block
        gaps = []
        rounds = []
        for k in range(self.n_outputs):
            block = self.blocks + k // self.width
            lane = 0 if self.joint else k % self.width
            gaps.append(block.gaps[lane] if block.rounds else 1.0)
            rounds.append(block.rounds)
        return np.array(gaps), np.array(rounds)

    cdef void advance(self, Py_ssize_t b) noexcept nogil:
        """Work until the next poll. Where that falls changes nothing."""
        cdef Block* block = self.blocks + b
        cdef int64_t until = block.visits + self.visits_per_poll
        while block.running and block.visits < until:
            if block.scanning:
                self.scan_slice(block)
            else:
                self.sweep_slice(block)
            if block.running and block.position == block.count:
                self.end_sweep(block)

    cdef void sweep_slice(self, Block* block) noexcept nogil:
        cdef int64_t count = min(block.count - block.position, self.slice_length)
        if block.position == 0:
            shuffle(block.rows, block.count, &block.random)
        if block.rounds == 0:
            count = min(count, max(self.n_rows // FIRST_SLICES, SCAN_ROWS // 2))
        cdef int64_t n_kept = self.sweeper(
            &block.sweep, block.rows + block.position, count, block.rows + block.n_kept)
        # The first slices show how many rows will keep moving, once w has had some to learn from.
        cdef int64_t learnt = max(self.n_rows // FIRST_SLICES, 2 * self.stride)
        if block.rounds == 0 and learnt <= block.position < learnt + count:
            block.running = n_kept <= self.most_moving * count
        block.n_kept += n_kept
        block.position += count
        block.visits += count

    cdef void scan_slice(self, Block* block) noexcept nogil:
        """Add up the rows' gaps, and keep the rows that a step would move."""
        cdef double[SCAN_ROWS] costs, duals, best
        cdef double[3] sums = [0, 0, 0]
        cdef int64_t first = block.position
        cdef int64_t end = min(first + self.scan_length, block.count)
        cdef const double* scores = block.scores
        cdef int64_t n_kept = block.n_kept
        cdef int j, count
        block.n_scores = end - first
        parallel_for(score_task, block, (end - first - 1) // SCAN_ROWS + 1, self.scan_threads)
        block.visits += 1 + (end - first) // SCANNED_PER_VISIT
        block.position = end
        while first < end:
            count = <int>min(SCAN_ROWS, end - first)
            memcpy(duals, <double*>block.sweep.duals + first, count * sizeof(double))
            memset(&duals[0] + count, 0, (SCAN_ROWS - count) * sizeof(double))
            self.routines.add_sums(
                &self.loss, block.sweep.outputs, first, count, scores, duals, costs, sums)
            self.routines.duals_at(
                &self.loss, block.sweep.outputs, first, count, scores, duals, 2, best)
            for j in range(count):  # no branch to mispredict
                block.rows[n_kept] = <int32_t>(first + j)
                n_kept += (best[j] != duals[j]) | ((best[j] != 0) & (fabs(best[j]) != 1))
            first += count
            scores += count
        block.n_kept = n_kept
        block.sweep.losses[0] += sums[0]
        block.sweep.row_gaps[0] += sums[1]

    cdef void begin_sweep(self, Block* block, bint whole) noexcept nogil:
        cdef Py_ssize_t i
        block.sweep.whole = whole
        block.scanning = whole and self.width == 1 and block.n_moving < FEW * self.n_rows
        block.count = self.n_rows if whole else block.n_kept
        block.position = 0
        block.n_kept = 0
        if whole:
            for i in range(self.n_rows):
                block.rows[i] = <int32_t>i
        for i in range(MAX_LANES):
            block.sweep.losses[i] = 0
            block.sweep.row_gaps[i] = 0

    cdef void end_sweep(self, Block* block) noexcept nogil:
        cdef int lane
        cdef int n_lanes = 1 if self.joint else block.sweep.n_outputs
        cdef bint settled = True
        block.n_sweeps += 1
        if block.sweep.whole:
            block.rounds += 1
            block.n_moving = block.n_kept
            block.round_began = block.visits
            if block.recentring:
                (<Recentring>block.recentring).measure(&block.sweep)
            block.running = self.worth_going_on(block, n_lanes) and block.rounds < self.max_rounds
            if block.recentring:
                self.end_round(block)
        for lane in range(n_lanes):
            if not block.sweep.row_gaps[lane] <= block.thresholds[lane]:
                settled = False
        cdef double longest = max(
            ROUND_LENGTH * self.n_rows, min(ROUND_ENTRIES / self.row_size, self.allowance / 8))
        if block.visits - block.round_began > longest:
            settled = True
        if block.scanning:  # it has moved nothing
            self.begin_sweep(block, block.n_kept == 0)
            return
        cdef bint whole = settled or not 0 < block.n_kept <= MOST * self.n_rows
        self.begin_sweep(block, whole)
        if block.running and not (self.float32 or block.scanning):
            self.extrapolate(block)

    cdef void end_round(self, Block* block) noexcept nogil:
        if not block.running:
            (<Recentring>block.recentring).convert(&block.sweep, False)
        elif not (<Recentring>block.recentring).recentre(&block.sweep, block.last_w):
            block.n_gains = -1

    cdef void extrapolate(self, Block* block) noexcept nogil:
        if block.n_sweeps < PLAIN_SWEEPS:
            return
        if block.visits - block.visits_at_last < self.momentum_period:
            return
        block.visits_at_last = block.visits
        cdef double momentum = max(block.n_gains, 0) / (block.n_gains + INERTIA)
        cdef double gain = self.routines.extrapolate(
            &block.sweep, self.n_rows, momentum, block.last_w, block.last_duals)
        block.n_gains = block.n_gains + 1 if gain > 0 else 0

    cdef bint worth_going_on(self, Block* block, int n_lanes) noexcept nogil:
        """Estimate the gaps after a whole sweep, and now and then the visits still to come."""
        cdef double[MAX_LANES] squares, gaps
        cdef double gap, primal, fall
        cdef double rest = 0
        cdef Py_ssize_t lane
        cdef Py_ssize_t n_unfinished = 0
        if self.float32:
            sum_squares(<const float*>block.sweep.w, self.stride * self.width, self.width, squares)
        else:  # there is one objective, and the partial sums only serve speed
            sum_squares(<const double*>block.sweep.w, self.stride * self.width, PAD, squares)
            for lane in range(1, PAD):
                squares[0] += squares[lane]
        for lane in range(n_lanes):
            gap = block.sweep.row_gaps[lane]
            primal = block.sweep.losses[lane] + squares[lane] / 2
            if block.recentring:
                (<Recentring>block.recentring).correct(&block.sweep, lane, &gap, &primal)
            gaps[lane] = gap
            block.gaps[lane] = gap / primal if primal != 0 else 0
            block.thresholds[lane] = max(SETTLED * gap, self.tol * primal / 2)
            if not block.gaps[lane] <= self.tol:
                n_unfinished += 1
                fall = log(block.gaps_at_check[lane] / gap)
                rest += log(block.gaps[lane] / self.tol) / fall if fall > 0 else INFINITY
        if n_unfinished == 0:
            return False
        if block.rounds < block.next_check:
            return True
        rest *= <double>(block.visits - block.visits_at_check) / n_unfinished
        # The fall slows as it goes on, so the visits already spent count against the estimate.
        rest += min(rest, block.visits)
        cdef bint hopeless = block.visits_at_check > 0 and rest > self.allowance * n_unfinished
        if not self.float32 and block.visits < TRIAL * self.allowance:
            hopeless = False
        block.next_check = block.rounds + 1 + block.rounds // 2
        block.visits_at_check = block.visits
        for lane in range(n_lanes):
            block.gaps_at_check[lane] = gaps[lane]
        return not hopeless
