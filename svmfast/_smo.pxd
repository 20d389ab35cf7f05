cimport cython
from libc.stdint cimport int32_t, int64_t

from svmfast._simd._memory cimport Doubles, Ints, Longs
from svmfast._kernel._reader cimport KernelReader
from svmfast._dual._stored_pair cimport HeldPair
from svmfast._kernel_cache cimport RowCache
from svmfast._dual._active_set cimport ActiveSet
from svmfast._dual._working_set cimport Block
from svmfast._dual._certificate cimport Certificate
from svmfast._dual._newton cimport Newton
from svmfast._dual._pace cimport Pace


@cython.final
cdef class Solver:
    cdef readonly int64_t n_steps
    cdef int64_t n_newton_steps
    cdef readonly double gap  # true after `certify`; until then, among the active variables
    cdef readonly double tol
    cdef readonly double work, gain  # since `start`; neither depends on threads or the cache
    cdef readonly bint paused  # whether `advance` has run out of work
    cdef readonly KernelReader exact, rounded
    cdef ActiveSet active
    cdef HeldPair held  # `exact`, if it is one
    cdef object __weakref__

    # Begin on the problem in `active`, at a feasible point. With `afresh` false, only the bounds
    # may have changed since the last `certify`, and its scores are carried over.
    cdef int start(self, const double* coef, double tol, bint afresh) except -1 nogil
    # Do rounds until the gap looks small enough or the steps run out. Returns False if the work
    # since `start` reaches `max_work` first. Such a pause changes nothing.
    cdef bint advance(self, double max_work) except -1 nogil
    # Find the true gap, and keep the scores in float64 from here on. Returns whether the gap, and
    # the rounding of the scores, are at most `tol`.
    cdef bint certify(self) except -1 nogil
    cpdef double target(self) noexcept nogil

    cdef bint sparing  # whether scores that cannot matter may go stale
    cdef double restored_gain
    cdef bint single_scores, single_block, shrinking
    cdef RowCache cache
    cdef Block block
    cdef Certificate certificate
    cdef Newton newton
    cdef Pace pace
    cdef int64_t max_steps
    cdef double coef_noise, worst_roundoff, single_error, single_effect
    cdef Py_ssize_t size, n_moved, n_free, n_changes
    cdef Ints members, previous, positions, uncached, moved, sources
    cdef Doubles weights, best
    cdef Longs where
    cdef void** cached_rows
    cdef void** new_rows
    cdef list memory

    cdef int exact_scores(self) except -1 nogil
    cdef void* kernel(self) noexcept nogil
    cdef bint suits_float32(self) noexcept nogil
    cdef void reset(self, double tol) noexcept nogil
    cdef int jump(self, const double* coef, bint afresh) except -1 nogil
    cdef int go_to(self, const double* coef) except -1 nogil
    cdef double noise(self) noexcept nogil
    cdef void count_noise(self, double old, double new, double roundoff) noexcept nogil
    cdef void recount(self, KernelReader kernel) noexcept nogil
    cdef int restore(self) except -1 nogil
    cdef int smo_round(self) except -1 nogil
    cdef bint recall_support(self) noexcept nogil
    cdef void select(self) noexcept nogil
    cdef void hide(self, Py_ssize_t position) noexcept nogil
    cdef void add_violators(self, Py_ssize_t group, bint falling, Py_ssize_t count) noexcept nogil
    cdef int solve_whole(self) except -1 nogil
    cdef int solve_block(self, KernelReader kernel) except -1 nogil
    cdef int step(self, KernelReader kernel, double share, double floor,
                  int64_t max_steps) except -1 nogil
    cdef void* newton_kernel(self) noexcept nogil
    cdef double newton_price(self) noexcept nogil
    cdef int newton_round(self) except -1 nogil
    cdef double move_free(self, const double* coef) except? -1 nogil
    cdef double update_work(self, Py_ssize_t n_moved) noexcept nogil
    cdef void move(self, int32_t v, double new) noexcept nogil
    cdef int update_scores(self, KernelReader kernel, bint through_cache) except -1 nogil
    cdef int update_through_cache(self, KernelReader kernel, Py_ssize_t first,
                                  Py_ssize_t count) except -1 nogil
