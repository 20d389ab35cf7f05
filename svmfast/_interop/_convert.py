"""Converting whatever holds estimators, to scikit-learn's classes or from them."""

import inspect
from typing import Any

from sklearn.utils.validation import check_is_fitted

from svmfast._estimators._docs import public
from svmfast._estimators._ridge import KernelRidge
from svmfast._interop._convert_estimator import (
    SKLEARN_CLASSES,
    estimator_from_sklearn,
    estimator_to_sklearn,
)
from svmfast._interop._convert_meta import META_CLASSES, meta_from_sklearn, meta_to_sklearn
from svmfast._interop._convert_search import search_to_sklearn
from svmfast._interop._replace import replaced
from svmfast._search._search import BaseSearch


@public
def to_sklearn(model: Any) -> Any:
    """Copy a model, with scikit-learn's classes in place of svmfast's. Nothing is refitted.

    Parameters
    ----------
    model : estimator
        A fitted estimator, or anything that holds some: a pipeline, search, calibrator or
        ensemble. `SVCCV` and `SVRCV` become `GridSearchCV`. It is not changed.

    Returns
    -------
    converted : estimator
        It predicts as `model` does, and its pickle opens where svmfast is not installed.

    Raises
    ------
    ValueError
        If scikit-learn cannot express a part of the model, or would round its predictions
        otherwise. The message says which.
    """
    if isinstance(model, (*SKLEARN_CLASSES, *META_CLASSES, BaseSearch)):
        check_is_fitted(model)
    found: list[Any] = []

    def replace(thing: Any) -> Any:
        if isinstance(thing, BaseSearch):
            found.append(thing)
            return search_to_sklearn(thing, model)
        if isinstance(thing, tuple(META_CLASSES)):
            found.append(thing)
            return meta_to_sklearn(thing)
        for our_class in SKLEARN_CLASSES:
            if isinstance(thing, our_class):
                found.append(thing)
                return estimator_to_sklearn(thing, our_class)
        if (inspect.isclass(thing) or inspect.isfunction(thing)) and _is_ours(thing):
            raise ValueError(f"scikit-learn has no counterpart of {_name(thing)}.")
        return None

    converted = replaced(model, replace)
    is_estimator = hasattr(model, "fit") and not inspect.isclass(model)
    if not (found or is_estimator):
        raise TypeError(
            f"to_sklearn takes an estimator, or something that holds one; got {_name(type(model))}."
        )
    return converted


@public
def from_sklearn(model: Any) -> Any:
    """Copy a model, with svmfast's classes in place of scikit-learn's. Nothing is refitted.

    Parameters
    ----------
    model : estimator
        A fitted estimator of `sklearn.svm` or a KernelRidge, or anything that holds some: a
        pipeline, search, calibrator or ensemble. It is not changed.

    Returns
    -------
    converted : estimator
        It predicts as `model` does. Each `kkt_gap_` or `duality_gap_` is NaN, since that needs the
        training data. A one-vs-rest, multi-output or calibrated model of SVMs becomes svmfast's.

    Raises
    ------
    ValueError
        If it holds a subclass that overrides how to fit or predict, or a model whose predictions
        rest on scikit-learn's rounding. The message says which.
    """
    our_class = _our_class_for(model)
    if our_class is not None:
        check_is_fitted(model)
        # An SVM is copied as it is converted. `replaced` would copy it again, and would never end
        # if its kernel is one of its own methods.
        if our_class is not KernelRidge:
            return estimator_from_sklearn(model, our_class)
    found = []

    def replace(thing: Any) -> Any:
        our_class = _our_class_for(thing)
        if our_class is None:
            return meta_from_sklearn(thing)
        found.append(thing)
        return estimator_from_sklearn(thing, our_class)

    converted = replaced(model, replace)
    if not found:
        raise TypeError(
            "from_sklearn takes an SVM of sklearn.svm, scikit-learn's KernelRidge, or something "
            f"that holds one; got {_name(type(model))}."
        )
    return converted


def _our_class_for(thing: Any) -> Any:
    """None, unless this is an estimator of scikit-learn's that we have a class for."""
    for our_class, their_class in SKLEARN_CLASSES.items():
        if isinstance(thing, their_class) and not isinstance(thing, our_class):
            return our_class
    return None


def _name(thing: Any) -> str:
    return f"{thing.__module__}.{thing.__name__}"


def _is_ours(thing: Any) -> bool:
    """Whether a function, or a class or one of its bases, is svmfast's."""
    parts = thing.__mro__ if inspect.isclass(thing) else [thing]
    return any(str(part.__module__).partition(".")[0] == "svmfast" for part in parts)
