# K between two sets of samples, computed in tiles. `targets` index the first set and `sources` the
# second.

from libc.stdint cimport int32_t, int64_t

from svmfast._kernel._reader cimport KernelReader
from svmfast._simd._routines cimport Formula, Matrix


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
    bint triangle  # whether entries may be left out whose source comes before their target


cdef class KernelMatrix(KernelReader):
    cdef Formula formula
    cdef Matrix target_matrix, source_matrix
    cdef bint by_distances, by_counts
    cdef Scratch* scratch
    cdef double* w
    # What the threads of a shared loop work on.
    cdef const Job* job
    cdef Py_ssize_t first_tile, first_source, end_source

    cdef int sweep(self, const Job* job) except -1 nogil
    cdef void strip(self, Py_ssize_t column, const Scratch* scratch) noexcept nogil
    cdef Py_ssize_t pack(self, const int32_t* targets, int lanes, double* terms,
                         const Scratch* scratch) noexcept nogil
    cdef void raw_tile(self, const int32_t* targets, const int32_t* sources, int count,
                       const Scratch* scratch) noexcept nogil
    cdef void through_w(self) noexcept nogil
