# A Newton step on all the free variables at once.

cimport cython
from libc.stdint cimport int32_t

from svmfast._simd._memory cimport Workspace
from svmfast._kernel._reader cimport KernelReader
from svmfast._dual._active_set cimport ActiveSet
from svmfast._linalg._kernel_cholesky cimport Factor


@cython.final
cdef class Newton:
    # The result of `solve`: the free variables, their slopes before the step, their values after.
    cdef Py_ssize_t size
    cdef int32_t* members
    cdef double* slope
    cdef double* coef
    cdef double work

    cdef double caution  # the multiple of the usual diagonal that the next step takes

    cdef Workspace workspace

    # By member.
    cdef int32_t* rows
    cdef int32_t* slot_of  # 0 if it has none
    cdef double* start
    cdef double* lower
    cdef double* upper
    cdef double* move
    cdef Factor factor

    # By slot. The first slots are the slopes and each group's sum, and the others hold
    # blocking variables.
    cdef Py_ssize_t n_slots, max_slots, n_fixed
    cdef int32_t* member_at  # -1 for none, or once it is fixed
    cdef double* now
    cdef double* goal
    cdef double* multiplier
    cdef char* panels  # U'^-1 of the slots' vectors
    cdef int32_t* first_square  # by panel: those above it are 0
    cdef Py_ssize_t first_panel  # of those that are new
    cdef double* coupling  # the slots' products through the inverse, a row for each

    # For each fixed slot, in the order of their fixing.
    cdef int32_t* fixed
    cdef double* reduced_moves
    cdef double* weights
    cdef void** fixed_rows

    # The result lasts until `workspace` is used again. Returns whether it has found a point.
    cdef bint solve(self, ActiveSet active, Py_ssize_t n_free, KernelReader reader) except -1 nogil
    cdef void note_step(self, bint gained) noexcept nogil

    cdef int lay_out(self, Py_ssize_t n, Py_ssize_t n_variables, bint float32) except -1 nogil
    cdef void load(self, ActiveSet active, KernelReader reader) noexcept nogil
    cdef char* open_panel(self, Py_ssize_t first_member) noexcept nogil
    cdef bint add_blocking(self) noexcept nogil
    cdef int couple(self, Py_ssize_t first_slot, KernelReader reader) except -1 nogil
    cdef int approach_goal(self, KernelReader reader) except -1 nogil
    cdef void eliminate(self, Py_ssize_t number, Py_ssize_t first_slot) noexcept nogil
    cdef void fix(self, Py_ssize_t slot, double value) noexcept nogil
    cdef void find_move(self) noexcept nogil
    cdef bint apply_moves(self, ActiveSet active) noexcept nogil


# The expected work of a step, and of each variable that it fixes. Infinite if it has no room.
cdef double step_work(Py_ssize_t n_free, Py_ssize_t n_variables, KernelReader reader) noexcept nogil
cdef double fixing_work(Py_ssize_t n_free, bint float32) noexcept nogil
