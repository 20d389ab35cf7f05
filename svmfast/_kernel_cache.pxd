# An LRU cache of rows of one length, named by small integer keys. It knows no labels.
# A row's address holds until the row is evicted or the cache is reshaped.

cimport cython
from libc.stdint cimport int32_t, int64_t

from svmfast._kernel._reader cimport KernelReader


@cython.final
cdef class RowCache:
    cdef readonly Py_ssize_t capacity  # rows of the present length that fit the budget
    cdef readonly int64_t hits, misses

    cdef Py_ssize_t n_keys, length, stride, rows_per_slab, slab_bytes, max_slabs
    cdef Py_ssize_t n_slabs, n_slots
    cdef bint float32
    cdef char** slabs
    cdef int32_t[::1] slot_of, key_of, older, newer
    cdef void** found_rows
    cdef void** new_rows
    cdef int32_t* new_columns
    cdef list memory

    # Forget every row. The next ones have `length` numbers of this precision.
    cpdef void reset(self, Py_ssize_t length, bint float32) noexcept nogil
    # The row, or NULL. `peek` leaves the order alone; `find` makes the row the newest.
    cdef void* peek(self, int32_t key) noexcept nogil
    cdef void* find(self, int32_t key) noexcept nogil
    # Room for an absent row, which becomes the newest. A full cache evicts the oldest.
    cdef void* claim(self, int32_t key) except NULL nogil
    # `reader.accumulate` on the active `rows`, with each column read from the row of its key.
    cdef int accumulate(self, KernelReader reader, const int32_t* rows, const int32_t* keys,
                        const int32_t* columns, Py_ssize_t n_columns, const double* weights,
                        double* out) except -1 nogil
    # Keep these ascending columns of each row whose `wanted[key]` is not negative. The
    # reader lends its threads.
    cdef void narrow(self, const int32_t* columns, Py_ssize_t length, const int32_t* wanted,
                     KernelReader reader) noexcept nogil

    cdef int fetch(self, KernelReader reader, const int32_t* rows, const int32_t* keys,
                   const int32_t* columns, Py_ssize_t count) except -1 nogil
    cdef void lay_out(self, Py_ssize_t length) noexcept nogil
    cdef void* address(self, Py_ssize_t slot) noexcept nogil
    cdef void unlink(self, int32_t key) noexcept nogil
    cdef void link_as_newest(self, int32_t key) noexcept nogil


cdef bint is_worth_caching(KernelReader reader) noexcept
# Finish a working set's block from the `cached` rows of this length, in which member i has column
# positions[i]. A member whose cached row is NULL holds its entries with the other such members,
# packed.
cdef void complete_block(void** block, void** cached, const int32_t* positions, Py_ssize_t size,
                         Py_ssize_t length, KernelReader reader) noexcept nogil
