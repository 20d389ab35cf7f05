"""What the linear solvers minimise, for each output w:

    |w|^2 / 2, or |w|_1,  +  the sum over rows of  cost * distance(w . x, zone) ^ (1 or 2)

_simd/linear.h defines the zones and the costs. The last entry of x is a constant, so the intercept
is penalised like any weight, unless it is free. Crammer and Singer's problem instead joins the
outputs: a row pays for the rival class that comes nearest to its own.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from svmfast._linear._certificate import FreeIntercept
from svmfast._linear._design import DesignMatrix, padded
from svmfast._types import Floats, Indices


@dataclass(frozen=True)
class LinearProblem:
    design: DesignMatrix
    targets: Floats  # each row's class number or target value, `padded` with zeros
    weights: Floats  # likewise padded
    # A row for each output: its class number, and what multiplies the weight of that class's rows
    # and of the others. In regression, only the second counts.
    outputs: Floats
    squared: bool
    regression: bool = False
    epsilon: float = 0.0
    l1: bool = False
    joint: bool = False
    free_intercept: bool = False  # the design's bias then only sets how boldly it is moved

    @property
    def free(self) -> FreeIntercept | None:
        """Crammer and Singer's classes lie end to end in it."""
        if not self.free_intercept:
            return None
        design = self.design
        n_intercepts = len(self.outputs) if self.joint else 1
        columns = [design.n_features + k * design.stride for k in range(n_intercepts)]
        return FreeIntercept(columns, design.bias, self.squared)

    def only(self, picked: Any) -> Self:
        """The problem of some of the outputs, in ascending order."""
        if len(picked) == len(self.outputs):
            return self
        return replace(self, outputs=self.outputs[picked])


class Terms(NamedTuple):
    """The fields of a LinearProblem, under the l2 penalty, for rows that are not at hand."""

    outputs: Floats
    squared: bool
    regression: bool
    epsilon: float
    targets: Any = None
    weights: Any = None


class Shard(NamedTuple):
    """Rows that lie together, in the types that they came in. Nothing is padded."""

    X: Any  # an array, or canonical CSR
    targets: Any
    weights: Floats
    kept: Indices | None  # the ascending rows that count, or None for all

    @property
    def n_kept(self) -> int:
        return len(self.targets if self.kept is None else self.kept)

    def rows(self, places: Indices) -> Indices:
        """The rows at these places among the kept."""
        return places if self.kept is None else self.kept[places]


def pad(values: Any) -> Floats:
    result = np.zeros(padded(len(values)))
    result[: len(values)] = values
    return result
