"""From a score for each class to probabilities, for models that predict the highest score.

The logits are slope * score + offset, with a slope and an offset for each class: the vector scaling
of Guo, Pleiss, Sun and Weinberger (ICML 2017). With two classes that is Platt's sigmoid. Where
another class's logit would pass that of the predicted class, the latter is raised just above it.
"""

from libc.math cimport exp, fabs, isfinite, log

import numpy as np

from svmfast._parallel._poll import let_signals_in

# The predicted class's logit leads by at least this, which float32 still shows,
LEAST_LEAD = 1e-6
# and by up to this much more as its score's lead grows. So raised rows keep their scores' order.
MOST_LEAD = 0.01
cdef double C_LEAST_LEAD = LEAST_LEAD
cdef double C_MOST_LEAD = MOST_LEAD

cdef Py_ssize_t NUMBERS_PER_POLL = 1 << 22


def probabilities(scores, calibration, bint as_logarithms):
    """Samples x classes. `calibration` has a slope and an offset for each column of `scores`. A
    vector of scores is that of the second class, against 0 for the first."""
    cdef const double[::1] flat = np.ascontiguousarray(scores, np.float64).reshape(-1)
    cdef const double[:, ::1] lines = np.ascontiguousarray(calibration, np.float64)
    cdef Py_ssize_t n_rows = len(scores)
    cdef Py_ssize_t n_outputs = lines.shape[0]
    if lines.shape[1] != 2 or not n_outputs or flat.shape[0] != n_rows * n_outputs:
        raise ValueError("calibration_ does not have a slope and an offset for each score.")
    result = np.empty((n_rows, max(n_outputs, 2)))
    cdef double[:, ::1] out = result
    cdef Py_ssize_t first, row
    cdef Py_ssize_t step = 1 + NUMBERS_PER_POLL // n_outputs
    cdef bint is_finite = True
    for first in range(0, n_rows, step):
        if first:
            let_signals_in()
        with nogil:
            for row in range(first, min(first + step, n_rows)):
                is_finite &= one_row(&flat[row * n_outputs], &lines[0, 0], n_outputs,
                                     as_logarithms, &out[row, 0])
    if not is_finite:
        raise ValueError("The scores overflow float64 on this X. Is it scaled as in fit?")
    return result


cdef bint one_row(const double* scores, const double* lines, Py_ssize_t n, bint as_logarithms,
                  double* out) noexcept nogil:
    """Returns whether the result is finite."""
    cdef double[2] both_scores = [0, scores[0]]
    cdef double[4] both_lines = [lines[0], 0, lines[0], lines[1]]
    if n == 1:
        scores = both_scores
        lines = both_lines
        n = 2
    cdef Py_ssize_t k
    cdef Py_ssize_t best = 0
    for k in range(n):
        out[k] = lines[2 * k] * scores[k] + lines[2 * k + 1]
        if scores[k] > scores[best]:
            best = k
    cdef double lead
    cdef double top = out[best]
    for k in range(n):
        if k != best:
            lead = fabs(lines[2 * best]) * (scores[best] - scores[k])
            top = max(top, out[k] + C_LEAST_LEAD + C_MOST_LEAD * lead / (1 + lead))
    out[best] = top
    cdef double total = 0
    cdef double share
    for k in range(n):
        share = exp(out[k] - top)
        total += share
        out[k] = out[k] - top if as_logarithms else share
    cdef double logarithm = log(total) if as_logarithms else 0
    for k in range(n):
        out[k] = out[k] - logarithm if as_logarithms else out[k] / total
    return isfinite(total)
