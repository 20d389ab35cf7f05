"""Large products of the Gaussian kernel, whose entries are positive and fall with distance.

Two things follow, both derived in docs/theory.md.

An entry's rounding is in proportion to the entry. So sources are summed in *runs* of one sign and
one level of rounding. A run's sum is then also its sum of absolute values, which bounds its error.

An entry beyond `reach` is less than the rounding that it is charged with anyway. So targets are
taken in *groups* that lie close together, and a group skips the sources that are far from its box.

Groups and slabs depend on the arguments alone, so the thread count changes no bit.
"""

cimport cython
from libc.math cimport INFINITY, fabs, frexp
from libc.stdint cimport int32_t
from libc.string cimport memset

from svmfast._simd._memory cimport allocate, doubles, ints
from svmfast._parallel._team cimport parallel_for
from svmfast._simd._thresholds cimport list_threshold
from svmfast._kernel._reader cimport POLL_WORK
from svmfast._kernel._kernel_matrix cimport KernelMatrix, Scratch
from svmfast._simd._routines cimport CHUNK, MAX_WIDTH


cdef enum:
    # Measuring a source against a box costs about three entries. Larger groups have larger boxes.
    GROUP = 256
    SLAB = 4080  # whole chunks of sources, which stay in the L2 cache from strip to strip
    LEAST_IN_RUNS = 4 * CHUNK  # sources: two signs at two levels can then each fill a chunk

cdef double LEAST_GROUPS = 4  # with fewer, the boxes would cover most of the data
list_threshold("near.LEAST_GROUPS", &LEAST_GROUPS)

GROUP_SIZE = GROUP


cdef void do_groups(void* matrix, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
    cdef Py_ssize_t group
    for group in range(first, end):
        (<NearMatrix>matrix).do_group((<NearMatrix>matrix).first_group + group, thread)


@cython.final
cdef class NearMatrix(KernelMatrix):
    """A KernelMatrix whose `add` is tighter and may be quicker.

    In float32, entry (i, j) is off by at most itself times units[0][i] + units[1][j]. An entry
    under `floor` may be left out. `space` is None, or a _gaussian.Space.
    """

    def __init__(self, kernel, scale, by_distances, targets, sources, n_threads, poll, units,
                 double floor, space):
        super().__init__(kernel, scale, by_distances, targets, sources, n_threads, poll)
        cdef list m = self.memory
        cdef int thread
        self.floor = floor
        self.unit_diagonal = True
        if self.float32:
            self.target_units, self.source_units = units
        self.slab.rows = ints(m, SLAB)
        self.slab.weights = doubles(m, SLAB)
        self.n_computed = <Py_ssize_t*>allocate(m, self.n_threads * sizeof(Py_ssize_t))
        if space is not None:
            self.target_points, self.source_points, self.cells, self.n_cells, self.reach = space
            self.cell_start = <Py_ssize_t*>allocate(m, (self.n_cells + 1) * sizeof(Py_ssize_t))
            self.columns = doubles(m, SLAB * self.source_points.shape[1])
            self.distances = doubles(m, SLAB * self.n_threads)
            self.near = <Sources*>allocate(m, self.n_threads * sizeof(Sources))
            for thread in range(self.n_threads):
                self.near[thread].rows, self.near[thread].weights = ints(m, SLAB), doubles(m, SLAB)

    cdef double add(self, const int32_t* targets, Py_ssize_t n_targets,
                    const int32_t* sources, Py_ssize_t n_sources, const double* weights,
                    double* out, double* errors, const int32_t* places) except? -1 nogil:
        self.skipping = self.n_cells > 0 and n_targets >= LEAST_GROUPS * GROUP
        if n_sources < CHUNK or not (self.skipping or self.float32 and n_sources >= LEAST_IN_RUNS):
            self.accumulate(targets, n_targets, sources, n_sources, weights, out)
        else:
            self.targets = targets
            self.n_targets = n_targets
            self.out = out
            self.errors = errors
            self.places = places
            self.group_size = GROUP if self.skipping else self.routines.width
            if self.skipping:
                self.sort_targets()
            sweep(self, sources, weights, n_sources)
            if self.float32:
                return 0
        return self.drift(sources, n_sources, weights)

    cdef int sort_targets(self) except -1 nogil:
        cdef Py_ssize_t i, cell
        if self.n_targets > self.n_order:
            with gil:
                self.order_memory = []
                self.order = ints(self.order_memory, self.n_targets)
                self.n_order = self.n_targets
        memset(self.cell_start, 0, (self.n_cells + 1) * sizeof(Py_ssize_t))
        for i in range(self.n_targets):
            self.cell_start[self.cells[self.targets[i]] + 1] += 1
        for cell in range(self.n_cells):
            self.cell_start[cell + 1] += self.cell_start[cell]
        for i in range(self.n_targets):
            cell = self.cells[self.targets[i]]
            self.order[self.cell_start[cell]] = <int32_t>i
            self.cell_start[cell] += 1
        return 0

    cdef void load_slab(self, const int32_t* sources, const double* weights,
                        Py_ssize_t n) noexcept nogil:
        """Sort the sources into runs. In float64 there is only one."""
        cdef unsigned char[SLAB] run_of
        cdef Py_ssize_t j, k, run, count
        cdef Py_ssize_t total = 0
        cdef Py_ssize_t* ends = self.slab.ends
        cdef int exponent = 0
        memset(ends, 0, sizeof(self.slab.ends))
        memset(self.run_units, 0, sizeof(self.run_units))
        self.slab_weight = 0
        for j in range(n):
            run = 0
            if self.float32:
                frexp(self.source_units[sources[j]], &exponent)
                run = 2 * min(max(-exponent, 0), N_LEVELS - 1) + (weights[j] < 0)
                self.run_units[run] = max(self.run_units[run], self.source_units[sources[j]])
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
            self.slab.rows[count] = sources[j]
            self.slab.weights[count] = weights[j]
            for k in range(self.source_points.shape[1] if self.skipping else 0):
                self.columns[k * SLAB + count] = self.source_points[sources[j], k]

    cdef void do_group(self, Py_ssize_t group, int thread) noexcept nogil:
        cdef Py_ssize_t first = group * self.group_size
        cdef Py_ssize_t width = self.routines.width
        cdef Py_ssize_t end = min(first + self.group_size, self.n_targets)
        cdef const Sources* sources = &self.slab
        if self.skipping:
            self.find_near(first, end, thread)
            sources = &self.near[thread]
        self.n_computed[thread] += (end - first) * sources.ends[N_RUNS - 1]
        while first < end:
            self.weigh_strip(first, <int>min(width, end - first), sources, self.scratch + thread)
            first += width

    cdef void find_near(self, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
        """List the sources within reach of these targets' box."""
        cdef Py_ssize_t i, j, k, run
        cdef Py_ssize_t count = 0
        cdef Py_ssize_t n = self.slab.ends[N_RUNS - 1]
        cdef double* distances = self.distances + thread * SLAB
        cdef int32_t* rows = self.near[thread].rows
        cdef double* weights = self.near[thread].weights
        cdef const double* column
        cdef double x, low, high
        cdef double reach = self.reach
        memset(distances, 0, n * sizeof(double))
        for k in range(self.source_points.shape[1]):
            low = INFINITY
            high = -INFINITY
            column = self.columns + k * SLAB
            for i in range(first, end):
                x = self.target_points[self.targets[self.order[i]], k]
                low = min(low, x)
                high = max(high, x)
            for j in range(n):
                x = column[j] - min(max(column[j], low), high)
                distances[j] += x * x
        i = 0
        for run in range(N_RUNS):
            for j in range(i, self.slab.ends[run]):
                rows[count] = self.slab.rows[j]
                weights[count] = self.slab.weights[j]
                count += distances[j] <= reach
            i = self.slab.ends[run]
            self.near[thread].ends[run] = count

    cdef void weigh_strip(self, Py_ssize_t first, int lanes, const Sources* sources,
                          const Scratch* scratch) noexcept nogil:
        cdef Py_ssize_t i, run
        cdef Py_ssize_t at = 0
        cdef Py_ssize_t n_used = 0
        cdef Py_ssize_t width = self.routines.width
        cdef int32_t[MAX_WIDTH] places, targets
        cdef double[MAX_WIDTH] terms, sums, totals, masses, errors
        cdef double units
        cdef int count
        for i in range(width):  # spare lanes repeat the last target
            at = first + min(i, lanes - 1)
            places[i] = self.order[at] if self.skipping else <int32_t>at
            targets[i] = self.targets[places[i]]
            sums[i] = totals[i] = masses[i] = errors[i] = 0
        n_used = self.pack(targets, lanes, terms, scratch)

        at = 0
        for run in range(N_RUNS):
            if at == sources.ends[run]:
                continue
            while at < sources.ends[run]:
                count = <int>min(CHUNK, sources.ends[run] - at)
                self.raw_tile(targets, sources.rows + at, count, scratch)
                self.routines.finish_and_weigh(
                    &self.formula, scratch.tile, count, self.source_matrix.terms,
                    sources.rows + at, terms, sources.weights + at, sums)
                at += count
            units = self.run_units[run]
            for i in range(width):
                totals[i] += sums[i]
                masses[i] += fabs(sums[i])
                errors[i] += fabs(sums[i]) * units
                sums[i] = 0

        for i in range(lanes):
            self.out[places[i]] += totals[i]
        for i in range(lanes if self.float32 else 0):
            self.errors[self.places[places[i]]] += (
                errors[i] + masses[i] * self.target_units[targets[i]]
                + self.floor * self.slab_weight)
        for i in range(n_used):
            scratch.slot_of[scratch.used[i]] = 0


cdef int sweep(NearMatrix m, const int32_t* sources, const double* weights,
               Py_ssize_t n_sources) except -1 nogil:
    """Slab by slab, in pieces that let a poll in between. Skipped entries count as work."""
    cdef Py_ssize_t i, depth, count
    cdef Py_ssize_t n_groups = (m.n_targets - 1) // m.group_size + 1
    cdef double work
    for i in range((n_sources - 1) // SLAB + 1):
        depth = min(SLAB, n_sources - i * SLAB)
        m.load_slab(sources + i * SLAB, weights + i * SLAB, depth)
        m.first_group = 0
        work = m.entry_cost * m.group_size * depth
        while m.first_group < n_groups:
            count = min(m.n_threads * (1 + <Py_ssize_t>(POLL_WORK / work)),
                        n_groups - m.first_group)
            parallel_for(do_groups, <void*>m, count, m.threads_for(work * count))
            m.spend(work * count)
            m.first_group += count
    for i in range(m.n_threads):
        m.n_entries += m.n_computed[i]
        m.n_computed[i] = 0
    return 0
