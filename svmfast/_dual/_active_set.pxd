# The variables of one problem, and their gradient. A *variable* is an index into the problem. A
# *position* is an index into the packed arrays of the variables that are active, which is to say
# not shrunk. Positions keep the variables' order, so each group is one range of them.

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from svmfast._kernel._reader cimport KernelReader
from svmfast._simd._memory cimport Doubles, Ints, Longs


@cython.final
cdef class ActiveSet:
    # The problem of _smo.pyx. The variables from `split` on are a second group. The first group
    # sums to `total`, and a second to -total.
    cdef Py_ssize_t n, split
    cdef int n_groups
    cdef Ints rows  # of K
    cdef Doubles p, lower, upper
    cdef double epsilon, total

    # By variable.
    cdef Doubles coef
    cdef Doubles error  # bounds the gradient's rounding error, but for the present `drift`
    cdef Ints position  # -1 when shrunk

    # By position. _smo.pyx explains the offsets `up` and `low`.
    cdef Py_ssize_t size
    cdef int64_t layout  # counts the changes of the positions
    cdef Py_ssize_t[3] group_start
    cdef Ints variable_at, row_at
    cdef Doubles gradient, up, low
    cdef Ints staying, leaving  # their positions before the last shrinking
    cdef double[2] highest, lowest  # each group's extremes in I_up and I_low, from `measure_gap`
    cdef double drift  # of the updates since the last `unshrink`; see KernelReader.add

    # The variables that each shrinking took out, with their gradient at that time.
    cdef Py_ssize_t n_shrinkings
    cdef Ints shrunk
    cdef Doubles shrunk_gradient
    cdef Longs shrunk_start
    # The log: each variable's first move after each shrinking, with the value that it left.
    cdef Py_ssize_t n_logged
    cdef Ints logged
    cdef Doubles logged_coef
    cdef Longs log_start
    cdef Ints logged_after  # by variable: the shrinking that its last entry follows

    # For `update_shrunk`: the variables that have changed, a mark for each, and their old values.
    cdef Ints changed, is_changed
    cdef Doubles old_coef
    # Arguments of one product with K.
    cdef Ints product_rows, product_columns
    cdef Doubles weights, sums

    cdef Py_ssize_t capacity
    cdef object memory

    cdef inline int group_of(self, Py_ssize_t variable) noexcept nogil:
        return variable >= self.split

    # Take up a new problem, at b = 0. `unshrink` must come next.
    cpdef void clear(self) noexcept nogil
    # Set a coefficient. The caller updates the active gradient.
    cdef void set_coef(self, int32_t variable, double value) noexcept nogil
    # Bring these variables' entries into the CPU's cache. Branches on them would wait for each.
    cdef void fetch(self, const int32_t* variables, Py_ssize_t count) noexcept nogil
    cdef void set_offsets(self, Py_ssize_t position) noexcept nogil
    # Find each group's extremes, and return the gap among the active variables.
    cdef double measure_gap(self) noexcept nogil
    cdef double multiplier(self, int group) noexcept nogil
    cdef double resolution(self) noexcept nogil
    # Shrink what cannot violate, given the last `measure_gap`. Returns whether it did.
    cdef bint shrink(self, KernelReader reader) noexcept nogil
    # Shrink all that are not marked, if they are enough. Their coefficients may then be set once.
    cdef void shrink_to(self, const unsigned char* is_active, KernelReader reader) noexcept nogil
    # Make every variable active. `likely_move` guesses how far w has moved since the last call. If
    # it is finite, a gradient that is far from mattering may stay as it is, with a larger error.
    cdef int unshrink(self, KernelReader reader, KernelReader float64,
                      double likely_move) except -1 nogil

    cdef bint looks_shrinkable(self) noexcept nogil
    cdef bint repack(self, const Py_ssize_t* group_end, KernelReader reader) noexcept nogil
    cdef int update_shrunk(self, KernelReader reader, KernelReader float64,
                           double likely_move) except -1 nogil
    cdef double clearance(self, Py_ssize_t place) noexcept nogil
    cdef Py_ssize_t skip_far(self, Py_ssize_t first, Py_ssize_t count, Py_ssize_t n_columns,
                             KernelReader float64, double least,
                             double likely_move) except -1 nogil


cdef inline double up_offset(double coef, double upper, double epsilon) noexcept nogil:
    if coef >= upper:
        return -INFINITY
    return -epsilon if coef >= 0 else epsilon


cdef inline double low_offset(double coef, double lower, double epsilon) noexcept nogil:
    if coef <= lower:
        return INFINITY
    return epsilon if coef <= 0 else -epsilon
