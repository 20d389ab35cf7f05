"""The least eigenvalue of a symmetric matrix. LAPACK's one call would keep Ctrl-C out for seconds.

Reference: Dongarra, Hammarling and Sorensen, "Block reduction of matrices to condensed forms for
eigenvalue computations" (1989).
"""

import numpy as np
import scipy.linalg
from scipy.linalg.blas import dsymv, dsyr2k
from scipy.linalg.lapack import dlarfg

from svmfast._common._pieces import pieces
from svmfast._common._types import Floats

_PANEL = 64  # reflections that are applied to the rest of the matrix together


def least_eigenpair(matrix: Floats) -> tuple[float, Floats]:
    """Reflect the matrix to tridiagonal form, solve that, and reflect the vector back."""
    n, size = len(matrix), np.abs(matrix).max() or 1.0
    rest, reflections = np.asfortranarray(matrix.T / size), []  # only its lower triangle is kept
    diagonal, beside = np.empty(n), np.zeros(n)
    for panel in pieces(n, _PANEL):
        width = panel.stop - panel.start
        V, W = np.zeros((2, width, len(rest)))  # so far, the matrix is rest - V'W - W'V
        for j in range(width):
            column = rest[j:, j] - V[:j, j] @ W[:j, j:] - W[:j, j] @ V[:j, j:]
            diagonal[panel.start + j], v = column[0], V[j]
            if len(column) == 1:
                break
            head, tail, tau = (
                dlarfg(len(column) - 1, column[1], column[2:])
                if len(column) > 2
                else (column[1], (), 0.0)
            )
            beside[panel.start + j], v[j + 1], v[j + 2 :] = head, 1, tail
            w = tau * (dsymv(1, rest, v, lower=1) - W[:j] @ v @ V[:j] - V[:j] @ v @ W[:j])
            W[j, j + 1 :] = (w - tau / 2 * (w @ v) * v)[j + 1 :]
            reflections.append((v, tau))
        if width < len(rest):
            rest = dsyr2k(-1, V.T[width:], W.T[width:], 1, rest[width:, width:], lower=1)
    (least,), vectors = scipy.linalg.eigh_tridiagonal(
        diagonal, beside[:-1], select="i", select_range=(0, 0)
    )
    vector = vectors[:, 0]
    for v, tau in reversed(reflections):
        vector[-len(v) :] -= tau * (v @ vector[-len(v) :]) * v
    return float(least * size), vector
