"""Rows and products of the kernel matrix, tile by tile, in threads.

Every job is a sweep. The targets are cut into strips one tile wide, and the strips are
shared among the threads. A thread packs its strip into a panel, then walks down the
sources a chunk at a time: sums over features, the kernel's formula, and a store or a weighted
sum. A target's sum stays on one thread and runs in source order, so the thread count never
changes a bit.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from svmfast._simd._memory cimport allocate, doubles, ints
from svmfast._parallel._team cimport parallel_for
from svmfast._simd._thresholds cimport list_threshold
from svmfast._kernel._reader cimport POLL_WORK, SCALAR_COST, KernelReader
from svmfast._simd._routines cimport (
    CHUNK, FEATURE_RUN, MAX_WIDTH, Routines, Matrix, formula_of, item_size, padded, read, write,
)

import numpy as np

SUM_LENGTH = CHUNK
DOT_LENGTH = FEATURE_RUN

# Each strip reads a slab of sources, so a slab should stay in the last-level cache.
cdef double SLAB_BYTES = 4e6
list_threshold("tiles.SLAB_BYTES", &SLAB_BYTES)
# From this cost of an entry up, computing half a symmetric block and copying the rest is quicker.
cdef double MIRROR_COST = 96
list_threshold("tiles.MIRROR_COST", &MIRROR_COST)


cdef const void* address(array) except? NULL:
    if array is None or not array.size:
        return NULL
    cdef const unsigned char[::1] view = array.view(np.uint8)
    return &view[0]


@cython.final
cdef class Operand:
    """Samples made ready for tiles, in the precision of `values`.

    `values` stand for those of `samples`. `terms` have their type, and `roundoff` is float64.
    """

    cdef Matrix matrix
    cdef tuple arrays
    cdef readonly bint float32
    cdef Py_ssize_t n_rows, panel_rows
    cdef double row_length
    cdef bint binary
    cdef readonly object terms, roundoff

    def __init__(self, values, samples, terms, roundoff):
        columns = samples.columns
        starts = samples.starts
        n_features = samples.width
        self.float32 = values.dtype == np.float32
        self.n_rows = len(starts) - 1
        self.row_length = len(values) / <double>max(self.n_rows, 1)
        self.panel_rows = n_features
        self.terms = terms
        self.roundoff = roundoff
        self.binary = samples.is_binary()
        if columns is not None:
            longest = np.diff(starts).max(initial=0)
            self.panel_rows = min(n_features, len(values), MAX_WIDTH * longest)
            if not len(columns):  # the leaves tell sparse from dense by this address
                columns = np.zeros(1, np.int32)
        self.arrays = (values, columns, starts, terms)
        self.matrix.values = address(values)
        self.matrix.columns = <const int32_t*>address(columns)
        self.matrix.starts = <const int64_t*>address(starts)
        self.matrix.terms = address(terms)
        self.matrix.n_features = n_features


@cython.final
cdef class Mixture:
    """A Model's nonzero coefficients, in the order that a sweep reads them.

    A *segment* holds those that a run of sources, in one chunk and one class, gives to one output.
    """

    cdef Segments segments
    cdef list memory
    cdef Py_ssize_t n_outputs

    def __init__(self, const double[:, :] coef, n_support):
        cdef Py_ssize_t n_rows = coef.shape[0]
        cdef Py_ssize_t n = coef.shape[1]
        cdef Py_ssize_t n_chunks = n // CHUNK + 1
        cdef bint paired = n_support is not None
        cdef const Py_ssize_t[::1] ends = np.cumsum(n_support if paired else [n], dtype=np.intp)
        cdef Py_ssize_t size = np.count_nonzero(coef.base) + 1
        cdef Py_ssize_t most = min(size, n_rows * (n_chunks + ends.shape[0])) + 1
        self.memory = []
        self.n_outputs = n_rows * (n_rows + 1) // 2 if paired else n_rows
        cdef int64_t* first_segment = <int64_t*>allocate(self.memory, 8 * (n_chunks + 1))
        cdef int64_t* first_entry = <int64_t*>allocate(self.memory, 8 * most)
        cdef int32_t* output = ints(self.memory, most)
        cdef int32_t* pick = ints(self.memory, size)
        cdef double* weight = doubles(self.memory, size)
        self.segments = Segments(first_segment, first_entry, output, pick, weight)

        cdef Py_ssize_t row, v, i, j, end
        cdef Py_ssize_t first = 0
        cdef Py_ssize_t c = 0
        cdef Py_ssize_t count = 0
        cdef Py_ssize_t entry = 0
        while first < n:
            while ends[c] <= first:
                c += 1
            end = min(ends[c], (first // CHUNK + 1) * CHUNK)
            for row in range(n_rows):
                for v in range(first, end):
                    pick[entry] = <int32_t>(v % CHUNK)
                    weight[entry] = coef[row, v]
                    entry += coef[row, v] != 0
                if entry > first_entry[count]:
                    i = min(c, row)
                    j = row + 1 if c <= row else c
                    output[count] = <int32_t>(i * (2 * n_rows - i + 1) // 2 + j - i - 1 if paired
                                              else row)
                    count += 1
                    first_entry[count] = entry
            first_segment[first // CHUNK + 1] = count
            first = end


cdef inline void add_row(
    const Matrix* matrix, Py_ssize_t i, double weight, double* w
) noexcept nogil:
    cdef const double* row = <const double*>matrix.values + matrix.starts[i]
    cdef Py_ssize_t k
    if matrix.columns:
        for k in range(matrix.starts[i + 1] - matrix.starts[i]):
            w[matrix.columns[matrix.starts[i] + k]] += weight * row[k]
    else:
        for k in range(matrix.n_features):
            w[k] += weight * row[k]


cdef inline double dot_row(const Matrix* matrix, Py_ssize_t i, const double* w) noexcept nogil:
    cdef const double* row = <const double*>matrix.values + matrix.starts[i]
    cdef Py_ssize_t k, lane
    cdef Py_ssize_t n = matrix.starts[i + 1] - matrix.starts[i]
    cdef double[4] strand = [0, 0, 0, 0]
    if matrix.columns:
        for k in range(n):
            strand[0] += row[k] * w[matrix.columns[matrix.starts[i] + k]]
    else:
        for k in range(n // 4):
            for lane in range(4):
                strand[lane] += row[4 * k + lane] * w[4 * k + lane]
        for k in range(n - n % 4, n):
            strand[0] += row[k] * w[k]
    return (strand[0] + strand[1]) + (strand[2] + strand[3])


cdef void do_strips(void* matrix, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
    cdef Py_ssize_t tile
    cdef Py_ssize_t width = (<KernelMatrix>matrix).routines.width
    for tile in range(first, end):
        (<KernelMatrix>matrix).strip(((<KernelMatrix>matrix).first_tile + tile) * width,
                                     (<KernelMatrix>matrix).scratch + thread)


cdef void mirror(cython.floating** rows, Py_ssize_t n) noexcept nogil:
    """Copy the lower triangle to the upper, in squares of a cache line's side."""
    cdef Py_ssize_t band, i, j
    for band in range((n + 7) // 8):
        for j in range(8 * band + 1, n):
            for i in range(8 * band, min(8 * band + 8, j)):
                rows[i][j] = rows[j][i]


cdef void dot_rows(void* matrix, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
    cdef const Job* job = (<KernelMatrix>matrix).job
    cdef Py_ssize_t i
    for i in range(first, end):
        job.out[i] += dot_row(&(<KernelMatrix>matrix).target_matrix, job.targets[i],
                              (<KernelMatrix>matrix).w)


cdef class KernelMatrix(KernelReader):
    """K between `targets` and `sources`, two Operands of one precision and storage.

    Python code reads K through _kernel_blocks.
    """

    def __init__(self, kernel, double scale, bint by_distances, Operand targets, Operand sources,
                 int n_threads, poll):
        super().__init__(targets.float32, targets.roundoff, n_threads, poll)
        self.keeps_w = kernel.kind.linear
        self.source_roundoff = sources.roundoff
        self.by_distances = by_distances
        self.by_counts = targets.binary and sources.binary and not by_distances
        self.target_matrix = targets.matrix
        self.source_matrix = sources.matrix
        self.formula = formula_of(kernel, scale, by_distances)
        self.n_threads = max(1, min(n_threads, padded(targets.n_rows) // self.routines.width))
        self.memory += targets, sources

        cdef bint sparse = sources.matrix.columns != NULL
        cdef double per_feature = kernel.kind.cost
        if sparse:
            per_feature += SCALAR_COST - 1 if self.by_distances else 1
        self.entry_cost = SCALAR_COST / 2 + per_feature * sources.row_length  # formula, dot
        self.entry_cost *= 1 if self.float32 else 2

        cdef Py_ssize_t i
        cdef Py_ssize_t n_features = targets.matrix.n_features
        cdef Py_ssize_t line = self.routines.width * item_size(self.float32)
        cdef Py_ssize_t slots = targets.panel_rows + 1
        self.scratch = <Scratch*>allocate(self.memory, self.n_threads * sizeof(Scratch))
        for i in range(self.n_threads):
            self.scratch[i].tile = allocate(self.memory, CHUNK * line)
            self.scratch[i].panel = allocate(self.memory, slots * line)
            if sparse:
                self.scratch[i].used = <int32_t*>allocate(self.memory, 4 * slots)
                self.scratch[i].slot_of = <int32_t*>allocate(self.memory, 4 * n_features)
        if self.keeps_w:
            self.w = <double*>allocate(self.memory, n_features * sizeof(double))

    def entries(self, const int32_t[::1] targets, const int32_t[::1] sources):
        """The entries as an array, sources x targets."""
        cdef Py_ssize_t i
        cdef Py_ssize_t n_targets = targets.shape[0]
        cdef Py_ssize_t n_sources = sources.shape[0]
        result = np.empty((n_sources, n_targets), np.float32 if self.float32 else np.float64)
        if not result.size:
            return result
        cdef list owner = []
        cdef void** rows = <void**>allocate(owner, n_sources * sizeof(void*))
        cdef char* first = <char*>address(result.reshape(-1))
        with nogil:
            for i in range(n_sources):
                rows[i] = first + i * n_targets * item_size(self.float32)
            self.fill(&targets[0], n_targets, &sources[0], n_sources, rows)
        return result

    def product(self, const int32_t[::1] targets, const int32_t[::1] sources,
                const double[::1] weights):
        """K[targets][:, sources] @ weights."""
        result = np.zeros(targets.shape[0])
        cdef double[::1] out = result
        if targets.shape[0] and sources.shape[0]:
            with nogil:
                self.accumulate(&targets[0], targets.shape[0], &sources[0], sources.shape[0],
                                &weights[0], &out[0])
        return result

    def products(self, const int32_t[::1] targets, const int32_t[::1] sources,
                 Mixture weights):
        """weights @ K[targets][:, sources].T. Each entry of K is computed once."""
        result = np.zeros((weights.n_outputs, targets.shape[0]))
        cdef double[:, ::1] out = result
        cdef Job job
        if targets.shape[0] and sources.shape[0]:
            job = Job(&targets[0], &sources[0], targets.shape[0], sources.shape[0],
                      NULL, NULL, &weights.segments, &out[0, 0], False)
            with nogil:
                self.sweep(&job)
        return result

    cdef int accumulate(self, const int32_t* targets, Py_ssize_t n_targets,
                        const int32_t* sources, Py_ssize_t n_sources,
                        const double* weights, double* out) except -1 nogil:
        cdef Job job = Job(targets, sources, n_targets, n_sources, weights, NULL, NULL, out, False)
        if self.keeps_w and n_sources:
            self.job = &job
            self.through_w()
            return self.spend((n_targets + n_sources) * self.entry_cost * SCALAR_COST / 4.0)
        return self.sweep(&job)

    cdef int fill(self, const int32_t* targets, Py_ssize_t n_targets,
                  const int32_t* sources, Py_ssize_t n_sources, void** rows) except -1 nogil:
        cdef Job job = Job(targets, sources, n_targets, n_sources, NULL, rows, NULL, NULL, False)
        return self.sweep(&job)

    cdef int fill_square(self, const int32_t* samples, Py_ssize_t n, void** rows) except -1 nogil:
        cdef bint triangle = self.entry_cost >= MIRROR_COST and n > CHUNK
        cdef Job job = Job(samples, samples, n, n, NULL, rows, NULL, NULL, triangle)
        self.sweep(&job)
        if triangle and self.float32:
            mirror(<float**>rows, n)
        elif triangle:
            mirror(<double**>rows, n)
        return 0

    cdef int sweep(self, const Job* job) except -1 nogil:
        """Cut a job into slabs that stay in cache, and that let a poll in between."""
        cdef Py_ssize_t width = self.routines.width
        cdef Py_ssize_t n_tiles = (job.n_targets + width - 1) // width
        cdef double source_bytes = self.entry_cost * sizeof(float)
        cdef Py_ssize_t depth = CHUNK * (1 + <Py_ssize_t>(SLAB_BYTES / source_bytes / CHUNK))
        cdef Py_ssize_t count
        cdef double strip_work
        self.job = job
        self.end_source = 0
        while self.end_source < job.n_sources:
            self.first_source = self.end_source
            self.first_tile = 0
            self.end_source = min(self.first_source + depth, job.n_sources)
            strip_work = self.entry_cost * width * (self.end_source - self.first_source)
            while self.first_tile < n_tiles:
                count = self.n_threads * (1 + <Py_ssize_t>(POLL_WORK / strip_work))
                count = min(count, n_tiles - self.first_tile)
                parallel_for(do_strips, <void*>self, count,
                      self.threads_for((strip_work + self.entry_cost * width * CHUNK) * count))
                self.spend(strip_work * count)
                self.first_tile += count
        self.n_entries += job.n_targets * job.n_sources
        return 0

    cdef void strip(self, Py_ssize_t column, const Scratch* scratch) noexcept nogil:
        """Do the job for one tile's width of targets, and the present slab of sources."""
        cdef const Job* job = self.job
        cdef Py_ssize_t first = max(self.first_source, column * job.triangle)
        cdef Py_ssize_t end = self.end_source
        cdef const Routines* routines = self.routines
        cdef const Segments* mixture = job.mixture
        cdef const void* source_terms = self.source_matrix.terms
        cdef int count
        cdef int lanes = <int>min(routines.width, job.n_targets - column)
        cdef bint whole = lanes == routines.width
        cdef Py_ssize_t i, chunk, at, segment, entry
        cdef Py_ssize_t size = item_size(self.float32)
        cdef Py_ssize_t n_used = 0
        cdef int32_t[MAX_WIDTH] targets
        cdef double[MAX_WIDTH] terms
        cdef double[MAX_WIDTH] sums
        cdef void* tile_rows[CHUNK]
        cdef const int32_t* sources
        cdef double* out

        if first >= end:
            return
        for i in range(routines.width):  # spare lanes repeat the last target
            targets[i] = job.targets[column + min(i, lanes - 1)]
            sums[i] = job.out[column + i] if job.weights and i < lanes else 0
        for i in range(CHUNK):
            tile_rows[i] = <char*>scratch.tile + i * routines.width * size
        n_used = self.pack(targets, lanes, terms, scratch)

        for chunk in range(first // CHUNK, (end + CHUNK - 1) // CHUNK):
            at = chunk * CHUNK
            sources = job.sources + at
            count = <int>min(CHUNK, end - at)
            self.raw_tile(targets, sources, count, scratch)
            if job.weights:
                routines.finish_and_weigh(&self.formula, scratch.tile, count, source_terms,
                                        sources, terms, job.weights + at, sums)
            elif job.rows and whole:
                routines.finish(&self.formula, scratch.tile, count, source_terms, sources,
                              terms, job.rows + at, column)
            else:
                routines.finish(&self.formula, scratch.tile, count, source_terms, sources,
                              terms, tile_rows, 0)
                for i in range(count if job.rows else 0):
                    memcpy(<char*>job.rows[at + i] + column * size, tile_rows[i], lanes * size)
            if mixture:
                for segment in range(mixture.first_segment[chunk],
                                     mixture.first_segment[chunk + 1]):
                    entry = mixture.first_entry[segment]
                    out = job.out + mixture.output[segment] * job.n_targets + column
                    routines.weigh(tile_rows, mixture.pick + entry,
                                 <int>(mixture.first_entry[segment + 1] - entry), 0,
                                 mixture.weight + entry, out if whole else sums)
                    for i in range(0 if whole else lanes):
                        out[i] += sums[i]
                        sums[i] = 0

        if job.weights:
            memcpy(job.out + column, sums, lanes * sizeof(double))
        for i in range(n_used):
            scratch.slot_of[scratch.used[i]] = 0

    cdef Py_ssize_t pack(self, const int32_t* targets, int lanes, double* terms,
                         const Scratch* scratch) noexcept nogil:
        """Make a strip's panel and terms. Returns how many slots the caller must clear."""
        cdef Py_ssize_t i
        for i in range(self.routines.width):
            write(terms, i, read(self.target_matrix.terms, targets[i], self.float32), self.float32)
        if self.target_matrix.columns:
            return self.routines.pack_sparse(&self.target_matrix, targets, lanes, scratch.panel,
                                           scratch.slot_of, scratch.used, self.by_counts)
        self.routines.pack_dense(&self.target_matrix, targets, scratch.panel)
        return 0

    cdef void raw_tile(self, const int32_t* targets, const int32_t* sources, int count,
                       const Scratch* scratch) noexcept nogil:
        """The sums over features: the one place where storage matters."""
        cdef const Matrix* matrix = &self.source_matrix
        if not matrix.columns:
            self.routines.dense_sums(self.formula.sum, matrix, sources, count, scratch.panel,
                                   scratch.tile)
        elif self.by_distances:
            self.routines.sparse_distances(self.formula.sum, matrix, sources, count,
                                         &self.target_matrix, targets, scratch.tile)
        elif self.by_counts:
            self.routines.sparse_counts(self.formula.sum, matrix, sources, count, scratch.panel,
                                      scratch.slot_of, scratch.tile)
        else:
            self.routines.sparse_sums(self.formula.sum, matrix, sources, count, scratch.panel,
                                    scratch.slot_of, scratch.tile)

    cdef void through_w(self) noexcept nogil:
        """The linear kernel's product, as X (X' weights)."""
        cdef const Job* job = self.job
        cdef const Matrix* matrix = &self.source_matrix
        cdef Py_ssize_t i, e
        cdef int n_threads = self.threads_for(job.n_targets * self.entry_cost * SCALAR_COST / 4.0)
        for i in range(job.n_sources):
            add_row(matrix, job.sources[i], job.weights[i], self.w)
        parallel_for(dot_rows, <void*>self, job.n_targets, n_threads)
        if matrix.columns:
            for i in range(job.n_sources):
                for e in range(matrix.starts[job.sources[i]], matrix.starts[job.sources[i] + 1]):
                    self.w[matrix.columns[e]] = 0
        else:
            memset(self.w, 0, matrix.n_features * sizeof(double))
