"""All eigenpairs of a symmetric tridiagonal matrix by divide and conquer, a piece at a time.

Reference: Gu and Eisenstat, "A divide-and-conquer algorithm for the symmetric tridiagonal
eigenproblem" (1995).
"""

import math

import numpy as np
from scipy.linalg.lapack import dlasd4

from svmfast._parallel._pieces import BLAS_OPERATIONS, pieces
from svmfast._parallel._poll import let_signals_in
from svmfast._types import Floats, Indices

_MAX_UNDIVIDED = 256
# Deflation may move the matrix by this share of its norm.
_NEGLIGIBLE = 16 * np.finfo(float).eps

# Two coordinates, a cosine and a sine.
Rotation = tuple[int, int, float, float]


def eigenpairs(diagonal: Floats, off_diagonal: Floats) -> tuple[Floats, Floats]:
    """The values, in no order, and the vectors as rows."""
    n = len(diagonal)
    let_signals_in()
    if n <= _MAX_UNDIVIDED:
        values, columns = np.linalg.eigh(np.diag(diagonal) + np.diag(off_diagonal, -1))
        return values, columns.T

    # The matrix is its two halves, plus a term of rank one that joins them.
    half = n // 2
    link = off_diagonal[half - 1]
    diagonal = diagonal.copy()
    diagonal[half - 1 : half + 1] -= abs(link)
    top_values, top = eigenpairs(diagonal[:half], off_diagonal[: half - 1])
    bottom_values, bottom = eigenpairs(diagonal[half:], off_diagonal[half:])
    values = np.concatenate([top_values, bottom_values])
    z = np.concatenate([top[:, -1], math.copysign(1, link) * bottom[:, 0]])
    vectors = _add_rank_one(values, z, abs(link))
    for rows in pieces(n, BLAS_OPERATIONS / n**2):
        vectors[rows, :half] = vectors[rows, :half] @ top
        vectors[rows, half:] = vectors[rows, half:] @ bottom
    return values, vectors


def _add_rank_one(values: Floats, z: Floats, rho: float) -> Floats:
    """The eigenvectors of diag(values) + rho z z', as rows. `values` become its eigenvalues."""
    coupled, rotations = _deflate(values, z, rho)
    n = len(values)
    vectors = np.empty((n, n))
    for rows in pieces(n, _MAX_UNDIVIDED):
        vectors[rows] = np.eye(rows.stop - rows.start, n, rows.start)
    if len(coupled):
        values[coupled], inner = _solve_secular(values[coupled], z[coupled], rho)
        for rows in pieces(len(coupled), _MAX_UNDIVIDED):
            vectors[np.ix_(coupled[rows], coupled)] = inner[rows]
    for i, j, cosine, sine in reversed(rotations):
        let_signals_in()
        vectors[:, [i, j]] = vectors[:, [i, j]] @ [[cosine, -sine], [sine, cosine]]
    return vectors


def _deflate(values: Floats, z: Floats, rho: float) -> tuple[Indices, list[Rotation]]:
    """The coordinates that z couples, by ascending value. Of two with the same value, a rotation
    of z keeps only one."""
    least = _NEGLIGIBLE * max(np.abs(values).max(), rho)
    coupled: list[int] = []
    rotations = []
    for j in np.argsort(values).tolist():
        if rho * abs(z[j]) <= least:
            continue
        if coupled and values[j] - values[coupled[-1]] <= least:
            i = coupled.pop()
            length = math.hypot(z[i], z[j])
            rotations.append((i, j, z[j] / length, z[i] / length))
            z[j] = length
        coupled.append(j)
    return np.array(coupled, int), rotations


def _solve_secular(values: Floats, z: Floats, rho: float) -> tuple[Floats, Floats]:
    """The eigenpairs of diag(values) + rho z z', for ascending values and a z without zeros.

    SciPy has LAPACK's root finder only for singular values, so the values go in as squares."""
    n = len(values)
    length = np.linalg.norm(z)
    size = values[-1] - values[0] + rho * length**2
    poles = np.sqrt((values - values[0]) / size)
    unit_z = z / length
    roots = np.empty(n)
    distances = np.empty((n, n))  # from each root to the poles
    # The z for which the computed roots are exact keeps the vectors orthogonal.
    exact_squares = np.ones(n)
    for i in range(n):
        let_signals_in()
        differences, root, sums, failed = dlasd4(i, poles, unit_z, rho * length**2 / size)
        if failed:
            raise np.linalg.LinAlgError("Eigenvalues did not converge")
        roots[i] = root
        distances[i] = differences * sums
        between_poles = (poles - poles[i]) * (poles + poles[i])
        between_poles[i] = 1
        exact_squares *= distances[i] / between_poles
    exact_z = np.copysign(np.sqrt(np.abs(exact_squares)), z)
    for rows in pieces(n, _MAX_UNDIVIDED):
        vectors = exact_z / distances[rows]
        distances[rows] = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return values[0] + size * roots**2, distances
