"""Solving the system by conjugate gradients. They need few products with K, once a low-rank factor
has taken out its large eigenvalues.

Reference: Diaz and others, "Robust, randomized preconditioning for kernel ridge regression"
(arXiv 2304.12465).
"""

import functools
import math

import numpy as np

from svmfast._linalg._blas_cholesky import cholesky, solve_cholesky
from svmfast._linalg._conjugate_gradients import ConjugateGradients, row_dots
from svmfast._linalg._pivoted_cholesky import sampled_factor
from svmfast._linalg._products import add_gram, thin_product
from svmfast._parallel._pieces import BLAS_OPERATIONS, pieces
from svmfast._ridge._system import Outcome, Solution, System, scaled_block, scaled_matmul
from svmfast._types import Floats

# Residuals relative to the targets. Iterations aim at the first. Rounding can leave the true
# residual above their estimate of it, so it is computed afresh and must be under the second.
_AIM = 1e-10
_ACCEPTED = 1e-7
# Iterations that may pass without halving the residual.
_PATIENCE = 100
# The factor costs 2 n rank^2 operations. At this many times sqrt(n), that is a few products.
_RANK_PER_ROOT = 8
# The factor's memory, unless that leaves it less than the least rank.
_FACTOR_BYTES = 4e8
_LEAST_RANK = 256
# The factor is done once the trace of the rest of K is this share of alpha. The condition number
# is then at most 1 more than that.
_REST_SHARE = 0.1
# Parts of K below this share of its size are rounding.
_NEGLIGIBLE = 1e-13
_GRAM_DEPTH = 8192  # rows of K at a time, so that a block of the product lets Ctrl-C in


def solve_iteratively(system: System, max_products: float) -> Solution:
    """The targets iterate in step, to share each product. Here each has a row, not a column."""
    sizes = np.abs(system.targets).max(axis=0)  # the units, so that no square overflows
    sizes[sizes == 0] = 1
    b = np.ascontiguousarray((system.targets / sizes).T)
    squared_lengths = np.maximum(row_dots(b, b), 1)

    def multiply(vectors: Floats) -> Floats:
        return system.alphas[:, None] * vectors + scaled_matmul(system, vectors.T).T

    def relative(residuals: Floats) -> Floats:
        return np.sqrt(row_dots(residuals, residuals) / squared_lengths)

    preconditioner = _Preconditioner(system)
    with np.errstate(all="ignore"):
        solver = ConjugateGradients(multiply, preconditioner.apply, b)
        x = solver.x.copy()
        errors = relative(b)
        n_products = 0
        milestone = math.inf
        deadline = 0
        while errors.max() > _AIM and n_products < max_products:
            if errors.max() < milestone / 2:
                milestone = errors.max()
                deadline = n_products + _PATIENCE
            if n_products == deadline:
                break
            solver.step(errors > _AIM)
            if not np.isfinite(solver.x).all():  # no curvature: the matrix is singular
                break
            x[:] = solver.x
            errors = relative(solver.residuals)
            n_products += 1
        error = float(relative(b - multiply(x)).max())
    outcome = Outcome.SOLVED if error <= _ACCEPTED else Outcome.STALLED
    return Solution(x.T * sizes, outcome, error)


class _Preconditioner:
    """(F'F + shift I)^-1, up to a constant, by Woodbury's identity. F'F is near S K S, and a
    target's shift is its alpha plus the mean diagonal of the rest."""

    def __init__(self, system: System) -> None:
        n = len(system.rows)
        room = max(_FACTOR_BYTES / 8 / n, _LEAST_RANK)
        max_rank = int(min(n, _RANK_PER_ROOT * n**0.5, room))
        block = functools.partial(scaled_block, system)
        n_threads = system.K.context.n_threads
        enough = _REST_SHARE * system.alphas.min()
        factor, rest = sampled_factor(block, n, max_rank, enough, n_threads)
        self._factor = factor
        self._n_threads = n_threads

        rank = len(factor)
        gram = np.zeros((rank, rank))
        for part in pieces(n, _GRAM_DEPTH):
            add_gram(gram, factor[:, part].T, 1, n_threads)
        shifts = system.alphas + rest / n + _NEGLIGIBLE * gram.trace()
        if rank == 0:
            shifts[:] = 1
        # Targets whose shifts are alike share a triangle.
        _, firsts, self._groups = np.unique(
            np.round(np.log2(shifts)), return_index=True, return_inverse=True
        )
        self._triangles = [
            cholesky(gram + shift * np.eye(rank), n_threads) for shift in shifts[firsts]
        ]

    def apply(self, residuals: Floats, out: Floats) -> Floats:
        factor = self._factor
        for targets in pieces(len(residuals), BLAS_OPERATIONS / max(factor.size, 1)):
            along = thin_product(factor, residuals[targets].T, self._n_threads)
            for group, upper in enumerate(self._triangles):
                members = self._groups[targets] == group
                along[:, members] = solve_cholesky(upper, along[:, members])
            out[targets] = residuals[targets] - thin_product(along.T, factor, self._n_threads)
        return out
