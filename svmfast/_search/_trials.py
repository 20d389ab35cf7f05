"""The tasks of a search, each a walk along C on one fold, and the table of their results."""

import collections
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.utils import _safe_indexing  # public, despite its name

from svmfast._common._threads import let_signals_in
from svmfast._common._types import Floats, Indices
from svmfast._estimators._base import fits_along_C
from svmfast._search._scoring import Scoring

Candidate = dict[str, Any]

# Distinct errors that a report spells out.
_ERRORS_SHOWN = 5


@dataclass
class Trial:
    """One candidate on one fold."""

    candidate: int
    fold: int
    scores: dict[str, float] = field(default_factory=dict)
    fit_time: float = 0.0
    score_time: float = 0.0
    converged: bool = True
    error: str | None = None


class Walks:
    """The data and the plan. Calling it runs one task, in any thread or process."""

    def __init__(
        self,
        model: Any,
        data: tuple[Any, Any, Floats | None],
        splits: Sequence[tuple[Indices, Indices]],
        candidates: list[Candidate],
        scoring: Scoring,
    ) -> None:
        self._model, self._data, self._splits = model, data, splits
        self._candidates, self._scoring = candidates, scoring
        paths = collections.defaultdict(list)
        for index, candidate in enumerate(candidates):
            paths[candidate["gamma"], candidate.get("epsilon")].append(index)
        # Grids usually ascend and a large gamma is slow, so this leaves short tasks for the end.
        self._tasks = [
            (fold, sorted(path, key=lambda index: candidates[index]["C"]))
            for path in reversed(paths.values())
            for fold in range(len(splits))
        ]

    def __len__(self) -> int:
        return len(self._tasks)

    def __call__(self, task: int, n_threads: int) -> list[Trial]:
        fold, indices = self._tasks[task]
        train, test = self._splits[fold]
        training, held_out = self._take(train, train), self._take(test, train)
        params = self._candidates[indices[0]] | {"n_threads": n_threads}
        model, path = clone(self._model).set_params(**params), None
        trials = [Trial(index, fold) for index in indices]
        for trial in trials:
            let_signals_in()
            stage, start = "fit", time.perf_counter()
            try:
                path = path or fits_along_C(model, *training)
                fitted = path(self._candidates[trial.candidate]["C"])
                trial.fit_time = time.perf_counter() - start
                trial.converged = not fitted.fit_status_
                stage = "scoring"
                trial.scores = self._scoring(fitted, *held_out)
                trial.score_time = time.perf_counter() - start - trial.fit_time
            except MemoryError:  # no verdict on the candidate: skipping it could change the winner
                raise
            except Exception as error:
                trial.fit_time = trial.fit_time or time.perf_counter() - start
                trial.error = f"{type(error).__name__} in {stage}: {error}"
        return trials

    def _take(self, rows: Indices, train: Indices) -> tuple[Any, Any, Floats | None]:
        X, y, weights = self._data
        pairwise = self._model.kernel == "precomputed"
        X = X[np.ix_(rows, train)] if pairwise else _safe_indexing(X, rows)
        return X, _safe_indexing(y, rows), None if weights is None else weights[rows]


def tabulate(trials: list[Trial], candidates: list[Candidate]) -> dict[str, Any]:
    """GridSearchCV's `cv_results_`, from trials in order of candidate, then fold."""
    results: dict[str, Any] = {}

    def summarise(name: str, table: Floats) -> None:
        with np.errstate(invalid="ignore"):  # a score may be infinite
            results[f"mean_{name}"], results[f"std_{name}"] = table.mean(1), table.std(1)

    for name in "fit_time", "score_time":
        summarise(name, np.reshape([getattr(t, name) for t in trials], (len(candidates), -1)))
    for name in candidates[0]:
        values = [candidate[name] for candidate in candidates]
        dtype = object if any(isinstance(value, str) for value in values) else None
        results[f"param_{name}"] = np.ma.MaskedArray(values, mask=False, dtype=dtype)
    results["params"] = candidates
    for name in dict.fromkeys(name for trial in trials for name in trial.scores):
        table = np.reshape([t.scores.get(name, np.nan) for t in trials], (len(candidates), -1))
        for fold, column in enumerate(table.T):
            results[f"split{fold}_test_{name}"] = column
        summarise(f"test_{name}", table)
        means = results[f"mean_test_{name}"]
        ranks = rankdata(-means, "min", nan_policy="omit")
        last = int(np.count_nonzero(~np.isnan(means))) + 1
        results[f"rank_test_{name}"] = np.nan_to_num(ranks, nan=last).astype(np.int32)
    return results


def remarks_on(trials: list[Trial], candidates: list[Candidate]) -> list[Warning]:
    """Warnings about the trials that went wrong. Raises if they spoil every candidate."""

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
        if len({trial.candidate for trial in trials if trial.error}) == len(candidates):
            raise ValueError("\n".join(["Every candidate failed on some fold.", *lines]))
        remarks.append(FitFailedWarning("\n".join(["Some fits failed and score NaN.", *lines])))
    if some := [trial for trial in trials if np.isnan(list(trial.scores.values())).any()]:
        remarks.append(UserWarning(f"The scorer gave NaN for {describe(some)}."))
    if some := [trial for trial in trials if not trial.converged]:
        remarks.append(
            ConvergenceWarning(
                f"{describe(some)} stopped short of tol, and were scored as they stood. Consider "
                "scaling the data, a larger max_iter, or smaller Cs and gammas."
            )
        )
    return remarks
