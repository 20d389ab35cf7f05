"""What LinearSVC and LinearSVR share: the steps of a fit, its warnings, and conversion."""

import abc
import copy
import math
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from svmfast._data._table import as_float_rows
from svmfast._estimators._copies import with_requests
from svmfast._estimators._dask_input import cluster_of, fits_on_workers
from svmfast._estimators._docs import documented
from svmfast._estimators._probabilities import (
    keep_calibration,
    refuse_probabilities,
)
from svmfast._estimators._sklearn_private import (
    check_parameters,
)
from svmfast._estimators._stored import StoredEstimator, all_or_nothing
from svmfast._estimators._subclasses import check_subclass, public_class
from svmfast._estimators._useless import has_defaults, useless_warning
from svmfast._estimators._validation import check_weights, check_X
from svmfast._estimators._warnings import warn_of
from svmfast._linear._fit import Report, fit
from svmfast._linear._pose import with_class_weights
from svmfast._linear._problem import Parameters
from svmfast._linear._warm_start import Start
from svmfast._model._plain_weights import plain_decision
from svmfast._model._useless import Training, why_useless
from svmfast._parallel._context import Context
from svmfast._parallel._threads import thread_count
from svmfast._types import Floats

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


def convergence_warnings(estimator: Any, report: Report) -> list[Warning]:
    gap = max(report.gaps.tolist())
    if not gap > estimator.tol:
        return []
    cause = (
        "Increase the number of iterations (max_iter), scale the columns of X, or lower C."
        if report.n_iter >= estimator.max_iter
        else "Rounding stopped its progress. Scale the columns of X, lower C or raise tol."
    )
    message = (
        f"{type(estimator).__name__} failed to converge: after {report.n_iter} iterations the "
        f"relative duality gap is {gap:.3g}, above tol={estimator.tol:g}. {cause}"
    )
    return [ConvergenceWarning(message)]


def report_warnings(estimator: Any, report: Report) -> list[Warning]:
    found = convergence_warnings(estimator, report)
    if found or not report.is_spoilt_by_intercept:
        return found
    message = (
        f"{type(estimator).__name__} penalises its intercept like a weight, and here that "
        f"spoils the fit: the data lies far from the origin. Centre it, raise "
        f"intercept_scaling from {estimator.intercept_scaling:g}, or use svmfast's own class "
        'with intercept_scaling="auto".'
    )
    return [UserWarning(message)]


def training_of(X: Any, y: Any, weights: Floats, parameters: Parameters) -> Training:
    n_classes = 0 if parameters.classes is None else len(parameters.classes)
    return Training(X, y, with_class_weights(y, weights, parameters), n_classes)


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
                    found = self._fit(shards, None, None, context, before)
            else:
                X = check_X(self, X, reset=True, in_place=True)
                if X.shape[1] > _MAX_COLUMNS:
                    raise ValueError(
                        f"X has {X.shape[1]:,} columns; a linear model takes {_MAX_COLUMNS:,}."
                    )
                weights = check_weights(sample_weight, X.shape[0])
                y = self._targets(y, len(weights))
                found = self._fit(as_float_rows(X), y, weights, context, before)
        warn_of(found)
        return self

    def _fit(
        self, samples: Any, y: Any, weights: Any, context: Context, before: dict[str, Any]
    ) -> list[Warning]:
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

        found = report_warnings(self, report)
        if found or y is None or not has_defaults(self, default_epsilon=0.0):
            return found
        training = training_of(samples, y, weights, parameters)
        cause = why_useless(model, training, report.training_error, parameters.epsilon, context)
        return [] if cause is None else [useless_warning(self, *cause)]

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
