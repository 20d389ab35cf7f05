"""Labels, weights, C and nu as the one dual problem that the solver takes (see _smo.pyx)."""

from typing import NamedTuple

import numpy as np

from svmfast._common._types import Floats, Indices


class Problem(NamedTuple):
    """Maximise linear.b - epsilon |b|_1 - b.K.b / 2 in a box, with a fixed sum per group."""

    rows: Indices  # each variable's row of K, as int32
    linear: Floats
    low: Floats
    high: Floats
    split: int  # the variables from here on form a second group
    totals: tuple[float, ...] = (0.0,)
    epsilon: float = 0.0
    tol_factor: float = 1.0

    @property
    def groups(self) -> list[slice]:
        return [slice(0, self.split), slice(self.split, None)][: len(self.totals)]

    def feasible(self, guess: Floats | None = None) -> Floats:
        """A feasible point near `guess`, or near 0, that differs in few variables."""
        if guess is None and not any(self.totals):
            return np.zeros(len(self.rows))
        coef = np.zeros(len(self.rows)) if guess is None else guess.clip(self.low, self.high)
        for group, total in zip(self.groups, self.totals, strict=True):
            _reach_sum(coef[group], self.low[group], self.high[group], total)
        return coef


def _reach_sum(coef: Floats, low: Floats, high: Floats, total: float) -> None:
    """Move variables to their bounds in turn: free ones first, then other nonzero ones."""
    lack = total - coef.sum()
    if abs(lack) <= np.finfo(float).eps * np.abs(coef).sum():
        return
    rank = (coef == 0).astype(np.int8) + ((coef == low) | (coef == high))
    order = np.argsort(rank, kind="stable")
    bound = (high if lack > 0 else low)[order]
    reached = np.cumsum(np.abs(bound - coef[order]))
    n_whole = np.searchsorted(reached, abs(lack), "right")
    coef[order[:n_whole]] = bound[:n_whole]
    if n_whole < len(order):
        last = order[n_whole]
        coef[last] = min(max(coef[last] + (total - coef.sum()), low[last]), high[last])


def c_classification(rows: Indices, n_positive: int, bounds: Floats) -> Problem:
    """b = y alpha, with the positive rows first. `bounds` is C times the weights."""
    sign = np.ones(len(rows))
    sign[n_positive:] = -1
    signed = sign * bounds
    return Problem(rows, sign, np.minimum(signed, 0), np.maximum(signed, 0), len(rows))


def largest_nu(first_weight: float, second_weight: float) -> float:
    """The largest nu for two classes with these sums of weights."""
    return 2 * min(first_weight, second_weight) / (first_weight + second_weight)


def nu_classification(rows: Indices, n_positive: int, weights: Floats, nu: float) -> Problem:
    """Each class's alphas sum to nu / 2 of all the weight, or as much as both can hold."""
    positive, negative = float(weights[:n_positive].sum()), float(weights[n_positive:].sum())
    total = min(nu * (positive + negative) / 2, positive, negative)
    return c_classification(rows, n_positive, weights)._replace(
        linear=np.zeros(len(rows)), split=n_positive, totals=(total, -total)
    )


def epsilon_regression(rows: Indices, targets: Floats, bounds: Floats, epsilon: float) -> Problem:
    """b = alpha - alpha*. One of the two is always 0, so a row needs one variable."""
    return Problem(rows, targets, -bounds, bounds, len(rows), epsilon=epsilon)


def nu_regression(rows: Indices, targets: Floats, bounds: Floats, nu: float) -> Problem:
    """b = (alpha, -alpha*). Both can be nonzero here, so a row needs two variables.

    Only their sum is public. Where the tube has no width and they cancel, the gap seen from that
    sum can be twice theirs, so they are solved to half of `tol`.
    """
    zeros, total = np.zeros(len(rows)), float(nu * bounds.sum() / 2)
    low, high = np.concatenate([zeros, -bounds]), np.concatenate([bounds, zeros])
    return Problem(
        np.tile(rows, 2), np.tile(targets, 2), low, high, len(rows), (total, -total), tol_factor=0.5
    )


def one_class(rows: Indices, weights: Floats, nu: float) -> Problem:
    """Scores scale with the alphas' sum, so a small sum scales `tol` down with it."""
    zeros, total = np.zeros(len(rows)), float(nu * weights.sum())
    return Problem(rows, zeros, zeros, weights, len(rows), (total,), tol_factor=min(1.0, total))
