"""The duality gap of any weights and any duals, whichever method found them.

With b = cost * dual, the *pull* of the rows is X'b. Under the l2 penalty,

    primal - dual objective = the rows' slack + |w - pull|^2 / 2.

No term is negative, so nothing cancels. Under the l1 penalty, b is first scaled down until no
entry of the pull exceeds 1. A free intercept adds the constraint sum(b) = 0, which is met by
scaling down the heavier sign. docs/theory.md derives all three.

Duals that are not feasible prove nothing, and their gap is infinite.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from svmfast._linear._vectors import dot, nonnegative, sizes
from svmfast._types import Floats

# What rounding may leave of a sum that is exactly 0, as a share of the size of its terms.
ROUNDING = 1e-11


class Sums(NamedTuple):
    """What a pass adds up over the rows, for each output. Sums of parts of the rows add."""

    loss: Floats
    slack: Floats
    squares: Floats  # cost * dual^2 / 4
    pull: Floats


class DualTotals(NamedTuple):
    """Like `Sums`, but of the duals alone."""

    positive: Floats  # cost * |dual|, over the duals of this sign
    negative: Floats
    n_infeasible: Floats  # duals that are outside their bounds, or NaN


class Verdict(NamedTuple):
    """What the certificate found, for each output."""

    gap: Floats  # relative
    objective: Floats
    mass: Floats  # the sum of cost * |dual|
    bias_pull: Floats  # how fast the loss would fall with the last weight


class FreeIntercept(NamedTuple):
    """The entries of w that the penalty leaves out."""

    columns: Sequence[int]
    bias: float
    squared: bool

    def penalised(self, w: Floats) -> Floats:
        """A copy without those entries."""
        w = w.copy()
        w[:, self.columns] = 0
        return w

    def estimate(self, w: Floats, sums: Sums, l1: bool) -> tuple[Floats, Floats]:
        """The objective, and about the gap that balancing the duals would leave. It takes no pass,
        and only says when to ask for a certificate."""
        objective, gap = objective_and_gap(self.penalised(w), sums, l1)
        imbalance = np.abs(sums.pull[:, self.columns]).sum(axis=1)
        if l1:
            gap = gap + imbalance * (objective - sums.loss + imbalance / 2)
        elif not self.squared:  # duals at their bounds leave them, at a cost of first order
            gap = gap + imbalance / self.bias * sums.loss / np.maximum(4 * sums.squares, 1e-300)
        return objective, gap


def objective_and_gap(w: Floats, sums: Sums, l1: bool = False) -> tuple[Floats, Floats]:
    """The primal objective, and how far the dual objective lies below it. Where a term is negative
    beyond rounding, the gap is NaN."""
    if not l1:
        objective = sums.loss + 0.5 * dot(w, w)
        slack = nonnegative(sums.slack, objective, ROUNDING)
        return objective, slack + 0.5 * dot(w, sums.pull, apart=True)
    penalty, largest = sizes(w, sums.pull)
    objective = sums.loss + penalty
    scale = 1 / largest
    slack = scale * sums.slack + (1 - scale) * (sums.loss - scale * sums.squares)
    return objective, nonnegative(slack + penalty - scale * dot(w, sums.pull), objective, ROUNDING)


def relative(primal: Floats, gap: Floats) -> list[float]:
    """gap / primal. It is infinite if the gap is negative or NaN, and after an overflow."""
    pairs = zip(primal.tolist(), gap.tolist(), strict=True)
    return [
        0.0 if g == p == 0 else g / p if 0 < p < math.inf and g >= 0 else math.inf for p, g in pairs
    ]


def balancing_scales(totals: DualTotals) -> Floats:
    """Each output's factors for its positive and its negative duals, which make their sum 0."""
    sides = np.column_stack([totals.positive, totals.negative])
    lighter = sides.min(axis=1, keepdims=True)
    scales: Floats = np.divide(lighter, sides, np.ones(sides.shape), where=sides > lighter)
    return scales


def verdict_of(
    w: Floats,
    add_up: Callable[[Floats | None], tuple[Sums, DualTotals]],
    l1: bool = False,
    free: FreeIntercept | None = None,
    bias: float = 1.0,
) -> Verdict:
    """The certificate of w. `add_up` makes a pass over all rows, with the duals as they are, or
    times the `balancing_scales` that it is given."""
    sums, totals = add_up(None)
    mass = totals.positive + totals.negative
    bias_pull = bias * (totals.positive - totals.negative)
    feasible = totals.n_infeasible == 0
    if free is not None:
        sums, totals = add_up(balancing_scales(totals))
        feasible &= np.abs(totals.positive - totals.negative) <= ROUNDING * mass
        sums = sums._replace(pull=free.penalised(sums.pull))
        w = free.penalised(w)
    objective, gap = objective_and_gap(w, sums, l1)
    return Verdict(np.where(feasible, relative(objective, gap), np.inf), objective, mass, bias_pull)
