"""score_subsets."""

import collections
import itertools
from collections.abc import Iterable, Iterator, Sized
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.model_selection import cross_val_score as sklearn_cross_val_score
from sklearn.utils import (
    _safe_indexing,  # public, despite its name
    get_tags,
    indexable,
)

from svmfast._jobs._job import Fit, Job, Result, is_ours
from svmfast._jobs._run import run
from svmfast._jobs._sklearn_private import constraints_of_function, report_failures
from svmfast._model_selection._arguments import Routed, folds, public_function
from svmfast._model_selection._docs import documented
from svmfast._types import Floats, Indices

_CONSTRAINTS = constraints_of_function(sklearn_cross_val_score)
_SHARED_NAMES = "estimator", "X", "y", "cv", "groups", "scoring", "n_jobs"


@public_function({name: _CONSTRAINTS[name] for name in _SHARED_NAMES})
@documented
def score_subsets(
    estimator: Any,
    X: Any,
    y: Any,
    subsets: Any,
    *,
    cv: Any = None,
    groups: Any = None,
    scoring: Any = None,
    n_jobs: int | None = None,
) -> Floats:
    """Cross-validate a model on each of many subsets of the columns, as a searchlight does.

    Parameters
    ----------
    {estimator}
    subsets : iterable or sparse matrix
        Each subset is an array of column numbers, a boolean mask, a slice, or a list of a data
        frame's column names. A sparse matrix has a row for each subset, whose nonzero entries mark
        its columns.
    {cv}
    groups : array-like of shape (n_samples,), default=None
        Passed to the splitter.
    {scoring}
    {n_jobs}

    Returns
    -------
    scores : ndarray of shape (n_subsets, n_splits)
        Each row is what `cross_val_score` gives on those columns. All subsets have the same folds.
        A fit that fails scores NaN, and warns.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from svmfast import SVC, score_subsets
    >>> X, y = load_iris(return_X_y=True)
    >>> score_subsets(SVC(), X, y, [[0, 1], [2, 3]]).mean(axis=1).round(2)
    array([0.82, 0.96])
    """
    if get_tags(estimator).input_tags.pairwise:
        raise ValueError("score_subsets takes columns of features; a precomputed kernel has none.")
    X, y = indexable(X if hasattr(X, "shape") else np.asarray(X), y)
    if len(X.shape) != 2:
        raise ValueError(f"X must have two dimensions; its shape is {X.shape}.")
    cv = check_cv(cv, y, classifier=is_classifier(estimator))
    splits = list(folds(cv, X, y, Routed({"groups": groups}, {}, {})))
    n_fits = None
    if sp.issparse(subsets) or isinstance(subsets, Sized):  # refuse a bad one before any work
        n_fits = len(splits) * sum(1 for _ in _columns_of_each(subsets, X))
    all_columns = _columns_of_each(subsets, X)
    if not is_ours(estimator):
        pairs = [(fit.train, fit.test) for fit in splits]
        options = {"cv": pairs, "scoring": scoring, "n_jobs": n_jobs}
        tables = (_safe_indexing(X, columns, axis=1) for columns in all_columns)
        rows = [sklearn_cross_val_score(estimator, table, y, **options) for table in tables]
        return np.reshape(rows, (-1, len(splits)))

    scores: list[float] = []
    errors: collections.Counter[str | None] = collections.Counter()  # None counts the others

    def fits() -> Iterator[Fit]:
        for columns in all_columns:
            for split in splits:
                scores.append(np.nan)
                yield Fit(split.y, split.train, split.test, columns=columns)

    def collect(number: int, result: Result) -> None:
        scores[number] = result.test_scores
        errors[result.fit_error] += 1

    job = Job(estimator, X, scorer=check_scoring(estimator, scoring), error_score=np.nan)
    run(job, fits(), collect, n_fits=n_fits, n_jobs=n_jobs)
    records = ([{"fit_error": error}] * count for error, count in errors.items())
    report_failures(list(itertools.chain.from_iterable(records)), np.nan)
    return np.array(scores, np.float64).reshape(-1, len(splits))


def _columns_of_each(subsets: Any, X: Any) -> Iterator[Indices]:
    n_columns = X.shape[1]
    if sp.issparse(subsets):
        subsets = _rows_of(subsets, n_columns)
    if not isinstance(subsets, Iterable) or isinstance(subsets, str):
        raise TypeError(f"subsets must be a list of subsets of columns; got {subsets!r}.")
    numbers = np.arange(n_columns)
    named = collections.defaultdict(list)
    for number, name in enumerate(getattr(X, "columns", ())):
        named[name].append(number)
    for place, subset in enumerate(subsets):
        try:
            yield _column_numbers(subset, numbers, named)
        except (IndexError, ValueError) as error:
            raise ValueError(f"subsets[{place}] is not a subset of X's columns: {error}") from None


def _rows_of(marks: Any, n_columns: int) -> Iterator[Indices]:
    if marks.ndim != 2 or marks.shape[1] != n_columns:
        raise ValueError(f"subsets has the shape {marks.shape}, but X has {n_columns} columns.")
    marks = sp.csr_array(marks != 0)
    marks.sort_indices()
    return (marks.indices[first:end] for first, end in itertools.pairwise(marks.indptr))


def _column_numbers(subset: Any, numbers: Indices, named: dict[Any, list[int]]) -> Indices:
    if not isinstance(subset, slice):
        subset = np.asarray(sorted(subset) if isinstance(subset, set | frozenset) else subset)
        if subset.ndim != 1:
            raise ValueError("it must be a list of columns, also if there is only one.")
        if not len(subset):
            raise ValueError("it is empty.")
        if subset.dtype.kind in "UO":
            subset = [_number_of(name, named) for name in subset.tolist()]
    columns: Indices = numbers[subset]
    if not len(columns):
        raise ValueError("it is empty.")
    return columns


def _number_of(name: Any, named: dict[Any, list[int]]) -> int:
    if name not in named:
        raise ValueError(f"no column is named {name!r}.")
    if len(named[name]) > 1:
        raise ValueError(f"{len(named[name])} columns are named {name!r}.")
    return named[name][0]
