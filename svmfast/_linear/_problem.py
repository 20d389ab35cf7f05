"""What the linear solvers minimise, for each output w:

    |w|^2 / 2, or |w|_1,  +  the sum over rows of  cost * distance(w . x, zone) ^ (1 or 2)

_simd/linear.h defines the zones and the costs. The last entry of x is a constant, so the intercept
is penalised like any weight, unless it is free. Crammer and Singer's problem instead joins the
outputs: a row pays for the rival class that comes nearest to its own.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from svmfast._linear._certificate import FreeIntercept
from svmfast._linear._design import padded
from svmfast._types import Floats, Indices


class Parameters(NamedTuple):
    """What the user asks of a fit."""

    C: float
    squared: bool
    tol: float
    max_iter: int
    classes: Any = None  # the sorted labels, or None in regression
    class_weight: Any = None  # None, a dict or "balanced"
    epsilon: float = 0.0
    l1: bool = False
    joint: bool = False  # whether it is Crammer and Singer's problem
    bias: float = 1.0  # the constant column: intercept_scaling, or 0 for no intercept
    auto_intercept: bool = False  # whether to free the intercept, if its penalty harms the fit
    free_intercept: bool = False  # whether to free it in any case
    keep_duals: bool = False  # for a later warm start
    probability: bool = False  # whether to calibrate the scores too. Not with Shards.


class Problem(NamedTuple):
    """The targets, weights and design are None while the rows are not at hand."""

    # A row for each output: its class number, and what multiplies the weight of that class's rows
    # and of the others. In regression, only the second counts.
    outputs: Floats
    squared: bool
    regression: bool
    epsilon: float
    targets: Any = None  # each row's class number or target value, `padded` with zeros
    weights: Any = None  # likewise padded
    design: Any = None  # a DesignMatrix or a ShardedDesign
    l1: bool = False
    joint: bool = False
    free_intercept: bool = False  # the design's bias then only sets how much its steps are damped

    @property
    def free(self) -> FreeIntercept | None:
        """Where w has its unpenalised intercepts. Crammer and Singer's classes lie end to end."""
        if not self.free_intercept:
            return None
        design = self.design
        n_intercepts = len(self.outputs) if self.joint else 1
        columns = [design.n_features + k * design.stride for k in range(n_intercepts)]
        return FreeIntercept(columns, design.bias, self.squared)

    def only(self, outputs: Indices) -> "Problem":
        """The problem of some of the outputs, in ascending order."""
        if len(outputs) == len(self.outputs):
            return self
        return self._replace(outputs=self.outputs[outputs])


class Stopping(NamedTuple):
    """When a solve ends."""

    tol: float
    max_iter: Any  # Newton's method also takes an array, with a number for each output
    report: Callable[[float], None]  # gets the largest relative gap now and then
    least_objective: float = 0.0  # Newton's method leaves an output that falls below it


def pad(values: Any) -> Floats:
    result = np.zeros(padded(len(values)))
    result[: len(values)] = values
    return result
