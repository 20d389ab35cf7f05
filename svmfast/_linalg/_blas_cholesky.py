"""Cholesky's factorisation of one large matrix by BLAS, a piece at a time, and solves with it.

Pieces let Ctrl-C in. They also avoid OpenBLAS's threaded symmetric update, which crashes in one
Cholesky factorisation of 16,000 rows. Nothing here looks for NaN.
"""

import functools

import numpy as np

from svmfast._linalg._products import for_each
from svmfast._parallel._pieces import pieces
from svmfast._types import Floats

SIDE = 1024  # a product of two such squares is a piece
_BANDS = 16  # so that each band has blocks for several threads, while BLAS runs near its best speed


def cholesky(matrix: Floats, n_threads: int = 1) -> Floats:
    """Overwrite the upper triangle with U, where U'U is the matrix, or raise LinAlgError.

    It goes down a band of rows at a time. Threads share the band's blocks, each of which is the
    work of one, so their count changes no bit.
    """
    n = len(matrix)
    height = n if n <= SIDE else min(max(n // _BANDS, SIDE // 4), SIDE // 2)
    parts = list(pieces(n, height))
    for i, rows in enumerate(parts):
        corner = matrix[rows, rows]
        if i > 0:
            operations = 2 * len(corner) * (n - rows.start) * rows.start
            for_each(functools.partial(_reduce, matrix, rows), parts[i:], operations, n_threads)
        _factor(corner)
        if later := parts[i + 1 :]:
            operations = 2 * corner.size * (n - rows.stop)
            for_each(functools.partial(_divide, matrix, rows), later, operations, n_threads)
    return matrix


def _factor(corner: Floats) -> None:
    """The transpose is in LAPACK's order, so a whole matrix is not copied."""
    import scipy.linalg  # only now, as it is slow to import

    lower, failed = scipy.linalg.lapack.dpotrf(corner.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("The matrix is not positive definite.")
    corner[:] = lower.T


def _reduce(matrix: Floats, rows: slice, columns: slice) -> None:
    """Take the products of the rows above from a block."""
    for above in pieces(rows.start, 4 * SIDE):
        matrix[rows, columns] -= matrix[above, rows].T @ matrix[above, columns]


def _divide(matrix: Floats, rows: slice, columns: slice) -> None:
    """Solve for a block by halves, so that most of the work is in products, which free the GIL."""
    import scipy.linalg

    if rows.stop - rows.start <= max(SIDE // 16, 1):
        corner = matrix[rows, rows].T  # in LAPACK's order
        block = matrix[rows, columns].T
        block[:] = scipy.linalg.blas.dtrsm(1, corner, block, side=1, lower=1, trans_a=1)
        return
    middle = (rows.start + rows.stop) // 2
    top = slice(rows.start, middle)
    bottom = slice(middle, rows.stop)
    _divide(matrix, top, columns)
    matrix[bottom, columns] -= matrix[top, bottom].T @ matrix[top, columns]
    _divide(matrix, bottom, columns)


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
