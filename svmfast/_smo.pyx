"""Sequential minimal optimisation (SMO), for every formulation.

The problem
-----------
With b = alpha y, the dual of every kernel SVM is

    maximise    p.b - epsilon |b|_1 - b.K.b / 2
    subject to  lower <= b <= upper, and a fixed sum of b in each of one or two groups

For SVC, p = y, epsilon = 0, b lies between 0 and C y, and there is one group, whose sum is 0.
_dual/_formulations.py has the others. In the code b is `coef`.

The gradient is g = p - K b, which is LIBSVM's -y grad f. I_up holds the variables that can rise,
and I_low those that can fall. A sum is fixed, so one variable can rise only if another of its group
falls. That gains if the first has the higher gradient. So b is optimal when the KKT gap

    max(g[i] for i in I_up) - min(g[j] for j in I_low)

is at most `tol` in each group. The two sets are kept as offsets, which lets vector code scan them:
up[i] is 0 for a member and -inf for any other, and low[j] is 0 or +inf. In regression the offsets
also hold the slope of -epsilon |b|, which is -epsilon or +epsilon.

The method
----------
Updating all of g after each pair step would be bound by memory. So the solver works in rounds:

1. Shrink: set aside the variables that cannot violate the conditions.   _dual/_active_set.pyx
2. Select a working set B, and compute its block of K.                   _dual/_working_set.pyx
3. Take SMO steps on pairs within B.                                     `take_steps`, below
4. Update g for the variables that have moved, in one product with K.    _dual/_iterate.pyx

Where SMO crawls, a round is a Newton step instead (_dual/_newton_round.pyx), or is followed by a
longer step the same way (_dual/_momentum.pyx). Rounds may read K in float32 (_dual/_precision.pyx).
Only a float64 certificate over all variables ends a solve (_dual/_certificate.pyx).

References: Platt, "Sequential minimal optimization" (1998); Joachims, "Making large-scale SVM
learning practical" (1999), for working sets and shrinking; Fan, Chen and Lin, JMLR 6 (2005), for
second-order selection.
"""

cimport cython
from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport INFINITY, fabs
from libc.stdint cimport INT64_MAX, int64_t

from svmfast._dual._certificate cimport Certificate
from svmfast._dual._iterate cimport Iterate
from svmfast._dual._momentum cimport Momentum
from svmfast._dual._newton_round cimport NewtonRound
from svmfast._dual._working_set cimport WorkingSet
from svmfast._simd._routines cimport read


cdef enum:
    STEPS_PER_POLL = 1024  # they take milliseconds on the largest working set

# A gap that grows this far beyond its target means an unbounded problem. Stop before it overflows.
cdef double RUNAWAY = 1e15
cdef double LEAST_CURVATURE = 1e-100  # for a pair of rows of zeros
# A round that has taken a step for each member is one whose steps undo each other. They then go
# this far past their best length, which spares a fifth of them.
cdef double OVER_RELAXATION = 1.3
# In a stored problem's first round few members move, so that begins after this many steps.
cdef int64_t PLAIN_WHOLE_STEPS = 32
# Where float32 cannot show a gap of `tol`, its rounds end at this many times its rounding. Float64
# must level the gradient again in any case, and takes no longer from there.
cdef double FLOAT32_LEEWAY = 10


@cython.final
cdef class Solver:
    """Solves the problem in `active`, shrunk variables too: `start`, `optimise`, then `certify`.

    One solver serves any number of problems on its kernel, one after another.
    """

    def __init__(self, Iterate iterate, int64_t max_iter, bint shrinking):
        self.iterate = iterate
        self.active = iterate.active
        self.working_set = WorkingSet(iterate)
        self.newton = NewtonRound(iterate, self.working_set.workspace)
        self.momentum = Momentum(iterate)
        self.certificate = Certificate(iterate)
        self.max_steps = INT64_MAX if max_iter < 0 else max_iter
        self.shrinking = shrinking

    cdef int start(self, const double* coef, double tol,
                   const unsigned char* is_active) except -1 nogil:
        """Begin at a feasible point.

        The iterate gets there from wherever it is, at a cost in proportion to the coefficients
        that differ. Unless `is_active` is NULL, the variables that it does not mark begin shrunk.
        """
        self.tol = tol
        self.gap = INFINITY
        self.n_steps = 0
        self.newton.reset()
        self.working_set.forget()
        self.iterate.reset(tol)
        return self.iterate.move_to(coef, is_active)

    cdef bint optimise(self, double max_work) except -1 nogil:
        """The outer loop: do rounds until the gap looks small enough, or the steps run out.

        Returns False if the work since `start` reaches `max_work` first. Such a pause changes
        nothing, and another call goes on from it.
        """
        cdef bint is_unshrunk = False
        while True:
            self.gap = self.active.measure_gap()
            if self.gap > self.target() and self.n_steps < self.max_steps:
                if self.iterate.work >= max_work:
                    self.paused = True
                    return False
                if self.newton.is_due(self.gap):
                    self.newton.take(self.gap)
                else:
                    self.smo_round()
                is_unshrunk = False
            elif is_unshrunk:
                self.paused = False
                return True
            else:  # the shrunk variables may violate by now
                self.iterate.unshrink()
                is_unshrunk = True

    cdef bint certify(self) except -1 nogil:
        """Find the true gap. Returns whether it, and the gradient's rounding, are at most `tol`.

        If they are not, any further rounds keep the gradient in float64.
        """
        if self.paused:
            self.iterate.unshrink()
            self.paused = False
        self.gap = self.certificate.gap(self.tol)
        self.iterate.keep_gradient_in_float64()
        return self.gap <= self.tol and self.iterate.rounding() <= self.tol

    cpdef double target(self) noexcept nogil:
        """The gap that rounds aim at: `tol`, unless rounding would hide so small a one."""
        cdef double rounding = self.iterate.rounding()
        if self.iterate.precision.gradient_in_float32 and rounding > self.tol:
            return FLOAT32_LEEWAY * rounding
        return max(self.tol * self.iterate.precision.tol_share(), rounding)

    cdef int smo_round(self) except -1 nogil:
        cdef double work_before = self.iterate.work
        if not self.working_set.take_whole_problem():
            if self.shrinking:
                self.iterate.shrink()
            self.working_set.select()

        cdef double target = self.working_set.target(self.gap, self.target())
        cdef int64_t max_steps = self.working_set.max_steps(self.newton.price(self.gap))
        max_steps = min(max_steps, self.max_steps - self.n_steps)
        cdef int64_t n_steps = self.take_steps(self.working_set, target, max_steps)
        self.n_steps += n_steps

        self.working_set.write_back(n_steps)
        self.iterate.update_gradient()
        self.newton.note_smo_round(self.working_set.gain, self.iterate.work - work_before,
                                   n_steps * self.working_set.step_cost)
        return self.momentum.follow(self.working_set.size)

    cdef int64_t take_steps(self, WorkingSet B, double target, int64_t max_steps) except -1 nogil:
        """The inner loop: step on pairs until the gap within B is at most `target`.

        Returns the number of steps. B has its own copy of its members' gradient, in the precision
        of its block. That rounding costs steps but no accuracy, since only `B.coef` is kept.
        """
        cdef int i = 0
        cdef int j = 0
        cdef int group = 0
        cdef int n_groups_done = 0
        cdef int64_t n_steps = 0
        cdef double length = 0
        cdef double relaxation = 1
        cdef double highest, gap, violation
        while n_groups_done < self.active.n_groups and n_steps < max_steps:
            group = self.active.n_groups - 1 - group  # two groups take turns

            # One pass applies the last step, g -= length (K[i] - K[j]), and finds the next i:
            # the variable of I_up with the highest gradient.
            i = B.routines.step_and_peak(
                B.gradient, B.rows[i], B.rows[j], length, B.up[group], B.padded_size)
            highest = read(B.gradient, i, B.float32) + read(B.up[group], i, B.float32)
            B.need_row(i)

            # j is the variable of I_low with which a step would gain most. That gain is
            # (g[i] - g[j])^2 / (K[i, i] + K[j, j] - 2 K[i, j]), up to a factor, and is ranked
            # only to a few percent. The same pass finds the gap.
            j = B.routines.best_partner(
                B.gradient, B.low[group], B.rows[i], B.diagonal, highest,
                read(B.diagonal, i, B.float32), B.padded_size, &gap)
            violation = highest - read(B.gradient, j, B.float32) - read(B.low[group], j, B.float32)
            B.need_row(j)

            if target < gap < RUNAWAY * target and violation > 0:
                if n_steps == (PLAIN_WHOLE_STEPS if B.is_whole else B.size):
                    relaxation = OVER_RELAXATION
                length = self.step(B, group, i, j, violation, relaxation)
                n_groups_done = 0
                n_steps += 1
                if n_steps % STEPS_PER_POLL == 0:
                    B.spend_steps(STEPS_PER_POLL)
            else:
                length = 0
                n_groups_done += 1
        return n_steps

    cdef double step(self, WorkingSet B, int group, int i, int j, double violation,
                     double relaxation) noexcept nogil:
        """Raise b[i] and lower b[j] by about the length that gains most, and return that length.

        Along this line the objective is a parabola, violation t - curvature t^2 / 2. The step goes
        to its top, times `relaxation`, or as far as the box allows.
        """
        cdef double K_ii = read(B.diagonal, i, B.float32)
        cdef double K_jj = read(B.diagonal, j, B.float32)
        cdef double K_ij = read(B.rows[i], j, B.float32)
        cdef double curvature = K_ii + K_jj - 2 * K_ij
        # With equal rows or an indefinite kernel there is no top, and the step goes to a bound.
        cdef double roundoff = FLT_EPSILON if B.float32 else DBL_EPSILON
        cdef double least_curvature = fabs(K_ii) * roundoff + LEAST_CURVATURE

        # -epsilon |b| has a kink at 0, which acts as one more bound.
        cdef double b_i = B.coef[i]
        cdef double b_j = B.coef[j]
        cdef bint has_kink = self.active.epsilon > 0
        cdef double ceiling = 0 if has_kink and b_i < 0 else B.upper[i]
        cdef double floor = 0 if has_kink and b_j > 0 else B.lower[j]

        cdef double length = relaxation * violation / max(curvature, least_curvature)
        length = min(length, ceiling - b_i, b_j - floor)

        # Land on a bound exactly, also where rounding would stop just short of it.
        cdef double reach = length + 2 * DBL_EPSILON * (length + fabs(b_i) + fabs(b_j))
        B.set_coef(group, i, ceiling if ceiling - b_i <= reach else b_i + length)
        B.set_coef(group, j, floor if b_j - floor <= reach else b_j - length)
        B.gain += length * (violation - length * curvature / 2)
        return length

    # For Python, which drives the long solves (_dual/_driver.py and _start.py). `run` calls
    # `optimise`, and `is_optimal` calls `certify`.

    def start_at(self, const double[::1] coef, double tol, const unsigned char[::1] is_active=None):
        cdef const unsigned char* marks = NULL
        if is_active is not None:
            marks = &is_active[0]
        with nogil:
            self.start(&coef[0], tol, marks)

    def restart_at(self, const double[::1] coef):
        """Go on from another feasible point, in float64. Steps and work go on counting."""
        self.working_set.forget()
        self.active.clear()
        self.iterate.precision.use_float64()
        with nogil:
            self.iterate.move_to(&coef[0], NULL)

    def run(self, double max_work):
        cdef bint has_ended
        with nogil:
            has_ended = self.optimise(max_work)
        return has_ended

    def is_optimal(self):
        cdef bint is_optimal
        with nogil:
            is_optimal = self.certify()
        return is_optimal
