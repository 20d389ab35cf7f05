"""The numbering of class pairs: (0, 1), (0, 2) ... (1, 2) ..."""


cdef inline Py_ssize_t pair_index(Py_ssize_t i, Py_ssize_t j, Py_ssize_t n_classes) noexcept nogil:
    """The place of the pair of classes i < j."""
    return i * (2 * n_classes - i - 1) // 2 + j - i - 1


cdef inline Py_ssize_t packed_pair(Py_ssize_t own_class, Py_ssize_t row,
                                   Py_ssize_t n_classes) noexcept nogil:
    """The pair of a vector's coefficient in `row`. Its rows are the other classes, in order."""
    if row < own_class:
        return pair_index(row, own_class, n_classes)
    return pair_index(own_class, row + 1, n_classes)
