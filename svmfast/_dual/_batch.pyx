"""One thread's loop over problems: pose each, solve it, and read off b and Platt's sigmoid.

Problems that differ only in C form a ladder, with a Batch for each rung and one solver for all.

Most problems converge in a short first attempt, with no Python. The others go to the driver.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t

from svmfast._simd._memory cimport Doubles, doubles
from svmfast._simd._thresholds cimport list_threshold
from svmfast._smo cimport Solver
from svmfast._dual._active_set cimport ActiveSet
from svmfast._model._calibration cimport fit_sigmoid

import numpy as np

cdef double FIRST_ATTEMPT = 5e8  # milliseconds of work, beside which the driver's Python is nothing
list_threshold("batch.FIRST_ATTEMPT", &FIRST_ATTEMPT)
cdef double PROBLEM_COST = 1e5  # the work of the smallest problem
# A margin is never taken as less than this share of tol, so that coefficients stay finite.
cdef double LEAST_MARGIN = 1e-6
cdef double MAX_GROWTH = 1e4  # a start that is further out would leave its rounding in the sum
cdef double CERTAIN_SLOPE = -40  # of a pair with an empty side, whose value is always 1 or -1


cdef void reach_sum(double* coef, const double* low, const double* high, Py_ssize_t n,
                    double total) noexcept nogil:
    """Clip to the box, then move variables to their bounds in turn: free ones first, and those
    that are at a bound of 0 last."""
    cdef Py_ssize_t v, turn
    cdef double bound
    cdef double lack = total
    cdef double size = 0
    for v in range(n):
        coef[v] = min(max(coef[v], low[v]), high[v])
        lack = lack - coef[v]
        size = size + fabs(coef[v])
    cdef double rounding = 4 * DBL_EPSILON * max(size, fabs(total))
    for turn in range(3):
        for v in range(n):
            if fabs(lack) <= rounding:
                return
            if (coef[v] == 0) + (coef[v] == low[v] or coef[v] == high[v]) == turn:
                bound = high[v] if lack > 0 else low[v]
                if fabs(bound - coef[v]) > fabs(lack) + rounding:
                    bound = coef[v] + lack
                lack = lack - (bound - coef[v])
                coef[v] = bound


def feasible(problem, guess):
    """A feasible point near `guess` that differs from it in few variables."""
    result = np.array(guess, float)
    cdef double[::1] coef = result
    cdef double[::1] low = problem.low
    cdef double[::1] high = problem.high
    cdef Py_ssize_t first, end
    edges = 0, problem.split, len(result)
    for first, end, total in zip(edges, edges[1:], problem.totals):
        reach_sum(&coef[first], &low[first], &high[first], end - first, total)
    return result


@cython.final
cdef class Batch:
    """Starts from `solutions.coef`, and writes the entries of the problems that it is given.

    `starter`, if there is one, begins the large problems.
    """

    cdef Solver solver
    cdef ActiveSet active
    cdef object finish, starter
    cdef Py_ssize_t least_large
    cdef const int32_t[::1] rows
    cdef const int64_t[::1] starts
    cdef const double[::1] linear, low, high
    cdef const double[:, ::1] fold_high, fold_counts
    cdef double share, tol, intercept, scale
    cdef bint rescaled
    cdef double[:, ::1] coef, sigmoids, errors
    cdef double[::1] intercepts, scales, gaps
    cdef Doubles guess, values, counts
    cdef list memory
    cdef Batch above
    cdef int64_t[::1] steps, outcomes
    # The present problem's variable v is the flat variable v + shift[v >= n_first].
    cdef Py_ssize_t i, j, n_first
    cdef Py_ssize_t[2] shift

    def __init__(self, problems, solutions, double tol, Solver solver, starter):
        self.starter = starter
        self.least_large = starter.least_size if starter else 0
        self.solver = solver
        self.active = solver.active
        self.tol = tol * problems.tol_factor
        self.take(problems, solutions)

    cdef take(self, problems, solutions):
        self.rows, self.linear, self.low, self.high, self.starts, self.active.epsilon = problems[:6]
        self.share = problems.share
        self.rescaled = problems.rescaled
        (self.coef, self.intercepts, self.scales, self.gaps, self.steps, self.outcomes,
         self.sigmoids, self.errors) = solutions[:8]
        self.memory = []
        if problems.above is not None:
            self.above = Batch.__new__(Batch)
            self.above.solver = self.solver
            self.above.active = self.active
            self.above.tol = self.tol
            self.above.take(problems.above, solutions.above)
        self.guess = doubles(self.memory, self.active.capacity)
        if problems.folds is not None:
            self.fold_high, self.fold_counts = problems.folds
            self.values = doubles(self.memory, len(self.fold_high) * self.active.capacity)
            self.counts = doubles(self.memory, len(self.fold_high) * self.active.capacity)

    def solve(self, const int32_t[:, ::1] tasks, finish):
        """Solve the pairs between two ranges of sides, for each task. `finish` is the driver."""
        cdef Py_ssize_t t, i, j
        cdef Batch rung = self
        while rung is not None:
            rung.finish = finish
            rung = rung.above
        with nogil:
            for t in range(tasks.shape[0]):
                if self.solver.held is not None:
                    self.solver.held.cover(tasks[t, 0], tasks[t, 1], tasks[t, 2], tasks[t, 3])
                for i in range(tasks[t, 0], tasks[t, 1]):
                    for j in range(max(tasks[t, 2], i + 1), max(tasks[t, 3], 2)):  # (0, 1) if lone
                        self.climb(i, j, None)

    cdef int climb(self, Py_ssize_t i, Py_ssize_t j, Batch below) except -1 nogil:
        self.i = i
        self.j = j
        self.solve_pair(below)
        self.solver.exact.spend(PROBLEM_COST)
        return 0 if self.above is None else self.above.climb(i, j, self)

    cdef void follow(self, Batch below) noexcept nogil:
        """Start from the solution for smaller bounds, by the rule of _dual/_warm.py."""
        cdef Py_ssize_t v, at
        cdef Py_ssize_t n_full = 0
        cdef Py_ssize_t n_used = 0
        cdef double coef
        cdef double growth = self.high[0] / below.high[0]
        for v in range(self.active.n):
            coef = fabs(below.packed(v)[0])
            at = v + self.shift[v >= self.n_first]
            n_full = n_full + (coef == below.high[at])
            n_used = n_used + (coef != 0)
        cdef bint grows = 2 * n_full > n_used and growth <= MAX_GROWTH
        for v in range(self.active.n):
            coef = below.packed(v)[0]
            at = v + self.shift[v >= self.n_first]
            self.packed(v)[0] = coef / below.high[at] * self.high[at] if grows else coef
        if grows:
            self.scale_scores(below, growth)

    cdef void scale_scores(self, Batch below, double growth) noexcept nogil:
        """Grow the solver's own point too. K b grows with b, so that takes no entry of K."""
        cdef Py_ssize_t v, at
        cdef double drift = 0
        cdef Doubles score = self.active.score
        for v in range(self.active.n):
            at = v + self.shift[v >= self.n_first]
            self.active.coef[v] = self.active.coef[v] / below.high[at] * self.high[at]
            drift += fabs(self.active.coef[v]) * self.solver.exact.roundoff[self.active.rows[v]]
        for v in range(self.active.n):  # a product's bound covers the rounding of these lines
            score[v] += (growth - 1) * (score[v] - self.active.linear[v])
            self.active.error[v] = (
                growth * (self.active.error[v] + DBL_EPSILON * fabs(self.active.linear[v]))
                + drift * self.solver.exact.roundoff[self.active.rows[v]])

    cdef int solve_pair(self, Batch below) except -1 nogil:
        cdef Py_ssize_t v
        cdef Py_ssize_t i = self.i
        cdef Py_ssize_t j = self.j
        cdef Py_ssize_t k = self.starts.shape[0] - 1
        cdef Py_ssize_t index = i * (2 * k - i - 1) // 2 + j - i - 1
        self.n_first = self.starts[i + 1] - self.starts[i]
        self.active.n = self.n_first + (self.starts[j + 1] - self.starts[j] if k > 1 else 0)
        self.shift[0] = self.starts[i]
        self.shift[1] = self.starts[j] - self.n_first
        if not self.pose(&self.high[0]):  # a side without weight loses every vote
            for v in range(self.active.n):
                self.packed(v)[0] = 0
            self.intercepts[index] = 1 if self.n_first else -1
            if self.sigmoids.shape[0]:
                self.sigmoids[index, 0] = CERTAIN_SLOPE
                self.sigmoids[index, 1] = 0
            return 0
        if below is not None:
            self.follow(below)
        elif self.solver.held is not None:
            self.solver.held.choose(i, j)
        self.outcomes[index] = self.run(below is None)
        self.intercepts[index] = self.intercept
        self.scales[index] = self.scale
        self.gaps[index] = self.solver.gap
        self.steps[index] = self.solver.n_steps
        for v in range(self.active.n):
            self.packed(v)[0] = self.active.coef[v]
        self.count_errors(index)
        return self.calibrate(index) if self.sigmoids.shape[0] else 0

    cdef void count_errors(self, Py_ssize_t index) noexcept nogil:
        cdef double bound, residual, value
        cdef double wrong = 0
        cdef double absolute = 0
        cdef Py_ssize_t v
        for v in range(self.active.n):
            bound = max(self.active.high[v], -self.active.low[v])
            residual = self.active.score[v] - self.intercept
            value = self.active.linear[v] - residual
            absolute += bound * fabs(residual)
            if value <= 0 if v < self.n_first else value >= 0:
                wrong += bound
        self.errors[index, 0] = wrong
        self.errors[index, 1] = absolute

    cdef inline double* packed(self, Py_ssize_t v) noexcept nogil:
        cdef bint second = v >= self.n_first
        return &self.coef[self.i if second else self.j - 1, v + self.shift[second]]

    cdef bint pose(self, const double* high) noexcept nogil:
        """Give the solver the present problem with these bounds, unless a side has no weight."""
        cdef Py_ssize_t v, at
        cdef bint paired = self.starts.shape[0] > 2
        cdef double first = 0
        cdef double second = 0
        for v in range(self.n_first):
            at = v + self.shift[0]
            self.active.rows[v] = self.rows[at]
            self.active.linear[v] = self.linear[at]
            self.active.low[v] = self.low[at]
            self.active.high[v] = high[at]
            first += high[at]
        for v in range(self.n_first, self.active.n):
            at = v + self.shift[1]
            self.active.rows[v] = self.rows[at]
            self.active.linear[v] = -self.linear[at]
            self.active.low[v], self.active.high[v] = -high[at], -self.low[at]
            second += high[at]
        self.active.n_groups = 2 if paired and self.share else 1
        self.active.split = self.n_first if self.active.n_groups == 2 else self.active.n
        self.active.total = 0
        if self.share:
            self.active.total = min(self.share * (first + second), first, second or first)
        return first > 0 and (second > 0 or not paired)

    cdef int run(self, bint afresh) except -1 nogil:
        """Solve the posed problem from near its packed coefficients. Returns the outcome."""
        cdef Py_ssize_t v
        cdef Py_ssize_t n = self.active.n
        cdef Py_ssize_t split = self.active.split
        cdef int outcome = 0
        for v in range(n):
            self.guess[v] = self.packed(v)[0]
        cdef bint large = afresh and 0 < self.least_large <= n
        if large:
            with gil:
                self.starter.begin(self.solver, np.asarray(<double[:n]>self.guess), self.tol,
                                   (self.i, self.j))
        else:
            for v in range(self.active.n_groups):
                reach_sum(&self.guess[v * split], &self.active.low[v * split],
                          &self.active.high[v * split], n - split if v else split,
                          -self.active.total if v else self.active.total)
            self.solver.start(&self.guess[0], self.tol, afresh)
        if not (self.solver.advance(FIRST_ATTEMPT) and self.solver.certify()):
            with gil:
                outcome = self.finish(self.solver)
        if large:
            with gil:
                self.starter.end(self.solver, (self.i, self.j))

        cdef double first = self.active.level(0)
        cdef double last = self.active.level(self.active.n_groups - 1)
        self.intercept = first / 2 + last / 2
        self.scale = 1
        if self.rescaled:
            self.scale = max(last - first, self.solver.gap, LEAST_MARGIN * self.tol) / 2
        return outcome

    cdef int calibrate(self, Py_ssize_t index) except -1 nogil:
        """A held-out row stays in the problem with a bound of 0, so the solver scores it too."""
        cdef Py_ssize_t fold, v
        cdef Py_ssize_t count = 0
        cdef double side
        cdef bint posed
        for fold in range(self.fold_high.shape[0]):
            posed = self.pose(&self.fold_high[fold, 0])
            side = 0
            if posed:
                self.outcomes[index] = max(self.outcomes[index], self.run(False))
            for v in range(0 if posed else self.active.n):
                side += (self.active.high[v] > 0) - (self.active.low[v] < 0)
            for v in range(self.active.n):
                self.counts[count] = self.fold_counts[fold, v + self.shift[v >= self.n_first]]
                if self.counts[count]:
                    self.counts[count] *= 1 if v < self.n_first else -1
                    self.values[count] = (side > 0) - (side < 0) if not posed else (
                        self.active.linear[v] - self.active.score[v] + self.intercept) / self.scale
                    count += 1
        fit_sigmoid(&self.values[0], &self.counts[0], count, &self.sigmoids[index, 0])
        return 0
