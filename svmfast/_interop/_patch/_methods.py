"""The methods that scikit-learn's classes get. An instance holds scikit-learn's state throughout,
and one of our estimators does the work."""

import functools
import inspect
from collections.abc import Callable, Iterator
from numbers import Integral
from typing import Any

from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from svmfast._data._containers import computed
from svmfast._estimators._kernel_svm import KernelSVM
from svmfast._estimators._ridge import KernelRidge
from svmfast._estimators._sklearn_private import check_values, constraints_of
from svmfast._estimators._subclasses import private_overrides
from svmfast._interop._convert_estimator import SKLEARN_CLASSES, ridge_rows_for_sklearn
from svmfast._interop._patch._delegates import (
    can_delegate,
    ridge_delegate,
    svm_delegate,
)
from svmfast._interop._patch._fits import MAX_SEED, take_fit
from svmfast._interop._patch._pickling import pickling_methods

Method = Callable[..., Any]


def methods() -> Iterator[tuple[type, str, Any]]:
    """Each class, a name, and what to put there. scikit-learn's `score_samples` and
    `predict_log_proba` go through the methods here."""
    for our_class, their_class in SKLEARN_CLASSES.items():
        yield their_class, "fit", _instead_of(their_class, "fit", _fit(our_class, their_class))
        if issubclass(our_class, KernelSVM | KernelRidge):
            for name in "predict", "decision_function", "predict_proba":
                if hasattr(their_class, name):
                    method = _prediction(our_class, name)
                    yield their_class, name, _instead_of(their_class, name, method)
            for name, method in pickling_methods(our_class, their_class).items():
                yield their_class, name, method
        else:  # LinearSVC's `predict` goes through its `decision_function`
            name = "decision_function" if hasattr(their_class, "decision_function") else "predict"
            yield their_class, name, _linear_prediction(getattr(their_class, name))


def _instead_of(their_class: type, name: str, method: Method) -> Any:
    """`method` in place of theirs, which still serves the instances that need it."""
    original = getattr(their_class, name)

    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        if _needs_original(self, their_class, name):
            return original(self, *args, **kwargs)
        return method(self, *args, **kwargs)

    return like_theirs(their_class, name, call)


def like_theirs(their_class: type, name: str, call: Method) -> Any:
    """With the signature of their method, and there only when that is."""
    descriptor = inspect.getattr_static(their_class, name)
    functools.update_wrapper(call, getattr(their_class, name))
    if inspect.isfunction(descriptor):
        return call
    return available_if(lambda self: descriptor.__get__(self, type(self)))(call)


def _needs_original(theirs: Any, their_class: type, name: str) -> bool:
    # A subclass that overrides a private method, such as `_get_kernel`, needs its caller.
    if type(theirs) is not their_class and private_overrides(type(theirs), their_class):
        return True
    if name == "fit":
        return False
    if not can_delegate(theirs):
        return True
    # To break ties, their `predict` asks `decision_function`, which a subclass may override.
    if name == "predict" and getattr(theirs, "break_ties", False):
        return len(getattr(theirs, "classes_", ())) > 2
    return False


def _fit(our_class: Any, their_class: Any) -> Method:
    constraints = constraints_of(their_class)
    defaults = their_class().get_params()

    def fit(self: Any, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        params = {name: getattr(self, name, default) for name, default in defaults.items()}
        # The result must be a model that scikit-learn knows.
        check_values(params, constraints, type(self).__name__)
        if our_class is not KernelRidge:
            # scikit-learn's fit draws one number. Without it, a seeded program's later draws shift.
            seed = check_random_state(self.random_state).randint(MAX_SEED)
            if not isinstance(params.get("random_state", 0), Integral):
                params["random_state"] = seed
        ours = our_class(**params).fit(X, y, sample_weight)
        if our_class is KernelRidge:
            vars(ours)["X_fit_"] = ridge_rows_for_sklearn(ours)  # an assignment would copy it
        take_fit(self, ours)
        return self

    return fit


def _prediction(our_class: Any, name: str) -> Method:
    delegate = ridge_delegate if our_class is KernelRidge else svm_delegate

    def predict(self: Any, X: Any) -> Any:
        return getattr(delegate(self), name)(X)

    return predict


def _linear_prediction(original: Method) -> Method:
    """Theirs is one matrix product, and stays. But our fit records the names of a Dask frame's
    columns, which scikit-learn can read only once the frame is computed."""

    @functools.wraps(original)
    def predict(self: Any, X: Any) -> Any:
        if hasattr(self, "feature_names_in_"):
            X = computed(X)
        return original(self, X)

    return predict
