"""Judging a long solve: is it still getting anywhere, and is there anywhere to get?"""

import math

import numpy as np

from svmfast._dual._problems import Problem
from svmfast._kernel._operator import KernelOperator
from svmfast._parallel._pieces import spaced
from svmfast._types import Floats

# Work, in float32 multiply-adds, that any solve may take before it can count as stalled: a few
# seconds, plus this many passes over K.
_PATIENCE = 2e11
_PATIENT_PASSES = 300
# After that, it must be on course to finish within this many times as much.
_HORIZON = 256
# A solve ends once the rounding of its gradient is this share of the targets' range, and this many
# times tol. Coefficients grow on the way to the optimum, and that rounding grows with them.
_NOISE_SHARE = 1e-3
_NOISE_TOLS = 10
# Classes whose hulls are closer than this share of the data's radius count as overlapping.
_LEAST_MARGIN = 1e-6
_RADIUS_ROWS = 256


class StallWatch:
    """Follows the objective gained per unit of work. Ask it each time the work has doubled."""

    def __init__(self, problem: Problem, pass_work: float) -> None:
        self._problem = problem
        self._patience = _PATIENCE + _PATIENT_PASSES * pass_work
        self._work = 0.0
        self._gain = 0.0
        self._last_gained = math.inf
        self._objective = -math.inf
        self.is_misled = False  # whether rounding made up most of the gain that the steps reported

    def is_stalled(
        self, work: float, gain: float, coef: Floats, gradient: Floats, multipliers: list[float]
    ) -> bool:
        """Whether the rest of the objective is out of reach at the recent rate."""
        gained = gain - self._gain
        spent = work - self._work
        before = self._last_gained
        self._work = work
        self._gain = gain
        self._last_gained = gained
        objective = self._problem.objective(coef, gradient)
        self.is_misled = objective - self._objective < gained / 2
        self._objective = objective
        if work < self._patience:
            return False
        rest = self._duality_gap(coef, gradient, multipliers)
        if gained < before:  # the tail of a geometric series: all there is with no bounds
            rest = min(rest, gained**2 / (before - gained))
        return not rest < gained / spent * _HORIZON * self._patience

    def is_noise(self, noise: float, tol: float) -> bool:
        """Whether a gradient with this much rounding says too little for more steps to help."""
        spread = float(np.ptp(self._problem.p))
        return spread > 0 and noise > max(_NOISE_SHARE * spread, _NOISE_TOLS * tol)

    def _duality_gap(self, coef: Floats, gradient: Floats, multipliers: list[float]) -> float:
        """What the variables would gain, each on its own, if K did not push back."""
        problem = self._problem
        in_first_group = np.arange(len(coef)) < problem.split
        slope = gradient - np.where(in_first_group, multipliers[0], multipliers[-1])
        excess = np.abs(slope) - problem.epsilon
        reach = np.where(slope > 0, problem.upper, -problem.lower)
        best = (excess[excess > 0] * reach[excess > 0]).sum()
        return float(best - (slope * coef - problem.epsilon * np.abs(coef)).sum())


class HardMargin:
    """The test for a problem without bounds that has no optimum.

    The classes' hulls are at most 2 |w| / sum(alpha) apart in feature space. In general,
    sum(alpha) is the linear part of the objective over the half-range of the targets.
    """

    def __init__(self, problem: Problem, K: KernelOperator) -> None:
        self._problem = problem
        some = spaced(problem.rows, _RADIUS_ROWS).copy()
        block = K.block(some, some)
        diagonal = block.diagonal()
        self._entry_size = float(np.abs(block).max())
        # Some of the rows give too small a radius, which only asks for more evidence.
        self._radius = math.sqrt(max((diagonal + diagonal[:, None] - 2 * block).max(), 0)) / 2
        self._half_range = float(np.ptp(problem.p)) / 2

    @property
    def cap(self) -> float:
        """A finite bound that only a problem without an optimum would reach."""
        return 8 * self._half_range / max(_LEAST_MARGIN * self._radius, 1e-100) ** 2

    def check(self, coef: Floats, gradient: Floats) -> None:
        """Raise if the point is evidence that no optimum exists."""
        problem = self._problem
        size = float(np.abs(coef).max())
        if size == 0:
            return
        unit = coef / size
        linear = (problem.p * unit - problem.epsilon * np.abs(unit)).sum()
        squared_norm = (unit * (problem.p - gradient)).sum() / size
        rounding = 8 * np.finfo(float).eps * self._entry_size * np.square(unit).sum()
        least = _LEAST_MARGIN * self._radius * linear / (2 * self._half_range)
        if not squared_norm > least**2 + rounding:
            raise ValueError(
                "With C=inf the data must be fitted without error, but it is not separable "
                "with this kernel (in regression: no function stays within epsilon of every "
                "target). Use a finite C."
            )
