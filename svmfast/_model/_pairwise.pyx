"""From the values of class pairs to the votes and scores of classes.

`values` is pairs x samples. Pairs run (0, 1), (0, 2) ... (1, 2) ..., and a positive value
favours the first class.
"""

from svmfast._parallel._team cimport parallel_for

import numpy as np


cdef enum:
    BATCH = 256  # samples that a thread takes at a time


cdef struct Votes:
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
    cdef Votes job
    if n:
        job = Votes(&values[0, 0], &sample_error[0], &pair_error[0], n, n_classes, &tallies[0],
                    &out[0])
        with nogil:
            parallel_for(count_votes, &job, (n + BATCH - 1) // BATCH, n_threads)
    return result


cdef void count_votes(
    void* context, Py_ssize_t first_batch, Py_ssize_t end, int thread
) noexcept nogil:
    cdef Votes job = (<Votes*>context)[0]
    cdef Py_ssize_t n = job.n_samples
    cdef Py_ssize_t n_classes = job.n_classes
    cdef Py_ssize_t width = min(n, BATCH)
    cdef Py_ssize_t batch, i, j, pair, s, first, count, best
    cdef double most_wins
    cdef double* wins = job.tallies + thread * 2 * n_classes * width
    cdef double* losses = wins + n_classes * width
    for batch in range(first_batch, end):
        first = batch * BATCH
        pair = 0
        count = min(BATCH, n - first)
        for s in range(n_classes * width):
            wins[s] = 0
            losses[s] = 0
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
            for i in range(n_classes):
                most_wins = n_classes - 1 - losses[i * width + s]  # with every doubtful vote
                if i < best:
                    most_wins += 1  # it wins a tie
                if i != best and most_wins > wins[best * width + s]:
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
    votes = np.zeros((n_classes, n))
    sums = np.zeros((n_classes, n))
    cdef double[:, ::1] vote = votes
    cdef double[:, ::1] total = sums
    cdef double second_wins
    with nogil:
        for i in range(n_classes):
            for j in range(i + 1, n_classes):
                for s in range(n):
                    second_wins = 1.0 if values[pair, s] < 0 else 0.0
                    vote[i, s] += 1 - second_wins
                    vote[j, s] += second_wins
                for s in range(n):
                    total[i, s] += values[pair, s]
                    total[j, s] -= values[pair, s]
                pair += 1
    return (votes + sums / (3 * (np.abs(sums) + 1))).T
