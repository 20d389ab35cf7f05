"""cross_validate and cross_val_score."""

import dataclasses
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.model_selection import cross_val_score as sklearn_cross_val_score
from sklearn.model_selection import cross_validate as sklearn_cross_validate
from sklearn.utils import indexable

from svmfast._jobs._job import Job, Result, is_ours
from svmfast._jobs._run import results_of
from svmfast._jobs._sklearn_private import insert_error_scores, report_failures
from svmfast._model_selection._arguments import checked_like, count_folds, folds, route
from svmfast._model_selection._docs import documented
from svmfast._types import Floats


@checked_like(sklearn_cross_validate)
@documented
def cross_validate(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    return_train_score: bool = False,
    return_estimator: bool = False,
    return_indices: bool = False,
    error_score: float | str = np.nan,
) -> dict[str, Any]:
    """Score a model on each fold by one metric or several, as scikit-learn's function does.

    Parameters
    ----------
    {estimator}
    {groups}
    scoring : str, callable, list, tuple or dict, default=None
        One scorer or several. None means the estimator's `score`.
    {cv}
    {n_jobs}
    {verbose}
    {params}
    {pre_dispatch}
    return_train_score : bool, default=False
        Whether to score the training rows too.
    return_estimator : bool, default=False
        Whether to return each fold's fitted estimator.
    return_indices : bool, default=False
        Whether to return each fold's training and test rows.
    {error_score}

    Returns
    -------
    results : dict
        `test_score`, or `test_<name>` for each scorer, with `fit_time`, `score_time` and what else
        was asked for. Each has an entry for every fold. Folds that were solved together divide
        their time equally.
    """
    if not is_ours(estimator):
        return dict(sklearn_cross_validate(**locals()))
    X, y = indexable(X, y)
    cv = check_cv(cv, y, classifier=is_classifier(estimator))
    scorer = check_scoring(estimator, scoring=scoring, raise_exc=error_score == "raise")
    routed = route("cross_validate", estimator, cv, scorer, groups, params)
    job = Job(
        estimator,
        X,
        keeps_estimators=return_estimator,
        scorer=scorer,
        scores_training=return_train_score,
        error_score=error_score,
    )
    fits: Any = folds(cv, X, y, routed)
    if return_indices:
        fits = list(fits)
    n_fits = count_folds(cv, X, y, routed)
    results = results_of(job, fits, n_fits=n_fits, n_jobs=n_jobs, verbose=verbose)

    records = _as_records(results)
    report_failures(records, error_score)
    insert_error_scores(records, error_score)
    table: dict[str, Any] = {
        "fit_time": np.array([result.fit_time for result in results]),
        "score_time": np.array([result.score_time for result in results]),
    }
    if return_estimator:
        table["estimator"] = [result.estimator for result in results]
    if return_indices:
        trains = tuple(fit.train for fit in fits)
        table["indices"] = {"train": trains, "test": tuple(fit.test for fit in fits)}
    parts = ["test", "train"] if return_train_score else ["test"]
    for name in _named(records[0]["test_scores"]):
        for part in parts:
            scores = [_named(record[f"{part}_scores"])[name] for record in records]
            table[f"{part}_{name}"] = np.array(scores)
    return table


def _as_records(results: list[Result]) -> list[dict[str, Any]]:
    names = [field.name for field in dataclasses.fields(Result)]
    return [{name: getattr(result, name) for name in names} for result in results]


def _named(scores: Any) -> dict[str, Any]:
    return scores if isinstance(scores, dict) else {"score": scores}


@checked_like(sklearn_cross_val_score)
@documented
def cross_val_score(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    error_score: float | str = np.nan,
) -> Floats:
    """Score a model on each fold, as scikit-learn's function does.

    Parameters
    ----------
    {estimator}
    {groups}
    {scoring}
    {cv}
    {n_jobs}
    {verbose}
    {params}
    {pre_dispatch}
    {error_score}

    Returns
    -------
    scores : ndarray of shape (n_splits,)
        The score on each fold's test rows.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from svmfast import SVC, cross_val_score
    >>> cross_val_score(SVC(), *load_iris(return_X_y=True)).round(2)
    array([0.97, 0.97, 0.97, 0.93, 1.  ])
    """
    arguments = dict(locals())
    if not is_ours(estimator):
        return np.asarray(sklearn_cross_val_score(**arguments))
    if callable(scoring):  # as one of several, it may not return a dict
        arguments["scoring"] = {"score": scoring}
    scores: Floats = cross_validate.__wrapped__(**arguments)["test_score"]  # type: ignore[attr-defined]
    return scores
