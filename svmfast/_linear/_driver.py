"""The solves that make up a linear fit, wherever its rows lie: which intercept, and how exactly."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from svmfast._linear._intercept import (
    NEGLIGIBLE_HARM,
    Fit,
    Objective,
    Origin,
    constant_loss,
    estimated_harm,
    is_harmed,
    is_remote,
    origin_of,
)
from svmfast._linear._rows import Rows
from svmfast._linear._solve import Settings
from svmfast._types import Floats

# A classifier that saves this share of a constant's loss has scores of about the margin's size.
_STRONG = 0.5
# A typical row's best class has a clear lead at half the margin.
_CLEAR_LEAD = 0.5
# Another solve is worth its cost once the leads call for this share of the tolerance. It aims
# lower still, since rows that were not seen have smaller leads.
_WORTH_SOLVING = 0.25
# Rounding hides smaller gaps. Those of a squared loss under the l2 penalty are squares.
_LEAST_GAP = 1e-15
# An aim that rounding puts out of reach can leave a worse fit. The next is this much looser.
_RETREAT = 1000


class LinearStart(NamedTuple):
    """An earlier fit to data of the same shape and classes."""

    coef: Any  # sparse after `sparsify`
    intercept: Floats
    duals: Any  # or None
    free: bool = False  # whether its intercept was


# One solve. The intercept is free if there is an origin.
Solver = Callable[[Origin | None, Settings, LinearStart | None], Fit]


class Driver(NamedTuple):
    objective: Objective
    rows: Rows
    solve: Solver
    settings: Settings

    def fit(self, bias: float, auto: bool, start: LinearStart | None) -> tuple[Fit, float, float]:
        """The fit, its intercept's scaling, and the estimated harm if that scaling was given."""
        harm = 0.0
        origin = None
        with np.errstate(all="ignore"):
            if auto and (self.objective.terms.regression or self._constant_loss() > 0):
                fit, origin = self._choose_intercept(start)
            else:
                fit = self.solve(None, self.settings, start)
                if bias and not auto:
                    harm = self._estimated_harm(fit, bias)
            if not self.objective.terms.regression:
                fit = self._settle_labels(fit, origin)
        return fit, bias if origin is None else math.inf, harm

    def _constant_loss(self) -> float:
        return constant_loss(self.objective, self.rows)

    def _estimated_harm(self, fit: Fit, bias: float) -> float:
        return estimated_harm(self.objective, self.rows, fit, bias, self.settings.tol)

    def _choose_intercept(self, start: LinearStart | None) -> tuple[Fit, Origin | None]:
        """A start serves only a problem of its own kind."""
        was_free = start is not None and start.free
        penalised = None
        if not is_remote(self.objective, self.rows):
            penalised = self.solve(None, self.settings, None if was_free else start)
            if self._estimated_harm(penalised, 1) < NEGLIGIBLE_HARM:
                return penalised, None
        origin = origin_of(self.objective, self.rows)
        free = self.solve(origin, self.settings, start if was_free else None)
        if penalised is None or is_harmed(self.objective, self.rows, origin, penalised, free):
            return free, origin
        return penalised, None

    def _settle_labels(self, fit: Fit, origin: Origin | None) -> Fit:
        """Solve further if the scores are so close that an error within `tol` decides labels.

        The gap is relative to a loss that is about 1 for each row, however small the scores are.
        With small values or a small C they are tiny.
        """
        tol = self.settings.tol
        terms = self.objective.terms
        worst = fit.verdict.gap.max()
        if not 0 < worst <= tol or fit.verdict.objective.sum() < _STRONG * self._constant_loss():
            return fit
        # A squared loss is flat at its optimum, so the same gap leaves its scores less exact.
        share = (self._typical_lead(fit) / _CLEAR_LEAD) ** (4 if terms.squared else 1)
        least = _LEAST_GAP**2 if terms.squared and not self.objective.l1 else _LEAST_GAP
        aim = max(tol * share * (share if terms.squared else _WORTH_SOLVING), least)
        start = LinearStart(fit.coef, fit.intercept, fit.duals)
        n_iter = fit.n_iter
        while share <= _WORTH_SOLVING and aim < worst:
            settings = self.settings._replace(tol=aim, max_iter=self.settings.max_iter - n_iter)
            closer = self.solve(origin, settings, start)
            n_iter += closer.n_iter
            if closer.verdict.gap.max() <= worst:
                return closer._replace(n_iter=n_iter)
            aim = _RETREAT * max(aim, _LEAST_GAP)
        return fit._replace(n_iter=n_iter)

    def _typical_lead(self, fit: Fit) -> float:
        """The median, over a sample of rows, of how far the best score is from losing."""
        sample = self.rows.sample()
        scores = np.einsum("ij,kj->ik", sample.values, fit.coef[:, sample.columns]) + fit.intercept
        if scores.shape[1] == 1:
            leads = np.abs(scores[:, 0])
        else:
            scores.sort(axis=1)
            leads = scores[:, -1] - scores[:, -2]
        return min(float(np.sort(leads)[len(leads) // 2]), _CLEAR_LEAD)
