"""Solving the system by least squares on a polynomial kernel's own features Z, where S K S = Z Z'.

On unscaled data, the rounding of K swamps alpha and the small columns. Z keeps them.
"""

import math

import numpy as np

from svmfast._data._samples import Samples
from svmfast._kernel._features import count_features, polynomial_features
from svmfast._kernel._kernels import Kernel
from svmfast._linalg._blas_cholesky import solve_cholesky
from svmfast._linalg._qr import least_squares
from svmfast._parallel._pieces import BLAS_OPERATIONS, NUMBERS, pieces
from svmfast._ridge._system import System
from svmfast._types import Floats, Table

# An alpha under this share of K's trace has lost all but five digits in the sum K + alpha I.
_LEAST_ALPHA = 2e-11
_MAX_FEATURES = 4096  # their triangle takes 134 MB


def as_polynomial(kernel: Kernel) -> Kernel | None:
    """The kernel as a polynomial that has real features, if it is one."""
    if kernel.name == "linear":
        return Kernel("poly", 1.0, 1, 0.0)
    if kernel.name == "poly" and kernel.coef0 >= 0:
        return kernel
    return None


def needs_features(polynomial: Kernel, X: Samples, weights: Floats, alphas: Floats) -> bool:
    """Whether the rounding of K would show beside alpha, and the features are few enough."""
    if (
        polynomial.degree > _MAX_FEATURES
        or count_features(polynomial, X.n_features) > _MAX_FEATURES
    ):
        return False
    with np.errstate(all="ignore"):
        bases = polynomial.gamma * X.squared_norms(1) + polynomial.coef0
        trace = (weights * bases**polynomial.degree).sum()
    return bool(0 < alphas.min() < _LEAST_ALPHA * trace)


def solve_on_features(system: System, polynomial: Kernel, X: Table) -> tuple[Floats, Floats]:
    """x, and the features' weights w = Z'x. No alpha may be 0."""

    def features(part: slice) -> Floats:
        return system.scale[part, None] * polynomial_features(polynomial, X[system.rows[part]])

    n_features = count_features(polynomial, X.shape[1])
    targets = system.targets
    x = np.empty_like(targets)
    w = np.empty((n_features, len(system.alphas)))
    height = min(NUMBERS, BLAS_OPERATIONS / len(system.alphas)) / n_features
    for alpha in np.unique(system.alphas):
        chosen = system.alphas == alpha
        weights, upper = least_squares(features, n_features, targets[:, chosen], math.sqrt(alpha))
        w[:, chosen] = weights
        # The residuals over alpha are x, but cancellation leaves them at odds with w.
        mismatch = weights.copy()
        for rows in pieces(len(x), height):
            strip = features(rows)
            x[rows, chosen] = (targets[rows, chosen] - strip @ weights) / alpha
            mismatch -= strip.T @ x[rows, chosen]
        correction = solve_cholesky(upper, mismatch)
        for rows in pieces(len(x), height):
            x[rows, chosen] += features(rows) @ correction
    return x, w
