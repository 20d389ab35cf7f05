"""KernelRidge."""

import math
import warnings
from collections.abc import Callable
from numbers import Real
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.metrics.pairwise import kernel_metrics
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from svmfast._data._containers import computed
from svmfast._data._gram_check import asymmetry, warn_if_asymmetric
from svmfast._data._missing import refuse_missing_numbers, refuse_missing_targets
from svmfast._data._samples import as_stored
from svmfast._estimators import _validation
from svmfast._estimators._base import all_or_nothing
from svmfast._estimators._docs import public
from svmfast._estimators._sklearn_private import Interval, StrOptions, check_parameters
from svmfast._estimators._stored import StoredEstimator
from svmfast._kernel._features import count_features, polynomial_features
from svmfast._kernel._kernel_blocks import (
    GivenBlocks,
    KernelBlocks,
    PairwiseBlocks,
    TiledBlocks,
    every_row,
    stored_alike,
    tiled_blocks,
)
from svmfast._kernel._kernels import FORMULAS, KINDS, Kernel
from svmfast._parallel._pieces import BLAS_OPERATIONS, NUMBERS, pieces, spaced
from svmfast._parallel._threads import serial_blas, thread_count
from svmfast._ridge._solve import System, solve, solve_on_features
from svmfast._types import Floats, Table

_CONSTRAINTS: dict[str, Any] = {
    "alpha": [Interval(Real, 0, None, closed="left"), "array-like"],
    "kernel": [StrOptions({*kernel_metrics(), *KINDS}), callable],
    "gamma": [Interval(Real, 0, None, closed="left"), None],
    "degree": [Interval(Real, 0, 2**31 - 1, closed="both")],
    "coef0": [Interval(Real, None, None, closed="neither")],
    "kernel_params": [dict, None],
}
# The time of an entry of K, in Cholesky's floating-point operations: a tile's formula, and a
# lower bound for NumPy's passes over a block. Each feature and each target adds two.
_TILE_COST = 40
_UNTILED_COST = 1000
# An alpha under this share of K's trace has lost all but five digits in the sum K + alpha I.
_LEAST_ALPHA = 2e-11
_MAX_FEATURES = 4096  # their triangle takes 134 MB
_SYMMETRIC = 1e-6  # asymmetry up to this is the rounding of float32
_SHORT_ROW = 10 * np.finfo(float).eps  # the length under which `normalize` takes a row for empty
_SAMPLE_ROWS = 16  # on which a callable's symmetry is tried


@public
class KernelRidge(MultiOutputMixin, RegressorMixin, StoredEstimator):  # type: ignore[misc]
    """Ridge regression in a kernel's feature space: dual_coef_ = (K + alpha I)^-1 y.

    A drop-in for `sklearn.kernel_ridge.KernelRidge`. Large problems are solved by
    preconditioned conjugate gradients, without holding K. There is no intercept.

    Parameters
    ----------
    alpha : float or array-like of shape (n_targets,), default=1
        The penalty on |w|^2, often written lambda.
    kernel : str or callable, default="linear"
        A name that `SVC` or `sklearn.metrics.pairwise.pairwise_kernels` takes.
        Unlike in SVC, a callable takes two samples and returns one number.
    gamma : float, default=None
        The scale of the named kernels that have one. None is 1 / n_features.
    degree : float, default=3
        The degree of the polynomial kernel.
    coef0 : float, default=1
        The constant of the polynomial and sigmoid kernels.
    kernel_params : dict, default=None
        Keyword arguments for a callable kernel.

    Attributes
    ----------
    dual_coef_ : ndarray of shape (n_samples,) or (n_samples, n_targets)
        Each training row's coefficient.
    X_fit_ : {ndarray, sparse matrix} of shape (n_samples, n_features)
        A copy of the training samples, in which each row of weight 0 is replaced by a fitted row.
        For kernel="precomputed", their kernel matrix, with zeros for those rows and columns.
    {features}

    Examples
    --------
    >>> from svmfast import KernelRidge
    >>> KernelRidge(alpha=5).fit([[1], [2]], [2, 4]).predict([[3]]).round(6)
    array([3.])
    """

    # After a fit on the kernel's own features: their weights "w", which are more exact than any
    # sum over dual_coef_, with the "kernel" and "dual" coefficients that they stand for.
    _primal: dict[str, Any] | None = None

    def __init__(
        self,
        alpha: Any = 1,
        *,
        kernel: str | Callable[..., Any] = "linear",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. If this fails or is interrupted, an earlier fit stays whole.

        {takes_training_samples}
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Target values.
        sample_weight : float or array-like of shape (n_samples,), default=None
            Multiplies each row's squared error. A weight of zero or less drops the row.

        {returns_self}
        """
        check_parameters(self, _CONSTRAINTS)
        X = computed(X)
        y = computed(y)
        _validation.check_size(X)
        with all_or_nothing(self), serial_blas():
            if y is not None:
                refuse_missing_targets(y)
            given = _sound(X)
            X, y = validate_data(self, given, y, accept_sparse="csr", multi_output=True)
            refuse_missing_numbers(given, X, "X")
            y = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
            weights = _validation.check_weights(sample_weight, len(y))
            copy_of = _copy_of_matrix if self.kernel == "precomputed" else _copy_of_rows
            X = copy_of(X, weights > 0)
            self._primal, skew = None, self._asymmetry(X)
            coef, remark = self._solve(X, y.reshape(len(y), -1), weights, skew)
            self.dual_coef_ = coef.reshape(y.shape)
            self.X_fit_ = X
        warn_if_asymmetric(skew, "the fit is no ridge regression", stacklevel=2)
        if remark is not None:
            warnings.warn(remark, stacklevel=2)
        return self

    def predict(self, X: Any) -> Floats:
        """Predict targets, in float64 and without holding the kernel matrix.

        {takes_samples}

        Returns
        -------
        targets : ndarray of shape (n_samples,) or (n_samples, n_targets)
            The predictions.
        """
        check_is_fitted(self)
        given = _sound(computed(X))
        X = validate_data(self, given, accept_sparse="csr", reset=False)
        refuse_missing_numbers(given, X, "X")
        return self._outputs(X).reshape(-1, *np.shape(self.dual_coef_)[1:])

    def _outputs(self, X: Any) -> Floats:
        """For checked X, a column for each target."""
        coef = np.asarray(self.dual_coef_, np.float64)
        n_fit = self.X_fit_.shape[0]
        if len(coef) != n_fit or self.X_fit_.shape[1] != X.shape[1]:  # compiled code trusts them
            raise ValueError("The internal representation of KernelRidge was altered")
        with serial_blas():
            return self._values(X, coef.reshape(n_fit, -1))

    def _feature_weights(self, coef: Floats) -> Floats | None:
        """The weights of a fit on the kernel's own features, if they still stand for `coef`."""
        kernel = self._as_polynomial(self.X_fit_)
        primal = self._primal
        if primal and primal["kernel"] == kernel and np.array_equal(primal["dual"], coef):
            return np.asarray(primal["w"])
        return None

    def _values(self, X: Any, coef: Floats) -> Floats:
        kernel = self._as_polynomial(X)
        n_rows = X.shape[0]
        if self.kernel == "precomputed":
            parts = pieces(
                n_rows, min(NUMBERS, BLAS_OPERATIONS / coef.shape[1]) * n_rows / (1 + X.size)
            )
            return np.vstack([X[rows] @ coef for rows in parts])
        blocks = self._blocks(X, self.X_fit_)  # which refuses an X that would overflow
        w = self._feature_weights(coef)
        if kernel and w is not None:
            table = _validation.own_table(X)
            parts = pieces(n_rows, min(NUMBERS, BLAS_OPERATIONS / coef.shape[1]) / len(w))
            return np.vstack([polynomial_features(kernel, table[rows]) @ w for rows in parts])
        return blocks.product(every_row(n_rows), every_row(len(coef)), coef)

    def _asymmetry(self, X: Any) -> float:
        """Of all of a precomputed matrix, or of a sample of a callable's."""
        if self.kernel == "precomputed":
            return asymmetry(_validation.own_table(X), thread_count(None))
        if not callable(self.kernel):
            return 0.0
        some = spaced(every_row(X.shape[0]), _SAMPLE_ROWS)
        return asymmetry(self._blocks(X, X).block(some, some.copy()), 1)

    def _solve(
        self, X: Any, y: Floats, weights: Floats, skew: float
    ) -> tuple[Floats, Warning | None]:
        alphas = self._alphas(y.shape[1])
        rows = np.flatnonzero(weights).astype(np.int32)
        # As in scikit-learn, a callable is taken to be symmetric, and asked for one triangle.
        symmetric = skew <= _SYMMETRIC or callable(self.kernel)
        system = System(self._blocks(X, X), rows, np.sqrt(weights[rows]), symmetric)
        scale = system.scale[:, None]
        coef = np.zeros(y.shape)
        remark = None
        kernel = self._as_polynomial(X)
        if kernel and _needs_features(kernel, table := _validation.own_table(X), weights, alphas):
            x, w = solve_on_features(
                lambda part: scale[part] * polynomial_features(kernel, table[rows[part]]),
                count_features(kernel, X.shape[1]),
                scale * y[rows],
                alphas,
            )
            coef[rows] = scale * x
            self._primal = {"kernel": tuple(kernel), "dual": coef.copy(), "w": w}
        else:
            cost = _TILE_COST if isinstance(system.kernel, TiledBlocks) else _UNTILED_COST
            term = KINDS[self.kernel].cost if self.kernel in FORMULAS else 1
            entry_cost = cost + 2 * (term * X.size / X.shape[0] + len(alphas))
            x, remark = solve(system, scale * y[rows], alphas, entry_cost)
            coef[rows] = scale * x
        if not math.isfinite(np.abs(coef).max()):
            raise ValueError("The dual coefficients overflow float64. Scale y, or raise alpha.")
        return coef, remark

    def _as_polynomial(self, X: Any) -> Kernel | None:
        """The kernel as a polynomial that has real features, if it is one."""
        if self.kernel == "linear":
            return Kernel("poly", 1.0, 1, 0.0)
        if self.kernel in ("poly", "polynomial") and self.degree % 1 == 0 and self.coef0 >= 0:
            return Kernel("poly", self._gamma(X), int(self.degree), float(self.coef0))
        return None

    def _gamma(self, X: Any) -> float:
        return float(1 / X.shape[1] if self.gamma is None else self.gamma)

    def _alphas(self, n_targets: int) -> Floats:
        alphas = np.atleast_1d(np.asarray(self.alpha, np.float64))
        if alphas.shape not in ((1,), (n_targets,)):
            raise ValueError(
                f"alpha must be one number or one for each of the {n_targets} targets; got shape "
                f"{alphas.shape}."
            )
        if not (np.isfinite(alphas) & (alphas >= 0)).all():
            raise ValueError(f"alpha must be finite and not negative; got {self.alpha}.")
        return np.broadcast_to(alphas, n_targets)

    def _blocks(self, X: Any, Y: Any) -> KernelBlocks:
        if callable(self.kernel):
            return PairwiseBlocks(self.kernel, self.kernel_params or {}, X, Y)
        left = _validation.own_table(X)
        right = left if Y is X else _validation.own_table(Y)
        name = "poly" if self.kernel == "polynomial" else self.kernel
        gamma = self._gamma(X)
        if name == "precomputed":
            return GivenBlocks(left)
        if name in FORMULAS and self._suits_tiles(name, left, right):
            kernel = Kernel(name, gamma, int(self.degree), self.coef0)
            team = thread_count(None)
            return tiled_blocks(kernel, *stored_alike(left, right, team), team)
        params = {"gamma": gamma, "degree": self.degree, "coef0": self.coef0}
        return PairwiseBlocks(name, params, left, right)

    def _suits_tiles(self, name: str, *tables: Table) -> bool:
        if name == "cosine":  # scikit-learn leaves a dense row that is this short as it is
            dense = (as_stored(X) for X in tables if isinstance(X, np.ndarray))
            return not any(
                ((X.squared_norms(1) < _SHORT_ROW**2) & (X.own_products(False, 1) > 0)).any()
                for X in dense
            )
        return self.degree % 1 == 0 or "degree" not in KINDS[name].parameters

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _needs_features(kernel: Kernel, X: Table, weights: Floats, alphas: Floats) -> bool:
    """Whether the rounding of K would show beside alpha, and the features are few enough."""
    if kernel.degree > _MAX_FEATURES or count_features(kernel, X.shape[1]) > _MAX_FEATURES:
        return False
    with np.errstate(all="ignore"):
        diagonal = (kernel.gamma * as_stored(X).squared_norms(1) + kernel.coef0) ** kernel.degree
        return bool(0 < alphas.min() < _LEAST_ALPHA * (weights * diagonal).sum())


def _copy_of_rows(X: Any, fitted: Any) -> Any:
    """X with a fitted row in place of each other one. Zeros could lie outside the kernel's domain,
    or so far from the data that distances lose their digits."""
    candidates = np.flatnonzero(fitted)
    if sp.issparse(X):
        shortest = candidates[np.diff(X.indptr)[candidates].argmin()]
        return X[np.where(fitted, np.arange(len(fitted)), shortest)]
    copy = np.empty(X.shape, X.dtype)
    for rows in pieces(len(X), NUMBERS / X.shape[1]):
        copy[rows] = X[rows]
        copy[rows][~fitted[rows]] = X[candidates[0]]
    return copy


def _copy_of_matrix(K: Any, fitted: Any) -> Any:
    """A kernel matrix with zeros in the rows and columns that are not fitted."""
    if K.shape[0] != K.shape[1]:
        raise ValueError(f"A precomputed kernel matrix must be square; got shape {K.shape}.")
    if sp.issparse(K):
        copy = K.copy()
        copy.data[~(np.repeat(fitted, np.diff(K.indptr)) & fitted[K.indices])] = 0
        copy.eliminate_zeros()
        return copy
    copy = np.zeros(K.shape, K.dtype)
    for rows in pieces(len(K), NUMBERS / len(K)):
        np.copyto(copy[rows], K[rows], where=fitted[rows, None] & fitted)
    return copy


def _sound(X: Any) -> Any:
    """Sparse X checked and made canonical, but still a matrix or an array, as callables expect."""
    if not sp.issparse(X):
        return X
    table = _validation.own_table(X)
    return sp.csr_matrix(table) if isinstance(X, sp.spmatrix) else table
