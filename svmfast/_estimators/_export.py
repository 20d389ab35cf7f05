"""A fitted kernel SVM as scikit-learn's estimator of the same name, and what conversions share."""

import copy
import inspect
from typing import Any

from svmfast._estimators._sklearn_private import build_twin
from svmfast._model._comparison import check_same_in_libsvm

# A subclass with its own version of one of these is another model than its base.
_PUBLIC_BEHAVIOUR = (
    "fit",
    "predict",
    "decision_function",
    "predict_proba",
    "predict_log_proba",
    "score_samples",
)


def kernel_svm_to_sklearn(estimator: Any) -> Any:
    check_subclass(estimator, public_class(estimator))
    model = estimator._model()
    check_tied_votes(estimator)
    function, rows = estimator._callable or (None, None)
    kernel = function or model.kernel.kind.sklearn
    if kernel is None:
        raise ValueError(f"scikit-learn's SVMs have no {model.kernel.name} kernel.")
    check_same_in_libsvm(model, "scikit-learn")
    converted = build_twin(estimator, estimator._twin_name, model, rows)
    converted.set_params(kernel=kernel, degree=model.kernel.degree, coef0=model.kernel.coef0)
    return with_requests(estimator, converted)


def public_class(estimator: Any) -> type:
    """The class of svmfast's that `estimator` is of, or that its class derives from."""
    return next(cls for cls in type(estimator).__mro__ if cls.__module__ == "svmfast")


def check_subclass(estimator: Any, base: type) -> None:
    """Refuse an estimator that has its own way to fit or predict."""
    cls = type(estimator)
    for name in *_PUBLIC_BEHAVIOUR, *private_overrides(cls, base):
        own = inspect.getattr_static(estimator, name, None)
        if own is not inspect.getattr_static(base, name, None):
            raise ValueError(
                f"{cls.__module__}.{cls.__name__} has its own {name}, which a plain "
                f"{base.__name__} would lose."
            )


def private_overrides(cls: type, base: type) -> list[str]:
    """The private methods of `base` that `cls` replaces. `_impl` names LIBSVM's formulation."""
    return [
        name
        for each in cls.__mro__[: cls.__mro__.index(base)]
        for name in vars(each)
        if name.startswith("_") and not name.startswith("__")
        if name == "_impl" or inspect.isfunction(getattr(base, name, None))
    ]


def check_tied_votes(estimator: Any) -> None:
    order = list((estimator._loaded or {}).get("label_order", ()))
    if len(order) > 2 and order != sorted(order):
        raise ValueError(
            "This model gives tied votes to the earlier label of its LIBSVM file, and a converted "
            "one would give them to the lowest. Fit it again, or keep svmfast's model."
        )


def with_requests(source: Any, target: Any) -> Any:
    """Keep what `set_fit_request` and its like have set, without its reference to `source`."""
    if "_metadata_request" in vars(source):
        target._metadata_request = copy.deepcopy(source._metadata_request, {id(source): target})
    return target
