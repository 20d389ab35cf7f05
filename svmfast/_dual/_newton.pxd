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

    # By member.
    cdef int32_t* rows
    cdef int32_t* slot_of  # 0 if it has none
    cdef double* start
    cdef double* low
    cdef double* high
    cdef double* move
    cdef Factor factor

    # By slot. The first slots are the slopes and each group's sum, and the others hold suspects.
    cdef Py_ssize_t n_slots, max_slots, n_pins
    cdef int32_t* member_at  # -1 for none, or once it is pinned
    cdef double* now
    cdef double* aim
    cdef double* force
    cdef char* panels  # U'^-1 of the slots' vectors
    cdef int32_t* first_square  # by panel: those above it are 0
    cdef Py_ssize_t first_panel  # of those that are new
    cdef double* coupling  # the slots' products through the inverse, a row for each

    # By pin.
    cdef int32_t* pinned
    cdef double* pull
    cdef double* weights
    cdef void** pin_rows

    # The result lasts until `workspace` is used again. Returns whether it has found a point.
    cdef bint solve(self, ActiveSet active, Py_ssize_t n_free, KernelReader kernel,
                    Workspace workspace) except -1 nogil
    cdef void note_step(self, bint gained) noexcept nogil

    cdef int lay_out(self, Py_ssize_t n, bint float32, Workspace workspace) except -1 nogil
    cdef void load(self, ActiveSet active, KernelReader kernel) noexcept nogil
    cdef char* open_panel(self, Py_ssize_t first_member) noexcept nogil
    cdef bint add_suspects(self) noexcept nogil
    cdef int couple(self, Py_ssize_t first_slot, KernelReader kernel) except -1 nogil
    cdef int walk(self, KernelReader kernel) except -1 nogil
    cdef void eliminate(self, Py_ssize_t pin, Py_ssize_t first_slot) noexcept nogil
    cdef void pin(self, Py_ssize_t slot, double value) noexcept nogil
    cdef void find_move(self) noexcept nogil
    cdef bint settle(self, ActiveSet active) noexcept nogil


# The expected work of a step, and of each variable that it pins. Infinite if it has no room.
cdef double step_work(Py_ssize_t n_free, KernelReader kernel) noexcept nogil
cdef double pin_work(Py_ssize_t n_free, bint float32) noexcept nogil


cdef inline bint is_free(double coef, double low, double high) noexcept nogil:
    return (low < coef) & (coef < high) & (coef != 0)
