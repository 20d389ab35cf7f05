"""One thread's loop over problems: load each into the solver, solve it, and find the intercept.

All the variants of a range, or of a pair of ranges, are solved one after another, while its K and
its gradient are at hand. Most problems converge in a short first attempt, with no Python. The
others go to the driver.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport copysign, fabs
from libc.stdint cimport int32_t, int64_t

from svmfast._data._pairs cimport pair_index
from svmfast._dual._active_set cimport ActiveSet
from svmfast._dual._feasible cimport make_feasible
from svmfast._dual._stored_pair cimport StoredPair
from svmfast._kernel._gamma_scale cimport GammaScale
from svmfast._kernel._reader cimport KernelReader
from svmfast._simd._arrays cimport start_of
from svmfast._simd._memory cimport Doubles, allocate, doubles
from svmfast._simd._thresholds cimport list_threshold
from svmfast._smo cimport Solver

import numpy as np

# Multiply-adds. They take some milliseconds, beside which the driver's Python is nothing.
cdef double FIRST_ATTEMPT = 5e8
list_threshold("batch.FIRST_ATTEMPT", &FIRST_ATTEMPT)
cdef double PROBLEM_COST = 1e5  # the work of the smallest problem
# A margin is never taken as less than this share of tol, so that coefficients stay finite.
cdef double LEAST_MARGIN = 1e-6
cdef double MAX_GROWTH = 1e4  # a start that is further out would leave its rounding in the sum
cdef double AT_BOUND = 1 - 1e-12  # a scaled coefficient this close to its bound was at its bound


# The records of _problems.py, as pointers into arrays that the Batch keeps alive.

cdef struct Solution:
    double* coef
    double* intercept
    double* scale
    double* gap
    double* wrong_signs
    double* residuals
    int64_t* n_steps
    int64_t* outcome
    double* held_out
    Py_ssize_t n_columns  # of `held_out`


cdef struct Variant:
    const double* p
    const double* lower
    const double* upper
    double tol, epsilon, sum_share, growth
    const Solution* start  # or NULL
    Solution* solution  # its own, or the one that gets its held-out values
    bint holds_out
    Py_ssize_t n_held_out
    const int32_t* held_out_variables
    const int32_t* held_out_columns


cdef double* floats_at(const double[::1] array) except? NULL:
    return <double*>&array[0] if array.shape[0] else NULL


cdef const int32_t* indices_at(const int32_t[::1] array) except? NULL:
    return &array[0] if array.shape[0] else NULL


cdef double* table_at(double[:, ::1] array) except? NULL:
    return &array[0, 0] if array.shape[1] else NULL


cdef Solution as_solution(solution) except *:
    """`empty_solutions` has made all its arrays, except perhaps `coef`."""
    return Solution(
        table_at(solution.coef), <double*>start_of(solution.intercept),
        <double*>start_of(solution.scale), <double*>start_of(solution.gap),
        <double*>start_of(solution.wrong_signs), <double*>start_of(solution.residuals),
        <int64_t*>start_of(solution.n_steps), <int64_t*>start_of(solution.outcome),
        <double*>start_of(solution.held_out), solution.held_out.shape[1])


cdef inline double scaled(double coef, double factor, double lower, double upper) noexcept nogil:
    """coef * factor, cut to its box, and put back on its bound if rounding has moved it off."""
    cdef double bound = upper if coef > 0 else -lower
    if coef != 0 and fabs(coef) * factor >= AT_BOUND * bound:
        return copysign(bound, coef)
    return coef * factor


@cython.final
cdef class Batch:
    """Fills in the `solutions` of the problems that it is given. A variant without a start begins
    from the coefficients that its solution holds.

    `starter`, if there is one, begins the large problems. `finish` is the driver.
    """

    cdef Solver solver
    cdef ActiveSet active
    cdef KernelReader reader
    cdef StoredPair stored  # `reader`, if it is one
    cdef object starter, finish
    cdef Py_ssize_t least_large

    cdef const int32_t[::1] rows
    cdef const int64_t[::1] starts
    cdef bint is_paired, divides_by_margin
    cdef Py_ssize_t n_ranges  # in a set
    cdef const double* gamma_shares  # or NULL
    cdef GammaScale float64_gamma, float32_gamma
    cdef Variant* variants
    cdef Py_ssize_t n_variants
    cdef Doubles guess
    cdef list memory

    # The present problem: its ranges, of which the second may be -1, and its number.
    cdef Py_ssize_t first, second, number, n_first
    cdef Py_ssize_t set_start  # the first range of its set
    cdef double gamma_share  # of its set
    cdef bint has_point  # whether the solver holds the solution of an earlier variant of it
    cdef double intercept, scale  # of the last solve

    def __init__(self, problems, solutions, Solver solver, starter, finish):
        self.solver = solver
        self.active = solver.active
        self.reader = solver.iterate.precision.float64
        if isinstance(self.reader, StoredPair):
            self.stored = self.reader
        self.starter = starter
        self.finish = finish
        if starter is not None:
            self.least_large = starter.least_size
        self.rows = problems.rows
        self.starts = problems.starts
        self.is_paired = problems.is_paired
        self.n_ranges = problems.n_ranges
        self.divides_by_margin = problems.divides_by_margin
        self.memory = [problems, solutions]
        self.guess = doubles(self.memory, self.active.capacity)
        self.point_at(problems.variants, solutions)
        self.gamma_share = 1
        if problems.gamma_shares is not None:
            self.gamma_shares = floats_at(problems.gamma_shares)
            self.float64_gamma = GammaScale(solver.certificate.from_samples)
            if self.stored is not None:
                self.stored.roundoff = self.stored.from_samples.roundoff
                self.stored.column_roundoff = self.stored.roundoff
            if solver.iterate.precision.float32 is not None:
                self.float32_gamma = GammaScale(solver.iterate.precision.float32)

    cdef point_at(self, list variants, list solutions):
        cdef Solution* results = <Solution*>allocate(self.memory, len(solutions) * sizeof(Solution))
        cdef Variant* own
        cdef Py_ssize_t i
        cdef Py_ssize_t n_solutions = 0
        for i, solution in enumerate(solutions):
            results[i] = as_solution(solution)
        self.n_variants = len(variants)
        self.variants = <Variant*>allocate(self.memory, self.n_variants * sizeof(Variant))
        for i, variant in enumerate(variants):
            own = self.variants + i
            own.p = floats_at(variant.p)
            own.lower = floats_at(variant.lower)
            own.upper = floats_at(variant.upper)
            own.tol = variant.tol
            own.epsilon = variant.epsilon
            own.sum_share = variant.sum_share
            own.growth = variant.growth
            own.holds_out = variant.held_out is not None
            if variant.start >= n_solutions or own.holds_out and variant.start < 0:
                raise ValueError("A variant must start from an earlier solution.")
            if variant.start >= 0:
                own.start = results + <Py_ssize_t>variant.start
            if own.holds_out:
                own.solution = <Solution*>own.start
                own.n_held_out = len(variant.held_out.variables)
                own.held_out_variables = indices_at(variant.held_out.variables)
                own.held_out_columns = indices_at(variant.held_out.columns)
            else:
                own.solution = results + n_solutions
                n_solutions += 1

    def solve(self, const int32_t[:, ::1] tasks):
        """Solve all the problems of these rows of a Plan's `tasks`."""
        cdef Py_ssize_t t, first, second
        with nogil:
            for t in range(tasks.shape[0]):
                if self.gamma_shares:
                    self.set_gamma(self.gamma_shares[tasks[t, 0] // self.n_ranges])
                if self.stored is not None:
                    self.stored.cover(tasks[t, 0], tasks[t, 1], tasks[t, 2], tasks[t, 3])
                for first in range(tasks[t, 0], tasks[t, 1]):
                    if not self.is_paired:
                        self.solve_variants(first, -1)
                        continue
                    for second in range(max(tasks[t, 2], first + 1), tasks[t, 3]):
                        self.solve_variants(first, second)

    def solve_from(self, point, const int32_t[::1] task, Py_ssize_t number):
        """Solve one variant of a task's only problem, from the Point of its first variant."""
        if self.gamma_shares:
            self.set_gamma(self.gamma_shares[0])
        self.choose(task[0], task[0] + 1 if self.is_paired else -1)
        self.load(self.variants)
        self.active.load(point)
        self.has_point = True
        with nogil:
            self.solve_variant(self.variants + number)

    cdef void set_gamma(self, double share) noexcept nogil:
        self.gamma_share = share
        self.float64_gamma.set_share(share)
        if self.float32_gamma is not None:
            self.float32_gamma.set_share(share)

    cdef int solve_variants(self, Py_ssize_t first, Py_ssize_t second) except -1 nogil:
        cdef Py_ssize_t i
        self.choose(first, second)
        for i in range(self.n_variants):
            self.solve_variant(self.variants + i)
            self.reader.spend(PROBLEM_COST)
        return 0

    cdef int choose(self, Py_ssize_t first, Py_ssize_t second) except -1 nogil:
        cdef Py_ssize_t n_ranges = self.n_ranges
        self.first = first
        self.second = second
        self.number = first
        self.n_first = self.starts[first + 1] - self.starts[first]
        self.active.n = self.n_first
        if self.is_paired:
            self.set_start = first - first % n_ranges
            self.number = self.set_start * (n_ranges - 1) // 2
            self.number += pair_index(first - self.set_start, second - self.set_start, n_ranges)
            self.active.n += self.starts[second + 1] - self.starts[second]
        if self.stored is not None:
            self.stored.choose(first, second)
        self.has_point = False
        return 0

    cdef int solve_variant(self, const Variant* variant) except -1 nogil:
        cdef Solution* solution = variant.solution
        cdef int outcome = 0
        cdef bint is_solvable = self.load(variant)
        if is_solvable:
            outcome = self.run(variant)
        if variant.holds_out:
            self.write_held_out(variant, is_solvable)
            if outcome:
                with gil:  # other threads may solve other folds
                    solution.outcome[self.number] = max(solution.outcome[self.number], outcome)
        else:
            self.write_solution(solution, is_solvable)
            solution.outcome[self.number] = outcome
        return 0

    cdef inline Py_ssize_t flat(self, Py_ssize_t v) noexcept nogil:
        """The number that the present problem's variable v has among all variables."""
        if v < self.n_first:
            return self.starts[self.first] + v
        return self.starts[self.second] + v - self.n_first

    cdef inline Py_ssize_t packed_row(self, Py_ssize_t v) noexcept nogil:
        if not self.is_paired:
            return 0
        return (self.second - 1 if v < self.n_first else self.first) - self.set_start

    cdef inline double* packed(self, const Solution* solution, Py_ssize_t v) noexcept nogil:
        return solution.coef + self.packed_row(v) * self.rows.shape[0] + self.flat(v)

    cdef bint load(self, const Variant* variant) noexcept nogil:
        """Give the solver the present problem. Returns False if a range has no weight, and then
        sets `intercept` to the constant that stands for the solution."""
        cdef Py_ssize_t v, flat
        cdef double first_weight = 0
        cdef double second_weight = 0
        for v in range(self.n_first):
            flat = self.flat(v)
            self.set_variable(v, flat, variant.p[flat], variant.lower[flat], variant.upper[flat])
            first_weight += variant.upper[flat] - variant.lower[flat]
        for v in range(self.n_first, self.active.n):
            flat = self.flat(v)
            self.set_variable(v, flat, -variant.p[flat], -variant.upper[flat], -variant.lower[flat])
            second_weight += variant.upper[flat] - variant.lower[flat]

        self.active.epsilon = variant.epsilon
        self.active.n_groups = 1
        self.active.split = self.active.n
        self.active.total = 0
        if variant.sum_share:
            self.active.total = variant.sum_share * (first_weight + second_weight)
            self.active.total = min(self.active.total, first_weight)
            if self.is_paired:
                self.active.n_groups = 2
                self.active.split = self.n_first
                self.active.total = min(self.active.total, second_weight)

        if first_weight > 0 and (second_weight > 0 or not self.is_paired):
            return True
        self.intercept = (first_weight > 0) - (second_weight > 0)  # the range with weight wins
        self.scale = 1
        return False

    cdef inline void set_variable(self, Py_ssize_t v, Py_ssize_t flat, double p, double lower,
                                  double upper) noexcept nogil:
        """The gradient is p - K b, so that of an earlier variant follows a change of p."""
        cdef double old_p = self.active.p[v]
        cdef double* gradient = self.active.gradient
        cdef double* error = self.active.error
        if self.has_point and p != old_p:
            gradient[v] += p - old_p
            error[v] += DBL_EPSILON * (fabs(p) + fabs(old_p))
        self.active.rows[v] = self.rows[flat]
        self.active.p[v] = p
        self.active.lower[v] = lower
        self.active.upper[v] = upper

    cdef int run(self, const Variant* variant) except -1 nogil:
        """Solve the loaded problem. Returns the outcome."""
        cdef bint carries_on = self.has_point and variant.start != NULL
        cdef bint is_large = not carries_on and 0 < self.least_large <= self.active.n
        cdef int outcome = 0
        self.make_guess(variant, carries_on)
        if is_large:
            with gil:
                guess = np.asarray(<double[:self.active.n]>self.guess)
                self.starter.start(self.solver, guess, variant.tol, (self.first, self.second))
        else:
            if not carries_on:
                self.active.clear()
            self.solver.iterate.may_stay_stale = False
            make_feasible(self.guess, self.active)
            self.solver.start(self.guess, variant.tol, NULL)

        if not (self.solver.optimise(FIRST_ATTEMPT) and self.solver.certify()):
            with gil:
                outcome = self.finish(self.solver, self.gamma_share)
        if is_large:
            with gil:
                self.starter.end(self.solver, (self.first, self.second))
        self.has_point = True
        self.read_intercept(variant.tol)
        return outcome

    cdef void make_guess(self, const Variant* variant, bint carries_on) noexcept nogil:
        """Where most support vectors are at their bound, a solution grows with C. Else it stays.

        Along grids of C on magic, letter and diamonds, always scaling took up to 1.7 times as long
        as this rule, and never scaling up to 1.4 times.
        """
        cdef const Solution* start = variant.start if variant.start else variant.solution
        cdef Py_ssize_t v
        cdef Py_ssize_t n_support = 0
        cdef Py_ssize_t n_at_bound = 0
        cdef double coef, bound
        cdef double factor = 1
        if variant.growth != 1 and variant.growth <= MAX_GROWTH:
            for v in range(self.active.n):
                coef = self.packed(start, v)[0]
                if coef != 0:
                    bound = self.active.upper[v] if coef > 0 else -self.active.lower[v]
                    n_support += 1
                    n_at_bound += fabs(coef) * variant.growth >= AT_BOUND * bound
            if 2 * n_at_bound > n_support:
                factor = variant.growth
        for v in range(self.active.n):
            coef = self.packed(start, v)[0]
            self.guess[v] = scaled(coef, factor, self.active.lower[v], self.active.upper[v])
        if carries_on and factor != 1 and self.has_scaled_bounds(factor):
            self.scale_point(factor)

    cdef bint has_scaled_bounds(self, double factor) noexcept nogil:
        """Whether the solver's point, times the factor, is in the box but for rounding."""
        cdef Py_ssize_t v
        cdef double coef
        for v in range(self.active.n):
            coef = self.active.coef[v] * factor * AT_BOUND
            if coef > self.active.upper[v] or coef < self.active.lower[v]:
                return False
        return True

    cdef void scale_point(self, double factor) noexcept nogil:
        """Scale the solver's own point too. K b scales with b, so that takes no entry of K."""
        cdef Py_ssize_t v
        cdef double p
        cdef double drift = 0
        cdef double* gradient = self.active.gradient
        for v in range(self.active.n):
            self.active.coef[v] = scaled(self.active.coef[v], factor, self.active.lower[v],
                                         self.active.upper[v])
            drift += fabs(self.active.coef[v]) * self.reader.roundoff[self.active.rows[v]]
        for v in range(self.active.n):  # a product's bound covers the rounding of these lines
            p = self.active.p[v]
            gradient[v] += (factor - 1) * (gradient[v] - p)
            self.active.error[v] = (factor * (self.active.error[v] + DBL_EPSILON * fabs(p))
                                    + drift * self.reader.roundoff[self.active.rows[v]])

    cdef void read_intercept(self, double tol) noexcept nogil:
        """From the free variables, which lie on the margin. With two groups, the margin is half
        the difference of their multipliers."""
        cdef double first = self.active.multiplier(0)
        cdef double last = self.active.multiplier(1) if self.active.n_groups == 2 else first
        self.intercept = first / 2 + last / 2
        self.scale = 1
        if self.divides_by_margin:
            self.scale = max(last - first, self.solver.gap, LEAST_MARGIN * tol) / 2

    cdef void write_solution(self, Solution* solution, bint is_solved) noexcept nogil:
        cdef Py_ssize_t v
        cdef double bound, residual, value
        cdef double wrong_signs = 0
        cdef double residuals = 0
        solution.intercept[self.number] = self.intercept
        solution.scale[self.number] = self.scale
        if not is_solved:
            for v in range(self.active.n):
                self.packed(solution, v)[0] = 0
            return
        for v in range(self.active.n):
            self.packed(solution, v)[0] = self.active.coef[v]
            bound = max(self.active.upper[v], -self.active.lower[v])
            residual = self.active.gradient[v] - self.intercept
            value = self.active.p[v] - residual
            residuals += residual * (self.active.upper if residual > 0 else self.active.lower)[v]
            if value <= 0 if self.active.upper[v] > 0 else value >= 0:
                wrong_signs += bound
        solution.gap[self.number] = self.solver.gap
        solution.n_steps[self.number] = self.solver.n_steps
        solution.wrong_signs[self.number] = wrong_signs
        solution.residuals[self.number] = residuals

    cdef void write_held_out(self, const Variant* variant, bint is_solved) noexcept nogil:
        self.write_held_out_range(variant, self.first, 0, is_solved)
        if self.is_paired:
            self.write_held_out_range(variant, self.second, self.n_first, is_solved)

    cdef void write_held_out_range(self, const Variant* variant, Py_ssize_t own, Py_ssize_t offset,
                                   bint is_solved) noexcept nogil:
        """The range `own` begins at the present problem's variable `offset`."""
        cdef Solution* solution = variant.solution
        cdef double* values = solution.held_out + self.packed_row(offset) * solution.n_columns
        cdef Py_ssize_t i, v
        cdef double value
        for i in range(count_below(variant, self.starts[own]),
                       count_below(variant, self.starts[own + 1])):
            v = variant.held_out_variables[i] - self.starts[own] + offset
            value = self.intercept
            if is_solved:
                value += self.active.p[v] - self.active.gradient[v]
            values[variant.held_out_columns[i]] = value / self.scale


cdef Py_ssize_t count_below(const Variant* variant, Py_ssize_t start) noexcept nogil:
    """How many held-out variables lie before the start of a range, by bisection."""
    cdef Py_ssize_t middle
    cdef Py_ssize_t first = 0
    cdef Py_ssize_t end = variant.n_held_out
    while first < end:
        middle = (first + end) // 2
        if variant.held_out_variables[middle] < start:
            first = middle + 1
        else:
            end = middle
    return first
