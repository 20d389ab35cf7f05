"""Fitting and scoring every candidate of a search on every fold."""

from typing import Any

import numpy as np

from svmfast._jobs._dispatch import run_tasks
from svmfast._kernel._callable import TrainingMatrix, training_matrix
from svmfast._kernel._user_function import own_rows
from svmfast._parallel._bar import tqdm
from svmfast._parallel._threads import thread_count
from svmfast._search._data import SearchData
from svmfast._search._grid import Candidate
from svmfast._search._results import FoldResult, SearchResults
from svmfast._search._scoring import Scoring
from svmfast._search._splits import Split
from svmfast._search._tasks import PathTasks


def gram_of_callable(search: Any, data: SearchData, scoring: Scoring) -> TrainingMatrix | None:
    """A callable kernel's matrix on all rows, if it fits the cache and no scorer looks at the
    samples. The folds share it if it is `in_parts`, and the refit in any case."""
    if not (callable(search.kernel) and scoring.needs_only_outputs):
        return None
    cache_bytes = float(search.cache_size) * 2**20
    if 8 * len(data.has_weight) ** 2 > cache_bytes:
        return None
    return training_matrix(search.kernel, own_rows(data.X, data.has_weight), cache_bytes)


def cross_validate(
    search: Any,
    data: SearchData,
    gram: TrainingMatrix | None,
    splits: list[Split],
    candidates: list[Candidate],
    scoring: Scoring,
) -> SearchResults:
    estimator = search._unfitted_estimator().set_params(verbose=False)
    if scoring.needs_only_labels:
        estimator.set_params(probability=False)
    if gram is not None and gram.in_parts:
        estimator.set_params(kernel="precomputed")
        data = data._replace(X=gram.matrix)
    raises = search.error_score == "raise"
    tasks = PathTasks(
        estimator,
        data,
        splits,
        candidates,
        scoring,
        raises=raises,
        scores_training=bool(search.return_train_score),
    )
    results: list[FoldResult] = []
    name = type(search).__name__
    with tqdm(total=tasks.n_fits, desc=name, unit="fit", disable=not search.verbose) as bar:

        def collect(path: list[FoldResult]) -> None:
            results.extend(path)
            bar.update(len(path))

        run_tasks(tasks, range(len(tasks)), collect, search.n_jobs, thread_count(search.n_threads))
    return SearchResults(results, candidates, np.nan if raises else float(search.error_score))
