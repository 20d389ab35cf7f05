"""One-against-one classification: what SVC and NuSVC share."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from svmfast._data._check import MAX_CLASSES
from svmfast._data._class_weights import class_weights
from svmfast._dual._fit import Report
from svmfast._dual._formulations import Parameters, Targets, make_targets
from svmfast._estimators._docs import documented
from svmfast._estimators._kernel_svm import KERNEL_CONSTRAINTS, KernelSVM
from svmfast._estimators._sklearn_private import Hidden, StrOptions
from svmfast._estimators._validation import are_like_labels, check_targets, encode_classes
from svmfast._model._predictor import Predictor
from svmfast._types import Floats

CLASSIFIER_CONSTRAINTS: dict[str, Any] = {
    **KERNEL_CONSTRAINTS,
    "probability": ["boolean", Hidden(StrOptions({"deprecated"}))],
    "class_weight": [StrOptions({"balanced"}), dict, None],
    "decision_function_shape": [StrOptions({"ovr", "ovo"})],
    "break_ties": ["boolean"],
    "random_state": ["random_state"],
}


@documented
class VotingSVM(ClassifierMixin, KernelSVM):  # type: ignore[misc]
    """A subclass names its formulation."""

    probability: bool
    class_weight: dict[Any, float] | str | None
    decision_function_shape: str
    break_ties: bool
    random_state: Any

    def _wants_probability(self) -> bool:
        return self.probability != "deprecated" and bool(self.probability)  # type: ignore[comparison-overlap]

    def _targets(self, y: Any, weights: Floats, parameters: Parameters) -> Targets:
        y = check_targets(self, y, len(weights))
        self.classes_, labels = encode_classes(y)
        n_classes = len(self.classes_)
        if n_classes < 2:
            raise ValueError(
                f"The number of classes has to be greater than one; got {n_classes} class"
            )
        if n_classes > MAX_CLASSES:
            raise ValueError(
                f"y has {n_classes:,} classes; svmfast takes at most {MAX_CLASSES:,}. "
                "Is this a regression problem?"
            )
        self.class_weight_ = class_weights(self.class_weight, self.classes_, labels, weights > 0)
        return make_targets(parameters, labels, weights, self.class_weight_)

    def _parameters(self) -> Parameters:
        parameters = super()._parameters()
        if not self._wants_probability():
            return parameters
        return parameters._replace(random_state=check_random_state(self.random_state))

    def _warnings(self, report: Report) -> list[Warning]:
        found = super()._warnings(report)
        n_flat = self.probA_.tolist().count(0)
        if n_flat:
            found.append(
                UserWarning(
                    f"For {n_flat} of {len(self.probA_)} pairs of classes, held-out rows did not "
                    "score higher for their own class, so the probabilities there are only the "
                    "classes' shares, and may disagree with predict. Use more rows or a larger C."
                )
            )
        return found

    def decision_function(self, X: Any) -> Floats:
        """Evaluate the decision function, in float64.

        {takes_samples}

        Returns
        -------
        values : ndarray of shape (n_samples,), (n_samples, n_classes) or (n_samples, n_pairs)
            With two classes, a positive value means `classes_[1]`. With more, "ovo" gives each
            pair's value, positive for its first class, and "ovr" gives each class its votes
            plus a fraction that grows with its values.
        """
        self._require_fitted()
        values: Floats
        if len(self.classes_) == 2:
            values = self._values(X)
            np.subtract(0, values, out=values)  # the public sign of two classes
        elif self.decision_function_shape == "ovo":
            values = self._evaluate(Predictor.decision, X)
        else:
            values = self._evaluate(Predictor.class_scores, X)
        return values

    def predict(self, X: Any) -> Any:
        """Predict classes by the votes of the class pairs.

        {takes_samples}

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            Members of `classes_`.
        """
        if self.break_ties:
            check_is_fitted(self)
            if self.decision_function_shape == "ovo":
                raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        labels = self._evaluate(Predictor.labels, X, self.break_ties)
        return self.classes_.take(labels)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the share of the samples whose class is predicted correctly.

        {takes_samples}
        y : array-like of shape (n_samples,)
            Their true labels.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each sample counts.

        Returns
        -------
        accuracy : float
            From 0 to 1.
        """
        predicted = self.predict(X)
        if sample_weight is None and are_like_labels(y, predicted):
            return float(np.count_nonzero(y == predicted) / len(y))
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))

    def _has_probability(self) -> bool:
        if not self._wants_probability():
            raise AttributeError("predict_proba is not available when probability=False")
        return True

    @available_if(_has_probability)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """Estimate class probabilities. Needs `probability=True` at fit.

        The sigmoids are fitted apart from the votes, so the likeliest class can differ from
        `predict`.

        {takes_samples}

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            Columns follow `classes_`.
        """
        if self._model().sigmoids is None:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        result: Floats = self._evaluate(Predictor.probabilities, X)
        return result

    @available_if(_has_probability)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any) -> Floats:
        """Take the logarithm of `predict_proba`.

        {takes_samples}

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, n_classes)
            Columns follow `classes_`.
        """
        result: Floats = np.log(self.predict_proba(X))
        return result
