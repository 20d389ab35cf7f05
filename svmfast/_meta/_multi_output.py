"""MultiOutputRegressor and MultiOutputClassifier.

The functions also serve scikit-learn's own classes, under the patch.
"""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn import multioutput
from sklearn.base import is_classifier
from sklearn.metrics import r2_score
from sklearn.utils import check_consistent_length, get_tags, indexable
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from svmfast._data._containers import computed
from svmfast._estimators._docs import public
from svmfast._estimators._linear import LinearSVC
from svmfast._estimators._stored import StoredEstimator, all_or_nothing
from svmfast._estimators._validation import check_weights
from svmfast._jobs._job import Fit, routes_metadata
from svmfast._meta._base import (
    StoredMetaEstimator,
    fits_together,
    fitted_members,
    take_features,
)
from svmfast._meta._joint_cache import forget_joint, joint_of
from svmfast._meta._measured import Measured, measured
from svmfast._meta._members import StandIn
from svmfast._meta._sklearn_private import check_own_parameters


@public
class MultiOutputRegressor(StoredMetaEstimator, multioutput.MultiOutputRegressor):  # type: ignore[misc]
    """A regressor for each target, all fitted on one kernel and predicting from one.

    It is scikit-learn's class, with the same results, and it also takes NaN in y as "not measured".

    Parameters
    ----------
    estimator : regressor
        It is cloned for each target. It may be a pipeline.
    n_jobs : int, default=None
        joblib's workers. svmfast's estimators use all cores without it.

    Attributes
    ----------
    estimators_ : list of estimators
        One for each target.
    {features}

    Examples
    --------
    >>> from svmfast import SVR, MultiOutputRegressor
    >>> targets = [[0, 3], [1, float("nan")], [2, 1], [3, 0]]
    >>> model = MultiOutputRegressor(SVR(kernel="linear", epsilon=0))
    >>> model.fit([[0], [1], [2], [3]], targets).predict([[1]]).round(2)
    array([[1., 2.]])
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any) -> Self:
        """Fit the estimators. If this fails or is interrupted, an earlier fit stays whole.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training samples.
        y : {array-like, sparse matrix} of shape (n_samples, n_targets)
            NaN leaves its row out of that target.
        sample_weight : array-like of shape (n_samples,), default=None
            For the estimator's `fit`.
        **fit_params : dict
            Likewise.

        {returns_self}
        """
        _fit_own(self, super().fit, X, y, sample_weight, fit_params)
        return self

    def predict(self, X: Any) -> Any:
        """Predict every target.

        {takes_samples}

        Returns
        -------
        y : ndarray of shape (n_samples, n_targets)
            A column for each of `estimators_`.
        """
        values = predict(self, X)
        return super().predict(X) if values is None else values

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the mean of the targets' R², each on the rows where it was measured.

        {takes_samples}
        y : array-like of shape (n_samples, n_targets)
            The true values, or NaN. A target with under two values has no R², and is left out.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each sample counts.

        Returns
        -------
        score : float
            At most 1.
        """
        y, mask = measured(y)
        if mask is None:
            return float(super().score(X, y, sample_weight))
        predicted = _predictions_for(self, X, y)
        weights = check_weights(sample_weight, len(y))
        scores = [
            r2_score(y[rows, target], predicted[rows, target], sample_weight=weights[rows])
            for target, rows in enumerate(mask.T & (weights > 0))
            if np.count_nonzero(rows) > 1
        ]
        if not scores:
            raise ValueError("No target in y has two measured values, so there is no R².")
        return float(np.mean(scores))


def _has_probabilities(model: Any) -> bool:
    for each in getattr(model, "estimators_", [model.estimator]):
        if isinstance(each, LinearSVC) and not each.probability:  # in the words of scikit-learn's
            raise AttributeError("'LinearSVC' object has no attribute 'predict_proba'")
        each.predict_proba  # noqa: B018
    return True


@public
class MultiOutputClassifier(StoredMetaEstimator, multioutput.MultiOutputClassifier):  # type: ignore[misc]
    """A classifier for each target, all fitted on one kernel and predicting from one.

    It is scikit-learn's class, with the same results, and it also takes NaN in Y as "not measured".

    Parameters
    ----------
    estimator : classifier
        It is cloned for each target. It may be a pipeline.
    n_jobs : int, default=None
        joblib's workers. svmfast's estimators use all cores without it.

    Attributes
    ----------
    estimators_ : list of estimators
        One for each target.
    classes_ : list of ndarrays
        Each target's sorted classes.
    {features}

    Examples
    --------
    >>> from svmfast import SVC, MultiOutputClassifier
    >>> targets = [["a", "x"], ["a", None], ["b", "x"], ["b", "y"]]
    >>> model = MultiOutputClassifier(SVC(C=10)).fit([[0], [1], [2], [3]], targets)
    >>> model.predict([[1]]).tolist()
    [['a', 'x']]
    """

    def fit(self, X: Any, Y: Any, sample_weight: Any = None, **fit_params: Any) -> Self:
        """Fit the estimators. If this fails or is interrupted, an earlier fit stays whole.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training samples.
        Y : {array-like, sparse matrix} of shape (n_samples, n_targets)
            The classes. NaN or None leaves its row out of that target.
        sample_weight : array-like of shape (n_samples,), default=None
            For the estimator's `fit`.
        **fit_params : dict
            Likewise.

        {returns_self}
        """
        _fit_own(self, super().fit, X, Y, sample_weight, fit_params)
        return self

    def predict(self, X: Any) -> Any:
        """Predict every target's class.

        {takes_samples}

        Returns
        -------
        Y : ndarray of shape (n_samples, n_targets)
            A column for each of `estimators_`.
        """
        labels = predict(self, X)
        return super().predict(X) if labels is None else labels

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        """Estimate every target's class probabilities. The estimator must have probabilities.

        {takes_samples}

        Returns
        -------
        probabilities : list of ndarrays of shape (n_samples, n_classes)
            One for each target. Columns follow its `classes_`.
        """
        probabilities = predict_proba(self, X)
        return super().predict_proba(X) if probabilities is None else probabilities

    def score(self, X: Any, y: Any) -> float:
        """Give the share of the samples whose measured targets are all predicted correctly.

        {takes_samples}
        y : array-like of shape (n_samples, n_targets)
            The true classes, or NaN. A sample with no measured target is left out.

        Returns
        -------
        accuracy : float
            From 0 to 1.
        """
        y, mask = measured(y)
        if mask is None:
            return float(super().score(X, np.asarray(y)))
        if not mask.any():
            raise ValueError("No value in y was measured, so there is no accuracy.")
        is_wrong = mask & (y != _predictions_for(self, X, y))
        return float(np.mean(~is_wrong.any(axis=1)[mask.any(axis=1)]))


def _predictions_for(model: Any, X: Any, y: Any) -> Any:
    check_is_fitted(model)
    predicted = model.predict(X)
    if predicted.shape != y.shape:
        raise ValueError(f"y has the shape {y.shape}, but the predictions have {predicted.shape}.")
    return predicted


def _fit_own(
    model: Any, sklearn_fit: Any, X: Any, y: Any, sample_weight: Any, fit_params: dict[str, Any]
) -> None:
    targets = measured(y)
    with all_or_nothing(model):
        if targets.mask is None and not fits_together(model.estimator, X):
            sklearn_fit(X, y, sample_weight, **fit_params)
        else:
            fit(model, model.estimator, X, targets, sample_weight, **fit_params)


def fit(
    model: Any,
    estimator: Any,
    /,
    X: Any,
    targets: Measured,
    sample_weight: Any = None,
    **fit_params: Any,
) -> int:
    """Fit the model with this estimator in place of its own. Returns the number of fits."""
    check_own_parameters(model)
    y = validate_data(model, X="no_validation", y=targets.values, multi_output=True)
    if is_classifier(model):
        check_classification_targets(y)
    if y.ndim == 1:
        raise ValueError(
            "y must have at least two dimensions for multi-output regression but has only one."
        )
    params = _estimator_params(model, sample_weight, fit_params)
    if targets.mask is None:
        fits: Iterator[Fit] = (Fit(np.ascontiguousarray(each), params=params) for each in y.T)
    else:
        (X,) = indexable(computed(X))
        check_consistent_length(X, y)
        fits = _fits_with_gaps(estimator, y, targets.mask, params)
    has_gaps = targets.mask is not None
    model.estimators_ = fitted_members(model, estimator, X, fits, y.shape[1], has_gaps)
    forget_joint(model)
    take_features(model, model.estimators_[0])
    if is_classifier(model):
        model.classes_ = [each.classes_ for each in model.estimators_]
    return len(model.estimators_)


def _estimator_params(model: Any, sample_weight: Any, fit_params: dict[str, Any]) -> dict[str, Any]:
    params = dict(fit_params)
    if sample_weight is not None:
        params["sample_weight"] = sample_weight
    if routes_metadata():
        return dict(process_routing(model, "fit", **params).estimator.fit)
    if sample_weight is not None and not has_fit_parameter(model.estimator, "sample_weight"):
        raise ValueError("Underlying estimator does not support sample weights.")
    return params


def _fits_with_gaps(estimator: Any, y: Any, mask: Any, params: dict[str, Any]) -> Iterator[Fit]:
    """A model of a precomputed kernel must know all its columns, so there a gap gets weight 0."""
    is_pairwise = get_tags(estimator).input_tags.pairwise
    if is_pairwise and not isinstance(estimator, StoredEstimator):
        raise ValueError(
            "y has values that were not measured. With a precomputed kernel, that needs one of "
            f"svmfast's estimators by itself; got {type(estimator).__name__}."
        )
    empty = np.flatnonzero(~mask.any(axis=0))
    if len(empty):
        raise ValueError(f"Column {empty[0]} of y contains only NaN: it has no measured value.")
    for values, rows in zip(y.T, mask.T, strict=True):
        values = np.ascontiguousarray(values)
        if rows.all():
            yield Fit(values, params=params)
        elif is_pairwise:
            weights = check_weights(params.get("sample_weight"), len(y)) * rows
            yield Fit(values, params=params | {"sample_weight": weights})
        else:
            yield Fit(values, np.flatnonzero(rows), params=params)


# Each of these gives None if the estimators must predict one by one.


def predict(model: Any, X: Any, stand_in: StandIn | None = None) -> Any:
    joint = joint_of(model, getattr(model, "estimators_", None), X, stand_in)
    if joint is None:
        return None
    if joint.are_classifiers:
        return joint.labels(X)
    return joint.outputs(X) if joint.has_one_output_each and not joint.has_classifier else None


def predict_proba(model: Any, X: Any, stand_in: StandIn | None = None) -> Any:
    joint = joint_of(model, getattr(model, "estimators_", None), X, stand_in)
    if joint is None or not joint.are_classifiers or joint.sigmoids is None:
        return None
    return joint.probabilities(X)
