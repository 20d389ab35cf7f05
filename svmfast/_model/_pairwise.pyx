"""From the values of class pairs to votes, scores and probabilities of classes.

`values` is pairs x samples. Pairs run (0, 1), (0, 2) ... (1, 2) ..., and a positive value
favours the first class.
"""

from libc.math cimport fabs

from svmfast._parallel._team cimport parallel_for

import numpy as np


cdef enum:
    BATCH = 256  # samples that a thread takes at a time

# Pairwise probabilities are kept this far from 0 and 1, and coupling stops at this residual
# over the number of classes. Both are LIBSVM's values, so that the two agree on one model.
cdef double LEAST_PROBABILITY = 1e-7
cdef double COUPLING_TOLERANCE = 0.005


cdef struct Election:
    const double* values
    const double* sample_error
    const double* pair_error
    Py_ssize_t n_samples, n_classes
    double* tallies  # threads x (wins, losses) x classes x the samples of a batch
    Py_ssize_t* out


def winners(const double[:, ::1] values, Py_ssize_t n_classes, const double[::1] sample_error,
            const double[::1] pair_error, int n_threads):
    """The class with most votes; the lowest among equals. A value of 0 votes for the second.

    A value may be off by its sample's error times its pair's. Where that could change the
    winner, the result is -1.
    """
    cdef Py_ssize_t n = values.shape[1]
    result = np.empty(n, np.intp)
    cdef Py_ssize_t[::1] out = result
    cdef double[::1] tallies = np.empty(n_threads * 2 * n_classes * min(n, BATCH))
    cdef Election job
    if n:
        job = Election(&values[0, 0], &sample_error[0], &pair_error[0], n, n_classes, &tallies[0],
                       &out[0])
        with nogil:
            parallel_for(elect, &job, (n + BATCH - 1) // BATCH, n_threads)
    return result


cdef void elect(void* context, Py_ssize_t first_batch, Py_ssize_t end, int thread) noexcept nogil:
    cdef Election job = (<Election*>context)[0]
    cdef Py_ssize_t n = job.n_samples
    cdef Py_ssize_t n_classes = job.n_classes
    cdef Py_ssize_t width = min(n, BATCH)
    cdef Py_ssize_t batch, i, j, pair, s, first, count, best
    cdef double* wins = job.tallies + thread * 2 * n_classes * width
    cdef double* losses = wins + n_classes * width
    for batch in range(first_batch, end):
        first = batch * BATCH
        pair = 0
        count = min(BATCH, n - first)
        for s in range(n_classes * width):
            wins[s] = losses[s] = 0
        for i in range(n_classes):
            for j in range(i + 1, n_classes):
                tally(job.values + pair * n + first, job.sample_error + first, job.pair_error[pair],
                      count, wins + i * width, losses + i * width, wins + j * width,
                      losses + j * width)
                pair += 1
        for s in range(count):
            best = 0
            for i in range(1, n_classes):
                if wins[i * width + s] > wins[best * width + s]:
                    best = i
            job.out[first + s] = best
            for i in range(n_classes):  # could it catch up, by winning every doubtful vote?
                if i != best and (n_classes - 1 - losses[i * width + s] + (i < best)
                                  > wins[best * width + s]):
                    job.out[first + s] = -1


cdef inline void tally(
    const double* value, const double* sample_error, double pair_error, Py_ssize_t n,
    double* first_wins, double* first_losses, double* second_wins, double* second_losses,
) noexcept nogil:
    cdef Py_ssize_t s
    cdef double sure
    for s in range(n):
        sure = 1.0 if value[s] > sample_error[s] * pair_error else 0.0
        first_wins[s] += sure
        second_losses[s] += sure
    for s in range(n):
        sure = 1.0 if value[s] <= -sample_error[s] * pair_error else 0.0
        second_wins[s] += sure
        first_losses[s] += sure


def one_vs_rest(const double[:, ::1] values, Py_ssize_t n_classes):
    """Votes, plus the sum of a class's values squeezed into (-1/3, 1/3). Samples x classes.

    Here a value of 0 votes for the first class, as it does in scikit-learn.
    """
    cdef Py_ssize_t i, j, s
    cdef Py_ssize_t n = values.shape[1]
    cdef Py_ssize_t pair = 0
    votes, sums = np.zeros((2, n_classes, n))
    cdef double[:, ::1] vote = votes
    cdef double[:, ::1] total = sums
    cdef double behind
    with nogil:
        for i in range(n_classes):
            for j in range(i + 1, n_classes):
                for s in range(n):
                    behind = 1.0 if values[pair, s] < 0 else 0.0
                    vote[i, s] += 1 - behind
                    vote[j, s] += behind
                for s in range(n):
                    total[i, s] += values[pair, s]
                    total[j, s] -= values[pair, s]
                pair += 1
    return (votes + sums / (3 * (np.abs(sums) + 1))).T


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
    cdef double* form = job.scratch + thread * job.scratch_size
    cdef double* p
    cdef double r = 0
    for s in range(first, end):
        p = job.out + s * k
        pair = 0
        for i in range(k):
            form[i * k + i] = 0
        for i in range(k):
            for j in range(i + 1, k):
                r = 1 / (1 + job.odds[pair * job.n_samples + s])
                r = min(max(r, LEAST_PROBABILITY), 1 - LEAST_PROBABILITY)
                form[i * k + i] += (1 - r) * (1 - r)
                form[j * k + j] += r * r
                form[i * k + j] = form[j * k + i] = -r * (1 - r)
                pair += 1
        if k == 2:
            p[0] = r
            p[1] = 1 - r
        else:
            minimise_on_simplex(form, k, p, form + k * k)


cdef void minimise_on_simplex(
    const double* form, Py_ssize_t k, double* p, double* slope
) noexcept nogil:
    """Coordinate steps on p.form.p, each followed by a rescaling to sum 1.

    The rescalings are gathered in `total`, and applied once a pass.
    """
    cdef Py_ssize_t i, j, _
    cdef double value, residual, step
    cdef double total = k
    for i in range(k):
        p[i] = 1
        slope[i] = 0
    for i in range(k):
        for j in range(k):
            slope[j] += form[i * k + j]
    for _ in range(max(100, k)):
        value = residual = 0
        for i in range(k):
            p[i] = p[i] / total
            slope[i] = slope[i] / total
            value += p[i] * slope[i]
        total = 1
        for i in range(k):
            residual = max(residual, fabs(slope[i] - value))
        if residual < COUPLING_TOLERANCE / k:
            return
        for i in range(k):
            step = (value / total - slope[i]) / form[i * k + i]
            value += step * (step * form[i * k + i] + 2 * slope[i])
            p[i] += step
            total += step
            for j in range(k):
                slope[j] += step * form[i * k + j]
    for i in range(k):
        p[i] /= total
