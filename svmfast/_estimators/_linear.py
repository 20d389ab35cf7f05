"""LinearSVC and LinearSVR. They inherit scikit-learn's parameters, and none of its arithmetic."""

import abc
import copy
import math
import warnings
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
import sklearn.svm
from sklearn.base import is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from svmfast._data._class_weights import class_weights
from svmfast._estimators import _linear_input, _validation
from svmfast._estimators._base import all_or_nothing
from svmfast._estimators._docs import documented, public
from svmfast._estimators._export import check_subclass, public_class, with_requests
from svmfast._estimators._linear_shards import fits_on_workers, is_dask, map_rows, shards_of
from svmfast._estimators._sklearn_private import (
    Interval,
    StrOptions,
    check_parameters,
    constraints_of,
)
from svmfast._estimators._stored import StoredEstimator
from svmfast._linear._driver import LinearStart
from svmfast._linear._fit import Effort, LinearGoal, LinearReport, fit_linear
from svmfast._linear._fit_shards import fit_linear_shards
from svmfast._linear._shards import survey
from svmfast._model._linear import linear_outputs
from svmfast._model._model import Model
from svmfast._parallel._pieces import NUMBERS, pieces
from svmfast._parallel._threads import thread_count
from svmfast._types import Floats

_ADDED_CONSTRAINTS = {
    "intercept_scaling": [Interval(Real, 0, None, closed="neither"), StrOptions({"auto"})],
    "warm_start": ["boolean"],
    "n_threads": [Interval(Integral, 1, None, closed="left"), None],
}
_EPSILON_CONSTRAINT = {"epsilon": [Interval(Real, 0, None, closed="left")]}
_FITTED = "classes_", "coef_", "feature_names_in_", "intercept_", "n_features_in_", "n_iter_"
# The estimated harm that a given intercept_scaling may do without a warning.
_MAX_SILENT_HARM = 0.05


def check_two_classes(classes: Any) -> None:
    if len(classes) < 2:
        raise ValueError(
            "This solver needs samples of at least 2 classes in the data, but the data "
            f"contains only one class: {classes[0]!r}"
        )


def convergence_remark(estimator: Any, report: LinearReport) -> Warning | None:
    if not (gap := report.gaps.max()) > estimator.tol:
        return None
    cause = (
        "Increase the number of iterations (max_iter), scale the columns of X, or lower C."
        if report.n_iter >= estimator.max_iter
        else "Rounding stopped its progress. Scale the columns of X, lower C or raise tol."
    )
    remark: Warning = ConvergenceWarning(
        f"{type(estimator).__name__} failed to converge: after {report.n_iter} iterations the "
        f"relative duality gap is {gap:.3g}, above tol={estimator.tol:g}. {cause}"
    )
    return remark


def _sparse_outputs(X: Any, coef: Any, intercept: Floats) -> Floats:
    """X @ coef.T + intercept, for the `coef_` that `sparsify` leaves."""
    n_rows = X.shape[0]
    n_outputs = len(intercept)
    weights = coef.T.tocsr() if sp.issparse(X) else coef.T
    # At worst, each entry of a row meets a weight of each output.
    row_work = n_outputs + min(X.size / n_rows * n_outputs, coef.nnz)
    outputs = np.empty((n_rows, n_outputs))
    for rows in pieces(n_rows, NUMBERS / row_work):
        product = (X if rows == slice(0, n_rows) else X[rows]) @ weights
        outputs[rows] = (product.toarray() if sp.issparse(product) else product) + intercept
    return outputs


@documented
class LinearSVM(StoredEstimator, metaclass=abc.ABCMeta):
    """A subclass checks its targets and states its goal."""

    _constraints: ClassVar[dict[str, Any]]
    _twin: ClassVar[Any]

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
    def _goal(self, targets: Any, weights: Floats) -> LinearGoal:
        """What to minimise."""

    @property
    def _given_scaling(self) -> float:
        """What "auto" tries first, or the number."""
        return 1.0 if self.intercept_scaling == "auto" else float(self.intercept_scaling)

    @property
    def _bias(self) -> float:
        return self._given_scaling if self.fit_intercept else 0.0

    @property
    def _auto(self) -> bool:
        return bool(self.fit_intercept) and self.intercept_scaling == "auto"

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
        if getattr(self, "multi_class", "ovr") == "ovr":
            _linear_input.check_method(getattr(self, "penalty", "l2"), self.loss, self.dual)
        n_threads = thread_count(self.n_threads)
        warm = bool(self.warm_start)
        effort = Effort(self.tol, min(self.max_iter, 2**62), n_threads, bool(self.verbose), warm)
        with all_or_nothing(self) as before:
            train = self._train_on_dask if fits_on_workers(self, X) else self._train
            model, report = train(X, y, sample_weight, effort, before if warm else {})
            regression = is_regressor(self)
            self.coef_ = model.coef[0] if regression else model.coef
            self.intercept_ = model.intercept if self._bias or model.intercept.any() else 0.0
            self.intercept_scaling_ = report.intercept_scaling or self._given_scaling
            self.duality_gap_ = float(report.gaps[0]) if regression else report.gaps
            self.n_iter_ = report.n_iter
            self._made = {"duals": report.duals}
        if (remark := self._remark(report)) is not None:
            warnings.warn(remark, stacklevel=2)
        return self

    def _train(
        self, X: Any, y: Any, sample_weight: Any, effort: Effort, before: dict[str, Any]
    ) -> tuple[Model, LinearReport]:
        X = _linear_input.check_training(self, X)
        weights = _validation.check_weights(sample_weight, X.shape[0])
        y = self._targets(y, len(weights))
        return fit_linear(X, y, weights, self._goal(y, weights), effort, self._start(before))

    def _train_on_dask(
        self, X: Any, y: Any, sample_weight: Any, effort: Effort, before: dict[str, Any]
    ) -> tuple[Model, LinearReport]:
        with shards_of(self, X, y, sample_weight, 1, lambda d: d * d) as shards:
            found = survey(shards, len(getattr(self, "classes_", ())))
            goal = self._goal(np.arange(len(found.totals)), found.totals)
            return fit_linear_shards(shards, found, goal, effort, self._start(before))

    def _start(self, before: dict[str, Any]) -> LinearStart | None:
        """The last fit, if it had the same features and classes."""
        classes = before.get("classes_", ()), getattr(self, "classes_", ())
        if "coef_" not in before or not np.array_equal(*classes):
            return None
        coef, intercept = self._weights()
        n_classes = len(getattr(self, "classes_", ()))
        if coef.shape != (n_classes if n_classes > 2 else 1, self.n_features_in_):
            return None
        was_free = before.get("intercept_scaling_") == math.inf
        return LinearStart(coef, intercept, before.get("_made", {}).get("duals"), was_free)

    def _remark(self, report: LinearReport) -> Warning | None:
        remark = convergence_remark(self, report)
        if remark is None and report.intercept_harm > _MAX_SILENT_HARM:
            return UserWarning(
                f"{type(self).__name__} penalises its intercept like a weight, and here that "
                f"spoils the fit: the data lies far from the origin. Centre it, raise "
                f"intercept_scaling from {self.intercept_scaling:g}, or use svmfast's own class "
                'with intercept_scaling="auto".'
            )
        return remark

    def _weights(self) -> tuple[Any, Floats]:
        """`coef_` and `intercept_` as they are now, with a row and an entry for each output."""
        coef = self.coef_ if sp.issparse(self.coef_) else np.asarray(self.coef_)
        coef = coef.reshape(1, -1) if coef.ndim == 1 else coef
        return coef, np.zeros(coef.shape[0]) + self.intercept_

    def _outputs(self, X: Any) -> Floats:
        if "coef_" not in vars(self):
            check_is_fitted(self, "coef_")
        X = _linear_input.check_unscanned(self, X, reset=False)
        coef, intercept = self._weights()
        if sp.issparse(coef):
            _linear_input.scan(X)
            return _sparse_outputs(X, coef, intercept)
        outputs, sound = linear_outputs(X, coef, intercept, thread_count(self.n_threads))
        if not sound:
            _linear_input.scan(X)
        return outputs

    def to_sklearn(self) -> Any:
        """Convert to scikit-learn's class of the same name, without refitting.

        Returns
        -------
        model : estimator
            A fitted copy that needs no svmfast. It predicts the same. In place of "auto" its
            `intercept_scaling` is 1, so a new fit of it penalises the intercept.
        """
        check_subclass(self, public_class(self))
        converted = self._copied(self, self._twin())
        converted.intercept_scaling = self._given_scaling
        return converted

    @classmethod
    def _copied(cls, source: Any, target: Any) -> Any:
        """Give an estimator of either library the parameters and the fit of the other's."""
        check_is_fitted(source)
        names = *cls._twin().get_params(), *_FITTED
        held = {name: getattr(source, name) for name in names if hasattr(source, name)}
        vars(target).update(copy.deepcopy(held))
        return with_requests(source, target)


def from_linear_twin(twin: Any) -> LinearSVM | None:
    """Our estimator with the same fit, or None if this is neither of the two linear SVMs."""
    for ours in LinearSVC, LinearSVR:
        if isinstance(twin, ours._twin):
            converted: LinearSVM = ours._copied(twin, ours())
            unknown = np.full(twin.coef_.shape[0], np.nan) if ours is LinearSVC else np.nan
            converted.duality_gap_ = getattr(twin, "duality_gap_", unknown)
            converted.intercept_scaling_ = converted._given_scaling
            return converted
    return None


@public
class LinearSVC(LinearSVM, sklearn.svm.LinearSVC):  # type: ignore[misc]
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

    _twin = sklearn.svm.LinearSVC
    _constraints = constraints_of(_twin) | _ADDED_CONSTRAINTS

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
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        warm_start: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _targets(self, y: Any, n_rows: int) -> Any:
        y = _validation.check_targets(self, y, n_rows)
        self.classes_, labels = _linear_input.encode_classes(y)
        return labels

    def _goal(self, targets: Any, weights: Floats) -> LinearGoal:
        check_two_classes(self.classes_)
        factors = class_weights(self.class_weight, self.classes_, targets, weights)
        joint = self.multi_class == "crammer_singer"
        squared = self.loss == "squared_hinge" and not joint
        l1 = self.penalty == "l1" and not joint
        return LinearGoal(float(self.C), squared, self._bias, None, factors, l1, joint, self._auto)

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
            return map_rows(self, "decision_function", X, np.float64, width if width > 1 else None)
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
            return map_rows(self, "predict", X, np.asarray(self.classes_).dtype)
        scores = self.decision_function(X)
        if scores.ndim == 1:
            places = (scores > 0).view(np.int8)
        else:
            places = np.empty(len(scores), np.intp)
            for rows in pieces(len(scores), NUMBERS / scores.shape[1]):
                scores[rows].argmax(axis=1, out=places[rows])
        return np.asarray(self.classes_).take(places, axis=0)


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

    _twin = sklearn.svm.LinearSVR
    _constraints = constraints_of(_twin) | _ADDED_CONSTRAINTS | _EPSILON_CONSTRAINT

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
        return _validation.check_targets(self, y, n_rows, np.float64)

    def _goal(self, targets: Any, weights: Floats) -> LinearGoal:
        squared = self.loss == "squared_epsilon_insensitive"
        return LinearGoal(float(self.C), squared, self._bias, float(self.epsilon), auto=self._auto)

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
            return map_rows(self, "predict", X, np.float64)
        outputs = self._outputs(X)
        return outputs[:, 0] if np.ndim(self.coef_) == 1 else outputs
