"""Cholesky's factorisation of one large matrix by BLAS, a piece at a time, and solves with it.

Pieces let Ctrl-C in. They also avoid OpenBLAS's threaded symmetric update, which crashes in one
Cholesky factorisation of 16,000 rows. Nothing here looks for NaN.
"""

import numpy as np

from svmfast._parallel._pieces import pieces
from svmfast._types import Floats

SIDE = 1024  # a product of two such squares is a piece


def cholesky(matrix: Floats) -> Floats:
    """Overwrite the upper triangle with U, where U'U is the matrix, or raise LinAlgError."""
    import scipy.linalg  # only now, as it is slow to import

    parts = list(pieces(len(matrix), SIDE))
    for i, rows in enumerate(parts):
        for columns in parts[i:]:
            square = matrix[rows, columns]
            for above in pieces(rows.start, 2 * SIDE):
                square -= matrix[above, rows].T @ matrix[above, columns]
            if columns is rows:
                corner = scipy.linalg.cholesky(square, check_finite=False)
                square[:] = corner
            else:
                square[:] = scipy.linalg.solve_triangular(corner, square, "T", check_finite=False)
    return matrix


def solve_triangular(upper: Floats, b: Floats, transposed: bool = False) -> Floats:
    """x with U x = b, or U'x = b, for a vector or columns. Only the upper triangle is read."""
    import scipy.linalg  # only now, as it is slow to import

    result = b.copy()
    x = result[:, None] if b.ndim == 1 else result
    parts = list(pieces(len(upper), SIDE))
    if not transposed:
        parts.reverse()
    for columns in pieces(x.shape[1], SIDE):
        for i, rows in enumerate(parts):
            for done in parts[:i]:
                square = upper[done, rows].T if transposed else upper[rows, done]
                x[rows, columns] -= square @ x[done, columns]
            lower = upper[rows, rows].T  # in LAPACK's order
            solved, failed = scipy.linalg.lapack.dtrtrs(
                lower, x[rows, columns], lower=True, trans=not transposed
            )
            if failed:
                raise np.linalg.LinAlgError("The triangle is singular.")
            x[rows, columns] = solved
    return result


def solve_cholesky(upper: Floats, b: Floats) -> Floats:
    """x with U'U x = b."""
    return solve_triangular(upper, solve_triangular(upper, b, transposed=True))
