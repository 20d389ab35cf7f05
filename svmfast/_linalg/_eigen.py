"""Eigenvalues of a symmetric matrix. LAPACK's one call would keep Ctrl-C out for seconds.

Reference: Dongarra, Hammarling and Sorensen, "Block reduction of matrices to condensed forms for
eigenvalue computations" (1989).
"""

import itertools
import math
from typing import NamedTuple

import numpy as np
import scipy.linalg
from scipy.linalg.blas import dnrm2, dsymv
from scipy.linalg.lapack import dlarfg

from svmfast._linalg._blas_cholesky import SIDE, cholesky
from svmfast._linalg._tridiagonal import eigenpairs
from svmfast._parallel._pieces import BLAS_OPERATIONS, pieces
from svmfast._parallel._poll import let_signals_in
from svmfast._types import Floats

_PANEL = 64  # reflections that are applied to the rest of the matrix together
_STRIP = 256  # rows or columns in a piece
_MAX_WHOLE = 1000  # rows of a matrix that LAPACK solves in the time of a piece


class Tridiagonal(NamedTuple):
    """A symmetric matrix as Q T Q', where Q is a product of reflections I - tau v v'."""

    diagonal: Floats
    off_diagonal: Floats
    panels: list[tuple[Floats, Floats]]  # the v as rows, less their leading zeros, and their tau
    unit: float  # of the entries of T

    def reflect_back(self, vectors: Floats) -> None:
        """Overwrite eigenvectors of T, which are rows, with those of the matrix."""
        for V, taus in reversed(self.panels):
            # The panel's reflections together are I - V' mix V.
            mix = np.diag(taus)
            products = V @ V.T
            for j in range(1, len(V)):
                mix[:j, j] = -taus[j] * (mix[:j, :j] @ products[:j, j])
            for rows in pieces(len(vectors), _STRIP):
                tails = vectors[rows, -V.shape[1] :]
                tails -= tails @ V.T @ mix.T @ V


def symmetrise(matrix: Floats) -> tuple[float, float]:
    """Overwrite A with (A + A') / 2. Returns the Frobenius norms of A and of A - A'."""
    strips = list(pieces(len(matrix), _STRIP))
    size = math.hypot(*(dnrm2(matrix[rows].ravel()) for rows in pieces(len(matrix), _STRIP)))
    asymmetry = 0.0
    for rows, columns in itertools.combinations_with_replacement(strips, 2):
        let_signals_in()
        above = matrix[rows, columns]
        below = matrix[columns, rows].T
        n_copies = 1 if rows is columns else 2  # of this block's differences in A - A'
        asymmetry = math.hypot(asymmetry, math.sqrt(n_copies) * dnrm2((above - below).ravel()))
        mean = above / 2 + below / 2
        above[:] = mean
        below[:] = mean
    return size, asymmetry


def least_eigenpair(matrix: Floats) -> tuple[float, Floats]:
    """Reflect the matrix to tridiagonal form, solve that, and reflect the vector back."""
    form = _tridiagonal(matrix)
    values, vectors = scipy.linalg.eigh_tridiagonal(
        form.diagonal, form.off_diagonal, select="i", select_range=(0, 0)
    )
    form.reflect_back(vectors.T)
    return float(values[0] * form.unit), vectors[:, 0]


def absolute_factor(matrix: Floats, floor: float) -> Floats:
    """Cholesky's U for the matrix with its eigenvalues made positive, and at least `floor` times
    the largest. The matrix is overwritten."""
    form = None
    if len(matrix) <= _MAX_WHOLE:
        values, columns = np.linalg.eigh(matrix)
        vectors = columns.T
    else:
        form = _tridiagonal(matrix)
        values, vectors = eigenpairs(form.diagonal, form.off_diagonal)
        values *= form.unit
    least = floor * np.abs(values).max()
    if least == 0:
        least = 1.0
    increases = np.maximum(np.abs(values), least) - values
    raised = np.flatnonzero(increases)
    for part in pieces(len(raised), _STRIP):
        vectors[part] = vectors[raised[part]] * np.sqrt(increases[raised[part], None])
    vectors = vectors[: len(raised)]
    if form is not None:
        form.reflect_back(vectors)
    for rows in pieces(len(matrix), min(SIDE, BLAS_OPERATIONS / (1 + 2 * vectors.size))):
        matrix[rows, rows.start :] += vectors[:, rows].T @ vectors[:, rows.start :]
    del vectors
    cholesky(matrix)
    for rows in pieces(len(matrix), _STRIP):
        matrix[rows] = np.triu(matrix[rows], rows.start)
    return matrix


def _tridiagonal(matrix: Floats) -> Tridiagonal:
    n = len(matrix)
    size = max(np.abs(matrix[rows]).max() for rows in pieces(n, _STRIP))
    if size == 0:
        size = 1.0
    rest = np.empty((n, n), order="F")  # only its lower triangle is kept
    for rows in pieces(n, _STRIP):
        rest[:, rows] = matrix[rows].T / size
    panels = []
    diagonal = np.empty(n)
    off_diagonal = np.zeros(n)
    for panel in pieces(n, _PANEL):
        width = panel.stop - panel.start
        # Within a panel, the matrix is rest - V'W - W'V.
        V = np.zeros((width, len(rest)))
        W = np.zeros((width, len(rest)))
        taus = np.zeros(width)
        for j in range(width):
            let_signals_in()
            column = rest[j:, j] - V[:j, j] @ W[:j, j:] - W[:j, j] @ V[:j, j:]
            diagonal[panel.start + j] = column[0]
            v = V[j]
            if len(column) == 1:
                break
            v[j + 1] = 1
            if len(column) == 2:  # nothing is left to reflect away
                off_diagonal[panel.start + j] = column[1]
                continue
            head, tail, tau = dlarfg(len(column) - 1, column[1], column[2:])
            off_diagonal[panel.start + j] = head
            v[j + 2 :] = tail
            w = tau * (dsymv(1, rest, v, lower=1) - W[:j] @ v @ V[:j] - V[:j] @ v @ W[:j])
            W[j, j + 1 :] = (w - tau / 2 * (w @ v) * v)[j + 1 :]
            taus[j] = tau
        panels.append((V, taus))
        if width < len(rest):
            rest = _after_panel(rest, V[:, width:], W[:, width:])
    return Tridiagonal(diagonal, off_diagonal[:-1], panels, float(size))


def _after_panel(rest: Floats, V: Floats, W: Floats) -> Floats:
    """The lower triangle of rest - V'W - W'V past the panel, at the start of rest's memory."""
    width, n = V.shape
    result = rest.ravel("F")[: n * n].reshape((n, n), order="F")
    trailing = rest[width:, width:]
    left = np.vstack([V, W])
    right = np.vstack([W, V])
    for columns in pieces(n, _STRIP):
        rows = slice(columns.start, None)
        result[rows, columns] = trailing[rows, columns] - (left[:, columns].T @ right[:, rows]).T
    return result
