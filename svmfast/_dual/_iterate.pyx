"""The solver's present point: moving its coefficients, and keeping the gradient in step.

After b changes, g -= K (new b - old b) on the active variables. Dot products, the kernel's formula
and the weighted sum are fused there, so the entries are never stored. Only where an entry costs
more to compute than to read do rows of K go through the LRU cache.
"""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int32_t

from svmfast._dual._active_set cimport ActiveSet
from svmfast._dual._precision cimport Precision
from svmfast._kernel._reader cimport KernelReader
from svmfast._kernel_cache cimport RowCache, is_worth_caching
from svmfast._simd._memory cimport doubles, ints
from svmfast._simd._routines cimport item_size

cdef double PACKING_COST = 32  # packing a row costs about as much as this many of its entries
cdef Py_ssize_t MOST_REUSED = 2048  # rows: two working sets', which the next rounds move again


def wanted_cache_bytes(KernelReader reader, Py_ssize_t n_variables):
    """With less, rows would be evicted before the rounds come back to them."""
    if not is_worth_caching(reader):
        return 0
    return min(n_variables // 2, MOST_REUSED) * n_variables * item_size(reader.float32)


@cython.final
cdef class Iterate:
    """For problems of up to `capacity` variables."""

    def __init__(self, Precision precision, Py_ssize_t capacity, double cache_bytes):
        self.precision = precision
        self.active = ActiveSet(capacity)
        self.memory = []
        self.moved = ints(self.memory, capacity)
        self.moved_rows = ints(self.memory, capacity)
        self.decreases = doubles(self.memory, capacity)
        if is_worth_caching(precision.float32 or precision.float64):
            self.cache = RowCache(capacity, cache_bytes)

    def use_float64(self):
        """For the gradient and the blocks, from here on."""
        with nogil:
            self.keep_gradient_in_float64()
        self.precision.use_float64()

    def product(self, rows, columns, weights, double tol):
        """K[rows][:, columns] @ weights and bounds on its errors, in the precision that a solve of
        the present problem begins with."""
        if self.precision.suits_float32(self.active, tol):
            return self.precision.float32.bounded_product(rows, columns, weights)
        return self.precision.float64.bounded_product(rows, columns, weights)

    cdef void reset(self, double tol) noexcept nogil:
        self.precision.choose(self.active, tol)
        self.work = 0
        self.gain = 0
        self.gain_at_unshrink = 0

    cdef void move(self, int32_t variable, double value) noexcept nogil:
        cdef double old = self.active.coef[variable]
        cdef double lower = self.active.lower[variable]
        cdef double upper = self.active.upper[variable]
        if value == old:
            return
        self.moved[self.n_moved] = variable
        self.moved_rows[self.n_moved] = self.active.rows[variable]
        self.decreases[self.n_moved] = old - value
        self.n_moved += 1
        self.active.set_coef(variable, value)
        self.precision.note_move(self.active.rows[variable], old, value)
        if is_free(value, lower, upper) != is_free(old, lower, upper):
            self.n_free += 1 if is_free(value, lower, upper) else -1
            self.n_pending_changes += 1

    cdef int update_gradient(self) except -1 nogil:
        return self.apply_moves(<KernelReader>self.precision.gradient_reader(),
                                self.cache is not None)

    cdef void drop_moves(self) noexcept nogil:
        self.n_moved = 0

    cdef int move_to(self, const double* coef, const unsigned char* is_active) except -1 nogil:
        """Most of a start's rows are not needed again, so they bypass the cache."""
        cdef int32_t v
        self.unshrink()
        if is_active:
            self.active.shrink_to(is_active, <KernelReader>self.precision.gradient_reader())
            if self.cache is not None:
                self.cache.reset(self.active.size, self.precision.gradient_in_float32)
        for v in range(self.active.n):
            self.move(v, coef[v])
        return self.apply_moves(<KernelReader>self.precision.gradient_reader(), False)

    cdef int apply_moves(self, KernelReader reader, bint through_cache) except -1 nogil:
        cdef Py_ssize_t n_moved = self.n_moved
        self.n_moved = 0
        self.n_free_changes = self.n_pending_changes
        self.n_pending_changes = 0
        self.work += self.update_work(n_moved)
        if through_cache:
            self.active.drift += reader.drift(self.moved_rows, n_moved, self.decreases)
            return self.cache.accumulate(
                reader, self.active.row_at, self.moved, self.moved_rows, n_moved, self.decreases,
                self.active.gradient)
        self.active.drift += reader.add(
            self.active.row_at, self.active.size, self.moved_rows, n_moved, self.decreases,
            self.active.gradient, self.active.error, self.active.variable_at)
        return 0

    cdef double update_work(self, Py_ssize_t n_moved) noexcept nogil:
        cdef double entry_cost = (<KernelReader>self.precision.gradient_reader()).entry_cost
        cdef double n_columns = 0 if self.precision.float64.keeps_w else n_moved
        return entry_cost * self.active.size * (PACKING_COST + n_columns)

    cdef void shrink(self) noexcept nogil:
        cdef bint has_shrunk = self.active.shrink(<KernelReader>self.precision.gradient_reader())
        if has_shrunk and self.cache is not None:
            self.cache.narrow(self.active.staying, self.active.size, self.active.position,
                              self.precision.float64)

    cdef int unshrink(self) except -1 nogil:
        cdef double likely_move = INFINITY
        if self.may_stay_stale:  # near the optimum, the objective gains half the square of w's move
            likely_move = sqrt(2 * fabs(self.gain - self.gain_at_unshrink))
        self.active.unshrink(<KernelReader>self.precision.gradient_reader(),
                             self.precision.float64, likely_move)
        self.gain_at_unshrink = self.gain
        self.recount()
        return 0

    cdef int keep_gradient_in_float64(self) except -1 nogil:
        """A block's rounding never reaches the gradient, so blocks stay in float32 unless they are
        copied from the cache."""
        if self.precision.gradient_in_float32:
            self.active.unshrink(self.precision.float32, self.precision.float64, INFINITY)
            self.precision.gradient_in_float32 = False
            self.precision.block_in_float32 = self.cache is None
            self.recount()
        return 0

    cdef double rounding(self) noexcept nogil:
        return max(self.precision.noise(), self.active.resolution())

    cdef void recount(self) noexcept nogil:
        """Start the counts and the cache afresh, for new positions or a new precision."""
        cdef int32_t* support = self.active.leaving  # which only `shrink` uses otherwise
        cdef const double* coef = self.active.coef
        cdef Py_ssize_t i, v
        cdef Py_ssize_t n_support = 0
        for v in range(self.active.n):  # a branch here would often be mispredicted
            support[n_support] = <int32_t>v
            n_support += coef[v] != 0
        self.n_free = 0
        self.precision.clear_noise()
        for i in range(n_support):
            v = support[i]
            self.n_free += is_free(coef[v], self.active.lower[v], self.active.upper[v])
            self.precision.note_move(self.active.rows[v], 0, coef[v])
        if self.cache is not None:
            self.cache.reset(self.active.n, self.precision.gradient_in_float32)
