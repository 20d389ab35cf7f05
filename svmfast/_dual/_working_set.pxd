cimport cython
from libc.stdint cimport int64_t

from svmfast._dual._active_set cimport ActiveSet, low_offset, up_offset
from svmfast._dual._iterate cimport Iterate
from svmfast._dual._stored_pair cimport StoredPair
from svmfast._kernel._reader cimport KernelReader
from svmfast._simd._memory cimport Doubles, Ints, Longs, Workspace
from svmfast._simd._routines cimport Routines, write


cdef enum:
    MAX_BYTES = 1 << 25  # of the workspace, but for the rows' padding


# The most memory that the block of such a problem, or its Newton step, can take.
cpdef Py_ssize_t block_bytes(Py_ssize_t n_variables) noexcept nogil


@cython.final
cdef class WorkingSet:
    # What SMO's steps work on, by member. A `void*` holds numbers in the block's precision, padded
    # to `padded_size`.
    cdef bint float32
    cdef const Routines* routines
    cdef int padded_size
    cdef void** rows  # of the block
    cdef void* diagonal
    cdef void* gradient  # less the middle of the gap, which keeps its digits in float32
    cdef void* up[2]  # for each group
    cdef void* low[2]
    cdef Doubles coef, lower, upper
    cdef double gain  # in the objective, by this round's steps
    cdef double step_cost

    cdef Iterate iterate
    cdef ActiveSet active
    cdef StoredPair stored  # the problem's K, if it is stored
    cdef bint is_whole  # whether the members are all the variables of a stored problem
    cdef Py_ssize_t size
    cdef Ints members, kept, positions, uncached
    cdef Doubles best_values
    cdef Longs best_places
    cdef void** cached_rows
    cdef void** uncached_rows
    cdef Workspace workspace  # holds the block, and serves a Newton step between rounds
    cdef list memory

    # The next round has no last working set to keep members of.
    cdef void forget(self) noexcept nogil
    # Either of these two begins a round. The first returns False where it does not apply.
    cdef bint take_whole_problem(self) noexcept nogil
    cdef int select(self) except -1 nogil
    # When the round should end: at this gap within the set, or after this many steps.
    cdef double target(self, double gap, double final_target) noexcept nogil
    cdef int64_t max_steps(self, double newton_price) noexcept nogil
    cdef int spend_steps(self, int64_t n_steps) except -1 nogil
    # End the round: give the iterate the new coefficients.
    cdef void write_back(self, int64_t n_steps) noexcept nogil

    cdef inline void set_coef(self, int group, int member, double value) noexcept nogil:
        cdef double epsilon = self.active.epsilon
        self.coef[member] = value
        write(self.up[group], member, up_offset(value, self.upper[member], epsilon), self.float32)
        write(self.low[group], member, low_offset(value, self.lower[member], epsilon), self.float32)

    cdef inline void need_row(self, int member) noexcept nogil:
        """A stored problem's rows are joined on first use."""
        if not self.rows[member]:
            self.rows[member] = self.stored.row(member)

    cdef bint list_narrow_support(self) noexcept nogil
    cdef void choose_members(self) noexcept nogil
    cdef void hide(self, Py_ssize_t position) noexcept nogil
    cdef void add_violators(self, Py_ssize_t group, bint from_low, Py_ssize_t count) noexcept nogil
    cdef int compute_block(self, KernelReader reader) except -1 nogil
    cdef void load(self, bint float32) noexcept nogil
