# Newton's step where rows are fewer than columns. If A has the free rows, each times the root of
# its curvature, then (I + A'A)^-1 = I - A' (I + AA')^-1 A, and AA' comes from the rows' products.

from libc.math cimport sqrt
from libc.stdint cimport int32_t
from libc.string cimport memset

from svmfast._simd._memory cimport doubles, ints
from svmfast._simd._linear cimport PAD, Design, LinearRoutines


# One thread's room. The caller lists the free rows, and their curvatures as the `factors`.
cdef struct RowSystem:
    int32_t* rows
    double* factors
    double* vector
    double* matrix


cdef inline RowSystem row_system(list memory, Py_ssize_t length) except *:
    """`length` is the padded number of all rows."""
    return RowSystem(ints(memory, length), doubles(memory, length), doubles(memory, length),
                     doubles(memory, (length + 1) * length))


cdef inline double* row_products(list memory, const Design* X, const LinearRoutines* routines,
                                 Py_ssize_t n) except NULL:
    """The upper triangle of XX'."""
    cdef double* products = doubles(memory, n * n)
    if X.starts:
        add_sparse_products(X, n, products)
        return products
    cdef list room = []
    cdef double* row = doubles(room, X.stride)
    cdef int32_t* rows = ints(room, n)
    cdef double one = 1
    cdef Py_ssize_t i
    with nogil:
        for i in range(n - 1, -1, -1):
            rows[i] = <int32_t>i
            memset(row, 0, X.stride * sizeof(double))
            routines.add_rows(X, rows + i, 1, &one, False, row)
            routines.dots(X, rows + i, <int>(n - i), row, products + i * n + i)
    return products


cdef inline int add_sparse_products(const Design* X, Py_ssize_t n, double* products) except -1:
    """From the last row up, each entry joins a list for its column, and meets those in it."""
    cdef list room = []
    cdef int32_t* heads = ints(room, X.n_features)  # entries' numbers plus 1, or 0 for none
    cdef int32_t* following = ints(room, X.starts[n] + 1)
    cdef int32_t* rows = ints(room, X.starts[n] + 1)
    cdef const double* values = <const double*>X.values
    cdef Py_ssize_t i, j, e, other
    with nogil:
        for i in range(n - 1, -1, -1):
            for j in range(i, n):
                products[i * n + j] = X.bias * X.bias
            for e in range(X.starts[i], X.starts[i + 1]):
                rows[e] = <int32_t>i
                following[e] = heads[X.columns[e]]
                heads[X.columns[e]] = <int32_t>(e + 1)
                other = e
                while other >= 0:
                    products[i * n + rows[other]] += values[e] * values[other]
                    other = following[other] - 1
    return 0


cdef inline void solve_row_system(
    RowSystem* system, int count, const Design* X, const LinearRoutines* routines,
    const double* products, Py_ssize_t n, double* x,
) noexcept nogil:
    """x = (I + A'A)^-1 x, for `count` of the n rows, in ascending order."""
    cdef Py_ssize_t side = (count + PAD - 1) // PAD * PAD
    cdef double* roots = system.factors
    cdef const double* row
    cdef Py_ssize_t i, j
    memset(system.matrix, 0, side * side * sizeof(double))
    memset(system.vector, 0, side * sizeof(double))
    routines.dots(X, system.rows, count, x, system.vector)
    for i in range(count):
        roots[i] = sqrt(roots[i])
        system.vector[i] *= roots[i]
    for i in range(count):
        row = products + system.rows[i] * n
        for j in range(i, count):
            system.matrix[i * side + j] = roots[i] * roots[j] * row[system.rows[j]]
    routines.solve(system.matrix, side, system.vector)
    for i in range(count):
        system.vector[i] *= -roots[i]
    routines.add_rows(X, system.rows, count, system.vector, False, x)
