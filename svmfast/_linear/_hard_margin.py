"""The hinge loss on separable rows, at a C that is far larger than they need.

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
# Newton's method is broken off once the costs can fall to this share. If it ends by itself without
# converging, the second share is worth another solve.
_EARLY_SHARE = 1e-3
_LATE_SHARE = 0.25
# This share of `tol` goes to that solve, and w then grows by as much, which costs twice that.
_TOL_SHARE = 0.25


def solve_with_hard_margins(
    problem: Problem, stopping: Stopping, context: Context, solution: Solution, warm: bool = False
) -> None:
    """Like `solve`, but the outputs that turn out to be separable may get a lower cost."""
    if problem.regression or problem.squared or isinstance(problem.design, ShardedDesign):
        solve(problem, stopping, context, solution, warm)
        return
    enough = _least_cost(problem) / _COST_PER_OBJECTIVE
    early = stopping._replace(least_objective=_EARLY_SHARE * enough)
    solve(problem, early, context, solution, warm)
    unconverged = np.flatnonzero(solution.certificate.gap > stopping.tol)
    if not len(unconverged):
        return
    for group in [unconverged] if problem.joint else unconverged[:, None]:
        _solve_with_lower_costs(problem.only(group), group, stopping, context, solution)


def _least_cost(problem: Problem) -> float:
    weight = problem.weights.min(initial=np.inf, where=problem.weights > 0)
    return float(weight * problem.outputs[:, 1:].min())


def _solve_with_lower_costs(
    problem: Problem, group: Indices, stopping: Stopping, context: Context, solution: Solution
) -> None:
    """The problem is that of the `group` of the solution's outputs."""
    share = _COST_PER_OBJECTIVE * solution.certificate.objective[group].sum() / _least_cost(problem)
    n_steps = stopping.max_iter - solution.n_iter[group].max()
    if not (0 < share <= _LATE_SHARE and n_steps > 0):
        return
    lower = problem._replace(outputs=problem.outputs * [1, share, share])
    stopping = stopping._replace(tol=_TOL_SHARE * stopping.tol, max_iter=n_steps)
    found = zero_solution(lower)._replace(duals=np.zeros((len(group), lower.design.n_rows)))
    solve_with_hard_margins(lower, stopping, context, found)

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
