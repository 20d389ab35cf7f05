"""Newton's method on the primal, under the l2 penalty. All outputs step together.

A squared loss is piecewise quadratic, so Newton's method with a line search ends in a few steps
(Mangasarian 2002; Keerthi and DeCoste 2005). Its Hessian is I plus a sum over the *free* rows,
those outside their zones.

The other losses have a kink. The method of multipliers rounds it off, and minimises a series of
such piecewise quadratics: each is centred on the last one's duals, and is stiffer.

A free intercept keeps its 1 in I, as damping: with no free row the Hessian would be singular.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from svmfast._linalg._cholesky import solve_shifted
from svmfast._linear._certificate import FreeIntercept, Sums, objective_and_gap, relative
from svmfast._linear._vectors import dot, line_search
from svmfast._types import Floats, Indices

# Conjugate gradients end when the residual has fallen to this share.
_FORCING = 0.1
_MAX_PRODUCTS = 250
# The preconditioner is 1 plus this share of the diagonal. All of it would spread the many
# eigenvalues that are exactly 1 (Hsia, Chiang and Lin 2018).
_DIAGONAL_SHARE = 0.01
# The multipliers move once a step promises less than this share of the slack. The stiffness then
# grows: more if that took few steps.
_SETTLED = 0.03
_QUICK_STEPS = 3
_STIFFENING = 4.0
_SLOW_STIFFENING = 2.0
# Steps in a row that gain under this share, and no gap, before rounding is taken to have won.
_PATIENCE = 8
_NOISE = 1e-13
# On tiny values nothing is gained until the stiffness has grown to match. So this many stiffenings,
# which span float64's digits, count as progress while the gap is above that share.
_MAX_IDLE_STIFFENINGS = 26


class Passes(Protocol):
    """All that Newton's method knows of the data. Each call is a sum over the rows.

    Arguments and results have a row for each live output, and a vector is `padded`. The *point* is
    where `evaluate` or `move` last went. An implementation may remember things about its rows, or
    work them out again from the point.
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


class Limits(NamedTuple):
    tol: float
    max_steps: Indices  # for each output
    # Conjugate gradients may spend this many products in a step. From the first that needs more,
    # the Hessian is factored.
    products_per_factor: float
    n_threads: int
    report: Callable[[float], None]  # gets the largest relative gap
    free: FreeIntercept | None = None  # with one, the gaps are estimates

    def penalised(self, w: Floats) -> Floats:
        return w if self.free is None else self.free.penalised(w)


class Race:
    """The outputs that are still being improved, and their `point`. The others are back in w."""

    def __init__(self, passes: Passes, w: Floats, limits: Limits, l1: bool = False) -> None:
        self._passes = passes
        self._w = w
        self._limits = limits
        self._l1 = l1
        self.live = np.arange(len(w))
        self.point = w.copy()
        self.step = -1
        self.gaps = np.empty(len(w))
        self.n_steps = np.zeros(len(w), int)
        self._max_steps = limits.max_steps.tolist()
        self._best = [math.inf] * len(w)
        self._last_progress = [0] * len(w)

    def judge(self, sums: Sums, gains: Floats) -> Sums | None:
        """Before each step, retire the outputs that are done. Returns the others' sums, if any."""
        self.step += 1
        measure = objective_and_gap if self._limits.free is None else self._limits.free.estimate
        self.primal, self.gap = measure(self.point, sums, self._l1)
        ratios = relative(self.primal, self.gap)
        self._limits.report(max(ratios))
        gained = (gains > _NOISE * self.primal).tolist()
        going = list(map(self._goes_on, self.live.tolist(), ratios, gained))
        if all(going):
            return sums
        self._w[self.live] = self.point
        self.gaps[self.live] = ratios
        self.n_steps[self.live] = self.step
        if not any(going):
            return None
        mask = np.array(going)
        self._passes.keep(mask)
        self.live = self.live[mask]
        self.point = self.point[mask]
        self.primal = self.primal[mask]
        self.gap = self.gap[mask]
        return Sums(*(each[mask] for each in sums))

    def note_progress(self, output: int) -> None:
        self._last_progress[output] = self.step

    def _goes_on(self, output: int, ratio: float, gained: bool) -> bool:
        if gained or ratio < 0.9 * self._best[output]:
            self._best[output] = min(self._best[output], ratio)
            self.note_progress(output)
        # At a small C even w = 0 can be within tol, but it predicts nothing.
        tol = self._limits.tol if self.step or self._w[output].any() else 0
        last = min(self._max_steps[output], self._last_progress[output] + _PATIENCE)
        return ratio > tol and self.step < last


def newton(
    passes: Passes,
    w: Floats,
    limits: Limits,
    recentre: Callable[[list[float]], Sums] | None = None,
    solve: Callable[[Floats], Floats] | None = None,
) -> tuple[Floats, Indices]:
    """Improve w in place. Returns each output's relative gap and its number of steps.

    A loss with a kink needs `recentre`. That takes a factor for each live output's stiffness, or 0
    to leave it as it is. Passes that factor their own Hessian give `solve`, which multiplies by
    (I + Hessian)^-1.
    """
    race = Race(passes, w, limits)
    sums = passes.evaluate(w)
    gains = np.full(len(w), math.inf)
    direct = limits.products_per_factor < 1
    promised = [math.inf] * len(w)
    centred_at = [0] * len(w)
    n_stiffenings = [0] * len(w)
    while (left := race.judge(sums, gains)) is not None:
        sums = left
        point = race.point
        live = race.live.tolist()
        if recentre is not None:
            factors = [0.0] * len(live)
            states = live, race.primal.tolist(), race.gap.tolist(), sums.slack.tolist()
            for place, (k, primal, gap, slack) in enumerate(zip(*states, strict=True)):
                settled = min(promised[k], gap - slack) < _SETTLED * slack
                if settled and slack > limits.tol / 2 * primal:
                    quick = race.step - centred_at[k] <= _QUICK_STEPS
                    factors[place] = _STIFFENING if quick else _SLOW_STIFFENING
                    centred_at[k] = race.step
                    n_stiffenings[k] += 1
                    if n_stiffenings[k] <= _MAX_IDLE_STIFFENINGS and slack > _NOISE * primal:
                        race.note_progress(k)
            if any(factors):
                sums = recentre(factors)
        penalised = limits.penalised(point)
        downhill = sums.pull - penalised
        if solve is not None:
            direction = solve(downhill)
        elif direct:
            direction = solve_shifted(passes.hessian(), downhill, limits.n_threads)
        else:
            most = min(_MAX_PRODUCTS, limits.products_per_factor)
            enough = limits.tol * race.primal
            if limits.free is not None and recentre is not None:
                enough[:] = 0  # the intercept's residual then adds to the gap, and not its square
            direction, ended_early = conjugate_gradients(passes, downhill, enough, most)
            direct = not ended_early and limits.products_per_factor < math.inf
        slopes = dot(downhill, direction)
        steps = line_search(
            passes, point, direction, slopes, penalised, limits.penalised(direction)
        )
        sums = passes.move(steps)
        gains = steps * slopes
        for k, step, slope in zip(live, steps.tolist(), slopes.tolist(), strict=True):
            promised[k] = max(step, 1) * slope / 2
    return race.gaps, race.n_steps


def conjugate_gradients(
    passes: Passes, residual: Floats, enough: Floats, max_products: float
) -> tuple[Floats, bool]:
    """About (I + Hessian)^-1 residual, and whether all outputs got close enough.

    A residual whose square is below `enough` would leave the gap within its tolerance.
    """
    scales = 1 / (1 + _DIAGONAL_SHARE * passes.diagonal())
    solution, residual, search = np.zeros(residual.shape), residual.copy(), scales * residual
    size = dot(residual, search)
    goal = _FORCING**2 * size
    going = size > 0
    for _ in range(int(max_products)):
        image = passes.product(search)
        image += search
        length = np.divide(size, dot(search, image), np.zeros(len(size)), where=going)[:, None]
        image *= length
        residual -= image
        solution += np.multiply(search, length, out=image)
        scaled = np.multiply(scales, residual, out=image)
        before = size
        size = dot(residual, scaled)
        going &= (size > goal) & (dot(residual, residual) > enough / 2)
        if not going.any():
            return solution, True
        search *= np.divide(size, before, np.zeros(len(size)), where=going)[:, None]
        search += scaled
    return solution, False
