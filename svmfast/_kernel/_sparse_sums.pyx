"""Sums over the features of sparse samples.

A slab's columns are first copied together, so that every strip reads them as one stream. A tile
spends a whole line on each of their values, even if no row of its strip has that feature. That
suits only the *common* features, which have fixed lines in a panel. In narrow data all are common.

In text, most stored values belong to *rare* features. Their part of a dot product is a plain sparse
matrix product, which touches only the pairs of values that meet: the slab is transposed, and each
row adds up the transposed rows of its features. For any other sum on such data, and for counts,
whose lines are short, each strip gives lines to the features that it has.

Each part runs in the order of the features. So an entry's bits depend on which features are
common, and not on the strip, the slab, or which of its samples is the row.

Reference: Gustavson, "Two fast algorithms for sparse matrices: multiplication and permuted
transposition", ACM TOMS 4 (1978).
"""

cimport cython
from libc.stdint cimport INT32_MAX, int32_t, int64_t
from libc.string cimport memcpy, memset

from svmfast._kernel._reader cimport SCALAR_COST
from svmfast._simd._memory cimport CACHE_LINE, Workspace, allocate, ints, prefetch
from svmfast._simd._routines cimport (
    CHUNK, DOTS, GROUP_LENGTH, Matrix, Span, item_size, read, routines_for,
)
from svmfast._simd._thresholds cimport list_threshold

# A feature is common if more than this share of the samples have it. A line then costs less than
# the scalar terms that it stands for. All are, if that holds on average.
cdef double COMMON_SHARE = 1 / 32.0
list_threshold("sparse_sums.COMMON_SHARE", &COMMON_SHARE)
# A strip's dot products with a slab are written at random, so they should stay in the L2 cache.
cdef double SLAB_COLUMNS = 1536
list_threshold("sparse_sums.SLAB_COLUMNS", &SLAB_COLUMNS)

cdef enum:
    AHEAD = 8  # columns, whose values are fetched while one is copied


@cython.final
cdef class CommonFeatures:
    """Those of some sparse samples. They are counted and numbered unless they `are_all`."""

    def __init__(self, samples):
        cdef const int32_t[::1] features = samples.columns
        cdef double n_rows = max(len(samples), 1)
        cdef double share
        cdef Py_ssize_t e
        self.are_all = features.shape[0] > COMMON_SHARE * n_rows * samples.width
        if self.are_all:
            return
        self.memory = []
        self.line_of = ints(self.memory, samples.width)
        cdef int32_t* line_of = self.line_of
        for e in range(features.shape[0]):  # it first holds the counts, negated
            line_of[features[e]] -= 1
        for e in range(features.shape[0]):
            if line_of[features[e]] >= 0:
                continue
            share = -line_of[features[e]] / n_rows
            if share > COMMON_SHARE:
                self.count += 1
                self.n_common += share
                line_of[features[e]] = <int32_t>self.count
            else:
                self.n_rare += share
                self.n_shared += share * share
                line_of[features[e]] = 0


cdef void deal(const Matrix* whole, const cython.floating* values, Py_ssize_t n_rows,
               const int32_t* line_of, Matrix* common, Matrix* rare) noexcept nogil:
    """Each value is written to both parts, and stays in one: a branch would be unpredictable."""
    cdef Py_ssize_t i, e
    cdef Py_ssize_t n_common = 0
    cdef int32_t line
    for i in range(n_rows):
        for e in range(whole.starts[i], whole.starts[i + 1]):
            line = line_of[whole.columns[e]]
            (<cython.floating*>common.values)[n_common] = values[e]
            (<int32_t*>common.columns)[n_common] = line - 1
            (<cython.floating*>rare.values)[e - n_common] = values[e]
            (<int32_t*>rare.columns)[e - n_common] = whole.columns[e]
            n_common += line != 0
        (<int64_t*>common.starts)[i + 1] = n_common
        (<int64_t*>rare.starts)[i + 1] = whole.starts[i + 1] - n_common


cdef Matrix new_matrix(list owner, Py_ssize_t n_rows, Py_ssize_t n_features, Py_ssize_t n_values,
                       bint float32) except *:
    """With room for one value more."""
    cdef void* values = allocate(owner, (n_values + 1) * item_size(float32))
    cdef void* starts = allocate(owner, (n_rows + 1) * sizeof(int64_t))
    return Matrix(values, ints(owner, n_values + 1), <int64_t*>starts, NULL, n_features)


@cython.final
cdef class SplitSamples:
    """Sparse samples as two matrices, of their common and of their rare features."""


cdef SplitSamples split(const Matrix* whole, Py_ssize_t n_rows, bint float32,
                        CommonFeatures features):
    cdef SplitSamples parts = SplitSamples()
    cdef Py_ssize_t e
    cdef Py_ssize_t n_values = whole.starts[n_rows]
    cdef Py_ssize_t n_common = 0
    for e in range(n_values):
        n_common += features.line_of[whole.columns[e]] != 0
    parts.memory = []
    parts.common = new_matrix(parts.memory, n_rows, features.count, n_common, float32)
    parts.rare = new_matrix(parts.memory, n_rows, whole.n_features, n_values - n_common, float32)
    if float32:
        deal(whole, <float*>whole.values, n_rows, features.line_of, &parts.common, &parts.rare)
    else:
        deal(whole, <double*>whole.values, n_rows, features.line_of, &parts.common, &parts.rare)
    return parts


cdef Py_ssize_t count_values(const Matrix* B, const int32_t* columns,
                             Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t j
    cdef Py_ssize_t n_values = 0
    for j in range(count):
        n_values += B.starts[columns[j] + 1] - B.starts[columns[j]]
    return n_values


cdef void gather(const Matrix* B, const cython.floating* values, const int32_t* columns,
                 Py_ssize_t count, Matrix* slab) noexcept nogil:
    """Copy these columns. Zeros of a feature past the last fill up their groups."""
    cdef const int32_t* features = B.columns
    cdef const int64_t* starts = B.starts
    cdef cython.floating* slab_values = <cython.floating*>slab.values
    cdef int32_t* slab_features = <int32_t*>slab.columns
    cdef int64_t* slab_starts = <int64_t*>slab.starts
    cdef int32_t no_feature = <int32_t>B.n_features
    cdef Py_ssize_t j, i
    cdef int64_t first, length
    cdef int64_t n = 0
    slab_starts[0] = 0
    for j in range(count):
        first = starts[columns[min(j + AHEAD, count - 1)]]
        prefetch(features + first)
        if values:
            prefetch(values + first)
        first = starts[columns[j]]
        length = starts[columns[j] + 1] - first
        memcpy(slab_features + n, features + first, length * sizeof(int32_t))
        for i in range(GROUP_LENGTH):  # more than are needed, which takes no branch
            slab_features[n + length + i] = no_feature
        if values:
            memcpy(slab_values + n, values + first, length * sizeof(cython.floating))
            memset(slab_values + n + length, 0, GROUP_LENGTH * sizeof(cython.floating))
        n += (length + GROUP_LENGTH - 1) // GROUP_LENGTH * GROUP_LENGTH
        slab_starts[j + 1] = n


@cython.final
cdef class SparseSums:
    """Fills a FormulaReader's tiles with products. One of the `set_up`s must come first.

    `common` are the columns' features. `by_counts` says that all samples store one value.
    """

    def __init__(self, int product, CommonFeatures common, bint by_counts, bint float32):
        self.product = product
        self.common = common
        self.by_counts = by_counts
        self.float32 = float32
        self.routines = routines_for(float32)
        self.has_rare = not common.are_all and product == DOTS and not by_counts
        self.has_slots = not common.are_all and not self.has_rare
        self.cost = 2 * common.n_common + common.n_rare / 2 + 2 * SCALAR_COST * common.n_shared
        self.memory = []
        self.slab_memory = Workspace()
        self.transposed_memory = Workspace()

    cdef int set_up(self, const Matrix* A, const Matrix* B, Py_ssize_t most_used,
                    int n_threads) except -1:
        cdef int thread
        self.A = A[0]
        self.B = B[0]
        self.n_lines = 1 + (most_used if self.has_slots else B.n_features)
        self.buffers = <StripBuffers*>allocate(self.memory, n_threads * sizeof(StripBuffers))
        if self.has_slots:
            for thread in range(n_threads):
                self.buffers[thread].slot_of = ints(self.memory, B.n_features + 1)
                self.buffers[thread].used = ints(self.memory, self.n_lines)
        return 0

    cdef int set_up_parts(self, SplitSamples A, SplitSamples B, Py_ssize_t n_columns,
                          int n_threads) except -1:
        cdef int thread
        self.set_up(&A.common, &B.common, 0, n_threads)
        self.memory += [A, B]
        self.rare_of_A = A.rare
        self.rare_of_B = B.rare
        self.max_columns = CHUNK * (1 + (min(<Py_ssize_t>SLAB_COLUMNS, n_columns) - 1) // CHUNK)
        self.transposed.spans = <Span*>allocate(self.memory, B.rare.n_features * sizeof(Span))
        cdef Py_ssize_t n_dots = (GROUP_LENGTH + self.max_columns) * self.routines.width
        for thread in range(n_threads):
            self.buffers[thread].rare_dots = allocate(self.memory, n_dots * item_size(self.float32))
        return 0

    cdef int load_slab(self, const int32_t* columns, Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t n_values = count_values(&self.B, columns, count) + count * GROUP_LENGTH
        cdef Py_ssize_t value_bytes = 0 if self.by_counts else n_values * item_size(self.float32)
        cdef Py_ssize_t feature_bytes = n_values * sizeof(int32_t)
        cdef Py_ssize_t start_bytes = (count + 1) * sizeof(int64_t)
        cdef Py_ssize_t n_bytes = value_bytes + feature_bytes + start_bytes + 2 * CACHE_LINE
        cdef void* values = NULL if self.by_counts else <void*>self.B.values
        self.slab_memory.reserve(n_bytes, 2 * n_bytes)
        self.slab.values = self.slab_memory.take(value_bytes)
        self.slab.columns = <int32_t*>self.slab_memory.take(feature_bytes)
        self.slab.starts = <int64_t*>self.slab_memory.take(start_bytes)
        self.slab_columns = columns
        if self.float32:
            gather(&self.B, <float*>values, columns, count, &self.slab)
        else:
            gather(&self.B, <double*>values, columns, count, &self.slab)
        if self.has_rare:
            self.transpose_rare(columns, count)
        return 0

    cdef int transpose_rare(self, const int32_t* columns, Py_ssize_t count) except -1 nogil:
        cdef const Matrix* rare = &self.rare_of_B
        cdef Py_ssize_t j
        for j in range(self.n_used):
            self.transposed.spans[self.transposed.used[j]] = Span(0, 0)
        self.n_used = 0
        cdef Py_ssize_t n_values = count_values(rare, columns, count)
        cdef Py_ssize_t most_used = min(n_values, rare.n_features)
        cdef Py_ssize_t most_groups = most_used + (n_values - most_used) // GROUP_LENGTH
        if most_groups > INT32_MAX:
            with gil:
                raise MemoryError("The rows of X hold too many values for a sparse product.")
        cdef Py_ssize_t used_bytes = (most_used + 1) * sizeof(int32_t)
        cdef Py_ssize_t group_bytes = most_groups * GROUP_LENGTH * (2 + item_size(self.float32))
        cdef Py_ssize_t n_bytes = used_bytes + group_bytes + CACHE_LINE
        self.transposed_memory.reserve(n_bytes, 2 * n_bytes)
        self.transposed.used = <int32_t*>self.transposed_memory.take(used_bytes)
        self.transposed.groups = self.transposed_memory.take(group_bytes)
        self.n_used = self.routines.transpose_slab(rare, columns, <int>count, &self.transposed)
        return 0

    cdef void pack(self, const int32_t* rows, int count, void* panel, int thread) noexcept nogil:
        cdef StripBuffers* own = self.buffers + thread
        cdef Py_ssize_t i
        if self.has_slots:
            for i in range(own.n_used):
                own.slot_of[own.used[i]] = 0
            own.n_used = self.routines.pack_in_slots(&self.A, rows, count, panel, own.slot_of,
                                                     own.used, self.by_counts)
            return
        if self.has_rare:
            self.routines.rare_dots(&self.rare_of_A, rows, count, &self.transposed, own.rare_dots)
        self.routines.pack_in_lines(&self.A, rows, count, panel, self.by_counts)

    cdef void fill_tile(self, const int32_t* columns, int count, const void* panel, void* tile,
                        int thread) noexcept nogil:
        cdef const StripBuffers* own = self.buffers + thread
        cdef Py_ssize_t first = columns - self.slab_columns
        if self.has_rare:
            self.routines.add_common_dots(&self.slab, first, count, panel, &self.transposed,
                                          own.rare_dots, tile)
        elif self.by_counts:
            self.routines.sparse_counts(self.product, read(self.B.values, 0, self.float32),
                                        &self.slab, first, count, panel, own.slot_of, tile)
        else:
            self.routines.sparse_sums(self.product, &self.slab, first, count, panel, own.slot_of,
                                      tile)
