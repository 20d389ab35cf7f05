cimport cython
from libc.stdint cimport int64_t, uint64_t

from svmfast._common._memory cimport Doubles, Ints
from svmfast._gram._entries cimport Entries
from svmfast._gram._held cimport HeldPair
from svmfast._solvers._active_set cimport ActiveSet


@cython.final
cdef class Certificate:
    # The KKT gap over all variables, after `restore`. It is infinite if a constraint is broken.
    # The free variables' scores become exact too. `work` is that of the solve so far.
    cdef double gap(self, double tol, double work) except? -1 nogil

    cdef bint is_feasible
    cdef int64_t n_sampled, n_disagreements

    cdef ActiveSet active
    cdef Entries exact
    cdef Entries from_samples  # computes each entry from X, where `exact` may have stored it
    cdef HeldPair held
    cdef double tol, drift
    cdef uint64_t seed
    cdef Py_ssize_t n_support, n_chosen
    cdef Ints support, support_rows, chosen, chosen_rows
    cdef Doubles weights, fresh
    cdef list memory

    cdef bint meets_constraints(self) noexcept nogil
    cdef void list_support(self) noexcept nogil
    cdef void choose(self, Py_ssize_t variable) noexcept nogil
    cdef void choose_sample(self, Py_ssize_t size) noexcept nogil
    cdef void choose_doubtful(self) noexcept nogil
    cdef int compute(self, Entries kernel) except -1 nogil
    cdef void read_held(self) noexcept nogil
    cdef bint agrees(self) noexcept nogil
    cdef void adopt(self) noexcept nogil
    cdef bint sample_agrees(self, double work) except -1 nogil
    cdef int recompute_all(self) except -1 nogil
