"""The one fit path: pose the problems, solve them, and make the Model."""

from typing import NamedTuple

import numpy as np

from svmfast._dual._formulations import POSERS, Goal, Targets
from svmfast._dual._margin import with_margin
from svmfast._dual._problems import Outcome, Problems, Solutions
from svmfast._dual._trainer import Trainer
from svmfast._dual._warm import Start, solve_warm
from svmfast._kernel._kernels import Kernel, overflow_error
from svmfast._model._model import Model
from svmfast._types import Floats, Indices, Table


class Report(NamedTuple):
    """How the solves went, with an entry for each problem."""

    gap: Floats
    n_steps: Indices
    scale: Floats  # the solver's units per unit of the decision function
    outcome: Outcome = Outcome.CONVERGED  # the worst
    tol_factor: float = 1.0  # the solves aimed at this share of tol
    nu: float | None = None  # the one that nu-SVC was solved at
    # Each training row's bound times its absolute error, in all. For a classifier, times the
    # number of its pairs that it loses, which is at least 1 where its label is wrong.
    training_error: float = np.inf


def fit_model(
    trainer: Trainer, X: Table, targets: Targets, goal: Goal, start: Start | None = None
) -> tuple[Model, Report]:
    """`trainer` holds the kernel on X. It can serve any number of fits."""
    problems, constant = POSERS[goal.formulation](goal, targets)
    solved = solve_warm(trainer, problems, start) if start else trainer.solve(problems)
    nu = None
    if problems.rescaled:
        solved, nu = with_margin(trainer, problems, solved)
    model, report = model_from(trainer.kernel.formula, X, targets, goal, problems, solved, constant)
    return model, report._replace(nu=nu)


def model_from(
    kernel: Kernel,
    X: Table,
    targets: Targets,
    goal: Goal,
    problems: Problems,
    solved: Solutions,
    constant: float,
) -> tuple[Model, Report]:
    rows = problems.rows
    coef = solved.coef
    if problems.rescaled:
        coef = coef / problems.spread(solved.scale)
    if not targets.n_classes:  # a row with two variables gets their sum
        coef = coef.reshape(problems.n_sides, -1).sum(axis=0, keepdims=True)
    used = np.flatnonzero(coef.any(axis=0))
    intercept = solved.intercept / solved.scale + constant
    if not (np.isfinite(coef).all() and np.isfinite(intercept).all()):
        raise overflow_error(kernel)
    model = Model(
        goal.formulation,
        kernel,
        vectors=None if kernel.kind.given else X[rows[used]],
        coef=coef if len(used) == coef.shape[1] else coef.take(used, axis=1),
        intercept=intercept,
        support=rows[used],
        n_support=np.diff(np.searchsorted(used, problems.starts)) if targets.n_classes else None,
        sigmoids=solved.sigmoids if len(solved.sigmoids) else None,
    )
    outcome = Outcome(solved.outcome.max())
    wrong_signs, residuals = solved.errors.sum(axis=0)
    error = wrong_signs if targets.n_classes else residuals / problems.n_sides
    factor = problems.tol_factor
    return model, Report(solved.gap, solved.n_steps, solved.scale, outcome, factor, None, error)
