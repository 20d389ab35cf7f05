"""Choosing landmarks among candidates that are in memory.

Reference: Chen, Epperly, Tropp and Webber, "Randomly pivoted Cholesky" (arXiv 2207.06503).
"""

from typing import Any, NamedTuple

import numpy as np

from svmfast._data._table import as_table
from svmfast._kernel._kernels import Kernel
from svmfast._kernel._operator import KernelOperator, every_row
from svmfast._linalg._blas_cholesky import cholesky as upper_cholesky
from svmfast._linalg._eigen import absolute_factor
from svmfast._linalg._pivoted_cholesky import CANDIDATES, PivotedCholesky
from svmfast._nystroem._row_blocks import landmark_operator
from svmfast._parallel._blas import serial_blas
from svmfast._parallel._context import Context
from svmfast._parallel._pieces import spaced
from svmfast._types import Floats, Indices, Table

# A row adds nothing once its residual is down to this share of its entry on K's diagonal.
_LEAST_RESIDUAL = 1e-11
# This share of the places kept for quotas is filled at once, so that their rows spread out.
_QUOTA_SHARE = 0.25
# Rows that a row is compared with. Of the powers 0, 1 and 2, the last did best on eight data sets.
_PROBES = 128
_LEAST_SIMILARITY = 0.1
_SIMILARITY_POWER = 2


class Quotas(NamedTuple):
    """Each stratum of the candidates gets some landmarks, if it has rows that add something."""

    strata: Indices  # of each candidate
    least: int  # for each stratum
    rare: Any  # a mask of the candidates whose stratum has few rows

    def needed(self, chosen: Indices, queue: Indices) -> Any:
        """A mask of the queue's first rows in each stratum, as many as its quota still lacks."""
        counts = np.bincount(self.strata[chosen], minlength=self.strata.max() + 1)
        strata = self.strata[queue]
        order = np.argsort(strata, kind="stable")
        ranks = np.empty(len(queue), int)
        ranks[order] = np.arange(len(queue)) - np.searchsorted(strata[order], strata[order])
        return ranks < self.least - counts[strata]


def choose_landmarks(
    kernel: Kernel, candidates: Table, count: int, quotas: Quotas, random: Any, context: Context
) -> tuple[Table, Floats]:
    """Up to `count` of the candidates, and the upper triangle U whose U'U is their K."""
    K = landmark_operator(kernel, candidates, context)
    choose = _by_pivoting if kernel.kind.semidefinite(kernel) else _uniformly
    chosen, factor = choose(K, min(count, candidates.shape[0]), quotas, random)
    return as_table(candidates[chosen]), factor


def factor_of(kernel: Kernel, landmarks: Table, context: Context) -> Floats:
    """The U that `choose_landmarks` gave with these, in their order."""
    every = every_row(landmarks.shape[0])
    K = landmark_operator(kernel, landmarks, context).block(every, every)
    with serial_blas():
        if not (kernel.kind.semidefinite(kernel) and K.any()):
            return absolute_factor(K, _LEAST_RESIDUAL)
        try:
            return np.triu(upper_cholesky(K.copy()))
        except np.linalg.LinAlgError:  # this order of sums rounds a tiny pivot below 0
            lengths = np.sqrt(K.diagonal())
            rounding = len(K) * np.finfo(float).eps
            return absolute_factor(K / lengths / lengths[:, None], rounding) * lengths


def _by_pivoting(
    K: KernelOperator, count: int, quotas: Quotas, random: Any
) -> tuple[Indices, Floats]:
    """Rows are drawn in proportion to their residuals, times their similarity to other rows."""
    n = K.shape[0]
    every = every_row(n)
    cholesky = PivotedCholesky(K.block, n, count, K.context.n_threads)
    least = _LEAST_RESIDUAL * cholesky.diagonal
    weights = _similarity(K, cholesky.diagonal) ** _SIMILARITY_POWER
    weights[quotas.rare] = 1  # they are unlike the other rows, and yet no outliers
    while len(cholesky.pivots) < count:
        eligible = every[cholesky.residual > least]
        if not len(eligible):
            break
        # Sorting by these keys is drawing without replacement.
        keys = random.exponential(size=n)[eligible] / (cholesky.residual * weights)[eligible]
        queue = eligible[np.argsort(keys)]
        needed = queue[quotas.needed(cholesky.pivots, queue)]
        n_places = count - len(cholesky.pivots)
        n_spare = n_places - len(needed)  # the last places are kept for the quotas
        n_for_quotas = 1 + int(_QUOTA_SHARE * n_places)
        drawn = queue[:n_spare] if n_spare > 0 else needed[:n_for_quotas]
        cholesky.eliminate(drawn[:CANDIDATES])
    if not len(cholesky.pivots):  # K is 0, so any factor gives features of 0
        return every[:1], np.ones((1, 1))
    return cholesky.pivots, cholesky.triangle()


def _similarity(K: KernelOperator, diagonal: Floats) -> Floats:
    """Each row's mean squared cosine with some others. Without it, the draw favours outliers, which
    explain only themselves."""
    every = every_row(len(diagonal))
    lengths = np.sqrt(np.where(diagonal > 0, diagonal, 1))
    probes = spaced(every, _PROBES).copy()
    squares = np.square(K.block(probes, every) / lengths / lengths[probes, None])
    squares[np.arange(len(probes)), probes] = 0
    means: Floats = squares.mean(axis=0)
    if means.mean() != 0:
        means /= means.mean()
    return _LEAST_SIMILARITY + means


def _uniformly(
    K: KernelOperator, count: int, quotas: Quotas, random: Any
) -> tuple[Indices, Floats]:
    """For an indefinite K. As in scikit-learn's Nystroem, its eigenvalues are made positive."""
    queue = random.permutation(every_row(K.shape[0]))
    needed = quotas.needed(queue[:0], queue)
    chosen = np.concatenate([queue[needed], queue[~needed]])[:count]
    return chosen, absolute_factor(K.block(chosen, chosen), _LEAST_RESIDUAL)
