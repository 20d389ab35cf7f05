# U'U = K + a small diagonal, on some rows of K, in memory that the caller owns.
#
# U is held in panels, each of `width` columns and as deep as the triangle. Right-hand sides are
# panels too, `depth` deep. All is in the precision of the kernel.

from libc.stdint cimport int32_t

from svmfast._kernel._reader cimport KernelReader
from svmfast._simd._routines cimport Routines


cdef struct Factor:
    const Routines* routines
    bint float32
    Py_ssize_t n, width, n_panels, depth  # depth is n, padded
    Py_ssize_t line, square  # the bytes of a panel's row, and of `width` of them
    char* panels
    char* band  # `width` rows of K, on their way into U
    Py_ssize_t level  # the row of squares that the threads work on

# The sizes. The caller then points `band` at `band_bytes`, and `panels` at the rest of
# `factor_bytes`.
cdef Factor plan_factor(Py_ssize_t n, bint float32) noexcept nogil
cdef Py_ssize_t factor_bytes(const Factor* factor) noexcept nogil
cdef Py_ssize_t band_bytes(const Factor* factor) noexcept nogil
# A row whose pivot is not positive is left out: every solution is 0 there.
cdef int factorise(Factor* factor, KernelReader reader, const int32_t* rows,
                   const double* damping) except -1 nogil
# panel = U'^-1 panel, for a panel that is 0 above its square number `first`.
cdef void solve_forward(const Factor* factor, char* panel, Py_ssize_t first) noexcept nogil
# x = U^-1 x, for `depth` numbers.
cdef void solve_back(const Factor* factor, double* x) noexcept nogil
