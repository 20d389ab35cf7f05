"""Merging the variables of repeated rows, which are common in one-hot and count data.

Variables with the same row of K, linear term and direction always have the same score. One
variable with the sum of their bounds stands for them all, and any split of its value within
their bounds has the same objective and gap.
"""

import numpy as np

from svmfast._common import _rows
from svmfast._common._samples import Samples
from svmfast._common._threads import threads_for_pass
from svmfast._common._types import Floats, Indices
from svmfast._solvers._problem import Problem

# Work goes with the square of the size, so this share of copies is a fifth of it.
_LEAST_SHARE = 0.1


def find_copies(samples: Samples, n_threads: int) -> Indices | None:
    """Each row's first copy, or None if too few rows repeat."""
    first = _rows.first_copies(samples, threads_for_pass(len(samples.values), n_threads))
    return first if (first != np.arange(len(first))).mean() >= _LEAST_SHARE else None


class Merger:
    """`merged` is the problem with a variable for each set of equivalent ones."""

    def __init__(self, problem: Problem, first_copy: Indices) -> None:
        n = len(problem.rows)
        # A variable joins the first one with its row and kind, if their linear terms agree.
        kind = 2 * (np.arange(n) >= problem.split) + (problem.high > 0)
        key = first_copy[problem.rows].astype(np.int64) * 4 + kind
        _, first, which = np.unique(key, return_index=True, return_inverse=True)
        leader = first[which]
        leader = np.where(problem.linear[leader] == problem.linear, leader, np.arange(n))
        leads = leader == np.arange(n)
        self._problem, self.owner = problem, (np.cumsum(leads) - 1)[leader]
        self.merged = problem._replace(
            rows=problem.rows[leads],
            linear=problem.linear[leads],
            low=self.gather(problem.low),
            high=self.gather(problem.high),
            split=int(leads[: problem.split].sum()),
        )

    def gather(self, values: Floats) -> Floats:
        return np.bincount(self.owner, values).astype(np.float64, copy=False)

    def share_out(self, coef: Floats) -> Floats:
        """Fill each variable's members to their bounds in turn, so that one at most is free."""
        problem, merged = self._problem, self.merged
        value = coef[self.owner]
        bound = np.where(value > 0, problem.high, problem.low)
        is_free = (coef != 0) & (coef > merged.low) & (coef < merged.high)
        result = np.where(value == 0, 0, bound)
        members, rest = np.flatnonzero(is_free[self.owner]), coef.tolist()
        for member, owner, limit in zip(
            members.tolist(), self.owner[members].tolist(), bound[members].tolist(), strict=True
        ):
            result[member] = part = limit if abs(limit) < abs(rest[owner]) else rest[owner]
            rest[owner] -= part
        return result
