"""Telling whether objects have changed, at a few nanoseconds for each of their attributes."""

cimport cython
from cpython.dict cimport PyDict_Next
from cpython.ref cimport PyObject
from libc.string cimport memcmp

import numpy as np


@cython.final
cdef class Snapshot:
    """Of lists, dicts, the attributes of other objects, and the entries of NumPy arrays.

    It does not look inside what they hold: an item counts as changed if it is another object.
    """

    cdef list containers, arrays
    cdef list items  # holding them keeps their addresses taken
    cdef size_t[::1] addresses  # of the items, with a 0 after each container's
    cdef size_t[::1] starts, sizes  # of the arrays' memory
    cdef bytes contents

    def __init__(self, list containers, list arrays):
        cdef size_t start, size
        self.containers = containers
        self.arrays = [each for each in arrays if each.size]
        self.items = []
        addresses = []
        for container in containers:
            items = items_of(container)
            self.items += items
            addresses += map(id, items)
            addresses.append(0)
        spans = [span_of(each) for each in self.arrays]
        self.addresses = sizes_from(addresses)
        self.starts = sizes_from([start for start, _ in spans])
        self.sizes = sizes_from([size for _, size in spans])
        self.contents = b"".join([(<char*>start)[:size] for start, size in spans])

    def is_current(self):
        cdef size_t* expected = &self.addresses[0]
        cdef const char* content = self.contents
        cdef Py_ssize_t i
        for container in self.containers:
            if type(container) is list:
                expected = after_list(container, expected)
            else:
                expected = after_dict(as_dict(container), expected)
            if expected == NULL:
                return False
        for i in range(len(self.arrays)):
            if memcmp(<void*>self.starts[i], content, self.sizes[i]):
                return False
            content += self.sizes[i]
        return True


cdef sizes_from(list numbers):
    """It is never empty."""
    return np.array([*numbers, 0], np.uintp)


cdef inline dict as_dict(container):
    return container if type(container) is dict else container.__dict__


cdef list items_of(container):
    if type(container) is list:
        return list(container)
    return [item for pair in as_dict(container).items() for item in pair]


cdef tuple span_of(values):
    """The first address and the number of bytes that hold all the entries of an array."""
    start = values.__array_interface__["data"][0]
    size = values.itemsize
    for length, stride in zip(values.shape, values.strides):
        start += min(stride, 0) * (length - 1)
        size += abs(stride) * (length - 1)
    return start, size


cdef size_t* after_list(list items, size_t* expected) except? NULL:
    """The next container's addresses, or NULL if this one has changed."""
    for item in items:
        if <size_t><PyObject*>item != expected[0]:
            return NULL
        expected += 1
    return NULL if expected[0] else expected + 1


cdef size_t* after_dict(dict items, size_t* expected) noexcept:
    """Likewise."""
    cdef Py_ssize_t position = 0
    cdef PyObject* key
    cdef PyObject* value
    while PyDict_Next(items, &position, &key, &value):
        if <size_t>key != expected[0] or <size_t>value != expected[1]:
            return NULL
        expected += 2
    return NULL if expected[0] else expected + 1
