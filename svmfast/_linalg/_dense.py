"""Cholesky and least squares, a piece at a time.

Pieces let Ctrl-C in. They also avoid OpenBLAS's threaded symmetric update, which crashes in one
Cholesky factorisation of 16,000 rows.
"""

from collections.abc import Callable

import numpy as np
import scipy.linalg
from scipy.linalg.lapack import dtpmqrt, dtpqrt

from svmfast._parallel._pieces import BLAS_OPERATIONS, pieces
from svmfast._types import Floats

SIDE = 1024  # a product of two such squares is a piece
_PANEL = 64  # Householder reflections that are applied together


def cholesky(matrix: Floats) -> Floats:
    """Overwrite the upper triangle with U, where U'U is the matrix."""
    parts = list(pieces(len(matrix), SIDE))
    for i, rows in enumerate(parts):
        for columns in parts[i:]:
            square = matrix[rows, columns]
            for above in pieces(rows.start, 2 * SIDE):
                square -= matrix[above, rows].T @ matrix[above, columns]
            if columns is rows:
                square[:] = corner = scipy.linalg.cholesky(square, check_finite=False)
            else:
                square[:] = scipy.linalg.solve_triangular(corner, square, "T", check_finite=False)
    return matrix


def divide(upper: Floats, targets: Floats, transposed: bool = False) -> Floats:
    """x with U x = targets, or U'x = targets. Only the upper triangle is read."""
    x = targets.copy()
    parts = list(pieces(len(upper), SIDE))
    order = parts if transposed else parts[::-1]
    for columns in pieces(x.shape[1], SIDE):
        for i, rows in enumerate(order):
            for done in order[:i]:
                square = upper[done, rows].T if transposed else upper[rows, done]
                x[rows, columns] -= square @ x[done, columns]
            x[rows, columns] = scipy.linalg.solve_triangular(
                upper[rows, rows], x[rows, columns], int(transposed), check_finite=False
            )
    return x


def divide_twice(upper: Floats, targets: Floats) -> Floats:
    """x with U'U x = targets."""
    return divide(upper, divide(upper, targets, transposed=True))


def reduced(
    rows_of: Callable[[slice], Floats], width: int, targets: Floats, damping: float
) -> tuple[Floats, Floats]:
    """U and c such that |U w - c| has the minimum of |A w - targets|^2 + |damping w|^2.

    This is Householder's QR, to which the scale of each column of A is no matter. A is read
    once, in strips, and U'U = A'A + damping^2 I.
    """
    both = np.zeros((width, width + targets.shape[1]))
    np.fill_diagonal(both, damping)
    for rows in pieces(len(targets), min(BLAS_OPERATIONS / (4 * _PANEL * both.shape[1]), 4 * SIDE)):
        strip = np.asfortranarray(np.hstack([rows_of(rows), targets[rows]]))
        for panel in pieces(width, _PANEL):
            rest = slice(panel.stop, None)
            size = min(panel.stop - panel.start, _PANEL // 2)
            both[panel, panel], v, t, _ = dtpqrt(0, size, both[panel, panel], strip[:, panel])
            both[panel, rest], strip[:, rest], _ = dtpmqrt(
                0, v, t, both[panel, rest], strip[:, rest], trans="T", overwrite_b=True
            )
    return both[:, :width], both[:, width:]
