"""Pickling and copying under the patch.

A pickle may be opened without the patch, so a fit of ours is pickled only if it predicts the same
there. A copy stays under the patch, and skips that check.
"""

import contextvars
import copy
from collections.abc import Callable
from typing import Any

from svmfast._estimators._ridge import KernelRidge
from svmfast._estimators._subclasses import private_overrides
from svmfast._interop._convert_estimator import check_same_ridge, check_same_svm
from svmfast._interop._patch._delegates import can_delegate, ridge_delegate, svm_delegate

_DESTINATION = "scikit-learn without the patch, where its pickle may be opened"
_is_copying = contextvars.ContextVar("is_copying", default=False)


def pickling_methods(our_class: Any, their_class: Any) -> dict[str, Callable[..., Any]]:
    """For a kernel SVM or KernelRidge, by name."""
    original = their_class.__getstate__
    set_by_our_fit = "_primal" if our_class is KernelRidge else "kkt_gap_"

    def needs_check(theirs: Any) -> bool:
        if _is_copying.get() or set_by_our_fit not in vars(theirs):
            return False
        return can_delegate(theirs) and not private_overrides(type(theirs), their_class)

    def getstate(self: Any) -> Any:
        if needs_check(self):
            if our_class is KernelRidge:
                check_same_ridge(ridge_delegate(self), self, _DESTINATION)
            else:
                check_same_svm(svm_delegate(self), _DESTINATION)
        return original(self)

    return {"__getstate__": getstate, "__copy__": _copy, "__deepcopy__": _deep_copy}


def _copy(estimator: Any) -> Any:
    other = object.__new__(type(estimator))
    other.__setstate__(dict(_unchecked_state(estimator)))
    return other


def _deep_copy(estimator: Any, memo: dict[int, Any]) -> Any:
    other = object.__new__(type(estimator))
    memo[id(estimator)] = other
    other.__setstate__(copy.deepcopy(_unchecked_state(estimator), memo))
    return other


def _unchecked_state(estimator: Any) -> Any:
    token = _is_copying.set(True)
    try:
        return estimator.__getstate__()
    finally:
        _is_copying.reset(token)
