cimport cython
from libc.stdint cimport int64_t

from svmfast._dual._iterate cimport Iterate
from svmfast._dual._newton cimport Newton


@cython.final
cdef class NewtonRound:
    cdef readonly int64_t n_taken  # in all solves

    cdef Iterate iterate
    cdef Newton newton
    cdef double saved_work  # of SMO's steps, that a Newton step might have saved
    cdef double patience  # how many times its cost a Newton step waits for
    cdef double smo_rate  # the last SMO round's gain for its work

    cdef void reset(self) noexcept nogil
    # The work of SMO's steps after which a Newton step is due.
    cdef double price(self, double gap) noexcept nogil
    cdef bint is_due(self, double gap) noexcept nogil
    cdef int take(self, double gap) except -1 nogil
    cdef void note_smo_round(self, double gain, double work, double steps_work) noexcept nogil

    cdef void* reader(self, double gap) noexcept nogil
    cdef double move_free(self, const double* coef) except? -1 nogil
