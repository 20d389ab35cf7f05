"""nu-SVC where the margin at its nu is too thin for `tol`, or is none at all.

The decision function is divided by the margin. Below some nu the classes' reduced convex hulls
overlap, w and the margin are 0, and that division would turn rounding into a model.

A C-SVC solution over C solves nu-SVC at nu = sum(alpha) / (C * sum of weights), with a margin of
1 / C (Chang and Lin, Neural Computation 13, 2001). So one C-SVC fit finds the least nu with a given
margin.
"""

import math
from typing import Any

import numpy as np

from svmfast._dual._problems import Outcome, Problems, Solution, SolverOptions
from svmfast._dual._solve import Start
from svmfast._dual._training_set import TrainingSet
from svmfast._parallel._pieces import spaced
from svmfast._types import Floats

# A margin is resolved if the KKT gap, in the units of the decision function, is at most this.
MAX_RESCALED_GAP = 0.1
# An unresolved margin counts as none below this, which is that of SVC(C=1024). Margins are powers
# of two, so that a coefficient at its bound stays there when both are scaled.
_LEAST_MARGIN = 2.0**-10
_GAP_PER_MARGIN = 0.02  # what the further solves aim at
_SAMPLE_ROWS = 64
_ROUNDING = 1e-6  # of a nu, relatively


def with_margin(
    data: TrainingSet, problems: Problems, options: SolverOptions, first: Solution
) -> tuple[Solution, float]:
    """The solution at the least nu, from the problems' own up, that gives a margin; and that nu.

    A pair of classes that cannot reach it takes its largest feasible nu.
    """
    tol = problems.variants[0].tol
    nu = 2 * problems.variants[0].sum_share
    if has_margin(first, tol).all() or first.outcome.max() == Outcome.OUT_OF_STEPS:
        return first, nu

    unit = _gradient_unit(data, problems)
    least_margin = _LEAST_MARGIN * 2.0 ** min(round(math.log2(unit)), 0)
    margin = 2 * least_margin  # so that a fit at the nu that is returned does not raise it again

    def solve_closely(nu: float, coef: Floats) -> Solution:
        close = min(_GAP_PER_MARGIN * margin, tol)
        variants = [each._replace(tol=close, sum_share=nu / 2) for each in problems.variants]
        return data.solve(problems._replace(variants=variants), options, Start(coef)).solutions[0]

    closer = solve_closely(nu, first.coef.copy())
    n_steps = first.n_steps + closer.n_steps
    if _reaches(closer, least_margin).all():
        return closer._replace(n_steps=n_steps), nu

    (c_svc,) = data.solve(_as_c_svc(problems, 1 / margin), options, Start()).solutions
    weights = problems.sums(problems.variants[0].upper)
    alpha_sums = problems.sums(np.abs(c_svc.coef)) * margin
    least_nu = float((alpha_sums / np.where(weights > 0, weights, 1)).max())
    if least_nu > nu * (1 + _ROUNDING):
        nu = min(least_nu, 1.0)
    solution = solve_closely(nu, c_svc.coef * margin)

    # Where the C-SVC solution stands, it also tells the margin, which nu-SVC's conditions leave
    # open if a class has no free vector. And its folds all have a margin.
    has_moved = problems.sums(np.abs(solution.coef)) > alpha_sums * (1 + _ROUNDING)
    stands = ~has_moved & (alpha_sums > 0)
    solution.intercept[stands] = c_svc.intercept[stands] * margin
    solution.scale[stands] = margin
    solution.wrong_signs[stands] = c_svc.wrong_signs[stands] * margin
    if solution.held_out.size:
        np.copyto(solution.held_out, c_svc.held_out, where=problems.spread(stands).astype(bool))
    return solution._replace(n_steps=n_steps + c_svc.n_steps + solution.n_steps), nu


def _as_c_svc(problems: Problems, C: float) -> Problems:
    p = np.ones(len(problems.rows))
    variants = [
        each._replace(p=p, upper=C * each.upper, sum_share=0.0) for each in problems.variants
    ]
    return problems._replace(variants=variants, divides_by_margin=False)


def has_margin(solution: Solution, tol: float) -> Any:
    """For each problem: whether its solution stands as it is."""
    return _reaches(solution, min(_LEAST_MARGIN, tol))


def _reaches(solution: Solution, least: float) -> Any:
    is_resolved = solution.gap <= MAX_RESCALED_GAP * solution.scale
    return is_resolved & (solution.scale >= least)


def _gradient_unit(data: TrainingSet, problems: Problems) -> float:
    """The usual bound times the rows' variance in feature space. Margins scale with both."""
    rows = spaced(problems.rows, _SAMPLE_ROWS).copy()
    block = data.K.block(rows, rows)
    variance = abs(block.diagonal().mean() - block.mean())
    unit = float(variance * problems.variants[0].upper.mean())
    return unit if 0 < unit < math.inf else 1.0
