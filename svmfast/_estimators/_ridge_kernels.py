"""KernelRidge's kernels: which of them the tiles compute, and scikit-learn's for the others."""

from typing import Any

import numpy as np
from sklearn.metrics.pairwise import pairwise_kernels

from svmfast._data._samples import as_stored
from svmfast._data._table import as_table
from svmfast._kernel._callable import CallableOperator
from svmfast._kernel._kernels import FORMULAS, KINDS, Kernel
from svmfast._parallel._context import Context
from svmfast._parallel._pieces import BLAS_OPERATIONS, NUMBERS

# What the core calls any kernel whose values it is handed.
PRECOMPUTED = Kernel("precomputed")
_SHORT_ROW = 10 * np.finfo(float).eps  # the length under which `normalize` takes a row for empty


def choose_ridge_kernel(ridge: Any, X: Any) -> Kernel:
    """The formula for these samples, or PRECOMPUTED if the tiles have none."""
    name = _name(ridge)
    if callable(name) or name not in FORMULAS:
        return PRECOMPUTED
    if "degree" in KINDS[name].parameters and ridge.degree % 1 != 0:
        return PRECOMPUTED
    if name == "cosine" and _has_short_rows(X):
        return PRECOMPUTED
    return Kernel(name, ridge._gamma(X), int(ridge.degree), float(ridge.coef0))


def needs_pairwise_kernels(ridge: Any, kernel: Kernel, X: Any) -> bool:
    """Whether a model with this chosen kernel must be applied to X through `pairwise_operator`."""
    if kernel is PRECOMPUTED:
        return bool(ridge.kernel != "precomputed")
    return kernel.name == "cosine" and _has_short_rows(X)


def _has_short_rows(X: Any) -> bool:
    """Whether scikit-learn's cosine kernel would leave a dense row unscaled."""
    if not isinstance(X, np.ndarray):
        return False
    samples = as_stored(as_table(X))
    is_short = samples.squared_norms(1) < _SHORT_ROW**2
    return bool(is_short.any() and (samples.own_products(False, 1)[is_short] > 0).any())


def pairwise_operator(ridge: Any, X: Any, Y: Any, context: Context) -> CallableOperator:
    """K(X, Y) by `pairwise_kernels`. A callable gets the samples in their own dtype."""
    metric = _name(ridge)
    if callable(metric):
        A = X
        B = Y
        options = {} if ridge.kernel_params is None else ridge.kernel_params
    else:
        A = as_table(X)
        B = A if Y is X else as_table(Y)
        options = {"gamma": ridge._gamma(X), "degree": ridge.degree, "coef0": ridge.coef0}

    def function(rows: Any, columns: Any) -> Any:
        entries = pairwise_kernels(rows, columns, metric, filter_params=True, **options)
        if not np.isfinite([entries.min(), entries.max()]).all():
            raise ValueError(f"The kernel {metric!r} gave NaN or infinity on this data.")
        return entries

    row_length = 1 + max(A.size / A.shape[0], B.size / B.shape[0])
    uses_blas = metric in ("cosine", "poly") and isinstance(A, np.ndarray)
    operations = BLAS_OPERATIONS if uses_blas else 2 * NUMBERS
    piece_size = min(NUMBERS / 4, operations / row_length)
    return CallableOperator(function, A, B, context, piece_size=piece_size, symmetric=True)


def _name(ridge: Any) -> Any:
    return "poly" if ridge.kernel == "polynomial" else ridge.kernel
