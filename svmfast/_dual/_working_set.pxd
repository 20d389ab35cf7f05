# The inner level of the solver: SMO on a working set, whose block of K is in memory.

cimport cython
from libc.stdint cimport int32_t, int64_t

from svmfast._simd._memory cimport Doubles, Workspace
from svmfast._dual._active_set cimport ActiveSet
from svmfast._kernel._reader cimport KernelReader
from svmfast._dual._stored_pair cimport HeldPair
from svmfast._simd._routines cimport Routines


cdef enum:
    MAX_BYTES = 1 << 25  # of the workspace, but for the rows' padding


@cython.final
cdef class Block:
    cdef Py_ssize_t size
    cdef bint float32, borrowed
    cdef void** rows  # the caller fills these, after `lay_out`
    cdef Doubles coef  # the result of `solve`
    cdef double gain  # the objective that `solve` gained
    cdef double step_cost  # the work of one step

    cdef const Routines* routines
    cdef Doubles low, high
    cdef double epsilon
    cdef void* score
    cdef void* diagonal
    cdef void* rise[2]
    cdef void* fall[2]
    cdef Workspace workspace  # holds the entries, and serves a Newton step between blocks
    cdef list memory

    cdef int lay_out(self, Py_ssize_t size, bint float32) except -1 nogil
    # In place of `lay_out`: take all of a held pair, and ask for its rows as the steps need them.
    cdef void borrow(self, HeldPair pair) noexcept nogil
    # Finish the entries from the `cached` rows, in which member i has column positions[i].
    # A member whose cached row is NULL holds its entries with the other such members, packed.
    cdef void complete(self, void** cached, const int32_t* positions,
                       int n_threads) noexcept nogil
    # Step until the block's gap is at most `target`. Returns the number of steps.
    cdef int64_t solve(self, ActiveSet active, const int32_t* members, double target,
                       int64_t max_steps, KernelReader kernel) except -1 nogil

    cdef void load(self, ActiveSet active, const int32_t* members) noexcept nogil
    cdef double step(self, int group, int up, int down, double violation) noexcept nogil
    cdef void set_coef(self, int group, int i, double value) noexcept nogil
