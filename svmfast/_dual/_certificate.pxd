cimport cython
from libc.stdint cimport int64_t, uint64_t

from svmfast._dual._active_set cimport ActiveSet
from svmfast._dual._iterate cimport Iterate
from svmfast._dual._stored_pair cimport StoredPair
from svmfast._kernel._reader cimport KernelReader
from svmfast._simd._memory cimport Doubles, Ints


@cython.final
cdef class Certificate:
    # The KKT gap over all variables, after `unshrink`. It is infinite if a constraint is broken.
    # The free variables' gradients become exact too.
    cdef double gap(self, double tol) except? -1 nogil

    cdef readonly bint is_feasible
    cdef readonly int64_t n_sampled, n_sampled_entries, n_disagreements

    cdef Iterate iterate
    cdef ActiveSet active
    cdef KernelReader float64
    cdef readonly KernelReader from_samples  # computes entries from X, where `float64` stores them
    cdef StoredPair stored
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
    cdef int compute_doubtful(self) except -1 nogil
    cdef Py_ssize_t put_support_first(self) noexcept nogil
    cdef void read_stored(self) noexcept nogil
    cdef bint agrees(self) noexcept nogil
    cdef void adopt(self) noexcept nogil
    cdef bint sample_agrees(self) except -1 nogil
    cdef int recompute_all(self) except -1 nogil
