"""Blocks and products of a formula's kernel matrix, tile by tile, in threads.

The rows are cut into *strips* one tile wide, and the strips are dealt to the threads. A thread
packs its strip into a panel, then walks along the columns a chunk at a time: sums over features,
the kernel's formula, and a store or a weighted sum. A row's sum stays on one thread and runs in
the order of the columns, so the thread count never changes a bit.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from svmfast._data._pairs cimport packed_pair
from svmfast._kernel._reader cimport POLL_WORK, SCALAR_COST, KernelReader
from svmfast._kernel._sparse_sums cimport CommonFeatures, SparseSums, SplitSamples, split
from svmfast._parallel._team cimport parallel_for
from svmfast._simd._memory cimport CACHE_LINE, Workspace, allocate, doubles, ints, pointers_to
from svmfast._simd._routines cimport (
    CHUNK, DOTS, FEATURE_RUN, MAX_WIDTH, Matrix, Routines, formula_of, in_order, item_size, padded,
    read, write,
)
from svmfast._simd._thresholds cimport list_threshold

import numpy as np

from svmfast._parallel._pieces import NUMBERS, pieces

SUM_LENGTH = CHUNK
DOT_LENGTH = FEATURE_RUN

# Each strip reads a slab of columns, so a slab should stay in the last-level cache.
cdef double SLAB_BYTES = 4e6
list_threshold("tiles.SLAB_BYTES", &SLAB_BYTES)
# From this cost of an entry up, computing half a symmetric block and copying the rest is quicker.
cdef double MIRROR_COST = 96
list_threshold("tiles.MIRROR_COST", &MIRROR_COST)
# At a time, in a mirrored product. Each has a sum for each column of the slab.
cdef Py_ssize_t MOST_MIRRORED_STRIPS = 128
# An entry under 2 to this power is less than its bound on rounding, however it was rounded.
cdef double NEGLIGIBLE_EXPONENT = -64


cdef const void* address(array) except? NULL:
    if array is None or not array.size:
        return NULL
    cdef const unsigned char[::1] view = array.view(np.uint8)
    return &view[0]


@cython.final
cdef class PreparedSamples:
    """Samples made ready for tiles, in the precision of `values`.

    `values` stand for those of `samples`. `terms`, which _simd/formulas.h defines, have their
    type. `roundoff` is float64, and KernelReader says what it bounds.

    Sparse samples need the columns' `common`, and for distances `own_products`, each row's
    with itself. `is_whole` says that all their products are whole numbers, which are not rounded.
    """

    cdef Matrix matrix
    cdef tuple arrays
    cdef readonly bint float32
    cdef Py_ssize_t n_rows, panel_lines
    cdef double row_length
    cdef bint binary, is_whole
    cdef const double* own_products
    cdef CommonFeatures common
    cdef SplitSamples parts  # made on first use
    cdef readonly object terms, roundoff

    def __init__(self, values, samples, terms, roundoff, CommonFeatures common=None,
                 own_products=None, bint is_whole=False):
        columns = samples.columns
        starts = samples.starts
        n_features = samples.width
        self.float32 = values.dtype == np.float32
        self.n_rows = len(starts) - 1
        self.row_length = len(values) / <double>max(self.n_rows, 1)
        self.panel_lines = n_features
        self.terms = terms
        self.roundoff = roundoff
        self.binary = samples.is_binary()
        if columns is not None:
            longest = np.diff(starts).max(initial=0)
            self.panel_lines = min(n_features, len(values), MAX_WIDTH * longest)
            if not len(columns):  # the routines tell sparse from dense by this address
                columns = np.zeros(1, np.int32)
        self.arrays = (values, columns, starts, terms, own_products)
        self.common = common
        self.own_products = <const double*>address(own_products)
        self.is_whole = is_whole
        self.matrix.values = address(values)
        self.matrix.columns = <const int32_t*>address(columns)
        self.matrix.starts = <const int64_t*>address(starts)
        self.matrix.terms = address(terms)
        self.matrix.n_features = n_features

    cdef SplitSamples in_parts(self):
        with cython.critical_section(self):
            if self.parts is None:
                self.parts = split(&self.matrix, self.n_rows, self.float32, self.common)
            return self.parts


@cython.final
cdef class SparseWeights:
    """The nonzero weights of many outputs on K's columns, in the order that tiles read them.

    `coef` has a row for each output, or with `n_support` is laid out by class as LIBSVM's is.
    A *segment* holds the weights that the columns of one chunk and one class give to one output.
    """

    cdef Segments segments
    cdef list memory
    cdef Py_ssize_t n_outputs

    def __init__(self, const double[:, :] coef, n_support):
        cdef Py_ssize_t n_rows = coef.shape[0]
        cdef Py_ssize_t n = coef.shape[1]
        cdef Py_ssize_t n_chunks = n // CHUNK + 1
        cdef bint by_class = n_support is not None
        cdef const Py_ssize_t[::1] ends = np.cumsum(n_support if by_class else [n], dtype=np.intp)
        cdef Py_ssize_t max_entries = np.count_nonzero(coef.base) + 1
        cdef Py_ssize_t max_segments = min(max_entries, n_rows * (n_chunks + ends.shape[0])) + 1
        self.memory = []
        self.n_outputs = n_rows * (n_rows + 1) // 2 if by_class else n_rows
        cdef int64_t* first_segment = <int64_t*>allocate(self.memory, 8 * (n_chunks + 1))
        cdef int64_t* first_entry = <int64_t*>allocate(self.memory, 8 * max_segments)
        cdef int32_t* output = ints(self.memory, max_segments)
        cdef int32_t* pick = ints(self.memory, max_entries)
        cdef double* weight = doubles(self.memory, max_entries)
        self.segments = Segments(first_segment, first_entry, output, pick, weight)

        cdef Py_ssize_t row, column, end
        cdef Py_ssize_t first = 0
        cdef Py_ssize_t own_class = 0
        cdef Py_ssize_t n_segments = 0
        cdef Py_ssize_t n_entries = 0
        while first < n:
            while ends[own_class] <= first:
                own_class += 1
            end = min(ends[own_class], (first // CHUNK + 1) * CHUNK)
            for row in range(n_rows):
                for column in range(first, end):
                    pick[n_entries] = <int32_t>(column % CHUNK)
                    weight[n_entries] = coef[row, column]
                    n_entries += coef[row, column] != 0  # a branch here would be unpredictable
                if n_entries == first_entry[n_segments]:
                    continue
                if by_class:
                    output[n_segments] = <int32_t>packed_pair(own_class, row, n_rows + 1)
                else:
                    output[n_segments] = <int32_t>row
                n_segments += 1
                first_entry[n_segments] = n_entries
            first_segment[first // CHUNK + 1] = n_segments
            first = end


cdef inline TileTask new_task(const int32_t* rows, Py_ssize_t n_rows, const int32_t* columns,
                              Py_ssize_t n_columns) noexcept nogil:
    """The caller says what is to be done with these entries."""
    return TileTask(rows, columns, n_rows, n_columns, NULL, NULL, NULL, NULL, False, NULL, NULL)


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
    cdef double[4] partial = [0, 0, 0, 0]
    if matrix.columns:
        for k in range(n):
            partial[0] += row[k] * w[matrix.columns[matrix.starts[i] + k]]
    else:
        for k in range(n // 4):
            for lane in range(4):
                partial[lane] += row[4 * k + lane] * w[4 * k + lane]
        for k in range(n - n % 4, n):
            partial[0] += row[k] * w[k]
    return (partial[0] + partial[1]) + (partial[2] + partial[3])


cdef void do_strips(void* reader, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
    cdef Py_ssize_t strip
    cdef Py_ssize_t width = (<FormulaReader>reader).routines.width
    cdef Py_ssize_t first_strip = (<FormulaReader>reader).first_strip
    cdef const TileBuffers* buffers = (<FormulaReader>reader).buffers + thread
    for strip in range(first_strip + first, first_strip + end):
        (<FormulaReader>reader).do_strip(strip * width, buffers)


cdef void dot_rows(void* reader, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
    cdef const TileTask* task = (<FormulaReader>reader).task
    cdef const Matrix* A = &(<FormulaReader>reader).A
    cdef Py_ssize_t i
    for i in range(first, end):
        task.out[i] += dot_row(A, task.rows[i], (<FormulaReader>reader).w)


cdef class FormulaReader(KernelReader):
    """K between A and B, which have one precision and storage. A FormulaOperator makes it."""

    def __init__(self, formula, PreparedSamples A, PreparedSamples B, int n_threads, poll,
                 bint computes_sums=True):
        super().__init__(A.float32, A.roundoff, n_threads, poll)
        kind = formula.kernel.kind
        self.keeps_w = kind.linear
        self.column_roundoff = B.roundoff
        self.by_distances = formula.by_distances
        self.is_symmetric = A is B
        self.A = A.matrix
        self.B = B.matrix
        self.formula = formula_of(formula.kernel, formula.scale, self.by_distances)
        self.n_threads = max(1, min(n_threads, padded(A.n_rows) // self.routines.width))
        self.memory += [A, B]
        self.mirror_memory = Workspace()

        cdef bint sparse = B.matrix.columns != NULL
        cdef double sum_cost = (kind.cost + sparse) * B.row_length
        cdef Py_ssize_t n_lines = A.panel_lines + 1
        if computes_sums and sparse:
            self.sparse_sums = SparseSums(formula_of(formula.kernel, formula.scale, False).sum,
                                          B.common, A.binary and B.binary, self.float32)
            if self.sparse_sums.has_rare:
                self.sparse_sums.set_up_parts(A.in_parts(), B.in_parts(), B.n_rows, self.n_threads)
                sum_cost = self.sparse_sums.cost
            else:
                self.sparse_sums.set_up(&self.A, &self.B, A.panel_lines, self.n_threads)
            n_lines = self.sparse_sums.n_lines
        self.has_few_dots = (computes_sums and not sparse and self.formula.sum == DOTS
                             and B.matrix.n_features <= FEATURE_RUN)
        if sparse and self.by_distances:
            self.own_of_A = A.own_products
            self.own_of_B = B.own_products
            if A.is_whole and B.is_whole:
                self.distance_reach = -INFINITY
            else:
                self.distance_reach = NEGLIGIBLE_EXPONENT / self.formula.scale
                sum_cost += SCALAR_COST * B.row_length  # at most
        self.entry_cost = SCALAR_COST / 2 + sum_cost  # the formula, and the sum
        if not self.float32:
            self.entry_cost *= 2
        self.mirrors = self.entry_cost >= MIRROR_COST
        cdef double column_bytes = self.entry_cost * sizeof(float)
        self.slab_size = CHUNK * (1 + <Py_ssize_t>(SLAB_BYTES / column_bytes / CHUNK))
        if self.sparse_sums is not None and self.sparse_sums.has_rare:
            self.slab_size = min(self.slab_size, self.sparse_sums.max_columns)

        cdef Py_ssize_t thread
        cdef Py_ssize_t n_features = A.matrix.n_features
        cdef Py_ssize_t line_bytes = self.routines.width * item_size(self.float32)
        self.buffers = <TileBuffers*>allocate(self.memory, self.n_threads * sizeof(TileBuffers))
        for thread in range(self.n_threads):
            self.buffers[thread].thread = <int>thread
            self.buffers[thread].mirrored = allocate(self.memory, self.routines.width * line_bytes)
            self.buffers[thread].tile = allocate(self.memory, CHUNK * line_bytes)
            self.buffers[thread].panel = allocate(self.memory, n_lines * line_bytes)
        if self.keeps_w:
            self.w = doubles(self.memory, n_features)

    def transposed_block(self, const int32_t[::1] rows, const int32_t[::1] columns):
        """K[rows][:, columns].T"""
        cdef Py_ssize_t j
        cdef Py_ssize_t n_rows = rows.shape[0]
        cdef Py_ssize_t n_columns = columns.shape[0]
        result = np.empty((n_columns, n_rows), np.float32 if self.float32 else np.float64)
        if not result.size:
            return result
        cdef list owner = []
        cdef void** out = pointers_to(owner, n_columns)
        cdef char* first = <char*>address(result.reshape(-1))
        cdef Py_ssize_t start, count
        for j in range(n_columns):
            out[j] = first + j * n_rows * item_size(self.float32)
        cdef bint is_square = self.is_symmetric and &rows[0] == &columns[0] and n_rows == n_columns
        if is_square and result.size <= NUMBERS:
            with nogil:
                self.fill_square(&rows[0], n_rows, out)
            return result
        # A fill's first strip touches each row of the result, and a first touch of memory is slow.
        for part in pieces(n_columns, max(NUMBERS / n_rows, CHUNK)):
            start = part.start
            count = part.stop - start
            with nogil:
                self.fill(&rows[0], n_rows, &columns[start], count, out + start)
        return result

    def product(self, const int32_t[::1] rows, const int32_t[::1] columns,
                const double[::1] weights):
        """K[rows][:, columns] @ weights"""
        result = np.zeros(rows.shape[0])
        cdef double[::1] out = result
        if rows.shape[0] and columns.shape[0]:
            with nogil:
                self.accumulate(&rows[0], rows.shape[0], &columns[0], columns.shape[0],
                                &weights[0], &out[0])
        return result

    def square_product(self, const int32_t[::1] samples, const double[::1] weights):
        """K[samples][:, samples] @ weights"""
        result = np.zeros(samples.shape[0])
        cdef double[::1] out = result
        with nogil:
            self.accumulate_square(&samples[0], samples.shape[0], &weights[0], &out[0])
        return result

    def weighted_sums(self, const int32_t[::1] rows, const int32_t[::1] columns,
                      SparseWeights weights):
        """weights @ K[rows][:, columns].T. Each entry of K is computed once for all outputs."""
        result = np.zeros((weights.n_outputs, rows.shape[0]))
        cdef double[:, ::1] out = result
        cdef TileTask task
        if rows.shape[0] and columns.shape[0]:
            task = new_task(&rows[0], rows.shape[0], &columns[0], columns.shape[0])
            task.segments = &weights.segments
            task.out = &out[0, 0]
            with nogil:
                self.run(&task)
        return result

    cdef int accumulate(self, const int32_t* rows, Py_ssize_t n_rows,
                        const int32_t* columns, Py_ssize_t n_columns,
                        const double* weights, double* out) except -1 nogil:
        cdef TileTask task = new_task(rows, n_rows, columns, n_columns)
        task.weights = weights
        task.out = out
        if self.keeps_w and n_columns:
            self.task = &task
            self.through_w()
            return self.spend((n_rows + n_columns) * self.entry_cost * SCALAR_COST / 4.0)
        return self.run(&task)

    cdef int accumulate_square(self, const int32_t* samples, Py_ssize_t n, const double* weights,
                               double* out) except -1 nogil:
        cdef TileTask task = new_task(samples, n, samples, n)
        cdef Py_ssize_t i
        cdef Py_ssize_t n_strips = min((n - 1) // self.routines.width + 1, MOST_MIRRORED_STRIPS)
        cdef Py_ssize_t strip_bytes = n_strips * min(self.slab_size, n) * sizeof(double)
        if not self.mirrors or self.keeps_w or n == 0:
            return self.accumulate(samples, n, samples, n, weights, out)
        self.mirror_memory.reserve(strip_bytes + n * sizeof(double) + CACHE_LINE, 0)
        task.strip_sums = <double*>self.mirror_memory.take(strip_bytes)
        task.mirrored_sums = <double*>self.mirror_memory.take(n * sizeof(double))
        memset(task.mirrored_sums, 0, n * sizeof(double))
        task.weights = weights
        task.out = out
        task.is_mirrored = True
        self.run(&task)
        for i in range(n):
            out[i] += task.mirrored_sums[i]
        return 0

    cdef int fill(self, const int32_t* rows, Py_ssize_t n_rows,
                  const int32_t* columns, Py_ssize_t n_columns, void** out) except -1 nogil:
        cdef TileTask task = new_task(rows, n_rows, columns, n_columns)
        task.stored = out
        return self.run(&task)

    cdef int fill_square(self, const int32_t* samples, Py_ssize_t n, void** out) except -1 nogil:
        cdef TileTask task = new_task(samples, n, samples, n)
        task.stored = out
        task.is_mirrored = self.mirrors
        return self.run(&task)

    cdef int run(self, const TileTask* task) except -1 nogil:
        """Cut the columns into slabs that stay in cache, and let a poll in between strips."""
        cdef Py_ssize_t width = self.routines.width
        cdef Py_ssize_t n_strips = (task.n_rows + width - 1) // width
        cdef double packing_work = self.entry_cost * width * CHUNK
        cdef Py_ssize_t count
        cdef double strip_work
        cdef int n_threads
        self.task = task
        self.end_column = 0
        while self.end_column < task.n_columns:
            self.first_column = self.end_column
            self.end_column = min(self.first_column + self.slab_size, task.n_columns)
            self.begin_slab(task.columns + self.first_column, self.end_column - self.first_column)
            strip_work = self.entry_cost * width * (self.end_column - self.first_column)
            self.first_strip = 0
            while self.first_strip < n_strips:
                count = self.n_threads * (1 + <Py_ssize_t>(POLL_WORK / strip_work))
                count = min(count, n_strips - self.first_strip)
                if task.strip_sums:
                    count = min(count, MOST_MIRRORED_STRIPS)
                n_threads = self.threads_for((strip_work + packing_work) * count)
                parallel_for(do_strips, <void*>self, count, n_threads)
                if task.strip_sums:
                    self.add_strip_sums(count)
                self.spend(strip_work * count)
                self.first_strip += count
        self.n_entries += task.n_rows * task.n_columns
        return 0

    cdef void do_strip(self, Py_ssize_t first_row, const TileBuffers* buffers) noexcept nogil:
        """Do the task for one strip of rows, and the present slab of columns."""
        cdef const TileTask* task = self.task
        cdef const Routines* routines = self.routines
        cdef Py_ssize_t first = self.first_column
        cdef Py_ssize_t end = self.end_column
        cdef int n_lanes = <int>min(routines.width, task.n_rows - first_row)
        cdef Py_ssize_t size = item_size(self.float32)
        cdef Py_ssize_t i, j, chunk, at
        cdef int count
        cdef int32_t[MAX_WIDTH] rows
        cdef double[MAX_WIDTH] terms, sums
        cdef void* lines[CHUNK]
        cdef const int32_t* columns

        if task.is_mirrored:
            first = max(first, first_row)
        if first >= end:
            return
        for i in range(routines.width):  # spare lanes repeat the last row
            rows[i] = task.rows[first_row + min(i, n_lanes - 1)]
            sums[i] = 0
        if task.weights:
            memcpy(sums, task.out + first_row, n_lanes * sizeof(double))
        for j in range(CHUNK):
            lines[j] = <char*>buffers.tile + j * routines.width * size
        self.pack(rows, n_lanes, terms, buffers)

        for chunk in range((end - first + CHUNK - 1) // CHUNK):
            at = first + chunk * CHUNK
            columns = task.columns + at
            count = <int>min(CHUNK, end - at)
            if task.weights and not task.is_mirrored:
                self.weigh_chunk(rows, terms, columns, count, task.weights + at, sums, buffers)
                continue
            self.sum_features(rows, columns, count, buffers)
            if task.weights:
                routines.finish(&self.formula, buffers.tile, count, self.B.terms, columns,
                                terms, lines, 0)
                self.weigh_mirrored(at, count, lines, first_row, sums)
            elif task.segments:
                routines.finish(&self.formula, buffers.tile, count, self.B.terms, columns,
                                terms, lines, 0)
                self.weigh_segments(at // CHUNK, lines, first_row, n_lanes, sums)
            elif n_lanes == routines.width and not task.is_mirrored:
                routines.finish(&self.formula, buffers.tile, count, self.B.terms, columns,
                                terms, task.stored + at, first_row)
            else:  # whole lines would overrun the store, or are needed again
                routines.finish(&self.formula, buffers.tile, count, self.B.terms, columns,
                                terms, lines, 0)
                for j in range(count):
                    memcpy(<char*>task.stored[at + j] + first_row * size, lines[j], n_lanes * size)
                if task.is_mirrored:
                    self.store_mirrored(at, count, first_row, n_lanes, buffers)

        if task.weights:
            memcpy(task.out + first_row, sums, n_lanes * sizeof(double))

    cdef void weigh_mirrored(self, Py_ssize_t at, int count, void** lines, Py_ssize_t first_row,
                             double* sums) noexcept nogil:
        """Weigh a finished tile, and its transpose but for the columns that are the strip's own
        rows. The last strip, which may have spare lanes, has no others."""
        cdef const TileTask* task = self.task
        cdef Py_ssize_t width = self.routines.width
        cdef Py_ssize_t n_own = max(first_row + width - at, 0)
        cdef Py_ssize_t strip = first_row // width - self.first_strip
        cdef double* column_sums = task.strip_sums + strip * (self.end_column - self.first_column)
        self.routines.weigh(lines, in_order, count, 0, task.weights + at, sums)
        if n_own < count:
            column_sums += at + n_own - self.first_column
            memset(column_sums, 0, (count - n_own) * sizeof(double))
            self.routines.add_row_dots(lines[n_own], count - n_own, task.weights + first_row,
                                       column_sums)

    cdef void add_strip_sums(self, Py_ssize_t n_strips) noexcept nogil:
        """In the strips' order, whichever threads did them."""
        cdef Py_ssize_t strip, first, j
        cdef const double* column_sums
        for strip in range(n_strips):
            first = max((self.first_strip + strip + 1) * self.routines.width, self.first_column)
            column_sums = self.task.strip_sums + strip * (self.end_column - self.first_column)
            for j in range(first, self.end_column):
                self.task.mirrored_sums[j] += column_sums[j - self.first_column]

    cdef void store_mirrored(self, Py_ssize_t at, int count, Py_ssize_t first_row, int n_lanes,
                             const TileBuffers* buffers) noexcept nogil:
        """Store a finished tile's transpose, but for the columns that are the strip's own rows."""
        cdef Py_ssize_t width = self.routines.width
        cdef Py_ssize_t size = item_size(self.float32)
        cdef Matrix tile = Matrix(buffers.tile, NULL, NULL, NULL, width)
        cdef int32_t[MAX_WIDTH] lines
        cdef Py_ssize_t i, n
        cdef Py_ssize_t first = max(first_row + width - at, 0)
        while first < count:
            n = min(count - first, width)
            for i in range(width):
                lines[i] = <int32_t>min(first + i, count - 1)
            self.routines.pack_dense(&tile, lines, buffers.mirrored)
            for i in range(n_lanes):
                memcpy(<char*>self.task.stored[first_row + i] + (at + first) * size,
                       <char*>buffers.mirrored + i * width * size, n * size)
            first += n

    cdef void weigh_segments(self, Py_ssize_t chunk, void** lines, Py_ssize_t first_row,
                             int n_lanes, double* sums) noexcept nogil:
        """Add a finished tile to each output that weighs it. `sums` is room for a line, and its
        first `n_lanes` are 0 before and after."""
        cdef const Segments* segments = self.task.segments
        cdef Py_ssize_t i, segment, entry
        cdef int count
        cdef double* out
        for segment in range(segments.first_segment[chunk], segments.first_segment[chunk + 1]):
            entry = segments.first_entry[segment]
            count = <int>(segments.first_entry[segment + 1] - entry)
            out = self.task.out + segments.output[segment] * self.task.n_rows + first_row
            if n_lanes == self.routines.width:
                self.routines.weigh(lines, segments.pick + entry, count, 0,
                                    segments.weight + entry, out)
            else:
                self.routines.weigh(lines, segments.pick + entry, count, 0,
                                    segments.weight + entry, sums)
                for i in range(n_lanes):
                    out[i] += sums[i]
                    sums[i] = 0

    cdef int begin_slab(self, const int32_t* columns, Py_ssize_t count) except -1 nogil:
        """Up to `slab_size` columns, which the strips then read in place."""
        if self.sparse_sums is not None:
            self.sparse_sums.load_slab(columns, count)
        return 0

    cdef void pack(self, const int32_t* rows, int n_lanes, double* terms,
                   const TileBuffers* buffers) noexcept nogil:
        """Make a strip's panel and terms."""
        cdef Py_ssize_t i
        for i in range(self.routines.width):
            write(terms, i, read(self.A.terms, rows[i], self.float32), self.float32)
        if self.sparse_sums is None:
            self.routines.pack_dense(&self.A, rows, buffers.panel)
        else:
            self.sparse_sums.pack(rows, n_lanes, buffers.panel, buffers.thread)

    cdef void weigh_chunk(self, const int32_t* rows, const double* terms, const int32_t* columns,
                          int count, const double* weights, double* sums,
                          const TileBuffers* buffers) noexcept nogil:
        """sums += K[rows][:, columns] @ weights, for a packed strip."""
        if self.has_few_dots:
            self.routines.weigh_dots(&self.formula, &self.B, columns, count, buffers.panel, terms,
                                     weights, sums)
        else:
            self.sum_features(rows, columns, count, buffers)
            self.routines.finish_and_weigh(&self.formula, buffers.tile, count, self.B.terms,
                                           columns, terms, weights, sums)

    cdef void sum_features(self, const int32_t* rows, const int32_t* columns, int count,
                           const TileBuffers* buffers) noexcept nogil:
        """Fill the tile with the sums over features."""
        cdef const Matrix* B = &self.B
        cdef const Routines* routines = self.routines
        if self.sparse_sums is None:
            routines.dense_sums(self.formula.sum, B, columns, count, buffers.panel, buffers.tile)
            return
        self.sparse_sums.fill_tile(columns, count, buffers.panel, buffers.tile, buffers.thread)
        if self.by_distances:
            routines.sparse_distances(self.formula.sum, B, columns, count, &self.A, rows,
                                      self.own_of_B, self.own_of_A, self.distance_reach,
                                      buffers.tile)

    cdef void through_w(self) noexcept nogil:
        """The linear kernel's product, as A (B' weights)."""
        cdef const TileTask* task = self.task
        cdef const Matrix* B = &self.B
        cdef Py_ssize_t j, e
        cdef int n_threads = self.threads_for(task.n_rows * self.entry_cost * SCALAR_COST / 4.0)
        for j in range(task.n_columns):
            add_row(B, task.columns[j], task.weights[j], self.w)
        parallel_for(dot_rows, <void*>self, task.n_rows, n_threads)
        if B.columns:
            for j in range(task.n_columns):
                for e in range(B.starts[task.columns[j]], B.starts[task.columns[j] + 1]):
                    self.w[B.columns[e]] = 0
        else:
            memset(self.w, 0, B.n_features * sizeof(double))
