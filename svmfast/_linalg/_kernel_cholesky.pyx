"""Cholesky's factorisation of a block of K, a row of squares at a time, in threads.

Each square is the work of one thread, in a fixed order, so the thread count changes no bit.
"""

from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from svmfast._kernel._reader cimport KernelReader
from svmfast._parallel._team cimport parallel_for
from svmfast._simd._routines cimport MAX_WIDTH, item_size, routines_for, read, write


cdef Factor plan_factor(Py_ssize_t n, bint float32) noexcept nogil:
    cdef const Routines* routines = routines_for(float32)
    cdef Py_ssize_t width = routines.width
    cdef Py_ssize_t n_panels = (n + width - 1) // width
    cdef Py_ssize_t line = width * item_size(float32)
    return Factor(routines, float32, n, width, n_panels, n_panels * width, line, line * width,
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
        f.routines.subtract_products(square, square_at(f, 0, f.level + i),
                                     square_at(f, 0, f.level), f.level * f.width)


cdef void divide_squares(void* factor, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    cdef const Factor* f = <Factor*>factor
    cdef Py_ssize_t i
    for i in range(first, end):
        f.routines.divide_square(square_at(f, f.level, f.level + 1 + i),
                                 square_at(f, f.level, f.level))


cdef int factorise(Factor* f, KernelReader reader, const int32_t* rows,
                   const double* damping) except -1 nogil:
    cdef void* band_rows[MAX_WIDTH]
    cdef Py_ssize_t j, level, top, left, count
    cdef Py_ssize_t item = item_size(f.float32)
    cdef double square_work = f.square * f.width / sizeof(float)
    for level in range(f.n_panels):
        f.level = level
        top = level * f.width
        count = f.n_panels - level
        left = f.n - top
        for j in range(f.width):
            band_rows[j] = f.band + j * f.n_panels * f.line
            if j < left:
                memset(<char*>band_rows[j] + left * item, 0, (f.depth - f.n) * item)
            else:
                memset(band_rows[j], 0, f.line)
        reader.fill(rows + top, left, rows + top, min(left, f.width), band_rows)
        for j in range(min(left, f.width)):
            write(band_rows[j], j, read(band_rows[j], j, f.float32) + damping[top + j], f.float32)
        parallel_for(reduce_squares, f, count, reader.threads_for(count * level * square_work))
        f.routines.divide_square(square_at(f, level, level), square_at(f, level, level))
        if count > 1:
            parallel_for(divide_squares, f, count - 1, reader.threads_for(count * square_work))
        reader.spend(count * (level + 1) * square_work)
    return 0


cdef void solve_forward(const Factor* f, char* panel, Py_ssize_t first) noexcept nogil:
    cdef Py_ssize_t level
    for level in range(first, f.n_panels):
        f.routines.subtract_products(panel + level * f.square, panel + first * f.square,
                                     square_at(f, first, level), (level - first) * f.width)
        f.routines.divide_square(panel + level * f.square, square_at(f, level, level))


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
            f.routines.add_row_dots(row, 1, negated, part + j)
            part[j] *= read(row, j, f.float32)
            negated[j] = -part[j]
        f.routines.add_row_dots(square_at(f, 0, level), level * f.width, negated, x)
