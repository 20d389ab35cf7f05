"""Single passes over y: numbering class labels without sorting them all, and centring targets."""

from libc.math cimport fabs
from libc.stdint cimport uint64_t
from libc.string cimport memcmp, memcpy

from svmfast._simd._arrays cimport start_of
from svmfast._simd._memory cimport allocate

import numpy as np

from svmfast._parallel._poll import let_signals_in

cdef uint64_t GOLDEN = 0x9E3779B97F4A7C15ULL  # 2^64 over the golden ratio
cdef Py_ssize_t FIRST_ROOM = 32  # for distinct labels. It grows when they fill it.
# A target further out has its row at the bound either way, and would overflow.
cdef double FAR = 1e250


cdef enum:
    ROWS_PER_POLL = 1 << 18


def centred_targets(targets, const double[:] weights=None):
    """The targets less their median, that median, and the sum of their weighted distances to it."""
    result = np.array(targets, np.float64)
    cdef Py_ssize_t n = len(result)
    cdef Py_ssize_t i
    cdef double* p = <double*>start_of(result)
    if weights is not None and weights.shape[0] != n:
        raise ValueError("There must be a weight for each target.")
    ordered = result.copy()
    ordered.partition(n // 2)
    cdef double median = ordered.item(n // 2)
    cdef double total = 0
    for i in range(n):
        p[i] = 2 * min(max(p[i] / 2 - median / 2, -FAR), FAR)
        total += fabs(p[i]) if weights is None else weights[i] * fabs(p[i])
    return result, median, total


def number_labels(y, Py_ssize_t most):
    """The sorted distinct labels and each row's place among them, or None if there are more than
    `most`. y is a vector of finite real numbers, or of strings."""
    cdef Py_ssize_t n = len(y)
    if not n:
        return None
    numbers = np.empty(n, np.intp)
    cdef Py_ssize_t* own = <Py_ssize_t*>start_of(numbers)
    cdef Py_ssize_t room = min(FIRST_ROOM, most)
    cdef list first_rows
    if y.dtype.kind == "O":
        first_rows = number_objects(y, own, most)
    else:
        y = np.ascontiguousarray(y)
        first_rows = number_bytes(y, own, room)
        while first_rows is None and room < most:
            room = min(16 * room, most)
            first_rows = number_bytes(y, own, room)
    if first_rows is None:
        return None

    # Equal numbers can differ in their bytes, as 0 and -0 do.
    cdef list labels = sorted([(y.item(row), row) for row in first_rows])
    cdef list memory = []
    cdef Py_ssize_t* place_of = <Py_ssize_t*>allocate(memory, len(labels) * sizeof(Py_ssize_t))
    cdef Py_ssize_t i
    cdef Py_ssize_t n_classes = 0
    cdef bint are_places = True
    classes = np.empty(len(labels), y.dtype)
    last = None
    for label, row in labels:
        if label != last:
            last = label
            classes[n_classes] = label
            n_classes += 1
        place_of[own[<Py_ssize_t>row]] = n_classes - 1
        are_places &= label == n_classes - 1
    if n_classes < len(labels):
        classes = classes[:n_classes]
    if are_places and y.dtype == numbers.dtype and y.flags.aligned:  # spares a large fit the copy
        return classes, y
    for i in range(n):
        own[i] = place_of[own[i]]
    return classes, numbers


# These two number the labels in the order in which they first appear. They return the rows where
# they do, or None if there are more than `room`.

cdef list number_objects(y, Py_ssize_t* numbers, Py_ssize_t room):
    cdef dict number_of = {}
    cdef list first_rows = []
    cdef Py_ssize_t i
    for i, label in enumerate(y):
        if i % ROWS_PER_POLL == ROWS_PER_POLL - 1:
            let_signals_in()
        if label not in number_of:
            if len(first_rows) == room:
                return None
            number_of[label] = len(first_rows)
            first_rows.append(i)
        numbers[i] = number_of[label]
    return first_rows


cdef list number_bytes(y, Py_ssize_t* numbers, Py_ssize_t room):
    """By a hash table that is at most a quarter full. It holds rows, counted from 1."""
    cdef Py_ssize_t size = y.itemsize
    cdef int n_bits = int(4 * room + 1).bit_length()
    cdef Py_ssize_t n_slots = (<Py_ssize_t>1) << n_bits
    cdef list memory = []
    cdef Py_ssize_t* table = <Py_ssize_t*>allocate(memory, n_slots * sizeof(Py_ssize_t))
    cdef const unsigned char* labels = <const unsigned char*>start_of(y)
    cdef list first_rows = []
    cdef Py_ssize_t i, slot
    for i in range(len(y)):
        if i % ROWS_PER_POLL == ROWS_PER_POLL - 1:
            let_signals_in()
        slot = hash_of(labels + i * size, size) >> (64 - n_bits)
        while table[slot] and differ(labels + (table[slot] - 1) * size, labels + i * size, size):
            slot = (slot + 1) & (n_slots - 1)
        if table[slot]:
            numbers[i] = numbers[table[slot] - 1]
        elif len(first_rows) == room:
            return None
        else:
            table[slot] = i + 1
            numbers[i] = len(first_rows)
            first_rows.append(i)
    return first_rows


cdef inline uint64_t hash_of(const unsigned char* label, Py_ssize_t size) noexcept nogil:
    """Its high bits are the good ones."""
    cdef uint64_t total = 0
    cdef uint64_t word = 0
    cdef Py_ssize_t k
    for k in range(size // 8):
        memcpy(&word, label + 8 * k, 8)
        total = (total ^ (total >> 32) ^ word ^ (word >> 32)) * GOLDEN
    for k in range(size - size % 8, size):
        total = (total ^ (total >> 32) ^ label[k]) * GOLDEN
    return total


cdef inline bint differ(const unsigned char* a, const unsigned char* b,
                        Py_ssize_t size) noexcept nogil:
    if size == 8:  # the usual size, which compilers compare without a call
        return memcmp(a, b, 8) != 0
    return memcmp(a, b, size) != 0
