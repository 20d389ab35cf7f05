from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t


cdef inline void shuffle(int32_t* items, int64_t count, uint64_t* random) noexcept nogil:
    cdef int64_t i, j
    cdef uint64_t state = random[0]
    for i in range(1, count):
        state = state * 6364136223846793005ULL + 1442695040888963407ULL  # Knuth's generator
        j = (<uint64_t><uint32_t>(state >> 32) * <uint64_t>(i + 1)) >> 32
        items[i], items[j] = items[j], items[i]
    random[0] = state
