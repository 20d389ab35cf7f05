"""The one fit of the kernel SVMs: pose the duals, solve them, and make the Model."""

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from svmfast._data._soundness import all_finite
from svmfast._data._table import take_rows
from svmfast._dual._formulations import FORMULATIONS, Parameters, Posed, Targets
from svmfast._dual._margin import with_margin
from svmfast._dual._probability import draw_folds, fold_variants, sigmoids_of
from svmfast._dual._problems import Outcome, Problems, Solution, SolverOptions
from svmfast._dual._solve import Solved, Start
from svmfast._dual._training_set import TrainingSet, training_set
from svmfast._dual._variables import support_of
from svmfast._dual._warm_start import EarlierFit, WarmStart, warm_start_from
from svmfast._kernel._kernels import overflow_error
from svmfast._kernel._operator import KernelOperator
from svmfast._model._model import Model
from svmfast._parallel._context import Context
from svmfast._types import Floats, Indices, Table


class Report(NamedTuple):
    """How a fit went. The arrays have an entry for each problem."""

    gap: Floats
    n_steps: Indices
    scale: Floats  # the solver's units per unit of the decision function
    outcome: Outcome = Outcome.CONVERGED  # the worst
    tol: float = 0.0  # what the solves aimed at
    nu: float | None = None  # the one that nu-SVC was solved at
    # Each training row's absolute error times its bound on that side, in all. For a classifier, its
    # bound times the number of its pairs that it loses, at least 1 where its label is wrong.
    training_error: float = np.inf
    counts: dict[str, int] | None = None
    warm_state: dict[str, Any] | None = None  # plain data, for the next fit's EarlierFit


def fit(
    X: Table | KernelOperator,
    targets: Targets,
    parameters: Parameters,
    context: Context,
    earlier: EarlierFit | None = None,
) -> tuple[Model, Report]:
    """X holds the samples, or is their kernel matrix if the user computes it.

    With `earlier`, the fit is warm: it starts from that model as far as its rows are still there,
    and its report has what the next warm fit needs.
    """
    data = training_set(X, targets, parameters, context)
    warm = None if earlier is None else warm_start_from(earlier, data, parameters.C)
    return fit_each_C(data, parameters, [parameters.C], warm)[0]


def fit_each_C(
    data: TrainingSet, parameters: Parameters, Cs: Sequence[float], warm: WarmStart | None = None
) -> list[tuple[Model, Report]]:
    """A fit for each of the ascending Cs, each starting from the one before.

    They are variants of one solve, so a pair of classes goes through all of them while its K and
    its gradient are at hand. Several must be finite, and leave the same rows a bound above 0.
    """
    formulation = FORMULATIONS[parameters.formulation]
    posed = [
        formulation.pose(
            parameters if C == parameters.C else parameters._replace(C=C), data.targets
        )
        for C in Cs
    ]
    problems = _joined(posed, Cs, parameters.random_state)
    options = SolverOptions(parameters.max_iter, parameters.shrinking)
    solved = _solve(data, problems, options, parameters, warm)

    fits = []
    for solution in _by_fit(solved.solutions, len(Cs)):
        nu = None
        if problems.divides_by_margin:
            solution, nu = with_margin(data, problems, options, solution)
        model = _model_of(data, parameters, problems, solution, posed[0].offset)
        errors = solution.wrong_signs if data.targets.n_classes else solution.residuals
        report = Report(
            solution.gap,
            solution.n_steps,
            solution.scale,
            _worst(solution.outcome),
            problems.variants[0].tol,
            nu,
            _total(errors),
            solved.counts,
            None if warm is None else warm.next_state(data, solved.gradients),
        )
        fits.append((model, report))
    return fits


def _total(values: Floats) -> float:
    """Here and below, a reduction by NumPy would show in a tiny fit."""
    return float(values.item() if len(values) == 1 else values.sum())


def _worst(outcomes: Indices) -> Outcome:
    return Outcome(outcomes.max()) if np.count_nonzero(outcomes) else Outcome.CONVERGED


def _joined(
    posed: list[Posed], Cs: Sequence[float], random: "np.random.RandomState | None"
) -> Problems:
    """The variants of each C, each followed by Platt's folds if a generator can draw them."""
    problems = posed[0].problems
    if len(posed) == 1 and random is None:
        return problems
    folds = [] if random is None else draw_folds(problems, random)
    n_outputs = len(problems.variants)
    variants = []
    for number, each in enumerate(posed):
        for place, variant in enumerate(each.problems.variants, number * n_outputs):
            if number > 0:
                growth = Cs[number] / Cs[number - 1]
                variant = variant._replace(start=place - n_outputs, growth=growth)
            variants += [variant, *fold_variants(variant, place, folds)]
    return problems._replace(variants=variants)


def _by_fit(solutions: list[Solution], n_fits: int) -> list[Solution]:
    """One for each fit, with a row of coefficients for each of its outputs."""
    n_outputs = len(solutions) // n_fits
    if n_outputs == 1:
        return solutions
    groups = (solutions[first : first + n_outputs] for first in range(0, len(solutions), n_outputs))
    return [Solution._make(map(np.concatenate, zip(*group, strict=True))) for group in groups]


def _solve(
    data: TrainingSet,
    problems: Problems,
    options: SolverOptions,
    parameters: Parameters,
    warm: WarmStart | None,
) -> Solved:
    """If a warm solve goes wrong, a cold one may not."""
    n_outputs = len(parameters.quantiles)
    keeps_gradients = warm is not None and warm.digests is not None and n_outputs == 1
    if warm is not None and warm.model is not None:
        adapt = FORMULATIONS[parameters.formulation].adapt
        coef, growth = adapt(problems, warm.coefficients(problems), warm.growth)
        variants = [each._replace(growth=growth) for each in problems.variants[:n_outputs]]
        variants += problems.variants[n_outputs:]
        start = Start(coef, warm.gradients, keeps_gradients)
        with contextlib.suppress(ValueError):  # "not separable", which a cold solve has to confirm
            solved = data.solve(problems._replace(variants=variants), options, start)
            outcomes = [each.outcome for each in solved.solutions[:n_outputs]]
            if np.isin(outcomes, (Outcome.CONVERGED, Outcome.OUT_OF_STEPS)).all():
                return solved
    return data.solve(problems, options, Start(keeps_gradients=keeps_gradients))


def _model_of(
    data: TrainingSet, parameters: Parameters, problems: Problems, solution: Solution, offset: float
) -> Model:
    is_classifier = data.targets.n_classes > 0
    coef = solution.coef
    if problems.divides_by_margin:
        coef = coef / problems.spread(solution.scale)
    if not is_classifier and problems.is_paired:  # a row with two variables gets their sum
        coef = coef[:, : problems.starts[1]] + coef[:, problems.starts[1] :]
    intercept = solution.intercept / solution.scale + offset
    found = support_of(coef, problems.rows, problems.starts)
    if found is None or not all_finite(intercept, 1):
        raise overflow_error(data.kernel)

    support, coef, n_support = found
    n_threads = data.K.context.n_threads
    sigmoids = None
    if parameters.random_state is not None:
        sigmoids = sigmoids_of(problems, solution, data.targets, n_threads)
    return Model(
        parameters.formulation,
        data.kernel,
        vectors=None if data.X is None else take_rows(data.X, support, n_threads),
        coef=coef,
        intercept=intercept,
        support=support if data.kept is None else data.kept[support],
        n_support=n_support if is_classifier else None,
        sigmoids=sigmoids,
    )
