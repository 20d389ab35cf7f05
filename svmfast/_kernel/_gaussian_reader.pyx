"""Large products of the Gaussian kernel, whose entries are positive and fall with distance.

Two things follow, both derived in docs/proofs.md.

An entry's rounding is in proportion to the entry. So columns are summed in *runs* of one sign and
one level of rounding. A run's sum is then also its sum of absolute values, which bounds its error.

An entry beyond `reach` is less than the rounding that it is charged with anyway. So rows are
taken in *groups* that lie close together, and a group skips the columns that are far from its box.

Groups and slabs depend on the arguments alone, so the thread count changes no bit.
"""

cimport cython
from libc.math cimport INFINITY, fabs, frexp
from libc.stdint cimport int32_t
from libc.string cimport memcmp, memcpy, memset

from svmfast._kernel._formula_reader cimport FormulaReader, TileBuffers
from svmfast._kernel._reader cimport POLL_WORK
from svmfast._parallel._team cimport parallel_for
from svmfast._simd._memory cimport allocate, doubles, ints
from svmfast._simd._routines cimport CHUNK, MAX_WIDTH
from svmfast._simd._thresholds cimport list_threshold


cdef enum:
    # Measuring a column against a box costs about three entries. Larger groups have larger boxes.
    GROUP = 256
    SLAB = 4080  # whole chunks of columns, which stay in the L2 cache from strip to strip
    LEAST_IN_RUNS = 4 * CHUNK  # columns: two signs at two levels can then each fill a chunk

cdef double LEAST_GROUPS = 4  # with fewer, the boxes would cover most of the data
list_threshold("near.LEAST_GROUPS", &LEAST_GROUPS)

GROUP_SIZE = GROUP


cdef void do_groups(void* reader, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
    cdef Py_ssize_t group
    for group in range(first, end):
        (<GaussianReader>reader).do_group((<GaussianReader>reader).first_group + group, thread)


@cython.final
cdef class GaussianReader(FormulaReader):
    """A FormulaReader whose `add` is tighter and may be quicker.

    In float32, K[i, j] is off by at most itself times row_units[i] + column_units[j]. An entry
    under `floor` may be left out, if `geometry` is a _gaussian.Geometry and not None.
    """

    def __init__(self, formula, A, B, n_threads, poll, row_units, column_units, double floor,
                 geometry):
        super().__init__(formula, A, B, n_threads, poll)
        cdef list memory = self.memory
        cdef int thread
        self.floor = floor
        if self.sparse_sums is None:
            self.slab_size = SLAB
        self.slab_size = min(self.slab_size, SLAB)
        self.unit_diagonal = True
        if self.float32:
            self.row_units = row_units
            self.column_units = column_units
        self.slab.columns = ints(memory, SLAB)
        self.slab.weights = doubles(memory, SLAB)
        self.n_computed = <Py_ssize_t*>allocate(memory, self.n_threads * sizeof(Py_ssize_t))
        if geometry is None:
            return
        self.row_points = geometry.row_points
        self.column_points = geometry.column_points
        self.cells = geometry.cells
        self.n_cells = geometry.n_cells
        self.reach = geometry.reach
        self.cell_start = <Py_ssize_t*>allocate(memory, (self.n_cells + 1) * sizeof(Py_ssize_t))
        self.coordinates = doubles(memory, SLAB * self.column_points.shape[1])
        self.distances = doubles(memory, SLAB * self.n_threads)
        self.near = <SortedColumns*>allocate(memory, self.n_threads * sizeof(SortedColumns))
        for thread in range(self.n_threads):
            self.near[thread].columns = ints(memory, SLAB)
            self.near[thread].weights = doubles(memory, SLAB)

    cdef double add(self, const int32_t* rows, Py_ssize_t n_rows,
                    const int32_t* columns, Py_ssize_t n_columns, const double* weights,
                    double* out, double* errors, const int32_t* places) except? -1 nogil:
        cdef bint in_runs = self.float32 and n_columns >= LEAST_IN_RUNS
        self.skipping = self.n_cells > 0 and n_rows >= LEAST_GROUPS * GROUP
        if n_columns < CHUNK or not (self.skipping or in_runs):
            self.accumulate(rows, n_rows, columns, n_columns, weights, out)
            return self.drift(columns, n_columns, weights)
        self.rows = rows
        self.n_rows = n_rows
        self.out = out
        self.errors = errors
        self.places = places
        self.group_size = self.routines.width
        if self.skipping:
            self.group_size = GROUP
            self.sort_rows()
        self.run_groups(columns, weights, n_columns)
        if self.float32:
            return 0
        return self.drift(columns, n_columns, weights)

    cdef int run_groups(self, const int32_t* columns, const double* weights,
                        Py_ssize_t n_columns) except -1 nogil:
        """Slab by slab, in pieces that let a poll in between. Skipped entries count as work."""
        cdef Py_ssize_t slab, first, slab_size, count, thread
        cdef Py_ssize_t n_groups = (self.n_rows - 1) // self.group_size + 1
        cdef double group_work
        for slab in range((n_columns - 1) // self.slab_size + 1):
            first = slab * self.slab_size
            slab_size = min(self.slab_size, n_columns - first)
            self.load_slab(columns + first, weights + first, slab_size)
            self.begin_slab(self.slab.columns, slab_size)
            group_work = self.entry_cost * self.group_size * slab_size
            self.first_group = 0
            while self.first_group < n_groups:
                count = self.n_threads * (1 + <Py_ssize_t>(POLL_WORK / group_work))
                count = min(count, n_groups - self.first_group)
                parallel_for(do_groups, <void*>self, count, self.threads_for(group_work * count))
                self.spend(group_work * count)
                self.first_group += count
        for thread in range(self.n_threads):
            self.n_entries += self.n_computed[thread]
            self.n_computed[thread] = 0
        return 0

    cdef int sort_rows(self) except -1 nogil:
        """A counting sort by cell. Most rounds have the rows of the one before."""
        cdef Py_ssize_t i, cell
        cdef size_t n_bytes = self.n_rows * sizeof(int32_t)
        if self.n_rows == self.n_ordered and memcmp(self.rows, self.ordered_rows, n_bytes) == 0:
            return 0
        self.n_ordered = 0
        if self.n_rows > self.n_order:
            with gil:
                self.order_memory = []
                self.order = ints(self.order_memory, self.n_rows)
                self.ordered_rows = ints(self.order_memory, self.n_rows)
                self.n_order = self.n_rows
        memcpy(self.ordered_rows, self.rows, n_bytes)
        self.n_ordered = self.n_rows
        memset(self.cell_start, 0, (self.n_cells + 1) * sizeof(Py_ssize_t))
        for i in range(self.n_rows):
            self.cell_start[self.cells[self.rows[i]] + 1] += 1
        for cell in range(self.n_cells):
            self.cell_start[cell + 1] += self.cell_start[cell]
        for i in range(self.n_rows):
            cell = self.cells[self.rows[i]]
            self.order[self.cell_start[cell]] = <int32_t>i
            self.cell_start[cell] += 1
        return 0

    cdef void load_slab(self, const int32_t* columns, const double* weights,
                        Py_ssize_t n) noexcept nogil:
        """Sort the columns into runs. In float64 there is only one."""
        cdef unsigned char[SLAB] run_of
        cdef Py_ssize_t j, k, level, run, count
        cdef Py_ssize_t total = 0
        cdef Py_ssize_t* ends = self.slab.ends
        cdef int exponent = 0
        memset(ends, 0, sizeof(self.slab.ends))
        memset(self.run_units, 0, sizeof(self.run_units))
        self.slab_weight = 0
        for j in range(n):
            run = 0
            if self.float32:
                frexp(self.column_units[columns[j]], &exponent)
                level = min(max(-exponent, 0), N_LEVELS - 1)
                run = 2 * level + (weights[j] < 0)  # a branch here would be unpredictable
                self.run_units[run] = max(self.run_units[run], self.column_units[columns[j]])
            run_of[j] = <unsigned char>run
            ends[run] += 1
            self.slab_weight += fabs(weights[j])
        for run in range(N_RUNS):
            count = ends[run]
            ends[run] = total
            total += count
        for j in range(n):
            count = ends[run_of[j]]
            ends[run_of[j]] += 1
            self.slab.columns[count] = columns[j]
            self.slab.weights[count] = weights[j]
            if self.skipping:
                for k in range(self.column_points.shape[1]):
                    self.coordinates[k * SLAB + count] = self.column_points[columns[j], k]

    cdef void do_group(self, Py_ssize_t group, int thread) noexcept nogil:
        cdef Py_ssize_t first = group * self.group_size
        cdef Py_ssize_t width = self.routines.width
        cdef Py_ssize_t end = min(first + self.group_size, self.n_rows)
        cdef const SortedColumns* slab = &self.slab
        if self.skipping:
            self.find_near(first, end, thread)
            slab = &self.near[thread]
        self.n_computed[thread] += (end - first) * slab.ends[N_RUNS - 1]
        while first < end:
            self.weigh_strip(first, <int>min(width, end - first), slab, self.buffers + thread)
            first += width

    cdef void find_near(self, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
        """List the columns within reach of these rows' box."""
        cdef Py_ssize_t i, j, k, run
        cdef Py_ssize_t count = 0
        cdef Py_ssize_t n = self.slab.ends[N_RUNS - 1]
        cdef double* distances = self.distances + thread * SLAB
        cdef int32_t* columns = self.near[thread].columns
        cdef double* weights = self.near[thread].weights
        cdef const double* coordinates
        cdef double x, low, high
        cdef double reach = self.reach
        memset(distances, 0, n * sizeof(double))
        for k in range(self.column_points.shape[1]):
            low = INFINITY
            high = -INFINITY
            coordinates = self.coordinates + k * SLAB
            for i in range(first, end):
                x = self.row_points[self.rows[self.order[i]], k]
                low = min(low, x)
                high = max(high, x)
            for j in range(n):
                x = coordinates[j] - min(max(coordinates[j], low), high)
                distances[j] += x * x
        i = 0
        for run in range(N_RUNS):
            for j in range(i, self.slab.ends[run]):
                columns[count] = self.slab.columns[j]
                weights[count] = self.slab.weights[j]
                count += distances[j] <= reach  # a branch here would be unpredictable
            i = self.slab.ends[run]
            self.near[thread].ends[run] = count

    cdef void weigh_strip(self, Py_ssize_t first, int n_lanes, const SortedColumns* slab,
                          const TileBuffers* buffers) noexcept nogil:
        cdef Py_ssize_t i, run
        cdef Py_ssize_t at = 0
        cdef Py_ssize_t width = self.routines.width
        cdef int32_t[MAX_WIDTH] places, rows
        cdef double[MAX_WIDTH] terms, sums, totals, magnitudes, errors
        cdef double units
        cdef int count
        for i in range(width):  # spare lanes repeat the last row
            at = first + min(i, n_lanes - 1)
            places[i] = self.order[at] if self.skipping else <int32_t>at
            rows[i] = self.rows[places[i]]
            sums[i] = 0
            totals[i] = 0
            magnitudes[i] = 0
            errors[i] = 0
        self.pack(rows, n_lanes, terms, buffers)

        at = 0
        for run in range(N_RUNS):
            if at == slab.ends[run]:
                continue
            while at < slab.ends[run]:
                count = <int>min(CHUNK, slab.ends[run] - at)
                self.weigh_chunk(rows, terms, slab.columns + at, count, slab.weights + at, sums,
                                 buffers)
                at += count
            units = self.run_units[run]
            for i in range(width):
                totals[i] += sums[i]
                magnitudes[i] += fabs(sums[i])
                errors[i] += fabs(sums[i]) * units
                sums[i] = 0

        for i in range(n_lanes):
            self.out[places[i]] += totals[i]
        if self.float32:
            for i in range(n_lanes):
                self.errors[self.places[places[i]]] += (
                    errors[i] + magnitudes[i] * self.row_units[rows[i]]
                    + self.floor * self.slab_weight)
