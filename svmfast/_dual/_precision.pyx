"""Whether rounds read K in float32, and how much rounding that leaves in the gradient.

Coefficients and the gradient are always float64. Only the entries of K may be float32, which are
twice as quick to compute.
"""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt

from svmfast._dual._active_set cimport ActiveSet
from svmfast._kernel._reader cimport KernelReader
from svmfast._simd._routines cimport CHUNK

import numpy as np

# Float32 rounds aim a little under `tol`, so that their rounding seldom fails the certificate.
cdef double FLOAT32_TOL_SHARE = 0.95
# Float32 is used while a usual coefficient's worst rounding stays under this share of the margin.
cdef double MAX_EFFECT = 0.1
cdef double MAX_SIZE = 1e12  # beyond this, bounds and targets near float32's range
cdef double LEAST_TOL = 1e-15  # below this, the squares that pair selection takes underflow


@cython.final
cdef class Precision:
    def __init__(self, KernelReader float64, KernelReader float32):
        self.float64 = float64
        self.float32 = float32
        self.entry_error = INFINITY if float32 is None else np.mean(float32.roundoff) ** 2

    cdef void* block_reader(self) noexcept nogil:
        return <void*>self.float32 if self.block_in_float32 else self.gradient_reader()

    cdef bint suits_float32(self, ActiveSet active, double tol) noexcept nogil:
        cdef double total_width = 0
        cdef double margin = 1
        cdef Py_ssize_t v
        if self.float32 is None or tol < LEAST_TOL:
            return False
        for v in range(active.n):
            total_width += active.upper[v] - active.lower[v]
            margin = max(margin, fabs(active.p[v]))
        self.float32_effect = total_width / active.n * self.entry_error
        return max(total_width, margin) < MAX_SIZE and self.float32_effect < MAX_EFFECT * margin

    cdef void choose(self, ActiveSet active, double tol) noexcept nogil:
        self.gradient_in_float32 = self.suits_float32(active, tol)
        self.block_in_float32 = self.gradient_in_float32

    cdef void use_float64(self) noexcept nogil:
        self.gradient_in_float32 = False
        self.block_in_float32 = False

    cdef double tol_share(self) noexcept nogil:
        return FLOAT32_TOL_SHARE if self.gradient_in_float32 else 1

    cdef double noise(self) noexcept nogil:
        """The likely rounding error of a gradient: its bound with the terms added in quadrature,
        and a few roundings in place of a chunk's worst case."""
        return self.row_roundoff * sqrt(max(self.sum_of_squares, 0)) * 4 / CHUNK

    cdef void clear_noise(self) noexcept nogil:
        self.sum_of_squares = 0
        self.row_roundoff = 0
