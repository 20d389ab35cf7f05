"""Advice for a model that is no better than a constant, in the terms of the commands' options."""

from svmfast._model._baseline import Cause

SCALE = "Scale the features, as svmfast scale does"
_ADVICE = {
    Cause.WIDE_TUBE: "Most labels lie within -p {epsilon:g} of one value: their spread is "
    "{size:.2g}. Scale the labels, or lower -p.",
    Cause.WIDE_TARGETS: "-c 1 is too small for labels with a spread of {size:.2g}. Scale the "
    "labels, or raise -c.",
    Cause.SMALL_VALUES: f"The features' values are too small for -c 1. {SCALE}, or raise -c.",
    Cause.IMBALANCE: "One class has {size:.0%} of the rows. Weigh the others with -wLABEL.",
}
_GENERAL_ADVICE = f"{SCALE}, and search for better options, starting with a larger -c."


def useless_message(cause: Cause, size: float, epsilon: float) -> str:
    advice = _ADVICE.get(cause, _GENERAL_ADVICE).format(size=size, epsilon=epsilon)
    return f"The model is no better than a constant on its own training rows. {advice}"
