"""From decision values to probabilities: a sigmoid for each class pair, and their coupling.

A sigmoid is fitted by Newton's method with backtracking on the cross-entropy to Platt's smoothed
targets, after Lin, Lin and Weng, Machine Learning 68 (2007).
"""

from libc.math cimport exp, fabs, log
from libc.stdint cimport int64_t

from svmfast._parallel._team cimport parallel_for
from svmfast._simd._memory cimport doubles, pointers_to

import numpy as np

from svmfast._parallel._pieces import NUMBERS, pieces

# The limits in the paper of Lin, Lin and Weng, which LIBSVM has too.
cdef int MAX_STEPS = 100
cdef double GRADIENT_TOLERANCE = 1e-5
cdef double RIDGE = 1e-12  # keeps the Hessian invertible when all decision values are equal
cdef double SHORT_STEP = 1e-2  # a last step this short needs no check, and doubles the digits
cdef double MAX_PRODUCT = 1e100
# A usual A for decision values with a margin of 1. Newton's method is slow to get there from 0.
cdef double USUAL_SLOPE = -3
cdef double CERTAIN_SLOPE = -40  # of a pair with an empty class, whose value is always 1 or -1
cdef double WORK_PER_VALUE = 20  # in numbers passed over: a few steps of exp and log
# Pairwise probabilities are kept this far from 0 and 1, and coupling stops at this residual
# over the number of classes. Both are LIBSVM's values, so that the two agree on one model.
cdef double LEAST_PROBABILITY = 1e-7
cdef double COUPLING_TOLERANCE = 0.005


cdef struct SigmoidLoss:  # A and B, with the loss and its first and second derivatives
    double a, b, loss, gradient_a, gradient_b, aa, ab, bb


cdef SigmoidLoss evaluate(const double* values, const double* counts, Py_ssize_t n,
                          const double* targets, double a, double b) noexcept nogil:
    cdef SigmoidLoss at = SigmoidLoss(a, b, 0, 0, 0, RIDGE, 0, RIDGE)
    cdef double x, logit, small, negative, count, target, error, curvature
    cdef double product = 1  # of 1 + small over a run of equal counts, which share a logarithm
    cdef Py_ssize_t i
    for i in range(n):
        x = values[i]
        count = fabs(counts[i])
        target = targets[1] if counts[i] > 0 else targets[0]
        logit = a * x + b
        small = exp(-fabs(logit))
        negative = (1 if logit > 0 else small) / (1 + small)
        error = count * (negative - target)
        curvature = count * negative * (1 - negative)
        at.loss += count * (max(logit, 0) - target * logit)
        product *= 1 + small
        if i + 1 == n or counts[i + 1] != counts[i] or product > MAX_PRODUCT:
            at.loss += count * log(product)
            product = 1
        at.gradient_a += error * x
        at.gradient_b += error
        at.aa += curvature * x * x
        at.ab += curvature * x
        at.bb += curvature
    return at


cdef void fit_sigmoid(double* values, const double* counts, Py_ssize_t n,
                      bint may_fall, double* sigmoid) noexcept nogil:
    """Each value stands for |count| rows, which are positive if the count is. The values are
    overwritten. `may_fall` allows a probability that falls as the value rises."""
    cdef double determinant, step_a, step_b, slope, length
    cdef double scale = 1
    cdef double n_positive = 0
    cdef double n_negative = 0
    cdef Py_ssize_t i, _
    for i in range(n):
        scale = max(scale, fabs(values[i]))
        n_positive += max(counts[i], 0)
        n_negative -= min(counts[i], 0)
    for i in range(n):
        values[i] /= scale
    cdef double[2] targets = [1 - 1 / (n_negative + 2), 1 / (n_positive + 2)]
    cdef double prior = log((n_negative + 1) / (n_positive + 1))
    cdef SigmoidLoss at = evaluate(values, counts, n, targets, 0, prior)
    cdef SigmoidLoss trial = evaluate(values, counts, n, targets, USUAL_SLOPE * scale, 0)
    if trial.loss < at.loss:
        at = trial
    for _ in range(MAX_STEPS):
        determinant = max(at.aa * at.bb - at.ab * at.ab, RIDGE * at.aa * at.bb)
        step_a = (at.ab * at.gradient_b - at.bb * at.gradient_a) / determinant
        step_b = (at.ab * at.gradient_a - at.aa * at.gradient_b) / determinant
        if max(fabs(at.gradient_a), fabs(at.gradient_b)) < GRADIENT_TOLERANCE:
            if max(fabs(step_a), fabs(step_b)) < SHORT_STEP:
                at.a += step_a
                at.b += step_b
            break
        slope = at.gradient_a * step_a + at.gradient_b * step_b
        length = 1
        while length > 1e-10:
            trial = evaluate(values, counts, n, targets, at.a + length * step_a,
                             at.b + length * step_b)
            if trial.loss < at.loss + 1e-4 * length * slope:
                break
            length /= 2
        else:
            break
        at = trial
    # The likeliest sigmoid that does not favour the wrong class is then flat.
    if not (may_fall or at.a < 0):
        at.a = 0
        at.b = prior
    sigmoid[0] = at.a / scale
    sigmoid[1] = at.b


cdef struct SigmoidFits:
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
    cdef const SigmoidFits* job = <SigmoidFits*>shared
    cdef double* values = job.pair_values[thread]
    cdef double* counts = job.pair_counts[thread]
    cdef Py_ssize_t pair, i, j, row, n, n_first
    for pair in range(first, end):
        i = job.first[pair]
        j = job.second[pair]
        n = 0
        for row in range(job.starts[i], job.starts[i + 1]):
            values[n] = job.values[(j - 1) * job.n_rows + row]
            counts[n] = job.weights[row]
            n += 1
        n_first = n
        for row in range(job.starts[j], job.starts[j + 1]):
            values[n] = job.values[i * job.n_rows + row]
            counts[n] = -job.weights[row]
            n += 1
        if 0 < n_first < n:
            fit_sigmoid(values, counts, n, False, job.sigmoids + 2 * pair)
        else:
            job.sigmoids[2 * pair] = CERTAIN_SLOPE


def fit_sigmoids(const double[:, ::1] values, const double[::1] weights, const int64_t[::1] starts,
                 int n_threads):
    """For each pair of classes, A <= 0 and B of P(first class) = 1 / (1 + exp(A value + B)).

    Class c is the rows from starts[c] to starts[c + 1]. `values` are their held-out decision
    values, packed as a Model's coefficients are.
    """
    pairs = np.array(np.triu_indices(len(starts) - 1, 1), np.int64)
    cdef const int64_t[::1] first = pairs[0]
    cdef const int64_t[::1] second = pairs[1]
    sigmoids = np.zeros((len(first), 2))
    cdef double[:, ::1] out = sigmoids
    cdef Py_ssize_t longest = 2 * np.diff(starts).max()
    cdef Py_ssize_t thread, start, count
    cdef list memory = []
    n_threads = min(n_threads, len(first))
    cdef SigmoidFits job = SigmoidFits(
        &values[0, 0], &weights[0], &starts[0], NULL, NULL, values.shape[1],
        <double**>pointers_to(memory, n_threads), <double**>pointers_to(memory, n_threads), NULL)
    for thread in range(n_threads):
        job.pair_values[thread] = doubles(memory, longest)
        job.pair_counts[thread] = doubles(memory, longest)
    for piece in pieces(len(first), n_threads * max(NUMBERS / WORK_PER_VALUE / longest, 1)):
        start = piece.start
        count = piece.stop - start
        job.first = &first[start]
        job.second = &second[start]
        job.sigmoids = &out[start, 0]
        with nogil:
            parallel_for(fit_pairs, &job, count, n_threads)
    return sigmoids


cdef struct FreeSigmoidFits:
    double* values
    const double* counts
    Py_ssize_t n
    double* sigmoids


cdef void fit_rows(void* shared, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    cdef const FreeSigmoidFits* job = <FreeSigmoidFits*>shared
    cdef Py_ssize_t row
    for row in range(first, end):
        fit_sigmoid(job.values + row * job.n, job.counts + row * job.n, job.n, True,
                    job.sigmoids + 2 * row)


def fit_free_sigmoids(double[:, ::1] values, const double[:, ::1] counts, int n_threads):
    """For each row of the values, A of either sign and B of P = 1 / (1 + exp(A value + B)).

    A value stands for |count| samples, which are positive if the count is. The values are
    overwritten.
    """
    sigmoids = np.zeros((values.shape[0], 2))
    cdef double[:, ::1] out = sigmoids
    cdef Py_ssize_t start, count
    cdef Py_ssize_t n = values.shape[1]
    cdef FreeSigmoidFits job
    for piece in pieces(values.shape[0], n_threads * max(NUMBERS / WORK_PER_VALUE / n, 1)):
        start = piece.start
        count = piece.stop - start
        job = FreeSigmoidFits(&values[start, 0], &counts[start, 0], n, &out[start, 0])
        with nogil:
            parallel_for(fit_rows, &job, count, n_threads)
    return sigmoids


cdef struct Coupling:
    const double* odds
    Py_ssize_t n_samples, n_classes
    double* scratch
    Py_ssize_t scratch_size  # of each thread
    double* out


def couple(const double[:, ::1] odds, Py_ssize_t n_classes, int n_threads):
    """Class probabilities from each pair's odds against its first class. Samples x classes.

    With r[i, j] the probability of i within its pair, p minimises the sum over pairs of
    (r[j, i] p[i] - r[i, j] p[j])^2 on the simplex: the second method of Wu, Lin and Weng,
    JMLR 5 (2004).
    """
    cdef Py_ssize_t n = odds.shape[1]
    cdef Py_ssize_t k = n_classes
    result = np.empty((n, k))
    cdef double[:, ::1] out = result
    cdef double[:, ::1] scratch = np.empty((n_threads, k * k + k + 16))
    cdef Coupling job
    if n:
        job = Coupling(&odds[0, 0], n, k, &scratch[0, 0], scratch.shape[1], &out[0, 0])
        with nogil:
            parallel_for(couple_samples, &job, n, n_threads)
    return result


cdef void couple_samples(
    void* context, Py_ssize_t first, Py_ssize_t end, int thread
) noexcept nogil:
    cdef Coupling job = (<Coupling*>context)[0]
    cdef Py_ssize_t s, i, j, pair
    cdef Py_ssize_t k = job.n_classes
    cdef double* Q = job.scratch + thread * job.scratch_size
    cdef double* p
    cdef double r = 0
    for s in range(first, end):
        p = job.out + s * k
        pair = 0
        for i in range(k):
            Q[i * k + i] = 0
        for i in range(k):
            for j in range(i + 1, k):
                r = 1 / (1 + job.odds[pair * job.n_samples + s])
                r = min(max(r, LEAST_PROBABILITY), 1 - LEAST_PROBABILITY)
                Q[i * k + i] += (1 - r) * (1 - r)
                Q[j * k + j] += r * r
                Q[i * k + j] = -r * (1 - r)
                Q[j * k + i] = Q[i * k + j]
                pair += 1
        if k == 2:
            p[0] = r
            p[1] = 1 - r
        else:
            minimise_on_simplex(Q, k, p, Q + k * k)


cdef void minimise_on_simplex(const double* Q, Py_ssize_t k, double* p, double* Qp) noexcept nogil:
    """Coordinate steps on p.Q.p, each followed by a rescaling to sum 1.

    The rescalings are gathered in `total`, and applied once a pass.
    """
    cdef Py_ssize_t i, j, _
    cdef double value, residual, step
    cdef double total = k
    for i in range(k):
        p[i] = 1
        Qp[i] = 0
    for i in range(k):
        for j in range(k):
            Qp[j] += Q[i * k + j]
    for _ in range(max(100, k)):
        value = 0
        residual = 0
        for i in range(k):
            p[i] /= total
            Qp[i] /= total
            value += p[i] * Qp[i]
        total = 1
        for i in range(k):
            residual = max(residual, fabs(Qp[i] - value))
        if residual < COUPLING_TOLERANCE / k:
            return
        for i in range(k):
            step = (value / total - Qp[i]) / Q[i * k + i]
            value += step * (step * Q[i * k + i] + 2 * Qp[i])
            p[i] += step
            total += step
            for j in range(k):
                Qp[j] += step * Q[i * k + j]
    for i in range(k):
        p[i] /= total
