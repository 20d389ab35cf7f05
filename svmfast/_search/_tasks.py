"""The tasks of a search. Each fits and scores one path of C on one fold."""

import collections
import contextlib
import functools
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from svmfast._kernel._operator import every_row
from svmfast._parallel._lazy import cached_property
from svmfast._parallel._poll import let_signals_in
from svmfast._parallel._share import own_share
from svmfast._parallel._threads import thread_count
from svmfast._search._data import SearchData
from svmfast._search._grid import Candidate, uses_gamma
from svmfast._search._results import FoldResult
from svmfast._search._scoring import Scoring
from svmfast._search._splits import Split
from svmfast._search._wide_data import WideData


class _Fold(NamedTuple):
    train: SearchData
    test: SearchData
    scored_train: SearchData | None  # the training rows with weight, if their scores are wanted


class PathTasks:
    """All that the tasks need. Calling it runs one of them, in any thread or process."""

    def __init__(
        self,
        estimator: Any,
        data: SearchData,
        splits: Sequence[Split],
        candidates: list[Candidate],
        scoring: Scoring,
        *,
        raises: bool,
        scores_training: bool,
    ) -> None:
        self._estimator = estimator
        self._data = data
        self._splits = splits
        self._candidates = candidates
        self._scoring = scoring
        self._raises = raises
        self._scores_training = scores_training
        paths = collections.defaultdict(list)
        for index, candidate in enumerate(candidates):
            paths[self._path_of(candidate)].append(index)
        # Grids usually ascend and a large gamma is slow, so this leaves short tasks for the end.
        self._tasks = [
            (fold, sorted(path, key=lambda index: candidates[index]["C"]))
            for path in reversed(paths.values())
            for fold in range(len(splits))
        ]
        self._n_threads = thread_count(estimator.n_threads)
        self.n_fits = len(candidates) * len(splits)

    def __getstate__(self) -> dict[str, Any]:
        """Each process stores its own dot products, with its task's one thread."""
        state = {name: value for name, value in vars(self).items() if name != "_wide_data"}
        return state | {"_n_threads": 1}

    @cached_property
    def _wide_data(self) -> WideData | None:
        kernels = [each.get("kernel", self._estimator.kernel) for each in self._candidates]
        names = {kernel for kernel in kernels if isinstance(kernel, str)} - {"precomputed"}
        if not (names and self._scoring.needs_only_outputs):
            return None
        return WideData(self._estimator, self._data.X, names, len(self._tasks), self._n_threads)

    def _path_of(self, candidate: Candidate) -> tuple[Any, ...]:
        """What all fits of a path share. A gamma that neither kernel nor scorer can see is none."""
        kernel = candidate.get("kernel", self._estimator.kernel)
        gamma = None
        if uses_gamma(kernel) or not self._scoring.needs_only_outputs:
            gamma = candidate["gamma"]
        return id(kernel), id(candidate.get("class_weight")), gamma, candidate.get("epsilon")

    def __len__(self) -> int:
        return len(self._tasks)

    def __call__(self, task: int) -> list[FoldResult]:
        """A result for each candidate on the path. Those with the same C share one fit."""
        fold, path = self._tasks[task]
        by_C: dict[float, FoldResult] = {}
        for index in path:
            by_C.setdefault(self._candidates[index]["C"], FoldResult(index, fold))
        parameters = self._candidates[path[0]] | {"n_threads": own_share().n_threads}
        estimator = clone(self._estimator).set_params(**parameters)
        rows, _ = self._splits[fold]
        wide = self._wide_data
        if wide is not None and wide.serves(estimator, rows):
            data = self._fold(fold, self._data._replace(X=every_row(len(self._data.has_weight))))
            make_fitter = functools.partial(wide.fitter_along, estimator, rows, data.train)
        else:
            data = self._fold(fold, self._data)
            train = data.train
            make_fitter = functools.partial(
                estimator._fitter_along, train.X, train.y, train.weights
            )
        self._fit_and_score(make_fitter, data, by_C)

        # Several values of C are solved at once, so they divide the path's time by their work.
        results = [replace(by_C[self._candidates[index]["C"]], candidate=index) for index in path]
        seconds = sum(result.fit_time for result in by_C.values())
        work = sum(result.work for result in results)
        for result in results:
            result.fit_time = seconds / work * result.work
        return results

    def _fold(self, fold: int, data: SearchData) -> _Fold:
        train_rows, test_rows = self._splits[fold]
        columns = train_rows if self._estimator.kernel == "precomputed" else None
        train = data.of_rows(train_rows, columns)
        if not self._scores_training:
            scored_train = None
        elif train.has_weight.all():
            scored_train = train
        else:
            scored_train = data.of_rows(train_rows[train.has_weight], columns)
        return _Fold(train, data.of_rows(test_rows, columns), scored_train)

    def _fit_and_score(
        self, make_fitter: Callable[[list[float]], Any], fold: _Fold, by_C: dict[float, FoldResult]
    ) -> None:
        """Fill in the result of each of the ascending values of C."""
        train = fold.train
        fit_at = None
        for C, result in by_C.items():
            let_signals_in()
            start = time.perf_counter()
            with self._noting_errors(result, "fit"):
                if fit_at is None:
                    fit_at = make_fitter(list(by_C))
                fitted = fit_at(C)
                result.fitted = True
                result.converged = not fitted.fit_status_
                result.work += np.sum(fitted.n_iter_) + len(train.has_weight)
            result.fit_time = time.perf_counter() - start
            if not result.fitted:
                continue
            result.test_scores = self._scores(result, fitted, fold.test)
            result.score_time = time.perf_counter() - start - result.fit_time
            if fold.scored_train is not None:
                result.train_scores = self._scores(result, fitted, fold.scored_train)

    def _scores(self, result: FoldResult, fitted: Any, data: SearchData) -> dict[str, float]:
        scores = {}
        for name, metadata in data.metadata.items():
            with self._noting_errors(result, "scoring"):
                scores.update(self._scoring.scores(name, fitted, data.X, data.y, metadata))
        return scores

    @contextlib.contextmanager
    def _noting_errors(self, result: FoldResult, stage: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self._raises or isinstance(error, MemoryError):  # skipping could change the winner
                raise
            if result.error is None:
                result.error = f"{type(error).__name__} in {stage}: {error}"
