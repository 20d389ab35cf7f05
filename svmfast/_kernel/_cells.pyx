"""Sorting points into the cells of a k-d tree. Near numbers are near in space.

A node is cut at its mean, in the feature that varies most. Any cells would give right answers.
"""

from libc.stdint cimport int32_t

from svmfast._parallel._team cimport parallel_for

import numpy as np

from svmfast._parallel._pieces import NUMBERS, pieces, spaced
from svmfast._parallel._threads import threads_for_pass


cdef enum:
    MAX_DEPTH = 12  # the counts of so many cells stay in the L1 cache
    POINTS_PER_CELL = 8  # that the borders are drawn from
    ABREAST = 8  # points that go down the tree together, which hides each one's latency


cdef struct Tree:  # the root is node 1, and the children of node i are 2i and 2i + 1
    int depth
    int32_t* features
    double* middles
    const double* points
    Py_ssize_t n_features
    int32_t* cells


cdef void grow(Tree* tree, Py_ssize_t node, const double** points, Py_ssize_t n) noexcept nogil:
    """Cut a node and those below it, sorting its points on the way."""
    cdef Py_ssize_t i, k
    cdef Py_ssize_t n_below = 0
    cdef double mean, spread
    cdef double widest = -1
    cdef const double* point
    if node >> tree.depth or n == 0:
        return
    for k in range(tree.n_features):
        mean = 0
        spread = 0
        for i in range(n):
            mean += points[i][k]
        mean /= n
        for i in range(n):
            spread += (points[i][k] - mean) * (points[i][k] - mean)
        if spread > widest:
            widest = spread
            tree.features[node] = <int32_t>k
            tree.middles[node] = mean
    for i in range(n):
        point = points[i]
        points[i] = points[n_below]
        points[n_below] = point
        n_below += not point[tree.features[node]] > tree.middles[node]
    grow(tree, 2 * node, points, n_below)
    grow(tree, 2 * node + 1, points + n_below, n - n_below)


cdef void descend(void* context, Py_ssize_t first, Py_ssize_t end, int _) noexcept nogil:
    cdef Tree tree = (<Tree*>context)[0]
    cdef Py_ssize_t i, stop
    cdef int32_t node
    cdef double value
    while first < end:
        stop = min(first + ABREAST, end)
        for i in range(first, stop):
            tree.cells[i] = 1
        for _level in range(tree.depth):
            for i in range(first, stop):
                node = tree.cells[i]
                value = tree.points[i * tree.n_features + tree.features[node]]
                tree.cells[i] = 2 * node + (value > tree.middles[node])
        for i in range(first, stop):
            tree.cells[i] -= 1 << tree.depth
        first = stop


def cells_of(const double[:, ::1] points, Py_ssize_t cell_size, int n_threads):
    """Each point's cell, and the number of cells. They hold at most about `cell_size` points."""
    cdef Py_ssize_t i, count
    cdef Py_ssize_t n = points.shape[0]
    cdef int depth = min(int(n // cell_size).bit_length(), MAX_DEPTH)
    cells = np.zeros(n, np.int32)
    if depth == 0 or points.shape[1] == 0:
        return cells, 1
    cdef int32_t[::1] out = cells
    cdef int32_t[::1] features = np.zeros(1 << depth, np.int32)
    cdef double[::1] middles = np.zeros(1 << depth)
    cdef Tree tree = Tree(depth, &features[0], &middles[0], NULL, points.shape[1], NULL)

    cdef const double[:, ::1] some = spaced(np.asarray(points), POINTS_PER_CELL << depth).copy()
    cdef size_t[::1] addresses = np.empty(some.shape[0], np.uintp)
    for i in range(some.shape[0]):
        addresses[i] = <size_t>&some[i, 0]
    with nogil:
        grow(&tree, 1, <const double**>&addresses[0], some.shape[0])

    for part in pieces(n, NUMBERS / depth):
        i = part.start
        count = part.stop - i
        tree.points = &points[i, 0]
        tree.cells = &out[i]
        n_threads = threads_for_pass(count * depth, n_threads)
        with nogil:
            parallel_for(descend, &tree, count, n_threads)
    return cells, 1 << depth
