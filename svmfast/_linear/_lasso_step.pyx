"""Newton's step under the l1 penalty: minimise  -v . s + s . H s / 2 + |w + s|_1  over s.

v holds the dual weights. Coordinate descent finds the signs, and conjugate gradients the values of
the weights that are not zero. H is stored whole, or as A'A, where A has the free rows and only the
columns that may move. Either way, an *image* stands for H times a vector.
"""

cimport cython
from libc.math cimport copysign, fabs, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from svmfast._simd._memory cimport allocate
from svmfast._simd._routines cimport read
from svmfast._simd._linear cimport DENSE_FLOAT, Design
from svmfast._linear._design cimport DesignMatrix, address

import numpy as np


cdef enum:
    WORK_PER_POLL = 1 << 25  # entries read between two chances for Ctrl-C
    # A cycle is this many sweeps, and then up to this many conjugate steps.
    SWEEPS = 3
    CONJUGATE_STEPS = 30
    MAX_CYCLES = 50
    MAX_BLOCKED = 2
    BINS = 64

# This share of H's diagonal is added to it, so that copies of a column leave it invertible.
cdef double DAMPING = 1e-13


@cython.final
cdef class LassoStep:
    """The penalty leaves out weight number `free`, which is -1 for none."""

    cdef list memory
    cdef object poll
    cdef Py_ssize_t n, free, depth, work
    # H; or A, column by column.
    cdef double* values
    cdef int32_t* rows
    cdef int64_t* starts
    cdef double* diagonal
    cdef double tol
    # The weights, the dual weights, and the image of s.
    cdef double* x
    cdef const double* v
    cdef double* image

    def __init__(self, Py_ssize_t n, Py_ssize_t free, poll):
        self.free = free
        self.n = n
        self.poll = poll
        self.memory = []
        self.diagonal = self.doubles(n)

    cdef double* doubles(self, Py_ssize_t n) except NULL:
        return <double*>allocate(self.memory, n * sizeof(double))

    def set_hessian(self, upper):
        """Take over a matrix whose upper triangle is H's."""
        cdef Py_ssize_t i, j
        cdef Py_ssize_t n = self.n
        self.memory.append(upper)
        self.values = address(upper)
        self.depth = n
        with nogil:
            for i in range(n):
                self.diagonal[i] = self.values[i * n + i]
                for j in range(i):
                    self.values[i * n + j] = self.values[j * n + i]

    def set_columns(self, DesignMatrix design, const Py_ssize_t[::1] free, const double[::1] costs,
                    const Py_ssize_t[::1] columns):
        """A is the `free` rows times the root of twice their costs, in the given columns."""
        cdef Py_ssize_t j, e
        cdef Py_ssize_t n = self.n
        # The other columns go to a few bins, so that one count does not hold up the next.
        cdef int32_t* places = <int32_t*>allocate(self.memory, design.stride * sizeof(int32_t))
        for j in range(design.stride):
            places[j] = <int32_t>(n + (j & (BINS - 1)))
        for j in range(n):
            places[columns[j]] = <int32_t>j
        self.depth = free.shape[0]
        self.starts = <int64_t*>allocate(self.memory, (n + 2 + BINS) * sizeof(int64_t))
        self.transpose(&design.c, free, costs, places, self.starts + 2)
        for j in range(n + BINS):  # the bins all start after the last column
            if j >= n:
                self.starts[j + 2] = 0
            self.starts[j + 2] += self.starts[j + 1]
        self.values = self.doubles(self.starts[n + 1] + 1)
        self.rows = <int32_t*>allocate(self.memory, (self.starts[n + 1] + 1) * sizeof(int32_t))
        self.transpose(&design.c, free, costs, places, self.starts + 1)
        with nogil:
            for j in range(n):
                for e in range(self.starts[j], self.starts[j + 1]):
                    self.diagonal[j] += self.values[e] * self.values[e]

    cdef transpose(self, const Design* X, const Py_ssize_t[::1] free, const double[::1] costs,
                   const int32_t* places, int64_t* ends):
        """Count each column's entries in `ends`; once there is room for them, also write them."""
        cdef Py_ssize_t r, e, first, end, place
        cdef Py_ssize_t n = self.n
        cdef Py_ssize_t d = X.n_features
        cdef double root
        cdef double* values = self.values
        cdef int32_t* rows = self.rows
        cdef const int32_t* columns = X.columns
        cdef bint float32 = X.storage == DENSE_FLOAT
        cdef bint counting = not self.values
        with nogil:
            for r in range(self.depth):
                root = 0 if counting else sqrt(2 * costs[r])
                first = X.starts[free[r]] if columns else free[r] * d
                end = X.starts[free[r] + 1] if columns else first + d
                for e in range(first, end):
                    place = places[columns[e] if columns else e - first]
                    if counting:
                        ends[place] += 1
                    else:  # without a branch: the bin is written to, and never grows
                        values[ends[place]] = root * read(X.values, e, float32)
                        rows[ends[place]] = <int32_t>r
                        ends[place] += place < n
                place = places[d]
                if not counting:
                    values[ends[place]] = root * X.bias
                    rows[ends[place]] = <int32_t>r
                ends[place] += place < n
                self.spend(4 * (end - first))

    cdef inline int spend(self, Py_ssize_t work) except -1 nogil:
        self.work += work
        if self.work > WORK_PER_POLL:
            self.work = 0
            with gil:
                self.poll()
        return 0

    cdef inline double entry(self, const double* image, Py_ssize_t j) noexcept nogil:
        """Entry j of H times the vector that has this image."""
        if not self.starts:
            return image[j]
        cdef double even = 0
        cdef double odd = 0
        cdef int64_t e = self.starts[j]
        cdef int64_t end = self.starts[j + 1]
        while e + 1 < end:
            even += self.values[e] * image[self.rows[e]]
            odd += self.values[e + 1] * image[self.rows[e + 1]]
            e += 2
        return even + odd + (self.values[e] * image[self.rows[e]] if e < end else 0)

    cdef inline void add(self, double* image, Py_ssize_t j, double amount) noexcept nogil:
        """Follow a change in entry j of the vector."""
        cdef int64_t e
        cdef const double* row = self.values
        if self.starts:
            for e in range(self.starts[j], self.starts[j + 1]):
                image[self.rows[e]] += amount * row[e]
        else:
            row += j * self.n
            for e in range(self.n):
                image[e] += amount * row[e]

    cdef inline Py_ssize_t size(self, Py_ssize_t j) noexcept nogil:
        return 2 * (self.starts[j + 1] - self.starts[j]) if self.starts else self.n

    cdef inline double penalty_slope(self, Py_ssize_t j, double weight) noexcept nogil:
        return 0 if j == self.free else copysign(1, weight)

    cdef inline double expected_gain(self, Py_ssize_t j, double violation) noexcept nogil:
        """About what mending this violation of optimality gains. A column's scale cancels."""
        if violation > self.tol and self.diagonal[j] > 0:
            return violation * violation / self.diagonal[j]
        return 0

    cdef double best_gain(self) except -1 nogil:
        cdef double slope, violation
        cdef double best = 0
        cdef Py_ssize_t j
        for j in range(self.n):
            slope = self.entry(self.image, j) - self.v[j]
            if self.x[j] != 0:
                violation = fabs(slope + self.penalty_slope(j, self.x[j]))
            else:
                violation = fabs(slope) - self.penalty_slope(j, 1)
            best = max(best, self.expected_gain(j, violation))
            self.spend(self.size(j))
        return best

    cdef int sweep(self) except -1 nogil:
        """Step on each weight in turn."""
        cdef double old, new, slope
        cdef Py_ssize_t j
        for j in range(self.n):
            old = self.x[j]
            new = old * self.diagonal[j] + self.v[j] - self.entry(self.image, j)
            slope = self.penalty_slope(j, new)
            new = (new - slope) / self.diagonal[j] if fabs(new) > fabs(slope) else 0
            if new != old and fabs(new) < 1e300:
                self.x[j] = new
                self.add(self.image, j, new - old)
            self.spend(self.size(j))
        return 0

    cdef int conjugate(self, double threshold, double* residual, double* search, double* product,
                       double* image) except -1 nogil:
        """Steps that keep the signs. A weight that reaches zero stays there, and the search
        starts afresh. If that happens again and again, sweeps are the quicker way."""
        cdef Py_ssize_t j, blocker, _
        cdef Py_ssize_t n_blocked = 0
        cdef double size, worst, curvature, length
        cdef double before = 0
        cdef double* x = self.x
        for j in range(self.n):
            if x[j] != 0:
                residual[j] = self.v[j] - self.entry(self.image, j) - self.penalty_slope(j, x[j])
        for _ in range(CONJUGATE_STEPS):
            size = 0
            worst = 0
            curvature = 0
            for j in range(self.n):
                if x[j] != 0:
                    size += residual[j] * residual[j] / self.diagonal[j]
                    worst = max(worst, self.expected_gain(j, fabs(residual[j])))
            if not worst > threshold:
                break
            memset(image, 0, self.depth * sizeof(double))
            length = size / before if before > 0 else 0
            for j in range(self.n):
                if x[j] != 0:
                    search[j] = residual[j] / self.diagonal[j] + length * search[j]
                    self.add(image, j, search[j])
                    self.spend(self.size(j))
            for j in range(self.n):
                if x[j] != 0:
                    product[j] = self.entry(image, j)
                    curvature += search[j] * (product[j] + DAMPING * self.diagonal[j] * search[j])
            if not curvature > 0:
                break
            length = size / curvature
            blocker = -1
            before = size
            for j in range(self.n):
                if j == self.free:
                    continue
                if x[j] * search[j] < 0 and length * fabs(search[j]) >= fabs(x[j]):
                    length = -x[j] / search[j]
                    blocker = j
                    before = 0
            for j in range(self.n):
                if x[j] != 0:
                    x[j] = 0 if j == blocker else x[j] + length * search[j]
                    residual[j] -= length * product[j]
            for j in range(self.depth):
                self.image[j] += length * image[j]
            if blocker >= 0:
                n_blocked += 1
            if n_blocked == MAX_BLOCKED:
                break
        return 0

    def solve(self, w, dual_weights, double forcing, double tol):
        """w + s, once the violations have fallen to the share `forcing`, or to `tol`."""
        x = np.array(w)
        self.tol = tol
        self.x = address(x)
        self.v = address(dual_weights)
        self.image = self.doubles(self.depth)
        cdef double* residual = self.doubles(self.n)
        cdef double* search = self.doubles(self.n)
        cdef double* product = self.doubles(self.n)
        cdef double* search_image = self.doubles(self.depth)
        cdef double threshold
        cdef int _cycle, _sweep
        with nogil:
            threshold = forcing * forcing * self.best_gain()
            for _cycle in range(MAX_CYCLES):
                for _sweep in range(SWEEPS):
                    self.sweep()
                self.conjugate(threshold / 2, residual, search, product, search_image)
                if not self.best_gain() > threshold:
                    break
        return x
