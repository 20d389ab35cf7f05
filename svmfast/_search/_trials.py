"""The tasks of a search, each a walk along C on one fold, and the table of their results."""

import collections
import contextlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.utils import _safe_indexing  # public, despite its name

from svmfast._estimators._sklearn_private import metadata_of_rows
from svmfast._parallel._threads import let_signals_in
from svmfast._search._grid import uses_gamma
from svmfast._search._routing import Metadata
from svmfast._search._scoring import Scoring
from svmfast._types import Floats, Indices

Candidate = dict[str, Any]

# Distinct errors that a report spells out.
_ERRORS_SHOWN = 5


@dataclass
class Trial:
    """One candidate on one fold. A score that failed is absent."""

    candidate: int
    fold: int
    scores: dict[str, float] = field(default_factory=dict)
    train_scores: dict[str, float] = field(default_factory=dict)
    fitted: bool = False
    fit_time: float = 0.0
    effort: float = 1.0  # its steps and rows, by which the fits of a walk divide their time
    score_time: float = 0.0
    converged: bool = True
    error: str | None = None


class Data(NamedTuple):
    X: Any
    y: Any
    weights: Floats | None  # of the fits
    metadata: dict[str, Metadata]  # by the name of the scorer
    has_weight: Any  # a mask of the rows that count
    is_precomputed: bool = False  # X is the matrix of a callable kernel, in place of the samples


class Walks:
    """The data and the plan. Calling it runs one task, in any thread or process."""

    def __init__(
        self,
        model: Any,
        data: Data,
        splits: Sequence[tuple[Indices, Indices]],
        candidates: list[Candidate],
        scoring: Scoring,
        *,
        raises: bool,
        scores_training: bool,
    ) -> None:
        self._raises = raises
        self._scores_training = scores_training
        self._model = model
        self._data = data
        self._splits = splits
        self._candidates = candidates
        self._scoring = scoring
        paths = collections.defaultdict(list)
        for index, candidate in enumerate(candidates):
            paths[self._path_of(candidate)].append(index)
        # Grids usually ascend and a large gamma is slow, so this leaves short tasks for the end.
        self._tasks = [
            (fold, sorted(path, key=lambda index: candidates[index]["C"]))
            for path in reversed(paths.values())
            for fold in range(len(splits))
        ]

    def _path_of(self, candidate: Candidate) -> tuple[Any, ...]:
        """What all fits of a walk share. A gamma that neither kernel nor scorer can see is none."""
        kernel = candidate.get("kernel", self._model.kernel)
        matters = uses_gamma(kernel) or not self._scoring.needs_only_outputs
        gamma = candidate["gamma"] if matters else None
        return id(kernel), id(candidate.get("class_weight")), gamma, candidate.get("epsilon")

    def __len__(self) -> int:
        return len(self._tasks)

    def __call__(self, task: int, n_threads: int) -> list[Trial]:
        fold, indices = self._tasks[task]
        train, test = self._splits[fold]
        training = self._take(train, train)
        held_out = self._take(test, train)
        scored_training = training
        if self._scores_training and not training.has_weight.all():
            scored_training = self._take(train[training.has_weight], train)
        params = self._candidates[indices[0]] | {"n_threads": n_threads}
        model = clone(self._model).set_params(**params)
        path = None
        by_C: dict[float, Trial] = {}
        for index in indices:
            by_C.setdefault(self._candidates[index]["C"], Trial(index, fold))
        for C, trial in by_C.items():
            let_signals_in()
            start = time.perf_counter()
            with self._noting_errors(trial, "fit"):
                path = path or model._fitter_along(*training[:3], list(by_C))
                fitted = path(C)
                trial.fitted = True
                trial.converged = not fitted.fit_status_
                trial.effort += np.sum(fitted.n_iter_) + len(train)
            trial.fit_time = time.perf_counter() - start
            if trial.fitted:
                trial.scores = self._scores(trial, fitted, held_out)
                trial.score_time = time.perf_counter() - start - trial.fit_time
                if self._scores_training:
                    trial.train_scores = self._scores(trial, fitted, scored_training)
        trials = [replace(by_C[self._candidates[i]["C"]], candidate=i) for i in indices]
        rate = sum(trial.fit_time for trial in by_C.values()) / sum(t.effort for t in trials)
        return [replace(trial, fit_time=rate * trial.effort) for trial in trials]

    def _scores(self, trial: Trial, model: Any, data: Data) -> dict[str, float]:
        scores = {}
        for name, metadata in data.metadata.items():
            with self._noting_errors(trial, "scoring"):
                scores.update(self._scoring.scores(name, model, data.X, data.y, metadata))
        return scores

    @contextlib.contextmanager
    def _noting_errors(self, trial: Trial, stage: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self._raises or isinstance(error, MemoryError):  # skipping could change the winner
                raise
            trial.error = trial.error or f"{type(error).__name__} in {stage}: {error}"

    def _take(self, rows: Indices, train: Indices) -> Data:
        X, y, weights, metadata, has_weight, _ = self._data
        pairwise = self._model.kernel == "precomputed"
        return Data(
            X[np.ix_(rows, train)] if pairwise else _safe_indexing(X, rows),
            _safe_indexing(y, rows),
            None if weights is None else weights[rows],
            {name: metadata_of_rows(y, each, rows) for name, each in metadata.items()},
            has_weight[rows],
        )


def tabulate(
    trials: list[Trial], candidates: list[Candidate], names: list[str], fill: float, train: bool
) -> dict[str, Any]:
    """GridSearchCV's `cv_results_`, from trials in order of candidate, then fold.

    Scores that failed are `fill`, and `train` adds those of the training rows.
    """
    results: dict[str, Any] = {}

    def summarise(name: str, table: Floats) -> None:
        with np.errstate(invalid="ignore"):  # a score may be infinite
            results[f"mean_{name}"] = table.mean(1)
            results[f"std_{name}"] = table.std(1)

    def enter(part: str, name: str, scores: list[dict[str, float]]) -> None:
        table = np.reshape([each.get(name, fill) for each in scores], (len(candidates), -1))
        for fold, column in enumerate(table.T):
            results[f"split{fold}_{part}_{name}"] = column
        summarise(f"{part}_{name}", table)

    for name in "fit_time", "score_time":
        summarise(name, np.reshape([getattr(t, name) for t in trials], (len(candidates), -1)))
    for name in candidates[0]:
        values = [candidate[name] for candidate in candidates]
        dtype = None if all(isinstance(value, Real) for value in values) else object
        results[f"param_{name}"] = np.ma.MaskedArray(values, mask=False, dtype=dtype)
    results["params"] = candidates
    for name in names:
        enter("test", name, [trial.scores for trial in trials])
        means = results[f"mean_test_{name}"]
        ranks = rankdata(-means, "min", nan_policy="omit")
        last = int(np.count_nonzero(~np.isnan(means))) + 1
        results[f"rank_test_{name}"] = np.nan_to_num(ranks, nan=last).astype(np.int32)
        if train:
            enter("train", name, [trial.train_scores for trial in trials])
    return results


def remarks_on(
    trials: list[Trial], candidates: list[Candidate], metric: str | None, fill: float, model: Any
) -> list[Warning]:
    """Warnings about the trials that went wrong. Raises if they leave nothing to choose from."""

    def describe(some: list[Trial]) -> str:
        first = f"{candidates[some[0].candidate]} on fold {some[0].fold}"
        return f"{len(some)} of {len(trials)} fits (first {first})"

    remarks: list[Warning] = []
    failed = collections.defaultdict(list)
    for trial in trials:
        if trial.error:
            failed[trial.error].append(trial)
    if failed:
        lines = [f"{describe(some)} failed with {error}" for error, some in failed.items()]
        if len(lines) > _ERRORS_SHOWN:
            lines[_ERRORS_SHOWN:] = [f"There were {len(lines) - _ERRORS_SHOWN} other errors."]
        lost = {t.candidate for t in trials if not (metric in t.scores if metric else t.scores)}
        if (np.isnan(fill) and len(lost) == len(candidates)) or not any(t.fitted for t in trials):
            raise ValueError("\n".join(["Every candidate failed on some fold.", *lines]))
        head = f"Some fits failed and score {'NaN' if np.isnan(fill) else fill}."
        remarks.append(FitFailedWarning("\n".join([head, *lines])))
    if some := [trial for trial in trials if np.isnan(list(trial.scores.values())).any()]:
        remarks.append(UserWarning(f"The scorer gave NaN for {describe(some)}."))
    if some := [trial for trial in trials if not trial.converged]:
        kernel = candidates[some[0].candidate].get("kernel", model.kernel)
        remedy = "smaller Cs and gammas" if uses_gamma(kernel) else "smaller Cs"
        limit = "a larger max_iter" if model.max_iter >= 0 else "a larger tol"
        remarks.append(
            ConvergenceWarning(
                f"{describe(some)} stopped short of tol, and were scored as they stood. Consider "
                f"scaling the data, {limit}, or {remedy}."
            )
        )
    return remarks
