"""Platt scaling: a sigmoid from decision values to probabilities.

Newton's method with backtracking on the cross-entropy to Platt's smoothed targets, after Lin, Lin
and Weng, Machine Learning 68 (2007).
"""

from libc.math cimport exp, fabs, log, log1p

# The limits in the paper of Lin, Lin and Weng, which LIBSVM has too.
cdef int MAX_STEPS = 100
cdef double GRADIENT_TOLERANCE = 1e-5
cdef double RIDGE = 1e-12  # keeps the Hessian invertible when all decision values are equal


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
