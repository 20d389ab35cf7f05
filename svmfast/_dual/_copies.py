"""Merging the variables of repeated rows, which are common in one-hot and count data.

Variables of one side with the same row of K and linear term always have the same score. One
variable with the sum of their bounds stands for them all, and any split of its value within
their bounds has the same objective and gap.
"""

import numpy as np

from svmfast._data import _rows
from svmfast._data._samples import Samples
from svmfast._dual._problems import Folds, Problems
from svmfast._parallel._threads import threads_for_pass
from svmfast._types import Floats, Indices

# Work goes with the square of the size, so this share of copies is a fifth of it.
_LEAST_SHARE = 0.1


def find_copies(samples: Samples, n_threads: int) -> Indices | None:
    """Each row's first copy, or None if too few rows repeat."""
    first = _rows.first_copies(samples, threads_for_pass(len(samples.values), n_threads))
    return first if (first != np.arange(len(first))).mean() >= _LEAST_SHARE else None


class Merger:
    """`merged` has a variable for each set of equivalent ones."""

    def __init__(self, problems: Problems, first_copy: Indices) -> None:
        # A variable joins the first one with its row and side, if their linear terms agree.
        sides = np.repeat(np.arange(problems.n_sides), np.diff(problems.starts))
        key = first_copy[problems.rows].astype(np.int64) * problems.n_sides + sides
        _, first, which = np.unique(key, return_index=True, return_inverse=True)
        leader = first[which]
        every = np.arange(len(key))
        leader = np.where(problems.linear[leader] == problems.linear, leader, every)
        leads = np.flatnonzero(leader == every)
        self._problems = problems
        self._owner = np.searchsorted(leads, leader)
        low, high = self.gather([problems.low, problems.high])
        self.merged = problems._replace(
            rows=problems.rows[leads],
            linear=problems.linear[leads],
            low=low,
            high=high,
            starts=np.searchsorted(leads, problems.starts).astype(np.int64),
            folds=problems.folds and Folds(*map(self.gather, problems.folds)),
        )

    def gather(self, table: Floats | list[Floats]) -> Floats:
        return np.array([np.bincount(self._owner, row) for row in table])

    def share_out(self, coef: Floats) -> Floats:
        """Fill each variable's members to their bounds in turn, so that one at most is free.

        A variable that can take both signs has bounds of equal size.
        """
        result = np.empty((len(coef), len(self._owner)))
        high = self._problems.high
        for merged, shares in zip(coef, result, strict=True):
            sizes = np.abs(merged)
            shares[:] = np.where(sizes[self._owner] == 0, 0, high)
            members = np.flatnonzero(((sizes > 0) & (sizes < self.merged.high))[self._owner])
            owners = self._owner[members].tolist()
            parts = high[members].tolist()
            rest = dict(zip(owners, sizes[owners].tolist(), strict=True))
            for place, owner in enumerate(owners):
                parts[place] = min(parts[place], rest[owner])
                rest[owner] -= parts[place]
            shares[members] = parts
            shares *= np.sign(merged)[self._owner]
        return result
