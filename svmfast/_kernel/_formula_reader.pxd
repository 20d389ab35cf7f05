# K between two sets of samples, computed in tiles. _simd/simd.h defines tiles and panels.

from libc.stdint cimport int32_t, int64_t

from svmfast._kernel._reader cimport KernelReader
from svmfast._kernel._sparse_sums cimport SparseSums
from svmfast._simd._memory cimport Workspace
from svmfast._simd._routines cimport Formula, Matrix


cdef struct TileBuffers:  # one thread's
    void* panel
    void* tile
    void* mirrored  # a transposed part of the tile
    int thread


cdef struct Segments:  # see the class SparseWeights
    const int64_t* first_segment  # of each chunk
    const int64_t* first_entry  # of each segment
    const int32_t* output  # of each segment
    const int32_t* pick  # each entry's place in its chunk
    const double* weight  # of each entry


cdef struct TileTask:  # one of `weights`, `stored` and `segments` is set
    const int32_t* rows
    const int32_t* columns
    Py_ssize_t n_rows, n_columns
    const double* weights
    void** stored
    const Segments* segments
    double* out
    bint is_mirrored  # rows and columns are the same, and only a triangle is computed
    # With `weights`, what the other triangle gives to `out`: from each of the present strips, for
    # the present slab, and in all.
    double* strip_sums
    double* mirrored_sums


cdef class FormulaReader(KernelReader):
    cdef Formula formula
    cdef Matrix A, B
    cdef bint by_distances, is_symmetric
    cdef bint has_few_dots  # whether its sums are dot products of dense rows, in one run
    cdef SparseSums sparse_sums  # or None
    cdef Py_ssize_t slab_size
    # For distances of sparse samples, as `sparse_distances` takes them.
    cdef const double* own_of_A
    cdef const double* own_of_B
    cdef double distance_reach
    cdef TileBuffers* buffers
    cdef double* w
    cdef Workspace mirror_memory
    # What the threads of a parallel loop work on.
    cdef const TileTask* task
    cdef Py_ssize_t first_strip, first_column, end_column

    cdef int run(self, const TileTask* task) except -1 nogil
    cdef void do_strip(self, Py_ssize_t first_row, const TileBuffers* buffers) noexcept nogil
    cdef void weigh_mirrored(self, Py_ssize_t at, int count, void** lines, Py_ssize_t first_row,
                             double* sums) noexcept nogil
    cdef void add_strip_sums(self, Py_ssize_t n_strips) noexcept nogil
    cdef void store_mirrored(self, Py_ssize_t at, int count, Py_ssize_t first_row, int n_lanes,
                             const TileBuffers* buffers) noexcept nogil
    cdef void weigh_segments(self, Py_ssize_t chunk, void** lines, Py_ssize_t first_row,
                             int n_lanes, double* sums) noexcept nogil
    cdef int begin_slab(self, const int32_t* columns, Py_ssize_t count) except -1 nogil
    cdef void pack(self, const int32_t* rows, int n_lanes, double* terms,
                   const TileBuffers* buffers) noexcept nogil
    cdef void weigh_chunk(self, const int32_t* rows, const double* terms, const int32_t* columns,
                          int count, const double* weights, double* sums,
                          const TileBuffers* buffers) noexcept nogil
    cdef void sum_features(self, const int32_t* rows, const int32_t* columns, int count,
                           const TileBuffers* buffers) noexcept nogil
    cdef void through_w(self) noexcept nogil
