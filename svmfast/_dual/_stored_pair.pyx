"""K for small problems, held in float64, with each entry computed once for the whole fit.

The rows are in sides, such as classes, and a problem is a pair of sides. Its matrix has a block
for each side, which all pairs share, and a block between the two, which no other pair needs. That
one is computed for several small sides at once, and dropped when their pairs are solved. So
little is held, and it stays in the CPU's caches.

SMO reads only the rows of variables that move, so a row is joined from its blocks on first use.
"""

cimport cython
from libc.stdint cimport int32_t
from libc.string cimport memcmp, memcpy, memset

from svmfast._simd._memory cimport CACHE_LINE, Workspace, allocate, pointers_to
from svmfast._kernel._reader cimport SCALAR_COST, KernelReader
from svmfast._simd._routines cimport padded


cdef inline Py_ssize_t stride_for(Py_ssize_t n) noexcept nogil:
    """An odd number of cache lines, so that a column does not crowd a few sets of the cache."""
    return ((n + 7) // 8 | 1) * 8


cdef int compute(KernelReader tiles, const int32_t* first, Py_ssize_t n_first, const int32_t* second,
                 Py_ssize_t n_second, Table table, void** pointers) except -1 nogil:
    cdef Py_ssize_t i
    for i in range(n_first):
        pointers[i] = table.first + i * table.stride
    if first == second and n_first == n_second:
        return tiles.fill_square(first, n_first, pointers)
    return tiles.fill(second, n_second, first, n_first, pointers)


cdef inline bint is_doubled(const int32_t* rows, Py_ssize_t n) noexcept nogil:
    return n % 2 == 0 and memcmp(rows, rows + n // 2, n // 2 * sizeof(int32_t)) == 0


cdef void repeat_corner(Table table, Py_ssize_t n) noexcept nogil:
    """Copy the first n x n entries to the other three quarters of a square."""
    cdef Py_ssize_t i
    cdef double* row
    for i in range(n):
        row = table.first + i * table.stride
        memcpy(row + n, row, n * sizeof(double))
        memcpy(row + n * table.stride, row, 2 * n * sizeof(double))


@cython.final
cdef class SideBlocks:
    """K within each of the sides in `kept`. Side s is rows[starts[s]:starts[s + 1]]."""

    def __init__(self, KernelReader tiles, rows, starts, const Py_ssize_t[::1] kept):
        self.rows = rows
        self.starts = starts
        self.memory = []
        self.tables = <Table*>allocate(self.memory, len(starts) * sizeof(Table))
        if not kept.shape[0]:
            return
        cdef Py_ssize_t i, n
        cdef Py_ssize_t total = 0
        cdef Py_ssize_t largest = 0
        for i in range(kept.shape[0]):
            n = self.starts[kept[i] + 1] - self.starts[kept[i]]
            total = total + n * n
            largest = max(largest, n)
        cdef Workspace workspace = Workspace()
        self.memory.append(workspace)
        workspace.reserve(total * sizeof(double) + kept.shape[0] * CACHE_LINE, 0)
        cdef void** pointers = pointers_to(self.memory, largest)
        cdef const int32_t* side
        with nogil:
            for i in range(kept.shape[0]):
                side = &self.rows[0] + self.starts[kept[i]]
                n = self.starts[kept[i] + 1] - self.starts[kept[i]]
                self.tables[kept[i]] = Table(<double*>workspace.take(n * n * sizeof(double)), n)
                compute(tiles, side, n, side, n, self.tables[kept[i]], pointers)


@cython.final
cdef class HeldPair(KernelReader):
    """One thread's view of a pair of up to `size` rows. A range may have `n_covered` rows."""

    def __init__(self, KernelReader tiles, SideBlocks sides, Py_ssize_t n_covered, Py_ssize_t size):
        super().__init__(False, tiles.roundoff, 1, tiles.poll)
        self.tiles = tiles
        self.sides = sides
        self.entry_cost = SCALAR_COST / 2
        self.stride = stride_for(padded(size))
        self.spare_side = [-1, -1]
        cdef Py_ssize_t most = max(n_covered, size)
        self.place_of = <int32_t*>allocate(self.memory, tiles.roundoff.shape[0] * sizeof(int32_t))
        self.rows = <double**>pointers_to(self.memory, most)
        self.pointers = pointers_to(self.memory, most)
        self.sums = <double*>allocate(self.memory, self.stride * sizeof(double))
        self.covered.first = <double*>allocate(
            self.memory, n_covered * stride_for(padded(n_covered)) * sizeof(double))
        if sides.starts.shape[0] > 3:  # else the one problem is the covered block as it stands
            self.joined = <double*>allocate(self.memory, size * self.stride * sizeof(double))

    cdef int cover(self, Py_ssize_t first, Py_ssize_t first_end, Py_ssize_t second,
                   Py_ssize_t second_end) except -1 nogil:
        cdef Py_ssize_t n_first = self.sides.starts[first_end] - self.sides.starts[first]
        cdef Py_ssize_t n_second = self.sides.starts[second_end] - self.sides.starts[second]
        self.corner[0] = self.sides.starts[first]
        self.corner[1] = self.sides.starts[second]
        self.square = first == second
        self.covered.stride = stride_for(padded(n_second))
        cdef const int32_t* rows = &self.sides.rows[0] + self.corner[0]
        if self.square and is_doubled(rows, n_first):  # as NuSVR's two sides are
            compute(self.tiles, rows, n_first // 2, rows, n_first // 2, self.covered, self.pointers)
            repeat_corner(self.covered, n_first // 2)
            return 0
        return compute(self.tiles, rows, n_first, &self.sides.rows[0] + self.corner[1], n_second,
                       self.covered, self.pointers)

    cdef int choose(self, Py_ssize_t i, Py_ssize_t j) except -1 nogil:
        cdef Py_ssize_t v
        cdef Py_ssize_t first = self.sides.starts[i]
        cdef Py_ssize_t second = self.sides.starts[j]
        self.n = self.n_first = self.sides.starts[i + 1] - first
        if j + 1 < self.sides.starts.shape[0]:
            self.n += self.sides.starts[j + 1] - second
        for v in range(self.n):
            self.place_of[self.sides.rows[v + (first if v < self.n_first
                                               else second - self.n_first)]] = <int32_t>v
            self.rows[v] = NULL if self.joined else self.covered.first + v * self.covered.stride
        self.n_joined = 0
        self.between = self.covered
        self.between.first += (first - self.corner[0]) * self.covered.stride + (
            second - self.corner[1])
        self.own_block(i, 0)
        return self.own_block(j, 1) if self.n > self.n_first else 0

    cdef int own_block(self, Py_ssize_t side, int which) except -1 nogil:
        """Find a side's block: in the covered one, among the kept ones, or by computing it."""
        cdef Py_ssize_t first = self.sides.starts[side]
        cdef Py_ssize_t n = self.sides.starts[side + 1] - first
        cdef const int32_t* rows = &self.sides.rows[0] + first
        if self.square:
            self.own[which] = self.covered
            self.own[which].first += (first - self.corner[0]) * (self.covered.stride + 1)
        elif self.sides.tables[side].first:
            self.own[which] = self.sides.tables[side]
        else:
            if not self.spare[which].first:
                with gil:
                    self.spare[which].first = <double*>allocate(
                        self.memory, self.stride ** 2 * sizeof(double))
            if self.spare_side[which] != side:
                self.spare[which].stride, self.spare_side[which] = n, side
                compute(self.tiles, rows, n, rows, n, self.spare[which], self.pointers)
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
        self.n_joined = self.n_joined + 1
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

    cdef int accumulate(self, const int32_t* targets, Py_ssize_t n_targets,
                        const int32_t* sources, Py_ssize_t n_sources,
                        const double* weights, double* out) except -1 nogil:
        """As many targets as the pair has rows are all of them, in order, with `out` padded."""
        cdef Py_ssize_t i
        for i in range(n_sources):
            self.pointers[i] = self.row(self.place_of[sources[i]])
        if n_targets == self.n:
            return self.combine(self.pointers, n_sources, weights, self.n, out)
        memset(self.sums, 0, padded(self.n) * sizeof(double))
        self.combine(self.pointers, n_sources, weights, self.n, self.sums)
        for i in range(n_targets):
            out[i] += self.sums[self.place_of[targets[i]]]
        return 0

    cdef int fill(self, const int32_t* targets, Py_ssize_t n_targets,
                  const int32_t* sources, Py_ssize_t n_sources, void** rows) except -1 nogil:
        cdef Py_ssize_t s, t
        cdef const double* row
        cdef Py_ssize_t* places = <Py_ssize_t*>self.pointers
        for t in range(n_targets):
            places[t] = self.place_of[targets[t]]
        for s in range(n_sources):
            row = self.row(self.place_of[sources[s]])
            for t in range(n_targets):
                (<double*>rows[s])[t] = row[places[t]]
        return self.spend(self.entry_cost * n_sources * n_targets)
