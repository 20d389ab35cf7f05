"""When a round is a Newton step, and whether that step stands.

One pays after SMO has spent about as much on a free set that is settling. _newton.pyx finds it.
"""

cimport cython
from libc.stdint cimport int32_t

from svmfast._dual._iterate cimport Iterate
from svmfast._dual._newton cimport Newton, fixing_work, step_work
from svmfast._kernel._reader cimport KernelReader
from svmfast._simd._memory cimport Workspace
from svmfast._simd._thresholds cimport list_threshold

cdef double FIRST_PATIENCE = 1  # in costs of a Newton step, so that a useless one doubles the work
cdef double LEAST_PATIENCE = 0.5  # SMO must have time to free the next variables
# SMO is not crawling while it changes the free set. Each change is worth as much as fixing this
# many variables in a Newton step.
cdef double FIXES_PER_CHANGE = 2
cdef double LEAST_FLOAT32_SIZE = 256  # a smaller factor gains nothing from float32
list_threshold("newton.FIRST_PATIENCE", &FIRST_PATIENCE)
list_threshold("newton.LEAST_PATIENCE", &LEAST_PATIENCE)
list_threshold("newton.FIXES_PER_CHANGE", &FIXES_PER_CHANGE)
list_threshold("newton.LEAST_FLOAT32_SIZE", &LEAST_FLOAT32_SIZE)
# Threads share a large step, but none of SMO's. From this size on, its price is cut to this share.
cdef double LEAST_SHARED_SIZE = 768
cdef double SHARED_PRICE = 0.4
# A Newton step has paid if it gained at this share of SMO's rate. It takes the part of the
# objective that SMO would be slowest at.
cdef double GOOD_RATE = 0.2


@cython.final
cdef class NewtonRound:
    def __init__(self, Iterate iterate, Workspace workspace):
        self.iterate = iterate
        self.newton = Newton(workspace)

    cdef void reset(self) noexcept nogil:
        self.saved_work = 0
        self.patience = FIRST_PATIENCE
        self.smo_rate = 0
        self.newton.caution = 1

    cdef void* reader(self, double gap) noexcept nogil:
        """Float32 needs a damping that leaves about `float32_effect` in the gradient."""
        if (self.iterate.precision.block_in_float32 and self.iterate.n_free > LEAST_FLOAT32_SIZE
                and self.iterate.precision.float32_effect < gap):
            return <void*>self.iterate.precision.float32
        return <void*>self.iterate.precision.float64

    cdef double price(self, double gap) noexcept nogil:
        cdef Py_ssize_t n_free = self.iterate.n_free
        cdef double work = step_work(n_free, self.iterate.active.n, <KernelReader>self.reader(gap))
        work += self.iterate.update_work(n_free)
        return self.patience * work * (SHARED_PRICE if n_free >= LEAST_SHARED_SIZE else 1)

    cdef bint is_due(self, double gap) noexcept nogil:
        return self.saved_work > 0 and self.saved_work >= self.price(gap)

    cdef void note_smo_round(self, double gain, double work, double steps_work) noexcept nogil:
        cdef double fix = fixing_work(self.iterate.n_free, self.iterate.precision.block_in_float32)
        self.saved_work += steps_work - FIXES_PER_CHANGE * self.iterate.n_free_changes * fix
        self.saved_work = max(self.saved_work, 0)
        self.smo_rate = gain / work

    cdef int take(self, double gap) except -1 nogil:
        """Take a Newton step, and take it back if the gradient shows that it has lost."""
        cdef double gain = 0
        cdef double work_before = self.iterate.work
        if self.newton.solve(self.iterate.active, self.iterate.n_free,
                             <KernelReader>self.reader(gap)):
            gain = self.move_free(self.newton.coef)
            self.newton.note_step(gain >= 0)
            if not gain >= 0:
                self.move_free(self.newton.start)
                gain = 0
        self.iterate.work += self.newton.work
        self.iterate.gain += gain
        self.n_taken += 1

        cdef bint has_paid = gain > GOOD_RATE * self.smo_rate * (self.iterate.work - work_before)
        self.patience = max(self.patience * (0.5 if has_paid else 2), LEAST_PATIENCE)
        self.saved_work = 0
        return 0

    cdef double move_free(self, const double* coef) except? -1 nogil:
        """Move the Newton step's members. Returns the gain, if they were at their start."""
        cdef Py_ssize_t i
        cdef int32_t v
        cdef double gradient
        cdef double gain = 0
        for i in range(self.newton.size):
            v = self.newton.members[i]
            gradient = self.iterate.active.gradient[self.iterate.active.position[v]]
            gain += (coef[i] - self.newton.start[i]) * (self.newton.slope[i] - gradient / 2)
            self.iterate.move(v, coef[i])
        self.iterate.update_gradient()
        for i in range(self.newton.size):
            v = self.newton.members[i]
            gradient = self.iterate.active.gradient[self.iterate.active.position[v]]
            gain += (coef[i] - self.newton.start[i]) * gradient / 2
        return gain
