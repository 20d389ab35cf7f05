from libc.stdint cimport int32_t

from svmfast._simd._linear cimport PAD, Design, LinearRoutines, Loss, Output
from svmfast._linear._iterates cimport CompiledPasses


cdef enum:
    MAX_CHUNK = 1024  # rows, whose Scratch takes 32 KB and stays in the L1 cache


# One thread's room for a chunk.
cdef struct Scratch:
    int32_t* rows
    int32_t* picked
    double* scores
    double* duals
    double* factors
    double* panel


# One output's work on one chunk.
cdef struct Visit:
    Py_ssize_t place  # among the active outputs
    Py_ssize_t output
    Py_ssize_t first
    Py_ssize_t at  # the first row's index in arrays of outputs x rows
    int count
    int part
    double* sums  # the part's: PAD numbers, and then a vector
    Scratch* scratch


cdef class RowWalk(CompiledPasses):
    cdef readonly object problem
    cdef object poll
    cdef list memory
    cdef const Design* X
    cdef const LinearRoutines* routines
    cdef Loss loss
    cdef const Output* outputs
    cdef Py_ssize_t n_rows, length, stride, n_outputs, n_entries, usual_chunk
    cdef int n_threads, most_threads, vector_parts
    cdef bint shares_chunks
    cdef int32_t* active
    cdef Py_ssize_t n_active
    cdef double* part_sums
    cdef Scratch* scratch
    cdef double work_per_poll, least_polled_work, unpolled_work
    cdef bint has_polled

    # The pass under way.
    cdef int action  # one of the subclass's
    cdef const double* argument
    cdef Py_ssize_t n_parts, n_groups, chunk
    cdef Py_ssize_t stage, n_stages  # Ctrl-C can come in between stages

    # Do the `action`. A subclass must say how.
    cdef void visit(self, Visit* visit) noexcept nogil
    cdef double* doubles(self, Py_ssize_t n) except NULL
    cdef int threads_for(self, double work, int most) except -1 nogil
    cdef int spend(self, double work) except -1 nogil
    cdef void walk(self, Py_ssize_t item, int thread) noexcept nogil
    cdef int walk_all(self, int action, int n_parts, bint together, Py_ssize_t chunk,
                      double work) except -1 nogil
    cdef int run(self, int action, const double* argument, Py_ssize_t first, Py_ssize_t end,
                 bint reads_X) except -1 nogil
    cdef int run_on(self, int action, argument, Py_ssize_t first, Py_ssize_t end,
                    bint reads_X) except -1
    cdef void add_up(self, Visit* visit, const double* scores, const double* duals,
                     const double* before) noexcept nogil
    cdef void add_parts(self, Py_ssize_t place, Py_ssize_t first, Py_ssize_t count,
                        double* out) noexcept nogil
    cdef total(self, Py_ssize_t first, Py_ssize_t count)
    cdef sums(self)

    cdef inline const double* vector(self, Visit* visit) noexcept nogil:
        return self.argument + visit.place * self.stride

    cdef inline double* sums_of(self, Py_ssize_t output, Py_ssize_t part) noexcept nogil:
        return self.part_sums + (output * self.vector_parts + part) * (PAD + self.stride)
