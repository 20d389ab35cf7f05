"""The one decision on whether a fitted model is no better than a constant. `_baseline` has its
steps, and the estimators and the commands each put the answer in their own words."""

from typing import Any, NamedTuple

import numpy as np

from svmfast._kernel._operator import KernelOperator
from svmfast._model._baseline import Cause, beats_constant, is_useless, likely_cause
from svmfast._model._model import Model
from svmfast._model._predictor import OperatorRows, Predictor
from svmfast._parallel._context import Context
from svmfast._types import Floats, Indices


class Training(NamedTuple):
    """What a model was fitted to."""

    X: Any  # the samples, or their kernel matrix
    y: Any  # class numbers or targets
    weights: Floats
    n_classes: int  # 0 in regression


def why_useless(
    model: Model, training: Training, error_bound: float, epsilon: float, context: Context
) -> tuple[Cause, float] | None:
    """The likely cause and its size, or None for a model that is of use. `error_bound` is the
    `training_error` of the fit's report."""
    X, y, weights, n_classes = training
    if n_classes == 1 or beats_constant(n_classes > 0, error_bound, y, weights):
        return None
    is_operator = isinstance(X, KernelOperator)
    predictor = Predictor(model, X.shape[1], context)
    classes = np.arange(n_classes) if n_classes else None

    def predict(rows: Indices) -> Any:
        some = OperatorRows(X, rows.astype(np.int32)) if is_operator else X[rows]
        if n_classes:
            return predictor.labels(some, context)
        return predictor.decision(some, context)[:, 0]

    if not is_useless(classes, predict, y, weights):
        return None
    features = None if model.kernel.kind.precomputed else X
    return likely_cause(n_classes > 0, model.kernel.name, epsilon, features, y, weights)
