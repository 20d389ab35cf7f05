"""The duality gap of any weights and any duals, whichever method found them.

With b = cost * dual, the *pull* of the rows is X'b. Under the l2 penalty,

    primal - dual objective = the rows' slack + |w - pull|^2 / 2.

No term is negative, so nothing cancels. Under the l1 penalty, b is first scaled down until no
entry of the pull exceeds 1. docs/theory.md derives both.
"""

import math
from typing import NamedTuple

from svmfast._common._types import Floats
from svmfast._solvers.linear._vectors import dot, sizes


class Sums(NamedTuple):
    """What a pass adds up over the rows, for each output. Sums of parts of the rows add."""

    loss: Floats
    slack: Floats
    squares: Floats  # cost * dual^2 / 4
    pull: Floats


def objective_and_gap(w: Floats, sums: Sums, l1: bool = False) -> tuple[Floats, Floats]:
    """The primal objective, and how far the dual objective lies below it."""
    if not l1:
        return sums.loss + 0.5 * dot(w, w), sums.slack + 0.5 * dot(w, sums.pull, apart=True)
    penalty, largest = sizes(w, sums.pull)
    scale = 1 / largest
    slack = scale * sums.slack + (1 - scale) * (sums.loss - scale * sums.squares)
    return sums.loss + penalty, slack + penalty - scale * dot(w, sums.pull)


def relative(primal: Floats, gap: Floats) -> list[float]:
    """gap / primal. It is 0 where w = 0 costs nothing, and infinite after an overflow."""
    pairs = zip(primal.tolist(), gap.tolist(), strict=True)
    return [0.0 if g <= 0 else g / p if 0 < p < math.inf and g > 0 else math.inf for p, g in pairs]
