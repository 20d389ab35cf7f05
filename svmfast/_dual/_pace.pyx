"""When a Newton step pays: after SMO has spent about as much on a free set that is settling."""

cimport cython

from svmfast._simd._thresholds cimport list_threshold
from svmfast._kernel._reader cimport KernelReader
from svmfast._dual._newton cimport pin_work, step_work

cdef double FIRST_PATIENCE = 1  # in prices of a Newton step, so that a useless one doubles the work
list_threshold("pace.FIRST_PATIENCE", &FIRST_PATIENCE)
cdef double LEAST_PATIENCE = 0.5  # SMO must have time to free the next variables
list_threshold("pace.LEAST_PATIENCE", &LEAST_PATIENCE)
# SMO is not crawling while it changes the free set: each change is worth this many pins.
cdef double PINS_PER_CHANGE = 2
list_threshold("pace.PINS_PER_CHANGE", &PINS_PER_CHANGE)
# A Newton step has paid if it gained at this share of SMO's rate. It takes the part of the
# objective that SMO would be slowest at.
cdef double GOOD_RATE = 0.2


@cython.final
cdef class Pace:
    cdef void reset(self) noexcept nogil:
        self.credit = 0
        self.patience = FIRST_PATIENCE
        self.rate = 0

    cdef double price(self, Py_ssize_t n_free, KernelReader kernel, double update) noexcept nogil:
        return self.patience * (step_work(n_free, kernel) + update)

    cdef void note_round(self, double gain, double work, double steps_work, Py_ssize_t n_changes,
                         Py_ssize_t n_free, bint float32) noexcept nogil:
        self.credit += steps_work - PINS_PER_CHANGE * n_changes * pin_work(n_free, float32)
        self.credit = max(self.credit, 0)
        self.rate = gain / work

    cdef void note_newton(self, double gain, double work) noexcept nogil:
        self.patience *= 0.5 if gain > GOOD_RATE * self.rate * work else 2
        self.credit = 0
        self.patience = max(self.patience, LEAST_PATIENCE)
