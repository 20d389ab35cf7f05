"""`predict_proba` for the classifiers that have a score for each class."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from svmfast._data._containers import is_dask
from svmfast._estimators._dask_input import predict_lazily
from svmfast._estimators._docs import documented
from svmfast._model._softmax import probabilities
from svmfast._types import Floats

PROBABILITY_CONSTRAINT = {"probability": ["boolean"]}


def keep_calibration(estimator: Any, calibration: Floats | None) -> None:
    """Set the attribute, or remove an earlier fit's."""
    if calibration is None:
        vars(estimator).pop("calibration_", None)
    else:
        estimator.calibration_ = calibration


def fitted_calibration(estimator: Any) -> Floats:
    if "calibration_" not in vars(estimator):
        check_is_fitted(estimator)
        raise NotFittedError("predict_proba is not available when fitted with probability=False")
    calibration: Floats = estimator.calibration_
    return calibration


def refuse_probabilities(estimator: Any, destination: str) -> None:
    if getattr(estimator, "probability", False):
        raise ValueError(
            f"{destination} cannot hold the probabilities of probability=True. To go without them, "
            "call set_params(probability=False) first; no refit is needed."
        )


@documented
class ProbabilitiesFromScores:
    """A mixin for a classifier whose `predict` takes the highest of its `decision_function`."""

    # An earlier release's pickle has no such parameter, and a subclass's constructor may have none.
    probability: bool = False
    classes_: Any
    decision_function: Callable[[Any], Any]

    def _has_probability(self) -> bool:
        if not self.probability:
            raise AttributeError("predict_proba is not available when probability=False")
        return True

    @available_if(_has_probability)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        """Estimate class probabilities. Needs `probability=True` at fit.

        The likeliest class is always the one that `predict` gives.

        {takes_dask_samples}

        Returns
        -------
        probabilities : array of shape (n_samples, n_classes)
            Columns follow `classes_`.
        """
        calibration = fitted_calibration(self)
        if is_dask(X):
            return predict_lazily(self, "predict_proba", X, np.float64, len(self.classes_))
        return probabilities(self.decision_function(X), calibration, False)

    @available_if(_has_probability)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any) -> Any:
        """Give the logarithm of `predict_proba`, which stays finite where that rounds to 0.

        {takes_dask_samples}

        Returns
        -------
        log_probabilities : array of shape (n_samples, n_classes)
            Columns follow `classes_`.
        """
        calibration = fitted_calibration(self)
        if is_dask(X):
            return predict_lazily(self, "predict_log_proba", X, np.float64, len(self.classes_))
        return probabilities(self.decision_function(X), calibration, True)
