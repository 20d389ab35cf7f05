"""Cholesky's factorisation of a block of K, a row of squares at a time, in threads.

Each square is the work of one thread, in a fixed order, so the thread count changes no bit.
"""

from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from svmfast._common._team cimport share
from svmfast._gram._entries cimport Entries
from svmfast._simd._leaves cimport MAX_WIDTH, item_size, leaves_for, read, write


cdef Factor plan_factor(Py_ssize_t n, bint single) noexcept nogil:
    cdef const Leaves* leaves = leaves_for(single)
    cdef Py_ssize_t width = leaves.width, n_panels = (n + width - 1) // width
    cdef Py_ssize_t line = width * item_size(single)
    return Factor(leaves, single, n, width, n_panels, n_panels * width, line, line * width,
                  NULL, NULL, 0)


cdef Py_ssize_t factor_bytes(const Factor* factor) noexcept nogil:
    return factor.n_panels * (factor.n_panels + 3) // 2 * factor.square


cdef Py_ssize_t band_bytes(const Factor* factor) noexcept nogil:
    return factor.n_panels * factor.square


cdef inline char* square_at(const Factor* f, Py_ssize_t level, Py_ssize_t panel) noexcept nogil:
    return f.panels + (panel * (panel + 1) // 2 + level) * f.square


cdef void reduce_squares(void* factor, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    """Take squares from the band, less the products of the squares above them."""
    cdef const Factor* f = <Factor*>factor
    cdef Py_ssize_t i, j
    cdef char* square
    for i in range(first, end):
        square = square_at(f, f.level, f.level + i)
        for j in range(f.width):
            memcpy(square + j * f.line, f.band + (j * f.n_panels + i) * f.line, f.line)
        f.leaves.subtract_products(square, square_at(f, 0, f.level + i), square_at(f, 0, f.level),
                                   f.level * f.width)


cdef void divide_squares(void* factor, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    cdef const Factor* f = <Factor*>factor
    cdef Py_ssize_t i
    for i in range(first, end):
        f.leaves.divide_square(square_at(f, f.level, f.level + 1 + i),
                               square_at(f, f.level, f.level))


cdef int factorise(Factor* f, Entries kernel, const int32_t* rows,
                   const double* damping) except -1 nogil:
    cdef void* band_rows[MAX_WIDTH]
    cdef Py_ssize_t j, level, top, left, count, item = item_size(f.single)
    cdef double square_work = f.square * f.width / sizeof(float)
    for level in range(f.n_panels):
        f.level, top, count = level, level * f.width, f.n_panels - level
        left = f.n - top
        for j in range(f.width):
            band_rows[j] = f.band + j * f.n_panels * f.line
            if j < left:
                memset(<char*>band_rows[j] + left * item, 0, (f.depth - f.n) * item)
            else:
                memset(band_rows[j], 0, f.line)
        kernel.fill(rows + top, left, rows + top, min(left, f.width), band_rows)
        for j in range(min(left, f.width)):
            write(band_rows[j], j, read(band_rows[j], j, f.single) + damping[top + j], f.single)
        share(reduce_squares, f, count, kernel.threads_for(count * level * square_work))
        f.leaves.divide_square(square_at(f, level, level), square_at(f, level, level))
        if count > 1:
            share(divide_squares, f, count - 1, kernel.threads_for(count * square_work))
        kernel.spend(count * (level + 1) * square_work)
    return 0


cdef void solve_forward(const Factor* f, char* panel, Py_ssize_t first) noexcept nogil:
    cdef Py_ssize_t level
    for level in range(first, f.n_panels):
        f.leaves.subtract_products(panel + level * f.square, panel + first * f.square,
                                   square_at(f, first, level), (level - first) * f.width)
        f.leaves.divide_square(panel + level * f.square, square_at(f, level, level))


cdef void solve_back(const Factor* f, double* x) noexcept nogil:
    cdef double[MAX_WIDTH] negated
    cdef Py_ssize_t level, j
    cdef char* row
    cdef double* part
    for level in range(f.n_panels - 1, -1, -1):
        part = x + level * f.width
        memset(negated, 0, sizeof(negated))
        for j in range(f.width - 1, -1, -1):
            row = square_at(f, level, level) + j * f.line
            f.leaves.add_row_dots(row, 1, negated, part + j)
            part[j] *= read(row, j, f.single)
            negated[j] = -part[j]
        f.leaves.add_row_dots(square_at(f, 0, level), level * f.width, negated, x)
