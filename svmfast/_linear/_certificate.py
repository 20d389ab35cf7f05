"""The duality gap of any weights and any duals, whichever method found them.

With b = cost * dual, the *dual weights* are X'b. Under the l2 penalty,

    primal - dual objective = the sum of the rows' gaps + |w - X'b|^2 / 2.

No term is negative, so nothing cancels. Under the l1 penalty, b is first scaled down until no
dual weight exceeds 1. A free intercept adds the constraint sum(b) = 0, which is met by
scaling down the heavier sign. docs/theory.md and docs/proofs.md derive all three.

Duals that are not feasible prove nothing, and their gap is infinite.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from svmfast._linear._vectors import objectives_and_gaps
from svmfast._types import Floats

# What rounding may leave of a sum that is exactly 0, as a share of the size of its terms.
ROUNDING = 1e-11


class Sums(NamedTuple):
    """What a pass adds up over the rows, for each output. Sums of parts of the rows add."""

    loss: Floats
    row_gap: Floats
    squares: Floats  # cost * dual^2 / 4
    dual_weights: Floats


class DualTotals(NamedTuple):
    """Like `Sums`, but of the duals alone."""

    positive: Floats  # cost * |dual|, over the duals of this sign
    negative: Floats
    n_infeasible: Floats  # duals that are outside their bounds, or NaN


class Certificate(NamedTuple):
    """Each array has an entry for each output."""

    gap: Floats  # relative
    objective: Floats
    dual_norm: Floats  # the sum of cost * |dual|
    dual_bias: Floats  # the constant column's dual weight: how fast the loss falls with its weight


class FreeIntercept(NamedTuple):
    """The entries of w that the penalty leaves out."""

    columns: Sequence[int]
    bias: float
    squared: bool

    def penalised(self, w: Floats) -> Floats:
        """A copy without those entries."""
        w = w.copy()
        for column in self.columns:
            w[:, column] = 0
        return w


def balancing_scales(totals: DualTotals) -> Floats:
    """Each output's factors for its positive and its negative duals, which make their sum 0."""
    scales = np.empty((len(totals.positive), 2))
    for k, sizes in enumerate(zip(totals.positive.tolist(), totals.negative.tolist(), strict=True)):
        lighter = min(sizes)
        scales[k] = [lighter / size if size > lighter else 1 for size in sizes]
    return scales


def certificate_of(
    w: Floats,
    add_up: Callable[[Floats | None], tuple[Sums, DualTotals]],
    l1: bool = False,
    free: FreeIntercept | None = None,
    bias: float = 1.0,
    totals: DualTotals | None = None,
) -> Certificate:
    """The certificate of w. `add_up` makes a pass over all rows, with the duals as they are, or
    times the `balancing_scales` that it is given. With a `free` intercept, the duals' own `totals`
    spare the first of two passes."""
    if free is None or totals is None:
        sums, totals = add_up(None)
    dual_norm = totals.positive + totals.negative
    dual_bias = bias * (totals.positive - totals.negative)
    feasible = totals.n_infeasible == 0
    if free is not None:
        sums, totals = add_up(balancing_scales(totals))
        feasible &= np.abs(totals.positive - totals.negative) <= ROUNDING * dual_norm
        sums = sums._replace(dual_weights=free.penalised(sums.dual_weights))
        w = free.penalised(w)
    objectives, gaps = objectives_and_gaps(w, sums, l1, ROUNDING)
    gaps[~feasible] = np.inf
    return Certificate(gaps, objectives, dual_norm, dual_bias)
