"""NystroemSVC and NystroemSVR."""

import abc
import math
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from svmfast._data._containers import is_dask
from svmfast._data._table import as_table
from svmfast._estimators._dask_input import cluster_of, fits_on_workers, predict_lazily
from svmfast._estimators._docs import documented, public
from svmfast._estimators._kernel_svm import KERNEL_CONSTRAINTS
from svmfast._estimators._linear_svm import check_two_classes, convergence_warnings, training_of
from svmfast._estimators._prediction import KeepsPredictor, content
from svmfast._estimators._probabilities import (
    PROBABILITY_CONSTRAINT,
    ProbabilitiesFromScores,
    keep_calibration,
)
from svmfast._estimators._sklearn_private import Interval, StrOptions, check_parameters
from svmfast._estimators._stored import all_or_nothing
from svmfast._estimators._useless import has_defaults, useless_warning
from svmfast._estimators._validation import (
    as_user_csr,
    check_targets,
    check_weights,
    check_X,
    encode_classes,
)
from svmfast._estimators._warnings import warn_of
from svmfast._kernel._kernels import FORMULAS, Kernel
from svmfast._linear._problem import Parameters as LinearParameters
from svmfast._model._model import Model
from svmfast._model._useless import why_useless
from svmfast._nystroem._fit import Parameters, fit
from svmfast._parallel._context import Context
from svmfast._parallel._threads import thread_count

_SHARED = "degree", "gamma", "coef0", "tol", "cache_size", "verbose", "n_threads"
_CONSTRAINTS: dict[str, Any] = {name: KERNEL_CONSTRAINTS[name] for name in _SHARED} | {
    "kernel": [StrOptions(set(FORMULAS))],
    "C": [Interval(Real, 0, None, closed="neither")],
    "n_components": [Interval(Integral, 1, None, closed="left")],
    "max_iter": [Interval(Integral, 0, None, closed="left")],
    "random_state": ["random_state"],
}


@documented
class NystroemSVM(KeepsPredictor):
    """A subclass checks its targets, and states its loss."""

    _constraints: ClassVar[dict[str, Any]]
    _read_only = ("components_",)

    kernel: str
    degree: int
    gamma: str | float
    coef0: float
    C: float
    loss: str
    n_components: int
    tol: float
    max_iter: int
    cache_size: float
    random_state: Any
    verbose: bool
    n_threads: int | None
    components_: Any
    _kernel: dict[str, Any]  # the fields of a Kernel, since no private class may enter a pickle

    @abc.abstractmethod
    def _targets(self, y: Any, n_rows: int) -> Any:
        """Check and encode y."""

    @abc.abstractmethod
    def _loss_parameters(self) -> dict[str, Any]:
        """The fields of the linear Parameters that depend on the task."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. If this fails or is interrupted, an earlier fit stays whole.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask array} of shape (n_samples, n_features)
            Training samples. An array or a memory map is read in pieces, and never copied whole.
        y : {array-like, Dask array} of shape (n_samples,)
            Class labels or target values.
        sample_weight : {float, array-like, Dask array} of shape (n_samples,), default=None
            Multiplies each row's C. A weight of zero or less drops the row.

        {returns_self}
        """
        check_parameters(self, self._constraints)
        cache_bytes = float(self.cache_size) * 2**20
        context = Context(thread_count(self.n_threads), cache_bytes, bool(self.verbose))
        with all_or_nothing(self):
            if fits_on_workers(self, X):
                hessian_size = int(self.n_components) ** 2
                with cluster_of(self, X, y, sample_weight, lambda _: hessian_size) as shards:
                    found = self._fit(shards, None, None, context)
            else:
                X = check_X(self, X, reset=True, in_place=True)
                if sample_weight is not None:
                    sample_weight = check_weights(sample_weight, X.shape[0])
                found = self._fit(X, self._targets(y, X.shape[0]), sample_weight, context)
        warn_of(found)
        return self

    def _fit(self, samples: Any, y: Any, weights: Any, context: Context) -> list[Warning]:
        """Fit checked data, and set the attributes."""
        parameters = self._parameters()
        model, report = fit(samples, y, weights, parameters, context)
        landmarks = model.vectors
        if not isinstance(landmarks, np.ndarray):
            landmarks = as_user_csr(landmarks)
        self.__dict__["components_"] = landmarks  # assigning would copy them
        self.dual_coef_ = model.coef
        self.intercept_ = model.intercept
        is_regression = parameters.linear.classes is None
        self.duality_gap_ = float(report.gaps[0]) if is_regression else report.gaps
        self.n_iter_ = report.n_iter
        self._kernel = model.kernel._asdict()
        self._made = {}
        keep_calibration(self, report.calibration)

        found = convergence_warnings(self, report)
        if found or y is None or not has_defaults(self, default_epsilon=0.0):
            return found
        if weights is None:
            weights = np.broadcast_to(1.0, len(y))
        training = training_of(samples, y, weights, parameters.linear)
        cause = why_useless(model, training, math.inf, parameters.linear.epsilon, context)
        return [] if cause is None else [useless_warning(self, *cause)]

    def _parameters(self) -> Parameters:
        max_iter = min(self.max_iter, 2**62)
        return Parameters(
            LinearParameters(
                C=float(self.C), tol=self.tol, max_iter=max_iter, **self._loss_parameters()
            ),
            kernel=self.kernel,
            gamma=self.gamma,
            degree=int(self.degree),
            coef0=float(self.coef0),
            n_components=int(self.n_components),
            seed=check_random_state(self.random_state).randint(2**31 - 1),
        )

    @property
    def gamma_(self) -> float:
        """The gamma of the fit, as a number. A kernel without gamma ignores it."""
        check_is_fitted(self, "_kernel")
        return float(self._kernel["gamma"])

    def _stamp(self) -> tuple[Any, ...]:
        return content(self.dual_coef_), content(self.intercept_)

    def _make_model(self) -> Model:
        vectors = as_table(self.components_)
        coef = np.array(self.dual_coef_, np.float64, order="C")
        intercept = np.array(self.intercept_, np.float64)
        if (
            intercept.ndim != 1
            or not coef.size
            or coef.shape != (len(intercept), vectors.shape[0])
            or vectors.shape[1:] != (self.n_features_in_,)
        ):
            raise ValueError(f"The internal representation of {type(self).__name__} was altered")
        return Model("nystroem", Kernel(**self._kernel), vectors, coef, intercept)

    def _outputs(self, X: Any, method: str) -> Any:
        """A column for each output, or a vector for one. `method` gives them for a Dask chunk."""
        if "_kernel" not in vars(self):
            check_is_fitted(self, "_kernel")
        n_outputs = len(self.intercept_)
        if is_dask(X):
            return predict_lazily(self, method, X, np.float64, n_outputs if n_outputs > 1 else None)
        X = check_X(self, X, reset=False, in_place=True)
        context = Context(thread_count(self.n_threads))
        outputs = self._predictor(X.shape[1], context).decision(X, context)
        return outputs if n_outputs > 1 else outputs[:, 0]


@public
class NystroemSVC(ProbabilitiesFromScores, ClassifierMixin, NystroemSVM):  # type: ignore[misc]
    """Approximate kernel classification, in time that is linear in the rows.

    It solves LinearSVC's problem on Nystroem's features, without storing them. That is not SVC's
    problem: the kernel is approximated, the loss is squared by default, and each class stands
    against the rest. The intercept is free with the linear, poly and intersection kernels, whose
    features can lie far from the origin, and is otherwise penalised like a weight.

    Parameters
    ----------
    loss : {"hinge", "squared_hinge"}, default="squared_hinge"
        What a row pays for falling short of the margin. "hinge" takes longer, and computes a
        Dask array, up to 4 GiB.
    class_weight : dict or "balanced", default=None
        Multiplies C for each class. With three classes or more, it counts only in the class's own
        problem.
    {probability_from_scores}
    {nystroem_parameters}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    {calibration}
    duality_gap_ : ndarray of shape (n_outputs,)
        (primal - dual) / primal of the problem on these features, in float64 over all rows.
        Two classes have one output, and more have one each.
    {nystroem_attributes}

    Examples
    --------
    >>> from svmfast import NystroemSVC
    >>> model = NystroemSVC().fit([[0, 0], [1, 1], [0, 1], [1, 0]], ["even", "even", "odd", "odd"])
    >>> model.predict([[0.1, 0.9]]).tolist()
    ['odd']
    """

    _constraints = _CONSTRAINTS | {
        "loss": [StrOptions({"hinge", "squared_hinge"})],
        "class_weight": [None, dict, StrOptions({"balanced"})],
        **PROBABILITY_CONSTRAINT,
    }
    class_weight: dict[Any, float] | str | None
    classes_: Any

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        n_components: int = 1000,
        loss: str = "squared_hinge",
        class_weight: dict[Any, float] | str | None = None,
        probability: bool = False,
        tol: float = 1e-4,
        max_iter: int = 1000,
        cache_size: float = 200,
        random_state: Any = None,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _targets(self, y: Any, n_rows: int) -> Any:
        self.classes_, labels = encode_classes(check_targets(self, y, n_rows))
        return labels.astype(np.min_scalar_type(len(self.classes_)))

    def _loss_parameters(self) -> dict[str, Any]:
        check_two_classes(self.classes_)
        return {
            "squared": self.loss == "squared_hinge",
            "classes": self.classes_,
            "class_weight": self.class_weight,
            "probability": bool(self.probability),
        }

    def decision_function(self, X: Any) -> Any:
        """Compute K(X, components_) @ dual_coef_.T + intercept_, in float64.

        {takes_dask_samples}

        Returns
        -------
        scores : array of shape (n_samples,) for two classes, else (n_samples, n_classes)
            With two classes, a positive score means `classes_[1]`.
        """
        return self._outputs(X, "decision_function")

    def predict(self, X: Any) -> Any:
        """Predict the class with the highest score.

        {takes_dask_samples}

        Returns
        -------
        labels : array of shape (n_samples,)
            The predictions.
        """
        if "_kernel" not in vars(self):
            check_is_fitted(self, "_kernel")
        classes = np.asarray(self.classes_)
        if is_dask(X):
            return predict_lazily(self, "predict", X, classes.dtype)
        X = check_X(self, X, reset=False, in_place=True)
        context = Context(thread_count(self.n_threads))
        return classes.take(self._predictor(X.shape[1], context).labels(X, context))


@public
class NystroemSVR(RegressorMixin, NystroemSVM):  # type: ignore[misc]
    """Approximate kernel regression, in time that is linear in the rows.

    It solves LinearSVR's problem with a free intercept on Nystroem's features, without storing
    them. That is not SVR's problem: the kernel is approximated, and the loss is squared by default.

    Parameters
    ----------
    epsilon : float, default=0.0
        Errors up to this size cost nothing.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, \
default="squared_epsilon_insensitive"
        Whether a row pays for its error beyond epsilon, or for the square of that. The first takes
        longer, and computes a Dask array, up to 4 GiB.
    {nystroem_parameters}

    Attributes
    ----------
    duality_gap_ : float
        (primal - dual) / primal of the problem on these features, in float64 over all rows.
    {nystroem_attributes}

    Examples
    --------
    >>> from svmfast import NystroemSVR
    >>> NystroemSVR(C=1000).fit([[-1], [0], [1]], [1, 0, 1]).predict([[1]]).round(2)
    array([1.])
    """

    _constraints = _CONSTRAINTS | {
        "loss": [StrOptions({"epsilon_insensitive", "squared_epsilon_insensitive"})],
        "epsilon": [Interval(Real, 0, None, closed="left")],
    }
    epsilon: float

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.0,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        n_components: int = 1000,
        loss: str = "squared_epsilon_insensitive",
        tol: float = 1e-4,
        max_iter: int = 1000,
        cache_size: float = 200,
        random_state: Any = None,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _targets(self, y: Any, n_rows: int) -> Any:
        return check_targets(self, y, n_rows, np.float64)

    def _loss_parameters(self) -> dict[str, Any]:
        squared = self.loss == "squared_epsilon_insensitive"
        return {"squared": squared, "epsilon": float(self.epsilon)}

    def predict(self, X: Any) -> Any:
        """Compute K(X, components_) @ dual_coef_[0] + intercept_, in float64.

        {takes_dask_samples}

        Returns
        -------
        targets : array of shape (n_samples,)
            The predictions.
        """
        return self._outputs(X, "predict")
