"""Fits on shared samples that each give a fitted estimator, like that of a fit by itself."""

import copy
import time

import numpy as np

from svmfast._dual._fit import fit_each_C
from svmfast._dual._shared import SharedSamples
from svmfast._estimators._copies import shallow_copy
from svmfast._estimators._kernel_svm import Inputs
from svmfast._jobs._alone import evaluate, wanted_warnings
from svmfast._jobs._inputs import FoldInputs
from svmfast._jobs._job import Fit, Job, Result
from svmfast._parallel._context import Context


def by_model(
    job: Job, fit: Fit, shared: SharedSamples, inputs: FoldInputs, context: Context
) -> Result | None:
    """None if the fit must be done by itself."""
    start = time.perf_counter()
    try:
        result = _fitted(job, fit, shared, inputs, context)
    except (ValueError, TypeError):
        return None
    result.fit_time = time.perf_counter() - start
    evaluate(job, fit, job.X, result.estimator, result)
    if not job.keeps(fit):
        result.estimator = None
    return result


def _fitted(
    job: Job, fit: Fit, shared: SharedSamples, inputs: FoldInputs, context: Context
) -> Result:
    train = inputs.rows(fit.train)
    places = np.full(shared.n_rows, -1)
    places[train] = np.arange(len(train))
    # The rows' order settles that of the support vectors, and Platt's folds.
    if fit.columns is not None or (np.diff(train) <= 0).any():
        raise ValueError("The fit has its own columns, or its own order of rows.")
    estimator = shallow_copy(inputs.steps.estimator)
    vars(estimator).update(copy.deepcopy(vars(estimator)))  # no two share a dict or a generator
    parameters = estimator._parameters()
    targets = estimator._targets(inputs.y(fit, train), inputs.weights(fit, train), parameters)
    data = shared.training_set(train, targets, parameters, context)
    ((model, report),) = fit_each_C(data, parameters, [parameters.C])
    assert model.support is not None

    samples = data.K if shared.table is None else shared.table
    own = Inputs(shared.table, samples, data.targets, parameters, context, False)
    estimator.n_features_in_ = len(train) if shared.table is None else shared.table.shape[1]
    estimator.shape_fit_ = len(train), estimator.n_features_in_
    estimator._keep(own, model._replace(support=places[model.support]), report)
    found = estimator._warnings(report)
    if job.keeps(fit):
        found += estimator._uselessness(own, model, report)
    return Result(estimator, warnings=wanted_warnings(job, found))
