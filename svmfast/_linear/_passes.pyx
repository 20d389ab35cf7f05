"""`_newton.Passes` over rows in memory, in float64 and in threads.

The rows are cut into a few *parts*, by the problem's size alone. Each part has its own sums, and
those are added in order, so the thread count changes no bit. A part is read a *chunk* at a time.
"""

cimport cython
from libc.float cimport DBL_MAX
from libc.math cimport fabs
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy, memset

from svmfast._parallel._team cimport Task, parallel_for
from svmfast._simd._memory cimport allocate, ints
from svmfast._simd._routines cimport read
from svmfast._simd._linear cimport PAD, PANEL_ROWS, Design, LinearRoutines, Loss, Output
from svmfast._linear._design cimport DesignMatrix, address, loss_of
from svmfast._linear._iterates cimport CompiledPasses
from svmfast._linear._row_space cimport RowSystem, row_products, row_system, solve_row_system
from svmfast._linear._vectors cimport RowSums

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
# A step in the row space loses as many digits as the Hessian's trace has.
MAX_ROW_SPACE_TRACE = 1e12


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


cdef void factor_task(void* context, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
    cdef Py_ssize_t item
    for item in range(first, end):
        (<ArrayPasses>context).factor_one(item)


cdef void rows_task(void* context, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
    cdef Py_ssize_t item
    for item in range(first, end):
        (<ArrayPasses>context).solve_one_in_row_space(item, thread)


@cython.final
cdef class ArrayPasses(CompiledPasses):
    """`duals` has a row for each of the problem's outputs, once `evaluate` has run.

    For a loss that is not squared, they follow the scores from `centres`. `sigma` is the penalty
    parameter of the method of multipliers, and 2 for a squared loss.
    """

    cdef object problem, poll, hessians
    cdef list memory
    cdef readonly object duals, scores
    cdef object centres
    cdef const Design* X
    cdef const LinearRoutines* routines
    cdef Loss loss
    cdef const Output* outputs
    cdef Py_ssize_t n_rows, length, stride, n_outputs, n_entries
    cdef int n_threads, most_threads, vector_parts, matrix_parts
    cdef int32_t* active
    cdef Py_ssize_t n_active, chunk_entries
    cdef double work_per_poll, least_polled_work, max_trace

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
    cdef const double* norms
    cdef double* products  # of the rows with each other
    cdef RowSystem* systems
    cdef double* zeros  # for each output

    # The pass under way.
    cdef Action action
    cdef const double* argument
    cdef DualVector* dual_vectors
    cdef double dual_bound
    cdef double* gathered
    cdef double* solutions
    cdef Py_ssize_t first_solved
    cdef Py_ssize_t n_parts, n_groups, chunk
    cdef Py_ssize_t stage, n_stages  # Ctrl-C can come in between stages
    cdef bint shares_chunks, by_changes, has_polled
    cdef double unpolled_work

    def __init__(self, problem, int n_threads, poll):
        cdef DesignMatrix design = problem.design
        self.problem = problem
        self.poll = poll
        self.memory = []
        self.X = &design.c
        self.norms = address(design.norms)
        self.routines = design.routines
        self.chunk_entries = CHUNK_ENTRIES
        self.work_per_poll = WORK_PER_POLL
        self.least_polled_work = WORK_PER_POLL // POLL_DIVISOR
        self.max_trace = MAX_ROW_SPACE_TRACE
        self.most_threads = n_threads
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
        self.active = ints(self.memory, self.n_outputs)
        self.revive()

    cdef double* doubles(self, Py_ssize_t n) except NULL:
        return <double*>allocate(self.memory, n * sizeof(double))

    cdef int threads_for(self, double work, int most) except -1 nogil:
        if most == 1:
            return 1
        with gil:
            return threads_for_pass(<Py_ssize_t>(work / 4), most)

    cdef int spend(self, double work) except -1 nogil:
        self.unpolled_work += work
        if self.unpolled_work > self.least_polled_work:
            self.unpolled_work = 0
            self.has_polled = True
            with gil:
                self.poll()
        return 0

    cdef bint has_worked(self) noexcept nogil:
        cdef bint result = self.has_polled
        self.has_polled = False
        return result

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
        cdef Py_ssize_t n_active = self.n_active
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

    cdef int walk_all(self, Action action, int n_parts, bint together, double work) except -1 nogil:
        """`work` is that of one output, and `together` makes the outputs take turns on a chunk."""
        cdef Py_ssize_t stage
        work *= self.n_active
        cdef int n_threads = self.threads_for(work, self.n_threads)
        self.action = action
        self.n_parts = n_parts
        self.n_groups = self.n_active
        self.chunk = MAX_CHUNK
        if not self.X.starts and action != hessian_chunk:
            self.chunk = min(max(self.chunk_entries // self.stride // PAD, 1) * PAD, MAX_CHUNK)
        if together:
            self.n_groups = min(self.n_active, (n_threads + n_parts - 1) // n_parts)
        self.n_stages = 1 + <Py_ssize_t>(work / self.work_per_poll)
        for stage in range(self.n_stages):
            self.stage = stage
            parallel_for(walk_task, <void*>self, self.n_parts * self.n_groups, n_threads)
            self.spend(work / self.n_stages)
        return 0

    cdef int run(self, Action action, const double* argument, Py_ssize_t first, Py_ssize_t end,
                 bint reads_X) except -1 nogil:
        """A pass, after zeroing entries `first` to `end` of each part's sums."""
        cdef Py_ssize_t place, part
        self.argument = argument
        for place in range(self.n_active):
            for part in range(self.vector_parts):
                memset(self.sums_of(self.active[place], part) + first, 0, (end - first) * 8)
        return self.walk_all(action, self.vector_parts, reads_X and self.shares_chunks,
                             self.n_entries if reads_X else 4 * self.n_rows)

    cdef int run_on(self, Action action, argument, Py_ssize_t first, Py_ssize_t end,
                    bint reads_X=True) except -1:
        """`run`, with an array or None."""
        cdef const double* values = NULL
        if argument is not None:
            argument = np.ascontiguousarray(argument, np.float64)
            values = address(argument)
        with nogil:
            return self.run(action, values, first, end, reads_X)

    cdef void add_parts(self, Py_ssize_t place, Py_ssize_t first, Py_ssize_t count,
                        double* out) noexcept nogil:
        """Some entries of an active output's sums."""
        cdef const double* sums
        cdef Py_ssize_t part, k
        memcpy(out, self.sums_of(self.active[place], 0) + first, count * sizeof(double))
        for part in range(1, self.vector_parts):
            sums = self.sums_of(self.active[place], part) + first
            for k in range(count):
                out[k] += sums[k]

    cdef total(self, Py_ssize_t first, Py_ssize_t count, bint times_sigma=False):
        """`add_parts` for all active outputs."""
        result = np.empty((self.n_active, count))
        cdef double* out = address(result)
        cdef double factor
        cdef Py_ssize_t place, k
        for place in range(self.n_active):
            self.add_parts(place, first, count, out)
            if times_sigma:
                factor = self.sigma[self.active[place]]
                for k in range(count):
                    out[k] *= factor
            out += count
        return result

    cdef sums(self):
        numbers = self.total(0, 3).T
        return Sums(numbers[0], numbers[1], numbers[2], self.total(PAD, self.stride))

    cdef int read_sums(self, RowSums* sums, double* dual_weights) except -1 nogil:
        cdef Py_ssize_t place
        for place in range(self.n_active):
            self.add_parts(place, 0, 3, <double*>(sums + place))
            self.add_parts(place, PAD, self.stride, dual_weights + place * self.stride)
        return 0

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
        self.run_on(certify_chunk, w, 0, PAD + self.stride)
        totals = self.total(DUAL_TOTALS, 3).T
        return self.sums(), DualTotals(totals[0], totals[1], totals[2])

    def prepare(self, double sigma=2.0, centres=None):
        """Make room for Newton's method."""
        cdef Py_ssize_t output
        cdef Py_ssize_t size = self.n_outputs * self.length
        self.duals = np.zeros((self.n_outputs, self.length))
        self.score = self.doubles(size)
        self.rate = self.doubles(size)
        self.centres = self.duals if self.loss.squared else np.zeros(self.duals.shape)
        if centres is not None and not self.loss.squared:
            for place, vector in enumerate(centres):
                self.centres[place, :self.n_rows] = vector[:self.n_rows]
        self.dual = address(self.duals)
        self.centre = address(self.centres)
        self.zeros = self.doubles(self.n_outputs)
        self.sigma = self.doubles(self.n_outputs)
        for output in range(self.n_outputs):
            self.sigma[output] = sigma
        return self

    def keep(self, mask):
        cdef bytes flags = np.asarray(mask, bool).tobytes()
        self.keep_only(flags)

    cdef int keep_only(self, const uint8_t* mask) except -1 nogil:
        cdef Py_ssize_t place
        cdef Py_ssize_t n_kept = 0
        for place in range(self.n_active):
            self.active[n_kept] = self.active[place]
            n_kept += mask[place]
        self.n_active = n_kept
        return 0

    def revive(self):
        """Undo every `keep`."""
        cdef int32_t output
        self.n_active = self.n_outputs
        for output in range(self.n_outputs):
            self.active[output] = output
        return self

    def evaluate(self, w):
        self.run_on(evaluate_chunk, w, 0, PAD + self.stride)
        return self.sums()

    cdef int evaluate_at(self, const double* w) except -1 nogil:
        return self.run(evaluate_chunk, w, 0, PAD + self.stride, True)

    def aim(self, direction):
        self.run_on(aim_chunk, direction, 0, 0)

    cdef int aim_at(self, const double* direction) except -1 nogil:
        return self.run(aim_chunk, direction, 0, 0, True)

    def along(self, steps):
        self.run_on(along_chunk, steps, 0, PAD, False)
        return self.total(0, 3)

    cdef int measure_line(self, const double* steps, double* losses) except -1 nogil:
        cdef Py_ssize_t place
        self.run(along_chunk, steps, 0, PAD, False)
        for place in range(self.n_active):
            self.add_parts(place, 0, 3, losses + 3 * place)
        return 0

    def move(self, steps):
        steps = np.ascontiguousarray(steps, np.float64)
        cdef const double* values = address(steps)
        with nogil:
            self.move_by(values)
        return self.sums()

    cdef int move_by(self, const double* steps) except -1 nogil:
        return self.moved(steps, not self.loss.squared)  # with a kink, most duals stay at a bound

    cdef int moved(self, const double* steps, bint by_changes) except -1 nogil:
        self.by_changes = by_changes
        return self.run(move_chunk, steps, 0, PAD if by_changes else PAD + self.stride, True)

    def recentre(self, factors):
        factors = np.ascontiguousarray(factors, np.float64)
        cdef const double* values = address(factors)
        with nogil:
            self.recentre_by(values)
        return self.sums()

    cdef int recentre_by(self, const double* factors) except -1 nogil:
        cdef Py_ssize_t place, output
        for place in range(self.n_active):
            if factors[place]:
                output = self.active[place]
                memcpy(self.centre + output * self.length, self.dual + output * self.length,
                       self.length * sizeof(double))
                self.sigma[output] *= factors[place]
        return self.moved(self.zeros, False)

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
        self.run_on(action, argument, PAD, PAD + self.stride)
        result = self.total(PAD, self.stride, True)
        self.part_sums = own_sums
        return result

    def hessian(self):
        """The result's memory serves the next call too."""
        with nogil:
            self.update_hessians()
        return self.hessians[:self.n_active]

    cdef make_room_for_hessians(self):
        cdef Py_ssize_t thread
        self.in_hessian = <uint8_t*>allocate(self.memory, self.n_outputs * self.length)
        self.matrix_parts = count_matrix_parts(self.problem.design, self.n_outputs)
        self.matrices = self.doubles(self.n_outputs * self.matrix_parts * self.stride * self.stride)
        for thread in range(self.n_threads):
            self.scratch[thread].panel = self.doubles((PANEL_ROWS + 1) * self.stride)
        self.hessians = np.zeros((self.n_outputs, self.stride, self.stride))
        self.gathered = address(self.hessians)

    cdef int update_hessians(self) except -1 nogil:
        cdef Py_ssize_t place, output
        cdef Py_ssize_t size = self.stride * self.stride
        cdef double[2] counts  # of the free rows, and of those that the Hessian has wrong
        cdef double n_changes = 0
        cdef double row_size = <double>self.n_entries / self.n_rows
        cdef bint new = not self.in_hessian
        if new:
            with gil:
                self.make_room_for_hessians()
        self.run(count_free_chunk, NULL, 0, PAD, False)
        for place in range(self.n_active):
            output = self.active[place]
            self.add_parts(place, 0, 2, counts)
            n_changes += min(counts[0], counts[1]) / self.n_active
            if counts[0] <= counts[1] and not new:  # starting afresh is cheaper, and sheds rounding
                memset(self.in_hessian + output * self.length, 0, self.length)
                memset(self.matrix(output, 0), 0, self.matrix_parts * size * sizeof(double))
        self.walk_all(hessian_chunk, self.matrix_parts, False,
                      4 * self.n_rows + n_changes * row_size * (1 + row_size / 16))
        cdef int n_threads = self.threads_for(self.n_active * size, self.n_threads)
        parallel_for(gather_task, <void*>self, self.n_active * self.stride, n_threads)
        return 0

    cdef int solve_each(self, Task task, double* x, double side, int most_threads) except -1 nogil:
        """A thread takes whole systems, each of at most this side."""
        cdef double work = side * side * side / 16
        cdef Py_ssize_t count
        cdef int n_threads = self.threads_for(
            self.n_active * work, min(most_threads, self.n_active))
        cdef Py_ssize_t per_poll = n_threads * (1 + <Py_ssize_t>(4 * self.work_per_poll / work))
        self.solutions = x
        self.first_solved = 0
        while self.first_solved < self.n_active:
            count = min(self.n_active - self.first_solved, per_poll)
            parallel_for(task, <void*>self, count, n_threads)
            self.first_solved += count
            self.spend(count * work)
        return 0

    cdef int solve_factored(self, double* x) except -1 nogil:
        self.update_hessians()
        return self.solve_each(factor_task, x, self.stride, self.most_threads)

    cdef void factor_one(self, Py_ssize_t item) noexcept nogil:
        cdef Py_ssize_t at = (self.first_solved + item) * self.stride
        self.routines.solve(self.gathered + at * self.stride, self.stride, self.solutions + at)

    cdef bint solve_in_row_space(self, double* x) except -1 nogil:
        cdef Py_ssize_t place, output, row
        cdef double trace
        for place in range(self.n_active):
            output = self.active[place]
            trace = 0
            for row in range(self.n_rows):
                if self.is_free(output * self.length + row):
                    trace += self.cost(output, row) * self.norms[row]
            if not self.sigma[output] * trace < self.max_trace:
                return False
        if not self.products:
            with gil:
                self.make_room_in_row_space()
        self.solve_each(rows_task, x, self.length, self.n_threads)
        return True

    cdef make_room_in_row_space(self):
        cdef Py_ssize_t thread
        cdef Py_ssize_t count = min(self.n_threads, self.n_outputs)
        self.systems = <RowSystem*>allocate(self.memory, count * sizeof(RowSystem))
        for thread in range(count):
            self.systems[thread] = row_system(self.memory, self.length)
        self.products = row_products(self.memory, self.X, self.routines, self.n_rows)

    cdef void solve_one_in_row_space(self, Py_ssize_t item, int thread) noexcept nogil:
        cdef Py_ssize_t place = self.first_solved + item
        cdef Py_ssize_t output = self.active[place]
        cdef RowSystem* system = self.systems + thread
        cdef int32_t row
        cdef int count = 0
        for row in range(self.n_rows):
            if self.is_free(output * self.length + row):
                system.rows[count] = row
                system.factors[count] = self.sigma[output] * self.cost(output, row)
                count += 1
        solve_row_system(system, count, self.X, self.routines, self.products, self.n_rows,
                         self.solutions + place * self.stride)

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
