"""Proximal Newton steps under the l1 penalty (Yuan, Ho and Lin 2012). All outputs step together.

Each step minimises the loss's quadratic model plus the penalty itself, so weights become exactly
zero. If X is wide, only a working set of columns may move: those in use, and those with the largest
dual weights. With about as many weights as free rows, the model holds only close by. So the penalty
starts with a larger *strength*, which comes down to 1 as the steps keep up.
"""

cimport cython
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t
from libc.string cimport memset

from svmfast._simd._memory cimport doubles
from svmfast._simd._linear cimport Loss, Output
from svmfast._linear._design cimport address, loss_of
from svmfast._linear._iterates cimport MAX_TRIALS, Iterates
from svmfast._linear._vectors cimport product

import numpy as np

from svmfast._linear._lasso_step import LassoStep

# A step reduces the model's largest violation of optimality to this share.
_FORCING = 0.07
# A working set gains at most as many columns as are in use, or this many.
_LEAST_GROWTH = 100
# The strength starts at this share of the largest dual weight. A whole step multiplies it by the
# weights in use for each free row, kept within these bounds.
_FIRST_STRENGTH = 0.1
_LEAST_FACTOR = 0.03
_GREATEST_FACTOR = 0.5
# Data with this many rows for each column starts at strength 1.
_TALL = 10
# Backtracking takes a step that gains this share of what its slope promises.
cdef double ENOUGH_GAIN = 0.01


def lasso(problem, passes, w, stopping, bint whole_hessian, poll):
    """Improve w in place. Returns each output's number of steps."""
    cdef Iterates now = Iterates(passes, w, stopping, problem.free, True)
    cdef Lasso method = Lasso(problem, now, poll)
    cdef Py_ssize_t place
    cdef bint is_going
    with nogil:
        now.start()
    if problem.design.n_rows < _TALL * problem.design.n_features:
        method.raise_strengths(now)
    while True:
        with nogil:
            is_going = now.retire()
        if not is_going:
            return now.n_steps
        hessians = passes.hessian() if whole_hessian else None
        for place in range(now.n_active):
            method.find_direction(now, place, None if hessians is None else hessians[place])
        with nogil:
            method.backtrack(now)
            now.move()
        for place in range(now.n_active):
            method.lower_strength(now, place)


cdef Py_ssize_t count_nonzero(const double* values, Py_ssize_t n) noexcept:
    cdef Py_ssize_t i
    cdef Py_ssize_t count = 0
    for i in range(n):
        count += values[i] != 0
    return count


@cython.final
cdef class Lasso:
    cdef object design, poll
    cdef Loss loss
    cdef const Output* outputs
    cdef const double* duals  # outputs x `length`
    cdef Py_ssize_t length
    cdef Py_ssize_t intercept  # the entry that the penalty leaves out, or -1
    cdef double* strengths  # for each output
    cdef double* promises  # for each active output

    def __init__(self, problem, Iterates now, poll):
        cdef Py_ssize_t k
        self.design = problem.design
        self.poll = poll
        self.loss = loss_of(problem)
        self.outputs = <Output*>address(problem.outputs)
        self.duals = address(now.passes.duals)
        self.length = now.passes.duals.shape[1]
        self.intercept = self.design.n_features if problem.free_intercept else -1
        self.strengths = doubles(now.memory, now.n_active)
        self.promises = doubles(now.memory, now.n_active)
        for k in range(now.n_active):
            self.strengths[k] = 1

    cdef raise_strengths(self, Iterates now):
        cdef Py_ssize_t k, i
        cdef double share = _FIRST_STRENGTH
        cdef double strength
        for k in range(now.n_active):
            strength = 1
            for i in range(now.n):
                if i != self.intercept:
                    strength = max(strength, share * fabs(now.dual_weights[k * now.n + i]))
            self.strengths[k] = strength

    cdef lower_strength(self, Iterates now, Py_ssize_t place):
        cdef Py_ssize_t output = now.active[place]
        if not self.strengths[output] > 1:
            return
        now.gains[place] = INFINITY
        if now.steps[place] not in (0, 1):  # neither a whole step, nor was none left to take
            return
        cdef double n_weights = count_nonzero(now.point + place * now.n, now.n)
        cdef double n_free = count_nonzero(self.duals + output * self.length, self.length)
        cdef double factor = min(max(n_weights / max(n_free, 1), _LEAST_FACTOR), _GREATEST_FACTOR)
        self.strengths[output] = max(self.strengths[output] * factor, 1)

    cdef find_direction(self, Iterates now, Py_ssize_t place, hessian):
        cdef Py_ssize_t output = now.active[place]
        cdef double strength = self.strengths[output]
        cdef const double* w = now.point + place * now.n
        cdef const double* dual_weights = now.dual_weights + place * now.n
        if hessian is None:
            columns = self.working_set(w, dual_weights, now.n, strength)
            free = len(columns) - 1 if self.intercept >= 0 else -1
            model = LassoStep(len(columns), free, self.poll)
            model.set_columns(self.design, *self.free_rows(output), columns)
        else:
            columns = np.arange(now.n, dtype=np.int64)
            model = LassoStep(now.n, self.intercept, self.poll)
            model.set_hessian(hessian / strength)
        cdef Py_ssize_t k
        cdef Py_ssize_t count = len(columns)
        old = np.empty(count)
        scaled = np.empty(count)
        cdef const int64_t* chosen = <int64_t*>address(columns)
        cdef double* old_values = address(old)
        cdef double* scaled_values = address(scaled)
        for k in range(count):
            old_values[k] = w[chosen[k]]
            scaled_values[k] = dual_weights[chosen[k]] / strength
        new = model.solve(old, scaled, _FORCING, now.tol / 4)
        cdef const double* new_values = address(new)
        cdef double* direction = now.direction + place * now.n
        memset(direction, 0, now.n * sizeof(double))
        for k in range(count):
            direction[chosen[k]] = new_values[k] - old_values[k]

    cdef tuple free_rows(self, Py_ssize_t output):
        """Their numbers, and their costs over the strength."""
        cdef const double* duals = self.duals + output * self.length
        cdef const Output* costs = self.outputs + output
        cdef Py_ssize_t i
        cdef Py_ssize_t count = count_nonzero(duals, self.length)
        row_array = np.empty(count, np.int64)
        cost_array = np.empty(count)
        cdef int64_t* rows = <int64_t*>address(row_array)
        cdef double* scaled = address(cost_array)
        cdef double factor
        count = 0
        for i in range(self.length):
            if duals[i] != 0:
                factor = costs.own if self.loss.targets[i] == costs.label else costs.other
                rows[count] = i
                scaled[count] = self.loss.weights[i] * factor / self.strengths[output]
                count += 1
        return row_array, cost_array

    cdef working_set(self, const double* w, const double* dual_weights, Py_ssize_t n,
                     double strength):
        """A free intercept is always in it, and comes last."""
        column_array = np.empty(n, np.int64)
        size_array = np.empty(n)
        cdef int64_t* columns = <int64_t*>address(column_array)
        cdef double* sizes = address(size_array)
        cdef Py_ssize_t i, n_used
        cdef Py_ssize_t count = 0
        with nogil:
            n_used = 0
            for i in range(n):
                if w[i] != 0 or i == self.intercept:
                    sizes[count] = INFINITY
                    n_used += 1
                elif fabs(dual_weights[i]) > strength:
                    sizes[count] = fabs(dual_weights[i])
                else:
                    continue
                columns[count] = i
                count += 1
        room = n_used + max(n_used, _LEAST_GROWTH)
        if count <= room:
            return column_array[:count]
        largest = size_array[:count].argpartition(count - room)[count - room:]
        largest.sort()
        return column_array[largest]

    cdef int backtrack(self, Iterates now) except -1 nogil:
        """Find the first of the steps 1, 1/2, 1/4 ... that lowers the objective enough. Only a
        whole step makes exact zeros."""
        cdef Py_ssize_t i, k, n_short, trial
        cdef Py_ssize_t n = now.n
        cdef const double* point = now.point
        cdef const double* line = now.direction
        cdef double* steps = now.steps
        cdef double saved, loss
        for k in range(now.n_active):
            steps[k] = 1
            self.promises[k] = product(now.dual_weights + k * n, line + k * n, n, False)
        now.passes.aim_at(line)
        for trial in range(MAX_TRIALS):
            now.passes.measure_line(steps, now.losses)
            n_short = 0
            for k in range(now.n_active):
                saved = 0
                loss = now.sums[k].loss
                for i in range(k * n, (k + 1) * n):
                    if line[i] != 0 and i - k * n != self.intercept:
                        saved += fabs(point[i]) - fabs(point[i] + steps[k] * line[i])
                saved *= self.strengths[now.active[k]]
                if trial == 0:
                    self.promises[k] += saved
                now.gains[k] = loss - now.losses[3 * k] + saved
                # Close to the optimum the gain drowns in rounding, while the gap can still fall.
                if not now.gains[k] >= ENOUGH_GAIN * steps[k] * self.promises[k] - 1e-14 * loss:
                    steps[k] = steps[k] / 2 if trial + 1 < MAX_TRIALS else 0
                    now.gains[k] = 0
                    n_short += 1
            if not n_short:
                break
        return 0
