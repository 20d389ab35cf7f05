"""The method of multipliers for the intercepts of coordinate descent.

A sweep with a constant column s holds the intercept b near a *centre* c, at the price
(b - c)^2 / 2s^2. So b = c + s^2 times the *imbalance*, the sum of cost * dual. Moving the centre to
b after each round frees the intercept, and drives the imbalance to 0.

Moving it only to b (1 - s^2 / B^2) leaves the penalty of a column B. That serves where B dwarfs the
rest of a row: all rows are then nearly parallel, and descent with B itself would crawl.
"""

cimport cython
from libc.math cimport fabs

from svmfast._simd._memory cimport doubles
from svmfast._simd._routines cimport read, write
from svmfast._simd._linear cimport Output, Sweep
from svmfast._linear._design cimport DesignMatrix, address

# Each round multiplies s by this. The intercept's error falls faster, so it stays within reach.
cdef double SHRINKAGE = 0.5


cdef inline void add_duals(const cython.floating* duals, const double* weights, Py_ssize_t n_rows,
                           Py_ssize_t width, double* sums, double* sizes) noexcept nogil:
    cdef Py_ssize_t i, k
    cdef double term
    cdef double total = 0
    cdef double size = 0
    if width == 1:  # in registers: other threads have the rest of those cache lines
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
    """For blocks of this `width`. Only a lone block in float64 may shorten the constant column."""

    def __init__(self, problem, Py_ssize_t width, bint float32, double least_bias):
        cdef DesignMatrix design = problem.design
        self.memory = []
        self.free = problem.free_intercept
        self.joint = problem.joint
        self.float32 = float32
        self.n_rows = design.n_rows
        self.outputs = <Output*>address(problem.outputs)
        self.step = design.stride if self.joint and not design.sparse else 1
        self.first = design.n_features * (width if self.step == 1 else 1)
        self.imbalances = doubles(self.memory, len(problem.outputs) + width)
        self.sizes = doubles(self.memory, len(problem.outputs) + width)
        self.X = design.c
        self.bias = design.bias
        self.least_bias = least_bias
        norms = design.norms
        if least_bias < self.bias:
            norms = norms.copy()
            squares = DesignMatrix(design.table, 0, 1).norms
            self.memory += [norms, squares]
            self.squares = address(squares)
        self.norms = address(norms)

    cdef void measure(self, const Sweep* sweep) noexcept nogil:
        cdef double* sums = self.imbalances + (sweep.outputs - self.outputs)
        cdef double* sizes = self.sizes + (sweep.outputs - self.outputs)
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
        cdef Py_ssize_t output = sweep.outputs - self.outputs
        cdef double imbalance = 0
        cdef double size = 0
        cdef double weight, share
        cdef Py_ssize_t k
        for k in range(lane, sweep.n_outputs if self.joint else lane + 1):
            weight = read(sweep.w, self.first + k * self.step, self.float32)
            primal[0] -= weight * weight / 2
            imbalance += fabs(self.imbalances[output + k])
            size += self.sizes[output + k]
            if not self.free:
                weight *= self.X.bias / self.bias
                primal[0] += weight * weight / 2
                gap[0] += (weight - self.bias * self.imbalances[output + k]) ** 2 / 2
        if self.free and size > 0:
            # The certificate scales down the heavier sign. Only at a kink is that of first order.
            share = imbalance / size
            gap[0] += sweep.losses[lane] * (share * share if sweep.loss.squared else share)
        primal[0] = max(primal[0], sweep.losses[lane])  # which rounding may have undercut

    cdef bint recentre(self, Sweep* sweep, double* last_w) noexcept nogil:
        cdef Py_ssize_t output = sweep.outputs - self.outputs
        cdef double old_bias = self.X.bias
        cdef double bias = max(SHRINKAGE * old_bias, self.least_bias)
        cdef double kept = 1 if self.free else 1 - (bias / self.bias) ** 2
        cdef double old, new
        cdef Py_ssize_t i, k, at
        for k in range(sweep.n_outputs):
            at = self.first + k * self.step
            old = read(sweep.w, at, self.float32)
            new = kept * old * (old_bias / bias) + bias * self.imbalances[output + k]
            write(sweep.w, at, new, self.float32)
            if last_w:
                last_w[at] += new - old
        if bias == old_bias:
            return True
        self.X.bias = bias
        for i in range(self.n_rows):
            self.norms[i] = self.squares[i] + bias * bias
        return False

    cdef void convert(self, Sweep* sweep, bint for_sweeps) noexcept nogil:
        cdef double factor = self.bias / self.X.bias if for_sweeps else self.X.bias / self.bias
        cdef Py_ssize_t k
        if self.X.bias == self.bias:
            return
        for k in range(sweep.n_outputs):
            (<double*>sweep.w)[self.first + k * self.step] *= factor
