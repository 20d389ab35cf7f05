"""From the dual solution back to the primal: w = sum(alpha y x), and b from the margin set."""

import math

import numpy as np
import scipy.sparse as sp

from svmfast._common._samples import Samples
from svmfast._common._types import Floats, Table
from svmfast._solvers._problem import Problem

# The linear kernel loses offset^2 / spread^2 units of roundoff. Below this ratio it is left
# as it is, and takes the same steps as its precomputed matrix.
_MAX_OFFSET_RATIO = 1e4


def margin_levels(
    problem: Problem, coef: Floats, scores: Floats, extremes: list[tuple[float, float]]
) -> list[float]:
    """For each group, the score that its free variables share. With one group, that is b.

    With no free variable, KKT leaves an interval: take its midpoint, or its one finite end.
    """
    levels = []
    for group, ends in zip(problem.groups, extremes, strict=True):
        support = np.flatnonzero(coef[group]) + group.start
        values = coef[support]
        free = support[(values > problem.low[support]) & (values < problem.high[support])]
        if len(free):
            total = scores[free].sum()
            if problem.epsilon:
                total -= problem.epsilon * np.sign(coef[free]).sum()
            levels.append(float(total / len(free)))
        else:
            finite = [end for end in ends if math.isfinite(end)]
            levels.append(sum(finite) / max(len(finite), 1))
    return levels


def far_centre(samples: Samples, n_threads: int) -> Floats | None:
    """The samples' centre, if it is so far out that a linear kernel would lose their spread."""
    centre = samples.centre()
    with np.errstate(all="ignore"):
        offset = np.square(centre).sum()
        norms = samples.squared_norms(n_threads)
        if not 0 < norms.mean() < 2 * offset < math.inf:  # a cheap test that most data fails
            return None
    spread = samples.minus(centre).squared_norms(n_threads).mean()
    return centre if offset > _MAX_OFFSET_RATIO * spread else None


def weight_vectors(coef: Table, vectors: Samples, balanced: bool) -> Table:
    """w = coef @ vectors for each row of the CSR `coef`, as CSR of `vectors.width` columns.

    A `balanced` row sums to 0, so any origin gives the same w. Taking it within the data keeps
    the rounding of that sum from being multiplied by a large offset.
    """
    centre = far_centre(vectors, 1) if balanced and len(vectors) else None
    if centre is not None:
        vectors = vectors.minus(centre)
    weights = sp.csr_array(coef @ vectors.table())
    weights.sort_indices()
    return weights
