"""Kernel matrices, a test of Mercer's condition, and the polynomial kernel's own features.

The kernels and the defaults of their parameters are those of `svmfast.SVC`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp

from svmfast._data._check import count_rows
from svmfast._data._gram_check import call_kernel, kernel_result
from svmfast._data._samples import to_samples
from svmfast._estimators._kernel_svm import KERNEL_CONSTRAINTS
from svmfast._estimators._sklearn_private import (
    Interval,
    StrOptions,
    validate_parameter_constraints,
)
from svmfast._estimators._validation import check_X
from svmfast._kernel._features import count_features, polynomial_features
from svmfast._kernel._gamma import choose_kernel
from svmfast._kernel._kernels import FORMULAS, KINDS, Kernel
from svmfast._kernel._operator import FormulaOperator, every_row, stored_alike
from svmfast._linalg._eigen import least_eigenpair, symmetrise
from svmfast._parallel._blas import guarded_blas, serial_blas
from svmfast._parallel._context import Context
from svmfast._parallel._pieces import NUMBERS, pieces
from svmfast._parallel._threads import thread_count
from svmfast._types import Floats, Table

__all__ = ["MercerReport", "check_mercer", "gram", "polynomial_feature_map"]

# An eigenvalue of a matrix this large takes seconds.
_MAX_MERCER_ROWS = 5000
# The relative error that an entry may have. Tiles lose up to a thousand units of roundoff.
# Unknown code may lose half of float64's digits, or 64 units of a shorter type.
_TILE_ERROR = 1e-11
_FOREIGN_ERROR = 2.0**-26
_FOREIGN_UNITS = 64
# Explicit features are for looking at. Past these, the kernel is the way to use them.
_MAX_FEATURE_BYTES = 4e9
_MAX_FEATURE_DEGREE = 64

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _lists_the_kernels(function: _Function) -> _Function:
    """Put the table's definitions in place of a docstring's line "{definitions}"."""
    if function.__doc__ is not None:  # python -OO drops it
        before, _, after = function.__doc__.partition("{definitions}")
        new_line = before[before.rindex("\n") :]  # with its indentation
        items = [f'- "{name}": {KINDS[name].definition}' for name in FORMULAS]
        function.__doc__ = before + new_line.join(items) + after
    return function


@_lists_the_kernels
def gram(
    X: Any,
    Y: Any = None,
    kernel: str | Callable[[Any, Any], Any] = "rbf",
    gamma: str | float = "scale",
    degree: int = 3,
    coef0: float = 0.0,
) -> Floats:
    """Compute the kernel matrix in float64. RBF stays accurate far from the origin.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples_X, n_features)
        The samples of the rows.
    Y : {array-like, sparse matrix} of shape (n_samples_Y, n_features), default=None
        The samples of the columns. None means X.
    kernel : str or callable, default="rbf"
        A callable takes two sets of samples and returns their kernel matrix. The names are:

        {definitions}
    gamma : {"scale", "auto"} or float, default="scale"
        "scale" is 1 / (n_features * Y.var()), so `gram(X_test, X_train)` matches
        `gram(X_train)`. For "laplacian" and "chi2" it is 1 over the mean distance of Y's rows
        from their mean row, by the sum in the kernel's exponent. "auto" is 1 / n_features.
    degree : int, default=3
        The degree of the polynomial kernel.
    coef0 : float, default=0.0
        The constant of the polynomial and sigmoid kernels.

    Returns
    -------
    K : ndarray of shape (n_samples_X, n_samples_Y)
        K[i, j] = k(X[i], Y[j]).
    """
    names = {"kernel": [StrOptions(set(FORMULAS)), callable]}
    _check("gram", names, kernel=kernel, gamma=gamma, degree=degree, coef0=coef0)
    if callable(kernel):
        return call_kernel(kernel, X, X if Y is None else Y)
    square = Y is None or Y is X
    X = _as_table(X, "X")
    Y = X if square else _as_table(Y, "Y")
    if X.shape[1] != Y.shape[1]:
        raise ValueError(f"X has {X.shape[1]} features, but Y has {Y.shape[1]}.")
    n_threads = thread_count(None)
    A, B = stored_alike(X, Y, n_threads)
    settled = choose_kernel(kernel, gamma, degree, coef0, B, n_threads)
    K = FormulaOperator(settled, A, B, Context(n_threads))
    matrix = K.block(every_row(len(A)), every_row(len(B)))
    if square and settled.kind.distance is not None:
        np.fill_diagonal(matrix, 1)
    return matrix


@dataclass(frozen=True, eq=False, repr=False)
class MercerReport:
    """What `check_mercer` found on one sample.

    Attributes
    ----------
    is_symmetric : bool
        Whether K equals its transpose, to rounding.
    is_psd : bool
        Whether K is symmetric and has no eigenvalue below `-tolerance`.
    min_eigenvalue : float
        The smallest eigenvalue of (K + K') / 2.
    witness : ndarray of shape (n_samples,) or None
        A unit vector z with z'Kz = `min_eigenvalue`, if that is below `-tolerance`.
    tolerance : float
        How far rounding could have moved an eigenvalue.
    n_samples : int
        The size of the sample that was judged.
    """

    is_symmetric: bool
    is_psd: bool
    min_eigenvalue: float
    witness: Floats | None
    tolerance: float
    n_samples: int

    def __repr__(self) -> str:
        found = "symmetric and positive semidefinite"
        scope = "This judges this sample only: other samples may still fail."
        if not self.is_psd:
            found = "not positive semidefinite" if self.is_symmetric else "not symmetric"
            scope = "This judges this sample only, but one failure shows it is no Mercer kernel."
        witness = "" if self.witness is None else " The vector z = witness has z'Kz < 0."
        return (
            f"On these {self.n_samples:,} samples, K is {found}.\n"
            f"Its smallest eigenvalue is {self.min_eigenvalue:.3g}; rounding could explain "
            f"{-self.tolerance:.1g}.{witness}\n{scope}"
        )


def check_mercer(
    X: Any,
    kernel: str | Callable[[Any, Any], Any] = "rbf",
    gamma: str | float = "scale",
    degree: int = 3,
    coef0: float = 0.0,
) -> MercerReport:
    """Test whether a kernel's matrix on X is symmetric and positive semidefinite.

    This judges the sample only. A failure proves that the kernel is no dot product in any
    feature space; a pass proves nothing about other samples.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        At most 5,000 samples. For kernel="precomputed", their square kernel matrix.
    kernel : str or callable, default="rbf"
        As in `gram`, or "precomputed". A callable gets X unconverted.
    gamma : {"scale", "auto"} or float, default="scale"
        As in `gram`.
    degree : int, default=3
        As in `gram`.
    coef0 : float, default=0.0
        As in `gram`.

    Returns
    -------
    report : MercerReport
        It prints its findings in words.
    """
    _check("check_mercer", {}, kernel=kernel, gamma=gamma, degree=degree, coef0=coef0)
    n_rows = count_rows(X)
    if n_rows > _MAX_MERCER_ROWS:
        raise ValueError(
            f"X has {n_rows:,} rows; check_mercer takes at most {_MAX_MERCER_ROWS:,}. "
            "Pass a sample of them."
        )
    if callable(kernel) or kernel == "precomputed":
        with guarded_blas():
            entries = kernel(X, X) if callable(kernel) else X
        matrix = kernel_result(entries, (n_rows, n_rows)).copy()
        stored = entries if sp.issparse(entries) else np.asarray(entries)
        error = max(_foreign_error(X), _foreign_error(stored))
    else:
        matrix = gram(X, None, kernel, gamma, degree, coef0)
        error = _TILE_ERROR

    with serial_blas():  # NumPy's threads and SciPy's would spin against each other
        size, asymmetry = symmetrise(matrix)
        lowest, vector = least_eigenpair(matrix)
    # Relative errors in the entries move no eigenvalue by more than their Frobenius norm.
    tolerance = error * size
    symmetric = asymmetry <= 2 * tolerance
    witness = vector if lowest < -tolerance else None
    valid = symmetric and witness is None
    return MercerReport(symmetric, valid, lowest, witness, tolerance, n_rows)


def polynomial_feature_map(
    X: Any, degree: int = 3, gamma: str | float = "scale", coef0: float = 0.0
) -> Floats:
    """Compute features whose dot products are the kernel (gamma x.z + coef0)^degree.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The samples.
    degree : int, default=3
        The kernel's degree, at most 64.
    gamma : {"scale", "auto"} or float, default="scale"
        As in `gram`. "scale" depends on X, so give a number to map several sets alike.
    coef0 : float, default=0.0
        The kernel's constant. It cannot be negative, as no real features have that kernel.

    Returns
    -------
    features : ndarray of shape (n_samples, n_monomials)
        A column for each monomial of at most `degree`, or of exactly `degree` if `coef0` is 0,
        in the order of scikit-learn's PolynomialFeatures: 1, a, b, a^2, ab, b^2 ...

    Raises
    ------
    ValueError
        If the result would take more than 4 GB. The message gives its size.
    """
    limits = {"degree": [Interval(Integral, 0, _MAX_FEATURE_DEGREE, closed="both")]}
    _check("polynomial_feature_map", limits, degree=degree, gamma=gamma, coef0=coef0)
    if coef0 < 0:
        raise ValueError(
            f"With coef0={coef0} the polynomial kernel is not positive semidefinite, so no real "
            "features have it as their dot product. Use coef0 >= 0."
        )
    X = _as_table(X, "X")
    degree = int(degree)
    n_rows = X.shape[0]
    n_columns = count_features(Kernel("poly", 1, degree, coef0), X.shape[1])
    if 8 * n_rows * n_columns > _MAX_FEATURE_BYTES:
        raise ValueError(
            f"The feature map is too large: {n_rows:,} rows by {n_columns:,} columns would take "
            f"{8 * n_rows * n_columns // 10**9:,} GB or more, and the limit is "
            f"{_MAX_FEATURE_BYTES / 1e9:g} GB. gram(X, kernel='poly') gives its dot products."
        )
    kernel = choose_kernel("poly", gamma, degree, coef0, to_samples(X, 1), 1)
    features = polynomial_features(kernel, X)
    for rows in pieces(n_rows, NUMBERS / n_columns):
        if not np.isfinite(features[rows]).all():
            raise ValueError("The features overflow float64. Scale X, or lower gamma or degree.")
    return features


def _check(function: str, constraints: dict[str, Any], **arguments: Any) -> None:
    validate_parameter_constraints(KERNEL_CONSTRAINTS | constraints, arguments, function)


def _as_table(X: Any, name: str) -> Table:
    return check_X(None, X, reset=True, in_place=False, name=name)


def _foreign_error(array: Any) -> float:
    """The relative error to allow in numbers computed from, or stored as, this array."""
    dtype = getattr(array, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind == "f":
        return max(_FOREIGN_ERROR, _FOREIGN_UNITS * float(np.finfo(dtype).eps))
    return _FOREIGN_ERROR
