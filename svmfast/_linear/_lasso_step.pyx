"""Newton's step under the l1 penalty: minimise  -v . s + s . H s / 2 + |w + s|_1  over s.

v holds the dual weights. H is stored whole, or as a multiple of A'A, where A has the free rows and
only the columns that may move. Either way, an *image* stands for H times a vector.

Coordinate descent, with momentum as in `_descent`, solves most such problems. With about as many
weights as free rows it crawls. So once it has cost as much as factoring H on the *support*, the
weights that are not zero, each sweep is followed by exact steps that keep their signs.
"""

cimport cython
from libc.math cimport copysign, fabs, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from svmfast._simd._memory cimport allocate, doubles, ints
from svmfast._simd._routines cimport read
from svmfast._simd._linear cimport (
    DENSE_DOUBLE, DENSE_FLOAT, PAD, SPARSE, SPARSE_ONES, Design, LinearRoutines
)
from svmfast._linear._design cimport DesignMatrix, address
from svmfast._data._shuffle cimport shuffle
from svmfast._linear._support_factor cimport SupportFactor

import numpy as np

from svmfast._linear._design import padded


cdef enum:
    WORK_PER_POLL = 1 << 25  # entries read between two chances for Ctrl-C
    MAX_SWEEPS = 1000
    MAX_EXACT_SWEEPS = 50
    SWEEPS_PER_ROUND = 5  # one over all weights, and the others over the support
    INERTIA = 3  # the momentum is k / (k + this), after k extrapolations in a row that gained
    BINS = 64
    SPARSE_COST = 6  # of an entry, over that of a dense one
    COLUMN_COST = 100  # of a step, in dense entries

# The factor of this many weights takes 32 MB.
MAX_SUPPORT = 2000
# Exact steps are cheap once there is a factor, so they go on to this share of the usual threshold.
cdef double EXACT_SHARE = 0.01


@cython.final
cdef class LassoStep:
    """The penalty leaves out weight number `free`, which is -1 for none."""

    cdef list memory
    cdef object poll
    cdef Py_ssize_t n, free, depth, unpolled
    cdef double work, tol
    # H; or else A', as rows for the SIMD routines, and the multiple.
    cdef double* hessian
    cdef Design columns
    cdef const LinearRoutines* routines
    cdef double multiple
    cdef double* diagonal
    # The weights, the dual weights, and the image of s.
    cdef double* x
    cdef const double* v
    cdef double* image
    # The weights to sweep, and the last point that was extrapolated from.
    cdef int32_t* order
    cdef Py_ssize_t n_ordered
    cdef uint64_t random
    cdef double* last_x
    cdef double* last_image
    # For exact steps.
    cdef SupportFactor factor
    cdef uint8_t* is_factored
    cdef double* residual
    cdef double* direction

    def __init__(self, Py_ssize_t n, Py_ssize_t free, poll):
        self.free = free
        self.n = n
        self.poll = poll
        self.memory = []
        self.diagonal = doubles(self.memory, n)

    def set_hessian(self, upper):
        """Take over a matrix whose upper triangle is H's."""
        cdef Py_ssize_t i, j
        cdef Py_ssize_t n = self.n
        self.memory.append(upper)
        self.hessian = address(upper)
        self.depth = n
        with nogil:
            for i in range(n):
                self.diagonal[i] = self.hessian[i * n + i]
                for j in range(i):
                    self.hessian[i * n + j] = self.hessian[j * n + i]

    def set_columns(self, DesignMatrix design, const Py_ssize_t[::1] free, const double[::1] costs,
                    const Py_ssize_t[::1] columns):
        """H is twice the costs times the outer products of the `free` rows, in these columns."""
        cdef Py_ssize_t r
        cdef int32_t j
        cdef bint equal_costs = True
        self.routines = design.routines
        self.depth = free.shape[0]
        self.multiple = 2 * costs[0] if self.depth else 0
        cdef double* roots = doubles(self.memory, self.depth + 1)
        for r in range(self.depth):
            roots[r] = sqrt(costs[r] / costs[0])
            equal_costs &= roots[r] == 1
        self.columns.n_features = self.depth
        self.columns.stride = padded(self.depth + 1)
        if design.sparse:
            keeps_ones = equal_costs and design.c.storage == SPARSE_ONES and design.bias in (0, 1)
            self.columns.storage = SPARSE_ONES if keeps_ones else SPARSE
            self.set_sparse(&design.c, free, roots, columns)
        else:
            self.set_dense(&design.c, free, roots, columns)
        with nogil:
            for j in range(self.n):
                self.routines.dots(&self.columns, &j, 1, NULL, self.diagonal + j)
                self.diagonal[j] *= self.multiple

    cdef set_dense(self, const Design* X, const Py_ssize_t[::1] free, const double* roots,
                   const Py_ssize_t[::1] columns):
        cdef Py_ssize_t j, r, first
        cdef Py_ssize_t d = X.n_features
        cdef bint float32 = X.storage == DENSE_FLOAT
        cdef double* values = doubles(self.memory, self.n * self.depth + PAD)
        self.columns.storage = DENSE_DOUBLE
        self.columns.values = values
        self.columns.n_inner = self.n
        with nogil:
            for first in range(0, self.depth, 8):  # rows that fill a cache line of A'
                for j in range(self.n):
                    for r in range(first, min(first + 8, self.depth)):
                        values[j * self.depth + r] = roots[r] * (
                            read(X.values, free[r] * d + columns[j], float32) if columns[j] < d
                            else X.bias)
                self.spend(32 * self.n)

    cdef set_sparse(self, const Design* X, const Py_ssize_t[::1] free, const double* roots,
                    const Py_ssize_t[::1] columns):
        cdef Py_ssize_t j
        cdef Py_ssize_t n = self.n
        # The other columns go to a few bins, so that one count does not hold up the next.
        cdef int32_t* places = ints(self.memory, X.stride)
        for j in range(X.stride):
            places[j] = <int32_t>(n + (j & (BINS - 1)))
        for j in range(n):
            if columns[j] < X.n_features or X.bias:
                places[columns[j]] = <int32_t>j
        cdef int64_t* starts = <int64_t*>allocate(self.memory, (n + 2 + BINS) * sizeof(int64_t))
        self.transpose(X, free, roots, places, starts + 2)
        for j in range(n + BINS):  # the bins all start after the last column
            if j >= n:
                starts[j + 2] = 0
            starts[j + 2] += starts[j + 1]
        self.columns.starts = starts
        self.columns.columns = ints(self.memory, starts[n + 1] + 1)
        if self.columns.storage == SPARSE:
            self.columns.values = doubles(self.memory, starts[n + 1] + 1)
        self.transpose(X, free, roots, places, starts + 1)

    cdef transpose(self, const Design* X, const Py_ssize_t[::1] free, const double* roots,
                   const int32_t* places, int64_t* ends):
        """Count each column's entries in `ends`; once there is room for them, also write them."""
        cdef Py_ssize_t r, e, end, place
        cdef Py_ssize_t n = self.n
        cdef double* values = <double*>self.columns.values
        cdef int32_t* rows = <int32_t*>self.columns.columns
        cdef const double* entries = <const double*>X.values
        with nogil:
            for r in range(self.depth):
                end = X.starts[free[r] + 1]
                for e in range(X.starts[free[r]], end):
                    place = places[X.columns[e]]
                    if not rows:
                        ends[place] += 1
                    else:  # without a branch: the bin is written to, and never grows
                        if values:
                            values[ends[place]] = roots[r] * entries[e]
                        rows[ends[place]] = <int32_t>r
                        ends[place] += place < n
                place = places[X.n_features]
                if values:
                    values[ends[place]] = roots[r] * X.bias
                if rows:
                    rows[ends[place]] = <int32_t>r
                ends[place] += place < n
                self.spend(4 * (end - X.starts[free[r]]))

    cdef inline int spend(self, Py_ssize_t work) except -1 nogil:
        self.work += work
        self.unpolled += work
        if self.unpolled > WORK_PER_POLL:
            self.unpolled = 0
            with gil:
                self.poll()
        return 0

    cdef inline void entries(self, const double* image, const int32_t* which, Py_ssize_t count,
                             double* out) noexcept nogil:
        """Some entries of H times the vector that has this image."""
        cdef Py_ssize_t k
        if not self.hessian:
            self.routines.dots(&self.columns, which, <int>count, image, out)
        for k in range(count):
            out[k] = image[which[k]] if self.hessian else self.multiple * out[k]

    cdef inline void add(self, double* image, int32_t j, double amount) noexcept nogil:
        """Follow a change in entry j of the vector."""
        cdef Py_ssize_t k
        if not self.hessian:
            self.routines.add_rows(&self.columns, &j, 1, &amount, False, image)
            return
        cdef const double* row = self.hessian + j * self.n
        for k in range(self.n):
            image[k] += amount * row[k]

    cdef inline Py_ssize_t size(self, Py_ssize_t j) noexcept nogil:
        """The cost of reading column j."""
        if self.columns.starts:
            return SPARSE_COST * (self.columns.starts[j + 1] - self.columns.starts[j])
        return self.depth

    cdef inline double penalty_slope(self, Py_ssize_t j, double weight) noexcept nogil:
        return 0 if j == self.free else copysign(1, weight)

    cdef double sweep(self, bint whole) except -1 nogil:
        """Step on all weights, or on those that the last sweep left in the support.

        Returns about the most that a step gained, among those whose violation of optimality was
        above `tol`. A column's scale cancels in that.
        """
        cdef double old, new, slope, violation
        cdef double best = 0
        cdef Py_ssize_t k
        cdef Py_ssize_t count = self.n if whole else self.n_ordered
        cdef int32_t j
        if whole:
            for k in range(count):
                self.order[k] = <int32_t>k
        shuffle(self.order, count, &self.random)
        self.n_ordered = 0
        for k in range(count):
            j = self.order[k]
            old = self.x[j]
            self.entries(self.image, &j, 1, &slope)
            new = old * self.diagonal[j] + self.v[j] - slope
            slope = self.penalty_slope(j, new)
            new = (new - slope) / self.diagonal[j] if fabs(new) > fabs(slope) else 0
            if new != old and fabs(new) < 1e300:
                self.x[j] = new
                self.add(self.image, j, new - old)
                violation = fabs(new - old) * self.diagonal[j]
                if violation > self.tol:
                    best = max(best, violation * fabs(new - old))
            self.order[self.n_ordered] = j
            self.n_ordered += self.x[j] != 0
            self.spend(COLUMN_COST + 2 * self.size(j))
        return best

    cdef double extrapolate(self, double momentum) noexcept nogil:
        """Go on from the last point through this one, but change no sign. Returns how much lower
        the objective is here than there."""
        cdef Py_ssize_t k
        cdef int32_t j
        cdef double now, change
        cdef double rise = 0
        for k in range(self.depth):
            now = self.image[k]
            if self.hessian:
                change = self.x[k] - self.last_x[k]
            else:
                change = self.multiple * (now - self.last_image[k])
            rise += change * (now + self.last_image[k]) / 2
            self.image[k] += momentum * (now - self.last_image[k])
            self.last_image[k] = now
        for j in range(self.n):
            now = self.x[j]
            change = now - self.last_x[j]
            if change == 0:
                continue
            rise -= self.v[j] * change
            self.x[j] += momentum * change
            if j != self.free:
                rise += fabs(now) - fabs(self.last_x[j])
                if self.x[j] * now <= 0:
                    self.add(self.image, j, -self.x[j])
                    self.x[j] = 0
            self.last_x[j] = now
        return -rise

    cdef double cost_of_factor(self) noexcept nogil:
        cdef Py_ssize_t k
        cdef double size = self.n_ordered
        cdef double entries = 0
        for k in range(self.n_ordered):
            entries += 1 if self.hessian else self.size(self.order[k])
        return size * (entries / 2 + size * size)

    cdef int follow_support(self) except -1 nogil:
        """Make the factor that of the support, as far as it has room."""
        cdef Py_ssize_t k
        cdef int32_t j
        for k in range(self.factor.size - 1, -1, -1):
            if self.x[self.factor.members[k]] == 0:
                self.drop(k)
        for j in range(self.n):
            if self.x[j] == 0 or self.is_factored[j] or not self.diagonal[j] > 0:
                continue
            if self.factor.size == self.factor.capacity:
                break
            memset(self.last_image, 0, self.depth * sizeof(double))
            self.add(self.last_image, j, 1)
            self.entries(self.last_image, self.factor.members, self.factor.size, self.direction)
            self.factor.append(j, self.direction, self.diagonal[j])
            self.is_factored[j] = True
            self.spend(self.factor.size * (self.factor.size + self.size(j)))
        return 0

    cdef int drop(self, Py_ssize_t place) except -1 nogil:
        self.is_factored[self.factor.members[place]] = False
        self.factor.remove(place)
        return self.spend(2 * self.factor.size * self.factor.size)

    cdef int step_exactly(self) except -1 nogil:
        """Go to the lowest point with these signs. A weight that reaches zero on the way stays."""
        cdef const int32_t* members = self.factor.members
        cdef double* x = self.x
        cdef Py_ssize_t k, blocker
        cdef int32_t j
        cdef double length
        self.follow_support()
        memcpy(self.last_x, x, self.n * sizeof(double))
        self.entries(self.image, members, self.factor.size, self.residual)
        for k in range(self.factor.size):
            j = members[k]
            self.residual[k] = self.v[j] - self.residual[k] - self.penalty_slope(j, x[j])
        while True:
            memcpy(self.direction, self.residual, self.factor.size * sizeof(double))
            self.factor.solve(self.direction)
            length = 1
            blocker = -1
            for k in range(self.factor.size):
                j = members[k]
                if j != self.free and x[j] * (x[j] + length * self.direction[k]) < 0:
                    length = -x[j] / self.direction[k]
                    blocker = k
            for k in range(self.factor.size):
                x[members[k]] += length * self.direction[k]
                self.residual[k] *= 1 - length
            if blocker < 0:
                break
            x[members[blocker]] = 0
            self.drop(blocker)
            for k in range(blocker, self.factor.size):
                self.residual[k] = self.residual[k + 1]
        for j in range(self.n):
            if x[j] != self.last_x[j]:
                self.add(self.image, j, x[j] - self.last_x[j])
        return 0

    cdef bint descend(self, double threshold, Py_ssize_t max_support) except -1 nogil:
        """Returns whether exact steps should take over."""
        cdef Py_ssize_t n_sweeps
        cdef double n_gains = 0
        cdef bint whole = False
        cdef bint settled
        memcpy(self.last_x, self.x, self.n * sizeof(double))
        memcpy(self.last_image, self.image, self.depth * sizeof(double))
        for n_sweeps in range(1, MAX_SWEEPS):
            settled = not self.sweep(whole) > threshold
            if self.n_ordered <= max_support and self.work > self.cost_of_factor():
                return True
            if settled and (whole or self.n_ordered == self.n):
                break
            whole = settled or n_sweeps % SWEEPS_PER_ROUND == 0
            n_gains = n_gains + 1 if self.extrapolate(n_gains / (n_gains + INERTIA)) > 0 else 0
        return False

    def solve(self, w, dual_weights, double forcing, double tol):
        """w + s, once the violations have fallen to the share `forcing`, or to `tol`."""
        x = np.array(w)
        self.tol = tol
        self.x = address(x)
        self.v = address(dual_weights)
        self.image = doubles(self.memory, padded(self.depth + 1))
        self.last_image = doubles(self.memory, padded(self.depth + 1))
        self.last_x = doubles(self.memory, self.n)
        self.order = ints(self.memory, self.n)
        self.work = 0
        cdef Py_ssize_t max_support = MAX_SUPPORT
        cdef double threshold
        cdef bint crawls
        with nogil:
            threshold = forcing * forcing * self.sweep(True)
            crawls = self.descend(threshold, max_support)
        if not crawls:
            return x
        # An odd length keeps the factor's columns out of each other's way in the cache.
        cdef Py_ssize_t capacity = min(self.n, 2 * self.n_ordered + PAD, max_support) | 1
        self.factor = SupportFactor(capacity)
        self.is_factored = <uint8_t*>allocate(self.memory, self.n)
        self.residual = doubles(self.memory, capacity)
        self.direction = doubles(self.memory, capacity)
        cdef int _sweep
        with nogil:
            for _sweep in range(MAX_EXACT_SWEEPS):
                self.step_exactly()
                if not self.sweep(True) > EXACT_SHARE * threshold:
                    break
        return x
