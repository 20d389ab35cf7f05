"""The solver's readers of a K that the user computes: a matrix, or a function.

K is taken to be symmetric. Where the solver asks for column j, both read the user's row j.
"""

cimport cython
from cython cimport floating
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from svmfast._kernel._reader cimport POLL_WORK, SCALAR_COST, KernelReader
from svmfast._parallel._team cimport parallel_for
from svmfast._simd._memory cimport doubles
from svmfast._simd._routines cimport CHUNK, Routines, in_order, padded

import numpy as np


cdef extern from * nogil:
    # With 0 and 2: for reading, into the L2 cache. No address can fault.
    void prefetch "__builtin_prefetch"(const void*, int, int)


cdef enum:
    SPAN = 256  # rows that are gathered at once: with a chunk of columns they stay in the L2 cache
    LINE = 8  # float64 entries in a cache line
    STREAM_GAIN = 6  # reading a whole column costs as much as gathering one in this many entries
    PER_POLL = POLL_WORK // SCALAR_COST // 4  # entries, each of which may miss the caches

# A guess at a callable's entry. It has the solver keep rows in its cache.
cdef double CALLABLE_COST = 500


cdef struct GatherTask:  # one of `weights` and `stored` is set
    const char* entries
    Py_ssize_t n
    Py_ssize_t column_step, row_step  # in entries
    bint float32
    const Routines* routines
    const int32_t* rows
    const int32_t* columns
    Py_ssize_t n_rows, n_columns
    const double* weights
    void** stored
    double* out


cdef void gather_from(const floating* entries, const GatherTask* task, Py_ssize_t first_column,
                      Py_ssize_t count, Py_ssize_t first, Py_ssize_t end,
                      double** out) noexcept nogil:
    cdef const floating* line
    cdef const floating* ahead
    cdef const int32_t* rows = task.rows + first
    cdef const int32_t* columns = task.columns + first_column
    cdef double* to
    cdef Py_ssize_t i, j
    if task.row_step == 1:
        for j in range(count):
            line = entries + columns[j] * task.column_step
            to = out[j]
            ahead = entries + columns[min(j + 1, count - 1)] * task.column_step
            for i in range(end - first):
                prefetch(ahead + rows[i], 0, 2)
                to[i] = line[rows[i]]
    else:  # in Fortran's order
        for i in range(end - first):
            line = entries + rows[i] * task.row_step
            for j in range(count):
                out[j][i] = line[columns[j]]


cdef void gather(const GatherTask* task, Py_ssize_t first_column, Py_ssize_t count,
                 Py_ssize_t first, Py_ssize_t end, double** out) noexcept nogil:
    """out[j][i] = K[rows[first + i], columns[first_column + j]]"""
    if task.float32:
        gather_from(<const float*>task.entries, task, first_column, count, first, end, out)
    else:
        gather_from(<const double*>task.entries, task, first_column, count, first, end, out)


cdef void fill_columns(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    cdef const GatherTask* task = <GatherTask*>context
    gather(task, first, end - first, 0, task.n_rows, <double**>task.stored + first)


cdef void add_spans(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    cdef const GatherTask* task = <GatherTask*>context
    cdef double[CHUNK * SPAN] tile
    cdef double[SPAN] sums
    cdef double* lines[CHUNK]
    cdef Py_ssize_t chunk, span, i, j, at, count, length
    cdef Py_ssize_t width = task.routines.width
    for j in range(CHUNK):
        lines[j] = &tile[j * SPAN]
    for chunk in range((task.n_columns + CHUNK - 1) // CHUNK):
        count = min(CHUNK, task.n_columns - chunk * CHUNK)
        for span in range(first, end):
            at = span * SPAN
            length = min(SPAN, task.n_rows - at)
            gather(task, chunk * CHUNK, count, at, at + length, lines)
            if length < SPAN:
                for j in range(count):
                    memset(lines[j] + length, 0, (padded(length) - length) * sizeof(double))
            memset(sums, 0, sizeof(sums))
            for i in range((length + width - 1) // width):
                task.routines.weigh(<void**>lines, in_order, <int>count, i * width,
                                    task.weights + chunk * CHUNK, &sums[i * width])
            for i in range(length):
                task.out[at + i] += sums[i]


cdef void add_all_rows(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    """`add_spans` for every row of K, with nothing to gather. The last tile ends where K does."""
    cdef const GatherTask* task = <GatherTask*>context
    cdef const double* entries = <const double*>task.entries
    cdef const double* lines[CHUNK]
    cdef Py_ssize_t chunk, tile, j, k, count, offset
    cdef Py_ssize_t width = task.routines.width
    for chunk in range((task.n_columns + CHUNK - 1) // CHUNK):
        count = min(CHUNK, task.n_columns - chunk * CHUNK)
        for j in range(count):
            lines[j] = entries + task.columns[chunk * CHUNK + j] * task.column_step
        for tile in range(first, end):
            for j in range(count):  # the CPU cannot follow so many lines by itself
                for k in range(width // LINE):
                    prefetch(lines[j] + (tile + 1) * width + k * LINE, 0, 2)
            offset = min(tile * width, task.n - width)
            task.routines.weigh(<void**>lines, in_order, <int>count, offset,
                                task.weights + chunk * CHUNK, task.out + tile * width)


@cython.final
cdef class PrecomputedReader(KernelReader):
    """Reads a float32 or float64 matrix where it lies. Its rows or its columns are contiguous."""

    cdef GatherTask task
    cdef bint streams  # whether a product reads whole columns

    def __init__(self, matrix, roundoff, int n_threads, poll):
        super().__init__(False, roundoff, n_threads, poll)
        self.memory.append(matrix)
        self.entry_cost = SCALAR_COST
        self.task.routines = self.routines
        self.task.entries = <const char*><size_t>matrix.ctypes.data
        self.task.column_step = matrix.strides[0] // matrix.itemsize
        self.task.row_step = matrix.strides[1] // matrix.itemsize
        self.task.n = len(matrix)
        self.task.out = doubles(self.memory, 2 * padded(self.task.n))  # a row may be asked twice
        self.task.float32 = matrix.dtype == np.float32

    cdef int accumulate(self, const int32_t* rows, Py_ssize_t n_rows,
                        const int32_t* columns, Py_ssize_t n_columns,
                        const double* weights, double* out) except -1 nogil:
        cdef Py_ssize_t i, at
        cdef Py_ssize_t n = self.task.n
        cdef Py_ssize_t width = self.routines.width
        cdef bint can_stream = not self.task.float32 and self.task.row_step == 1 and n >= width
        self.streams = can_stream and n_rows * STREAM_GAIN >= n
        cdef Py_ssize_t n_sums = padded(n) if self.streams else n_rows
        self.task.weights = weights
        self.task.stored = NULL
        memset(self.task.out, 0, n_sums * sizeof(double))
        self.run(rows, n_rows, columns, n_columns)
        for i in range(n_rows):
            at = rows[i] if self.streams else i
            if self.streams and at >= n - n % width:  # in the last tile, which starts early
                at += width - n % width
            out[i] += self.task.out[at]
        return 0

    cdef int fill(self, const int32_t* rows, Py_ssize_t n_rows,
                  const int32_t* columns, Py_ssize_t n_columns, void** out) except -1 nogil:
        self.task.weights = NULL
        self.task.stored = out
        return self.run(rows, n_rows, columns, n_columns)

    cdef int run(self, const int32_t* rows, Py_ssize_t n_rows,
                 const int32_t* columns, Py_ssize_t n_columns) except -1 nogil:
        """Do the task for whole chunks of columns at a time, with a poll in between."""
        cdef Py_ssize_t slab_size = CHUNK * (1 + PER_POLL // CHUNK // max(n_rows, 1))
        cdef Py_ssize_t n_tiles = (self.task.n - 1) // self.routines.width + 1
        cdef Py_ssize_t n_spans = (n_rows - 1) // SPAN + 1
        cdef Py_ssize_t count
        cdef double work
        cdef int n_threads
        self.task.rows = rows
        self.task.n_rows = n_rows
        self.task.columns = columns
        self.n_entries += n_rows * n_columns
        while n_columns and n_rows:
            count = min(slab_size, n_columns)
            self.task.n_columns = count
            work = self.entry_cost * count * n_rows
            n_threads = self.threads_for(work)
            if self.task.stored:
                parallel_for(fill_columns, &self.task, count, n_threads)
                self.task.stored += count
            elif self.streams:
                parallel_for(add_all_rows, &self.task, n_tiles, n_threads)
                self.task.weights += count
            else:
                parallel_for(add_spans, &self.task, n_spans, n_threads)
                self.task.weights += count
            self.task.columns += count
            n_columns -= count
            self.spend(4 * work)
        return 0


cdef object copy_of(const int32_t* items, Py_ssize_t count):
    result = np.empty(count, np.int32)
    cdef int32_t[::1] view = result
    memcpy(&view[0], items, count * sizeof(int32_t))
    return result


@cython.final
cdef class CallableReader(KernelReader):
    """Asks a CallableOperator for its pieces."""

    cdef object K

    def __init__(self, K, roundoff, poll):
        super().__init__(False, roundoff, 1, poll)
        self.K = K
        self.entry_cost = CALLABLE_COST

    cdef int accumulate(self, const int32_t* rows, Py_ssize_t n_rows,
                        const int32_t* columns, Py_ssize_t n_columns,
                        const double* weights, double* out) except -1 nogil:
        with gil:
            return self.read(rows, n_rows, columns, n_columns, weights, out, NULL)

    cdef int fill(self, const int32_t* rows, Py_ssize_t n_rows,
                  const int32_t* columns, Py_ssize_t n_columns, void** out) except -1 nogil:
        with gil:
            return self.read(rows, n_rows, columns, n_columns, NULL, NULL, out)

    cdef int read(self, const int32_t* rows, Py_ssize_t n_rows, const int32_t* columns,
                  Py_ssize_t n_columns, const double* weights, double* sums,
                  void** stored) except -1:
        cdef const double[:, ::1] piece
        cdef Py_ssize_t i, j, first_row, first_column
        if not (n_rows and n_columns):
            return 0
        pieces = self.K.pieces(copy_of(columns, n_columns), copy_of(rows, n_rows))
        for some_columns, some_rows, piece in pieces:
            first_column = some_columns.start
            first_row = some_rows.start
            for j in range(piece.shape[0]):
                if stored:
                    memcpy(<double*>stored[first_column + j] + first_row, &piece[j, 0],
                           piece.shape[1] * sizeof(double))
                else:
                    for i in range(piece.shape[1]):
                        sums[first_row + i] += weights[first_column + j] * piece[j, i]
            self.poll()
        self.n_entries += n_rows * n_columns
        return 0
