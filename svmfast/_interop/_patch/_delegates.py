"""The estimator of ours that predicts for a fitted one of scikit-learn's."""

import weakref
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from svmfast._estimators._ridge import KernelRidge
from svmfast._estimators._sklearn_private import private_numbers
from svmfast._interop._convert_estimator import (
    RIDGE_ATTRIBUTES,
    is_fitted,
    svm_that_predicts_like,
)

# The parameters that scikit-learn's SVMs read again at each prediction.
_READ_TO_PREDICT = (
    "kernel",
    "degree",
    "coef0",
    "probability",
    "break_ties",
    "decision_function_shape",
)
_RIDGE_STATE = *KernelRidge().get_params(), *RIDGE_ATTRIBUTES, "_primal"


class _Cached(NamedTuple):
    """Our SVM, with the state of scikit-learn's at the time when ours was made."""

    ours: Any
    attributes: dict[str, Any]  # compared by identity
    contents: list[Any]  # compared by value


# By the id of a living SVM of scikit-learn's. They are kept here so that no pickle holds them.
_cache: dict[int, _Cached] = {}


def can_delegate(theirs: Any) -> bool:
    """A callable kernel takes nearly all of a prediction's time. And it may be a method of their
    estimator, which ours would have to copy, or else keep alive."""
    return is_fitted(theirs) and not callable(theirs.kernel)


def ridge_delegate(theirs: Any) -> KernelRidge:
    """Ours has the same attributes. A subclass may hold them as properties or on its class."""
    ours = KernelRidge()
    ours.__dict__["_read_only"] = ()  # it serves one call, so it may share their X_fit_ as it is
    for name in _RIDGE_STATE:
        if hasattr(theirs, name):
            setattr(ours, name, getattr(theirs, name))
    return ours


def svm_delegate(theirs: Any) -> Any:
    """Ours is kept, and made again after any change to theirs."""
    cached = _cache.get(id(theirs))
    if cached is not None and _is_current(cached, theirs):
        return cached.ours
    ours = svm_that_predicts_like(theirs)
    keep_delegate(theirs, ours)
    return ours


def keep_delegate(theirs: Any, ours: Any) -> None:
    """`ours` is a kernel SVM that predicts as theirs does now."""
    if id(theirs) not in _cache:
        weakref.finalize(theirs, _cache.pop, id(theirs), None)
    our_attributes = vars(ours)
    attributes = {name: value for name, value in vars(theirs).items() if name in our_attributes}
    _cache[id(theirs)] = _Cached(ours, attributes, _contents(theirs))


def _is_current(cached: _Cached, theirs: Any) -> bool:
    now = vars(theirs)
    for name, value in cached.attributes.items():
        if now.get(name) is not value:
            return False
    if cached.contents != _contents(theirs):
        return False
    return np.array_equal(_numbers(cached.ours.support_vectors_), _numbers(theirs.support_vectors_))


def _contents(theirs: Any) -> list[Any]:
    """The parameters and small arrays that their predictions rest on."""
    parameters = [getattr(theirs, name, None) for name in _READ_TO_PREDICT]  # properties, too
    arrays = *private_numbers(theirs), getattr(theirs, "classes_", ())
    return parameters + [_numbers(array).tobytes() for array in arrays]


def _numbers(table: Any) -> Any:
    if isinstance(table, np.ndarray):  # `issparse` is the slower test
        return table
    return table.data if sp.issparse(table) else np.asarray(table)
