"""Platt scaling: a sigmoid from decision values to probabilities.

Newton's method with backtracking on the cross-entropy to Platt's smoothed targets, after Lin, Lin
and Weng, Machine Learning 68 (2007).
"""

from libc.math cimport exp, fabs, log, log1p
from libc.stdint cimport int64_t

from svmfast._parallel._team cimport parallel_for
from svmfast._simd._memory cimport doubles, pointers_to

import numpy as np

from svmfast._parallel._pieces import NUMBERS, pieces

# The limits in the paper of Lin, Lin and Weng, which LIBSVM has too.
cdef int MAX_STEPS = 100
cdef double GRADIENT_TOLERANCE = 1e-5
cdef double RIDGE = 1e-12  # keeps the Hessian invertible when all decision values are equal
cdef double CERTAIN_SLOPE = -40  # of a pair with an empty class, whose value is always 1 or -1
cdef double WORK_PER_VALUE = 20  # in numbers passed over: a few steps of exp and log


cdef struct Point:  # A and B, with the loss and its first and second derivatives
    double a, b, loss, by_a, by_b, aa, ab, bb


cdef Point evaluate(const double* values, const double* counts, Py_ssize_t n,
                    const double* targets, double a, double b) noexcept nogil:
    cdef Point at = Point(a, b, 0, 0, 0, RIDGE, 0, RIDGE)
    cdef double x, logit, small, negative, count, target, error, spread
    cdef Py_ssize_t i
    for i in range(n):
        x = values[i]
        count = fabs(counts[i])
        target = targets[counts[i] > 0]
        logit = a * x + b
        small = exp(-fabs(logit))
        negative = (1 if logit > 0 else small) / (1 + small)
        error = count * (negative - target)
        spread = count * negative * (1 - negative)
        at.loss += count * (max(logit, 0) + log1p(small) - target * logit)
        at.by_a = at.by_a + error * x
        at.by_b = at.by_b + error
        at.aa = at.aa + spread * x * x
        at.ab = at.ab + spread * x
        at.bb = at.bb + spread
    return at


cdef void fit_sigmoid(double* values, const double* counts, Py_ssize_t n,
                      double* sigmoid) noexcept nogil:
    """Each value stands for |count| rows, which are positive if the count is. The values are
    overwritten."""
    cdef double determinant, move_a, move_b, length
    cdef double scale = 1
    cdef double n_positive = 0
    cdef double n_negative = 0
    cdef Py_ssize_t i, _
    for i in range(n):
        scale = max(scale, fabs(values[i]))
        n_positive = n_positive + max(counts[i], 0)
        n_negative = n_negative - min(counts[i], 0)
    for i in range(n):
        values[i] /= scale
    cdef double[2] targets = [1 - 1 / (n_negative + 2), 1 / (n_positive + 2)]
    cdef double prior = log((n_negative + 1) / (n_positive + 1))
    cdef Point trial
    cdef Point at = evaluate(values, counts, n, targets, 0, prior)
    for _ in range(MAX_STEPS):
        if max(fabs(at.by_a), fabs(at.by_b)) < GRADIENT_TOLERANCE:
            break
        determinant = max(at.aa * at.bb - at.ab * at.ab, RIDGE * at.aa * at.bb)
        move_a = (at.ab * at.by_b - at.bb * at.by_a) / determinant
        move_b = (at.ab * at.by_a - at.aa * at.by_b) / determinant
        length = 1
        while length > 1e-10:
            trial = evaluate(values, counts, n, targets, at.a + length * move_a,
                             at.b + length * move_b)
            if trial.loss < at.loss + 1e-4 * length * (at.by_a * move_a + at.by_b * move_b):
                break
            length /= 2
        else:
            break
        at = trial
    if not at.a < 0:  # the likeliest sigmoid that does not favour the wrong class is then flat
        at.a = 0
        at.b = prior
    sigmoid[0] = at.a / scale
    sigmoid[1] = at.b


cdef struct Pairs:
    const double* values
    const double* weights
    const int64_t* starts
    const int64_t* first
    const int64_t* second
    Py_ssize_t n_rows
    double** pair_values  # for each thread
    double** pair_counts
    double* sigmoids


cdef void fit_pairs(void* shared, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
    cdef const Pairs* pairs = <Pairs*>shared
    cdef double* values = pairs.pair_values[thread]
    cdef double* counts = pairs.pair_counts[thread]
    cdef Py_ssize_t pair, i, j, row, n, n_first
    for pair in range(first, end):
        i = pairs.first[pair]
        j = pairs.second[pair]
        n = 0
        for row in range(pairs.starts[i], pairs.starts[i + 1]):
            values[n] = pairs.values[(j - 1) * pairs.n_rows + row]
            counts[n] = pairs.weights[row]
            n += 1
        n_first = n
        for row in range(pairs.starts[j], pairs.starts[j + 1]):
            values[n] = pairs.values[i * pairs.n_rows + row]
            counts[n] = -pairs.weights[row]
            n += 1
        if 0 < n_first < n:
            fit_sigmoid(values, counts, n, pairs.sigmoids + 2 * pair)
        else:
            pairs.sigmoids[2 * pair] = CERTAIN_SLOPE


def fit_sigmoids(const double[:, ::1] values, const double[::1] weights, const int64_t[::1] starts,
                 int n_threads):
    """For each pair of classes, A <= 0 and B of P(first class) = 1 / (1 + exp(A value + B)).

    Class c is the rows from starts[c] to starts[c + 1]. `values` are their held-out decision
    values, packed as a Model's coefficients are.
    """
    cdef const int64_t[::1] first, second
    first, second = np.array(np.triu_indices(len(starts) - 1, 1), np.int64)
    sigmoids = np.zeros((len(first), 2))
    cdef double[:, ::1] out = sigmoids
    cdef Py_ssize_t longest = 2 * np.diff(starts).max()
    cdef Py_ssize_t thread, start, count
    cdef list memory = []
    n_threads = min(n_threads, len(first))
    cdef Pairs pairs = Pairs(
        &values[0, 0], &weights[0], &starts[0], NULL, NULL, values.shape[1],
        <double**>pointers_to(memory, n_threads), <double**>pointers_to(memory, n_threads), NULL)
    for thread in range(n_threads):
        pairs.pair_values[thread] = doubles(memory, longest)
        pairs.pair_counts[thread] = doubles(memory, longest)
    for piece in pieces(len(first), n_threads * max(NUMBERS / WORK_PER_VALUE / longest, 1)):
        start = piece.start
        count = piece.stop - start
        pairs.first = &first[start]
        pairs.second = &second[start]
        pairs.sigmoids = &out[start, 0]
        with nogil:
            parallel_for(fit_pairs, &pairs, count, n_threads)
    return sigmoids
