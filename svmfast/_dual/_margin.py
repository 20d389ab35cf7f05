"""nu-SVC where the margin at its nu is too thin for `tol`, or is none at all.

The decision function is divided by the margin. Below some nu the classes' reduced convex hulls
overlap, w and the margin are 0, and that division would turn rounding into a model.

A C-SVC solution over C solves nu-SVC at nu = sum(alpha) / (C * sum of weights), with a margin of
1 / C (Chang and Lin, Neural Computation 13, 2001). So one C-SVC fit finds the least nu with a given
margin.
"""

import math

import numpy as np

from svmfast._dual._problems import Outcome, Problems, Solutions
from svmfast._dual._trainer import Trainer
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


def with_margin(trainer: Trainer, problems: Problems, first: Solutions) -> tuple[Solutions, float]:
    """The solutions at the least nu, from the problems' own up, that gives a margin; and that nu.

    A pair of classes that cannot reach it takes its largest feasible nu.
    """
    nu = 2 * problems.share
    least_margin = min(_LEAST_MARGIN, trainer.settings.tol)
    if _has_margin(first, least_margin) or first.outcome.max() == Outcome.OUT_OF_STEPS:
        return first, nu

    least_margin = _LEAST_MARGIN * 2.0 ** min(
        round(math.log2(_gradient_unit(trainer, problems))), 0
    )
    # Twice the least margin, so that a fit at the nu that is returned does not raise it again.
    margin = 2 * least_margin
    factor = min(_GAP_PER_MARGIN * margin / trainer.settings.tol, 1)
    problems = problems._replace(tol_factor=factor)
    finer = trainer.solve(problems, first.coef.copy())
    if _has_margin(finer, least_margin):
        return finer._replace(n_steps=first.n_steps + finer.n_steps), nu

    c_svc = trainer.solve(_as_c_svc(problems, 1 / margin))
    coef = c_svc.coef * margin
    weights = problems.sums(np.broadcast_to(problems.high, coef.shape))
    pair_nu = problems.sums(np.abs(coef)) / np.where(weights > 0, weights, 1)
    if pair_nu.max() > nu * (1 + _ROUNDING):
        nu = float(min(pair_nu.max(), 1))
    solved = trainer.solve(problems._replace(share=nu / 2), coef)

    # Where the C-SVC solution stands, it also tells the margin, which nu-SVC's conditions leave
    # open if a class has no free vector. And its folds all have a margin.
    moved = problems.sums(np.abs(solved.coef)) > pair_nu * weights * (1 + _ROUNDING)
    stands = ~moved & (weights > 0) & (pair_nu > 0)
    solved.intercept[stands] = c_svc.intercept[stands] * margin
    solved.scale[stands] = margin
    solved.errors[stands] = c_svc.errors[stands] * margin
    if len(solved.sigmoids):
        solved.sigmoids[stands] = c_svc.sigmoids[stands]
    n_steps = first.n_steps + finer.n_steps + c_svc.n_steps + solved.n_steps
    return solved._replace(n_steps=n_steps), nu


def _as_c_svc(problems: Problems, C: float) -> Problems:
    folds = problems.folds and problems.folds._replace(high=C * problems.folds.high)
    linear = np.ones(len(problems.rows))
    return Problems(
        problems.rows, linear, problems.low, C * problems.high, problems.starts, folds=folds
    )


def _has_margin(solutions: Solutions, least: float) -> bool:
    is_resolved = solutions.gap <= MAX_RESCALED_GAP * solutions.scale
    return bool((is_resolved & (solutions.scale >= least)).all())


def _gradient_unit(trainer: Trainer, problems: Problems) -> float:
    """The usual bound times the rows' variance in feature space. Margins scale with both."""
    rows = spaced(problems.rows, _SAMPLE_ROWS).copy()
    block: Floats = trainer.block(rows, rows)
    variance = abs(block.diagonal().mean() - block.mean())
    unit = float(variance * problems.high.mean())
    return unit if 0 < unit < math.inf else 1.0
