"""The warning for a model that is optimal, and yet no better than a constant on its own rows."""

from typing import Any

from svmfast._model._baseline import Cause

_ADVICE = {
    Cause.WIDE_TUBE: "Most targets lie within epsilon={epsilon:g} of one value: their spread is "
    "{size:.2g}. Scale y, as TransformedTargetRegressor can, or lower epsilon.",
    Cause.WIDE_TARGETS: "C=1 is too small for targets with a spread of {size:.2g}. Scale y, as "
    "TransformedTargetRegressor can, or raise C.",
    Cause.SATURATED_SIGMOID: "The sigmoid kernel saturates on this X. Scale X, lower gamma, or use "
    'kernel="rbf".',
    Cause.SMALL_VALUES: "X's values are too small for C=1. Scale X, as StandardScaler does, or "
    "raise C.",
    Cause.UNEVEN_COLUMNS: "X's widest columns drown the others. Scale X, as StandardScaler does.",
    Cause.IMBALANCE: 'One class has {size:.0%} of the rows. Try class_weight="balanced".',
    Cause.UNKNOWN: "Scale X and search for better parameters, starting with a larger C.",
}


def has_defaults(estimator: Any, default_epsilon: float) -> bool:
    """Whether C, epsilon and gamma are as the constructor sets them. A user who has chosen one of
    them, or a search, needs no hint that they matter."""
    return bool(
        getattr(estimator, "C", 1.0) == 1.0
        and getattr(estimator, "gamma", "scale") == "scale"
        and getattr(estimator, "epsilon", default_epsilon) == default_epsilon
    )


def useless_warning(estimator: Any, cause: Cause, size: float) -> Warning:
    name = type(estimator).__name__
    advice = _ADVICE[cause].format(size=size, epsilon=getattr(estimator, "epsilon", 0))
    return UserWarning(f"{name} is no better than a constant on its own training rows. {advice}")
