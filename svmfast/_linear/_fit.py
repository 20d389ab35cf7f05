"""The one fit of the linear SVMs: pose the problem, solve it, and make the Model."""

import math
from typing import Any, NamedTuple

import numpy as np

from svmfast._kernel._kernels import Kernel
from svmfast._linear._driver import Driver
from svmfast._linear._intercept import Fit, Objective
from svmfast._linear._pose import ClassLayout, check_scale, class_factors, laid_out, pose
from svmfast._linear._probability import C_FACTOR, Scorer, calibration_of
from svmfast._linear._problem import Parameters, Problem, Stopping, pad
from svmfast._linear._training_set import TrainingSet, rows_of, spread_out, training_set
from svmfast._linear._warm_start import Start, narrowed
from svmfast._model._model import Model
from svmfast._model._plain_weights import plain_decision
from svmfast._parallel._context import Context
from svmfast._parallel._progress import Progress
from svmfast._types import Floats, Indices

LINEAR_KERNEL = Kernel("linear")
# The estimated harm that the user's intercept_scaling may do without a warning.
_MAX_SILENT_HARM = 0.05


class Report(NamedTuple):
    """How a fit went."""

    gaps: Floats  # for each output of the model
    n_iter: int
    intercept_harm: float = 0.0  # the estimated harm of the user's intercept_scaling
    duals: Any = None  # for a warm start, if the parameters ask for them
    intercept_scaling: float = 1.0  # infinite for a free intercept
    # At least the weight of the wrong labels, or the weighted sum of the errors beyond epsilon.
    training_error: float = math.inf
    calibration: Floats | None = None  # each output's slope and offset, for probabilities

    @property
    def is_spoilt_by_intercept(self) -> bool:
        """Whether the penalty on the intercept does enough harm for a warning."""
        return self.intercept_harm > _MAX_SILENT_HARM


def fit(
    samples: Any,
    y: Any,
    weights: Any,
    parameters: Parameters,
    context: Context,
    start: Start | None = None,
) -> tuple[Model, Report]:
    """`samples` is C-ordered float64 or float32, or canonical CSR, and y has targets or class
    numbers. Or it is Shards, which hold their own y and weights, and those two are None. Shards
    take only a squared loss under the l2 penalty, and keep no duals."""
    # An overflow shows in check_scale, or else in the gap.
    with np.errstate(all="ignore"):
        data = training_set(samples, y, weights, parameters, context.n_threads)
        problem, layout = pose(data.totals, parameters)
        objective = _objective(problem, layout, data, parameters)
        check_scale(
            data.largest_square, objective.totals.sum(), problem.outputs, data.largest_target
        )
        if layout is not None:
            start = None
        if start is not None and y is not None:
            start = narrowed(start, len(y), data.kept, data.columns)

        with Progress(1, parameters.tol, context.verbose) as progress:
            stopping = Stopping(parameters.tol, parameters.max_iter, progress.show)
            keep_duals = parameters.keep_duals and y is not None
            needs_duals = parameters.probability and not parameters.squared  # for the folds
            driver = Driver(objective, data.rows, stopping, context, keep_duals or needs_duals)
            result, scaling, harm = driver.fit(parameters, start)
            calibration = None
            if parameters.probability:
                calibration = _calibration(driver, result, data, layout, parameters)
            progress.show(result.worst_gap, 1)

    coef = np.ascontiguousarray(result.coef.T)  # feature by feature, as prediction reads it
    coef, intercept, gaps = laid_out(coef, result.intercept, result.certificate.gap, layout)
    if data.columns is not None:
        coef = spread_out(coef, data.columns, samples.shape[1])
    duals = result.duals if keep_duals else None
    if data.kept is not None and duals is not None:
        duals = spread_out(duals.T, data.kept, len(y)).T
    error = _training_error(result, objective, parameters)
    model = Model("linear", LINEAR_KERNEL, None, coef.T, intercept)
    return model, Report(gaps, result.n_iter, harm, duals, scaling, error, calibration)


def _calibration(
    driver: Driver,
    whole: Fit,
    data: TrainingSet,
    layout: ClassLayout | None,
    parameters: Parameters,
) -> Floats:
    table = driver.problem.design.table
    n_threads = driver.context.n_threads

    def scorer(fit: Fit) -> Scorer:
        coef, intercept, _ = laid_out(fit.coef.T, fit.intercept, fit.certificate.gap, layout)
        return lambda rows: plain_decision(rows_of(table, rows), coef.T, intercept, n_threads)

    def refit(kept: Indices, tol: float) -> Scorer:
        return scorer(driver.refit(whole, kept, C_FACTOR, tol))

    return calibration_of(scorer(whole), refit, data.targets, data.weights, parameters)


def _objective(
    problem: Problem, layout: ClassLayout | None, data: TrainingSet, parameters: Parameters
) -> Objective:
    """The problem with its rows."""
    targets = data.targets
    weights = data.weights
    totals = data.totals
    if problem.joint:  # a class's factor goes into its rows' weights, and its number is its output
        factors = class_factors(totals, parameters)
        weights = weights * factors[targets]
        totals = totals * factors
        if layout is not None:
            targets = layout.outputs[targets]
            problem.outputs[:, 0] = np.arange(len(problem.outputs))
    if targets is not None:
        targets = pad(targets)
        weights = pad(weights)
    problem = problem._replace(design=data.design, targets=targets, weights=weights)
    return Objective(problem, totals, data.largest_square - parameters.bias * parameters.bias)


def _training_error(result: Fit, objective: Objective, parameters: Parameters) -> float:
    """A bound from the objective, which takes no pass. A wrong label has a loss of at least 1."""
    if parameters.class_weight:
        return math.inf
    loss = result.total_objective / parameters.C
    if objective.problem.regression and parameters.squared:
        return math.sqrt(loss * float(objective.totals[0]))  # by Cauchy and Schwarz
    return loss
