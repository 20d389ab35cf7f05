"""Finishing a hinge loss on separable rows, where a large C has stopped the solver.

There the multipliers are far below C. So C magnifies each shortfall from the margin, even one of
rounding, while any cost above the multipliers' sum has the same optimum. docs/proofs.md has more.
"""

import numpy as np

from svmfast._linear._problem import Problem, Stopping, pad
from svmfast._linear._sharded import ShardedDesign
from svmfast._linear._solve import Solution, certify, solve, zero_solution
from svmfast._parallel._context import Context
from svmfast._types import Indices

# The least cost is lowered to this many times the objective. The multipliers add up to twice it.
_COST_PER_OBJECTIVE = 8
# A solve is worth trying if it lowers the costs to this share.
_GREATEST_SHARE = 0.25
# This share of `tol` goes to that solve, and w then grows by as much, which costs twice that.
_TOL_SHARE = 0.25


def finish_separable(
    problem: Problem, stopping: Stopping, context: Context, solution: Solution
) -> None:
    """Improve the outputs of the solution that have not converged, if their rows are separable."""
    if problem.regression or problem.squared or isinstance(problem.design, ShardedDesign):
        return
    unconverged = np.flatnonzero(solution.certificate.gap > stopping.tol)
    if not len(unconverged):
        return
    for group in [unconverged] if problem.joint else unconverged[:, None]:
        _solve_with_lower_costs(problem.only(group), group, stopping, context, solution)


def _solve_with_lower_costs(
    problem: Problem, group: Indices, stopping: Stopping, context: Context, solution: Solution
) -> None:
    """The problem is that of the `group` of the solution's outputs."""
    least_cost = problem.weights[problem.weights > 0].min() * problem.outputs[:, 1:].min()
    share = _COST_PER_OBJECTIVE * solution.certificate.objective[group].sum() / least_cost
    n_steps = stopping.max_iter - solution.n_iter[group].max()
    if not (0 < share <= _GREATEST_SHARE and n_steps > 0):
        return
    lower = problem._replace(outputs=problem.outputs * [1, share, share])
    stopping = stopping._replace(tol=_TOL_SHARE * stopping.tol, max_iter=n_steps)
    found = zero_solution(lower)._replace(duals=np.zeros((len(group), lower.design.n_rows)))
    solve(lower, stopping, context, found)
    finish_separable(lower, stopping, context, found)  # its objective may allow a lower cost still

    w = np.ascontiguousarray(found.w) * (1 + stopping.tol)  # now no row falls short of the margin
    duals = found.duals * share
    certificate = certify(problem, w, [pad(vector) for vector in duals], context)
    solution.n_iter[group] += found.n_iter
    if not certificate.gap.max() < solution.certificate.gap[group].max():
        return
    solution.w[group] = w
    if solution.duals is not None:
        solution.duals[group] = duals
    for recorded, values in zip(solution.certificate, certificate, strict=True):
        recorded[group] = values
