from libc.math cimport INFINITY, NAN, fabs

from svmfast._simd._linear cimport PAD


# The numbers of `_certificate.Sums`, for one output.
cdef struct RowSums:
    double loss
    double row_gap
    double squares


cdef struct Gap:
    double objective
    double gap  # how far the dual objective lies below it


cdef inline double term(double a, double b, bint of_difference) noexcept nogil:
    return (a - b) * (a - b) if of_difference else a * b


cdef inline double product(
    const double* a, const double* b, Py_ssize_t n, bint of_difference
) noexcept nogil:
    """a . b, or |a - b|^2 if `of_difference`."""
    cdef double[PAD] partial_sums
    cdef double total = 0
    cdef Py_ssize_t _, k
    for k in range(PAD):
        partial_sums[k] = 0
    for _ in range(n // PAD):
        for k in range(PAD):
            partial_sums[k] += term(a[k], b[k], of_difference)
        a += PAD
        b += PAD
    for k in range(n % PAD):
        total += term(a[k], b[k], of_difference)
    for k in range(PAD):
        total += partial_sums[k]
    return total


cdef inline double at_least_zero(double value, double error) noexcept nogil:
    """For a value that cannot be negative: 0 if it is, by at most `error`, and NaN if by more."""
    if value < 0:
        return 0 if -value <= error else NAN
    return value


cdef inline Gap gap_of(const double* w, const double* dual_weights, Py_ssize_t n, RowSums sums,
                       bint l1, double rounding) noexcept nogil:
    """As `_certificate` defines it. Where a term is negative beyond rounding, the gap is NaN."""
    cdef double objective, gap
    if not l1:
        objective = sums.loss + 0.5 * product(w, w, n, False)
        gap = at_least_zero(sums.row_gap, rounding * objective)
        return Gap(objective, gap + 0.5 * product(w, dual_weights, n, True))
    cdef double penalty = 0
    cdef double largest = 1
    cdef Py_ssize_t i
    for i in range(n):
        penalty += fabs(w[i])
        largest = max(largest, fabs(dual_weights[i]))
    objective = sums.loss + penalty
    cdef double scale = 1 / largest
    gap = scale * sums.row_gap + (1 - scale) * (sums.loss - scale * sums.squares)
    gap = gap + penalty - scale * product(w, dual_weights, n, False)
    return Gap(objective, at_least_zero(gap, rounding * objective))


cdef inline double relative(Gap found) noexcept nogil:
    """gap / objective. It is infinite if the gap is negative or NaN, and after an overflow."""
    if 0 < found.objective < INFINITY and found.gap >= 0:
        return found.gap / found.objective
    return 0 if found.objective == 0 and found.gap == 0 else INFINITY
