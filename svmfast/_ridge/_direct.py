"""Solving the system by a factorisation: Cholesky, or QR where that fails."""

import contextlib
import functools
import itertools

import numpy as np

from svmfast._linalg import _blas_cholesky
from svmfast._linalg._blas_cholesky import cholesky, solve_cholesky
from svmfast._linalg._pivoted_cholesky import sampled_factor
from svmfast._linalg._qr import least_squares
from svmfast._parallel._pieces import pieces
from svmfast._ridge._system import Outcome, Solution, System, scaled_block, scaled_matmul
from svmfast._types import Floats

_EPS = float(np.finfo(float).eps)
# The share of the targets' size that rounding may reach in predictions without a warning.
_MAX_NOISE = 1e-3
# A factor of K that is off by more than this share shows that K is indefinite.
_MAX_FACTOR_ERROR = 1e-10
# Relative to the matrix: from its rounding to where that no longer shows in x.
_DAMPINGS = (_EPS, 1e-14, 1e-12, 1e-8)
_AS_WELL = 1.01  # a residual within this factor of the least


def solve_directly(system: System, is_symmetric: bool) -> Solution:
    """One factorisation for each distinct alpha."""
    solve = _by_cholesky if is_symmetric else _by_qr
    if len(system.alphas) == 1:
        return solve(system, system.targets, system.alphas[0])
    x = np.empty_like(system.targets)
    result = Solution(x)
    for alpha in np.unique(system.alphas):
        chosen = system.alphas == alpha
        solution = solve(system, system.targets[:, chosen], alpha)
        x[:, chosen] = solution.x
        if solution.outcome is not Outcome.SOLVED:
            result = solution._replace(x=x)
    return result


def _by_cholesky(system: System, targets: Floats, alpha: float) -> Solution:
    """The factor overwrites the one copy of K."""
    upper = _upper_triangle(system)
    lengths = np.sqrt(np.abs(upper.diagonal()))
    upper.flat[:: len(upper) + 1] += alpha
    with contextlib.suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
        x = solve_cholesky(cholesky(upper, system.K.context.n_threads), targets)
        # An entry of K is rounded by about eps lengths[i] lengths[j].
        relative = np.nan_to_num(x / np.abs(targets).max(axis=0))
        noise = _EPS * lengths.max() * np.linalg.norm(lengths[:, None] * relative, axis=0).max()
        if noise <= _MAX_NOISE:
            return Solution(x)
        return Solution(x, Outcome.ILL_CONDITIONED, noise)
    del upper

    factor = _semidefinite_factor(system, np.where(lengths > 0, lengths, 1))
    if factor is None:
        return _by_qr(system, targets, alpha)
    # The shortest solution lies in the range of K, which the rows of F span.
    images = scaled_matmul(system, factor.T) + alpha * factor.T
    along, _ = least_squares(images.__getitem__, len(factor), targets, 0)
    return Solution(factor.T @ along, Outcome.SINGULAR)


def _upper_triangle(system: System) -> Floats:
    n = len(system.rows)
    parts = list(pieces(n, _blas_cholesky.SIDE))
    if len(parts) == 1:
        return scaled_block(system, parts[0], parts[0])
    matrix = np.zeros((n, n))
    for rows, columns in itertools.combinations_with_replacement(parts, 2):
        matrix[rows, columns] = scaled_block(system, rows, columns)
    return matrix


def _semidefinite_factor(system: System, lengths: Floats) -> Floats | None:
    """F with F'F = S K S to the rounding of each entry, or None if K is indefinite."""
    normalised = system._replace(scale=system.scale / lengths)
    n = len(lengths)
    factor, _ = sampled_factor(functools.partial(scaled_block, normalised), n, n, 0)
    probe = np.random.default_rng(0).normal(size=(n, 1))
    image = scaled_matmul(normalised, probe)
    error = np.linalg.norm(image - factor.T @ (factor @ probe))
    if error > _MAX_FACTOR_ERROR * np.linalg.norm(image):
        return None
    factor *= lengths
    return factor


def _by_qr(system: System, targets: Floats, alpha: float) -> Solution:
    """For any matrix. Damping at its rounding changes no solution. If there is none, the most
    damping that fits as well leaves the least-squares one."""
    n = len(targets)

    def strip(rows: slice) -> Floats:
        block = scaled_block(system, rows, slice(None))
        block[:, rows].flat[:: len(block) + 1] += alpha
        return block

    def times_matrix(x: Floats) -> Floats:
        return scaled_matmul(system, x) + alpha * x

    probe = np.random.default_rng(0).normal(size=(n, 1))
    size = float(np.abs(times_matrix(probe)).max())
    if size == 0:
        size = 1.0
    best = np.zeros_like(targets)
    least = np.full(targets.shape[1], np.inf)
    for damping in _DAMPINGS:
        x, upper = least_squares(strip, n, targets, damping * size)
        del upper  # it is as large as K
        errors = np.hypot.reduce(times_matrix(x) - targets, initial=0)
        if damping == _EPS and (errors <= _MAX_NOISE * np.abs(targets).max(axis=0)).all():
            return Solution(x)
        best = np.where(errors <= _AS_WELL * least, x, best)
        least = np.minimum(least, errors)
    return Solution(best, Outcome.SINGULAR)
