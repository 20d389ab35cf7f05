"""Telling whether a user's subclass is still the model that its base class is."""

import inspect
from typing import Any

# A subclass with its own version of one of these is another model than its base.
_PUBLIC_BEHAVIOUR = (
    "fit",
    "predict",
    "decision_function",
    "predict_proba",
    "predict_log_proba",
    "score_samples",
)


def public_class(estimator: Any) -> type:
    """The class of svmfast's that `estimator` is of, or that its class derives from."""
    return next(cls for cls in type(estimator).__mro__ if cls.__module__ == "svmfast")


def check_subclass(estimator: Any, base: type) -> None:
    """Refuse an estimator that overrides how `base` fits or predicts."""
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
