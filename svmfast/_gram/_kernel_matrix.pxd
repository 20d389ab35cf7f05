# K between two sets of samples, in one precision. Its users know no kernel and no storage.
# `targets` index the first set and `sources` the second. One thread uses an instance at a
# time. Methods that can raise call `poll`, which lets Ctrl-C through.

cimport cython
from libc.stdint cimport int32_t, int64_t

from svmfast._simd._leaves cimport Formula, Leaves, Matrix


cdef struct Scratch:  # one thread's
    void* panel
    void* tile
    int32_t* slot_of
    int32_t* used


cdef struct Segments:  # see the class Mixture
    const int64_t* first_segment
    const int64_t* first_entry
    const int32_t* output
    const int32_t* pick
    const double* weight


cdef struct Job:  # one of `weights`, `rows` and `mixture` is set
    const int32_t* targets
    const int32_t* sources
    Py_ssize_t n_targets, n_sources
    const double* weights
    void** rows
    const Segments* mixture
    double* out


@cython.final
cdef class KernelMatrix:
    cdef readonly bint single
    cdef readonly double entry_cost  # in float32 multiply-adds, the unit of all work
    cdef public bint keeps_w  # products go through w, and cost far less than entries
    cdef readonly double work
    cdef readonly int64_t n_entries
    # An entry, with its share of a weighted sum, is off by at most roundoff[i] * roundoff[j].
    cdef const double[::1] roundoff

    cdef const Leaves* leaves
    cdef Formula formula
    cdef Matrix target_matrix, source_matrix
    cdef bint by_distances, given
    cdef int n_threads
    cdef Scratch* scratch
    cdef double* w
    cdef int32_t* identity
    cdef double next_poll
    cdef object poll
    cdef list memory
    # What the threads of a shared loop work on.
    cdef const Job* job
    cdef Py_ssize_t first_tile, first_source, end_source

    # out[t] += the sum of weights[s] * K[targets[t], sources[s]]
    cdef int accumulate(self, const int32_t* targets, Py_ssize_t n_targets,
                        const int32_t* sources, Py_ssize_t n_sources,
                        const double* weights, double* out) except -1 nogil
    # rows[s][t] = K[targets[t], sources[s]]
    cdef int fill(self, const int32_t* targets, Py_ssize_t n_targets,
                  const int32_t* sources, Py_ssize_t n_sources, void** rows) except -1 nogil
    # `accumulate` from filled rows, bit for bit. Rows and `out` must be padded.
    cdef int combine(self, void** rows, Py_ssize_t n_rows, const double* weights,
                     Py_ssize_t n_targets, double* out) except -1 nogil
    # The threads that this much work is worth.
    cdef int threads_for(self, double work) noexcept nogil
    # Count work, and poll when enough has passed.
    cdef int spend(self, double work) except -1 nogil

    cdef int sweep(self, const Job* job) except -1 nogil
    cdef void strip(self, Py_ssize_t column, const Scratch* scratch) noexcept nogil
    cdef void raw_tile(self, const int32_t* targets, const int32_t* sources, int count,
                       const Scratch* scratch) noexcept nogil
    cdef void through_w(self) noexcept nogil
