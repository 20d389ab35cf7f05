cimport cython

from svmfast._kernel._reader cimport KernelReader


@cython.final
cdef class Pace:
    cdef double credit  # the work of SMO's steps that a Newton step might have saved
    cdef double patience  # how many times its cost a Newton step waits for
    cdef double rate  # the last SMO round's gain for its work

    cdef void reset(self) noexcept nogil
    # The credit that a Newton step needs. `update` is the work of updating the scores after it.
    cdef double price(self, Py_ssize_t n_free, KernelReader kernel, double update) noexcept nogil
    # `n_changes` variables have joined or left the free set.
    cdef void note_round(self, double gain, double work, double steps_work, Py_ssize_t n_changes,
                         Py_ssize_t n_free, bint float32) noexcept nogil
    cdef void note_newton(self, double gain, double work) noexcept nogil
