"""Functional margins from a classifier's decision values alone."""

import copy
from typing import Any

import numpy as np
import sklearn.svm
from sklearn.base import is_classifier

from svmfast._estimators._nystroem import NystroemSVC
from svmfast._types import Floats, Indices


def class_margins(model: Any, X: Any) -> Floats:
    """The margin that each row would have in each class, as classes by rows.

    It is the least y f(x) over the binary problems that the class is in. Where all classes share
    one problem, it is the class's value less the highest other. A one-class model has one class.
    """
    by_pairs = hasattr(model, "decision_function_shape")
    if by_pairs:
        model = copy.copy(model)
        model.decision_function_shape = "ovo"
    values: Any = np.asarray(model.decision_function(X), float).T
    if values.ndim == 1:
        return np.array([-values, values] if is_classifier(model) else [values])
    classes = range(len(model.classes_))
    if by_pairs:
        first, second = np.triu_indices(len(classes), 1)
        pairs = (np.vstack([values[first == c], -values[second == c]]) for c in classes)
        return np.array([each.min(axis=0) for each in pairs])
    ordered = np.partition(values, -2, axis=0)
    runner_up: Floats = ordered[-2]
    highest: Floats = ordered[-1]
    highest_other = np.where(values == highest, runner_up, highest)
    if _is_one_vs_rest(model):
        return np.asarray(np.minimum(values, -highest_other))
    return np.asarray(values - highest_other)


def class_indices(model: Any, y: Any) -> Indices:
    """Each label's place in `classes_`."""
    seen, inverse = np.unique(y, return_inverse=True)
    places = {label: place for place, label in enumerate(model.classes_.tolist())}
    unknown = [label for label in seen.tolist() if label not in places]
    if unknown:
        raise ValueError(f"y has the labels {unknown}, and the fit had only {model.classes_}.")
    return np.array([places[label] for label in seen.tolist()], np.int32)[inverse]


def _is_one_vs_rest(model: Any) -> bool:
    if isinstance(model, sklearn.svm.LinearSVC):  # ours derives from it
        return bool(model.multi_class == "ovr")
    return isinstance(model, NystroemSVC)
