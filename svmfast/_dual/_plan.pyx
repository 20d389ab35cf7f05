"""Cutting problems into tasks, and choosing for each whether to store its K.

Pairs of small classes are too small to compute or share out one by one. So classes form *groups*
(not those of _smo.pyx): a run of small ones, or one large one. A task is all the pairs between two
groups. The plan follows from sizes alone, not from threads or `cache_size`.
"""

cimport cython
from libc.math cimport INFINITY, floor
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy

from svmfast._simd._arrays cimport start_of
from svmfast._simd._memory cimport allocate
from svmfast._simd._thresholds cimport list_threshold

import numpy as np

# A solve that computes entries as it goes spends at least about this many float64 rows of K: on
# its blocks, on packing the samples each round, and on its certificate. K is stored if that costs
# no more.
cdef double ROWS_COMPUTED = 256
# A linear kernel's gradient follows from w, which leaves only the blocks: about so many, each with
# room for the free variables. There is at most one of those for each column of X.
cdef double LINEAR_BLOCKS = 8
cdef double LEAST_BLOCK_SIDE = 64  # this and the next are the working set's
cdef double SIDE_PER_FREE = 1.6
# Rows of a stored pair, which then takes 16 MB at most. A pair of a precomputed K gets 8 MB, lest
# it be a second copy. A stored pair starts as one working set, so these stay under MAX_BLOCK.
cdef double MAX_STORED = 1440
cdef double MAX_STORED_PRECOMPUTED = 1024
# Rows of a group: enough to fill the tiles, and few enough that a block stays in the L2 cache.
# Within that, there are enough groups for their tasks to keep several threads busy.
cdef double LEAST_GROUP_ROWS = 64
cdef double MAX_GROUP_ROWS = 256
cdef double WANTED_GROUPS = 8
cdef double PROBLEM_WORK = 1000  # the fixed cost of a problem, in entries of K
list_threshold("plan.ROWS_COMPUTED", &ROWS_COMPUTED)
list_threshold("plan.LINEAR_BLOCKS", &LINEAR_BLOCKS)
list_threshold("plan.MAX_STORED", &MAX_STORED)
list_threshold("plan.MAX_STORED_PRECOMPUTED", &MAX_STORED_PRECOMPUTED)
list_threshold("plan.LEAST_GROUP_ROWS", &LEAST_GROUP_ROWS)
list_threshold("plan.MAX_GROUP_ROWS", &MAX_GROUP_ROWS)


def is_stored_alone(size):
    """K is symmetric, so storing it takes half as many rows as it has."""
    return size <= 2 * ROWS_COMPUTED


cdef struct Group:
    int32_t first, end  # its ranges
    int64_t n_rows, largest  # the variables in all its ranges, and in its largest
    bint is_covered  # by a stored task


cdef struct Task:
    int32_t[4] runs
    bint is_stored
    int64_t n_problems
    int64_t size  # the variables of its largest problem
    double work  # in entries of K


cdef int compare(const void* first, const void* second) noexcept nogil:
    cdef const Task* a = <const Task*>first
    cdef const Task* b = <const Task*>second
    if a.is_stored != b.is_stored:
        return a.is_stored - b.is_stored
    if a.work != b.work:
        return -1 if a.work > b.work else 1
    return a.runs[0] - b.runs[0] or a.runs[2] - b.runs[2]


@cython.final
cdef class Plan:
    """The tasks that compute their K come first, and the larger first. The methods speak of the
    tasks from `first` to `end`. `linear_width` is the number of columns of X, if K is linear."""

    cdef readonly object tasks  # int32 rows: two runs of ranges, each as its first and its end
    cdef readonly Py_ssize_t n_computed  # the tasks whose K is not stored
    cdef readonly Py_ssize_t n_covered  # the rows of the largest group in a stored task
    # The ranges whose own block serves several stored tasks, smallest first, each after its size.
    cdef readonly list shared

    cdef Task* details
    cdef Py_ssize_t n_tasks
    cdef const int64_t[::1] starts
    cdef int32_t n_ranges  # in one set
    cdef bint is_precomputed
    cdef double linear_entries  # what solves that compute them take, if K is linear
    cdef list memory

    def __init__(self, problems, bint is_precomputed, double linear_width=INFINITY):
        cdef Py_ssize_t n_solutions = sum([each.held_out is None for each in problems.variants])
        cdef double side = max(SIDE_PER_FREE * linear_width, LEAST_BLOCK_SIDE)
        self.linear_entries = LINEAR_BLOCKS * side * side * max(n_solutions, 1)
        self.starts = problems.starts
        self.n_ranges = problems.n_ranges
        self.is_precomputed = is_precomputed
        self.shared = []
        self.memory = []
        if not problems.is_paired:
            self.add_runs(1)
        elif self.n_ranges == 2 or problems.n_sets > 1:
            self.add_runs(self.n_ranges)
        else:
            self.add_pairs_of_groups()

        qsort(self.details, self.n_tasks, sizeof(Task), compare)
        self.tasks = np.empty((self.n_tasks, 4), np.int32)
        cdef int32_t* runs = <int32_t*>start_of(self.tasks)
        cdef Py_ssize_t t
        for t in range(self.n_tasks):
            memcpy(runs + 4 * t, self.details[t].runs, 4 * sizeof(int32_t))
            self.n_computed += not self.details[t].is_stored

    cdef add_runs(self, int32_t n_each):
        """A task for each lone range, or for each set of so many ranges with all their pairs."""
        cdef int64_t n_problems = max(n_each * (n_each - 1) // 2, 1)
        cdef int32_t first
        cdef Py_ssize_t t, size
        cdef bint is_stored
        self.n_tasks = (self.starts.shape[0] - 1) // n_each
        self.details = <Task*>allocate(self.memory, self.n_tasks * sizeof(Task))
        for t in range(self.n_tasks):
            first = <int32_t>t * n_each
            size = self.starts[first + n_each] - self.starts[first]
            is_stored = is_stored_alone(size) and size * size / 2 <= self.linear_entries
            self.details[t] = Task([first, first + n_each, first, first + n_each], is_stored,
                                   n_problems, size, <double>size * size + PROBLEM_WORK)
            if is_stored:
                self.n_covered = max(self.n_covered, size)

    cdef add_pairs_of_groups(self):
        """A group is paired with each later one, and with itself if it has several classes."""
        cdef Group* groups = <Group*>allocate(self.memory, self.n_ranges * sizeof(Group))
        cdef Py_ssize_t n_groups = self.form_groups(groups)
        cdef Py_ssize_t i, j
        self.details = <Task*>allocate(self.memory, n_groups * (n_groups + 1) // 2 * sizeof(Task))
        for i in range(n_groups):
            for j in range(i if groups[i].end - groups[i].first > 1 else i + 1, n_groups):
                self.add_task(groups + i, groups + j)
        for i in range(n_groups):
            if not groups[i].is_covered:
                continue
            self.n_covered = max(self.n_covered, groups[i].n_rows)
            if n_groups > 1:
                for j in range(groups[i].first, groups[i].end):
                    self.shared.append((self.starts[j + 1] - self.starts[j], j))
        self.shared.sort()

    cdef Py_ssize_t form_groups(self, Group* groups) noexcept:
        """Returns their number."""
        cdef double room = self.starts[self.n_ranges] / WANTED_GROUPS
        cdef Group* last = groups
        cdef int32_t number
        cdef int64_t size
        room = min(max(room, LEAST_GROUP_ROWS), MAX_GROUP_ROWS)
        for number in range(self.n_ranges):
            size = self.starts[number + 1] - self.starts[number]
            if number > 0 and last.n_rows + size > room:
                last += 1
                last.first = number
            last.end = number + 1
            last.n_rows += size
            last.largest = max(last.largest, size)
        return last - groups + 1

    cdef void add_task(self, Group* a, Group* b) noexcept:
        cdef int64_t n_first = a.end - a.first
        cdef int64_t n_problems = n_first * (b.end - b.first)
        cdef int64_t size = a.largest + b.largest
        cdef bint is_stored = self.stores_pair(a.largest, b.largest)
        if a == b:
            n_problems = n_first * (n_first - 1) // 2
        self.details[self.n_tasks] = Task([a.first, a.end, b.first, b.end], is_stored, n_problems,
                                          size, n_problems * (<double>size * size + PROBLEM_WORK))
        self.n_tasks += 1
        a.is_covered |= is_stored
        b.is_covered |= is_stored

    cdef bint stores_pair(self, double a, double b) noexcept:
        """For classes of these sizes."""
        if self.is_precomputed:  # its entries lie scattered in memory, so each is best read once
            return a + b <= MAX_STORED_PRECOMPUTED
        # A class's own block is a triangle, shared among all its pairs.
        cdef double n_entries = a * b + (a * a + b * b) / (2 * (self.n_ranges - 1))
        cdef double n_computed = min(ROWS_COMPUTED * (a + b), self.linear_entries)
        return n_entries <= n_computed and a + b <= MAX_STORED

    cdef int check(self, Py_ssize_t first, Py_ssize_t end) except -1:
        if not 0 <= first <= end <= self.n_tasks:
            raise IndexError("The plan has no such tasks.")
        return 0

    def n_problems(self, Py_ssize_t first, Py_ssize_t end):
        cdef Py_ssize_t t
        cdef int64_t total = 0
        self.check(first, end)
        for t in range(first, end):
            total += self.details[t].n_problems
        return total

    def size(self, Py_ssize_t first, Py_ssize_t end):
        """The variables of the largest problem."""
        cdef Py_ssize_t t
        cdef int64_t largest = 0
        self.check(first, end)
        for t in range(first, end):
            largest = max(largest, self.details[t].size)
        return largest

    cpdef double work(self, Py_ssize_t first, Py_ssize_t end) except? -1:
        """In entries of K."""
        cdef Py_ssize_t t
        cdef double total = 0
        self.check(first, end)
        for t in range(first, end):
            total += self.details[t].work
        return total

    def cuts(self, Py_ssize_t first, Py_ssize_t end, double n_pieces, double least_work):
        """The edges of about so many runs of equal work, or of fewer that have `least_work`."""
        cdef double piece = max(self.work(first, end) / n_pieces, least_work)
        cdef double done = 0
        cdef double before
        cdef Py_ssize_t t
        cuts = [first]
        for t in range(first, end):
            before = done
            done += self.details[t].work
            if t > first and floor(done / piece) != floor(before / piece):
                cuts.append(t)
        cuts.append(end)
        return cuts
