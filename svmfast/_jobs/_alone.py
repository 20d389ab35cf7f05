"""One fit by itself, as scikit-learn's loop does it: clone, fit on the training rows, and score."""

import time
import traceback
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import _safe_indexing  # public, despite its name

from svmfast._data._check import count_rows
from svmfast._estimators._sklearn_private import metadata_of_rows
from svmfast._estimators._warnings import collected_warnings
from svmfast._jobs._job import Fit, Job, Result
from svmfast._jobs._sklearn_private import checked_score, named_scorers, split_rows
from svmfast._types import Indices


def fit_alone(job: Job, fit: Fit) -> Result:
    estimator = clone(job.estimator)
    X = columns_of(job, fit)
    X_train = X
    y_train = fit.y
    params = fit.params
    if fit.train is not None:
        X_train, y_train = split_rows(estimator, X, fit.y, fit.train)
        params = metadata_of_rows(X, params, fit.train)

    result = Result()
    start = time.perf_counter()
    try:
        with collected_warnings() as found:
            estimator.fit(X_train, y_train, **params)
        result.warnings = wanted_warnings(job, found)
    except Exception as error:
        if job.error_score == "raise" or isinstance(error, MemoryError):
            raise
        result.fit_error = traceback.format_exc()
    result.fit_time = time.perf_counter() - start
    if result.fit_error is None:
        evaluate(job, fit, X, estimator, result)
    else:
        result.test_scores = _error_scores(job)
        result.train_scores = _error_scores(job)
    if job.keeps(fit):
        result.estimator = estimator
    return result


def wanted_warnings(job: Job, found: list[Warning]) -> list[Warning]:
    """All but those of convergence say that a model is poor. A score does that for itself."""
    if job.keeps_estimators or job.scorer is None:
        return found
    return [warning for warning in found if isinstance(warning, ConvergenceWarning)]


def columns_of(job: Job, fit: Fit) -> Any:
    return job.X if fit.columns is None else _safe_indexing(job.X, fit.columns, axis=1)


def evaluate(job: Job, fit: Fit, X: Any, estimator: Any, result: Result) -> None:
    """Give the result what the job wants of a fitted estimator. X has the fit's columns."""
    start = time.perf_counter()
    result.classes = getattr(estimator, "classes_", None)
    if job.method is not None and fit.test is not None:
        X_test, _ = split_rows(estimator, X, None, fit.test, _training_rows(X, fit))
        result.output = getattr(estimator, job.method)(X_test)
    if job.scorer is not None:
        result.test_scores = _score(job, fit, X, estimator, fit.test)
    result.score_time = time.perf_counter() - start
    if job.scores_training:
        result.train_scores = _score(job, fit, X, estimator, _training_rows(X, fit))


def _training_rows(X: Any, fit: Fit) -> Indices:
    if fit.train is not None:
        return fit.train
    return np.arange(count_rows(X))


def _score(job: Job, fit: Fit, X: Any, estimator: Any, rows: Any) -> Any:
    X_part, y_part = split_rows(estimator, X, fit.y, rows, _training_rows(X, fit))
    params = metadata_of_rows(X, fit.score_params, rows)
    return checked_score(estimator, X_part, y_part, job.scorer, params, job.error_score)


def _error_scores(job: Job) -> Any:
    names = named_scorers(job.scorer)
    return job.error_score if names is None else dict.fromkeys(names, job.error_score)
