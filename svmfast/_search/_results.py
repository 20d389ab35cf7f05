"""What the fits of a search found: `cv_results_`, the best candidate, and what went wrong."""

import collections
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning

from svmfast._search._grid import Candidate, uses_gamma
from svmfast._types import Floats

# Distinct errors that a warning spells out.
_ERRORS_SHOWN = 5


@dataclass
class FoldResult:
    """One candidate on one fold. A score that failed is absent."""

    candidate: int
    fold: int
    test_scores: dict[str, float] = field(default_factory=dict)
    train_scores: dict[str, float] = field(default_factory=dict)
    fitted: bool = False
    converged: bool = True
    error: str | None = None
    fit_time: float = 0.0
    score_time: float = 0.0
    work: float = 1.0  # the fit's steps and rows


class SearchResults:
    """Every candidate on every fold. A score that failed counts as `error_score`."""

    def __init__(
        self, results: list[FoldResult], candidates: list[Candidate], error_score: float
    ) -> None:
        self._results = sorted(results, key=lambda result: (result.candidate, result.fold))
        self._candidates = candidates
        self._error_score = error_score

    def score_names(self, scorer_names: list[str]) -> list[str]:
        """A lone scorer may return a dict, whose names then replace its own."""
        found = [name for result in self._results for name in result.test_scores]
        if len(scorer_names) > 1 or not found:
            found = [*scorer_names, *found]
        return list(dict.fromkeys(found))

    def cv_results(self, score_names: list[str], with_train_scores: bool) -> dict[str, Any]:
        """As GridSearchCV gives them."""
        table: dict[str, Any] = {}
        table |= _summary("fit_time", self._by_fold([each.fit_time for each in self._results]))
        table |= _summary("score_time", self._by_fold([each.score_time for each in self._results]))
        for name in self._candidates[0]:
            values = [candidate[name] for candidate in self._candidates]
            dtype = None if all(isinstance(value, Real) for value in values) else object
            table[f"param_{name}"] = np.ma.MaskedArray(values, mask=False, dtype=dtype)
        table["params"] = self._candidates
        for name in score_names:
            table |= self._columns("test", name, [each.test_scores for each in self._results])
            table[f"rank_test_{name}"] = _ranks(table[f"mean_test_{name}"])
            if with_train_scores:
                table |= self._columns("train", name, [each.train_scores for each in self._results])
        return table

    def _by_fold(self, values: list[float]) -> Floats:
        """A row for each candidate, and a column for each fold."""
        return np.reshape(values, (len(self._candidates), -1))

    def _columns(self, part: str, name: str, scores: list[dict[str, float]]) -> dict[str, Floats]:
        values = self._by_fold([each.get(name, self._error_score) for each in scores])
        splits = {f"split{fold}_{part}_{name}": column for fold, column in enumerate(values.T)}
        return splits | _summary(f"{part}_{name}", values)

    def warnings(self, metric: str | None, estimator: Any) -> list[Warning]:
        """Raises if the failures leave no candidate to choose by `metric`."""
        found: list[Warning] = []
        if any(each.error for each in self._results):
            found.append(self._failure_warning(metric))
        with_nan = [each for each in self._results if np.isnan([*each.test_scores.values()]).any()]
        if with_nan:
            found.append(UserWarning(f"The scorer gave NaN for {self._describe(with_nan)}."))
        unconverged = [each for each in self._results if not each.converged]
        if unconverged:
            found.append(self._convergence_warning(unconverged, estimator))
        return found

    def _failure_warning(self, metric: str | None) -> FitFailedWarning:
        by_error = collections.defaultdict(list)
        for result in self._results:
            if result.error:
                by_error[result.error].append(result)
        lines = [f"{self._describe(some)} failed with {error}" for error, some in by_error.items()]
        if len(lines) > _ERRORS_SHOWN:
            lines[_ERRORS_SHOWN:] = [f"There were {len(lines) - _ERRORS_SHOWN} other errors."]
        if not self._leaves_a_candidate(metric):
            raise ValueError("\n".join(["Every candidate failed on some fold.", *lines]))
        score = "NaN" if np.isnan(self._error_score) else self._error_score
        return FitFailedWarning("\n".join([f"Some fits failed and score {score}.", *lines]))

    def _leaves_a_candidate(self, metric: str | None) -> bool:
        if not np.isnan(self._error_score):
            return any(each.fitted for each in self._results)
        if metric is None:
            unscored = {each.candidate for each in self._results if not each.test_scores}
        else:
            unscored = {each.candidate for each in self._results if metric not in each.test_scores}
        return len(unscored) < len(self._candidates)

    def _convergence_warning(
        self, unconverged: list[FoldResult], estimator: Any
    ) -> ConvergenceWarning:
        kernel = self._candidates[unconverged[0].candidate].get("kernel", estimator.kernel)
        remedy = "smaller Cs and gammas" if uses_gamma(kernel) else "smaller Cs"
        limit = "a larger max_iter" if estimator.max_iter >= 0 else "a larger tol"
        return ConvergenceWarning(
            f"{self._describe(unconverged)} stopped short of tol, and were scored as they stood. "
            f"Consider scaling the data, {limit}, or {remedy}."
        )

    def _describe(self, some: list[FoldResult]) -> str:
        first = f"{self._candidates[some[0].candidate]} on fold {some[0].fold}"
        return f"{len(some)} of {len(self._results)} fits (first {first})"


def deciding_score(names: list[str], refit: Any) -> str | None:
    """The name of the score that chooses among the candidates, if there is one."""
    if names == ["score"]:
        return "score"
    if isinstance(refit, str) and refit in names:
        return refit
    if refit and not callable(refit):
        raise ValueError(
            f"With several scores, refit must be one of {names}, a function that picks a "
            f"candidate, or False; got {refit!r}."
        )
    return None


def best_index(cv_results: dict[str, Any], metric: str | None, refit: Any) -> int:
    """The candidate that `refit` picks, if that is a function, and else the best by `metric`."""
    if callable(refit):
        index = refit(cv_results)
        if not (isinstance(index, int | np.integer) and 0 <= index < len(cv_results["params"])):
            raise ValueError(f"refit must return the index of a candidate; got {index!r}.")
        return int(index)
    index = cv_results[f"rank_test_{metric}"].argmin()
    if np.isnan(cv_results[f"mean_test_{metric}"][index]):
        raise ValueError(
            "No candidate has a score on every fold, as the scorer gave NaN. Are the folds too "
            "small for it?"
        )
    return int(index)


def _summary(name: str, by_fold: Floats) -> dict[str, Floats]:
    with np.errstate(invalid="ignore"):  # a score may be infinite
        return {f"mean_{name}": by_fold.mean(1), f"std_{name}": by_fold.std(1)}


def _ranks(means: Floats) -> Any:
    """1 is the best, and NaN comes last."""
    ranks = rankdata(-means, "min", nan_policy="omit")
    last = int(np.count_nonzero(~np.isnan(means))) + 1
    return np.nan_to_num(ranks, nan=last).astype(np.int32)
