"""LinearSVC and LinearSVR. They inherit scikit-learn's parameters, and none of its arithmetic."""

import abc
import copy
import math
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
import sklearn.svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from svmfast._data._containers import is_dask
from svmfast._data._table import as_float_rows
from svmfast._estimators._dask_input import cluster_of, fits_on_workers, predict_lazily
from svmfast._estimators._docs import documented, public
from svmfast._estimators._probabilities import (
    PROBABILITY_CONSTRAINT,
    ProbabilitiesFromScores,
    keep_calibration,
    refuse_probabilities,
)
from svmfast._estimators._sklearn_private import (
    Interval,
    StrOptions,
    check_parameters,
    constraints_of,
)
from svmfast._estimators._stored import StoredEstimator, all_or_nothing
from svmfast._estimators._subclasses import check_subclass, public_class
from svmfast._estimators._to_sklearn import with_requests
from svmfast._estimators._useless import has_defaults, useless_warning
from svmfast._estimators._validation import check_targets, check_weights, check_X, encode_classes
from svmfast._estimators._warnings import warn_of
from svmfast._linear._compress import to_csr
from svmfast._linear._fit import Report, fit
from svmfast._linear._pose import with_class_weights
from svmfast._linear._problem import Parameters
from svmfast._linear._warm_start import Start
from svmfast._model._plain_weights import largest_outputs, plain_decision
from svmfast._model._useless import Training, why_useless
from svmfast._parallel._context import Context
from svmfast._parallel._threads import thread_count
from svmfast._types import Floats

_ADDED_CONSTRAINTS = {
    "intercept_scaling": [Interval(Real, 0, None, closed="neither"), StrOptions({"auto"})],
    "warm_start": ["boolean"],
    "n_threads": [Interval(Integral, 1, None, closed="left"), None],
}
_EPSILON_CONSTRAINT = {"epsilon": [Interval(Real, 0, None, closed="left")]}
_FITTED = "classes_", "coef_", "feature_names_in_", "intercept_", "n_features_in_", "n_iter_"
_MAX_COLUMNS = 2**31 - 64  # column numbers are int32 in compiled code
# (penalty, loss): the values of `dual` for which LIBLINEAR has a solver.
_DUALS = {
    ("l2", "hinge"): [True],
    ("l2", "squared_hinge"): [False, True],
    ("l1", "squared_hinge"): [False],
    ("l2", "epsilon_insensitive"): [True],
    ("l2", "squared_epsilon_insensitive"): [False, True],
}


def check_method(estimator: Any) -> None:
    """Refuse what scikit-learn refuses, so that a model can go back to it."""
    if getattr(estimator, "multi_class", "ovr") != "ovr":
        return
    penalty = getattr(estimator, "penalty", "l2")
    loss = estimator.loss
    dual = estimator.dual
    allowed = _DUALS.get((penalty, loss))
    if allowed is None or not (dual == "auto" or dual in allowed):
        raise ValueError(
            f"Unsupported set of arguments: the combination of penalty={penalty!r} and "
            f"loss={loss!r} is not supported with dual={dual}."
        )


def check_two_classes(classes: Any) -> None:
    if len(classes) < 2:
        raise ValueError(
            "This solver needs samples of at least 2 classes in the data, but the data "
            f"contains only one class: {classes[0]!r}"
        )


def convergence_warning(estimator: Any, report: Report) -> Warning | None:
    gap = max(report.gaps.tolist())
    if not gap > estimator.tol:
        return None
    cause = (
        "Increase the number of iterations (max_iter), scale the columns of X, or lower C."
        if report.n_iter >= estimator.max_iter
        else "Rounding stopped its progress. Scale the columns of X, lower C or raise tol."
    )
    warning: Warning = ConvergenceWarning(
        f"{type(estimator).__name__} failed to converge: after {report.n_iter} iterations the "
        f"relative duality gap is {gap:.3g}, above tol={estimator.tol:g}. {cause}"
    )
    return warning


def report_warning(estimator: Any, report: Report) -> Warning | None:
    warning = convergence_warning(estimator, report)
    if warning is not None or not report.is_spoilt_by_intercept:
        return warning
    return UserWarning(
        f"{type(estimator).__name__} penalises its intercept like a weight, and here that "
        f"spoils the fit: the data lies far from the origin. Centre it, raise "
        f"intercept_scaling from {estimator.intercept_scaling:g}, or use svmfast's own class "
        'with intercept_scaling="auto".'
    )


@documented
class LinearSVM(StoredEstimator, metaclass=abc.ABCMeta):
    """A subclass checks its targets, and states its loss."""

    _constraints: ClassVar[dict[str, Any]]
    _sklearn_class: ClassVar[Any]

    C: float
    loss: str
    dual: bool | str
    tol: float
    fit_intercept: bool
    intercept_scaling: float | str
    verbose: int
    max_iter: int
    # A subclass's constructor may know only scikit-learn's parameters.
    warm_start: bool = False
    n_threads: int | None = None
    duality_gap_: Any
    coef_: Any
    intercept_: Any
    intercept_scaling_: float

    @abc.abstractmethod
    def _targets(self, y: Any, n_rows: int) -> Any:
        """Check and encode y."""

    @abc.abstractmethod
    def _loss_parameters(self) -> dict[str, Any]:
        """The fields of Parameters that depend on the task."""

    @property
    def _numeric_scaling(self) -> float:
        """The number, or what "auto" tries first."""
        return 1.0 if self.intercept_scaling == "auto" else float(self.intercept_scaling)

    def _parameters(self) -> Parameters:
        return Parameters(
            C=float(self.C),
            tol=self.tol,
            max_iter=min(self.max_iter, 2**62),
            bias=self._numeric_scaling if self.fit_intercept else 0.0,
            auto_intercept=bool(self.fit_intercept) and self.intercept_scaling == "auto",
            keep_duals=bool(self.warm_start),
            **self._loss_parameters(),
        )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. If this fails or is interrupted, an earlier fit stays whole.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask array} of shape (n_samples, n_features)
            Training samples. A C-ordered array of float64 or float32 is read in place. A Dask
            array stays on its workers with a squared loss and the l2 penalty. Otherwise it is
            computed, up to 4 GiB.
        y : {array-like, Dask array} of shape (n_samples,)
            Class labels or target values.
        sample_weight : {float, array-like, Dask array} of shape (n_samples,), default=None
            Multiplies each row's C. A weight of zero or less drops the row.

        {returns_self}
        """
        check_parameters(self, self._constraints)
        check_method(self)
        context = Context(thread_count(self.n_threads), verbose=bool(self.verbose))
        with all_or_nothing(self) as before:
            if fits_on_workers(self, X):
                with cluster_of(self, X, y, sample_weight, lambda d: d * d) as shards:
                    warning = self._fit(shards, None, None, context, before)
            else:
                X = check_X(self, X, reset=True, in_place=True)
                if X.shape[1] > _MAX_COLUMNS:
                    raise ValueError(
                        f"X has {X.shape[1]:,} columns; a linear model takes {_MAX_COLUMNS:,}."
                    )
                weights = check_weights(sample_weight, X.shape[0])
                y = self._targets(y, len(weights))
                warning = self._fit(as_float_rows(X), y, weights, context, before)
        if warning is not None:
            warn_of([warning])
        return self

    def _fit(
        self, samples: Any, y: Any, weights: Any, context: Context, before: dict[str, Any]
    ) -> Warning | None:
        """Fit checked data, and set the attributes. `before` has those of the last fit."""
        parameters = self._parameters()
        start = self._start(before) if self.warm_start else None
        model, report = fit(samples, y, weights, parameters, context, start)
        regression = parameters.classes is None
        self.coef_ = model.coef[0] if regression else model.coef
        self.intercept_ = model.intercept if parameters.bias or model.intercept.any() else 0.0
        self.intercept_scaling_ = (
            report.intercept_scaling if parameters.bias else self._numeric_scaling
        )
        self.duality_gap_ = float(report.gaps[0]) if regression else report.gaps
        self.n_iter_ = report.n_iter
        self._made = {"duals": report.duals}
        keep_calibration(self, report.calibration)

        warning = report_warning(self, report)
        if warning is not None:
            return warning
        if y is None or not has_defaults(self, default_epsilon=0.0):
            return None
        weights = with_class_weights(y, weights, parameters)
        n_classes = 0 if parameters.classes is None else len(parameters.classes)
        training = Training(samples, y, weights, n_classes)
        found = why_useless(model, training, report.training_error, parameters.epsilon, context)
        return None if found is None else useless_warning(self, *found)

    def _start(self, before: dict[str, Any]) -> Start | None:
        """The last fit, if it had the same features and classes."""
        classes = getattr(self, "classes_", ())
        if "coef_" not in before or not np.array_equal(before.get("classes_", ()), classes):
            return None
        coef, intercept = self._weights()
        n_outputs = len(classes) if len(classes) > 2 else 1
        if coef.shape != (n_outputs, self.n_features_in_):
            return None
        was_free = before.get("intercept_scaling_") == math.inf
        return Start(coef, intercept, before.get("_made", {}).get("duals"), was_free)

    def _weights(self) -> tuple[Any, Floats]:
        """`coef_` and `intercept_` as they are now, with a row and an entry for each output."""
        coef = self.coef_
        if type(coef) is not np.ndarray and not sp.issparse(coef):
            coef = np.asarray(coef)
        if coef.ndim == 1:
            coef = coef.reshape(1, -1)
        intercept = np.empty(coef.shape[0])
        intercept[:] = self.intercept_
        return coef, intercept

    def _outputs(self, X: Any) -> Floats:
        if "coef_" not in vars(self):
            check_is_fitted(self, "coef_")
        X = check_X(self, X, reset=False, in_place=True, unread_csr=True)
        # A Predictor's route for plain weights. Making one would add a sixth to one row's time.
        return plain_decision(X, *self._weights(), thread_count(self.n_threads))

    def to_sklearn(self) -> Any:
        """Convert to scikit-learn's class of the same name, without refitting.

        Returns
        -------
        model : estimator
            A fitted copy that needs no svmfast. It predicts the same. In place of "auto" its
            `intercept_scaling` is 1, so a new fit of it penalises the intercept.

        Raises
        ------
        ValueError
            With `probability=True`, which scikit-learn's class lacks.
        """
        refuse_probabilities(self, "scikit-learn's LinearSVC")
        check_subclass(self, public_class(self))
        converted = self._copied(self, self._sklearn_class())
        converted.intercept_scaling = self._numeric_scaling
        return converted

    @classmethod
    def _copied(cls, source: Any, target: Any) -> Any:
        """Give an estimator of either library the parameters and the fit of the other's."""
        check_is_fitted(source)
        names = *cls._sklearn_class().get_params(), *_FITTED
        state = {name: getattr(source, name) for name in names if hasattr(source, name)}
        vars(target).update(copy.deepcopy(state))
        return with_requests(source, target)


def from_sklearn_linear(estimator: Any) -> LinearSVM | None:
    """Our estimator with the same fit, or None if this is neither of the two linear SVMs."""
    for ours in LinearSVC, LinearSVR:
        if isinstance(estimator, ours._sklearn_class):
            converted: LinearSVM = ours._copied(estimator, ours())
            unknown = np.full(estimator.coef_.shape[0], np.nan) if ours is LinearSVC else np.nan
            converted.duality_gap_ = getattr(estimator, "duality_gap_", unknown)
            converted.intercept_scaling_ = converted._numeric_scaling
            return converted
    return None


@public
class LinearSVC(ProbabilitiesFromScores, LinearSVM, sklearn.svm.LinearSVC):  # type: ignore[misc]
    """Linear support vector classification, for many rows or many columns.

    A drop-in for `sklearn.svm.LinearSVC`. It solves the same problem, to a certified duality gap,
    but frees the intercept where its penalty would spoil the fit.

    Parameters
    ----------
    penalty : {"l1", "l2"}, default="l2"
        The norm of the weights. "l1" makes many of them zero.
    loss : {"hinge", "squared_hinge"}, default="squared_hinge"
        What a row pays for falling short of the margin. "hinge" needs the l2 penalty.
    {linear_parameters}
    multi_class : {"ovr", "crammer_singer"}, default="ovr"
        Each class against the rest, or one joint problem, which ignores `loss` and `penalty`.
    class_weight : dict or "balanced", default=None
        Multiplies C for each class. With three classes or more and "ovr", it counts only in the
        class's own problem.
    {probability_from_scores}

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features) for two classes, else (n_classes, n_features)
        The weights.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The constants, or 0.0 without `fit_intercept`.
    intercept_scaling_ : float
        The scaling that the fit used, or inf if the intercept is free.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    {calibration}
    duality_gap_ : ndarray of shape (1,) or (n_classes,)
        (primal - dual) / primal, in float64 over all rows. The objective is within this share of
        its minimum.
    {linear_attributes}

    Examples
    --------
    >>> from svmfast import LinearSVC
    >>> model = LinearSVC().fit([[-2], [-1], [1], [2]], ["no", "no", "yes", "yes"])
    >>> model.predict([[0.5]]).tolist(), model.coef_.round(3)
    (['yes'], array([[0.8]]))
    """

    _sklearn_class = sklearn.svm.LinearSVC
    _constraints = constraints_of(_sklearn_class) | _ADDED_CONSTRAINTS | PROBABILITY_CONSTRAINT

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float | str = "auto",
        class_weight: dict[Any, float] | str | None = None,
        probability: bool = False,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        warm_start: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _targets(self, y: Any, n_rows: int) -> Any:
        y = check_targets(self, y, n_rows)
        self.classes_, labels = encode_classes(y)
        return labels

    def _loss_parameters(self) -> dict[str, Any]:
        check_two_classes(self.classes_)
        joint = self.multi_class == "crammer_singer"
        return {
            "classes": self.classes_,
            "class_weight": self.class_weight,
            "squared": self.loss == "squared_hinge" and not joint,
            "l1": self.penalty == "l1" and not joint,
            "joint": joint,
            "probability": bool(self.probability),
        }

    def sparsify(self) -> Self:
        """Store `coef_` as a sparse matrix, which saves memory if most weights are zero.

        {returns_self}
        """
        coef = getattr(self, "coef_", None)
        with all_or_nothing(self):
            if isinstance(coef, np.ndarray) and coef.ndim == 2:
                self.coef_ = to_csr(coef)
            super().sparsify()  # which checks for a fit, and chooses the container
        return self

    def decision_function(self, X: Any) -> Any:
        """Compute X @ coef_.T + intercept_, in float64.

        {takes_dask_samples}

        Returns
        -------
        scores : ndarray of shape (n_samples,) for two classes, else (n_samples, n_classes)
            With two classes, a positive score means `classes_[1]`.
        """
        if is_dask(X):
            check_is_fitted(self, "coef_")
            width = len(self._weights()[1])
            return predict_lazily(
                self, "decision_function", X, np.float64, width if width > 1 else None
            )
        outputs = self._outputs(X)
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def predict(self, X: Any) -> Any:
        """Predict the class with the highest score.

        {takes_dask_samples}

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            The predictions.
        """
        if is_dask(X):
            check_is_fitted(self, "coef_")
            return predict_lazily(self, "predict", X, np.asarray(self.classes_).dtype)
        scores = self.decision_function(X)  # which a subclass may override
        best = largest_outputs(scores[:, None] if scores.ndim == 1 else scores)
        return np.asarray(self.classes_).take(best, axis=0)


@public
class LinearSVR(LinearSVM, sklearn.svm.LinearSVR):  # type: ignore[misc]
    """Linear support vector regression, for many rows or many columns.

    A drop-in for `sklearn.svm.LinearSVR`. It solves the same problem, to a certified duality gap,
    but frees the intercept where its penalty would spoil the fit.

    Parameters
    ----------
    epsilon : float, default=0.0
        Errors up to this size cost nothing.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default="epsilon_insensitive"
        Whether a row pays for its error beyond epsilon, or for the square of that.
    {linear_parameters}

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The weights.
    intercept_ : ndarray of shape (1,)
        The constant, or 0.0 without `fit_intercept`.
    intercept_scaling_ : float
        The scaling that the fit used, or inf if the intercept is free.
    duality_gap_ : float
        (primal - dual) / primal, in float64 over all rows. The objective is within this share of
        its minimum.
    {linear_attributes}

    Examples
    --------
    >>> from svmfast import LinearSVR
    >>> LinearSVR(C=10).fit([[-1], [0], [1]], [-2, 0, 2]).predict([[3]]).round(2)
    array([6.])
    """

    _sklearn_class = sklearn.svm.LinearSVR
    _constraints = constraints_of(_sklearn_class) | _ADDED_CONSTRAINTS | _EPSILON_CONSTRAINT

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float | str = "auto",
        dual: bool | str = "auto",
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        warm_start: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _targets(self, y: Any, n_rows: int) -> Any:
        return check_targets(self, y, n_rows, np.float64)

    def _loss_parameters(self) -> dict[str, Any]:
        squared = self.loss == "squared_epsilon_insensitive"
        return {"squared": squared, "epsilon": float(self.epsilon)}

    def predict(self, X: Any) -> Any:
        """Compute X @ coef_ + intercept_, in float64.

        {takes_dask_samples}

        Returns
        -------
        targets : ndarray of shape (n_samples,)
            The predictions.
        """
        if is_dask(X):
            check_is_fitted(self, "coef_")
            return predict_lazily(self, "predict", X, np.float64)
        outputs = self._outputs(X)
        return outputs[:, 0] if np.ndim(self.coef_) == 1 else outputs
