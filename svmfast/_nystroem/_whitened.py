"""Passes over Nystroem's features, from passes over kernel values.

A row's features are its values times U^-1. So only the vectors that go in and come out need U, and
no feature is computed.
"""

import contextlib
from typing import Any

import numpy as np

from svmfast._linalg._blas_cholesky import cholesky, solve_cholesky
from svmfast._linalg._compiled_cholesky import solve_shifted
from svmfast._linear._certificate import DualTotals, Sums
from svmfast._linear._plan import MAX_FACTORED
from svmfast._linear._vectors import dot
from svmfast._nystroem._features import Whitening
from svmfast._types import Floats

# What a Hessian's factorisation may be off by, as a share of its diagonal.
_ROUNDING = 64 * np.finfo(float).eps
# Past this, in units of the penalty's curvature, that rounding would slow Newton's method.
_MAX_HESSIAN_ERROR = 1.0
# A Hessian's sample has this many rows for each landmark, or else costs about as much as a pass.
_SAMPLE_DEPTH = 24
_LEAST_SHARE = 1 / 16
# A Newton decrement of more than this share of the last one makes the sample grow.
_SLOW = 0.15
_GROWTH = 3


class WhitenedPasses:
    """The `passes` are a KernelPasses, or a sum of them. `sums` are the last that it returned."""

    def __init__(self, passes: Any, whitening: Whitening, n_rows: int, n_threads: int) -> None:
        self._passes = passes
        self._whitening = whitening
        self._n_threads = n_threads
        self.along = passes.along
        self._decrement = np.array(np.inf)  # squared, of each output's last step
        self._share = max(_SAMPLE_DEPTH * len(whitening.factor) / n_rows, _LEAST_SHARE)

    def evaluate(self, w: Floats) -> Sums:
        self.sums = self._whitened(self._passes.evaluate(w @ self._whitening.inverse.T))
        return self.sums

    def aim(self, direction: Floats) -> None:
        self._passes.aim(direction @ self._whitening.inverse.T)

    def move(self, steps: Any) -> Sums:
        self.sums = self._whitened(self._passes.move(steps))
        return self.sums

    def recentre(self, factors: list[float]) -> Sums:
        self.sums = self._whitened(self._passes.recentre(factors))
        return self.sums

    def add_up(self, scales: Floats | None) -> tuple[Sums, DualTotals]:
        """For `certificate_of`, at the point."""
        if scales is None:
            sums = self.sums
            scales = np.ones((len(sums.loss), 2))
        else:
            sums = self._whitened(self._passes.scaled_sums(scales))
        return sums, DualTotals(*self._passes.dual_totals(scales))

    def keep(self, mask: Any) -> None:
        self._passes.keep(mask)
        self._decrement = np.broadcast_to(self._decrement, len(mask))[mask]

    def solve(self, residual: Floats) -> Floats:
        """About (I + Hessian)^-1 residual. The Hessian's sample grows when progress is slow."""
        direction = self._solve(residual)
        before = self._decrement
        self._decrement = dot(residual, direction)
        if (self._decrement > _SLOW * before).any():
            self._share = min(self._share * _GROWTH, 1)
        return direction

    def _solve(self, residual: Floats) -> Floats:
        """Through the Hessian of the kernel values, for as long as its rounding allows."""
        whitening = self._whitening
        if not whitening.needs_features:
            hessians = self._passes.hessian(False, self._share)
            diagonals = hessians.diagonal(axis1=1, axis2=2)
            error = _ROUNDING * (diagonals @ whitening.inverse_penalty_diagonal).max()
            if error <= _MAX_HESSIAN_ERROR:
                # At this scale, the I that `_solve_shifted` adds is nothing beside the penalty.
                scale = 1e6 * whitening.inverse_penalty_diagonal.sum()
                hessians += whitening.penalty
                hessians *= scale
                vectors = scale * residual @ whitening.factor
                return _solve_shifted(hessians, vectors, self._n_threads) @ whitening.factor.T
            whitening.needs_features = True
            del hessians, diagonals
        return _solve_shifted(self._passes.hessian(True, self._share), residual, self._n_threads)

    def _whitened(self, sums: Sums) -> Sums:
        return sums._replace(dual_weights=sums.dual_weights @ self._whitening.inverse)


def _solve_shifted(matrices: Floats, vectors: Floats, n_threads: int) -> Floats:
    """(I + matrix)^-1 vector for each. A wide matrix goes in pieces, which let Ctrl-C in."""
    if vectors.shape[1] <= MAX_FACTORED:
        return solve_shifted(matrices, vectors, n_threads)
    result = np.zeros(vectors.shape)
    for matrix, vector, out in zip(matrices, vectors, result, strict=True):
        np.fill_diagonal(matrix, 1 + np.abs(matrix.diagonal()) * (1 + 16 * _ROUNDING))
        with contextlib.suppress(np.linalg.LinAlgError):  # no step, so the fit ends with a warning
            out[:] = solve_cholesky(cholesky(matrix, n_threads), vector)
    return result
