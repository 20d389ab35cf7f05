"""KernelRidge: scikit-learn's interface to `_ridge`."""

from collections.abc import Callable
from numbers import Real
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import kernel_metrics
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.validation import check_is_fitted

from svmfast._data._check import require_finite
from svmfast._data._containers import computed
from svmfast._data._frames import read_series
from svmfast._data._gram_check import warn_if_asymmetric
from svmfast._data._missing import refuse_missing_targets
from svmfast._data._table import as_table
from svmfast._estimators._docs import public
from svmfast._estimators._prediction import KeepsPredictor, content
from svmfast._estimators._ridge_kernels import (
    PRECOMPUTED,
    choose_ridge_kernel,
    needs_pairwise_kernels,
    pairwise_operator,
)
from svmfast._estimators._sklearn_private import Interval, StrOptions, check_parameters
from svmfast._estimators._stored import all_or_nothing
from svmfast._estimators._validation import check_targets, check_weights, check_X
from svmfast._estimators._warnings import warn_of
from svmfast._kernel._kernels import KINDS
from svmfast._kernel._operator import PrecomputedOperator, every_row
from svmfast._model._model import Model
from svmfast._model._predictor import Predictor
from svmfast._parallel._blas import serial_blas
from svmfast._parallel._context import Context
from svmfast._parallel._pieces import NUMBERS, pieces
from svmfast._parallel._threads import thread_count
from svmfast._ridge._fit import Parameters, Report, fit, ridge_model
from svmfast._ridge._primal import as_polynomial
from svmfast._ridge._system import Outcome
from svmfast._types import Floats

_CONSTRAINTS: dict[str, Any] = {
    "alpha": [Interval(Real, 0, None, closed="left"), "array-like"],
    "kernel": [StrOptions({*kernel_metrics(), *KINDS}), callable],
    "gamma": [Interval(Real, 0, None, closed="left"), None],
    "degree": [Interval(Real, 0, 2**31 - 1, closed="both")],
    "coef0": [Interval(Real, None, None, closed="neither")],
    "kernel_params": [dict, None],
}
_ALTERED = "The internal representation of KernelRidge was altered"


@public
class KernelRidge(MultiOutputMixin, RegressorMixin, KeepsPredictor):  # type: ignore[misc]
    """Ridge regression in a kernel's feature space: dual_coef_ = (K + alpha I)^-1 y.

    A drop-in for `sklearn.kernel_ridge.KernelRidge`. Large problems are solved by
    preconditioned conjugate gradients, without storing K. There is no intercept.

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
    {gamma}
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
    _read_only = ("X_fit_",)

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
        context = Context(thread_count(None))
        with all_or_nothing(self):
            X = self._check_samples(X, reset=True)
            require_finite(X)
            y = self._check_targets(y, X)
            targets = y.reshape(len(y), -1)
            weights = check_weights(sample_weight, len(y))
            copy_of = _copy_of_matrix if self.kernel == "precomputed" else _copy_of_rows
            X = copy_of(X, weights > 0)

            kernel = choose_ridge_kernel(self, X)
            if self.kernel == "precomputed":
                samples: Any = PrecomputedOperator(as_table(X), context)
            elif kernel is PRECOMPUTED:
                samples = pairwise_operator(self, X, X, context)
            else:
                samples = as_table(X)
            parameters = Parameters(kernel, self._alphas(targets.shape[1]), X.size / len(y))
            model, report = fit(samples, targets, weights, parameters, context)

            self._primal = None
            if model.kernel.name == "poly" and model.vectors is None:
                dual = report.dual_coef.copy()
                self._primal = {"kernel": tuple(model.kernel), "dual": dual, "w": model.coef.T}
            self.dual_coef_ = report.dual_coef.reshape(y.shape)
            self.__dict__["X_fit_"] = X  # an assignment would copy it again
            self._made = {}
        warn_if_asymmetric(report.asymmetry, "the fit is no ridge regression", stacklevel=2)
        warn_of(_warnings(report))
        return self

    def predict(self, X: Any) -> Floats:
        """Predict targets, in float64 and without storing the kernel matrix.

        {takes_samples}

        Returns
        -------
        targets : ndarray of shape (n_samples,) or (n_samples, n_targets)
            The predictions.
        """
        if "dual_coef_" not in vars(self):  # check_is_fitted takes longer than a small prediction
            check_is_fitted(self)
        self.__dict__.setdefault("_made", {})  # a conversion assigns the attributes without a fit
        if isinstance(X, np.ndarray) and X.ndim == 2 and X.shape[1] != self.X_fit_.shape[1]:
            require_finite(X)  # scikit-learn's checks want NaN reported before a wrong width
        outputs = self._outputs(self._check_samples(X, reset=False), keep_predictor=True)
        return outputs[:, 0] if np.ndim(self.dual_coef_) == 1 else outputs

    @property
    def gamma_(self) -> float:
        """The gamma in use, as a number. A kernel without gamma ignores it."""
        check_is_fitted(self)
        return self._gamma(self.X_fit_)

    def _outputs(self, X: Any, keep_predictor: bool = False) -> Floats:
        """For checked X, a column for each target. A kept Predictor makes X_fit_ read-only."""
        n_features = X.shape[1]
        if n_features != self.X_fit_.shape[1]:
            raise ValueError(_ALTERED)
        context = Context(thread_count(None))
        if keep_predictor:
            predictor = self._predictor(n_features, context)
        else:
            predictor = Predictor(self._make_model(), n_features, context)
        model = predictor.model
        if not needs_pairwise_kernels(self, model.kernel, X):
            return predictor.decision(X, context)
        require_finite(X)
        K = pairwise_operator(self, X, self.X_fit_, context)
        with serial_blas():
            return K.matmul(every_row(X.shape[0]), every_row(K.shape[1]), model.coef.T)

    def _stamp(self) -> tuple[Any, ...]:
        return content(self.dual_coef_), self.kernel, self.gamma, self.degree, self.coef0

    def _make_model(self) -> Model:
        coef = np.array(self.dual_coef_, np.float64)
        if len(coef) != self.X_fit_.shape[0]:
            raise ValueError(_ALTERED)
        coef = coef.reshape(len(coef), -1)
        kernel = choose_ridge_kernel(self, self.X_fit_)
        if kernel is PRECOMPUTED:
            return ridge_model(kernel, None, coef)
        w = self._feature_weights(coef)
        if w is None:
            return ridge_model(kernel, as_table(self.X_fit_), coef)
        polynomial = as_polynomial(kernel)
        assert polynomial is not None
        return ridge_model(polynomial, None, w)

    def _feature_weights(self, coef: Floats) -> Floats | None:
        """The weights of a fit on the kernel's own features, if they still stand for `coef`."""
        primal = self._primal
        if primal is None or not np.array_equal(primal["dual"], coef):
            return None
        if primal["kernel"] != as_polynomial(choose_ridge_kernel(self, self.X_fit_)):
            return None
        return np.asarray(primal["w"])

    def _check_samples(self, X: Any, reset: bool) -> Any:
        """A sparse matrix stays one, and does not become an array, for the sake of callables."""
        checked = check_X(self, X, reset=reset, in_place=True)
        return sp.csr_matrix(checked) if isinstance(X, sp.spmatrix) else checked

    def _check_targets(self, y: Any, X: Any) -> Floats:
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        if read_series(y) is not None:
            return np.asarray(check_targets(self, y, X.shape[0], np.float64))
        y = computed(y)
        refuse_missing_targets(y)
        targets: Floats = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
        check_consistent_length(X, targets)
        return targets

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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _warnings(report: Report) -> list[Warning]:
    advice = "Scale the data, or raise alpha."
    if report.outcome is Outcome.STALLED:
        message = (
            "Conjugate gradients stopped making progress at a relative residual of "
            f"{report.error:.2g}. Raise alpha, scale the data, or use a positive semidefinite "
            "kernel."
        )
        return [ConvergenceWarning(message)]
    if report.outcome is Outcome.SINGULAR:
        message = f"K + alpha I is singular. Using the least-squares solution. {advice}"
        return [UserWarning(message)]
    if report.outcome is Outcome.ILL_CONDITIONED:
        message = (
            "K + alpha I is ill-conditioned: rounding may move a prediction by "
            f"{report.error:.1g} times the largest target. {advice}"
        )
        return [UserWarning(message)]
    return []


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
    copy = np.empty(K.shape, K.dtype)
    dropped = np.flatnonzero(~fitted)
    for rows in pieces(len(K), NUMBERS / len(K)):
        copy[rows] = K[rows]
        copy[rows, dropped] = 0
        copy[rows][~fitted[rows]] = 0
    return copy
