"""LinearSVC and LinearSVR. They inherit scikit-learn's parameters, and none of its arithmetic."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import sklearn.svm
from sklearn.utils.validation import check_is_fitted

from svmfast._data._containers import is_dask
from svmfast._estimators._dask_input import predict_lazily
from svmfast._estimators._docs import public
from svmfast._estimators._linear_svm import LinearSVM, check_two_classes
from svmfast._estimators._probabilities import (
    PROBABILITY_CONSTRAINT,
    ProbabilitiesFromScores,
)
from svmfast._estimators._sklearn_private import (
    Interval,
    StrOptions,
    constraints_of,
)
from svmfast._estimators._stored import all_or_nothing
from svmfast._estimators._validation import check_targets, encode_classes
from svmfast._linear._compress import to_csr
from svmfast._model._plain_weights import largest_outputs

_ADDED_CONSTRAINTS = {
    "intercept_scaling": [Interval(Real, 0, None, closed="neither"), StrOptions({"auto"})],
    "warm_start": ["boolean"],
    "n_threads": [Interval(Integral, 1, None, closed="left"), None],
}
_EPSILON_CONSTRAINT = {"epsilon": [Interval(Real, 0, None, closed="left")]}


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
