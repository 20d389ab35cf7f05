"""Dot products of sparse samples, as the sum of two matrix products.

A tile spends a whole line on each stored value of a column, even if no row of its strip has that
feature. That suits only the *common* features. In text, most stored values belong to *rare* ones.
Their part is a plain sparse matrix product, which touches only the pairs of values that meet: the
slab of columns is transposed, and each row adds up the transposed rows of its features.

Each part runs in the order of the features. So an entry's bits depend on which features are
common, and not on the strip, the slab, or which of its samples is the row.

Reference: Gustavson, "Two fast algorithms for sparse matrices: multiplication and permuted
transposition", ACM TOMS 4 (1978).
"""

cimport cython
from libc.stdint cimport INT32_MAX, int32_t, int64_t

from svmfast._kernel._reader cimport SCALAR_COST
from svmfast._simd._memory cimport CACHE_LINE, Workspace, allocate, ints, pointers_to
from svmfast._simd._routines cimport CHUNK, GROUP_LENGTH, Matrix, Span, item_size, routines_for
from svmfast._simd._thresholds cimport list_threshold

# A feature is common if more than this share of the samples have it. A line then costs less than
# the scalar terms that it stands for.
cdef double COMMON_SHARE = 1 / 32.0
list_threshold("sparse_dots.COMMON_SHARE", &COMMON_SHARE)
# A strip's dot products with a slab are written at random, so they should stay in the L2 cache.
cdef double SLAB_COLUMNS = 1536
list_threshold("sparse_dots.SLAB_COLUMNS", &SLAB_COLUMNS)


@cython.final
cdef class CommonFeatures:
    """Those of some sparse samples."""

    def __init__(self, samples):
        cdef const int32_t[::1] features = samples.columns
        cdef double n_rows = max(len(samples), 1)
        cdef double share
        cdef Py_ssize_t e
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
                line_of[features[e]] = <int32_t>self.count
            else:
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
    parts.n_rows = n_rows
    parts.n_shared = features.n_shared
    parts.common = new_matrix(parts.memory, n_rows, features.count, n_common, float32)
    parts.rare = new_matrix(parts.memory, n_rows, whole.n_features, n_values - n_common, float32)
    if float32:
        deal(whole, <float*>whole.values, n_rows, features.line_of, &parts.common, &parts.rare)
    else:
        deal(whole, <double*>whole.values, n_rows, features.line_of, &parts.common, &parts.rare)
    return parts


@cython.final
cdef class SparseDots:
    """Fills a FormulaReader's tiles. A and B are split by the same features."""

    def __init__(self, SplitSamples A, SplitSamples B, bint float32, int n_threads):
        cdef int thread
        cdef double n_rows = max(B.n_rows, 1)
        self.A = A
        self.B = B
        self.float32 = float32
        self.routines = routines_for(float32)
        self.max_columns = CHUNK * ((<Py_ssize_t>min(SLAB_COLUMNS, n_rows) - 1) // CHUNK + 1)
        self.cost = (2 * B.common.starts[B.n_rows] + B.rare.starts[B.n_rows] / 2.0) / n_rows
        self.cost += 2 * SCALAR_COST * B.n_shared
        self.memory = []
        self.workspace = Workspace()
        self.slab.spans = <Span*>allocate(self.memory, B.rare.n_features * sizeof(Span))
        self.rare_dots = pointers_to(self.memory, n_threads)
        cdef Py_ssize_t n_dots = (GROUP_LENGTH + self.max_columns) * self.routines.width
        for thread in range(n_threads):
            self.rare_dots[thread] = allocate(self.memory, n_dots * item_size(float32))

    cdef int load_slab(self, const int32_t* columns, Py_ssize_t count) except -1 nogil:
        cdef const Matrix* rare = &self.B.rare
        cdef Py_ssize_t j
        cdef Py_ssize_t n_values = 0
        for j in range(self.n_used):
            self.slab.spans[self.slab.used[j]] = Span(0, 0)
        self.n_used = 0
        for j in range(count):
            n_values += rare.starts[columns[j] + 1] - rare.starts[columns[j]]
        cdef Py_ssize_t most_used = min(n_values, rare.n_features)
        cdef Py_ssize_t most_groups = most_used + (n_values - most_used) // GROUP_LENGTH
        if most_groups > INT32_MAX:
            with gil:
                raise MemoryError("The rows of X hold too many values for a sparse product.")
        cdef Py_ssize_t used_bytes = (most_used + 1) * sizeof(int32_t)
        cdef Py_ssize_t group_bytes = most_groups * GROUP_LENGTH * (2 + item_size(self.float32))
        cdef Py_ssize_t n_bytes = used_bytes + group_bytes + CACHE_LINE
        self.workspace.reserve(n_bytes, 2 * n_bytes)
        self.slab.used = <int32_t*>self.workspace.take(used_bytes)
        self.slab.groups = self.workspace.take(group_bytes)
        self.slab_columns = columns
        self.n_used = self.routines.transpose_slab(rare, columns, <int>count, &self.slab)
        return 0

    cdef void pack(self, const int32_t* rows, int count, void* panel, int thread) noexcept nogil:
        self.routines.rare_dots(&self.A.rare, rows, count, &self.slab, self.rare_dots[thread])
        self.routines.pack_common(&self.A.common, rows, count, panel)

    cdef void fill_tile(self, const int32_t* columns, int count, const void* panel, void* tile,
                        int thread) noexcept nogil:
        self.routines.add_common_dots(&self.B.common, columns, count, panel, &self.slab,
                                      self.rare_dots[thread], columns - self.slab_columns, tile)
