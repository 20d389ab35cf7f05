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
from svmfast._simd._memory cimport allocate, ints
from svmfast._simd._routines cimport read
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
# A poll takes as long as a tiny pass. So passes poll only once their work is that over this.
POLL_DIVISOR = 64


# One thread's room for a chunk.
cdef struct Scratch:
    int32_t* rows
    int32_t* picked
    double* scores
    double* duals
    double* factors
    double* panel


# One output's work on one chunk.
cdef struct Visit:
    Py_ssize_t place  # among the active outputs
    Py_ssize_t output
    Py_ssize_t first
    Py_ssize_t at  # the first row's index in arrays of outputs x rows
    int count
    int part
    double* sums  # the part's: PAD numbers, and then a vector
    Scratch* scratch


# Duals that another method keeps, in its own layout.
cdef struct DualVector:
    const void* first
    Py_ssize_t step
    bint float32
    double positive_scale
    double negative_scale


ctypedef void (*Action)(ArrayPasses, Visit*) noexcept nogil


def count_parts(DesignMatrix design, Py_ssize_t n_outputs, Py_ssize_t sum_size):
    """The parts for a sum of this many numbers: a power of two, which threads share evenly."""
    cdef Py_ssize_t count = 1
    cdef Py_ssize_t size = design.n_entries + 8 * design.n_rows
    cdef Py_ssize_t most = size // max(PART_DEPTH * sum_size, PART_ENTRIES)
    while 2 * count <= min(most, design.n_rows // PAD) and count * n_outputs < MAX_PARTS:
        count *= 2
    return count


cdef inline int pick_free(ArrayPasses self, Visit* visit) noexcept nogil:
    """List the chunk's free rows with their costs, and count them."""
    cdef int j
    cdef int n = 0
    for j in range(visit.count):
        visit.scratch.picked[n] = <int32_t>(visit.first + j)
        n += self.is_free(visit.at + j)
    for j in range(n):
        visit.scratch.factors[j] = self.cost(visit.output, visit.scratch.picked[j])
    return n


cdef void add_up(ArrayPasses self, Visit* visit, const double* scores, const double* duals,
                 const double* before) noexcept nogil:
    """Add the chunk's sums. With `before`, the dual weights gain only the change from those."""
    cdef Scratch* scratch = visit.scratch
    cdef double factor
    cdef int j
    cdef int n = 0
    self.routines.add_sums(&self.loss, self.outputs + visit.output, visit.first, visit.count,
                           scores, duals, scratch.factors, visit.sums)
    for j in range(visit.count):  # no branch to mispredict
        factor = scratch.factors[j] * (duals[j] - before[j] if before else duals[j])
        scratch.factors[n] = factor
        scratch.picked[n] = scratch.rows[j]
        n += factor != 0
    self.routines.add_rows(self.X, scratch.picked, n, scratch.factors, False, visit.sums + PAD)


cdef void certify_chunk(ArrayPasses self, Visit* visit) noexcept nogil:
    cdef DualVector vector = self.dual_vectors[visit.place]
    cdef double* scores = self.score + visit.at if self.score else visit.scratch.scores
    cdef double dual
    cdef int j
    self.routines.dots(self.X, visit.scratch.rows, visit.count, self.vector(visit), scores)
    for j in range(visit.count):
        dual = read(vector.first, (visit.first + j) * vector.step, vector.float32)
        dual *= vector.positive_scale if dual > 0 else vector.negative_scale
        visit.scratch.duals[j] = dual
    self.routines.total_duals(&self.loss, self.outputs + visit.output, visit.first, visit.count,
                              visit.scratch.duals, self.dual_bound, visit.sums + DUAL_TOTALS)
    add_up(self, visit, scores, visit.scratch.duals, NULL)


cdef inline void update_duals(ArrayPasses self, Visit* visit) noexcept nogil:
    self.routines.duals_at(
        &self.loss, self.outputs + visit.output, visit.first, visit.count, self.score + visit.at,
        self.centre + visit.at, self.sigma[visit.output], self.dual + visit.at)


cdef void evaluate_chunk(ArrayPasses self, Visit* visit) noexcept nogil:
    cdef double* scores = self.score + visit.at
    self.routines.dots(self.X, visit.scratch.rows, visit.count, self.vector(visit), scores)
    update_duals(self, visit)
    add_up(self, visit, scores, self.dual + visit.at, NULL)


cdef void aim_chunk(ArrayPasses self, Visit* visit) noexcept nogil:
    cdef double* rates = self.rate + visit.at
    self.routines.dots(self.X, visit.scratch.rows, visit.count, self.vector(visit), rates)


cdef void along_chunk(ArrayPasses self, Visit* visit) noexcept nogil:
    self.routines.along(
        &self.loss, self.outputs + visit.output, visit.first, visit.count, self.score + visit.at,
        self.centre + visit.at, self.sigma[visit.output], self.rate + visit.at,
        self.argument[visit.place], visit.sums)


cdef void move_chunk(ArrayPasses self, Visit* visit) noexcept nogil:
    cdef double* scores = self.score + visit.at
    cdef const double* rates = self.rate + visit.at
    cdef double step = self.argument[visit.place]
    cdef double* before = NULL
    cdef int j
    for j in range(visit.count):
        scores[j] += step * rates[j]
    if self.by_changes:
        before = visit.scratch.duals
        memcpy(before, self.dual + visit.at, visit.count * sizeof(double))
    update_duals(self, visit)
    add_up(self, visit, scores, self.dual + visit.at, before)


cdef void diagonal_chunk(ArrayPasses self, Visit* visit) noexcept nogil:
    cdef Scratch* scratch = visit.scratch
    cdef int n = pick_free(self, visit)
    self.routines.add_rows(self.X, scratch.picked, n, scratch.factors, True, visit.sums + PAD)


cdef void product_chunk(ArrayPasses self, Visit* visit) noexcept nogil:
    cdef Scratch* scratch = visit.scratch
    cdef int j
    cdef int n = pick_free(self, visit)
    self.routines.dots(self.X, scratch.picked, n, self.vector(visit), scratch.scores)
    for j in range(n):
        scratch.factors[j] *= scratch.scores[j]
    self.routines.add_rows(self.X, scratch.picked, n, scratch.factors, False, visit.sums + PAD)


cdef void count_free_chunk(ArrayPasses self, Visit* visit) noexcept nogil:
    """Count the free rows, and those that the Hessian has wrong."""
    cdef int j, free
    cdef int n_free = 0
    cdef int n_wrong = 0
    for j in range(visit.count):
        free = self.is_free(visit.at + j)
        n_free += free  # no branch to mispredict
        n_wrong += free != self.in_hessian[visit.at + j]
    visit.sums[0] += n_free
    visit.sums[1] += n_wrong


cdef void hessian_chunk(ArrayPasses self, Visit* visit) noexcept nogil:
    """Add the rows that have become free, and take out those that no longer are."""
    cdef Scratch* scratch = visit.scratch
    cdef uint8_t* in_hessian = self.in_hessian + visit.at
    cdef int j, n, free, done, count
    for free in range(2):
        n = 0
        for j in range(visit.count):
            scratch.picked[n] = j
            n += (self.is_free(visit.at + j) == free) & (in_hessian[j] != free)
        for j in range(n):
            in_hessian[scratch.picked[j]] = free
            scratch.picked[j] += visit.first
            scratch.factors[j] = self.cost(visit.output, scratch.picked[j])
        done = 0
        while done < n:
            count = min(PANEL_ROWS, n - done)
            self.routines.add_outer(
                self.X, scratch.picked + done, count, scratch.factors + done, 1 if free else -1,
                scratch.panel, self.matrix(visit.output, visit.part))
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

    For a loss that is not squared, they follow the scores from `centres`. `sigma` is the penalty
    parameter of the method of multipliers, and 2 for a squared loss.
    """

    cdef object problem, poll, hessians
    cdef list memory
    cdef readonly object duals, scores
    cdef object active_array, centres, sigmas
    cdef const Design* X
    cdef const LinearRoutines* routines
    cdef Loss loss
    cdef const Output* outputs
    cdef Py_ssize_t n_rows, length, stride, n_outputs, n_entries
    cdef int n_threads, vector_parts, matrix_parts
    cdef const int32_t[::1] active

    # Outputs x rows. `in_hessian` marks the rows that are in the Hessian.
    cdef double* score
    cdef double* rate
    cdef double* dual
    cdef double* centre
    cdef uint8_t* in_hessian
    cdef double* sigma
    cdef double* part_sums
    cdef double* spare_sums
    cdef double* matrices
    cdef Scratch* scratch

    # The pass under way.
    cdef Action action
    cdef const double* argument
    cdef DualVector* dual_vectors
    cdef double dual_bound
    cdef double* gathered
    cdef Py_ssize_t n_parts, n_groups, chunk
    cdef Py_ssize_t stage, n_stages  # Ctrl-C can come in between stages
    cdef bint shares_chunks, by_changes
    cdef double unpolled_work

    def __init__(self, problem, int n_threads, poll):
        cdef DesignMatrix design = problem.design
        self.problem = problem
        self.poll = poll
        self.memory = []
        self.X = &design.c
        self.routines = design.routines
        self.loss = loss_of(problem)
        self.outputs = <Output*>address(problem.outputs)
        self.n_outputs = len(problem.outputs)
        self.n_rows = design.n_rows
        self.length = padded(design.n_rows)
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
        self.set_active(np.arange(self.n_outputs, dtype=np.int32))

    cdef set_active(self, outputs):
        self.active_array = outputs
        self.active = outputs

    cdef double* doubles(self, Py_ssize_t n) except NULL:
        return <double*>allocate(self.memory, n * sizeof(double))

    cdef int threads_for(self, double work) except -1:
        if self.n_threads == 1:
            return 1
        return threads_for_pass(<Py_ssize_t>(work / 4), self.n_threads)

    cdef inline bint is_free(self, Py_ssize_t at) noexcept nogil:
        return (self.dual[at] != 0) & (self.loss.squared | (fabs(self.dual[at]) < 1))

    cdef inline double cost(self, Py_ssize_t output, Py_ssize_t row) noexcept nogil:
        cdef const Output* costs = self.outputs + output
        cdef bint own = self.loss.regression | (self.loss.targets[row] == costs.label)
        return self.loss.weights[row] * (costs.own if own else costs.other)

    cdef inline const double* vector(self, Visit* visit) noexcept nogil:
        return self.argument + visit.place * self.stride

    cdef inline double* sums_of(self, Py_ssize_t output, Py_ssize_t part) noexcept nogil:
        return self.part_sums + (output * self.vector_parts + part) * (PAD + self.stride)

    cdef inline double* matrix(self, Py_ssize_t output, Py_ssize_t part) noexcept nogil:
        return self.matrices + (output * self.matrix_parts + part) * self.stride * self.stride

    cdef void walk(self, Py_ssize_t item, int thread) noexcept nogil:
        """This stage's share of one part, for one group of outputs."""
        cdef Py_ssize_t c
        cdef Py_ssize_t part = item // self.n_groups
        cdef Py_ssize_t group = item % self.n_groups
        cdef Py_ssize_t n_vectors = self.length // PAD
        cdef Py_ssize_t n_active = self.active.shape[0]
        cdef Py_ssize_t start = n_vectors * part // self.n_parts * PAD
        cdef Py_ssize_t end = min(n_vectors * (part + 1) // self.n_parts * PAD, self.n_rows)
        cdef Py_ssize_t place
        cdef Py_ssize_t n_chunks = (end - start + self.chunk - 1) // self.chunk
        cdef Visit visit
        cdef int j
        visit.part = part
        visit.scratch = self.scratch + thread
        for c in range(n_chunks * self.stage // self.n_stages,
                       n_chunks * (self.stage + 1) // self.n_stages):
            visit.first = start + c * self.chunk
            visit.count = min(self.chunk, end - visit.first)
            for j in range(visit.count):
                visit.scratch.rows[j] = <int32_t>(visit.first + j)
            for place in range(n_active * group // self.n_groups,
                               n_active * (group + 1) // self.n_groups):
                visit.place = place
                visit.output = self.active[place]
                visit.at = visit.output * self.length + visit.first
                visit.sums = self.sums_of(visit.output, part)
                self.action(self, &visit)

    cdef walk_all(self, Action action, int n_parts, bint together, double work):
        """`work` is that of one output, and `together` makes the outputs take turns on a chunk."""
        cdef Py_ssize_t n_active = self.active.shape[0]
        cdef int n_threads = self.threads_for(work * n_active)
        self.action = action
        self.n_parts = n_parts
        self.n_groups = n_active
        self.chunk = MAX_CHUNK
        if not self.X.starts and action != hessian_chunk:
            self.chunk = min(max(CHUNK_ENTRIES // self.stride // PAD, 1) * PAD, MAX_CHUNK)
        if together:
            self.n_groups = min(n_active, (n_threads + n_parts - 1) // n_parts)
        self.n_stages = 1 + <Py_ssize_t>(work * n_active / <double>WORK_PER_POLL)
        for stage in range(self.n_stages):
            self.stage = stage
            with nogil:
                parallel_for(walk_task, <void*>self, self.n_parts * self.n_groups, n_threads)
            self.unpolled_work += work * n_active / self.n_stages
            if self.unpolled_work > WORK_PER_POLL // POLL_DIVISOR:
                self.unpolled_work = 0
                self.poll()

    cdef run(self, Action action, argument, Py_ssize_t first, Py_ssize_t end, bint reads_X=True):
        """A pass, after zeroing entries `first` to `end` of each part's sums."""
        cdef Py_ssize_t place, part
        if argument is not None:
            argument = np.ascontiguousarray(argument, np.float64)
            self.argument = address(argument)
        for place in range(self.active.shape[0]):
            for part in range(self.vector_parts):
                memset(self.sums_of(self.active[place], part) + first, 0, (end - first) * 8)
        self.walk_all(action, self.vector_parts, reads_X and self.shares_chunks,
                      self.n_entries if reads_X else 4 * self.n_rows)

    cdef total(self, Py_ssize_t first, Py_ssize_t count, bint times_sigma=False):
        """Some entries of the active outputs' sums, added over the parts."""
        result = np.empty((self.active.shape[0], count))
        cdef double* out = address(result)
        cdef const double* sums
        cdef double factor
        cdef Py_ssize_t place, part, k
        with nogil:
            for place in range(self.active.shape[0]):
                memcpy(out, self.sums_of(self.active[place], 0) + first, count * sizeof(double))
                for part in range(1, self.vector_parts):
                    sums = self.sums_of(self.active[place], part) + first
                    for k in range(count):
                        out[k] += sums[k]
                if times_sigma:
                    factor = self.sigma[self.active[place]]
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
        cdef const float[:] floats
        cdef const double[:] doubles
        cdef DualVector entry
        self.dual_vectors = <DualVector*>allocate(self.memory, len(duals) * sizeof(DualVector))
        for place, vector in enumerate(duals):
            if vector.itemsize == 4:
                floats = vector
                entry = DualVector(&floats[0], floats.strides[0] // 4, True, 1, 1)
            else:
                doubles = vector
                entry = DualVector(&doubles[0], doubles.strides[0] // 8, False, 1, 1)
            if scales is not None:
                entry.positive_scale = scales[place, 0]
                entry.negative_scale = scales[place, 1]
            self.dual_vectors[place] = entry
        self.dual_bound = DBL_MAX if self.loss.squared else 1 + ROUNDING
        if keep_scores:
            self.scores = np.zeros((self.n_outputs, self.length))
            self.score = address(self.scores)
        self.run(certify_chunk, w, 0, PAD + self.stride)
        totals = self.total(DUAL_TOTALS, 3).T
        return self.sums(), DualTotals(totals[0], totals[1], totals[2])

    def prepare(self, sigma=2.0, centres=None):
        """Make room for Newton's method."""
        cdef Py_ssize_t size = self.n_outputs * self.length
        self.duals = np.zeros((self.n_outputs, self.length))
        self.score = self.doubles(size)
        self.rate = self.doubles(size)
        self.centres = self.duals if self.loss.squared else np.zeros(self.duals.shape)
        if centres is not None and not self.loss.squared:
            for place, vector in enumerate(centres):
                self.centres[place, :self.n_rows] = vector[:self.n_rows]
        self.sigmas = np.full(self.n_outputs, sigma, np.float64)
        self.dual = address(self.duals)
        self.centre = address(self.centres)
        self.sigma = address(self.sigmas)
        return self

    def keep(self, mask):
        self.set_active(self.active_array[mask])

    def revive(self):
        """Undo every `keep`."""
        if self.active.shape[0] < self.n_outputs:
            self.set_active(np.arange(self.n_outputs, dtype=np.int32))
        return self

    def evaluate(self, w):
        self.run(evaluate_chunk, w, 0, PAD + self.stride)
        return self.sums()

    def aim(self, direction):
        self.run(aim_chunk, direction, 0, 0)

    def along(self, steps):
        self.run(along_chunk, steps, 0, PAD, False)
        return self.total(0, 3)

    def move(self, steps):
        return self.moved(steps, not self.loss.squared)  # with a kink, most duals stay at a bound

    cdef moved(self, steps, bint by_changes):
        self.by_changes = by_changes
        self.run(move_chunk, steps, 0, PAD if by_changes else PAD + self.stride)
        return self.sums()

    def recentre(self, factors):
        """Where the factor is not 0, make the duals the centres, and multiply the sigma."""
        cdef Py_ssize_t place, output
        cdef double factor
        for place, factor in enumerate(factors):
            if factor:
                output = self.active[place]
                memcpy(self.centre + output * self.length, self.dual + output * self.length,
                       self.length * sizeof(double))
                self.sigma[output] *= factor
        return self.moved(np.zeros(len(factors)), False)

    def diagonal(self):
        return self.curvature(diagonal_chunk, None)

    def product(self, vectors):
        return self.curvature(product_chunk, vectors)

    cdef curvature(self, Action action, argument):
        # It borrows the room of the dual weights, which the next `move` may want to build on.
        cdef double* own_sums = self.part_sums
        if not self.loss.squared:
            if not self.spare_sums:
                self.spare_sums = self.doubles(
                    self.n_outputs * self.vector_parts * (PAD + self.stride))
            self.part_sums = self.spare_sums
        self.run(action, argument, PAD, PAD + self.stride)
        result = self.total(PAD, self.stride, True)
        self.part_sums = own_sums
        return result

    def hessian(self):
        """The result's memory serves the next call too."""
        cdef Py_ssize_t place, output, thread
        cdef Py_ssize_t size = self.stride * self.stride
        cdef Py_ssize_t n_active = self.active.shape[0]
        cdef double n_free, n_wrong
        cdef double n_changes = 0
        cdef double row_size = <double>self.n_entries / self.n_rows
        cdef bint new = not self.in_hessian
        if new:
            self.in_hessian = <uint8_t*>allocate(self.memory, self.n_outputs * self.length)
            self.matrix_parts = count_matrix_parts(self.problem.design, self.n_outputs)
            self.matrices = self.doubles(self.n_outputs * self.matrix_parts * size)
            for thread in range(self.n_threads):
                self.scratch[thread].panel = self.doubles((PANEL_ROWS + 1) * self.stride)
            self.hessians = np.zeros((self.n_outputs, self.stride, self.stride))
        self.run(count_free_chunk, None, 0, PAD, False)
        for place, (n_free, n_wrong) in enumerate(self.total(0, 2).tolist()):
            output = self.active[place]
            n_changes += min(n_free, n_wrong)
            if n_free <= n_wrong and not new:  # starting afresh is cheaper, and sheds rounding
                memset(self.in_hessian + output * self.length, 0, self.length)
                memset(self.matrix(output, 0), 0, self.matrix_parts * size * sizeof(double))
        self.walk_all(hessian_chunk, self.matrix_parts, False,
                      4 * self.n_rows + n_changes / n_active * row_size * (1 + row_size / 16))
        self.gathered = address(self.hessians)
        cdef int n_threads = self.threads_for(n_active * size)
        with nogil:
            parallel_for(gather_task, <void*>self, n_active * self.stride, n_threads)
        return self.hessians[:n_active]

    cdef void gather_row(self, Py_ssize_t item) noexcept nogil:
        """One row of one Hessian, from the diagonal on, added over the parts."""
        cdef Py_ssize_t k, part
        cdef Py_ssize_t i = item % self.stride
        cdef Py_ssize_t output = self.active[item // self.stride]
        cdef double* out = self.gathered + item * self.stride
        cdef double sigma = self.sigma[output]
        cdef const double* row = self.matrix(output, 0) + i * self.stride
        for k in range(i - i % PAD, i):
            out[k] = 0
        for k in range(i, self.stride):
            out[k] = sigma * row[k]
        for part in range(1, self.matrix_parts):
            row = self.matrix(output, part) + i * self.stride
            for k in range(i, self.stride):
                out[k] += sigma * row[k]


def count_matrix_parts(DesignMatrix design, Py_ssize_t n_outputs):
    """The parts of each Hessian. One output always has two, if it is large enough for threads."""
    parts = count_parts(design, n_outputs, design.stride * design.stride * 4)
    return max(parts, min(count_parts(design, 1, 1), 2 // n_outputs))
