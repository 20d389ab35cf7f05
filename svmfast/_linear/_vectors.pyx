"""Newton's arithmetic on vectors of weights. Arrays have a row for each output.

It is compiled because NumPy's cost for each call would be most of a small fit, and because BLAS
rounds differently with its threads.
"""

from libc.math cimport INFINITY, NAN, fabs, sqrt

from svmfast._simd._memory cimport allocate
from svmfast._simd._linear cimport PAD
from svmfast._linear._design cimport address

import numpy as np


cdef enum:
    MAX_TRIALS = 60  # more halvings than float64 has digits

# A line search ends when the slope has fallen to this share.
cdef double FLAT = 0.05
# Backtracking takes a step that gains this share of what its slope promises.
cdef double ENOUGH_GAIN = 0.01


cdef inline double term(double a, double b, bint of_difference) noexcept nogil:
    return (a - b) * (a - b) if of_difference else a * b


cdef inline double product(
    const double* a, const double* b, Py_ssize_t n, bint of_difference
) noexcept nogil:
    """a . b, or |a - b|^2 if `of_difference`."""
    cdef double[PAD] partial_sums
    cdef double total = 0
    cdef Py_ssize_t _, k
    for k in range(PAD):
        partial_sums[k] = 0
    for _ in range(n // PAD):
        for k in range(PAD):
            partial_sums[k] += term(a[k], b[k], of_difference)
        a += PAD
        b += PAD
    for k in range(n % PAD):
        total += term(a[k], b[k], of_difference)
    for k in range(PAD):
        total += partial_sums[k]
    return total


def dot(left, right):
    """Each row's dot product. The shapes must agree."""
    left = np.ascontiguousarray(left)
    right = np.ascontiguousarray(right)
    cdef Py_ssize_t k, n_rows, n
    n_rows, n = left.shape
    result = np.empty(n_rows)
    cdef double* out = address(result)
    cdef const double* a = address(left)
    cdef const double* b = address(right)
    with nogil:
        for k in range(n_rows):
            out[k] = product(a + k * n, b + k * n, n, False)
    return result


cdef inline double at_least_zero(double value, double error) noexcept nogil:
    """For a value that cannot be negative: 0 if it is, by at most `error`, and NaN if by more."""
    if value < 0:
        return 0 if -value <= error else NAN
    return value


def l2_objective_and_gap(w, sums, double rounding):
    """loss + |w|^2 / 2, and row_gap + |w - dual_weights|^2 / 2, with `nonnegative` row gaps."""
    w = np.ascontiguousarray(w)
    dual_weights = np.ascontiguousarray(sums.dual_weights)
    objective = np.array(sums.loss, np.float64)
    gap = np.array(sums.row_gap, np.float64)
    cdef double* objectives = address(objective)
    cdef double* gaps = address(gap)
    cdef const double* a = address(w)
    cdef const double* b = address(dual_weights)
    cdef Py_ssize_t k, n_rows, n
    n_rows, n = w.shape
    with nogil:
        for k in range(n_rows):
            objectives[k] += 0.5 * product(a + k * n, a + k * n, n, False)
            gaps[k] = at_least_zero(gaps[k], rounding * objectives[k])
            gaps[k] += 0.5 * product(a + k * n, b + k * n, n, True)
    return objective, gap


def nonnegative(values, sizes, double rounding):
    """`at_least_zero` of each value, where rounding may leave this share of its size."""
    result = np.array(values, np.float64)
    cdef double* out = address(result)
    cdef const double* size = address(sizes)
    cdef Py_ssize_t k
    for k in range(len(result)):
        out[k] = at_least_zero(out[k], rounding * size[k])
    return result


cdef struct Bracket:
    double low
    double high
    double flat
    double penalty_slope
    double penalty_curvature
    bint running


cdef double between(double low, double high) noexcept:
    """With few free rows, the best step can be shorter than Newton's by many powers of ten."""
    if high == INFINITY:
        return 2 * low
    return sqrt(low * high) if low > 0 else high / 64


cdef void add_multiple(double* point, double step, const double* line, Py_ssize_t n) noexcept:
    cdef Py_ssize_t i
    if step == 0:  # the line may not be finite
        return
    for i in range(n):
        point[i] += step * line[i]


def line_search(passes, w, direction, slopes, penalised_w, penalised_direction):
    """Move w about to the lowest point of each line, and return the steps.

    The objective falls at the rate `slopes` at first. This is Newton's method on that slope, kept
    within a bracket. The arrays are contiguous.
    """
    cdef Py_ssize_t k, n_outputs, n, n_running, _
    n_outputs, n = w.shape
    result = np.empty(n_outputs)
    cdef list memory = []
    cdef Bracket* brackets = <Bracket*>allocate(memory, n_outputs * sizeof(Bracket))
    cdef Bracket* bracket
    cdef double* steps = address(result)
    cdef double* point = address(w)
    cdef const double* line = address(direction)
    cdef const double* penalised_point = address(penalised_w)
    cdef const double* penalised_line = address(penalised_direction)
    cdef const double* losses
    cdef const double* first_slopes = address(slopes)
    cdef double slope, curvature, trial
    for k in range(n_outputs):
        bracket = brackets + k
        bracket.low = 0
        bracket.high = INFINITY
        bracket.flat = FLAT * first_slopes[k]
        bracket.penalty_slope = product(penalised_point + k * n, penalised_line + k * n, n, False)
        bracket.penalty_curvature = product(
            penalised_line + k * n, penalised_line + k * n, n, False)
        bracket.running = first_slopes[k] > 0
        steps[k] = 1 if bracket.running else 0
    passes.aim(direction)
    for _ in range(MAX_TRIALS):
        found = passes.along(result)
        n_running = 0
        losses = address(found)
        for k in range(n_outputs):
            bracket = brackets + k
            slope = losses[3 * k + 1] + bracket.penalty_slope
            slope += steps[k] * bracket.penalty_curvature
            curvature = losses[3 * k + 2] + bracket.penalty_curvature
            if not (fabs(slope) > bracket.flat and curvature >= 0):
                bracket.running = False
            if bracket.running:
                n_running += 1
                if slope < 0:
                    bracket.low = steps[k]
                else:
                    bracket.high = steps[k]
                trial = steps[k] - slope / curvature
                if not bracket.low < trial < bracket.high:
                    trial = between(bracket.low, bracket.high)
                steps[k] = trial
        if not n_running:
            break
    for k in range(n_outputs):
        if brackets[k].running:
            steps[k] = brackets[k].low
        add_multiple(point + k * n, steps[k], line + k * n, n)
    return result


def backtrack(passes, w, direction, sums, strengths, Py_ssize_t free):
    """Under `strengths` times the l1 penalty: move w by the first of the steps 1, 1/2, 1/4 ...
    that lowers the objective enough. Only a whole step makes exact zeros. Returns steps and gains.

    The penalty leaves out entry `free`, which is -1 for none.
    """
    cdef Py_ssize_t i, k, n_outputs, n, n_short, trial
    n_outputs, n = w.shape
    result = np.ones(n_outputs)
    gain_array = np.empty(n_outputs)
    promise_array = dot(sums.dual_weights, direction)
    cdef double* steps = address(result)
    cdef double* gains = address(gain_array)
    cdef double* promises = address(promise_array)
    cdef double* point = address(w)
    cdef const double* line = address(direction)
    cdef const double* losses
    cdef double saved, loss
    passes.aim(direction)
    for trial in range(MAX_TRIALS):
        found = passes.along(result)
        n_short = 0
        losses = address(found)
        for k in range(n_outputs):
            saved = 0
            loss = sums.loss[k]
            for i in range(k * n, (k + 1) * n):
                if line[i] != 0 and i - k * n != free:
                    saved += fabs(point[i]) - fabs(point[i] + steps[k] * line[i])
            saved *= <double>strengths[k]
            if trial == 0:
                promises[k] += saved
            gains[k] = loss - losses[3 * k] + saved
            # Close to the optimum the gain drowns in rounding, while the gap can still fall.
            if not gains[k] >= ENOUGH_GAIN * steps[k] * promises[k] - 1e-14 * loss:
                steps[k] = steps[k] / 2 if trial + 1 < MAX_TRIALS else 0
                gains[k] = 0
                n_short += 1
        if not n_short:
            break
    for k in range(n_outputs):
        add_multiple(point + k * n, steps[k], line + k * n, n)
    return result, gain_array


def l1_terms(w, dual_weights):
    """Each row's |w|_1, and the largest |dual weight|, or 1 if that is more."""
    w = np.ascontiguousarray(w)
    dual_weights = np.ascontiguousarray(dual_weights)
    cdef Py_ssize_t i, k, n_rows, n
    n_rows, n = w.shape
    totals = np.empty(n_rows)
    maxima = np.empty(n_rows)
    cdef double* total_of = address(totals)
    cdef double* largest_of = address(maxima)
    cdef const double* a = address(w)
    cdef const double* b = address(dual_weights)
    cdef double total, largest
    with nogil:
        for k in range(n_rows):
            total = 0
            largest = 1
            for i in range(k * n, (k + 1) * n):
                total += fabs(a[i])
                largest = max(largest, fabs(b[i]))
            total_of[k] = total
            largest_of[k] = largest
    return totals, maxima


def column_moments(values):
    """The columns' means, the values less those, and the columns' variances."""
    deviation_array = np.array(values, np.float64, order="C")
    cdef Py_ssize_t i, j, n_rows, n
    n_rows, n = values.shape
    mean_array = np.zeros(n)
    variance_array = np.zeros(n)
    if n == 0:
        return mean_array, deviation_array, variance_array
    cdef double* deviations = address(deviation_array)
    cdef double* means = address(mean_array)
    cdef double* variances = address(variance_array)
    with nogil:
        for i in range(n_rows):
            for j in range(n):
                means[j] += deviations[i * n + j]
        for j in range(n):
            means[j] /= n_rows
        for i in range(n_rows):
            for j in range(n):
                deviations[i * n + j] -= means[j]
                variances[j] += deviations[i * n + j] * deviations[i * n + j]
        for j in range(n):
            variances[j] /= n_rows
    return mean_array, deviation_array, variance_array
