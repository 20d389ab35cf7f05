"""Damped least squares by Householder's QR, to which the scale of each column is no matter."""

from collections.abc import Callable

import numpy as np
from scipy.linalg.lapack import dtpmqrt, dtpqrt

from svmfast._linalg._blas_cholesky import solve_triangular
from svmfast._parallel._pieces import BLAS_OPERATIONS, pieces
from svmfast._types import Floats

_PANEL = 64  # reflections that are applied together
_MAX_STRIP_ROWS = 4096


def least_squares(
    rows_of: Callable[[slice], Floats], width: int, b: Floats, damping: float
) -> tuple[Floats, Floats]:
    """The x that minimises |A x - b|^2 + |damping x|^2, and U with U'U = A'A + damping^2 I.

    A has `width` columns, and `rows_of` gives it in strips, each once. b has columns too.
    """
    both = np.zeros((width, width + b.shape[1]))  # U, and beside it Q'b
    np.fill_diagonal(both, damping)
    height = min(BLAS_OPERATIONS / (4 * _PANEL * both.shape[1]), _MAX_STRIP_ROWS)
    for rows in pieces(len(b), height):
        strip = np.asfortranarray(np.hstack([rows_of(rows), b[rows]]))
        for panel in pieces(width, _PANEL):
            rest = slice(panel.stop, None)
            size = min(panel.stop - panel.start, _PANEL // 2)
            both[panel, panel], v, t, _ = dtpqrt(0, size, both[panel, panel], strip[:, panel])
            both[panel, rest], strip[:, rest], _ = dtpmqrt(
                0, v, t, both[panel, rest], strip[:, rest], trans="T", overwrite_b=True
            )
    upper = both[:, :width]
    return solve_triangular(upper, both[:, width:]), upper
