"""An LRU cache of kernel rows, within a budget of bytes, and the products that go through it.

A row belongs to one variable, its key, and has an entry for each active variable. Rows lie in
numbered slots, in equal slabs that are allocated when first needed. The keys form a ring in order
of use, closed by the sentinel `n_keys`. When the solver shrinks its active set, `narrow` shortens
the rows in place, so more of them fit.
"""

cimport cython
from libc.stdint cimport int32_t

from svmfast._kernel._reader cimport SCALAR_COST, KernelReader
from svmfast._parallel._team cimport parallel_for
from svmfast._simd._memory cimport CACHE_LINE, allocate, ints, pointers_to, prefetch
from svmfast._simd._routines cimport CHUNK, item_size, padded, read, write
from svmfast._simd._thresholds cimport list_threshold

import numpy as np

# NumPy asks Linux for huge pages from 4 MB up, which spares most page faults.
cdef double SLAB_BYTES = 16 << 20
list_threshold("kernel_cache.SLAB_BYTES", &SLAB_BYTES)
# Storing an entry and reading it back costs about this many multiply-adds. Cheaper entries are
# computed again.
cdef double CACHE_COST = 128
list_threshold("kernel_cache.CACHE_COST", &CACHE_COST)


cdef enum:
    BAND = 16  # rows of a block that are completed together, so that columns share cache lines


cdef bint is_worth_caching(KernelReader reader) noexcept:
    """The linear kernel's products go through w, and need no rows."""
    return reader.entry_cost >= CACHE_COST and not reader.keeps_w


cdef inline void gather(
    const cython.floating* row, const int32_t* columns, Py_ssize_t n, cython.floating* to
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        to[i] = row[columns[i]]


cdef struct Narrowing:
    void** sources
    void** targets
    const int32_t* columns
    Py_ssize_t length
    bint float32


cdef void narrow_rows(void* shared, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    cdef const Narrowing* job = <Narrowing*>shared
    cdef Py_ssize_t i
    for i in range(first, end):
        if job.float32:
            gather(<float*>job.sources[i], job.columns, job.length, <float*>job.targets[i])
        else:
            gather(<double*>job.sources[i], job.columns, job.length, <double*>job.targets[i])


cdef void move_rows(Narrowing* job, Py_ssize_t count, KernelReader reader) noexcept nogil:
    cdef double work = <double>SCALAR_COST * count * job.length
    parallel_for(narrow_rows, job, count, reader.threads_for(work))


@cython.final
cdef class RowCache:
    """Holds up to `budget` bytes of rows. Keys and row lengths go up to `n_keys`."""

    def __init__(self, Py_ssize_t n_keys, double budget):
        cdef double longest = padded(n_keys) * sizeof(double)
        budget = min(budget, longest * n_keys)
        # Whatever a slab has left after its last whole row is lost: an eighth at most.
        self.max_slabs = max(1, <Py_ssize_t>(budget / max(SLAB_BYTES, 8 * longest)))
        self.slab_bytes = <Py_ssize_t>(budget / self.max_slabs)
        self.memory = []
        self.slabs = <char**>allocate(self.memory, self.max_slabs * sizeof(char*))
        self.n_keys = n_keys
        self.slot_of = np.full(n_keys, -1, np.int32)
        self.key_of, self.older, self.newer = np.empty((3, n_keys + 1), np.int32)
        # A Newton step can move every variable at once.
        self.found_rows = pointers_to(self.memory, n_keys)
        self.new_rows = pointers_to(self.memory, n_keys)
        self.new_columns = ints(self.memory, n_keys)
        self.reset(n_keys, False)

    @property
    def n_bytes(self):
        """The memory taken for rows so far."""
        return self.n_slabs * self.slab_bytes

    def get(self, int32_t key):
        """`find` for Python: a copy of the row, or None."""
        cdef void* row = self.find(key)
        if row:
            return [read(row, i, self.float32) for i in range(self.length)]

    def put(self, int32_t key, values):
        """`claim` for Python."""
        cdef void* row = self.claim(key)
        for i in range(self.length):
            write(row, i, values[i], self.float32)

    def keep(self, const int32_t[::1] columns, const int32_t[::1] wanted, KernelReader reader):
        """`narrow` for Python."""
        self.narrow(&columns[0], columns.shape[0], &wanted[0], reader)

    cpdef void reset(self, Py_ssize_t length, bint float32) noexcept nogil:
        cdef Py_ssize_t slot
        for slot in range(self.n_slots):
            self.slot_of[self.key_of[slot]] = -1
        self.older[self.n_keys] = <int32_t>self.n_keys
        self.newer[self.n_keys] = <int32_t>self.n_keys
        self.n_slots = 0
        self.float32 = float32
        self.lay_out(length)

    cdef void* peek(self, int32_t key) noexcept nogil:
        return self.address(self.slot_of[key]) if self.slot_of[key] >= 0 else NULL

    cdef void* find(self, int32_t key) noexcept nogil:
        if self.slot_of[key] < 0:
            return NULL
        self.hits += 1
        self.unlink(key)
        self.link_as_newest(key)
        return self.address(self.slot_of[key])

    cdef void* claim(self, int32_t key) except NULL nogil:
        cdef int32_t slot = <int32_t>self.n_slots
        cdef int32_t oldest = self.newer[self.n_keys]
        if self.capacity == 0:
            with gil:
                raise MemoryError("The cache's budget is less than one row.")
        if slot == self.capacity:
            slot = self.slot_of[oldest]
            self.slot_of[oldest] = -1
            self.unlink(oldest)
        else:
            if slot == self.n_slabs * self.rows_per_slab:
                with gil:
                    self.slabs[self.n_slabs] = <char*>allocate(self.memory, self.slab_bytes)
                self.n_slabs += 1
            self.n_slots += 1
        self.misses += 1
        self.slot_of[key] = slot
        self.key_of[slot] = key
        self.link_as_newest(key)
        return self.address(slot)

    cdef int accumulate(self, KernelReader reader, const int32_t* rows, const int32_t* keys,
                        const int32_t* columns, Py_ssize_t n_columns, const double* weights,
                        double* out) except -1 nogil:
        if self.capacity < min(n_columns, CHUNK):  # the same bits as through the cache
            return reader.accumulate(rows, self.length, columns, n_columns, weights, out)
        cdef Py_ssize_t first = 0
        cdef Py_ssize_t count
        while first < n_columns:  # whole chunks keep the order of the sums
            count = min(n_columns - first, max(self.capacity // CHUNK, 1) * CHUNK)
            self.fetch(reader, rows, keys + first, columns + first, count)
            reader.combine(self.found_rows, count, weights + first, self.length, out)
            first += count
        return 0

    cdef int fetch(self, KernelReader reader, const int32_t* rows, const int32_t* keys,
                   const int32_t* columns, Py_ssize_t count) except -1 nogil:
        """Point `found_rows` at the keys' rows, computing those that are absent."""
        cdef Py_ssize_t i
        cdef Py_ssize_t n_new = 0
        for i in range(count):  # finding them all first protects them from eviction
            self.found_rows[i] = self.find(keys[i])
        for i in range(count):
            if not self.found_rows[i]:
                self.found_rows[i] = self.claim(keys[i])
                self.new_rows[n_new] = self.found_rows[i]
                self.new_columns[n_new] = columns[i]
                n_new += 1
        return reader.fill(rows, self.length, self.new_columns, n_new, self.new_rows)

    cdef void narrow(self, const int32_t* columns, Py_ssize_t length, const int32_t* wanted,
                     KernelReader reader) noexcept nogil:
        """Every number moves to an earlier place or stays, so ascending order is safe. Rows that
        all go to where earlier ones have left can move side by side."""
        cdef Narrowing job = Narrowing(
            self.found_rows, self.new_rows, columns, length, self.float32)
        cdef Py_ssize_t slot
        cdef Py_ssize_t n_slots = self.n_slots
        cdef Py_ssize_t stride = self.stride
        cdef Py_ssize_t rows_per_slab = self.rows_per_slab
        cdef Py_ssize_t count = 0
        cdef Py_ssize_t first_unmoved = 0  # in bytes, as if the slabs lay end to end
        cdef Py_ssize_t end
        cdef int32_t key
        self.lay_out(length)
        self.n_slots = 0
        for slot in range(n_slots):
            key = self.key_of[slot]
            if wanted[key] < 0:
                self.slot_of[key] = -1
                self.unlink(key)
                continue
            end = self.n_slots // self.rows_per_slab * self.slab_bytes
            end += (self.n_slots % self.rows_per_slab + 1) * self.stride
            if count and end > first_unmoved:
                move_rows(&job, count, reader)
                count = 0
            if count == 0:
                first_unmoved = slot // rows_per_slab * self.slab_bytes
                first_unmoved += slot % rows_per_slab * stride
            job.sources[count] = self.slabs[slot // rows_per_slab] + slot % rows_per_slab * stride
            job.targets[count] = self.address(self.n_slots)
            count += 1
            self.slot_of[key] = <int32_t>self.n_slots
            self.key_of[self.n_slots] = key
            self.n_slots += 1
        move_rows(&job, count, reader)

    cdef void lay_out(self, Py_ssize_t length) noexcept nogil:
        self.length = length
        self.stride = padded(max(length, 1)) * item_size(self.float32)
        self.rows_per_slab = self.slab_bytes // self.stride
        self.capacity = min(self.rows_per_slab * self.max_slabs, self.n_keys)

    cdef void* address(self, Py_ssize_t slot) noexcept nogil:
        return self.slabs[slot // self.rows_per_slab] + slot % self.rows_per_slab * self.stride

    cdef void unlink(self, int32_t key) noexcept nogil:
        self.newer[self.older[key]] = self.newer[key]
        self.older[self.newer[key]] = self.older[key]

    cdef void link_as_newest(self, int32_t key) noexcept nogil:
        cdef int32_t newest = self.older[self.n_keys]
        self.older[key] = newest
        self.newer[key] = <int32_t>self.n_keys
        self.newer[newest] = key
        self.older[self.n_keys] = key


cdef struct Completion:
    void** block
    void** cached
    const int32_t* positions
    Py_ssize_t size
    Py_ssize_t fetched_bytes  # of a cached row
    bint float32


cdef void complete_block(void** block, void** cached, const int32_t* positions, Py_ssize_t size,
                         Py_ssize_t length, KernelReader reader) noexcept nogil:
    cdef Completion job = Completion(block, cached, positions, size, 0, reader.float32)
    cdef int n_threads = reader.threads_for(CACHE_COST * size * size)
    # If most lines of a row are needed, memory gives them sooner in order.
    if length * item_size(reader.float32) < size * CACHE_LINE:
        job.fetched_bytes = length * item_size(reader.float32)
    parallel_for(gather_cached, &job, size, n_threads)
    parallel_for(complete_bands, &job, (size + BAND - 1) // BAND, n_threads)


cdef void gather_cached(void* shared, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    cdef const Completion* job = <Completion*>shared
    cdef Py_ssize_t i, line
    for i in range(first, end):
        if not job.cached[i]:
            continue
        for line in range(job.fetched_bytes // CACHE_LINE):
            prefetch(<char*>job.cached[i] + line * CACHE_LINE)
        if job.float32:
            gather(<float*>job.cached[i], job.positions, job.size, <float*>job.block[i])
        else:
            gather(<double*>job.cached[i], job.positions, job.size, <double*>job.block[i])


cdef void complete_bands(void* shared, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    cdef const Completion* job = <Completion*>shared
    cdef Py_ssize_t band
    for band in range(first, end):
        if job.float32:
            complete_band(<float**>job.block, job.cached, job.size, band * BAND)
        else:
            complete_band(<double**>job.block, job.cached, job.size, band * BAND)


cdef void complete_band(cython.floating** block, void** cached, Py_ssize_t size,
                        Py_ssize_t first) noexcept nogil:
    """Its rows that are not cached, once the others are in the block."""
    cdef Py_ssize_t i, j, k
    cdef Py_ssize_t n_new = 0
    cdef Py_ssize_t packed = 0
    cdef Py_ssize_t[BAND] new
    for i in range(first, min(first + BAND, size)):
        if not cached[i]:
            new[n_new] = i
            n_new += 1
    if n_new == 0:
        return
    for j in range(size):
        packed += not cached[j]
    for j in range(size - 1, -1, -1):  # downwards, so that unpacking overwrites nothing
        prefetch(block[max(j - BAND, 0)] + first)
        if cached[j]:  # K is symmetric, bit for bit
            for k in range(n_new):
                block[new[k]][j] = block[j][new[k]]
        else:
            packed -= 1
            for k in range(n_new):
                block[new[k]][j] = block[new[k]][packed]
