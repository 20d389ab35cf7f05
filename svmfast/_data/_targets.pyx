"""Numbering class labels in one pass, where sorting them all would take many."""

from libc.stdint cimport uint64_t
from libc.string cimport memcmp, memcpy

import numpy as np

from svmfast._parallel._poll import let_signals_in

cdef uint64_t GOLDEN = 0x9E3779B97F4A7C15ULL  # 2^64 over the golden ratio
cdef Py_ssize_t FIRST_ROOM = 32  # for distinct labels. It grows when they fill it.


cdef enum:
    ROWS_PER_POLL = 1 << 18


def number_labels(y, Py_ssize_t most):
    """The sorted distinct labels and each row's place among them, or None if there are more than
    `most`. y is a vector of finite real numbers, or of strings."""
    if not len(y):
        return None
    numbers = np.empty(len(y), np.intp)
    cdef Py_ssize_t[::1] own = numbers
    cdef Py_ssize_t room = min(FIRST_ROOM, most)
    cdef list first_rows
    if y.dtype.kind == "O":
        first_rows = number_objects(y, own, most)
    else:
        raw = np.ascontiguousarray(y).view(np.uint8)
        first_rows = number_bytes(raw, own, room)
        while first_rows is None and room < most:
            room = min(16 * room, most)
            first_rows = number_bytes(raw, own, room)
    if first_rows is None:
        return None

    # Equal numbers can differ in their bytes, as 0 and -0 do.
    cdef list labels = y.take(first_rows).tolist()
    cdef list places = [0] * len(labels)
    cdef list class_rows = []
    last = None
    for number in sorted(range(len(labels)), key=labels.__getitem__):
        if labels[number] != last:
            last = labels[number]
            class_rows.append(first_rows[number])
        places[number] = len(class_rows) - 1
    cdef const Py_ssize_t[::1] place_of = np.array(places, np.intp)
    cdef Py_ssize_t i
    for i in range(own.shape[0]):
        own[i] = place_of[own[i]]
    classes = y.take(class_rows)
    if y.dtype == np.intp and labels == places:  # a large fit is spared the copy
        return classes, y
    return classes, numbers


# These two number the labels in the order in which they first appear. They return the rows where
# they do, or None if there are more than `room`.

cdef list number_objects(y, Py_ssize_t[::1] numbers, Py_ssize_t room):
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


cdef list number_bytes(const unsigned char[::1] raw, Py_ssize_t[::1] numbers, Py_ssize_t room):
    """By a hash table that is at most a quarter full. It holds rows, counted from 1."""
    cdef Py_ssize_t size = raw.shape[0] // numbers.shape[0]
    cdef int n_bits = int(4 * room + 1).bit_length()
    cdef Py_ssize_t[::1] table = np.zeros((<Py_ssize_t>1) << n_bits, np.intp)
    cdef const unsigned char* labels = &raw[0]
    cdef list first_rows = []
    cdef Py_ssize_t i, slot
    for i in range(numbers.shape[0]):
        if i % ROWS_PER_POLL == ROWS_PER_POLL - 1:
            let_signals_in()
        slot = hash_of(labels + i * size, size) >> (64 - n_bits)
        while table[slot] and differ(labels + (table[slot] - 1) * size, labels + i * size, size):
            slot = (slot + 1) & (table.shape[0] - 1)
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
