"""`_newton.Passes` over rows in memory, in float64 and in threads.

The rows are cut into a few *parts*, by the problem's size alone. Each part has its own sums, and
those are added in order, so the thread count changes no bit. A part is read a *chunk* at a time.
"""

cimport cython
from libc.float cimport DBL_MAX
from libc.math cimport fabs
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy, memset

from svmfast._parallel._team cimport parallel_for
from svmfast._simd._routines cimport allocate, ints, read
from svmfast._simd._linear cimport PAD, PANEL_ROWS, Design, LinearRoutines, Loss, Output
from svmfast._linear._design cimport DesignMatrix, address, loss_of

import numpy as np

from svmfast._parallel._threads import threads_for_pass
from svmfast._linear._certificate import ROUNDING, DualTotals, Sums
from svmfast._linear._design import padded


cdef enum:
    MAX_CHUNK = 1024  # rows, whose Scratch takes 32 KB and stays in the L1 cache
    MAX_PARTS = 16
    DUAL_TOTALS = 3  # their place among a part's numbers, after those of the Sums

# Dense outputs take turns on a chunk of about this many entries, while it is in L2.
CHUNK_ENTRIES = 32768
# Entries that a part must have, for each entry of its sums and in all.
PART_DEPTH = 4
PART_ENTRIES = 32768
# Entries read between two polls: under 0.1 s. A Hessian's multiply-adds count for an eighth.
WORK_PER_POLL = 1 << 25


# One thread's room for a chunk.
cdef struct Scratch:
    int32_t* rows
    int32_t* picked
    double* scores
    double* duals
    double* factors
    double* panel


# One output's work on one chunk.
cdef struct Turn:
    Py_ssize_t place  # among the live outputs
    Py_ssize_t output
    Py_ssize_t first
    Py_ssize_t at  # the first row's index in arrays of outputs x rows
    int count
    int part
    double* sums  # the part's: PAD numbers, and then a vector
    Scratch* scratch


# Duals that another method keeps, in its own layout.
cdef struct Given:
    const void* first
    Py_ssize_t step
    bint float32
    double positive_scale
    double negative_scale


ctypedef void (*Action)(ArrayPasses, Turn*) noexcept nogil


def count_parts(DesignMatrix design, Py_ssize_t n_outputs, Py_ssize_t sum_size):
    """The parts for a sum of this many numbers: a power of two, which threads share evenly."""
    cdef Py_ssize_t count = 1
    cdef Py_ssize_t size = design.n_entries + 8 * design.n_rows
    cdef Py_ssize_t most = size // max(PART_DEPTH * sum_size, PART_ENTRIES)
    while 2 * count <= min(most, design.n_rows // PAD) and count * n_outputs < MAX_PARTS:
        count *= 2
    return count


cdef inline int pick_free(ArrayPasses self, Turn* turn) noexcept nogil:
    """List the chunk's free rows with their costs, and count them."""
    cdef int j
    cdef int n = 0
    for j in range(turn.count):
        turn.scratch.picked[n] = <int32_t>(turn.first + j)
        n += self.is_free(turn.at + j)
    for j in range(n):
        turn.scratch.factors[j] = self.cost(turn.output, turn.scratch.picked[j])
    return n


cdef void settle(ArrayPasses self, Turn* turn, const double* scores, const double* duals,
                 const double* before) noexcept nogil:
    """Add the chunk's sums. With `before`, the pull gets only the change from those duals."""
    cdef Scratch* scratch = turn.scratch
    cdef double factor
    cdef int j
    cdef int n = 0
    self.routines.judge(&self.loss, self.outputs + turn.output, turn.first, turn.count, scores, duals,
                      scratch.factors, turn.sums)
    for j in range(turn.count):  # no branch to mispredict
        factor = scratch.factors[j] * (duals[j] - before[j] if before else duals[j])
        scratch.factors[n] = factor
        scratch.picked[n] = scratch.rows[j]
        n += factor != 0
    self.routines.add_rows(self.X, scratch.picked, n, scratch.factors, False, turn.sums + PAD)


cdef void certify_turn(ArrayPasses self, Turn* turn) noexcept nogil:
    cdef Given given = self.given[turn.place]
    cdef double* scores = self.score + turn.at if self.score else turn.scratch.scores
    cdef double dual
    cdef int j
    self.routines.dots(self.X, turn.scratch.rows, turn.count, self.vector(turn), scores)
    for j in range(turn.count):
        dual = read(given.first, (turn.first + j) * given.step, given.float32)
        turn.scratch.duals[j] = dual * (given.positive_scale if dual > 0 else given.negative_scale)
    self.routines.total_duals(&self.loss, self.outputs + turn.output, turn.first, turn.count,
                            turn.scratch.duals, self.dual_bound, turn.sums + DUAL_TOTALS)
    settle(self, turn, scores, turn.scratch.duals, NULL)


cdef inline void respond(ArrayPasses self, Turn* turn) noexcept nogil:
    self.routines.respond(
        &self.loss, self.outputs + turn.output, turn.first, turn.count, self.score + turn.at,
        self.centre + turn.at, self.stiffness[turn.output], self.dual + turn.at)


cdef void evaluate_turn(ArrayPasses self, Turn* turn) noexcept nogil:
    self.routines.dots(self.X, turn.scratch.rows, turn.count, self.vector(turn), self.score + turn.at)
    respond(self, turn)
    settle(self, turn, self.score + turn.at, self.dual + turn.at, NULL)


cdef void aim_turn(ArrayPasses self, Turn* turn) noexcept nogil:
    self.routines.dots(self.X, turn.scratch.rows, turn.count, self.vector(turn), self.rate + turn.at)


cdef void along_turn(ArrayPasses self, Turn* turn) noexcept nogil:
    self.routines.along(
        &self.loss, self.outputs + turn.output, turn.first, turn.count, self.score + turn.at,
        self.centre + turn.at, self.stiffness[turn.output], self.rate + turn.at,
        self.argument[turn.place], turn.sums)


cdef void move_turn(ArrayPasses self, Turn* turn) noexcept nogil:
    cdef double* scores = self.score + turn.at
    cdef const double* rates = self.rate + turn.at
    cdef double step = self.argument[turn.place]
    cdef double* before = NULL
    cdef int j
    for j in range(turn.count):
        scores[j] += step * rates[j]
    if self.by_changes:
        before = turn.scratch.duals
        memcpy(before, self.dual + turn.at, turn.count * sizeof(double))
    respond(self, turn)
    settle(self, turn, scores, self.dual + turn.at, before)


cdef void diagonal_turn(ArrayPasses self, Turn* turn) noexcept nogil:
    cdef Scratch* scratch = turn.scratch
    cdef int n = pick_free(self, turn)
    self.routines.add_rows(self.X, scratch.picked, n, scratch.factors, True, turn.sums + PAD)


cdef void product_turn(ArrayPasses self, Turn* turn) noexcept nogil:
    cdef Scratch* scratch = turn.scratch
    cdef int j
    cdef int n = pick_free(self, turn)
    self.routines.dots(self.X, scratch.picked, n, self.vector(turn), scratch.scores)
    for j in range(n):
        scratch.factors[j] *= scratch.scores[j]
    self.routines.add_rows(self.X, scratch.picked, n, scratch.factors, False, turn.sums + PAD)


cdef void census_turn(ArrayPasses self, Turn* turn) noexcept nogil:
    """Count the free rows, and those that the Hessian has wrong."""
    cdef int j, free
    cdef int n_free = 0
    cdef int n_wrong = 0
    for j in range(turn.count):
        free = self.is_free(turn.at + j)
        n_free += free
        n_wrong += free != self.held[turn.at + j]
    turn.sums[0] += n_free
    turn.sums[1] += n_wrong


cdef void hessian_turn(ArrayPasses self, Turn* turn) noexcept nogil:
    """Add the rows that have become free, and take out those that no longer are."""
    cdef Scratch* scratch = turn.scratch
    cdef uint8_t* held = self.held + turn.at
    cdef int j, n, free, done, count
    for free in range(2):
        n = 0
        for j in range(turn.count):
            scratch.picked[n] = j
            n += (self.is_free(turn.at + j) == free) & (held[j] != free)
        for j in range(n):
            held[scratch.picked[j]] = free
            scratch.picked[j] += turn.first
            scratch.factors[j] = self.cost(turn.output, scratch.picked[j])
        done = 0
        while done < n:
            count = min(PANEL_ROWS, n - done)
            self.routines.add_outer(
                self.X, scratch.picked + done, count, scratch.factors + done, 2 * free - 1,
                scratch.panel, self.matrix(turn.output, turn.part))
            done += count


cdef void walk_task(void* context, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
    cdef Py_ssize_t item
    for item in range(first, end):
        (<ArrayPasses>context).walk(item, thread)


cdef void gather_task(void* context, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
    cdef Py_ssize_t item
    for item in range(first, end):
        (<ArrayPasses>context).gather_row(item)


@cython.final
cdef class ArrayPasses:
    """`duals` has a row for each of the problem's outputs, once `evaluate` has run.

    For a loss that is not squared, they follow the scores from `centres`, at a `stiffness`.
    """

    cdef object problem, poll, hessians
    cdef list memory
    cdef readonly object duals, scores
    cdef object live_array, centres, stiffnesses
    cdef const Design* X
    cdef const LinearRoutines* routines
    cdef Loss loss
    cdef const Output* outputs
    cdef Py_ssize_t n_rows, length, stride, n_outputs, n_entries
    cdef int n_threads, vector_parts, matrix_parts
    cdef const int32_t[::1] live

    # Outputs x rows. `held` marks the rows that are in the Hessian.
    cdef double* score
    cdef double* rate
    cdef double* dual
    cdef double* centre
    cdef uint8_t* held
    cdef double* stiffness
    cdef double* part_sums
    cdef double* spare_sums
    cdef double* matrices
    cdef Scratch* scratch

    # The pass under way.
    cdef Action action
    cdef const double* argument
    cdef Given* given
    cdef double dual_bound
    cdef double* gathered
    cdef Py_ssize_t n_parts, n_teams, chunk, wave, n_waves
    cdef bint shares_chunks, by_changes

    def __init__(self, problem, int n_threads, poll):
        cdef DesignMatrix design = problem.design
        self.problem = problem
        self.poll = poll
        self.memory = []
        self.X = &design.c
        self.routines = design.routines
        self.loss = loss_of(problem)
        self.outputs, self.n_outputs = <Output*>address(problem.outputs), len(problem.outputs)
        self.n_rows, self.length = design.n_rows, padded(design.n_rows)
        self.stride = design.stride
        self.n_entries = design.n_entries + 8 * design.n_rows
        self.n_threads = threads_for_pass(self.n_entries * self.n_outputs // 4, n_threads)
        self.shares_chunks = not design.sparse and self.n_rows > 4 * self.stride
        self.vector_parts = count_parts(
            design, 1 if self.shares_chunks else self.n_outputs, self.stride)
        self.part_sums = self.doubles(self.n_outputs * self.vector_parts * (PAD + self.stride))
        self.scratch = <Scratch*>allocate(self.memory, self.n_threads * sizeof(Scratch))
        cdef Py_ssize_t thread
        cdef Py_ssize_t chunk = min(MAX_CHUNK, self.length)
        for thread in range(self.n_threads):
            self.scratch[thread] = Scratch(
                ints(self.memory, chunk), ints(self.memory, chunk), self.doubles(chunk),
                self.doubles(chunk), self.doubles(chunk), NULL)
        self.live = self.live_array = np.arange(self.n_outputs, dtype=np.int32)

    cdef double* doubles(self, Py_ssize_t n) except NULL:
        return <double*>allocate(self.memory, n * sizeof(double))

    cdef int threads_for(self, double work) except -1:
        return threads_for_pass(<Py_ssize_t>(work / 4), self.n_threads) if self.n_threads > 1 else 1

    cdef inline bint is_free(self, Py_ssize_t at) noexcept nogil:
        return (self.dual[at] != 0) & (self.loss.squared | (fabs(self.dual[at]) < 1))

    cdef inline double cost(self, Py_ssize_t output, Py_ssize_t row) noexcept nogil:
        cdef const Output* costs = self.outputs + output
        cdef bint own = self.loss.regression | (self.loss.targets[row] == costs.label)
        return self.loss.weights[row] * (costs.own if own else costs.other)

    cdef inline const double* vector(self, Turn* turn) noexcept nogil:
        return self.argument + turn.place * self.stride

    cdef inline double* sums_of(self, Py_ssize_t output, Py_ssize_t part) noexcept nogil:
        return self.part_sums + (output * self.vector_parts + part) * (PAD + self.stride)

    cdef inline double* matrix(self, Py_ssize_t output, Py_ssize_t part) noexcept nogil:
        return self.matrices + (output * self.matrix_parts + part) * self.stride * self.stride

    cdef void walk(self, Py_ssize_t item, int thread) noexcept nogil:
        """This wave's share of one part, for one team of outputs."""
        cdef Py_ssize_t c
        cdef Py_ssize_t part = item // self.n_teams
        cdef Py_ssize_t team = item % self.n_teams
        cdef Py_ssize_t n_vectors = self.length // PAD
        cdef Py_ssize_t n_live = self.live.shape[0]
        cdef Py_ssize_t start = n_vectors * part // self.n_parts * PAD
        cdef Py_ssize_t end = min(n_vectors * (part + 1) // self.n_parts * PAD, self.n_rows)
        cdef Py_ssize_t place
        cdef Py_ssize_t n_chunks = (end - start + self.chunk - 1) // self.chunk
        cdef Turn turn
        cdef int j
        turn.part = part
        turn.scratch = self.scratch + thread
        for c in range(n_chunks * self.wave // self.n_waves,
                       n_chunks * (self.wave + 1) // self.n_waves):
            turn.first = start + c * self.chunk
            turn.count = min(self.chunk, end - turn.first)
            for j in range(turn.count):
                turn.scratch.rows[j] = <int32_t>(turn.first + j)
            for place in range(n_live * team // self.n_teams, n_live * (team + 1) // self.n_teams):
                turn.place = place
                turn.output = self.live[place]
                turn.at = turn.output * self.length + turn.first
                turn.sums = self.sums_of(turn.output, part)
                self.action(self, &turn)

    cdef walk_all(self, Action action, int n_parts, bint together, double work):
        """`work` is that of one output, and `together` makes the outputs take turns on a chunk."""
        cdef Py_ssize_t n_live = self.live.shape[0]
        cdef int n_threads = self.threads_for(work * n_live)
        self.action = action
        self.n_parts = n_parts
        self.n_teams = n_live
        self.chunk = MAX_CHUNK
        if not self.X.starts and action != hessian_turn:
            self.chunk = min(max(CHUNK_ENTRIES // self.stride // PAD, 1) * PAD, MAX_CHUNK)
        if together:
            self.n_teams = min(n_live, (n_threads + n_parts - 1) // n_parts)
        self.n_waves = 1 + <Py_ssize_t>(work * n_live / <double>WORK_PER_POLL)
        for wave in range(self.n_waves):
            self.wave = wave
            with nogil:
                parallel_for(walk_task, <void*>self, self.n_parts * self.n_teams, n_threads)
            self.poll()

    cdef run(self, Action action, argument, Py_ssize_t first, Py_ssize_t end, bint reads_X=True):
        """A pass, after zeroing entries `first` to `end` of each part's sums."""
        cdef Py_ssize_t place, part
        if argument is not None:
            argument = np.ascontiguousarray(argument, np.float64)
            self.argument = address(argument)
        for place in range(self.live.shape[0]):
            for part in range(self.vector_parts):
                memset(self.sums_of(self.live[place], part) + first, 0, (end - first) * 8)
        self.walk_all(action, self.vector_parts, reads_X and self.shares_chunks,
                      self.n_entries if reads_X else 4 * self.n_rows)

    cdef total(self, Py_ssize_t first, Py_ssize_t count, bint stiffened=False):
        """Some entries of the live outputs' sums, added over the parts."""
        result = np.empty((self.live.shape[0], count))
        cdef double* out = address(result)
        cdef const double* sums
        cdef double factor
        cdef Py_ssize_t place, part, k
        with nogil:
            for place in range(self.live.shape[0]):
                memcpy(out, self.sums_of(self.live[place], 0) + first, count * sizeof(double))
                for part in range(1, self.vector_parts):
                    sums = self.sums_of(self.live[place], part) + first
                    for k in range(count):
                        out[k] += sums[k]
                if stiffened:
                    factor = self.stiffness[self.live[place]]
                    for k in range(count):
                        out[k] *= factor
                out += count
        return result

    cdef sums(self):
        numbers = self.total(0, 3).T
        return Sums(numbers[0], numbers[1], numbers[2], self.total(PAD, self.stride))

    def certify(self, w, duals, scales=None, bint keep_scores=False):
        """The Sums and DualTotals of any weights and any duals: a vector of either precision for
        each output, which need not be contiguous. `scales` has each output's factors for its
        positive and its negative duals."""
        cdef const float[:] singles
        cdef const double[:] doubles
        self.given = <Given*>allocate(self.memory, len(duals) * sizeof(Given))
        for place, vector in enumerate(duals):
            if vector.itemsize == 4:
                singles = vector
                self.given[place] = Given(&singles[0], singles.strides[0] // 4, True, 1, 1)
            else:
                doubles = vector
                self.given[place] = Given(&doubles[0], doubles.strides[0] // 8, False, 1, 1)
            if scales is not None:
                self.given[place].positive_scale = scales[place, 0]
                self.given[place].negative_scale = scales[place, 1]
        self.dual_bound = DBL_MAX if self.loss.squared else 1 + ROUNDING
        if keep_scores:
            self.scores = np.zeros((self.n_outputs, self.length))
            self.score = address(self.scores)
        self.run(certify_turn, w, 0, PAD + self.stride)
        totals = self.total(DUAL_TOTALS, 3).T
        return self.sums(), DualTotals(totals[0], totals[1], totals[2])

    def prepare(self, stiffness=2.0, centres=None):
        """Make room for Newton's method."""
        cdef Py_ssize_t size = self.n_outputs * self.length
        self.duals = np.zeros((self.n_outputs, self.length))
        self.score, self.rate = self.doubles(size), self.doubles(size)
        self.centres = self.duals if self.loss.squared else np.zeros(self.duals.shape)
        if centres is not None and not self.loss.squared:
            for place, vector in enumerate(centres):
                self.centres[place, :self.n_rows] = vector[:self.n_rows]
        self.stiffnesses = np.full(self.n_outputs, stiffness, np.float64)
        self.dual = address(self.duals)
        self.centre = address(self.centres)
        self.stiffness = address(self.stiffnesses)
        return self

    def keep(self, mask):
        self.live = self.live_array = self.live_array[mask]

    def revive(self):
        """Undo every `keep`."""
        if self.live.shape[0] < self.n_outputs:
            self.live = self.live_array = np.arange(self.n_outputs, dtype=np.int32)
        return self

    def evaluate(self, w):
        self.run(evaluate_turn, w, 0, PAD + self.stride)
        return self.sums()

    def aim(self, direction):
        self.run(aim_turn, direction, 0, 0)

    def along(self, steps):
        self.run(along_turn, steps, 0, PAD, False)
        return self.total(0, 3)

    def move(self, steps):
        return self.moved(steps, not self.loss.squared)  # with a kink, most duals stay at a bound

    cdef moved(self, steps, bint by_changes):
        self.by_changes = by_changes
        self.run(move_turn, steps, 0, PAD if by_changes else PAD + self.stride)
        return self.sums()

    def recentre(self, factors):
        """Where the factor is not 0, make the duals the centres, and multiply the stiffness."""
        cdef Py_ssize_t place, output
        cdef double factor
        for place, factor in enumerate(factors):
            if factor:
                output = self.live[place]
                memcpy(self.centre + output * self.length, self.dual + output * self.length,
                       self.length * sizeof(double))
                self.stiffness[output] *= factor
        return self.moved(np.zeros(len(factors)), False)

    def diagonal(self):
        return self.curvature(diagonal_turn, None)

    def product(self, vectors):
        return self.curvature(product_turn, vectors)

    cdef curvature(self, Action action, argument):
        # It borrows the room of the pull, which the next `move` may want to build on.
        cdef double* pulls = self.part_sums
        if not self.loss.squared:
            if not self.spare_sums:
                self.spare_sums = self.doubles(
                    self.n_outputs * self.vector_parts * (PAD + self.stride))
            self.part_sums = self.spare_sums
        self.run(action, argument, PAD, PAD + self.stride)
        result = self.total(PAD, self.stride, True)
        self.part_sums = pulls
        return result

    def hessian(self):
        """The result's memory serves the next call too."""
        cdef Py_ssize_t place, output, thread
        cdef Py_ssize_t size = self.stride * self.stride
        cdef Py_ssize_t n_live = self.live.shape[0]
        cdef double n_free, n_wrong
        cdef double n_changes = 0
        cdef double row_size = <double>self.n_entries / self.n_rows
        cdef bint new = not self.held
        if new:
            self.held = <uint8_t*>allocate(self.memory, self.n_outputs * self.length)
            self.matrix_parts = count_matrix_parts(self.problem.design, self.n_outputs)
            self.matrices = self.doubles(self.n_outputs * self.matrix_parts * size)
            for thread in range(self.n_threads):
                self.scratch[thread].panel = self.doubles((PANEL_ROWS + 1) * self.stride)
            self.hessians = np.zeros((self.n_outputs, self.stride, self.stride))
        self.run(census_turn, None, 0, PAD, False)
        for place, (n_free, n_wrong) in enumerate(self.total(0, 2).tolist()):
            output = self.live[place]
            n_changes += min(n_free, n_wrong)
            if n_free <= n_wrong and not new:  # starting afresh is cheaper, and sheds rounding
                memset(self.held + output * self.length, 0, self.length)
                memset(self.matrix(output, 0), 0, self.matrix_parts * size * sizeof(double))
        self.walk_all(hessian_turn, self.matrix_parts, False,
                      4 * self.n_rows + n_changes / n_live * row_size * (1 + row_size / 16))
        self.gathered = address(self.hessians)
        cdef int n_threads = self.threads_for(n_live * size)
        with nogil:
            parallel_for(gather_task, <void*>self, n_live * self.stride, n_threads)
        return self.hessians[:n_live]

    cdef void gather_row(self, Py_ssize_t item) noexcept nogil:
        """One row of one Hessian, from the diagonal on, added over the parts."""
        cdef Py_ssize_t k, part
        cdef Py_ssize_t i = item % self.stride
        cdef Py_ssize_t output = self.live[item // self.stride]
        cdef double* out = self.gathered + item * self.stride
        cdef double stiffness = self.stiffness[output]
        cdef const double* row = self.matrix(output, 0) + i * self.stride
        for k in range(i - i % PAD, i):
            out[k] = 0
        for k in range(i, self.stride):
            out[k] = stiffness * row[k]
        for part in range(1, self.matrix_parts):
            row = self.matrix(output, part) + i * self.stride
            for k in range(i, self.stride):
                out[k] += stiffness * row[k]


def count_matrix_parts(DesignMatrix design, Py_ssize_t n_outputs):
    """The parts of each Hessian. One output always has two, if it is large enough for threads."""
    parts = count_parts(design, n_outputs, design.stride * design.stride * 4)
    return max(parts, min(count_parts(design, 1, 1), 2 // n_outputs))
