"""Merging the variables of repeated rows, which are common in one-hot and count data.

Variables of one range with the same row of K and the same p always have the same gradient. One
variable with the sum of their bounds stands for them all, and any split of its value within their
bounds has the same objective and gap.
"""

import numpy as np

from svmfast._dual._copies import fill_in_turn, first_in_range
from svmfast._dual._problems import Problems, Solution, Variant
from svmfast._kernel._operator import FormulaOperator, KernelOperator
from svmfast._types import Floats, Indices

# Work goes with the square of the size, so this share of duplicates is a fifth of it.
_LEAST_SHARE = 0.1


def merger_for(K: KernelOperator, problems: Problems) -> "Merger | None":
    """None if too few rows are known to repeat."""
    if not isinstance(K, FormulaOperator):
        return None
    first_copy = K.A.first_copies(K.context.n_threads)
    if np.mean(first_copy != np.arange(len(first_copy))) < _LEAST_SHARE:
        return None
    return Merger(problems, first_copy)


class Merger:
    """`merged` has a variable for each set of equivalent ones."""

    def __init__(self, problems: Problems, first_copy: Indices) -> None:
        # A variable joins the first one with its row and range, if their p always agrees.
        leader = first_in_range(first_copy[problems.rows], problems.starts, len(first_copy))
        every = np.arange(len(leader))
        for variant in problems.variants:
            leader = np.where(variant.p[leader] == variant.p, leader, every)
        is_leader = leader == every
        self._leaders = np.flatnonzero(is_leader)
        self._merged_into = np.cumsum(is_leader, dtype=np.intp)[leader] - 1
        self._problems = problems
        self.merged = problems._replace(
            rows=problems.rows[self._leaders],
            starts=np.searchsorted(self._leaders, problems.starts).astype(np.int64),
            variants=[self._merged_variant(variant) for variant in problems.variants],
        )

    def _merged_variant(self, variant: Variant) -> Variant:
        held_out = variant.held_out
        if held_out is not None:
            variables = self._merged_into[held_out.variables].astype(np.int32)
            held_out = held_out._replace(variables=variables)
        lower, upper = self.merge([variant.lower, variant.upper])
        p = variant.p[self._leaders]
        return variant._replace(p=p, lower=lower, upper=upper, held_out=held_out)

    def merge(self, table: Floats | list[Floats]) -> Floats:
        """Each row's sums over the variables that are merged."""
        return np.array([np.bincount(self._merged_into, row) for row in table])

    def split(self, solutions: list[Solution]) -> list[Solution]:
        """The merged problems' solutions, for the original variables."""
        pairs = zip(self._problems.variants, self.merged.variants, strict=True)
        solved = [pair for pair in pairs if pair[0].held_out is None]
        result = []
        for solution, (variant, merged) in zip(solutions, solved, strict=True):
            coef = np.empty(self._problems.packed_shape)
            for row, merged_row in zip(coef, solution.coef, strict=True):
                row[:] = self._split_row(merged_row, variant, merged)
            result.append(solution._replace(coef=coef))
        return result

    def _split_row(self, merged_coef: Floats, variant: Variant, merged: Variant) -> Floats:
        """Fill each variable's members to their bounds in turn, so that one at most is free."""
        sizes = np.abs(merged_coef)
        signs = np.sign(merged_coef)[self._merged_into]
        # In a mirrored range b is negative, and its size is bounded by `upper`.
        is_within_lower = (merged_coef < 0) & (merged.lower < 0)
        bounds = np.where(is_within_lower[self._merged_into], -variant.lower, variant.upper)
        shares = np.where(signs == 0, 0, bounds)
        is_free = (sizes > 0) & (sizes < np.where(is_within_lower, -merged.lower, merged.upper))
        members = np.flatnonzero(is_free[self._merged_into])
        shares[members] = fill_in_turn(sizes, self._merged_into[members], bounds[members])
        coef: Floats = shares * signs
        return coef
