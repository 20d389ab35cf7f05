"""Newton's direction by conjugate gradients, where the Hessian is too dear to factor."""

import functools
from typing import Any

import numpy as np

from svmfast._linalg._conjugate_gradients import ConjugateGradients
from svmfast._linear._vectors import dot
from svmfast._types import Floats

# Conjugate gradients end when the residual has fallen to this share.
_FORCING = 0.1
_MAX_PRODUCTS = 250
# The preconditioner is 1 plus this share of the diagonal. All of it would spread the many
# eigenvalues that are exactly 1 (Hsia, Chiang and Lin 2018).
_DIAGONAL_SHARE = 0.01


def truncated_direction(
    passes: Any, downhill: Floats, enough: Floats, max_products: float
) -> tuple[Floats, bool]:
    """About (I + Hessian)^-1 downhill, and whether all outputs got close enough.

    A residual whose square is below `enough` would leave the gap within its tolerance.
    """

    def multiply(vectors: Floats) -> Floats:
        products: Floats = passes.product(vectors)
        products += vectors
        return products

    scales = 1 / (1 + _DIAGONAL_SHARE * passes.diagonal())
    solver = ConjugateGradients(multiply, functools.partial(np.multiply, scales), downhill, dot)
    threshold = _FORCING**2 * solver.squared_norms
    active = solver.squared_norms > 0
    for _ in range(int(min(_MAX_PRODUCTS, max_products))):
        solver.step(active)
        active &= solver.squared_norms > threshold
        active &= dot(solver.residuals, solver.residuals) > enough / 2
        if not active.any():
            return solver.x, True
    return solver.x, False
