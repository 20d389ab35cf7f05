"""Posing LIBLINEAR's problems as scikit-learn does, and giving each class its output afterwards."""

import math
from typing import Any, NamedTuple

import numpy as np

from svmfast._data._class_weights import class_weights
from svmfast._linear._problem import Parameters, Problem
from svmfast._types import Floats, Indices

# The solvers square products of cost, |x|^2 and target.
_LARGEST_SCALE = 1e140


class ClassLayout(NamedTuple):
    """Where each class finds its scores, if some classes have no weight and so no output."""

    outputs: Indices
    signs: Floats  # 0 for a class without weight


def pose(totals: Floats, parameters: Parameters) -> tuple[Problem, ClassLayout | None]:
    """The problem without its rows. `totals` has the weight of each class."""
    C = parameters.C
    if parameters.classes is None:
        return Problem(np.array([[0.0, C, C]]), parameters.squared, True, parameters.epsilon), None
    labels = totals.nonzero()[0]
    costs = C * class_factors(totals, parameters)[labels]
    outputs = np.empty((len(labels), 3))
    outputs[:, 0] = labels
    outputs[:, 1:] = C
    if len(labels) == 2:
        if parameters.joint:  # Crammer and Singer's w is -v/2 and v/2, where v has twice the costs
            costs *= 2
        outputs = np.array([[labels[1], costs[1], costs[0]]])
    elif not parameters.joint:
        # A class's weight counts only where it stands against the rest, as in LIBLINEAR.
        outputs[:, 1] = costs
    joint = parameters.joint and len(outputs) > 1
    problem = Problem(outputs, parameters.squared, False, 0.0, l1=parameters.l1, joint=joint)
    if len(labels) == len(totals):
        return problem, None
    return problem, _layout(labels, len(totals))


def with_class_weights(y: Any, weights: Floats, parameters: Parameters) -> Floats:
    """The rows' weights, times the factors of their classes."""
    if not parameters.class_weight:
        return weights
    totals: Any = np.bincount(y, weights)
    weighted: Floats = weights * class_factors(totals, parameters)[y]
    return weighted


def class_factors(totals: Floats, parameters: Parameters) -> Floats:
    """What `class_weight` multiplies each class's C by."""
    labels = np.arange(len(totals))
    return class_weights(parameters.class_weight, parameters.classes, labels, totals)


def _layout(labels: Indices, n_classes: int) -> ClassLayout:
    """`labels` are the classes that have weight."""
    outputs = np.zeros(n_classes, np.intp)
    signs = np.zeros(n_classes)
    signs[labels] = 1
    if len(labels) == 2:
        signs[labels[0]] = -1
    else:
        outputs[labels] = np.arange(len(labels))
    return ClassLayout(outputs, signs)


def laid_out(
    coef: Floats, intercept: Floats, gaps: Floats, layout: ClassLayout | None
) -> tuple[Floats, Floats, Floats]:
    """With a column of `coef`, and an entry of the others, for each class of the layout.

    A class without weight scores 1 less than the mean of the others. So it never wins, and an
    average of several models' scores can still favour it. A lone class with weight scores 1.
    """
    if layout is None:
        return coef, intercept, gaps
    present = layout.signs != 0
    if np.count_nonzero(present) == 1:
        scores = np.where(present, 1.0, -1.0)
        if len(scores) == 2:  # two classes have one output, which is the second's
            scores = scores[1:]
        return np.zeros((len(coef), len(scores))), scores, np.zeros(len(scores))
    coef = np.ascontiguousarray(coef[:, layout.outputs] * layout.signs)
    intercept = intercept[layout.outputs] * layout.signs
    coef[:, ~present] = coef[:, present].mean(axis=1, keepdims=True)
    intercept[~present] = intercept[present].mean() - 1
    return coef, intercept, np.where(present, gaps[layout.outputs], 0)


def check_scale(largest_square: float, weight: float, outputs: Floats, target: float) -> None:
    """From the largest squared norm of a row, all the rows' weight, and the largest |target|."""
    cost = float(weight) * float(outputs[:, 1:].max())
    if not max(largest_square, 1) * max(cost, 1) * max(target, 1) < _LARGEST_SCALE:
        raise ValueError(
            f"The values are too large, and the fit would overflow: the longest row of X has "
            f"length {math.sqrt(largest_square):.3g}, C times the weights adds up to {cost:.3g}, "
            f"and the largest target is {target:.3g}. Scale the data, or lower C."
        )
