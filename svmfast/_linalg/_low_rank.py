"""Factors F with F'F near a positive semidefinite matrix, by pivoted Cholesky.

Reference: Chen, Epperly, Tropp and Webber, "Randomly pivoted Cholesky" (arXiv 2207.06503).
"""

import math
from collections.abc import Callable

import numpy as np

from svmfast._types import Floats, Indices, Poll

# From two sets of places to the block of the matrix between them.
Block = Callable[[Indices, Indices], Floats]

# Pivots drawn at once: enough for BLAS to run at speed, few enough to be unlike each other.
_PIVOTS = 64
_ROUNDING = 8 * np.finfo(float).eps
# A diagonal this many times its rounding below 0 shows that the matrix is indefinite.
_INDEFINITE = 1e8


def exact_factor(block: Block, n: int, max_rank: int, poll: Poll) -> Floats | None:
    """F to rounding, from the largest pivots. None if it needs more rows or does not exist."""

    def choose(left: Floats, room: int) -> Indices:
        poll()
        return np.array([left.argmax()])

    factor, left = _cholesky(block, n, max_rank, 0.0, choose)
    return factor if len(factor) and not (left > 0).any() else None


def sampled_factor(block: Block, n: int, max_rank: int, enough: float) -> tuple[Floats, float]:
    """F, and the trace of what is left, which stops at `enough`.

    Pivots are drawn in proportion to the diagonal of what is left, from a fixed sequence.
    """
    random = np.random.default_rng(0)

    def choose(left: Floats, room: int) -> Indices:
        return np.unique(random.choice(n, min(_PIVOTS, room), p=left / left.sum()))

    factor, left = _cholesky(block, n, max_rank, enough, choose)
    return factor, float(left.sum())


def _cholesky(
    block: Block, n: int, max_rank: int, enough: float, choose: Callable[[Floats, int], Indices]
) -> tuple[Floats, Floats]:
    """F, and the size of the diagonal of what is left, with 0 where that is only rounding."""
    every = np.arange(n)
    parts = np.split(every, range(_PIVOTS, n, _PIVOTS))
    diagonal = np.concatenate([block(part, part).diagonal().copy() for part in parts])
    unit = _ROUNDING * np.abs(diagonal).max()
    factor = np.empty((max_rank, n))
    rank = 0
    while True:
        rounding = unit * math.sqrt(rank + 1)
        left = np.where((diagonal > rounding) | (diagonal < -_INDEFINITE * unit), diagonal, 0)
        if rank == max_rank or left.min() < 0 or left.sum() <= enough:
            return factor[:rank], np.abs(left)
        pivots = choose(left, max_rank - rank)
        rows = block(pivots, every) - factor[:rank, pivots].T @ factor[:rank]
        values, vectors = np.linalg.eigh(rows[:, pivots])
        kept = values > rounding * (len(pivots) - 0.5)
        new = (vectors[:, kept] / np.sqrt(values[kept])).T @ rows
        after = diagonal - np.einsum("ij,ij->j", new, new)
        if not len(new) or after.min() < -_INDEFINITE * unit:  # exhausted, or indefinite
            return factor[:rank], left
        factor[rank : rank + len(new)] = new
        diagonal = after
        rank = rank + len(new)
