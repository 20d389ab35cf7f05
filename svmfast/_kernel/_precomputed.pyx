"""The solver's readers of a K that the user computes: a matrix, or blocks from Python."""

cimport cython
from cython cimport floating
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from svmfast._simd._memory cimport allocate
from svmfast._parallel._team cimport parallel_for
from svmfast._kernel._reader cimport POLL_WORK, SCALAR_COST, KernelReader
from svmfast._simd._routines cimport CHUNK, Routines, in_order, padded

import numpy as np


cdef extern from * nogil:
    # With 0 and 2: for reading, into the L2 cache. No address can fault.
    void prefetch "__builtin_prefetch"(const void*, int, int)


cdef enum:
    SPAN = 256  # targets that are gathered at once: a chunk of them stays in the L2 cache
    LINE = 8  # float64 entries in a cache line
    STREAM_GAIN = 6  # reading a whole row costs as much as gathering one in this many entries
    PER_POLL = POLL_WORK // SCALAR_COST // 4  # entries, each of which may miss the caches

# A guess at a callable's entry. It has the solver keep rows in its cache.
cdef double CALLED_COST = 500


cdef struct Job:
    const char* entries
    Py_ssize_t n, source_step, target_step  # in entries
    bint narrow  # they are float32
    const Routines* routines
    const int32_t* targets
    const int32_t* sources
    Py_ssize_t n_targets, n_sources
    const double* weights
    void** rows
    double* out


cdef void gather_from(const floating* entries, const Job* job, Py_ssize_t source, Py_ssize_t count,
                      Py_ssize_t first, Py_ssize_t end, double** rows) noexcept nogil:
    cdef const floating* line
    cdef const floating* ahead
    cdef const int32_t* targets = job.targets + first
    cdef const int32_t* sources = job.sources + source
    cdef double* row
    cdef Py_ssize_t s, t
    if job.target_step == 1:
        for s in range(count):
            line = entries + sources[s] * job.source_step
            row = rows[s]
            ahead = entries + sources[min(s + 1, count - 1)] * job.source_step
            for t in range(end - first):
                prefetch(ahead + targets[t], 0, 2)
                row[t] = line[targets[t]]
    else:  # stored by columns
        for t in range(end - first):
            line = entries + targets[t] * job.target_step
            for s in range(count):
                rows[s][t] = line[sources[s]]


cdef void gather(const Job* job, Py_ssize_t source, Py_ssize_t count, Py_ssize_t first,
                 Py_ssize_t end, double** rows) noexcept nogil:
    """rows[s][t] = K[sources[source + s], targets[first + t]]"""
    if job.narrow:
        gather_from(<const float*>job.entries, job, source, count, first, end, rows)
    else:
        gather_from(<const double*>job.entries, job, source, count, first, end, rows)


cdef void fill_rows(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    cdef const Job* job = <Job*>context
    gather(job, first, end - first, 0, job.n_targets, <double**>job.rows + first)


cdef void add_spans(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    cdef const Job* job = <Job*>context
    cdef double[CHUNK * SPAN] tile
    cdef double[SPAN] sums
    cdef double* rows[CHUNK]
    cdef Py_ssize_t chunk, span, i, at, count, length
    cdef Py_ssize_t width = job.routines.width
    for i in range(CHUNK):
        rows[i] = &tile[i * SPAN]
    for chunk in range((job.n_sources + CHUNK - 1) // CHUNK):
        count = min(CHUNK, job.n_sources - chunk * CHUNK)
        for span in range(first, end):
            at = span * SPAN
            length = min(SPAN, job.n_targets - at)
            gather(job, chunk * CHUNK, count, at, at + length, rows)
            for i in range(count if length < SPAN else 0):
                memset(rows[i] + length, 0, (padded(length) - length) * sizeof(double))
            memset(sums, 0, sizeof(sums))
            for i in range((length + width - 1) // width):
                job.routines.weigh(<void**>rows, in_order, <int>count, i * width,
                                 job.weights + chunk * CHUNK, &sums[i * width])
            for i in range(length):
                job.out[at + i] += sums[i]


cdef void add_columns(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    """`add_spans` for all the columns, with nothing to gather. The last tile ends with the row."""
    cdef const Job* job = <Job*>context
    cdef const double* rows[CHUNK]
    cdef Py_ssize_t chunk, i, s, k, count
    cdef Py_ssize_t width = job.routines.width
    for chunk in range((job.n_sources + CHUNK - 1) // CHUNK):
        count = min(CHUNK, job.n_sources - chunk * CHUNK)
        for i in range(count):
            rows[i] = <const double*>job.entries + job.sources[chunk * CHUNK + i] * job.source_step
        for i in range(first, end):
            for s in range(count):  # the CPU cannot follow so many rows by itself
                for k in range(width // LINE):
                    prefetch(rows[s] + (i + 1) * width + k * LINE, 0, 2)
            job.routines.weigh(<void**>rows, in_order, <int>count, min(i * width, job.n - width),
                             job.weights + chunk * CHUNK, job.out + i * width)


@cython.final
cdef class MatrixEntries(KernelReader):
    """Reads a float32 or float64 matrix where it lies. Its rows or its columns are contiguous."""

    cdef Job job
    cdef bint streams

    def __init__(self, matrix, roundoff, int n_threads, poll):
        super().__init__(False, roundoff, n_threads, poll)
        self.memory.append(matrix)
        self.entry_cost = SCALAR_COST
        self.job.routines = self.routines
        self.job.entries = <const char*><size_t>matrix.ctypes.data
        self.job.source_step = matrix.strides[0] // matrix.itemsize
        self.job.target_step = matrix.strides[1] // matrix.itemsize
        self.job.n = len(matrix)
        # A row is at most two targets.
        self.job.out = <double*>allocate(self.memory, 2 * padded(self.job.n) * sizeof(double))
        self.job.narrow = matrix.dtype == np.float32

    cdef int accumulate(self, const int32_t* targets, Py_ssize_t n_targets,
                        const int32_t* sources, Py_ssize_t n_sources,
                        const double* weights, double* out) except -1 nogil:
        cdef Py_ssize_t t, at
        cdef Py_ssize_t n = self.job.n
        cdef Py_ssize_t width = self.routines.width
        self.streams = (not self.job.narrow and self.job.target_step == 1 and n >= width
                        and n_targets * STREAM_GAIN >= n)
        self.job.weights = weights
        self.job.rows = NULL
        memset(self.job.out, 0, (padded(n) if self.streams else n_targets) * sizeof(double))
        self.sweep(targets, n_targets, sources, n_sources)
        for t in range(n_targets):
            at = targets[t] if self.streams else t
            if self.streams and at >= n - n % width:
                at += width - n % width
            out[t] += self.job.out[at]
        return 0

    cdef int fill(self, const int32_t* targets, Py_ssize_t n_targets,
                  const int32_t* sources, Py_ssize_t n_sources, void** rows) except -1 nogil:
        self.job.weights = NULL
        self.job.rows = rows
        return self.sweep(targets, n_targets, sources, n_sources)

    cdef int sweep(self, const int32_t* targets, Py_ssize_t n_targets,
                   const int32_t* sources, Py_ssize_t n_sources) except -1 nogil:
        """Do the job for whole chunks of sources at a time, with a poll in between."""
        cdef Py_ssize_t count
        cdef Py_ssize_t depth = CHUNK * (1 + PER_POLL // CHUNK // max(n_targets, 1))
        cdef double work
        self.job.targets = targets
        self.job.n_targets = n_targets
        self.job.sources = sources
        self.n_entries += n_targets * n_sources
        while n_sources and n_targets:
            self.job.n_sources = count = min(depth, n_sources)
            work = self.entry_cost * count * n_targets
            if self.job.rows:
                parallel_for(fill_rows, &self.job, count, self.threads_for(work))
                self.job.rows += count
            else:
                parallel_for(add_columns if self.streams else add_spans, &self.job,
                      (self.job.n - 1) // self.routines.width + 1 if self.streams
                      else (n_targets - 1) // SPAN + 1, self.threads_for(work))
                self.job.weights += count
            self.job.sources += count
            n_sources -= count
            self.spend(4 * work)
        return 0


cdef object copy_of(const int32_t* items, Py_ssize_t count):
    result = np.empty(count, np.int32)
    cdef int32_t[::1] view = result
    memcpy(&view[0], items, count * sizeof(int32_t))
    return result


@cython.final
cdef class CalledEntries(KernelReader):
    """Asks a CalledBlocks for its pieces."""

    cdef object blocks

    def __init__(self, blocks, roundoff, poll):
        super().__init__(False, roundoff, 1, poll)
        self.blocks = blocks
        self.entry_cost = CALLED_COST

    cdef int accumulate(self, const int32_t* targets, Py_ssize_t n_targets,
                        const int32_t* sources, Py_ssize_t n_sources,
                        const double* weights, double* out) except -1 nogil:
        with gil:
            return self.read(targets, n_targets, sources, n_sources, weights, out, NULL)

    cdef int fill(self, const int32_t* targets, Py_ssize_t n_targets,
                  const int32_t* sources, Py_ssize_t n_sources, void** rows) except -1 nogil:
        with gil:
            return self.read(targets, n_targets, sources, n_sources, NULL, NULL, rows)

    cdef int read(self, const int32_t* targets, Py_ssize_t n_targets, const int32_t* sources,
                  Py_ssize_t n_sources, const double* weights, double* out, void** rows) except -1:
        cdef const double[:, ::1] piece
        cdef Py_ssize_t s, t, top, left
        if not (n_targets and n_sources):
            return 0
        for down, across, piece in self.blocks.pieces(copy_of(sources, n_sources),
                                                      copy_of(targets, n_targets)):
            top = down.start
            left = across.start
            for s in range(piece.shape[0]):
                if rows:
                    memcpy(<double*>rows[top + s] + left, &piece[s, 0],
                           piece.shape[1] * sizeof(double))
                else:
                    for t in range(piece.shape[1]):
                        out[left + t] += weights[top + s] * piece[s, t]
            self.poll()
        self.n_entries += n_targets * n_sources
        return 0
