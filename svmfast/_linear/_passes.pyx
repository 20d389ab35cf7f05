"""`_newton.Passes` over rows in memory, in float64 and in threads."""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy, memset

from svmfast._parallel._team cimport Task, parallel_for
from svmfast._simd._memory cimport allocate
from svmfast._simd._linear cimport PAD, PANEL_ROWS, Output
from svmfast._linear._design cimport DesignMatrix, address
from svmfast._linear._row_space cimport RowSystem, row_products, row_system, solve_row_system
from svmfast._linear._vectors cimport RowSums
from svmfast._linear._walk cimport MAX_CHUNK, RowWalk, Scratch, Visit

import numpy as np

from svmfast._linear._walk import count_parts

# A step in the row space loses as many digits as the Hessian's trace has.
MAX_ROW_SPACE_TRACE = 1e12


# The actions.
cdef enum:
    EVALUATE
    AIM
    ALONG
    MOVE
    DIAGONAL
    PRODUCT
    COUNT_FREE
    HESSIAN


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


cdef inline void update_duals(ArrayPasses self, Visit* visit) noexcept nogil:
    self.routines.duals_at(
        &self.loss, self.outputs + visit.output, visit.first, visit.count, self.score + visit.at,
        self.centre + visit.at, self.sigma[visit.output], self.dual + visit.at)


cdef void evaluate_chunk(ArrayPasses self, Visit* visit) noexcept nogil:
    cdef double* scores = self.score + visit.at
    self.routines.dots(self.X, visit.scratch.rows, visit.count, self.vector(visit), scores)
    update_duals(self, visit)
    self.add_up(visit, scores, self.dual + visit.at, NULL)


cdef void aim_chunk(ArrayPasses self, Visit* visit) noexcept nogil:
    cdef double* rates = self.rate + visit.at
    self.routines.dots(self.X, visit.scratch.rows, visit.count, self.vector(visit), rates)


cdef void along_chunk(ArrayPasses self, Visit* visit) noexcept nogil:
    if self.argument[visit.place] < 0:
        return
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
    self.add_up(visit, scores, self.dual + visit.at, before)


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
cdef class ArrayPasses(RowWalk):
    """`duals` has a row for each of the problem's outputs, once `evaluate` has run.

    For a loss that is not squared, they follow the scores from `centres`. `sigma` is the penalty
    parameter of the method of multipliers, and 2 for a squared loss.
    """

    cdef object hessians, centres
    cdef readonly object duals
    cdef int matrix_parts
    cdef double max_trace
    cdef bint is_smooth  # the rest of its gap is a square, which can fall far below rounding

    # Outputs x rows. `in_hessian` marks the rows that are in the Hessian.
    cdef double* score
    cdef double* rate
    cdef double* dual
    cdef double* centre
    cdef uint8_t* in_hessian
    cdef double* sigma
    cdef double* spare_sums
    cdef double* matrices
    cdef const double* norms
    cdef double* products  # of the rows with each other
    cdef RowSystem* systems
    cdef double* zeros  # for each output

    # The pass under way.
    cdef double* gathered
    cdef double* solutions
    cdef Py_ssize_t first_solved
    cdef bint by_changes

    def __init__(self, problem, int n_threads, poll, double sigma=2.0, centres=None):
        super().__init__(problem, n_threads, poll)
        self.norms = address(problem.design.norms)
        self.is_smooth = problem.squared and not problem.l1
        self.max_trace = MAX_ROW_SPACE_TRACE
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

    cdef void visit(self, Visit* visit) noexcept nogil:
        if self.action == EVALUATE:
            evaluate_chunk(self, visit)
        elif self.action == AIM:
            aim_chunk(self, visit)
        elif self.action == ALONG:
            along_chunk(self, visit)
        elif self.action == MOVE:
            move_chunk(self, visit)
        elif self.action == DIAGONAL:
            diagonal_chunk(self, visit)
        elif self.action == PRODUCT:
            product_chunk(self, visit)
        elif self.action == COUNT_FREE:
            count_free_chunk(self, visit)
        elif self.action == HESSIAN:
            hessian_chunk(self, visit)

    cdef inline bint is_free(self, Py_ssize_t at) noexcept nogil:
        return (self.dual[at] != 0) & (self.loss.squared | (fabs(self.dual[at]) < 1))

    cdef inline double cost(self, Py_ssize_t output, Py_ssize_t row) noexcept nogil:
        cdef const Output* costs = self.outputs + output
        cdef bint own = self.loss.regression | (self.loss.targets[row] == costs.label)
        return self.loss.weights[row] * (costs.own if own else costs.other)

    cdef inline double* matrix(self, Py_ssize_t output, Py_ssize_t part) noexcept nogil:
        return self.matrices + (output * self.matrix_parts + part) * self.stride * self.stride

    cdef int read_sums(self, RowSums* sums, double* dual_weights) except -1 nogil:
        cdef Py_ssize_t place
        for place in range(self.n_active):
            self.add_parts(place, 0, 3, <double*>(sums + place))
            if self.is_smooth:  # the duals follow the scores, so it is only rounding
                sums[place].row_gap = 0
            self.add_parts(place, PAD, self.stride, dual_weights + place * self.stride)
        return 0

    def evaluate(self, w):
        self.run_on(EVALUATE, w, 0, PAD + self.stride, True)
        return self.sums()

    cdef int evaluate_at(self, const double* w) except -1 nogil:
        return self.run(EVALUATE, w, 0, PAD + self.stride, True)

    def aim(self, direction):
        self.run_on(AIM, direction, 0, 0, True)

    cdef int aim_at(self, const double* direction) except -1 nogil:
        return self.run(AIM, direction, 0, 0, True)

    def along(self, steps):
        self.run_on(ALONG, steps, 0, PAD, False)
        return self.total(0, 3)

    cdef int measure_line(self, const double* steps, double* losses) except -1 nogil:
        cdef Py_ssize_t place
        self.run(ALONG, steps, 0, PAD, False)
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
        cdef Py_ssize_t end = PAD if by_changes else PAD + self.stride
        return self.run(MOVE, steps, 0, end, True)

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
        return self.curvature(DIAGONAL, None)

    def product(self, vectors):
        return self.curvature(PRODUCT, vectors)

    cdef curvature(self, int action, argument):
        # It borrows the room of the dual weights, which the next `move` may want to build on.
        cdef double* own_sums = self.part_sums
        if not self.loss.squared:
            if not self.spare_sums:
                self.spare_sums = self.doubles(
                    self.n_outputs * self.vector_parts * (PAD + self.stride))
            self.part_sums = self.spare_sums
        self.run_on(action, argument, PAD, PAD + self.stride, True)
        result = self.total(PAD, self.stride)
        self.part_sums = own_sums
        cdef double* out = address(result)
        cdef Py_ssize_t place, k
        for place in range(self.n_active):
            for k in range(place * self.stride, (place + 1) * self.stride):
                out[k] *= self.sigma[self.active[place]]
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
        self.run(COUNT_FREE, NULL, 0, PAD, False)
        for place in range(self.n_active):
            output = self.active[place]
            self.add_parts(place, 0, 2, counts)
            n_changes += min(counts[0], counts[1]) / self.n_active
            if counts[0] <= counts[1] and not new:  # starting afresh is cheaper, and sheds rounding
                memset(self.in_hessian + output * self.length, 0, self.length)
                memset(self.matrix(output, 0), 0, self.matrix_parts * size * sizeof(double))
        self.walk_all(HESSIAN, self.matrix_parts, False, MAX_CHUNK,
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
