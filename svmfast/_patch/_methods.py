"""The methods that scikit-learn's classes get. An instance holds scikit-learn's state throughout,
and one of our estimators does the work."""

import functools
import inspect
import weakref
from collections.abc import Callable, Iterator
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from svmfast._common._sklearn_private import (
    check_parameters,
    coefficients_in_use,
    constraints_of,
    fill_twin,
    private_numbers,
)
from svmfast._estimators._base import BaseSVM
from svmfast._estimators._ridge import KernelRidge
from svmfast._estimators._twins import TWINS, from_twin, is_fitted

Method = Callable[..., Any]
# What a fit may leave unset, so that an earlier fit's must go.
_OPTIONAL = "feature_names_in_", "n_features_in_", "_primal"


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


def _instead_of(theirs: type, name: str, method: Method) -> Any:
    descriptor = inspect.getattr_static(theirs, name)
    original = getattr(theirs, name)

    @functools.wraps(original)
    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        usable = _keeps_internals(type(self), theirs) and (name == "fit" or _can_predict(self))
        return (method if usable else original)(self, *args, **kwargs)

    if inspect.isfunction(descriptor):
        return call
    return available_if(lambda self: descriptor.__get__(self, type(self)))(call)


def _can_predict(twin: Any) -> bool:
    """A callable kernel takes nearly all of a prediction's time. And it may be a method of the
    twin, which our model would have to copy, or else keep alive."""
    return is_fitted(twin) and not callable(twin.kernel)


def _keeps_internals(cls: type, base: type) -> bool:
    """A subclass that overrides a private method, such as `_get_kernel`, needs the code that
    calls it."""
    return not any(
        name[0] == "_" != name[1:2] and inspect.isfunction(getattr(base, name, None))
        for each in cls.__mro__[: cls.__mro__.index(base)]
        for name in vars(each)
    )


def _fitter(ours: Any, theirs: Any) -> Method:
    constraints, names = constraints_of(theirs), list(theirs().get_params())

    def fit(self: Any, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        check_parameters(self, constraints)  # the result must be a model that scikit-learn knows
        params = {name: getattr(self, name) for name in names}
        if ours is not KernelRidge:
            # scikit-learn's fit draws one number. Without it, a seeded program's later draws shift.
            seed = check_random_state(self.random_state).randint(np.iinfo("i").max)
            if not isinstance(params.get("random_state", 0), Integral):
                params["random_state"] = seed
        model = ours(**params).fit(X, y, sample_weight)
        for name in _OPTIONAL:
            vars(self).pop(name, None)
        if isinstance(model, BaseSVM):
            fill_twin(self, model, model._model(), model._callable and model._callable[1])
            self.kkt_gap_ = model.kkt_gap_
            if _can_predict(self):
                _remember(self, model)
        else:
            fitted = {k: v for k, v in vars(model).items() if k.endswith("_") or k in _OPTIONAL}
            vars(self).update(fitted)
        return self

    return fit


def _predictor(ours: Any, name: str) -> Method:
    def predict(self: Any, X: Any) -> Any:
        if ours is KernelRidge:  # which keeps the same attributes, and nothing made from them
            model: Any = KernelRidge()
            vars(model).update(vars(self))
        else:
            model = _stand_in(self)
        return getattr(model, name)(X)

    return predict


# By the id of a living SVM of scikit-learn's: our model for it, and its attributes and small arrays
# at that time. They are kept here so that no pickle holds them.
_stand_ins: dict[int, tuple[Any, dict[str, Any], list[bytes]]] = {}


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
    model = from_twin(twin)
    sign = -1 if is_classifier(twin) and len(twin.classes_) == 2 else 1
    model.dual_coef_, model.intercept_ = (sign * each for each in coefficients_in_use(twin))
    _remember(twin, model)
    return model


def _remember(twin: Any, model: Any) -> None:
    if id(twin) not in _stand_ins:
        weakref.finalize(twin, _stand_ins.pop, id(twin), None)
    attributes = {name: value for name, value in vars(twin).items() if name in vars(model)}
    _stand_ins[id(twin)] = model, attributes, _contents(twin)


def _contents(twin: Any) -> list[bytes]:
    arrays = *private_numbers(twin), getattr(twin, "classes_", ())
    return [_numbers(each).tobytes() for each in arrays]


def _numbers(table: Any) -> Any:
    return table.data if sp.issparse(table) else np.asarray(table)
