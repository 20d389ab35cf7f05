"""Newton's method on the primal, under the l2 penalty. All outputs step together.

A squared loss is piecewise quadratic, so Newton's method with a line search ends in a few steps
(Mangasarian 2002; Keerthi and DeCoste 2005). Its Hessian is I plus a sum over the *free* rows,
those outside their zones.

The other losses have a kink. The method of multipliers rounds it off, and minimises a series of
such piecewise quadratics: each is centred on the last one's duals, and is stiffer.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from svmfast._common._types import Floats, Indices
from svmfast._solvers.linear._certificate import Sums, dot, objective_and_gap, relative
from svmfast._solvers.linear._cholesky import solve_shifted

# A line search ends when the slope has fallen to this share.
_FLAT = 0.05
_MAX_TRIALS = 60
# Conjugate gradients end when the residual has fallen to this share.
_FORCING = 0.1
_MAX_PRODUCTS = 250
# The preconditioner is 1 plus this share of the diagonal. All of it would spread the many
# eigenvalues that are exactly 1 (Hsia, Chiang and Lin 2018).
_DIAGONAL_SHARE = 0.01
# The multipliers move once a step gains less than this share of the slack.
_SETTLED = 0.1
_STIFFENING = 3.0
# Steps in a row that gain nothing, before rounding is taken to have won.
_PATIENCE = 8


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


def newton(
    passes: Passes, w: Floats, limits: Limits, recentre: Callable[[Any, float], Sums] | None = None
) -> tuple[Floats, Indices]:
    """Improve w in place. Returns each output's relative gap and its number of steps.

    A loss with a kink needs `recentre`.
    """
    gaps, n_steps = np.empty(len(w)), np.zeros(len(w), int)
    live, point, sums = np.arange(len(w)), w.copy(), passes.evaluate(w)
    watch, direct = Patience(len(w)), limits.products_per_factor < 1
    gains, step = np.full(len(w), math.inf), 0
    while True:
        primal, gap = objective_and_gap(point, sums)
        ratio = relative(primal, gap)
        limits.report(ratio.max())
        going = watch.hopeful(primal, ratio, gains) & (ratio > limits.tol)
        if step == 0:  # at a tiny C even w = 0 is within tol, but it predicts nothing
            going |= (ratio > 0) & ~point.any(axis=1)
        going &= step < limits.max_steps[live]
        if not going.all():
            ended = live[~going]
            w[ended], gaps[ended], n_steps[ended] = point[~going], ratio[~going], step
            if not going.any():
                return gaps, n_steps
            passes.keep(going)
            watch.keep(going)
            live, point, primal, gains = live[going], point[going], primal[going], gains[going]
            gap, sums = gap[going], Sums(*(each[going] for each in sums))
        if recentre is not None:
            settled = np.minimum(gains, gap - sums.slack) < _SETTLED * sums.slack
            settled &= sums.slack > limits.tol / 2 * primal
            if settled.any():
                sums = recentre(settled, _STIFFENING)
        downhill = sums.pull - point
        if direct:
            direction = solve_shifted(passes.hessian(), downhill, limits.n_threads)
        else:
            most = min(_MAX_PRODUCTS, limits.products_per_factor)
            direction, ended_early = conjugate_gradients(
                passes, downhill, limits.tol * primal, most
            )
            direct = not ended_early and limits.products_per_factor < math.inf
        slopes = dot(downhill, direction)
        steps = line_search(passes, point, direction, slopes)
        point += steps[:, None] * direction
        sums, gains, step = passes.move(steps), steps * slopes / 2, step + 1


class Patience:
    """Notices when neither the gap nor the objective falls any more."""

    def __init__(self, n_outputs: int) -> None:
        self._best, self._idle = np.full(n_outputs, math.inf), np.zeros(n_outputs, int)

    def hopeful(self, primal: Floats, ratio: Floats, gains: Floats) -> Any:
        self._idle += 1
        self._idle[(ratio < 0.9 * self._best) | (gains > 1e-13 * primal)] = 0
        np.minimum(self._best, ratio, out=self._best)
        return self._idle < _PATIENCE

    def keep(self, mask: Any) -> None:
        self._best, self._idle = self._best[mask], self._idle[mask]


def conjugate_gradients(
    passes: Passes, residual: Floats, enough: Floats, max_products: float
) -> tuple[Floats, bool]:
    """About (I + Hessian)^-1 residual, and whether all outputs got close enough.

    A residual whose square is below `enough` would leave the gap within its tolerance.
    """
    scales = 1 / (1 + _DIAGONAL_SHARE * passes.diagonal())
    solution, residual, search = np.zeros(residual.shape), residual.copy(), scales * residual
    size = dot(residual, search)
    goal, going = _FORCING**2 * size, size > 0
    for _ in range(int(max_products)):
        image = passes.product(search)
        image += search
        length = np.divide(size, dot(search, image), np.zeros(len(size)), where=going)[:, None]
        image *= length
        residual -= image
        solution += np.multiply(search, length, out=image)
        scaled, before = np.multiply(scales, residual, out=image), size
        size = dot(residual, scaled)
        going &= (size > goal) & (dot(residual, residual) > enough / 2)
        if not going.any():
            return solution, True
        search *= np.divide(size, before, np.zeros(len(size)), where=going)[:, None]
        search += scaled
    return solution, False


def line_search(passes: Passes, w: Floats, direction: Floats, slopes: Floats) -> Floats:
    """About the best step for each output, by Newton's method on the slope, within a bracket.

    The objective falls at the rate `slopes` at first. Scalars are quicker here than arrays.
    """
    passes.aim(direction)
    lines = zip(dot(w, direction).tolist(), dot(direction, direction).tolist(), strict=True)
    searches = {k: [0.0, math.inf, *line] for k, line in enumerate(lines) if slopes[k] > 0}
    steps, flat = (slopes > 0).astype(float), (_FLAT * slopes).tolist()
    for _ in range(_MAX_TRIALS):
        if not searches:
            break
        trials, losses = steps.tolist(), passes.along(steps).tolist()
        for k, (low, high, penalty_slope, penalty_curvature) in list(searches.items()):
            step = trials[k]
            slope = losses[k][1] + penalty_slope + step * penalty_curvature
            curvature = losses[k][2] + penalty_curvature
            if not (abs(slope) > flat[k] and curvature > 0):
                del searches[k]
                continue
            searches[k][:2] = low, high = (step, high) if slope < 0 else (low, step)
            step -= slope / curvature
            steps[k] = step if low < step < high else _between(low, high)
    for k, (low, *_) in searches.items():
        steps[k] = low
    return steps


def _between(low: float, high: float) -> float:
    """With few free rows, the best step can be shorter than Newton's by many powers of ten."""
    if high == math.inf:
        return 2 * low
    return math.sqrt(low * high) if low else high / 64
