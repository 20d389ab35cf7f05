"""Cutting problems into tasks, and choosing for each whether to store its K.

Pairs of small classes are too small to compute or share out one by one. So classes form *groups*
(not those of _smo.pyx): a run of small ones, or one large one. A task is all the pairs between two
groups. The plan follows from sizes alone, not from threads or `cache_size`.
"""

from typing import NamedTuple

import numpy as np

from svmfast._dual._problems import Problems
from svmfast._types import Floats, Indices

# A solve that computes entries as it goes spends at least about this many float64 rows of K: on
# its blocks, on packing the samples each round, and on its certificate. K is stored if that costs
# no more.
_ROWS_COMPUTED = 256
# Rows of a stored pair, which then takes 16 MB at most. A pair of a precomputed K gets 8 MB, lest
# it be a second copy. A stored pair starts as one working set, and these stay under the largest.
_MAX_STORED = 1440
_MAX_STORED_PRECOMPUTED = 1024
# Rows of a group: enough to fill the tiles, and few enough that a block stays in the L2 cache.
# Within that, there are enough groups for their tasks to keep several threads busy.
_LEAST_GROUP_ROWS = 64
_MAX_GROUP_ROWS = 256
_WANTED_GROUPS = 8
_PROBLEM_WORK = 1000  # the fixed cost of a problem, in entries of K


class Plan(NamedTuple):
    """An entry for each task. Those that compute their K come first, and the larger first."""

    tasks: Indices  # int32 rows: two runs of ranges, each as its first and its end
    n_computed: int  # the tasks whose K is not stored
    n_problems: Indices
    size: Indices  # the variables of its largest problem
    work: Floats  # in entries of K
    n_covered: int  # the rows of the largest group in a stored task
    shared: Indices  # the ranges whose own block serves several stored tasks, smallest first


def plan_for(problems: Problems, is_precomputed: bool) -> Plan:
    if problems.n_problems == 1:
        return _one_task(problems.n_ranges, len(problems.rows))
    if not problems.is_paired:
        return _task_for_each_run(problems.starts, 1)
    if problems.n_sets > 1:
        return _task_for_each_run(problems.starts, problems.n_ranges)
    return _tasks_of_groups(problems.starts, is_precomputed)


def is_stored_alone(size: int | Indices) -> bool | Indices:
    """K is symmetric, so storing it takes half as many rows as it has."""
    return size <= 2 * _ROWS_COMPUTED


def _one_task(n_ranges: int, size: int) -> Plan:
    is_stored = bool(is_stored_alone(size))
    return Plan(
        tasks=np.array([[0, n_ranges, 0, n_ranges]], np.int32),
        n_computed=0 if is_stored else 1,
        n_problems=np.array([1]),
        size=np.array([size]),
        work=np.array([size**2.0]),
        n_covered=size if is_stored else 0,
        shared=np.empty(0, np.intp),
    )


def _task_for_each_run(starts: Indices, n_ranges: int) -> Plan:
    """The runs are lone ranges, or sets of `n_ranges` with all their pairs."""
    sizes = np.diff(starts[::n_ranges])
    order = np.argsort(-sizes, kind="stable")
    sizes = sizes[order]
    stored_sizes = sizes[is_stored_alone(sizes)]
    return Plan(
        tasks=(n_ranges * (order[:, None] + [0, 1, 0, 1])).astype(np.int32),
        n_computed=len(sizes) - len(stored_sizes),
        n_problems=np.full(len(sizes), max(n_ranges * (n_ranges - 1) // 2, 1)),
        size=sizes,
        work=sizes**2.0 + _PROBLEM_WORK,
        n_covered=int(stored_sizes.max(initial=0)),
        shared=np.empty(0, np.intp),
    )


def _tasks_of_groups(starts: Indices, is_precomputed: bool) -> Plan:
    sizes = starts[1:] - starts[:-1]
    room = min(max(int(starts[-1]) // _WANTED_GROUPS, _LEAST_GROUP_ROWS), _MAX_GROUP_ROWS)
    edges = _group_edges(sizes.tolist(), room)
    n_classes = edges[1:] - edges[:-1]
    groups = np.arange(len(n_classes))
    # A group is paired with each later one, and with itself if it has several classes.
    i, j = np.nonzero((groups + (n_classes == 1))[:, None] <= groups)

    largest = np.maximum.reduceat(sizes, edges[:-1])
    a = largest[i]
    b = largest[j]
    if is_precomputed:  # its entries lie scattered in memory, so each is best read only once
        is_stored = a + b <= _MAX_STORED_PRECOMPUTED
    else:  # a class's own block is a triangle, shared among all its pairs
        n_entries = a * b + (a * a + b * b) / (2 * (len(sizes) - 1))
        is_stored = (n_entries <= _ROWS_COMPUTED * (a + b)) & (a + b <= _MAX_STORED)

    n_within = n_classes[i] * (n_classes[i] - 1) // 2
    n_problems = np.where(i == j, n_within, n_classes[i] * n_classes[j])
    work = n_problems * ((a + b) ** 2.0 + _PROBLEM_WORK)
    order = np.lexsort((-work, is_stored))

    is_covered = np.zeros(len(groups), bool)
    is_covered[i[is_stored]] = True
    is_covered[j[is_stored]] = True
    group_rows = starts[edges[1:]] - starts[edges[:-1]]
    shared = np.flatnonzero(np.repeat(is_covered & (len(groups) > 1), n_classes))
    return Plan(
        tasks=np.array([edges[i], edges[i + 1], edges[j], edges[j + 1]], np.int32).T[order],
        n_computed=int(np.count_nonzero(~is_stored)),
        n_problems=n_problems[order],
        size=(a + b)[order],
        work=work[order],
        n_covered=int(group_rows[is_covered].max(initial=0)),
        shared=shared[np.argsort(sizes[shared], kind="stable")],
    )


def _group_edges(sizes: list[int], room: int) -> Indices:
    """The class at which each group begins, and where the last one ends."""
    edges = [0]
    filled = sizes[0]
    for number, size in enumerate(sizes[1:], 1):
        if filled + size > room:
            edges.append(number)
            filled = 0
        filled += size
    return np.array([*edges, len(sizes)])
