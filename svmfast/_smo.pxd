cimport cython
from libc.stdint cimport int64_t

from svmfast._dual._active_set cimport ActiveSet
from svmfast._dual._certificate cimport Certificate
from svmfast._dual._iterate cimport Iterate
from svmfast._dual._momentum cimport Momentum
from svmfast._dual._newton_round cimport NewtonRound
from svmfast._dual._working_set cimport WorkingSet


@cython.final
cdef class Solver:
    cdef readonly ActiveSet active
    cdef readonly Iterate iterate
    cdef readonly NewtonRound newton
    cdef readonly Momentum momentum
    cdef readonly Certificate certificate
    cdef WorkingSet working_set

    cdef readonly double tol
    cdef readonly double gap  # true after `certify`; until then, among the active variables
    cdef readonly bint paused  # whether `optimise` has run out of work
    cdef public int64_t n_steps
    cdef readonly int64_t max_steps
    cdef bint shrinking
    cdef object __weakref__

    cdef int start(self, const double* coef, double tol,
                   const unsigned char* is_active) except -1 nogil
    cdef bint optimise(self, double max_work) except -1 nogil
    cdef bint certify(self) except -1 nogil
    cpdef double target(self) noexcept nogil

    cdef int smo_round(self) except -1 nogil
    cdef int64_t take_steps(self, WorkingSet B, double target, int64_t max_steps) except -1 nogil
    cdef double step(self, WorkingSet B, int group, int i, int j, double violation,
                     double relaxation) noexcept nogil
