# The variables of one problem and their scores. A *variable* is an index into the problem;
# a *position* is an index into the packed arrays of the variables that are still active.
# Positions keep the variables' order, so each group is one range of them.

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from svmfast._simd._memory cimport Doubles, Ints, Longs
from svmfast._kernel._reader cimport KernelReader


@cython.final
cdef class ActiveSet:
    # The problem, which the owner fills in. The first group sums to `total`, a second to -total.
    cdef Ints rows
    cdef Doubles linear, low, high
    cdef double epsilon, total
    cdef Py_ssize_t n, split
    cdef int n_groups

    # By variable.
    cdef Doubles coef
    cdef Doubles error  # bounds the score's rounding error, but for the current `drift`
    cdef Ints position  # -1 when parked

    # By position. The score for rising is score + rise, and for falling, score + fall.
    cdef Py_ssize_t size
    cdef Py_ssize_t[3] group_start
    cdef Ints variable, row
    cdef Doubles score, rise, fall
    cdef Ints survivors, leavers  # their positions before the last `shrink`
    cdef double[2] top, bottom  # each group's extremes, from `measure`
    cdef double drift  # of the active scores' updates since the last `restore`; see Entries.add

    # Parked variables, and the first move of each variable after each parking.
    cdef Ints parked, moved
    cdef Ints moved_in  # by variable: the parking that its last entry follows
    cdef Doubles parked_score, moved_from
    cdef Longs parked_start, moved_start
    cdef Py_ssize_t n_parkings, n_moved

    # For `catch_up`: the variables that have changed, each one's mark, and what it was.
    cdef Ints changed, is_changed
    cdef Doubles was
    # Arguments of one product.
    cdef Ints targets, sources
    cdef Doubles weights, sums

    cdef Py_ssize_t capacity
    cdef list memory

    cdef void clear(self) noexcept nogil
    cdef double level(self, int group) noexcept nogil
    cdef double resolution(self) noexcept nogil
    cdef double measure(self) noexcept nogil
    cdef void move(self, int32_t variable, double value) noexcept nogil
    cdef void mark_directions(self, Py_ssize_t position) noexcept nogil
    cdef bint shrink(self, KernelReader kernel) noexcept nogil
    # Park all that are not `awake`, if they are enough. Parked coefficients may then `move` once.
    cdef void lull(self, const unsigned char* awake, KernelReader kernel) noexcept nogil
    # `likely_move` guesses how far w has moved since the last call. If it is finite, scores that
    # are far from mattering may stay as they are, with a larger error.
    cdef int restore(self, KernelReader kernel, KernelReader exact, double likely_move) except -1 nogil

    cdef bint looks_shrinkable(self) noexcept nogil
    cdef bint park(self, const Py_ssize_t* group_end, KernelReader kernel) noexcept nogil
    cdef int catch_up(self, KernelReader kernel, KernelReader exact, double likely_move) except -1 nogil
    cdef double clearance(self, Py_ssize_t place) noexcept nogil
    cdef Py_ssize_t spare_the_far(self, Py_ssize_t first, Py_ssize_t count, Py_ssize_t n_sources,
                                  KernelReader exact, double least, double likely_move) except -1 nogil


# The term -epsilon |b| puts a kink at 0, which acts as one more bound.

cdef inline double rise_of(double coef, double high, double epsilon) noexcept nogil:
    return -INFINITY if coef >= high else -epsilon if coef >= 0 else epsilon


cdef inline double fall_of(double coef, double low, double epsilon) noexcept nogil:
    return INFINITY if coef <= low else epsilon if coef <= 0 else -epsilon
