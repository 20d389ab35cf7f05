"""Passes over Nystroem's features, from passes over kernel values.

With U'U the landmarks' K, a row's features are its values times U^-1. So only the vectors that go
in and come out need U, and no feature is computed.
"""

import contextlib
from typing import Any

import numpy as np

from svmfast._linalg._cholesky import solve_shifted
from svmfast._linalg._dense import cholesky, divide, divide_twice
from svmfast._linalg._squares import add_gram
from svmfast._linear._certificate import DualTotals, Sums
from svmfast._linear._design import padded
from svmfast._linear._plan import MAX_FACTORED
from svmfast._linear._vectors import dot
from svmfast._types import Floats

# What a Hessian's factorisation may be off by, as a share of its diagonal.
_ROUNDING = 64 * np.finfo(float).eps
# Past this, in units of the penalty's curvature, that rounding would slow Newton's method.
_MAX_BLUR = 1.0
# A Hessian's sample has this many rows for each landmark, or else costs about as much as a pass.
_SAMPLE_DEPTH = 24
_LEAST_SHARE = 1 / 16
# A step that promises more than this share of what the last one did makes the sample grow.
_SLOW = 0.15
_GROWTH = 3


class Whitening:
    """U and its inverse, with rows for the padding, and for a constant column of `bias`."""

    def __init__(self, factor: Floats, bias: float, n_threads: int) -> None:
        m = len(factor)
        self.factor = np.eye(padded(m + 1))
        self.factor[:m, :m] = factor
        self.factor[m, m] = 1 / bias
        self.inverse = divide(self.factor, np.eye(len(self.factor)))
        self.penalty = np.zeros(self.factor.shape)  # its Hessian, in terms of the coefficients
        add_gram(self.penalty, self.factor, 1, n_threads)
        self.stretch = np.einsum("ij,ij->i", self.inverse, self.inverse)
        # Set once a Hessian of the values proves too blurred. The features' takes twice the time.
        self.needs_features = False


class WhitenedPasses:
    """The `passes` are a KernelPasses, or a sum of them. `sums` are the last that it returned."""

    def __init__(self, passes: Any, whitening: Whitening, n_rows: int, n_threads: int) -> None:
        self._passes = passes
        self._whitening = whitening
        self._n_threads = n_threads
        self.along = passes.along
        self._promised = np.array(np.inf)
        self._share = max(_SAMPLE_DEPTH * len(whitening.factor) / n_rows, _LEAST_SHARE)

    def evaluate(self, w: Floats) -> Sums:
        return self._whitened(self._passes.evaluate(w @ self._whitening.inverse.T))

    def aim(self, direction: Floats) -> None:
        self._passes.aim(direction @ self._whitening.inverse.T)

    def move(self, steps: Any) -> Sums:
        return self._whitened(self._passes.move(steps))

    def recentre(self, factors: list[float]) -> Sums:
        return self._whitened(self._passes.recentre(factors))

    def add_up(self, scales: Floats | None) -> tuple[Sums, DualTotals]:
        """For `verdict_of`, at the point."""
        if scales is None:
            unscaled = np.ones((len(self.sums.loss), 2))
            return self.sums, DualTotals(*self._passes.dual_totals(unscaled))
        sums = self._passes.scaled_sums(scales)
        sums = sums._replace(pull=sums.pull @ self._whitening.inverse)
        return sums, DualTotals(*self._passes.dual_totals(scales))

    def keep(self, mask: Any) -> None:
        self._passes.keep(mask)
        self._promised = np.broadcast_to(self._promised, len(mask))[mask]

    def solve(self, downhill: Floats) -> Floats:
        """About (I + Hessian)^-1 downhill. The Hessian's sample grows when progress is slow."""
        direction = self._solve(downhill)
        before = self._promised
        self._promised = dot(downhill, direction)
        if (self._promised > _SLOW * before).any():
            self._share = min(self._share * _GROWTH, 1)
        return direction

    def _solve(self, downhill: Floats) -> Floats:
        whitening = self._whitening
        if not whitening.needs_features:
            hessians = self._passes.hessian(False, self._share)
            blur = _ROUNDING * (hessians.diagonal(0, 1, 2) @ whitening.stretch).max()
            if blur <= _MAX_BLUR:
                # At this scale, the I that `_solved` adds is nothing beside the penalty.
                scale = 1e6 * whitening.stretch.sum()
                hessians += whitening.penalty
                hessians *= scale
                coef = _solved(hessians, scale * downhill @ whitening.factor, self._n_threads)
                return coef @ whitening.factor.T
            whitening.needs_features = True
            del hessians
        return _solved(self._passes.hessian(True, self._share), downhill, self._n_threads)

    def _whitened(self, sums: Sums) -> Sums:
        self.sums = sums._replace(pull=sums.pull @ self._whitening.inverse)
        return self.sums


def _solved(matrices: Floats, vectors: Floats, n_threads: int) -> Floats:
    """`solve_shifted`, but a wide matrix goes in pieces, which let Ctrl-C in."""
    if vectors.shape[1] <= MAX_FACTORED:
        return solve_shifted(matrices, vectors, n_threads)
    result = np.zeros(vectors.shape)
    for matrix, vector, out in zip(matrices, vectors, result, strict=True):
        np.fill_diagonal(matrix, 1 + np.abs(matrix.diagonal()) * (1 + 16 * _ROUNDING))
        with contextlib.suppress(np.linalg.LinAlgError):  # no step, so the fit ends with a warning
            out[:] = divide_twice(cholesky(matrix), vector[:, None])[:, 0]
    return result
