"""OneVsRestClassifier. The functions also serve scikit-learn's own class, under the patch."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn import multiclass
from sklearn.base import ClassifierMixin, is_classifier
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.metaestimators import available_if

from svmfast._data._containers import computed
from svmfast._data._missing import refuse_missing_targets
from svmfast._estimators._docs import public
from svmfast._estimators._stored import all_or_nothing
from svmfast._jobs._job import Fit, last_step, routes_metadata
from svmfast._meta._base import (
    StoredMetaEstimator,
    fits_together,
    fitted_members,
    take_features,
)
from svmfast._meta._joint import Joint
from svmfast._meta._joint_cache import forget_joint, joint_of
from svmfast._meta._members import StandIn
from svmfast._meta._sklearn_private import ConstantPredictor, check_own_parameters, constant_member


def _if_members_have(name: str) -> Callable[[Any], Any]:
    """A constant member has every method, so it does not count."""

    def check(model: Any) -> bool:
        members = getattr(model, "estimators_", [model.estimator])
        varying = (each for each in members if not isinstance(each, ConstantPredictor))
        getattr(next(varying, members[0]), name)
        return True

    decorator: Callable[[Any], Any] = available_if(check)
    return decorator


@public
class OneVsRestClassifier(StoredMetaEstimator, multiclass.OneVsRestClassifier):  # type: ignore[misc]
    """A binary model for each class or label, all fitted on one kernel and predicting from one.

    It is scikit-learn's class, with the same results. Around any estimator but svmfast's, it also
    runs scikit-learn's code.

    Parameters
    ----------
    estimator : estimator
        It is cloned for each class. It may be a pipeline.
    n_jobs : int, default=None
        joblib's workers. svmfast's estimators use all cores without it.
    verbose : int, default=0
        Whether to show the progress.

    Attributes
    ----------
    estimators_ : list of estimators
        One for each class or label, or a single one for two classes.
    classes_ : ndarray of shape (n_classes,)
        The sorted classes, or the numbers of the labels.
    n_classes_ : int
        Their number.
    label_binarizer_ : LabelBinarizer
        Turns y into the estimators' targets.
    multilabel_ : bool
        Whether y had a column for each label.
    {features}

    Examples
    --------
    >>> from svmfast import SVC, OneVsRestClassifier
    >>> labels = [[1, 0], [1, 1], [0, 1], [0, 0]]
    >>> model = OneVsRestClassifier(SVC(C=10)).fit([[0], [1], [2], [3]], labels)
    >>> model.predict([[1.1]])
    array([[1, 1]])
    """

    def fit(self, X: Any, y: Any, **fit_params: Any) -> Self:
        """Fit the estimators. If this fails or is interrupted, an earlier fit stays whole.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training samples.
        y : {array-like, sparse matrix} of shape (n_samples,) or (n_samples, n_labels)
            Classes, or a 0 or 1 for each label. -1 may stand for 0.
        **fit_params : dict
            For the estimator's `fit`. They need metadata routing.

        {returns_self}
        """
        with all_or_nothing(self):
            if fits_together(self.estimator, X):
                fit(self, self.estimator, X, y, **fit_params)
            else:
                super().fit(X, y, **fit_params)
        return self

    def predict(self, X: Any) -> Any:
        """Predict the class with the highest decision value, or each label with a positive one.

        {takes_samples}

        Returns
        -------
        y : {ndarray, sparse matrix} of shape (n_samples,) or (n_samples, n_labels)
            In the form of the training y.
        """
        labels = predict(self, X)
        if labels is None and misleads_sklearn(self):
            return _labels(self, super().decision_function(X) > 0)
        return super().predict(X) if labels is None else labels

    @_if_members_have("decision_function")
    def decision_function(self, X: Any) -> Any:
        """Evaluate each estimator's decision function.

        {takes_samples}

        Returns
        -------
        values : ndarray of shape (n_samples, n_classes), or (n_samples,) for two classes
            Columns follow `classes_`.
        """
        values = decision_function(self, X)
        return super().decision_function(X) if values is None else values

    @_if_members_have("predict_proba")
    def predict_proba(self, X: Any) -> Any:
        """Estimate the probability of each class or label. The estimator must have probabilities.

        {takes_samples}

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            Columns follow `classes_`. Those of classes sum to 1, and those of labels need not.
        """
        probabilities = predict_proba(self, X)
        return super().predict_proba(X) if probabilities is None else probabilities


def fit(model: Any, estimator: Any, /, X: Any, y: Any, **fit_params: Any) -> int:
    """Fit the model with this estimator in place of its own. Returns the number of fits."""
    check_own_parameters(model)
    params = _estimator_params(model, fit_params)
    y = computed(y)
    if y is not None and not sp.issparse(y):
        refuse_missing_targets(y)
    binarizer = LabelBinarizer(sparse_output=True)
    Y = binarizer.fit_transform(y).tocsc()
    n_columns = Y.shape[1]
    is_constant = [_is_constant(_column(Y, column)) for column in range(n_columns)]
    varying = [column for column in range(n_columns) if not is_constant[column]]
    fits = (Fit(_column(Y, column), params=params) for column in varying)
    fitted = iter(fitted_members(model, estimator, X, fits, len(varying)))
    forget_joint(model)
    model.label_binarizer_ = binarizer
    model.classes_ = binarizer.classes_
    absent = _value_for_absent(Y) if any(is_constant) else 0
    model.estimators_ = [
        constant_member(X, (_column(Y, column) > absent).astype(int), model.classes_[column])
        if is_constant[column]
        else next(fitted)
        for column in range(n_columns)
    ]
    take_features(model, model.estimators_[0])
    return len(varying)


def _column(Y: Any, column: int) -> Any:
    """Of a CSC matrix, in a small part of the time that SciPy's indexing takes."""
    own = slice(Y.indptr[column], Y.indptr[column + 1])
    values = np.zeros(Y.shape[0], Y.dtype)
    values[Y.indices[own]] = Y.data[own]
    return values


def _is_constant(values: Any) -> bool:
    return bool((values == values[0]).all())


def _value_for_absent(Y: Any) -> Any:
    """Labels may be marked by any two whole numbers, such as -1 and 1. The larger means present."""
    least = Y.min()
    return least if least < Y.max() else 0


def _estimator_params(model: Any, fit_params: dict[str, Any]) -> dict[str, Any]:
    if fit_params and not routes_metadata():
        raise ValueError(
            f"Passing extra keyword arguments to {type(model).__name__}.fit is only supported if "
            "enable_metadata_routing=True, which you can set using `sklearn.set_config`. Extra "
            f"parameters passed are: {set(fit_params)}"
        )
    return dict(process_routing(model, "fit", **fit_params).estimator.fit)


# Each of these gives None if the estimators must predict one by one.


def _joint(model: Any, X: Any, stand_in: StandIn | None) -> Joint | None:
    joint = joint_of(model, getattr(model, "estimators_", None), X, stand_in)
    return joint if joint is not None and joint.has_one_output_each else None


def predict(model: Any, X: Any, stand_in: StandIn | None = None) -> Any:
    joint = _joint(model, X, stand_in)
    if joint is None:
        return None
    scores = joint.outputs(X)
    if model.label_binarizer_.y_type_ == "multiclass":
        return model.classes_[scores.argmax(axis=1)]
    return _labels(model, scores > threshold_for(model))


def _labels(model: Any, is_positive: Any) -> Any:
    binarizer = model.label_binarizer_
    if binarizer.sparse_input_ or (not model.multilabel_ and is_positive.shape[1] > 1):
        return binarizer.inverse_transform(sp.csc_matrix(is_positive, dtype=int))
    return is_positive.astype(int) if model.multilabel_ else model.classes_.take(is_positive[:, 0])


def threshold_for(model: Any) -> float:
    """The score above which a label is given. The members' kind settles it."""
    if isinstance(model, OneVsRestClassifier) and misleads_sklearn(model):
        return 0.0
    return 0.0 if isinstance(last_step(model.estimators_[0]), ClassifierMixin) else 0.5


def misleads_sklearn(model: Any) -> bool:
    """Whether the first label is constant. scikit-learn's class then takes the decision values of
    all the others for probabilities, and gives a label only above 0.5."""
    members = getattr(model, "estimators_", [])
    if len(members) < 2 or not isinstance(members[0], ConstantPredictor):
        return False
    varying = [last_step(each) for each in members if not isinstance(each, ConstantPredictor)]
    return bool(varying) and is_classifier(varying[0]) and hasattr(varying[0], "decision_function")


def decision_function(model: Any, X: Any, stand_in: StandIn | None = None) -> Any:
    joint = _joint(model, X, stand_in)
    if joint is None or joint.has_regressor:
        return None
    values = joint.outputs(X)
    return values[:, 0] if joint.n_outputs == 1 else values


def predict_proba(model: Any, X: Any, stand_in: StandIn | None = None) -> Any:
    joint = _joint(model, X, stand_in)
    if joint is None or joint.sigmoids is None:
        return None
    both = joint.binary_probabilities(X)
    probabilities = both[:, 0] if joint.n_outputs == 1 else both[:, :, 1].copy()
    if not model.multilabel_:
        probabilities /= probabilities.sum(axis=1, keepdims=True)
    return probabilities
