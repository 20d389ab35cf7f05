"""The duality gap of any weights and any duals, whichever method found them.

With b = cost * dual, the *pull* of the rows is X'b. Under the l2 penalty,

    primal - dual objective = the rows' slack + |w - pull|^2 / 2.

No term is negative, so nothing cancels. Under the l1 penalty, b is first scaled down until no
entry of the pull exceeds 1. docs/theory.md derives both.
"""

from typing import NamedTuple

import numpy as np

from svmfast._common._types import Floats

_TINY = float(np.finfo(float).tiny)


class Sums(NamedTuple):
    """What a pass adds up over the rows, for each output. Sums of parts of the rows add."""

    loss: Floats
    slack: Floats
    squares: Floats  # cost * dual^2 / 4
    pull: Floats


def dot(left: Floats, right: Floats) -> Floats:
    """Row by row, and without BLAS, whose rounding depends on its threads."""
    products: Floats = np.einsum("ij,ij->i", left, right)
    return products


def objective_and_gap(w: Floats, sums: Sums, l1: bool = False) -> tuple[Floats, Floats]:
    """The primal objective, and how far the dual objective lies below it."""
    if not l1:
        gradient = w - sums.pull
        return sums.loss + dot(w, w) / 2, sums.slack + dot(gradient, gradient) / 2
    penalty, scale = np.abs(w).sum(axis=1), 1 / np.abs(sums.pull).max(axis=1, initial=1)
    slack = scale * sums.slack + (1 - scale) * (sums.loss - scale * sums.squares)
    return sums.loss + penalty, slack + penalty - scale * dot(w, sums.pull)


def relative(primal: Floats, gap: Floats) -> Floats:
    """gap / primal. It is 0 where w = 0 costs nothing, and never negative through rounding."""
    ratio: Floats = np.maximum(gap, 0) / np.maximum(primal, _TINY)
    return ratio
