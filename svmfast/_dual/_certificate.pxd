cimport cython
from libc.stdint cimport int64_t, uint64_t

from svmfast._simd._memory cimport Doubles, Ints
from svmfast._kernel._reader cimport KernelReader
from svmfast._dual._stored_pair cimport HeldPair
from svmfast._dual._active_set cimport ActiveSet


@cython.final
cdef class Certificate:
    # The KKT gap over all variables, after `restore`. It is infinite if a constraint is broken.
    # The free variables' scores become exact too. `work` is that of the solve so far.
    cdef double gap(self, double tol, double work) except? -1 nogil

    cdef bint is_feasible
    cdef int64_t n_sampled, n_disagreements

    cdef ActiveSet active
    cdef KernelReader exact
    cdef KernelReader from_samples  # computes each entry from X, where `exact` may have stored it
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
    cdef int compute(self, KernelReader kernel) except -1 nogil
    cdef void read_held(self) noexcept nogil
    cdef bint agrees(self) noexcept nogil
    cdef void adopt(self) noexcept nogil
    cdef bint sample_agrees(self, double work) except -1 nogil
    cdef int recompute_all(self) except -1 nogil
