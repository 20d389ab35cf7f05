"""Fitting the slopes and offsets that _softmax.pyx applies."""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int64_t

from svmfast._simd._memory cimport Doubles, doubles

import numpy as np

from svmfast._parallel._poll import let_signals_in

# A class's scores that vary by less than this share of their size are mostly the solver's error.
cdef double LEAST_DEVIATION = 1e-3
cdef double LEAST_GAIN = 1e-4  # a step that promises less of the loss than this is the last
cdef double LEAST_LOGIT = -300  # so that no product of shares is subnormal, which is slow
cdef int MAX_STEPS = 50
cdef int MAX_HALVINGS = 30


def fit_lines(scores, labels, weights):
    """A slope and an offset for each class, from held-out scores, as rows x classes.

    They minimise the cross-entropy to labels that are smoothed by two rows' worth, as Platt's are.
    One slope for all classes comes first. Each class may then leave it, at a cost of half the
    squared changes in its logit: at its mean score, and for each standard deviation from there.
    So a class with few rows stays near the others.
    """
    cdef CrossEntropy loss = CrossEntropy(scores, labels, weights)
    loss.fit_one_slope()
    loss.fit_each_class()
    result = np.empty((loss.n_classes, 2))
    cdef double[:, ::1] lines = result
    cdef Py_ssize_t k
    for k in range(loss.n_classes):
        lines[k, 0] = loss.point[2 * k] / loss.deviations[k]
        lines[k, 1] = loss.point[2 * k + 1] - lines[k, 0] * loss.means[k]
    return result


@cython.final
cdef class CrossEntropy:
    """On standardised scores. A vector has each class's slope and offset in turn."""

    cdef double[:, ::1] scores, shares  # classes x rows. Shares are the probabilities at the point.
    cdef double[::1] weights
    cdef Py_ssize_t n_rows, n_classes
    cdef list memory
    cdef Doubles means, deviations, point, centre, direction, gradient
    cdef Doubles targets  # what the smoothed labels take from the gradient
    cdef Doubles blocks  # of the Hessian: three numbers for each class
    cdef Doubles first, second  # room for two numbers a row
    cdef object second_array
    cdef double penalty, value

    def __init__(self, scores, const int64_t[::1] labels, weights):
        self.scores = np.array(scores.T, np.float64, order="C")
        self.shares = np.empty(scores.T.shape)
        self.weights = np.array(weights, np.float64)
        self.n_classes = self.scores.shape[0]
        self.n_rows = self.scores.shape[1]
        self.memory = []
        self.means = doubles(self.memory, self.n_classes)
        self.deviations = doubles(self.memory, self.n_classes)
        self.point = doubles(self.memory, 2 * self.n_classes)
        self.centre = doubles(self.memory, 2 * self.n_classes)
        self.direction = doubles(self.memory, 2 * self.n_classes)
        self.gradient = doubles(self.memory, 2 * self.n_classes)
        self.targets = doubles(self.memory, 2 * self.n_classes)
        self.blocks = doubles(self.memory, 3 * self.n_classes)
        self.first = doubles(self.memory, self.n_rows)
        self.second_array = np.empty(self.n_rows)
        cdef double[::1] second = self.second_array
        self.second = &second[0]
        self.scale_weights()
        cdef Py_ssize_t k
        for k in range(self.n_classes):
            self.standardise(k)
            self.add_up_targets(k, &labels[0])

    cdef void scale_weights(self) noexcept nogil:
        """To a mean of 1: their unit belongs to C, and says nothing of the evidence."""
        cdef Py_ssize_t i
        cdef double total = 0
        for i in range(self.n_rows):
            total += self.weights[i]
        for i in range(self.n_rows):
            self.weights[i] = self.weights[i] / total * self.n_rows

    cdef void standardise(self, Py_ssize_t k) noexcept nogil:
        cdef Py_ssize_t i
        cdef double* scores = &self.scores[k, 0]
        cdef double mean = 0
        cdef double squares = 0
        for i in range(self.n_rows):
            mean += scores[i]
        mean /= self.n_rows
        for i in range(self.n_rows):
            squares += (scores[i] - mean) * (scores[i] - mean)
        cdef double deviation = max(sqrt(squares / self.n_rows), LEAST_DEVIATION * fabs(mean)) or 1
        for i in range(self.n_rows):
            scores[i] = (scores[i] - mean) / deviation
        self.means[k] = mean
        self.deviations[k] = deviation

    cdef void add_up_targets(self, Py_ssize_t k, const int64_t* labels) noexcept nogil:
        cdef Py_ssize_t i
        cdef double smoothing = 2.0 / (self.n_rows + 4)
        cdef double of_others = smoothing / (self.n_classes - 1)
        cdef double target
        cdef double a = 0
        cdef double b = 0
        for i in range(self.n_rows):
            target = self.weights[i] * (1 - smoothing if labels[i] == k else of_others)
            a += target * self.scores[k, i]
            b += target
        self.targets[2 * k] = a
        self.targets[2 * k + 1] = b

    cdef fit_one_slope(self):
        """Newton's method along the one direction. A slope that would be negative stays 0."""
        cdef Py_ssize_t k
        for k in range(self.n_classes):
            self.direction[2 * k] = self.deviations[k]
            self.direction[2 * k + 1] = self.means[k]
        self.evaluate()
        if not self.along(self.gradient) < 0:
            return
        for _ in range(MAX_STEPS):
            if not self.step():
                return

    cdef fit_each_class(self):
        """Conjugate gradients by Polak and Ribiere's rule, with the Hessian's blocks as the
        preconditioner."""
        cdef Py_ssize_t k
        cdef Py_ssize_t n = 2 * self.n_classes
        cdef Doubles scaled = doubles(self.memory, n)
        cdef double size, overlap, memory
        cdef double last_size = INFINITY
        for k in range(n):
            self.centre[k] = self.point[k]
        self.penalty = 1
        for _ in range(MAX_STEPS):
            overlap = 0
            for k in range(n):
                overlap += scaled[k] * self.gradient[k]
            self.precondition(scaled)
            size = 0
            for k in range(n):
                size += scaled[k] * self.gradient[k]
            if not size > 0:
                return
            memory = max((size - overlap) / last_size, 0)
            last_size = size
            for k in range(n):
                self.direction[k] = memory * self.direction[k] - scaled[k]
            if not self.step():
                return

    cdef void precondition(self, double* scaled) noexcept nogil:
        cdef Py_ssize_t k
        cdef double aa, ab, bb, determinant
        cdef const double* gradient = self.gradient
        for k in range(self.n_classes):
            aa = self.blocks[3 * k] + 1
            ab = self.blocks[3 * k + 1]
            bb = self.blocks[3 * k + 2] + 1
            determinant = aa * bb - ab * ab
            scaled[2 * k] = (bb * gradient[2 * k] - ab * gradient[2 * k + 1]) / determinant
            scaled[2 * k + 1] = (aa * gradient[2 * k + 1] - ab * gradient[2 * k]) / determinant

    cdef bint step(self) except -1:
        """Newton's step along the direction, halved until it gains. Returns whether to go on."""
        cdef double before = self.value
        cdef double rate = self.along(self.gradient)
        cdef double curvature = self.curvature()
        if not curvature > 0:
            return False
        cdef double length = -rate / curvature
        self.move(length)
        if -rate * length / 2 < LEAST_GAIN * before and self.value <= before:
            return False
        for _ in range(MAX_HALVINGS):
            if self.value < before:
                return True
            length /= 2
            self.move(-length)
        return False

    cdef move(self, double length):
        cdef Py_ssize_t k
        for k in range(2 * self.n_classes):
            self.point[k] += length * self.direction[k]
        self.evaluate()

    cdef double along(self, const double* vector) noexcept nogil:
        cdef Py_ssize_t k
        cdef double total = 0
        for k in range(2 * self.n_classes):
            total += vector[k] * self.direction[k]
        return total

    cdef double curvature(self) noexcept nogil:
        """Along the direction: the variance of the logits' change under each row's shares."""
        cdef Py_ssize_t i, k
        cdef double slope, offset, change
        cdef double total = self.penalty * self.along(self.direction)
        cdef double* means = self.first
        cdef double* squares = self.second
        cdef const double* scores
        cdef const double* shares
        for i in range(self.n_rows):
            means[i] = 0
            squares[i] = 0
        for k in range(self.n_classes):
            slope = self.direction[2 * k]
            offset = self.direction[2 * k + 1]
            scores = &self.scores[k, 0]
            shares = &self.shares[k, 0]
            for i in range(self.n_rows):
                change = slope * scores[i] + offset
                means[i] += shares[i] * change
                squares[i] += shares[i] * change * change
        for i in range(self.n_rows):
            total += self.weights[i] * (squares[i] - means[i] * means[i])
        return total

    cdef evaluate(self):
        """The value, the gradient, the shares and the blocks, at the point. NumPy's exp and log are
        several times quicker than C's."""
        cdef Py_ssize_t i, k
        cdef double* tops = self.first
        cdef double* totals = self.second
        cdef double* shares
        cdef double change
        let_signals_in()
        self.write_logits(tops)
        np.exp(self.shares.base, self.shares.base)
        for i in range(self.n_rows):
            totals[i] = 0
        for k in range(self.n_classes):
            shares = &self.shares[k, 0]
            for i in range(self.n_rows):
                totals[i] += shares[i]
        cdef const double[::1] logarithms = np.log(self.second_array)
        self.value = 0
        for i in range(self.n_rows):
            self.value += self.weights[i] * (tops[i] + logarithms[i])
            totals[i] = 1 / totals[i]
        for k in range(2 * self.n_classes):
            change = self.point[k] - self.centre[k]
            self.value += self.penalty * change * change / 2 - self.point[k] * self.targets[k]
            self.gradient[k] = self.penalty * change - self.targets[k]
        for k in range(self.n_classes):
            self.add_class(k, totals)

    cdef void write_logits(self, double* tops) noexcept nogil:
        """Into `shares`, less each row's highest."""
        cdef Py_ssize_t i, k
        cdef double slope, offset
        cdef const double* scores
        cdef double* logits
        for i in range(self.n_rows):
            tops[i] = -INFINITY
        for k in range(self.n_classes):
            slope = self.point[2 * k]
            offset = self.point[2 * k + 1]
            scores = &self.scores[k, 0]
            for i in range(self.n_rows):
                tops[i] = max(tops[i], slope * scores[i] + offset)
        for k in range(self.n_classes):
            slope = self.point[2 * k]
            offset = self.point[2 * k + 1]
            scores = &self.scores[k, 0]
            logits = &self.shares[k, 0]
            for i in range(self.n_rows):
                logits[i] = max(slope * scores[i] + offset - tops[i], LEAST_LOGIT)

    cdef void add_class(self, Py_ssize_t k, const double* scales) noexcept nogil:
        """Scale its shares to sum to 1 in each row, and add up its gradient and its block."""
        cdef Py_ssize_t i
        cdef const double* scores = &self.scores[k, 0]
        cdef const double* weights = &self.weights[0]
        cdef double* shares = &self.shares[k, 0]
        cdef double share, expected, spread
        cdef double a = 0
        cdef double b = 0
        cdef double aa = 0
        cdef double ab = 0
        cdef double bb = 0
        for i in range(self.n_rows):
            share = shares[i] * scales[i]
            shares[i] = share
            expected = weights[i] * share
            spread = expected * (1 - share)
            a += expected * scores[i]
            b += expected
            aa += spread * scores[i] * scores[i]
            ab += spread * scores[i]
            bb += spread
        self.gradient[2 * k] += a
        self.gradient[2 * k + 1] += b
        self.blocks[3 * k] = aa
        self.blocks[3 * k + 1] = ab
        self.blocks[3 * k + 2] = bb
