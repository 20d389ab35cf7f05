"""Solving (S K S + alpha I) x = y, where the diagonal S holds the roots of the sample weights.

Cholesky needs n^2 numbers and n^3 / 3 operations. Conjugate gradients need only products with
K, and few of them once a low-rank factor of K has taken out its large eigenvalues.

Reference: Diaz and others, "Robust, randomized preconditioning for kernel ridge regression"
(arXiv 2304.12465).
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.linalg
from sklearn.exceptions import ConvergenceWarning

from svmfast._common._threads import serial_blas
from svmfast._common._types import Floats, Indices
from svmfast._gram._kernel_blocks import KernelBlocks
from svmfast._gram._low_rank import sampled_factor

# K is too large to hold beyond this many rows, which take 3.2 GB.
_MAX_HELD_ROWS = 20_000
# Rows of K that are made or factored at once. Strips let Ctrl-C in, and avoid OpenBLAS's threaded
# symmetric update, which crashes in one Cholesky factorisation of 16,000 rows.
_STRIP = 1024
# Iterations pay only if Cholesky costs more than the preconditioner and a usual run of them.
_USUAL_PRODUCTS = 25
# Residuals relative to the targets. Iterations aim at the first. Rounding can leave the true
# residual above their estimate of it, so it is computed afresh and held to the second.
_AIM = 1e-10
_ACCEPTED = 1e-7
# Iterations that may pass without halving the residual.
_PATIENCE = 100
# The factor costs 2 n rank^2 operations. At this many times sqrt(n), that is a few products.
_RANK_PER_ROOT = 8
# The factor's memory, unless that leaves it less than the least rank.
_FACTOR_BYTES = 4e8
_LEAST_RANK = 256
# Parts of K below this share of its size are rounding.
_NEGLIGIBLE = 1e-13


class System(NamedTuple):
    """S K S on the rows that have weight."""

    kernel: KernelBlocks
    rows: Indices
    scale: Floats

    def block(self, some: Indices | slice, others: Indices | slice) -> Floats:
        rows = self.rows[some]
        block = self.kernel.block(rows, rows if others is some else self.rows[others])
        if (self.scale != 1).any():
            block *= self.scale[some, None]
            block *= self.scale[others]
        return block

    def product(self, vectors: Floats) -> Floats:
        scale = self.scale[:, None]
        return scale * self.kernel.product(self.rows, self.rows, scale * vectors)


def solve(
    system: System, targets: Floats, alphas: Floats, entry_cost: float
) -> tuple[Floats, Warning | None]:
    """x, with a column and an alpha per target, and a warning if it is not the exact solution.

    `entry_cost` is the floating-point operations that a product spends on an entry of K.
    Where K can be held, iterations get the work that Cholesky would take, and then give way.
    """
    n = len(targets)
    held = n <= _MAX_HELD_ROWS
    budget = len(np.unique(alphas)) * n / 3 / entry_cost if held else math.inf
    if budget >= _USUAL_PRODUCTS:
        sizes = np.abs(targets).max(axis=0)  # so that no square overflows
        sizes[sizes == 0] = 1
        precondition = _preconditioner(system, alphas)
        with serial_blas(), np.errstate(all="ignore"):
            x, error = _conjugate_gradients(system, targets / sizes, alphas, precondition, budget)
        del precondition
        if error <= _ACCEPTED:
            return x * sizes, None
        if not held:
            return x * sizes, ConvergenceWarning(
                f"Conjugate gradients stopped making progress at a relative residual of "
                f"{error:.2g}. Raise alpha, scale the data, or use a positive semidefinite kernel."
            )

    x, remark = np.empty_like(targets), None
    for alpha in np.unique(alphas):
        chosen = alphas == alpha
        x[:, chosen], singular = _directly(system, targets[:, chosen], alpha)
        if singular:
            remark = UserWarning("K + alpha I is singular. Using the least-squares solution.")
    return x, remark


def _directly(system: System, targets: Floats, alpha: float) -> tuple[Floats, bool]:
    """The solution, and whether the matrix is singular. Factors overwrite the one copy of K."""
    try:
        lower = _cholesky(_whole_matrix(system, alpha)).T
        return scipy.linalg.cho_solve((lower, True), targets, check_finite=False), False
    except np.linalg.LinAlgError:
        pass  # indefinite, as a sigmoid kernel is, or singular
    matrix, cutoff = _whole_matrix(system, alpha).T, len(targets) * np.finfo(float).eps
    x, _, rank, _ = scipy.linalg.lstsq(
        matrix, targets, cutoff, overwrite_a=True, lapack_driver="gelsy"
    )
    return x, rank < len(targets)


def _whole_matrix(system: System, alpha: float) -> Floats:
    """S K S + alpha I, from one triangle of K."""
    n = len(system.rows)
    matrix = np.empty((n, n))
    for first in range(0, n, _STRIP):
        strip, rest = slice(first, first + _STRIP), slice(first + _STRIP, None)
        matrix[strip, strip] = system.block(strip, strip)
        if first + _STRIP < n:
            matrix[strip, rest] = block = system.block(strip, rest)
            matrix[rest, strip] = block.T
    matrix.flat[:: n + 1] += alpha
    return matrix


def _cholesky(matrix: Floats) -> Floats:
    """Overwrite the upper triangle with U, where U'U is the matrix, a strip of rows at a time."""
    for first in range(0, len(matrix), _STRIP):
        rows, above = matrix[first : first + _STRIP, first:], matrix[:first, first:]
        if first:
            rows -= above[:, : len(rows)].T @ above
        corner, rest = np.hsplit(rows, [len(rows)])
        corner[:] = scipy.linalg.cholesky(corner, check_finite=False)
        if rest.size:
            rest[:] = scipy.linalg.solve_triangular(corner, rest, "T", check_finite=False)
    return matrix


def _preconditioner(system: System, alphas: Floats) -> Callable[[Floats], Floats]:
    """Multiplication by (F'F + shift I)^-1, up to a constant, by Woodbury's identity."""
    n = len(system.rows)
    max_rank = int(min(n, _RANK_PER_ROOT * n**0.5, max(_FACTOR_BYTES / 8 / n, _LEAST_RANK)))
    # Once the rest's trace is under alpha, the condition number is under 2.
    factor, rest = sampled_factor(system.block, n, max_rank, alphas.min())
    values, vectors = np.linalg.eigh(factor @ factor.T)
    shifts = alphas + rest / factor.shape[1] + _NEGLIGIBLE * values.max(initial=0)

    def precondition(residuals: Floats) -> Floats:
        along = vectors.T @ (factor @ residuals) / (values[:, None] + shifts)
        result: Floats = residuals - factor.T @ (vectors @ along)
        return result

    return precondition


def _conjugate_gradients(
    system: System,
    targets: Floats,
    alphas: Floats,
    precondition: Callable[[Floats], Floats],
    max_products: float,
) -> tuple[Floats, float]:
    """x and its worst relative residual. The targets iterate in step, to share each product."""

    def dots(a: Floats, b: Floats) -> Floats:
        result: Floats = np.einsum("ij,ij->j", a, b)
        return result

    def errors(residuals: Floats) -> Floats:
        return np.sqrt(dots(residuals, residuals) / np.maximum(dots(targets, targets), 1))

    x, residuals = np.zeros_like(targets), targets.copy()
    directions, previous = np.zeros_like(targets), np.ones(len(alphas))
    n_products, milestone, deadline = 0, math.inf, 0
    while (error := errors(residuals)).max() > _AIM and n_products < max_products:
        if error.max() < milestone / 2:
            milestone, deadline = error.max(), n_products + _PATIENCE
        if n_products == deadline:
            break
        live = error > _AIM
        steepest = precondition(residuals)
        current = dots(residuals, steepest)
        directions = np.where(live, steepest + current / previous * directions, 0)
        images = system.product(directions) + alphas * directions
        steps = np.where(live, current / dots(directions, images), 0)
        if not np.isfinite(steps).all():  # no curvature: the matrix is singular
            break
        x += steps * directions
        residuals -= steps * images
        previous, n_products = current, n_products + 1
    return x, float(errors(targets - system.product(x) - alphas * x).max())
