"""Nystroem's landmarks: how they are chosen, and K between them and rows that are never held whole.

Reference: Chen, Epperly, Tropp and Webber, "Randomly pivoted Cholesky" (arXiv 2207.06503).
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy.linalg.lapack import dpstrf

from svmfast._data._samples import to_samples
from svmfast._estimators._validation import own_table
from svmfast._kernel._kernel_blocks import every_row, tiled_blocks
from svmfast._kernel._kernel_matrix import KernelMatrix, Mixture
from svmfast._kernel._kernels import Kernel
from svmfast._kernel._tiling import Tiling
from svmfast._parallel._pieces import COPIED_NUMBERS, pieces, spaced
from svmfast._parallel._threads import let_signals_in
from svmfast._types import Floats, Indices, Table

_PIVOTS = 64  # drawn at once, so that BLAS runs at speed
_OWED_SHARE = 0.25  # of the quotas' places is filled at once, so that their rows spread out
# A row adds nothing once the landmarks leave this share of its squared length unexplained.
EXPLAINED = 1e-11
# Of pivots drawn together, one is put back if the others leave it this share of what it had.
_ALIKE = 0.1
# Rows that a row is likened to. Of the powers 0, 1 and 2, the last scored best on eight data sets.
_PROBES = 128
_LEAST_LIKENESS = 0.1
_LIKENESS_POWER = 2
_BLOCK_ROWS = 2**14  # the most that are converted at a time, however short


class Quotas(NamedTuple):
    """Each stratum of the candidates is owed some landmarks, if it has rows that add something."""

    strata: Indices  # of each candidate
    least: int  # for each stratum
    rare: Any  # a mask of the candidates whose stratum has few rows

    def owed(self, chosen: Indices, queue: Indices) -> Any:
        """A mask of the queue's first rows in each stratum, as many as the chosen leave it owed."""
        counts = np.bincount(self.strata[chosen], minlength=self.strata.max() + 1)
        strata = self.strata[queue]
        order = np.argsort(strata, kind="stable")
        ranks = np.empty(len(queue), int)
        ranks[order] = np.arange(len(queue)) - np.searchsorted(strata[order], strata[order])
        return ranks < self.least - counts[strata]


def choose_landmarks(
    kernel: Kernel,
    candidates: Table,
    count: int,
    random: Any,
    n_threads: int,
    quotas: Quotas | None = None,
) -> tuple[Indices, Floats]:
    """Up to `count` of the candidates, and the upper triangle U whose U'U is their K. The kernel
    must be semidefinite."""
    samples = to_samples(candidates, n_threads)
    block = tiled_blocks(kernel, samples, samples, n_threads).block
    n = len(samples)
    every = every_row(n)
    count = min(count, n)
    parts = (every[part] for part in pieces(n, _PIVOTS))
    left = np.concatenate([block(part, part).diagonal().copy() for part in parts])
    least = EXPLAINED * left
    factor = np.empty((count, n))
    chosen = every[:0]
    appeal = _likeness(block, left) ** _LIKENESS_POWER
    if quotas is not None:
        appeal[quotas.rare] = 1  # they are unlike the other rows, and yet no outliers
    while (rank := len(chosen)) < count and len(open_rows := every[left > least]):
        let_signals_in()
        # Rows are drawn by what the landmarks so far leave of their length, times their appeal.
        waits = random.exponential(size=n)[open_rows] / (left * appeal)[open_rows]
        queue = open_rows[np.argsort(waits)]
        owed = queue[:0] if quotas is None else queue[quotas.owed(chosen, queue)]
        n_spare = count - rank - len(owed)  # the last places are kept for the quotas
        if n_spare > 0:
            drawn = queue[: min(n_spare, _PIVOTS)]
        else:
            drawn = owed[: min(1 + int(_OWED_SHARE * (count - rank)), _PIVOTS)]
        rows = block(drawn, every) - factor[:rank, drawn].T @ factor[:rank]
        lengths = np.sqrt(left[drawn])
        square = rows[:, drawn] / lengths / lengths[:, None]
        np.fill_diagonal(square, 1)
        # The slope keeps rounding from breaking ties. It would be an error in the factor itself.
        _, order, n_kept, _ = dpstrf(square - np.diag(1e-9 * np.arange(len(drawn))), _ALIKE)
        kept = order[:n_kept] - 1
        corner = np.linalg.cholesky(square[np.ix_(kept, kept)].T).T * lengths[kept]
        new = factor[rank : rank + n_kept]
        new[:] = scipy.linalg.solve_triangular(corner, rows[kept], "T", check_finite=False)
        new[:, drawn[kept]] = np.triu(corner)
        left -= np.einsum("ij,ij->j", new, new)
        left[drawn[kept]] = 0
        chosen = np.append(chosen, drawn[kept])
    if not len(chosen):  # K is 0, so any factor gives features of 0
        return every[:1], np.ones((1, 1))
    return chosen, np.triu(factor[: len(chosen), chosen])


def _likeness(block: Callable[[Indices, Indices], Floats], diagonal: Floats) -> Floats:
    """Each row's mean squared cosine with some others. Without it, the draw favours outliers, which
    explain only themselves."""
    every = every_row(len(diagonal))
    lengths = np.sqrt(np.where(diagonal > 0, diagonal, 1))
    probes = spaced(every, _PROBES).copy()
    squares = np.square(block(probes, every) / lengths / lengths[probes, None])
    squares[np.arange(len(probes)), probes] = 0
    means: Floats = squares.mean(axis=0)
    return _LEAST_LIKENESS + means / (means.mean() or 1)


def read_rows(X: Any, rows: slice | Indices) -> Table:
    """Some rows of canonical CSR, or of an array of any numbers, as a Table."""
    return own_table(np.asarray(X[rows]) if isinstance(X, np.ndarray) else X[rows])


class LandmarkMatrix:
    """K between rows of X and the landmarks. A call should take at most `height` rows."""

    def __init__(self, kernel: Kernel, landmarks: Table, X: Any, n_threads: int) -> None:
        self._samples = samples = to_samples(landmarks, n_threads)
        self._tiling = Tiling(kernel, samples, n_threads)
        self._X = X
        self._n_threads = n_threads
        self._every = every_row(len(samples))
        self.height = int(
            min(1 + COPIED_NUMBERS / (1 + len(samples.values) / len(samples)), _BLOCK_ROWS)
        )

    def scores(self, rows: Indices, coef: Floats) -> Floats:
        """coef @ K[rows].T"""
        return _weighed(self._matrix(rows, False), every_row(len(rows)), self._every, coef)

    def sums(self, rows: Indices, factors: Floats) -> Floats:
        """factors @ K[rows]"""
        return _weighed(self._matrix(rows, True), self._every, every_row(len(rows)), factors)

    def entries(self, rows: Indices) -> Floats:
        """K[rows]"""
        return self._matrix(rows, True).entries(self._every, every_row(len(rows)))

    def _matrix(self, rows: Indices, transposed: bool) -> KernelMatrix:
        samples = to_samples(self._read(rows), self._n_threads, self._samples)
        operand = self._tiling.operand(samples, False, self._n_threads)
        return self._tiling.matrix(operand, self._n_threads, let_signals_in, transposed)

    def _read(self, rows: Indices) -> Table:
        """The rows ascend. If they are mostly zeros, `height` of them may be too many to copy."""
        X = self._X
        first = rows[0]
        end = rows[-1] + 1
        if not isinstance(X, np.ndarray) or len(rows) * X.shape[1] <= 2 * COPIED_NUMBERS:
            return read_rows(X, slice(first, end) if end - first == len(rows) else rows)
        parts = pieces(len(rows), COPIED_NUMBERS / X.shape[1])
        return own_table(sp.vstack([sp.csr_array(read_rows(X, rows[part])) for part in parts]))


def _weighed(matrix: KernelMatrix, targets: Indices, sources: Indices, weights: Floats) -> Floats:
    weights = np.ascontiguousarray(weights)
    if len(weights) == 1:
        return matrix.product(targets, sources, weights[0])[None]
    return matrix.products(targets, sources, Mixture(weights, None))
