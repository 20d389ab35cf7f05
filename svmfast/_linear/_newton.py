"""Newton's method on the primal, under the l2 penalty. All outputs step together.

A squared loss is piecewise quadratic, so Newton's method with a line search ends in a few steps
(Mangasarian 2002; Keerthi and DeCoste 2005). Its Hessian is I plus a sum over the *free* rows,
those outside their zones.

The other losses have a kink. The method of multipliers rounds it off, and minimises a series of
such piecewise quadratics: each is centred on the last one's duals, and has a larger penalty
parameter, sigma.

A free intercept keeps its 1 in I, as damping: with no free row the Hessian would be singular.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from svmfast._linalg._compiled_cholesky import solve_shifted
from svmfast._linalg._conjugate_gradients import ConjugateGradients
from svmfast._linear._certificate import FreeIntercept, Sums, objective_and_gap, relative
from svmfast._linear._problem import Stopping
from svmfast._linear._vectors import dot, line_search
from svmfast._parallel._context import Context
from svmfast._types import Floats, Indices

# Conjugate gradients end when the residual has fallen to this share.
_FORCING = 0.1
_MAX_PRODUCTS = 250
# The preconditioner is 1 plus this share of the diagonal. All of it would spread the many
# eigenvalues that are exactly 1 (Hsia, Chiang and Lin 2018).
_DIAGONAL_SHARE = 0.01
# The multipliers move once a step promises less than this share of the rows' gap. Sigma then
# grows: more if that took few steps.
_SETTLED = 0.03
_QUICK_STEPS = 3
_SIGMA_GROWTH = 4.0
_SLOW_SIGMA_GROWTH = 2.0
# Steps in a row that gain under this share, and no gap, before rounding is taken to have won.
_PATIENCE = 8
_NOISE = 1e-13
# On tiny values nothing is gained until sigma has grown to match. So this many recentrings,
# which span float64's digits, count as progress while the gap is above that share.
_MAX_IDLE_RECENTRINGS = 26


class Passes(Protocol):
    """All that Newton's method knows of the data. Each call is a sum over the rows.

    Arguments and results have a row for each active output, and a vector is `padded`. The *point*
    is where `evaluate` or `move` last went. An implementation may remember things about its rows,
    or work them out again from the point.
    """

    def evaluate(self, w: Floats) -> Sums:
        """Go to w."""

    def aim(self, direction: Floats) -> None:
        """Set the line for `along` and `move`."""

    def along(self, steps: Any) -> Floats:
        """The loss and its first two derivatives, this far along the line."""

    def move(self, steps: Any) -> Sums:
        """Go this far along the line."""

    def hessian(self) -> Floats:
        """The upper triangle of the loss's Hessian at the point. The caller may overwrite it."""

    def diagonal(self) -> Floats:
        """That Hessian's diagonal."""

    def product(self, vectors: Floats) -> Floats:
        """That Hessian times a vector."""

    def keep(self, mask: Any) -> None:
        """Leave out the other outputs from now on."""


class Iterates:
    """The outputs that are still being improved, and their `point`. The others are back in w.

    With a free intercept, the gaps are estimates.
    """

    def __init__(
        self,
        passes: Passes,
        w: Floats,
        stopping: Stopping,
        free: FreeIntercept | None,
        l1: bool = False,
    ) -> None:
        self._passes = passes
        self._w = w
        self._stopping = stopping
        self._free = free
        self._l1 = l1
        self.active = np.arange(len(w))
        self.point = w.copy()
        self.step = -1
        self.gaps = np.empty(len(w))
        self.n_steps = np.zeros(len(w), int)
        self._max_steps = (self.n_steps + stopping.max_iter).tolist()
        self._best = [math.inf] * len(w)
        self._last_progress = [0] * len(w)

    def penalised(self, w: Floats) -> Floats:
        return w if self._free is None else self._free.penalised(w)

    def retire(self, sums: Sums, gains: Floats) -> Sums | None:
        """Before each step, drop the outputs that are done. Returns the others' sums, if any."""
        self.step += 1
        measure = objective_and_gap if self._free is None else self._free.estimate
        self.primal, self.gap = measure(self.point, sums, self._l1)
        ratios = relative(self.primal, self.gap)
        self._stopping.report(max(ratios))
        going = list(
            map(self._goes_on, self.active.tolist(), ratios, gains.tolist(), self.primal.tolist())
        )
        if all(going):
            return sums
        self._w[self.active] = self.point
        self.gaps[self.active] = ratios
        self.n_steps[self.active] = self.step
        if not any(going):
            return None
        mask = np.array(going)
        self._passes.keep(mask)
        self.active = self.active[mask]
        self.point = self.point[mask]
        self.primal = self.primal[mask]
        self.gap = self.gap[mask]
        return Sums(*[each[mask] for each in sums])

    def note_progress(self, output: int) -> None:
        self._last_progress[output] = self.step

    def _goes_on(self, output: int, ratio: float, gain: float, primal: float) -> bool:
        if gain > _NOISE * primal or ratio < 0.9 * self._best[output]:
            self._best[output] = min(self._best[output], ratio)
            self._last_progress[output] = self.step
        tol = self._stopping.tol
        if self.step == 0 and not self._w[output].any():
            tol = 0  # at a small C even w = 0 can be within tol, but it predicts nothing
        last = min(self._max_steps[output], self._last_progress[output] + _PATIENCE)
        return ratio > tol and self.step < last


class _Multipliers:
    """When the method of multipliers recentres each output, and how much its sigma then grows."""

    def __init__(self, iterates: Iterates, tol: float) -> None:
        n_outputs = len(iterates.active)
        self._iterates = iterates
        self._tol = tol
        self._promised = [math.inf] * n_outputs  # the gain that the last step's model foresaw
        self._centred_at = [0] * n_outputs
        self._n_recentrings = [0] * n_outputs

    def factors(self, sums: Sums) -> list[float]:
        """For each active output's sigma, or 0 to leave it as it is."""
        now = self._iterates
        states = now.active.tolist(), now.primal.tolist(), now.gap.tolist(), sums.row_gap.tolist()
        return list(map(self._factor, *states))

    def _factor(self, output: int, primal: float, gap: float, row_gap: float) -> float:
        settled = min(self._promised[output], gap - row_gap) < _SETTLED * row_gap
        if not (settled and row_gap > self._tol / 2 * primal):
            return 0.0
        quick = self._iterates.step - self._centred_at[output] <= _QUICK_STEPS
        self._centred_at[output] = self._iterates.step
        self._n_recentrings[output] += 1
        if self._n_recentrings[output] <= _MAX_IDLE_RECENTRINGS and row_gap > _NOISE * primal:
            self._iterates.note_progress(output)
        return _SIGMA_GROWTH if quick else _SLOW_SIGMA_GROWTH

    def note_step(self, steps: Floats, slopes: Floats) -> None:
        outputs = self._iterates.active.tolist()
        for output, step, slope in zip(outputs, steps.tolist(), slopes.tolist(), strict=True):
            self._promised[output] = max(step, 1) * slope / 2


def newton(
    passes: Passes,
    w: Floats,
    stopping: Stopping,
    context: Context,
    *,
    products_per_factor: float = 0,
    free: FreeIntercept | None = None,
    recentre: Callable[[list[float]], Sums] | None = None,
    solve: Callable[[Floats], Floats] | None = None,
) -> tuple[Floats, Indices]:
    """Improve w in place. Returns each output's relative gap and its number of steps.

    Conjugate gradients may spend `products_per_factor` in a step. From the first that needs more,
    the Hessian is factored. Passes that factor their own Hessian give `solve`, which multiplies by
    (I + Hessian)^-1. A loss with a kink needs `recentre`. That takes a factor for each active
    output's sigma, or 0 to leave it as it is.
    """
    iterates = Iterates(passes, w, stopping, free)
    if recentre is not None:
        multipliers = _Multipliers(iterates, stopping.tol)
    sums = passes.evaluate(w)
    gains = np.full(len(w), math.inf)
    direct = products_per_factor < 1
    while (active_sums := iterates.retire(sums, gains)) is not None:
        sums = active_sums
        if recentre is not None:
            factors = multipliers.factors(sums)
            if any(factors):
                sums = recentre(factors)
        penalised = iterates.penalised(iterates.point)
        downhill = sums.dual_weights - penalised
        if solve is not None:
            direction = solve(downhill)
        elif direct:
            direction = solve_shifted(passes.hessian(), downhill, context.n_threads)
        else:
            enough = stopping.tol * iterates.primal
            if free is not None and recentre is not None:
                enough[:] = 0  # the intercept's residual then adds to the gap, and not its square
            max_products = int(min(_MAX_PRODUCTS, products_per_factor))
            direction, converged = _truncated_direction(passes, downhill, enough, max_products)
            direct = not converged and products_per_factor < math.inf
        slopes = dot(downhill, direction)
        steps = line_search(
            passes, iterates.point, direction, slopes, penalised, iterates.penalised(direction)
        )
        sums = passes.move(steps)
        gains = steps * slopes
        if recentre is not None:
            multipliers.note_step(steps, slopes)
    return iterates.gaps, iterates.n_steps


def _truncated_direction(
    passes: Passes, downhill: Floats, enough: Floats, max_products: int
) -> tuple[Floats, bool]:
    """About (I + Hessian)^-1 downhill, and whether all outputs got close enough.

    A residual whose square is below `enough` would leave the gap within its tolerance.
    """

    def multiply(vectors: Floats) -> Floats:
        products = passes.product(vectors)
        products += vectors
        return products

    scales = 1 / (1 + _DIAGONAL_SHARE * passes.diagonal())
    solver = ConjugateGradients(multiply, functools.partial(np.multiply, scales), downhill, dot)
    threshold = _FORCING**2 * solver.squared_norms
    active = solver.squared_norms > 0
    for _ in range(max_products):
        solver.step(active)
        active &= solver.squared_norms > threshold
        active &= dot(solver.residuals, solver.residuals) > enough / 2
        if not active.any():
            return solver.x, True
    return solver.x, False
