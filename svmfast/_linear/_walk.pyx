"""How a pass goes over rows in memory, in threads. `_passes` and `_certifying` say what it does.

The rows are cut into a few *parts*, by the problem's size alone. Each part has its own sums, and
those are added in order, so the thread count changes no bit. A part is read a *chunk* at a time.
"""

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy, memset

from svmfast._parallel._team cimport parallel_for
from svmfast._simd._memory cimport allocate, ints
from svmfast._simd._linear cimport PAD, Output
from svmfast._linear._design cimport DesignMatrix, address, loss_of
from svmfast._linear._iterates cimport CompiledPasses

import numpy as np

from svmfast._parallel._threads import threads_for_pass
from svmfast._linear._certificate import Sums
from svmfast._linear._design import padded


cdef enum:
    MAX_PARTS = 16

# Dense outputs take turns on a chunk of about this many entries, while it is in L2.
CHUNK_ENTRIES = 32768
# Entries that a part must have, for each entry of its sums and in all.
PART_DEPTH = 4
PART_ENTRIES = 32768
# Entries read between two polls: under 0.1 s. A Hessian's multiply-adds count for an eighth.
WORK_PER_POLL = 1 << 25
# A poll takes as long as a tiny pass. So passes poll only once their work is that over this.
POLL_DIVISOR = 64


def count_parts(DesignMatrix design, Py_ssize_t n_outputs, Py_ssize_t sum_size):
    """The parts for a sum of this many numbers: a power of two, which threads share evenly."""
    cdef Py_ssize_t count = 1
    cdef Py_ssize_t size = design.n_entries + 8 * design.n_rows
    cdef Py_ssize_t most = size // max(PART_DEPTH * sum_size, PART_ENTRIES)
    while 2 * count <= min(most, design.n_rows // PAD) and count * n_outputs < MAX_PARTS:
        count *= 2
    return count


cdef void walk_task(void* context, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
    cdef Py_ssize_t item
    for item in range(first, end):
        (<RowWalk>context).walk(item, thread)


cdef class RowWalk(CompiledPasses):
    """It visits the *active* outputs, which at first are all."""

    def __init__(self, problem, int n_threads, poll):
        cdef DesignMatrix design = problem.design
        self.problem = problem
        self.poll = poll
        self.memory = []
        self.X = &design.c
        self.routines = design.routines
        self.work_per_poll = WORK_PER_POLL
        self.least_polled_work = WORK_PER_POLL // POLL_DIVISOR
        self.most_threads = n_threads
        self.loss = loss_of(problem)
        self.outputs = <Output*>address(problem.outputs)
        self.n_outputs = len(problem.outputs)
        self.n_rows = design.n_rows
        self.length = padded(design.n_rows)
        self.stride = design.stride
        self.n_entries = design.n_entries + 8 * design.n_rows
        self.n_threads = threads_for_pass(self.n_entries * self.n_outputs // 4, n_threads)
        self.usual_chunk = MAX_CHUNK
        if not design.sparse:
            self.usual_chunk = min(max(CHUNK_ENTRIES // self.stride // PAD, 1) * PAD, MAX_CHUNK)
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

    cdef void visit(self, Visit* visit) noexcept nogil:
        pass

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
                self.visit(&visit)

    cdef int walk_all(self, int action, int n_parts, bint together, Py_ssize_t chunk,
                      double work) except -1 nogil:
        """`work` is that of one output, and `together` makes the outputs take turns on a chunk."""
        cdef Py_ssize_t stage
        work *= self.n_active
        cdef int n_threads = self.threads_for(work, self.n_threads)
        self.action = action
        self.n_parts = n_parts
        self.n_groups = self.n_active
        self.chunk = chunk
        if together:
            self.n_groups = min(self.n_active, (n_threads + n_parts - 1) // n_parts)
        self.n_stages = 1 + <Py_ssize_t>(work / self.work_per_poll)
        for stage in range(self.n_stages):
            self.stage = stage
            parallel_for(walk_task, <void*>self, self.n_parts * self.n_groups, n_threads)
            self.spend(work / self.n_stages)
        return 0

    cdef int run(self, int action, const double* argument, Py_ssize_t first, Py_ssize_t end,
                 bint reads_X) except -1 nogil:
        """A pass, after zeroing entries `first` to `end` of each part's sums."""
        cdef Py_ssize_t place, part
        self.argument = argument
        for place in range(self.n_active):
            for part in range(self.vector_parts):
                memset(self.sums_of(self.active[place], part) + first, 0, (end - first) * 8)
        return self.walk_all(action, self.vector_parts, reads_X and self.shares_chunks,
                             self.usual_chunk, self.n_entries if reads_X else 4 * self.n_rows)

    cdef int run_on(self, int action, argument, Py_ssize_t first, Py_ssize_t end,
                    bint reads_X) except -1:
        """`run`, with an array or None."""
        cdef const double* values = NULL
        if argument is not None:
            argument = np.ascontiguousarray(argument, np.float64)
            values = address(argument)
        with nogil:
            return self.run(action, values, first, end, reads_X)

    cdef void add_up(self, Visit* visit, const double* scores, const double* duals,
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

    cdef total(self, Py_ssize_t first, Py_ssize_t count):
        """`add_parts` for all active outputs."""
        result = np.empty((self.n_active, count))
        cdef double* out = address(result)
        cdef Py_ssize_t place
        for place in range(self.n_active):
            self.add_parts(place, first, count, out + place * count)
        return result

    cdef sums(self):
        numbers = self.total(0, 3).T
        return Sums(numbers[0], numbers[1], numbers[2], self.total(PAD, self.stride))
