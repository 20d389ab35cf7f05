"""K for small problems, stored in float64, with each entry computed once for the whole fit.

A pair of classes has a block of K for each class, which all pairs share, and a block between the
two, which no other pair needs. That one is computed for several small classes at once, and dropped
when their pairs are solved. So little is stored, and it stays in the CPU's caches.

SMO reads only the rows of variables that move, so a row is joined from its blocks on first use.
"""

cimport cython
from libc.stdint cimport int32_t
from libc.string cimport memcmp, memcpy, memset

from svmfast._kernel._reader cimport SCALAR_COST, KernelReader
from svmfast._simd._memory cimport CACHE_LINE, Workspace, allocate, doubles, ints, pointers_to
from svmfast._simd._routines cimport padded


cdef inline Py_ssize_t stride_for(Py_ssize_t n) noexcept nogil:
    """An odd number of cache lines, so that a column does not crowd a few sets of the cache."""
    return ((n + 7) // 8 | 1) * 8


cdef double* uncleared(list owner, Py_ssize_t n) except NULL:
    """Room for so many numbers. Clearing a block would take as long as computing it."""
    cdef Workspace workspace = Workspace()
    owner.append(workspace)
    workspace.reserve(n * sizeof(double), 0)
    return <double*>workspace.take(n * sizeof(double))


cdef int compute(KernelReader reader, const int32_t* first, Py_ssize_t n_first,
                 const int32_t* second, Py_ssize_t n_second, Block block,
                 void** pointers) except -1 nogil:
    cdef Py_ssize_t i
    for i in range(n_first):
        pointers[i] = block.first + i * block.stride
    if first == second and n_first == n_second:
        return reader.fill_square(first, n_first, pointers)
    return reader.fill(second, n_second, first, n_first, pointers)


cdef inline void pad(double* row, Py_ssize_t n) noexcept nogil:
    """Scans read past a row's end, where a stray subnormal number would slow them."""
    memset(row + n, 0, (padded(n) - n) * sizeof(double))


cdef inline bint is_doubled(const int32_t* rows, Py_ssize_t n) noexcept nogil:
    return n % 2 == 0 and memcmp(rows, rows + n // 2, n // 2 * sizeof(int32_t)) == 0


cdef void repeat_corner(Block block, Py_ssize_t n) noexcept nogil:
    """Copy the first n x n entries to the other three quarters of a square."""
    cdef Py_ssize_t i
    cdef double* row
    for i in range(n):
        row = block.first + i * block.stride
        memcpy(row + n, row, n * sizeof(double))
        memcpy(row + n * block.stride, row, 2 * n * sizeof(double))


@cython.final
cdef class ClassBlocks:
    """K within each of the problems' ranges that are in `kept`. All threads share it."""

    def __init__(self, KernelReader reader, problems, list kept):
        self.rows = problems.rows
        self.starts = problems.starts
        self.has_many_pairs = problems.is_paired and problems.n_ranges > 2
        self.memory = []
        self.blocks = <Block*>allocate(self.memory, self.starts.shape[0] * sizeof(Block))
        if not kept:
            return

        cdef Py_ssize_t number, n
        cdef Py_ssize_t n_entries = 0
        cdef Py_ssize_t largest = 0
        for number in kept:
            n = self.starts[number + 1] - self.starts[number]
            n_entries += n * n
            largest = max(largest, n)
        cdef Workspace workspace = Workspace()
        self.memory.append(workspace)
        workspace.reserve(n_entries * sizeof(double) + len(kept) * CACHE_LINE, 0)

        cdef void** pointers = pointers_to(self.memory, largest)
        cdef const int32_t* rows
        for number in kept:
            rows = &self.rows[0] + self.starts[number]
            n = self.starts[number + 1] - self.starts[number]
            self.blocks[number] = Block(<double*>workspace.take(n * n * sizeof(double)), n)
            with nogil:
                compute(reader, rows, n, rows, n, self.blocks[number], pointers)


@cython.final
cdef class StoredPair(KernelReader):
    """One thread's view of a pair of up to `size` rows. A run may have `n_covered` rows."""

    def __init__(self, KernelReader from_samples, ClassBlocks classes, Py_ssize_t n_covered,
                 Py_ssize_t size):
        super().__init__(False, from_samples.roundoff, 1, from_samples.poll)
        self.from_samples = from_samples
        self.classes = classes
        self.is_one_of_many = classes.has_many_pairs
        self.entry_cost = SCALAR_COST / 2
        self.stride = stride_for(padded(size))
        self.spare_class = [-1, -1]
        self.place_of = ints(self.memory, from_samples.roundoff.shape[0])
        self.rows = <double**>pointers_to(self.memory, size)
        self.pointers = pointers_to(self.memory, max(n_covered, size))
        self.sums = doubles(self.memory, self.stride)
        self.covered.first = uncleared(self.memory, n_covered * stride_for(padded(n_covered)))
        if self.is_one_of_many:
            self.joined = uncleared(self.memory, size * self.stride)

    cdef int cover(self, Py_ssize_t first, Py_ssize_t first_end, Py_ssize_t second,
                   Py_ssize_t second_end) except -1 nogil:
        cdef Py_ssize_t n_first = self.classes.starts[first_end] - self.classes.starts[first]
        cdef Py_ssize_t n_second = self.classes.starts[second_end] - self.classes.starts[second]
        self.covered_from[0] = self.classes.starts[first]
        self.covered_from[1] = self.classes.starts[second]
        self.is_square = first == second
        self.covered.stride = stride_for(padded(n_second))
        cdef const int32_t* rows = &self.classes.rows[0] + self.covered_from[0]
        cdef const int32_t* columns = &self.classes.rows[0] + self.covered_from[1]
        cdef Py_ssize_t half = n_first // 2
        if self.is_square and is_doubled(rows, n_first):  # as NuSVR's two ranges are
            compute(self.from_samples, rows, half, rows, half, self.covered, self.pointers)
            repeat_corner(self.covered, half)
            return 0
        return compute(self.from_samples, rows, n_first, columns, n_second, self.covered,
                       self.pointers)

    cdef int choose(self, Py_ssize_t i, Py_ssize_t j) except -1 nogil:
        cdef Py_ssize_t v
        cdef Py_ssize_t first = self.classes.starts[i]
        cdef Py_ssize_t second = self.classes.starts[j] if j >= 0 else first
        cdef Py_ssize_t n_second = self.classes.starts[j + 1] - second if j >= 0 else 0
        self.n_first = self.classes.starts[i + 1] - first
        self.n = self.n_first + n_second
        for v in range(self.n_first):
            self.place_of[self.classes.rows[first + v]] = <int32_t>v
        for v in range(n_second):
            self.place_of[self.classes.rows[second + v]] = <int32_t>(self.n_first + v)
        for v in range(self.n):
            self.rows[v] = NULL if self.joined else self.covered.first + v * self.covered.stride
            if not self.joined:
                pad(self.rows[v], self.n)
        self.n_joined = 0
        self.between = self.covered
        self.between.first += (first - self.covered_from[0]) * self.covered.stride
        self.between.first += second - self.covered_from[1]
        self.find_own_block(i, 0)
        if n_second:
            self.find_own_block(j, 1)
        return 0

    cdef int find_own_block(self, Py_ssize_t number, int which) except -1 nogil:
        """A class's block is in the covered one, or among the kept ones, or must be computed."""
        cdef Py_ssize_t first = self.classes.starts[number]
        cdef Py_ssize_t n = self.classes.starts[number + 1] - first
        cdef const int32_t* rows = &self.classes.rows[0] + first
        if self.is_square:
            self.own[which] = self.covered
            self.own[which].first += (first - self.covered_from[0]) * (self.covered.stride + 1)
        elif self.classes.blocks[number].first:
            self.own[which] = self.classes.blocks[number]
        else:
            if not self.spare[which].first:
                with gil:
                    self.spare[which].first = uncleared(self.memory, self.stride ** 2)
            if self.spare_class[which] != number:
                self.spare[which].stride = n
                self.spare_class[which] = number
                compute(self.from_samples, rows, n, rows, n, self.spare[which], self.pointers)
            self.own[which] = self.spare[which]
        return 0

    cdef double* row(self, Py_ssize_t place) noexcept nogil:
        if self.rows[place]:
            return self.rows[place]
        cdef double* row = self.joined + self.n_joined * self.stride
        cdef Py_ssize_t i
        cdef Py_ssize_t stride = self.between.stride
        cdef Py_ssize_t n_first = self.n_first
        cdef Py_ssize_t n_second = self.n - n_first
        cdef const double* column
        self.rows[place] = row
        self.n_joined += 1
        pad(row, self.n)
        if place < n_first:
            memcpy(row, self.own[0].first + place * self.own[0].stride, n_first * sizeof(double))
            memcpy(row + n_first, self.between.first + place * stride, n_second * sizeof(double))
        else:
            column = self.between.first + (place - n_first)
            for i in range(n_first):
                row[i] = column[i * stride]
            memcpy(row + n_first, self.own[1].first + (place - n_first) * self.own[1].stride,
                   n_second * sizeof(double))
        return row

    cdef void copy_diagonal(self, double* out) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.n_first):
            out[i] = self.own[0].first[i * (self.own[0].stride + 1)]
        for i in range(self.n - self.n_first):
            out[self.n_first + i] = self.own[1].first[i * (self.own[1].stride + 1)]

    cdef int accumulate(self, const int32_t* rows, Py_ssize_t n_rows, const int32_t* columns,
                        Py_ssize_t n_columns, const double* weights, double* out) except -1 nogil:
        """As many rows as the pair has are all of them, in order, with `out` padded."""
        cdef Py_ssize_t i
        for i in range(n_columns):
            self.pointers[i] = self.row(self.place_of[columns[i]])
        if n_rows == self.n:
            return self.combine(self.pointers, n_columns, weights, self.n, out)
        memset(self.sums, 0, padded(self.n) * sizeof(double))
        self.combine(self.pointers, n_columns, weights, self.n, self.sums)
        for i in range(n_rows):
            out[i] += self.sums[self.place_of[rows[i]]]
        return 0

    cdef int fill(self, const int32_t* rows, Py_ssize_t n_rows, const int32_t* columns,
                  Py_ssize_t n_columns, void** out) except -1 nogil:
        cdef Py_ssize_t i, j
        cdef const double* column
        cdef Py_ssize_t* places = <Py_ssize_t*>self.pointers
        for i in range(n_rows):
            places[i] = self.place_of[rows[i]]
        for j in range(n_columns):
            column = self.row(self.place_of[columns[j]])
            for i in range(n_rows):
                (<double*>out[j])[i] = column[places[i]]
        return self.spend(self.entry_cost * n_columns * n_rows)
