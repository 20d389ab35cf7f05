"""The method of multipliers for the intercepts of coordinate descent.

A sweep with a constant column s holds the intercept b near a *centre* c, at the price
(b - c)^2 / 2s^2. So b = c + s^2 times the *imbalance*, the sum of cost * dual. Moving the centre to
b after each round frees the intercept, and drives the imbalance to 0.

Moving it only to b (1 - s^2 / B^2) leaves the penalty of the problem's own column, B.

Either way s need not be B. Where B dwarfs the rest of a row, all rows are nearly parallel, and
descent would crawl. So s can start at B, which brings the intercept close, and then shrink.
"""

cimport cython
from libc.math cimport fabs

from svmfast._simd._memory cimport doubles
from svmfast._simd._routines cimport read, write
from svmfast._simd._linear cimport Sweep
from svmfast._linear._design cimport DesignMatrix, address

# Each round multiplies s by this. The intercept's error falls faster, so it stays within reach.
cdef double SHRINKAGE = 0.5


cdef inline void add_duals(const cython.floating* duals, const double* weights, Py_ssize_t n_rows,
                           Py_ssize_t width, double* sums, double* sizes) noexcept nogil:
    cdef Py_ssize_t i, k
    cdef double term
    cdef double total = 0
    cdef double size = 0
    if width == 1:  # in registers
        for i in range(n_rows):
            total += weights[i] * duals[i]
            size += weights[i] * fabs(duals[i])
        sums[0] += total
        sizes[0] += size
        return
    for i in range(n_rows):
        for k in range(width):
            term = weights[i] * duals[i * width + k]
            sums[k] += term
            sizes[k] += fabs(term)


@cython.final
cdef class Recentring:
    """For one block, of this `width`."""

    def __init__(self, problem, Py_ssize_t width, bint float32, double bias_share):
        cdef DesignMatrix design = problem.design
        self.memory = []
        self.free = problem.free_intercept
        self.joint = problem.joint
        self.float32 = float32
        self.n_rows = design.n_rows
        self.step = design.stride if self.joint and not design.sparse else 1
        self.first = design.n_features * (width if self.step == 1 else 1)
        self.imbalances = doubles(self.memory, width)
        self.sizes = doubles(self.memory, width)
        self.X = design.c
        self.bias = design.bias
        self.least_bias = bias_share * design.bias
        self.whole_norms = address(design.norms)
        norms = design.norms.copy() if bias_share < 1 else design.norms
        self.memory.append(norms)
        self.norms = address(norms)

    cdef void measure(self, const Sweep* sweep) noexcept nogil:
        cdef double* sums = self.imbalances
        cdef double* sizes = self.sizes
        cdef const double* weights = sweep.loss.weights
        cdef double positive, negative
        cdef Py_ssize_t k
        for k in range(sweep.width):
            sums[k] = 0
            sizes[k] = 0
        if self.float32:
            add_duals(<const float*>sweep.duals, weights, self.n_rows, sweep.width, sums, sizes)
        else:
            add_duals(<const double*>sweep.duals, weights, self.n_rows, sweep.width, sums, sizes)
        for k in range(sweep.n_outputs):
            positive = sweep.outputs[k].own * (sizes[k] + sums[k]) / 2
            negative = sweep.outputs[k].other * (sizes[k] - sums[k]) / 2
            sums[k] = positive - negative
            sizes[k] = positive + negative

    cdef void correct(self, const Sweep* sweep, Py_ssize_t lane, double* gap,
                      double* primal) noexcept nogil:
        cdef double imbalance = 0
        cdef double size = 0
        cdef double weight, share
        cdef Py_ssize_t k
        for k in range(lane, sweep.n_outputs if self.joint else lane + 1):
            weight = read(sweep.w, self.first + k * self.step, self.float32)
            primal[0] -= weight * weight / 2
            imbalance += fabs(self.imbalances[k])
            size += self.sizes[k]
            if not self.free:
                weight *= self.X.bias / self.bias
                primal[0] += weight * weight / 2
                gap[0] += (weight - self.bias * self.imbalances[k]) ** 2 / 2
        if self.free and size > 0:
            # The certificate scales down the heavier sign. Only at a kink is that of first order.
            share = imbalance / size
            gap[0] += sweep.losses[lane] * (share * share if sweep.loss.squared else share)
        primal[0] = max(primal[0], sweep.losses[lane])  # which rounding may have undercut

    cdef bint recentre(self, Sweep* sweep, double* last_w) noexcept nogil:
        cdef double old_bias = self.X.bias
        cdef double bias = max(SHRINKAGE * old_bias, self.least_bias)
        cdef double kept = 1 if self.free else 1 - (bias / self.bias) ** 2
        cdef double old, new
        cdef Py_ssize_t i, k, at
        for k in range(sweep.n_outputs):
            at = self.first + k * self.step
            old = read(sweep.w, at, self.float32)
            new = kept * old * (old_bias / bias) + bias * self.imbalances[k]
            write(sweep.w, at, new, self.float32)
            if last_w:
                last_w[at] += new - old
        if bias == old_bias:
            return True
        self.X.bias = bias
        for i in range(self.n_rows):
            self.norms[i] = self.whole_norms[i] - self.bias * self.bias + bias * bias
        return False

    cdef void convert(self, Sweep* sweep, bint for_sweeps) noexcept nogil:
        cdef double factor = self.bias / self.X.bias if for_sweeps else self.X.bias / self.bias
        cdef Py_ssize_t k, at
        for k in range(sweep.n_outputs):
            at = self.first + k * self.step
            write(sweep.w, at, factor * read(sweep.w, at, self.float32), self.float32)
