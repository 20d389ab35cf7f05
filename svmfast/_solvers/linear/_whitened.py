"""Passes over Nystroem's features, from passes over kernel values.

With U'U the landmarks' K, a row's features are its values times U^-1. So only the vectors that go
in and come out need U, and no feature is computed.
"""

from typing import Any

import numpy as np

from svmfast._common._types import Floats
from svmfast._solvers._dense import divide
from svmfast._solvers.linear._certificate import Sums
from svmfast._solvers.linear._cholesky import solve_shifted
from svmfast._solvers.linear._design import padded
from svmfast._solvers.linear._squares import add_gram

# What a Hessian's factorisation may be off by, as a share of its diagonal.
_ROUNDING = 64 * np.finfo(float).eps
# Past this, in units of the penalty's curvature, that rounding would slow Newton's method.
_MAX_BLUR = 1.0


class Whitening:
    """U and its inverse, with rows of the identity for the intercept and the padding."""

    def __init__(self, factor: Floats, n_threads: int) -> None:
        m = len(factor)
        self.factor = np.eye(padded(m + 1))
        self.factor[:m, :m] = factor
        self.inverse = divide(self.factor, np.eye(len(self.factor)))
        self.penalty = np.zeros(self.factor.shape)  # its Hessian, in terms of the coefficients
        add_gram(self.penalty, self.factor, 1, n_threads)
        self.stretch = np.einsum("ij,ij->i", self.inverse, self.inverse)
        # Set once a Hessian of the values proves too blurred. The features' takes twice the time.
        self.needs_features = False


class WhitenedPasses:
    """The `passes` are a KernelPasses, or a sum of them. `sums` are the last that it returned."""

    def __init__(self, passes: Any, whitening: Whitening, n_threads: int) -> None:
        self._passes, self._whitening, self._n_threads = passes, whitening, n_threads
        self.along, self.keep = passes.along, passes.keep

    def evaluate(self, w: Floats) -> Sums:
        return self._whitened(self._passes.evaluate(w @ self._whitening.inverse.T))

    def aim(self, direction: Floats) -> None:
        self._passes.aim(direction @ self._whitening.inverse.T)

    def move(self, steps: Any) -> Sums:
        return self._whitened(self._passes.move(steps))

    def recentre(self, factors: list[float]) -> Sums:
        return self._whitened(self._passes.recentre(factors))

    def solve(self, downhill: Floats) -> Floats:
        """(I + Hessian)^-1 downhill."""
        whitening = self._whitening
        if not whitening.needs_features:
            hessians = self._passes.hessian(False)
            blur = _ROUNDING * (hessians.diagonal(0, 1, 2) @ whitening.stretch).max()
            if blur <= _MAX_BLUR:
                # At this scale, the I that `solve_shifted` adds is nothing beside the penalty.
                scale = 1e6 * whitening.stretch.sum()
                hessians += whitening.penalty
                hessians *= scale
                coef = solve_shifted(hessians, scale * downhill @ whitening.factor, self._n_threads)
                return coef @ whitening.factor.T
            whitening.needs_features = True
            del hessians
        return solve_shifted(self._passes.hessian(True), downhill, self._n_threads)

    def _whitened(self, sums: Sums) -> Sums:
        self.sums = sums._replace(pull=sums.pull @ self._whitening.inverse)
        return self.sums
