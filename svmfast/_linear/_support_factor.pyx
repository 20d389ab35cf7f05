"""Cholesky's factor R'R of some rows and columns of a matrix, which may come and go."""

cimport cython
from libc.math cimport sqrt
from libc.stdint cimport int32_t
from libc.string cimport memmove

from svmfast._simd._memory cimport doubles, ints

# This share of the diagonal is added to it, so that dependent columns leave the matrix invertible.
# With less, rounding would move the weights visibly where the optimum is not unique.
cdef double DAMPING = 1e-9


@cython.final
cdef class SupportFactor:
    def __init__(self, Py_ssize_t capacity):
        self.memory = []
        self.capacity = capacity
        self.members = ints(self.memory, capacity)
        self.upper = doubles(self.memory, capacity * capacity)

    cdef void append(self, int32_t member, double* column, double diagonal) noexcept nogil:
        """`column` has its entries for the members so far, and is overwritten."""
        cdef Py_ssize_t i
        cdef Py_ssize_t last = self.size
        cdef double rest = diagonal
        self.forward(column)
        for i in range(last):
            self.upper[i * self.capacity + last] = column[i]
            rest -= column[i] * column[i]
        self.upper[last * self.capacity + last] = sqrt(max(rest, 0) + DAMPING * diagonal)
        self.members[last] = member
        self.size += 1

    cdef void remove(self, Py_ssize_t place) noexcept nogil:
        """The later members move up, and Givens's rotations make the factor triangular again."""
        cdef Py_ssize_t i, k
        cdef Py_ssize_t n_later = self.size - 1 - place
        cdef double* row
        cdef double* below
        cdef double length, cosine, sine, upper, lower
        self.size -= 1
        memmove(self.members + place, self.members + place + 1, n_later * sizeof(int32_t))
        for i in range(place + 1):
            row = self.upper + i * self.capacity + place
            memmove(row, row + 1, n_later * sizeof(double))
        for i in range(place, self.size):
            row = self.upper + i * self.capacity
            below = row + self.capacity
            length = sqrt(row[i] * row[i] + below[i + 1] * below[i + 1])
            cosine = row[i] / length
            sine = below[i + 1] / length
            for k in range(i, self.size):
                upper = row[k]
                lower = below[k + 1]
                row[k] = cosine * upper + sine * lower
                below[k] = cosine * lower - sine * upper

    cdef void forward(self, double* x) noexcept nogil:
        cdef Py_ssize_t i, k
        cdef const double* row
        cdef double solved
        for i in range(self.size):
            row = self.upper + i * self.capacity
            solved = x[i] / row[i]
            x[i] = solved
            for k in range(i + 1, self.size):
                x[k] -= solved * row[k]

    cdef void solve(self, double* x) noexcept nogil:
        """x becomes (R'R)^-1 x."""
        cdef Py_ssize_t i, k, lane
        cdef const double* row
        cdef double[4] sums
        self.forward(x)
        for i in range(self.size - 1, -1, -1):
            row = self.upper + i * self.capacity
            for lane in range(4):
                sums[lane] = 0
            k = self.size
            while k - 4 > i:
                k -= 4
                for lane in range(4):
                    sums[lane] += row[k + lane] * x[k + lane]
            while k - 1 > i:
                k -= 1
                sums[0] += row[k] * x[k]
            x[i] = (x[i] - (sums[0] + sums[1]) - (sums[2] + sums[3])) / row[i]
