"""Cutting a fit's problems into tasks, and choosing for each whether to hold its K.

A *shelf* is a run of small sides, or one large side. A task is all the pairs between two shelves.
The plan follows from the sides' sizes alone, so no result depends on threads or on `cache_size`.
"""

from typing import NamedTuple

import numpy as np

from svmfast._types import Floats, Indices

# A solve that computes entries as it goes spends at least about this many float64 rows of K: on
# its blocks, on packing the samples each round, and on its certificate. K is held if that costs
# no more.
_LAZY_ROWS = 256
# Rows of a held pair, which then takes 16 MB at most. A pair of a given K gets 8 MB, lest it be a
# second copy. A held pair starts as one working set, so these may not exceed the solver's largest.
_MAX_HELD = 1440
_MAX_HELD_GIVEN = 1024
# Rows of a shelf: enough to fill the tiles, and few enough that a block stays in the L2 cache.
# Within that, there are enough shelves for their tasks to keep several threads busy.
_SHELF_ROWS = (64, 256)
_WANTED_SHELVES = 8
_PROBLEM_WORK = 1000  # the fixed cost of a problem, in entries of K


class Plan(NamedTuple):
    """An entry for each task, from the largest problems down."""

    tasks: Indices  # int32 rows: two ranges of sides, each as first and end, then 1 if held
    n_problems: Indices
    size: Indices  # the variables of its largest problem
    work: Floats  # in entries of K
    n_covered: int  # the rows of the largest shelf in a held task
    shared: Indices  # the sides whose own block serves several held tasks, smallest first


def plan_for(starts: Indices, given: bool = False) -> Plan:
    """The entries of a `given` K lie scattered in memory, so each is best read only once."""
    n_sides = len(starts) - 1
    n_rows = int(starts[-1])
    if n_sides <= 2:
        held = n_rows <= 2 * _LAZY_ROWS
        task = np.array([[0, n_sides, 0, n_sides, held]], np.int32)
        one = np.ones(1, np.intp)
        return Plan(task, one, one * n_rows, np.array([n_rows**2.0]), held * n_rows, one[:0])

    sizes, (least, most) = starts[1:] - starts[:-1], _SHELF_ROWS
    edges = _shelves(sizes.tolist(), min(max(n_rows // _WANTED_SHELVES, least), most))
    counts = edges[1:] - edges[:-1]
    rows = starts[edges[1:]] - starts[edges[:-1]]
    largest = np.maximum.reduceat(sizes, edges[:-1])
    i, j = np.nonzero(
        np.arange(len(counts))[:, None] + (counts[:, None] == 1) <= range(len(counts))
    )
    a = largest[i]
    b = largest[j]
    # A side's own block is a triangle, shared among all its pairs.
    entries = a * b + (a * a + b * b) / (2 * (n_sides - 1))
    pays = a + b <= _MAX_HELD_GIVEN if given else entries <= _LAZY_ROWS * (a + b)
    holds = pays & (a + b <= _MAX_HELD)
    n_problems = np.where(i == j, counts[i] * (counts[i] - 1) // 2, counts[i] * counts[j])
    work = n_problems * ((a + b) ** 2.0 + _PROBLEM_WORK)
    tasks = np.array([edges[i], edges[i + 1], edges[j], edges[j + 1], holds], np.int32).T
    order = np.lexsort((-work, holds))

    used = np.zeros(len(counts), bool)
    used[i[holds]] = used[j[holds]] = True
    shared = np.flatnonzero(np.repeat(used & (len(counts) > 1), counts))
    shared = shared[np.argsort(sizes[shared], kind="stable")]
    n_covered = int(rows[used].max(initial=0))
    return Plan(tasks[order], n_problems[order], (a + b)[order], work[order], n_covered, shared)


def _shelves(sizes: list[int], room: int) -> Indices:
    """Where each shelf begins, and the last one ends."""
    edges = [0]
    filled = sizes[0]
    for side, size in enumerate(sizes[1:], 1):
        if filled + size > room:
            edges.append(side)
            filled = 0
        filled += size
    return np.array([*edges, len(sizes)])
