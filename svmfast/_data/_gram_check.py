"""Checking a kernel matrix that the user computed, or that a callable kernel returns."""

import warnings
from typing import Any

import numpy as np

from svmfast._data import _sparse as sp
from svmfast._data._check import as_samples, count_rows, require_finite
from svmfast._data._containers import computed
from svmfast._data._square import skew_product
from svmfast._data._table import FLOAT_DTYPES, as_table, canonical_csr
from svmfast._parallel._blas import guarded_blas
from svmfast._parallel._pieces import NUMBERS, pieces
from svmfast._parallel._threads import threads_for_pass
from svmfast._types import Floats

# Relative to the large entries. Kernels that were computed in float32 stay well under it.
_MAX_ASYMMETRY = 1e-4
_COMPARED_WHOLE = 100  # rows, up to which that takes less than the calls for a probe do


def as_kernel_matrix(X: Any) -> Any:
    """What `as_samples` left in place, as float64 or float32 whose rows or columns are contiguous.
    It is not copied if it is that already, and may still hold NaN."""
    if not isinstance(X, np.ndarray):
        raise TypeError("Sparse precomputed kernels are not supported.")
    if X.dtype not in FLOAT_DTYPES:
        return as_table(X)
    if X.flags.aligned and X.itemsize in X.strides:
        return X
    return X.copy()


def call_kernel(kernel: Any, X: Any, training_rows: Any) -> Floats:
    """A callable kernel's matrix between the user's own objects."""
    X = computed(X)
    with guarded_blas():  # most kernels multiply matrices
        matrix = kernel(X, training_rows)
    return kernel_result(matrix, (count_rows(X), count_rows(training_rows)))


def kernel_result(matrix: Any, expected: tuple[int, int]) -> Floats:
    """What a callable kernel returned, as a finite array of the expected shape."""
    matrix = computed(matrix)
    if np.shape(matrix) != expected:
        raise ValueError(
            f"The kernel matrix has shape {np.shape(matrix)}; it should be {expected}. "
            "A callable kernel takes two sets of samples, not two samples."
        )
    if sp.issparse(matrix):
        matrix = canonical_csr(matrix).toarray()
    checked: Floats = as_samples(matrix, in_place=False, name="the kernel's result")
    return checked


def check_gram(matrix: Floats, n_threads: int = 1) -> None:
    """An SVM's training kernel matrix must be square and finite, and should be symmetric. It is
    read once, and not copied."""
    consequence = "the fit has no optimum and kkt_gap_ no meaning"
    warn_if_asymmetric(asymmetry(matrix, n_threads), consequence, stacklevel=5)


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
    if n <= _COMPARED_WHOLE and isinstance(matrix, np.ndarray):
        require_finite(matrix)
        with np.errstate(all="ignore"):
            difference = (matrix - matrix.T).max()
            return float(difference / np.abs(matrix).max()) if difference else 0.0
    probe = np.sin(np.arange(1.0, n + 1) ** 2)
    probe += np.copysign(1, probe)
    with np.errstate(all="ignore"):
        if sp.issparse(matrix):
            skew = matrix @ probe - probe @ matrix
        else:
            rows = matrix if matrix.strides[1] == matrix.itemsize else matrix.T
            n_threads = threads_for_pass(matrix.size, n_threads)
            skew = np.zeros(n)
            for part in pieces(n, 4 * NUMBERS / n):
                skew += skew_product(rows, probe, part, n_threads)
            if not np.isfinite(skew).all():
                require_finite(rows)
        worst = np.abs(skew).argmax()
        row = matrix[worst : worst + 1]
        column = matrix[:, worst : worst + 1].T
        size = max(abs(row).max(), abs(column).max(), np.abs(matrix.diagonal()).max())
        return float(abs(row - column).max() / size) if size else 0.0


def warn_if_asymmetric(amount: float, consequence: str, stacklevel: int) -> None:
    if amount > _MAX_ASYMMETRY:
        message = f"The kernel matrix is not symmetric, so {consequence}. Use (K + K.T) / 2."
        warnings.warn(message, stacklevel=stacklevel + 1)
