"""The interface through which the solver reads K, and what all its implementations share."""

from libc.math cimport fabs
from libc.stdint cimport int32_t

from svmfast._parallel._grain cimport threads_for as threads_for_grain
from svmfast._parallel._team cimport parallel_for
from svmfast._simd._routines cimport CHUNK, Routines, in_order, routines_for
from svmfast._simd._thresholds cimport list_threshold

import numpy as np

cdef double THREAD_WORK = 3e5  # a few microseconds: what waking a thread costs
list_threshold("entries.THREAD_WORK", &THREAD_WORK)


cdef struct Combination:
    const Routines* routines
    void** stored
    Py_ssize_t n_columns
    const double* weights
    double* out


cdef void weigh_stored(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    cdef const Combination* job = <Combination*>context
    cdef Py_ssize_t tile, chunk, at
    cdef Py_ssize_t width = job.routines.width
    for chunk in range((job.n_columns + CHUNK - 1) // CHUNK):
        at = chunk * CHUNK
        for tile in range(first, end):
            job.routines.weigh(job.stored + at, in_order, min(CHUNK, job.n_columns - at),
                               tile * width, job.weights + at, job.out + tile * width)


cdef class KernelReader:
    """A subclass implements `accumulate` and `fill`, and sets `entry_cost`."""

    def __init__(self, bint float32, roundoff, int n_threads, poll):
        self.float32 = float32
        self.roundoff = roundoff
        self.routines = routines_for(float32)
        self.column_roundoff = self.roundoff
        self.n_threads = n_threads
        self.poll = poll
        self.next_poll = POLL_WORK
        self.memory = []

    cdef int accumulate(self, const int32_t* rows, Py_ssize_t n_rows,
                        const int32_t* columns, Py_ssize_t n_columns,
                        const double* weights, double* out) except -1 nogil:
        raise NotImplementedError

    cdef int accumulate_square(self, const int32_t* samples, Py_ssize_t n, const double* weights,
                               double* out) except -1 nogil:
        return self.accumulate(samples, n, samples, n, weights, out)

    cdef double add(self, const int32_t* rows, Py_ssize_t n_rows,
                    const int32_t* columns, Py_ssize_t n_columns, const double* weights,
                    double* out, double* errors, const int32_t* places) except? -1 nogil:
        self.accumulate(rows, n_rows, columns, n_columns, weights, out)
        return self.drift(columns, n_columns, weights)

    cdef double drift(self, const int32_t* columns, Py_ssize_t n_columns,
                      const double* weights) noexcept nogil:
        cdef Py_ssize_t j
        cdef double total = 0
        for j in range(n_columns):
            total += fabs(weights[j]) * self.column_roundoff[columns[j]]
        return total

    def bounded_product(self, const int32_t[::1] rows, const int32_t[::1] columns,
                        const double[::1] weights):
        """K[rows][:, columns] @ weights, and a bound on the error of each sum."""
        cdef Py_ssize_t i
        cdef Py_ssize_t n = rows.shape[0]
        cdef const int32_t[::1] places = np.arange(n, dtype=np.int32)
        result = np.zeros((2, n))
        cdef double[:, ::1] out = result
        cdef double drift
        if n and columns.shape[0]:
            with nogil:
                drift = self.add(&rows[0], n, &columns[0], columns.shape[0], &weights[0],
                                 &out[0, 0], &out[1, 0], &places[0])
                for i in range(n):
                    out[1, i] += drift * self.roundoff[rows[i]]
        return result[0], result[1]

    cdef int fill(self, const int32_t* rows, Py_ssize_t n_rows,
                  const int32_t* columns, Py_ssize_t n_columns, void** out) except -1 nogil:
        raise NotImplementedError

    cdef int fill_square(self, const int32_t* samples, Py_ssize_t n, void** out) except -1 nogil:
        return self.fill(samples, n, samples, n, out)

    cdef int combine(self, void** stored, Py_ssize_t n_columns, const double* weights,
                     Py_ssize_t n_rows, double* out) except -1 nogil:
        cdef Combination job = Combination(self.routines, stored, n_columns, weights, out)
        cdef double work = SCALAR_COST / 2.0 * n_columns * n_rows
        cdef Py_ssize_t n_tiles = (n_rows - 1) // self.routines.width + 1
        parallel_for(weigh_stored, &job, n_tiles, self.threads_for(work))
        return self.spend(work)

    cdef int threads_for(self, double work) noexcept nogil:
        return threads_for_grain(work, THREAD_WORK, self.n_threads)

    cdef int spend(self, double work) except -1 nogil:
        self.work += work
        if self.work >= self.next_poll:
            self.next_poll = self.work + POLL_WORK
            with gil:
                self.poll()
        return 0
