"""Solving (S K S + alpha I) x = y, where the diagonal S holds the roots of the sample weights.

Cholesky needs n^2 numbers and n^3 / 3 operations. Conjugate gradients need only products with
K, and few of them once a low-rank factor of K has taken out its large eigenvalues. Both lose
whatever lies below the rounding of K. Least squares on the kernel's own features does not.

Reference: Diaz and others, "Robust, randomized preconditioning for kernel ridge regression"
(arXiv 2304.12465).
"""

import contextlib
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from svmfast._kernel._kernel_blocks import KernelBlocks
from svmfast._linalg._blas_cholesky import SIDE, cholesky, solve_cholesky
from svmfast._linalg._pivoted_cholesky import sampled_factor
from svmfast._linalg._qr import least_squares
from svmfast._parallel._pieces import BLAS_OPERATIONS, NUMBERS, pieces
from svmfast._types import Floats, Indices

# K is too large to hold beyond this many rows, which take 3.2 GB.
_MAX_HELD_ROWS = 20_000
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
_EPS = float(np.finfo(float).eps)
# The share of the targets' size that rounding may reach in predictions without a warning.
_MAX_NOISE = 1e-3
# Relative to the matrix: from its rounding to where that no longer shows in x.
_DAMPINGS = _EPS, 1e-14, 1e-12, 1e-8
_AS_WELL = 1.01  # a residual within this factor of the least

_ADVICE = "Scale the data, or raise alpha."
_SINGULAR = f"K + alpha I is singular. Using the least-squares solution. {_ADVICE}"


class System(NamedTuple):
    """S K S on the rows that have weight."""

    kernel: KernelBlocks
    rows: Indices
    scale: Floats
    symmetric: bool = True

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
    if budget >= _USUAL_PRODUCTS and (system.symmetric or not held):
        sizes = np.abs(targets).max(axis=0)  # so that no square overflows
        sizes[sizes == 0] = 1
        precondition = _preconditioner(system, alphas)
        with np.errstate(all="ignore"):
            x, error = _conjugate_gradients(system, targets / sizes, alphas, precondition, budget)
        del precondition
        if error <= _ACCEPTED:
            return x * sizes, None
        if not held:
            return x * sizes, ConvergenceWarning(
                f"Conjugate gradients stopped making progress at a relative residual of "
                f"{error:.2g}. Raise alpha, scale the data, or use a positive semidefinite kernel."
            )

    x = np.empty_like(targets)
    remark = None
    for alpha in np.unique(alphas):
        chosen = alphas == alpha
        x[:, chosen], trouble = _directly(system, targets[:, chosen], alpha)
        remark = UserWarning(trouble) if trouble else remark
    return x, remark


def solve_on_features(
    features: Callable[[slice], Floats], width: int, targets: Floats, alphas: Floats
) -> tuple[Floats, Floats]:
    """x and w = Z'x, where S K S = Z Z' and `features` gives rows of Z. No alpha may be 0."""
    x = np.empty_like(targets)
    w = np.empty((width, len(alphas)))
    size = min(NUMBERS, BLAS_OPERATIONS / len(alphas)) / width
    for alpha in np.unique(alphas):
        chosen = alphas == alpha
        weights, upper = least_squares(features, width, targets[:, chosen], math.sqrt(alpha))
        w[:, chosen] = weights
        # The residuals over alpha are x, but cancellation leaves them at odds with w.
        lack = weights.copy()
        for rows in pieces(len(x), size):
            strip = features(rows)
            x[rows, chosen] = (targets[rows, chosen] - strip @ weights) / alpha
            lack -= strip.T @ x[rows, chosen]
        correction = solve_cholesky(upper, lack)
        for rows in pieces(len(x), size):
            x[rows, chosen] += features(rows) @ correction
    return x, w


def _directly(system: System, targets: Floats, alpha: float) -> tuple[Floats, str | None]:
    """The solution, and what is wrong with it. The factor overwrites the one copy of K."""
    if not system.symmetric:
        return _by_qr(system, targets, alpha)
    upper = _upper_triangle(system)
    sizes = np.sqrt(np.abs(upper.diagonal()))
    upper.flat[:: len(upper) + 1] += alpha
    with contextlib.suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
        x = solve_cholesky(cholesky(upper), targets)
        # An entry of K is rounded by about eps sizes[i] sizes[j].
        relative = np.nan_to_num(x / np.abs(targets).max(axis=0))
        noise = _EPS * sizes.max() * np.linalg.norm(sizes[:, None] * relative, axis=0).max()
        return x, None if noise <= _MAX_NOISE else (
            f"K + alpha I is ill-conditioned: rounding may move a prediction by {noise:.1g} times "
            f"the largest target. {_ADVICE}"
        )
    del upper
    factor = _semidefinite_factor(system, np.where(sizes > 0, sizes, 1))
    if factor is None:
        return _by_qr(system, targets, alpha)
    # The shortest solution lies in the range of K, which the rows of F span.
    images = system.product(factor.T) + alpha * factor.T
    along, _ = least_squares(images.__getitem__, len(factor), targets, 0)
    return factor.T @ along, _SINGULAR


def _upper_triangle(system: System) -> Floats:
    matrix = np.zeros((len(system.rows), len(system.rows)))
    parts = list(pieces(len(matrix), SIDE))
    for rows, columns in itertools.combinations_with_replacement(parts, 2):
        matrix[rows, columns] = system.block(rows, columns)
    return matrix


def _semidefinite_factor(system: System, sizes: Floats) -> Floats | None:
    """F with F'F = S K S to the rounding of each entry, or None if K is indefinite."""
    unit = system._replace(scale=system.scale / sizes)
    n = len(sizes)
    factor, _ = sampled_factor(unit.block, n, n, 0)
    probe = np.random.default_rng(0).normal(size=(n, 1))
    image = unit.product(probe)
    if np.linalg.norm(image - factor.T @ (factor @ probe)) > _AIM * np.linalg.norm(image):
        return None
    factor *= sizes
    return factor


def _by_qr(system: System, targets: Floats, alpha: float) -> tuple[Floats, str | None]:
    """For any matrix. Damping at its rounding changes no solution. If there is none, the most
    damping that fits as well leaves the least-squares one."""
    n = len(targets)

    def strip(rows: slice) -> Floats:
        block = system.block(rows, slice(None))
        block[:, rows].flat[:: len(block) + 1] += alpha
        return block

    probe = np.random.default_rng(0).normal(size=(n, 1))
    size = float(np.abs(system.product(probe) + alpha * probe).max()) or 1.0
    best = np.zeros_like(targets)
    least = np.full(targets.shape[1], np.inf)
    for damping in _DAMPINGS:
        x, _ = least_squares(strip, n, targets, damping * size)
        errors = np.hypot.reduce(system.product(x) + alpha * x - targets, initial=0)
        if damping == _EPS and (errors <= _MAX_NOISE * np.abs(targets).max(axis=0)).all():
            return x, None
        best = np.where(errors <= _AS_WELL * least, x, best)
        least = np.minimum(least, errors)
    return best, _SINGULAR


def _preconditioner(system: System, alphas: Floats) -> Callable[[Floats], Floats]:
    """Multiplication by (F'F + shift I)^-1, up to a constant, by Woodbury's identity."""
    n = len(system.rows)
    max_rank = int(min(n, _RANK_PER_ROOT * n**0.5, max(_FACTOR_BYTES / 8 / n, _LEAST_RANK)))
    # Once the rest's trace is under alpha, the condition number is under 2.
    factor, rest = sampled_factor(system.block, n, max_rank, alphas.min())
    square = np.zeros((len(factor), len(factor)))
    for part in pieces(n, BLAS_OPERATIONS / max(square.size, 1)):
        square += factor[:, part] @ factor[:, part].T
    shifts = (
        alphas + rest / n + _NEGLIGIBLE * square.trace() if len(factor) else np.ones(len(alphas))
    )
    octaves = np.round(np.log2(shifts))
    groups = []  # shifts that are alike share a triangle
    for octave in np.unique(octaves):
        chosen = np.flatnonzero(octaves == octave)
        groups.append((chosen, cholesky(square + shifts[chosen[0]] * np.eye(len(square)))))

    def precondition(residuals: Floats) -> Floats:
        result = residuals.copy()
        for some in pieces(len(shifts), BLAS_OPERATIONS / max(factor.size, 1)):
            along = factor @ residuals[:, some]
            for chosen, upper in groups:
                own = chosen[(some.start <= chosen) & (chosen < some.stop)] - some.start
                along[:, own] = solve_cholesky(upper, along[:, own])
            result[:, some] -= factor.T @ along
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

    x = np.zeros_like(targets)
    residuals = targets.copy()
    directions = np.zeros_like(targets)
    previous = np.ones(len(alphas))
    n_products = 0
    milestone = math.inf
    deadline = 0
    while (error := errors(residuals)).max() > _AIM and n_products < max_products:
        if error.max() < milestone / 2:
            milestone = error.max()
            deadline = n_products + _PATIENCE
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
        previous = current
        n_products = n_products + 1
    return x, float(errors(targets - system.product(x) - alphas * x).max())
