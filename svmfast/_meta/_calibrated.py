"""CalibratedClassifierCV. The functions also serve scikit-learn's own class, under the patch."""

import inspect
import warnings
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn import calibration
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import LeaveOneOut, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import process_routing

from svmfast._data._containers import computed, is_dask
from svmfast._estimators._docs import public
from svmfast._estimators._linear import LinearSVC
from svmfast._estimators._stored import all_or_nothing
from svmfast._estimators._validation import check_targets, encode_classes
from svmfast._jobs._held_out import held_out_outputs
from svmfast._jobs._job import Fit, Job, is_ours, last_step, routes_metadata
from svmfast._jobs._run import results_of
from svmfast._jobs._threads import threads_of
from svmfast._meta._base import (
    StoredMetaEstimator,
    fits_together,
    take_features,
)
from svmfast._meta._calibrators import calibrated, probabilities
from svmfast._meta._joint_cache import forget_joint, joint_of
from svmfast._meta._members import StandIn
from svmfast._meta._sklearn_private import (
    CalibratedClassifier,
    check_own_parameters,
    checked_weights,
)
from svmfast._types import Floats, Indices


@public
class CalibratedClassifierCV(StoredMetaEstimator, calibration.CalibratedClassifierCV):  # type: ignore[misc]
    """Probabilities from a classifier's held-out scores, with all its folds fitted on one kernel.

    It is scikit-learn's class, with the same results. Around any estimator but svmfast's, it also
    runs scikit-learn's code.

    Parameters
    ----------
    estimator : classifier, default=None
        It may be a pipeline, or fitted already and in a FrozenEstimator. None is `LinearSVC()`.
    method : {"sigmoid", "isotonic", "temperature"}, default="sigmoid"
        The map from scores to probabilities. "temperature" needs scikit-learn 1.8.
    cv : int, splitter or iterable, default=None
        The folds. None is five stratified ones.
    n_jobs : int, default=None
        joblib's workers. svmfast's estimators use all cores without it.
    ensemble : bool or "auto", default="auto"
        True keeps each fold's model and calibrators, and averages them. False fits one model on
        all the data, and one set of calibrators. "auto" is True unless the estimator is frozen.

    Attributes
    ----------
    calibrated_classifiers_ : list
        Each has a fitted `estimator` and its `calibrators`.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    {features}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from svmfast import SVC, CalibratedClassifierCV
    >>> X, y = load_iris(return_X_y=True)
    >>> model = CalibratedClassifierCV(SVC(), ensemble=False).fit(X, y)
    >>> model.predict_proba(X[:1]).round(1)
    array([[1., 0., 0.]])
    """

    def _get_estimator(self) -> Any:
        if self.estimator is not None:
            return self.estimator
        default: Any = LinearSVC(random_state=0)
        return default.set_fit_request(sample_weight=True) if routes_metadata() else default

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any) -> Self:
        """Fit and calibrate. If this fails or is interrupted, an earlier fit stays whole.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training samples.
        y : array-like of shape (n_samples,)
            Their classes.
        sample_weight : array-like of shape (n_samples,), default=None
            For the calibrators, and for the estimator's `fit`.
        **fit_params : dict
            For the estimator's `fit`.

        {returns_self}
        """
        estimator = self._get_estimator()
        with all_or_nothing(self):
            if can_fit(self, estimator, X):
                fit(self, estimator, X, y, sample_weight, **fit_params)
            else:
                super().fit(X, y, sample_weight, **fit_params)
        return self

    def predict_proba(self, X: Any) -> Any:
        """Estimate class probabilities.

        {takes_samples}

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            Columns follow `classes_`.
        """
        result = predict_proba(self, X)
        return super().predict_proba(X) if result is None else result


class _Data(NamedTuple):
    """What the fits and the calibrators take, checked."""

    X: Any
    y: Any
    classes: Any
    labels: Indices  # each row's place among the classes
    weights: Floats | None
    params: dict[str, Any]  # of the estimator's `fit`
    splits: list[tuple[Indices, Indices]]


def can_fit(model: Any, estimator: Any, X: Any) -> bool:
    is_prefit = isinstance(model.cv, str)  # an option until scikit-learn 1.8
    return fits_together(estimator, X) and hasattr(estimator, "decision_function") and not is_prefit


def fit(
    model: Any, estimator: Any, /, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any
) -> int:
    """Fit the model with this estimator in place of its own. Returns the number of fits."""
    check_own_parameters(model)
    data = _checked(model, X, y, sample_weight, fit_params)
    is_ensemble = bool(model.ensemble)  # also if it is "auto"
    fits = [Fit(data.y, train, test, data.params) for train, test in data.splits]
    if not is_ensemble:
        _check_partition(data)
        # A step with copy=False must not write into the X that the folds are reading.
        copied_rows = np.arange(len(data.y)) if isinstance(estimator, Pipeline) else None
        fits.append(Fit(data.y, copied_rows, params=data.params))
    job = Job(estimator, data.X, keeps_estimators=is_ensemble, method="decision_function")
    results = results_of(job, fits, n_fits=len(fits), n_jobs=model.n_jobs)
    n_threads = threads_of(job)

    def pair(member: Any, scores: Floats, rows: Any) -> Any:
        weights = None if data.weights is None else data.weights[rows]
        columns = scores.reshape(len(scores), -1)
        labels = data.labels[rows]
        return calibrated(member, columns, labels, weights, data.classes, model.method, n_threads)

    if is_ensemble:
        tests = (test for _, test in data.splits)
        pairs = [pair(r.estimator, r.output, test) for r, test in zip(results, tests, strict=True)]
    else:
        *folds, whole = results
        scores = held_out_outputs(folds, _tested_rows(data), "decision_function", data.classes)
        pairs = [pair(whole.estimator, scores, slice(None))]
    forget_joint(model)
    model.classes_ = data.classes
    model.calibrated_classifiers_ = pairs
    take_features(model, pairs[0].estimator)
    return len(fits)


def _checked(model: Any, X: Any, y: Any, sample_weight: Any, fit_params: dict[str, Any]) -> _Data:
    X, y = indexable(computed(X), computed(y))
    y = check_targets(model, y, 0 if y is None else len(y))
    classes, labels = encode_classes(y)
    params, splitter_params = _routed_params(model, sample_weight, fit_params)
    _check_folds(model.cv, labels)
    splits = list(check_cv(model.cv, y, classifier=True).split(X, y, **splitter_params))
    if not splits:
        raise ValueError("cv gives no splits. A generator is empty after its first use.")
    if sample_weight is not None:
        sample_weight = checked_weights(sample_weight, labels, dtype=np.float64)
    return _Data(X, y, classes, labels, sample_weight, params, splits)


def _routed_params(
    model: Any, sample_weight: Any, fit_params: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """For the estimator's `fit`, and for the splitter."""
    if routes_metadata():
        parts = process_routing(model, "fit", sample_weight=sample_weight, **fit_params)
        return dict(parts.estimator.fit), dict(parts.splitter.split)
    if sample_weight is None:
        return fit_params, {}
    estimator = model._get_estimator()
    if "sample_weight" in inspect.signature(estimator.fit).parameters:
        return {**fit_params, "sample_weight": sample_weight}, {}
    warnings.warn(
        f"Since {type(estimator).__name__} does not appear to accept sample_weight, sample weights "
        "will only be used for the calibration itself. Metadata routing can pass them on.",
        stacklevel=5,
    )
    return fit_params, {}


def _check_folds(cv: Any, labels: Indices) -> None:
    n_folds = cv if isinstance(cv, int) else getattr(cv, "n_splits", None)
    if n_folds and np.bincount(labels).min() < n_folds:
        raise ValueError(
            f"Requesting {n_folds}-fold cross-validation but provided less than {n_folds} examples "
            "for at least one class."
        )
    if isinstance(cv, LeaveOneOut):
        raise ValueError(
            "LeaveOneOut cross-validation does not allow all classes to be present in test splits. "
            "Use folds that have every class."
        )


def _tested_rows(data: _Data) -> Indices:
    return np.concatenate([test for _, test in data.splits])


def _check_partition(data: _Data) -> None:
    if not np.array_equal(np.sort(_tested_rows(data)), np.arange(len(data.y))):
        raise ValueError("ensemble=False only works for partitions: cv must test each row once.")


def predict_proba(model: Any, X: Any, stand_in: StandIn | None = None) -> Any:
    """None unless svmfast's estimators give all the scores."""
    pairs = getattr(model, "calibrated_classifiers_", ())
    if set(map(type, pairs)) != {CalibratedClassifier} or is_dask(X):
        return None
    members = [unfrozen(pair.estimator) for pair in pairs]
    joint = joint_of(model, members, X, stand_in) if len(members) > 1 else None
    if joint is not None and joint.are_classifiers:
        scores: Any = joint.decisions(X)
    elif all(_gives_our_scores(member, stand_in) for member in members):
        scores = (member.decision_function(X) for member in members)
    else:
        return None
    parts = zip(pairs, scores, strict=True)
    total = sum(probabilities(pair, own.reshape(len(own), -1)) for pair, own in parts)
    return total / len(pairs)


def unfrozen(estimator: Any) -> Any:
    return estimator.estimator if type(estimator) is FrozenEstimator else estimator


def _gives_our_scores(member: Any, stand_in: StandIn | None) -> bool:
    last = last_step(member)
    is_stood_for = stand_in is not None and stand_in(last) is not last
    return (is_stood_for or is_ours(last)) and hasattr(last, "decision_function")
