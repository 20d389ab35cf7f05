"""cross_val_predict."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv
from sklearn.model_selection import cross_val_predict as sklearn_cross_val_predict
from sklearn.utils import indexable

from svmfast._data._check import count_rows
from svmfast._jobs._held_out import held_out_outputs
from svmfast._jobs._job import Fit, Job, is_ours
from svmfast._jobs._run import results_of
from svmfast._model_selection._arguments import checked_like, folds, route
from svmfast._model_selection._docs import documented
from svmfast._types import Indices

_MAX_LISTED = 2**20  # training rows of all folds


@checked_like(sklearn_cross_val_predict)
@documented
def cross_val_predict(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    method: str = "predict",
) -> Any:
    """Predict each row by a model that was fitted without it, as scikit-learn's function does.

    Parameters
    ----------
    {estimator}
    {groups}
    {cv}
    {n_jobs}
    {verbose}
    {params}
    {pre_dispatch}
    method : str, default="predict"
        "predict", "decision_function", "predict_proba" or "predict_log_proba".

    Returns
    -------
    predictions : ndarray of shape (n_samples,) or (n_samples, n_outputs)
        In the order of the rows. Every row must be in exactly one test fold.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import LeaveOneOut
    >>> from svmfast import SVC, cross_val_predict
    >>> X, y = load_iris(return_X_y=True)
    >>> int((cross_val_predict(SVC(), X, y, cv=LeaveOneOut()) == y).sum())
    145
    """
    if not is_ours(estimator):
        return sklearn_cross_val_predict(**locals())
    X, y = indexable(X, y)
    routed = route("cross_val_predict", estimator, cv, None, groups, params)
    cv = check_cv(cv, y, classifier=is_classifier(estimator))
    n_rows = count_rows(X)
    fits = [
        fit if number * n_rows < _MAX_LISTED else _shortened(fit, n_rows)
        for number, fit in enumerate(folds(cv, X, y, routed))
    ]
    tested = np.concatenate([np.asarray(fit.test) for fit in fits])
    if len(tested) != n_rows or not _mask_of(tested, n_rows).all():
        raise ValueError("cross_val_predict only works for partitions")

    job = Job(estimator, X, method=method)
    stream = _restored(fits, n_rows)
    results = results_of(job, stream, n_fits=len(fits), n_jobs=n_jobs, verbose=verbose)
    # scikit-learn fits the other methods on class numbers, which `class_weight` does not name.
    is_by_class = method != "predict" and is_classifier(estimator)
    classes = np.unique(np.asarray(y)) if is_by_class else None
    return held_out_outputs(results, tested, method, classes)


def _mask_of(rows: Any, n_rows: int) -> Any:
    mask = np.zeros(n_rows, bool)
    mask[rows] = True
    return mask


def _other_rows(rows: Any, n_rows: int) -> Indices:
    return np.flatnonzero(~_mask_of(rows, n_rows))


def _shortened(fit: Fit, n_rows: int) -> Fit:
    """Without its training rows if they are all the others, so that a list of folds is small."""
    if np.array_equal(np.asarray(fit.train), _other_rows(fit.test, n_rows)):
        return fit._replace(train=None)
    return fit


def _restored(fits: list[Fit], n_rows: int) -> Iterator[Fit]:
    for fit in fits:
        yield fit._replace(train=_other_rows(fit.test, n_rows)) if fit.train is None else fit
