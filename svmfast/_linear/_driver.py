"""The solves that make up a linear fit, wherever its rows lie: which intercept, and how exactly."""

import math

import numpy as np

from svmfast._linear._design import DesignMatrix
from svmfast._linear._hard_margin import solve_with_hard_margins
from svmfast._linear._intercept import (
    MAX_EXCESS,
    NEGLIGIBLE_HARM,
    Fit,
    Objective,
    Origin,
    constant_loss,
    estimated_harm,
    intercept_shift,
    is_harmed,
    is_remote,
    origin_of,
    tolerated_harm,
)
from svmfast._linear._problem import Parameters, Problem, Stopping, pad
from svmfast._linear._rows import Rows, shifted
from svmfast._linear._sharded import ShardedDesign
from svmfast._linear._solve import certify, zero_solution
from svmfast._linear._training_set import rows_of
from svmfast._linear._warm_start import Start, resume
from svmfast._parallel._context import Context
from svmfast._types import Indices

# A classifier that saves this share of a constant's loss has scores of about the margin's size.
_STRONG = 0.5
# A typical row's best class has a clear lead at half the margin.
_CLEAR_LEAD = 0.5
# Another solve is worth its cost once the leads call for this share of the tolerance. Its own is
# lower still, since rows that were not seen have smaller leads.
_WORTH_SOLVING = 0.25
# Rounding hides smaller gaps. Those of a squared loss under the l2 penalty are squares.
_LEAST_GAP = 1e-15
# A tolerance that rounding puts out of reach can leave a worse fit. The next is this much looser.
_LOOSENING = 1000


class Driver:
    def __init__(
        self,
        objective: Objective,
        rows: Rows,
        stopping: Stopping,
        context: Context,
        keep_duals: bool,
    ) -> None:
        self.objective = objective
        self.problem = objective.problem
        self.rows = rows
        self.stopping = stopping
        self.context = context
        self.keep_duals = keep_duals
        self._origin: Origin | None = None  # that of the fit

    def fit(self, parameters: Parameters, start: Start | None) -> tuple[Fit, float, float]:
        """The fit, its intercept's scaling, and the estimated harm if the user set that scaling."""
        bias = self.problem.design.bias
        is_classifier = not self.problem.regression
        constant = constant_loss(self.objective, self.rows) if is_classifier else math.inf
        harm = 0.0
        origin = None
        if parameters.free_intercept and constant > 0:
            origin = origin_of(self.objective, self.rows)
            fit = self._solve(origin, self.stopping, start)
        elif parameters.auto_intercept and constant > 0:
            fit, origin = self._choose_intercept(start)
        else:
            fit = self._solve(None, self.stopping, start)
            if bias and not parameters.auto_intercept:
                harm = estimated_harm(self.objective, self.rows, fit, self.stopping.tol)
        converged = 0 < fit.worst_gap <= self.stopping.tol
        if is_classifier and converged and fit.total_objective >= _STRONG * constant:
            fit = self._refine(fit, origin)
        self._origin = origin
        return fit, bias if origin is None else math.inf, harm

    def refit(self, fit: Fit, rows: Indices, C_factor: float, tol: float) -> Fit:
        """After `fit`, on some rows in memory: from its result, and with its kind of intercept."""
        problem = self.problem
        table = rows_of(problem.design.table, rows)
        problem = problem._replace(
            design=DesignMatrix(table, problem.design.bias, self.context.n_threads),
            targets=pad(problem.targets[rows]),
            weights=pad(C_factor * problem.weights[rows]),
        )
        # An infinite gap keeps the bar's clock going, and does not move it.
        stopping = self.stopping._replace(tol=tol, report=lambda _: self.stopping.report(math.inf))
        duals = None if fit.duals is None else fit.duals[:, rows]
        objective = self.objective._replace(problem=problem)
        driver = Driver(objective, self.rows, stopping, self.context, duals is not None)
        return driver._solve(self._origin, stopping, Start(fit.coef, fit.intercept, duals))

    def _solve(
        self,
        origin: Origin | None,
        stopping: Stopping,
        start: Start | None,
        needs_duals: bool = False,
    ) -> Fit:
        """The intercept is free if there is an origin."""
        problem = self.problem if origin is None else self._centred(origin)
        solution = zero_solution(problem, self.keep_duals or needs_duals)
        warm = start is not None and resume(solution, start, problem, origin)
        solve_with_hard_margins(problem, stopping, self.context, solution, warm)
        n_features = problem.design.n_features
        coef = solution.w[:, :n_features]
        intercept = solution.w[:, n_features] * problem.design.bias
        if origin is not None:
            intercept += intercept_shift(coef, origin)
        certificate = solution.certificate
        return Fit(
            coef,
            intercept,
            solution.duals,
            certificate,
            n_iter=max(solution.n_iter.tolist()),
            worst_gap=max(certificate.gap.tolist()),
            total_objective=sum(certificate.objective.tolist()),
        )

    def _centred(self, origin: Origin) -> Problem:
        problem = self.problem._replace(free_intercept=True)
        design = problem.design
        if isinstance(design, ShardedDesign):
            return problem._replace(design=design._replace(bias=origin.bias, origin=origin))
        table = shifted(design.table, origin.offsets)
        return problem._replace(
            design=DesignMatrix(table, origin.bias, self.context.n_threads),
            targets=pad(problem.targets[: design.n_rows] - origin.target),
        )

    def _choose_intercept(self, start: Start | None) -> tuple[Fit, Origin | None]:
        """A start serves only a problem of its own kind."""
        objective = self.objective
        rows = self.rows
        was_free = start is not None and start.free_intercept
        penalised = None
        if not is_remote(objective, rows):
            can_prove = self.problem.regression and isinstance(self.problem.design, DesignMatrix)
            penalised = self._solve(None, self.stopping, None if was_free else start, can_prove)
            harm = estimated_harm(objective, rows, penalised, self.stopping.tol)
            if harm < NEGLIGIBLE_HARM:
                return penalised, None
            if can_prove and harm < MAX_EXCESS and self._is_surely_unharmed(penalised):
                return penalised, None
        origin = origin_of(objective, rows)
        free = self._solve(origin, self.stopping, start if was_free else None)
        if penalised is None or is_harmed(objective, rows, origin, penalised, free):
            return free, origin
        return penalised, None

    def _is_surely_unharmed(self, penalised: Fit) -> bool:
        """A regressor's gap in the free problem bounds its harm, and takes only a certificate."""
        problem = self.problem._replace(free_intercept=True)
        design = problem.design
        w = np.zeros((1, design.stride))
        w[:, : design.n_features] = penalised.coef
        w[:, design.n_features] = penalised.intercept / design.bias
        certificate = certify(problem, w, penalised.duals, self.context)
        primal = float(certificate.objective[0])
        gap = float(certificate.gap[0]) * primal
        return gap <= tolerated_harm(self.objective, self.rows, primal - gap)

    def _refine(self, fit: Fit, origin: Origin | None) -> Fit:
        """Solve further if the scores are so close that an error within `tol` decides labels.

        The gap is relative to a loss that is about 1 for each row, however small the scores are.
        With small values or a small C they are tiny.
        """
        squared = self.problem.squared
        share = self._typical_lead(fit) / _CLEAR_LEAD
        if squared:  # it is flat at its optimum, so the same gap leaves its scores less exact
            share **= 4
        if not share <= _WORTH_SOLVING:
            return fit
        least = _LEAST_GAP**2 if squared and not self.problem.l1 else _LEAST_GAP
        if _WORTH_SOLVING * fit.worst_gap < least:
            return fit
        tol = max(self.stopping.tol * share * (share if squared else _WORTH_SOLVING), least)
        start = Start(fit.coef, fit.intercept, fit.duals)
        n_iter = fit.n_iter
        while tol < fit.worst_gap:
            stopping = self.stopping._replace(tol=tol, max_iter=self.stopping.max_iter - n_iter)
            closer = self._solve(origin, stopping, start)
            n_iter += closer.n_iter
            if closer.worst_gap <= fit.worst_gap:
                return closer._replace(n_iter=n_iter)
            tol = _LOOSENING * max(tol, _LEAST_GAP)
        return fit._replace(n_iter=n_iter)

    def _typical_lead(self, fit: Fit) -> float:
        """The median, over a sample of rows, of how far the best score is from losing."""
        scores = self.rows.sample().scores(fit.coef, fit.intercept)
        if scores.shape[1] == 1:
            leads = np.abs(scores[:, 0])
        else:
            scores.sort(axis=1)
            leads = scores[:, -1] - scores[:, -2]
        leads.sort()
        return min(float(leads[len(leads) // 2]), _CLEAR_LEAD)
