"""A factor F with F'F near a positive semidefinite matrix A, of which only some rows are read.

Reference: Chen, Epperly, Tropp and Webber, "Randomly pivoted Cholesky" (arXiv 2207.06503).
"""

import math
from collections.abc import Callable

import numpy as np

from svmfast._linalg._products import for_each
from svmfast._parallel._pieces import pieces
from svmfast._parallel._poll import let_signals_in
from svmfast._types import Floats, Indices, Poll

# From int32 rows and columns to that block of A.
BlockFunction = Callable[[Indices, Indices], Floats]

# Candidates drawn at once: enough for BLAS to run at speed, few enough to be unlike each other.
CANDIDATES = 64
# A candidate is passed over if those taken with it leave it this share of its residual.
_ALIKE = 0.1
_STRIP_NUMBERS = 2**15  # of the new rows, that a thread reduces at once. They stay in the L2 cache.
_ROUNDING = 8 * np.finfo(float).eps
# A residual this many times its rounding below 0 shows that A is indefinite.
_INDEFINITE = 1e8


class PivotedCholesky:
    """The factor grows by a row for each pivot. The caller chooses the candidates."""

    def __init__(self, block: BlockFunction, n: int, max_rank: int, n_threads: int = 1) -> None:
        self._block = block
        self._n_threads = n_threads
        self._every = np.arange(n, dtype=np.int32)
        self._rows = np.empty((max_rank, n))
        parts = (self._every[part] for part in pieces(n, CANDIDATES))
        self.diagonal = np.concatenate([block(part, part).diagonal().copy() for part in parts])
        self.residual = self.diagonal.copy()  # the diagonal of A - F'F
        self.pivots = self._every[:0]

    @property
    def factor(self) -> Floats:
        return self._rows[: len(self.pivots)]

    def triangle(self) -> Floats:
        """The upper triangle U whose U'U is A on the pivots."""
        return np.triu(self.factor[:, self.pivots])

    def eliminate(self, candidates: Indices) -> None:
        """Pivot on the first candidate, and on those others that are unlike each other.

        They are int32, have positive residuals, and are no more than `max_rank` has room for.
        """
        import scipy.linalg  # only now, as it is slow to import

        let_signals_in()
        factor = self.factor
        rows = self._block(candidates, self._every)
        known = factor[:, candidates].T

        def reduce(strip: slice) -> None:
            rows[:, strip] -= known @ factor[:, strip]

        strips = list(pieces(len(self._every), _STRIP_NUMBERS / len(candidates)))
        for_each(reduce, strips, 2 * rows.size * len(factor), self._n_threads)
        lengths = np.sqrt(self.residual[candidates])
        cosines = rows[:, candidates] / lengths / lengths[:, None]
        np.fill_diagonal(cosines, 1)
        # The slope keeps rounding from breaking ties. It would be an error in the factor itself.
        slope = np.diag(1e-9 * np.arange(len(candidates)))
        _, order, n_kept, _ = scipy.linalg.lapack.dpstrf(cosines - slope, _ALIKE)
        kept = order[:n_kept] - 1
        pivots = candidates[kept]

        # The kept candidates are unlike each other, so their cosines' factor has a safe inverse.
        of_cosines = np.linalg.cholesky(cosines[np.ix_(kept, kept)].T).T
        corner = of_cosines * lengths[kept]
        inverse = scipy.linalg.lapack.dtrtri(of_cosines.T, lower=True)[0] / lengths[kept]
        new = self._rows[len(factor) : len(factor) + n_kept]

        def divide(strip: slice) -> None:
            np.matmul(inverse, rows[kept, strip], out=new[:, strip])
            self.residual[strip] -= np.einsum("ij,ij->j", new[:, strip], new[:, strip])

        for_each(divide, strips, 4 * new.size * n_kept, self._n_threads)
        new[:, pivots] = np.triu(corner)
        self.residual[pivots] = 0
        self.pivots = np.append(self.pivots, pivots)


def exact_factor(block: BlockFunction, n: int, max_rank: int, poll: Poll) -> Floats | None:
    """F to rounding, from the largest pivots. None if it needs more rows or does not exist."""

    def choose(residual: Floats, room: int) -> Indices:
        poll()
        return np.array([residual.argmax()])

    factor, trace = _factor_until(block, n, max_rank, 0.0, choose)
    if trace > 0 or len(factor) == 0:
        return None
    return factor


def sampled_factor(
    block: BlockFunction, n: int, max_rank: int, enough: float, n_threads: int = 1
) -> tuple[Floats, float]:
    """F, and the trace of A - F'F. It stops once that is down to `enough`.

    Candidates are drawn in proportion to their residuals, from a fixed sequence.
    """
    random = np.random.default_rng(0)

    def choose(residual: Floats, room: int) -> Indices:
        return np.unique(random.choice(n, min(CANDIDATES, room), p=residual / residual.sum()))

    return _factor_until(block, n, max_rank, enough, choose, n_threads)


def _factor_until(
    block: BlockFunction,
    n: int,
    max_rank: int,
    enough: float,
    choose: Callable[[Floats, int], Indices],
    n_threads: int = 1,
) -> tuple[Floats, float]:
    """F, and the sum of the residuals that are more than rounding. A need not be semidefinite:
    F then ends before the pivots that show it, and the sum is positive."""
    cholesky = PivotedCholesky(block, n, max_rank, n_threads)
    rounding = _ROUNDING * np.abs(cholesky.diagonal).max()
    lowest = -_INDEFINITE * rounding
    if cholesky.diagonal.min() < lowest:
        return cholesky.factor, float(np.abs(cholesky.diagonal).sum())
    while True:
        factor = cholesky.factor
        is_significant = cholesky.residual > rounding * math.sqrt(len(factor) + 1)
        residual = np.where(is_significant, cholesky.residual, 0)
        trace = float(residual.sum())
        if len(factor) == max_rank or trace <= enough:
            return factor, trace
        try:
            cholesky.eliminate(choose(residual, max_rank - len(factor)).astype(np.int32))
        except np.linalg.LinAlgError:  # A is not even symmetric
            return factor, trace
        if not cholesky.residual.min() >= lowest:
            return factor, trace
