"""Checking a training kernel matrix that the user computed. It is read once, and not copied."""

import warnings
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import assert_all_finite

from svmfast._data._square import skew_product
from svmfast._parallel._pieces import NUMBERS, pieces
from svmfast._parallel._threads import threads_for_pass

# Relative to the large entries. Kernels that were computed in float32 stay well under it.
_MAX_ASYMMETRY = 1e-4


def check_square(matrix: Any) -> None:
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(
            "Precomputed matrix must be a square matrix. "
            f"Input is a {matrix.shape[0]}x{matrix.shape[1]} matrix."
        )


def asymmetry(matrix: Any, n_threads: int) -> float:
    """About the largest |K[i, j] - K[j, i]| over the largest entry. NaN and infinity are refused.

    Any pair of entries that differ shows in (K - K') v, for a v without pattern or small entries.
    The row where it shows most is then compared with its column.
    """
    check_square(matrix)
    n = matrix.shape[0]
    probe = np.sin(np.arange(1.0, n + 1) ** 2)
    probe += np.copysign(1, probe)
    with np.errstate(all="ignore"):
        if sp.issparse(matrix):
            skew = matrix @ probe - probe @ matrix
        else:
            rows = matrix if matrix.strides[1] == matrix.itemsize else matrix.T
            team = threads_for_pass(matrix.size, n_threads)
            skew = np.zeros(n)
            for part in pieces(n, 4 * NUMBERS / n):
                skew += skew_product(rows, probe, part, team)
            for part in pieces(0 if np.isfinite(skew).all() else n, NUMBERS / n):
                assert_all_finite(rows[part], input_name="X")
        worst = np.abs(skew).argmax()
        row = matrix[worst : worst + 1]
        column = matrix[:, worst : worst + 1].T
        size = max(abs(row).max(), abs(column).max(), np.abs(matrix.diagonal()).max())
        return float(abs(row - column).max() / size) if size else 0.0


def warn_if_asymmetric(share: float, consequence: str, stacklevel: int) -> None:
    if share > _MAX_ASYMMETRY:
        message = f"The kernel matrix is not symmetric, so {consequence}. Use (K + K.T) / 2."
        warnings.warn(message, stacklevel=stacklevel + 1)
