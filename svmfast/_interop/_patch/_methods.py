"""The methods that scikit-learn's classes get. An instance holds scikit-learn's state throughout,
and one of our estimators does the work."""

import contextvars
import copy
import functools
import inspect
import weakref
from collections.abc import Callable, Iterator
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from svmfast._estimators._base import BaseSVM
from svmfast._estimators._export import private_overrides
from svmfast._estimators._ridge import KernelRidge
from svmfast._estimators._sklearn_private import (
    check_values,
    constraints_of,
    fill_twin,
    private_numbers,
)
from svmfast._estimators._twins import (
    RIDGE_FIT,
    TWINS,
    check_same_ridge,
    check_same_svm,
    is_fitted,
    rows_for_sklearn,
    svm_like,
)

Method = Callable[..., Any]
# What a fit may leave unset, so that an earlier fit's must go.
_OPTIONAL = "feature_names_in_", "n_features_in_", "_primal"
# The parameters that scikit-learn's SVMs read again at each prediction.
_READ_TO_PREDICT = (
    "kernel",
    "degree",
    "coef0",
    "probability",
    "break_ties",
    "decision_function_shape",
)
_RIDGE_STATE = *KernelRidge().get_params(), *RIDGE_FIT, "_primal"
_copying = contextvars.ContextVar("copying", default=False)


def methods() -> Iterator[tuple[type, str, Any]]:
    """Each class, a name, and what to put there. The linear models predict by a matrix product,
    and `score_samples` and `predict_log_proba` go through the methods here."""
    for ours, theirs in TWINS.items():
        yield theirs, "fit", _instead_of(theirs, "fit", _fitter(ours, theirs))
        if not issubclass(ours, BaseSVM | KernelRidge):
            continue
        for name in "predict", "decision_function", "predict_proba":
            if hasattr(theirs, name):
                yield theirs, name, _instead_of(theirs, name, _predictor(ours, name))
        yield theirs, "__getstate__", _checked_getstate(ours, theirs)
        yield theirs, "__copy__", _copy
        yield theirs, "__deepcopy__", _deep_copy


def _instead_of(theirs: type, name: str, method: Method) -> Any:
    descriptor = inspect.getattr_static(theirs, name)
    original = getattr(theirs, name)

    @functools.wraps(original)
    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        # A subclass that overrides a private method, such as `_get_kernel`, needs its caller.
        usable = not private_overrides(type(self), theirs) and (name == "fit" or _can_predict(self))
        if name == "predict" and _breaks_ties(self):
            usable = False
        return (method if usable else original)(self, *args, **kwargs)

    if inspect.isfunction(descriptor):
        return call
    return available_if(lambda self: descriptor.__get__(self, type(self)))(call)


def _can_predict(twin: Any) -> bool:
    """A callable kernel takes nearly all of a prediction's time. And it may be a method of the
    twin, which our model would have to copy, or else keep alive."""
    return is_fitted(twin) and not callable(twin.kernel)


def _breaks_ties(svm: Any) -> bool:
    """scikit-learn's `predict` then asks `decision_function`, which a subclass may override."""
    return bool(getattr(svm, "break_ties", False)) and len(getattr(svm, "classes_", ())) > 2


def _fitter(ours: Any, theirs: Any) -> Method:
    constraints = constraints_of(theirs)
    defaults = theirs().get_params()

    def fit(self: Any, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        params = {name: getattr(self, name, default) for name, default in defaults.items()}
        # The result must be a model that scikit-learn knows.
        check_values(params, constraints, type(self).__name__)
        if ours is not KernelRidge:
            # scikit-learn's fit draws one number. Without it, a seeded program's later draws shift.
            seed = check_random_state(self.random_state).randint(np.iinfo("i").max)
            if not isinstance(params.get("random_state", 0), Integral):
                params["random_state"] = seed
        model = ours(**params).fit(X, y, sample_weight)
        if ours is KernelRidge:
            model.X_fit_ = rows_for_sklearn(model)
        if isinstance(model, BaseSVM):
            fill_twin(self, model, model._model(), model._callable and model._callable[1])
            self.kkt_gap_ = model.kkt_gap_
            if hasattr(model, "nu_"):
                self.nu_ = model.nu_
            if _can_predict(self):
                _remember(self, model)
        else:
            fitted = {k: v for k, v in vars(model).items() if k.endswith("_") or k in _OPTIONAL}
            vars(self).update(fitted)
        for name in _OPTIONAL:
            if name not in vars(model):
                vars(self).pop(name, None)
        return self

    return fit


def _predictor(ours: Any, name: str) -> Method:
    def predict(self: Any, X: Any) -> Any:
        model = _ridge_like(self) if ours is KernelRidge else _stand_in(self)
        return getattr(model, name)(X)

    return predict


def _ridge_like(theirs: Any) -> KernelRidge:
    """Ours keeps the same attributes, and nothing made from them. A subclass may hold them as
    properties or on its class."""
    ours = KernelRidge()
    for name in _RIDGE_STATE:
        if hasattr(theirs, name):
            setattr(ours, name, getattr(theirs, name))
    return ours


def _checked_getstate(ours: Any, theirs: Any) -> Method:
    """A pickle may be opened without the patch, so our fit must predict the same there."""
    original = theirs.__getstate__
    destination = "scikit-learn without the patch, where its pickle may be opened"

    def getstate(self: Any) -> Any:
        is_our_fit = ("_primal" if ours is KernelRidge else "kkt_gap_") in vars(self)
        predicts_here = (
            is_our_fit and _can_predict(self) and not private_overrides(type(self), theirs)
        )
        if predicts_here and not _copying.get():
            if ours is KernelRidge:
                check_same_ridge(_ridge_like(self), self, destination)
            else:
                check_same_svm(_stand_in(self), destination)
        return original(self)

    return getstate


def _copy(estimator: Any) -> Any:
    other = object.__new__(type(estimator))
    other.__setstate__(dict(_unchecked_state(estimator)))
    return other


def _deep_copy(estimator: Any, memo: dict[int, Any]) -> Any:
    other = memo[id(estimator)] = object.__new__(type(estimator))
    other.__setstate__(copy.deepcopy(_unchecked_state(estimator), memo))
    return other


def _unchecked_state(estimator: Any) -> Any:
    """A copy stays under the patch, so it skips the check that a pickle gets."""
    token = _copying.set(True)
    try:
        return estimator.__getstate__()
    finally:
        _copying.reset(token)


# By the id of a living SVM of scikit-learn's: our model for it, and its attributes and small arrays
# at that time. They are kept here so that no pickle holds them.
_stand_ins: dict[int, tuple[Any, dict[str, Any], list[Any]]] = {}


def _stand_in(twin: Any) -> Any:
    """Our model for a fitted SVM. It is made again after any change to that."""
    model: Any
    if id(twin) in _stand_ins:
        model, attributes, contents = _stand_ins[id(twin)]
        if (
            all(vars(twin).get(name) is value for name, value in attributes.items())
            and contents == _contents(twin)
            and np.array_equal(_numbers(model.support_vectors_), _numbers(twin.support_vectors_))
        ):
            return model
    model = svm_like(twin)
    _remember(twin, model)
    return model


def _remember(twin: Any, model: Any) -> None:
    if id(twin) not in _stand_ins:
        weakref.finalize(twin, _stand_ins.pop, id(twin), None)
    attributes = {name: value for name, value in vars(twin).items() if name in vars(model)}
    _stand_ins[id(twin)] = model, attributes, _contents(twin)


def _contents(twin: Any) -> list[Any]:
    arrays = *private_numbers(twin), getattr(twin, "classes_", ())
    settings = [getattr(twin, name, None) for name in _READ_TO_PREDICT]  # properties, too
    return settings + [_numbers(each).tobytes() for each in arrays]


def _numbers(table: Any) -> Any:
    return table.data if sp.issparse(table) else np.asarray(table)
