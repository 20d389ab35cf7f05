"""The cross-validated grid search that SVCCV and SVRCV share."""

import abc
import functools
import time
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils import indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from svmfast._data._check import count_rows, in_memory
from svmfast._data._containers import computed
from svmfast._estimators._copies import with_settings_of
from svmfast._estimators._docs import documented
from svmfast._estimators._kernel_svm import KernelSVM
from svmfast._estimators._sklearn_private import Interval, StrOptions, check_parameters
from svmfast._estimators._stored import StoredEstimator, all_or_nothing
from svmfast._estimators._validation import check_weights
from svmfast._estimators._warnings import warn_of
from svmfast._jobs._job import Metadata
from svmfast._kernel._callable import TrainingMatrix
from svmfast._search._cross_validate import cross_validate, gram_of_callable
from svmfast._search._data import SearchData, check_samples, check_targets, search_data
from svmfast._search._grid import Grid, check_axis, is_list, list_candidates
from svmfast._search._results import best_index, deciding_score
from svmfast._search._routing import Routed, ScoreTakesWeights, route, router_of
from svmfast._search._scoring import Scoring, public_scorer
from svmfast._search._splits import make_splits
from svmfast._search._warnings import winner_warnings
from svmfast._types import Floats

_CONSTRAINTS: dict[str, Any] = {
    "cv": ["cv_object"],
    "scoring": [str, callable, list, tuple, set, dict, None],
    "n_jobs": [
        Interval(Integral, 1, None, closed="left"),
        Interval(Integral, None, -1, closed="right"),
        None,
    ],
    "refit": ["boolean", str, callable],
    "error_score": [StrOptions({"raise"}), Real],
    "return_train_score": ["boolean"],
    "verbose": ["verbose"],
}
_LISTED = "class_weight", "kernel"


def delegated(method: Callable[..., Any]) -> Any:
    """An estimator's method as that of a search, which calls it on `best_estimator_`."""
    name = method.__name__

    def check(search: "BaseSearch") -> bool:
        if not search.refit:
            raise AttributeError(f"{name} is not available when refit=False")
        if hasattr(search, "best_estimator_"):
            return hasattr(search.best_estimator_, name)
        return hasattr(search._unfitted_estimator(), name)

    @functools.wraps(method)
    def call(self: "BaseSearch", X: Any) -> Any:
        return getattr(self._best(), name)(X)

    return available_if(check)(call)


@documented
class BaseSearch(ScoreTakesWeights, StoredEstimator, metaclass=abc.ABCMeta):
    """A subclass names its estimator, and has a parameter `xs` for each searched `x`.

    The parameters in `_LISTED` are searched too, if they are lists.
    """

    _estimator: ClassVar[type[KernelSVM]]
    _searched: ClassVar[tuple[str, ...]]

    Cs: Any
    cv: Any
    scoring: Any
    n_jobs: int | None
    refit: bool | str | Callable[[dict[str, Any]], int]
    kernel: Any
    degree: int
    verbose: bool
    n_threads: int | None
    error_score: float | str
    return_train_score: bool

    @abc.abstractmethod
    def _grid(self, axes: Grid, targets: Any) -> Grid:
        """The user's axes, and a default for each other one but gamma. The targets have weight."""

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, **params: Any
    ) -> Self:
        """Search the grid, then refit. If this fails or is interrupted, an earlier fit stays whole.

        {takes_training_samples}
        y : array-like of shape (n_samples,)
            Class labels or target values.
        sample_weight : float or array-like of shape (n_samples,), default=None
            Weights for the fits, and for each scorer that takes them. A row of weight 0 is left
            out of the default grid, the folds and the scores.
        groups : array-like of shape (n_samples,), default=None
            Passed to the splitter.
        **params : dict
            With metadata routing enabled, what the splitter or a scorer requests.

        {returns_self}
        """
        check_parameters(self, _CONSTRAINTS)
        with all_or_nothing(self):
            found = self._fit(X, y, {"sample_weight": sample_weight, "groups": groups, **params})
        warn_of(found)
        return self

    def _fit(self, X: Any, y: Any, metadata: Metadata) -> list[Warning]:
        estimator = self._unfitted_estimator()
        axes = self._checked_axes(estimator)
        scoring = Scoring(estimator, self.scoring)
        if scoring.names:  # refuse a bad `refit` before any work
            deciding_score(scoring.names, self.refit)
        routed = self._route(scoring, "fit", metadata)
        for stale in [name for name in self.__dict__ if name.endswith("_")]:
            delattr(self, stale)

        X = in_memory(X)
        y = computed(y)
        table = check_samples(self, X, axes.get("kernel", [estimator.kernel]))
        weights = check_weights(routed.weights, count_rows(table))
        targets = check_targets(estimator, y, weights, axes.get("class_weight", []))
        # Frames stay as they are, for the scorers and splitters that read their index or names.
        keeps_frame = hasattr(X, "columns") and estimator.kernel != "precomputed"
        data = search_data(indexable(X)[0] if keeps_frame else table, y, weights, routed)
        if routed.weights is not None:
            scoring.warn_of_ignored_weights(routed.scores)

        grid = self._grid(axes, targets[weights > 0])
        candidates = list_candidates(grid, estimator, table, weights)
        splits = make_splits(self.cv, data, routed.split, classifier=is_classifier(self))
        gram = gram_of_callable(self, data, scoring)
        results = cross_validate(self, data, gram, splits, candidates, scoring)

        names = results.score_names(list(scoring.scorers))
        metric = deciding_score(names, self.refit)
        found = results.warnings(metric, estimator)
        self.cv_results_ = results.cv_results(names, bool(self.return_train_score))
        self.n_splits_ = len(splits)
        if metric is None and not callable(self.refit):
            return found
        self._choose(metric)
        if self.refit:
            found += self._refit(data, weights, gram)
        accuracy = metric if scoring.is_accuracy(metric) else None
        return found + winner_warnings(self, data, gram, splits, targets, weights, accuracy)

    def _unfitted_estimator(self) -> Any:
        """It has the parameters that are not searched, and the first value of each list."""
        firsts = {name: next(iter(values), None) for name, values in self._lists().items()}
        return with_settings_of(self, self._estimator()).set_params(**firsts)

    def _lists(self) -> dict[str, Any]:
        values = {name: getattr(self, name, None) for name in _LISTED}
        return {name: value for name, value in values.items() if is_list(value)}

    def _checked_axes(self, estimator: Any) -> Grid:
        """The values that the user asks for. The estimator's other parameters are checked too."""
        axes = {}
        for name, values in self._lists().items():
            axes[name] = check_axis(estimator, name, values, name)
        check_parameters(estimator, estimator._constraints)
        for name in self._searched:
            values = getattr(self, f"{name}s")
            if values is not None:
                axes[name] = check_axis(estimator, name, values, f"{name}s")
        return axes

    def get_metadata_routing(self) -> Any:
        """The router that takes metadata to the fits, the splitter and the scorers."""
        scorers = Scoring(self._unfitted_estimator(), self.scoring).scorers
        return router_of(super().get_metadata_routing(), self.cv, scorers)

    def _route(self, scoring: Scoring, method: str, metadata: Metadata) -> Routed:
        metadata = {name: computed(value) for name, value in metadata.items()}
        return route(super().get_metadata_routing(), self.cv, scoring.scorers, method, metadata)

    def _choose(self, metric: str | None) -> None:
        """Set the attributes of the best candidate."""
        results = self.cv_results_
        self.best_index_ = best_index(results, metric, self.refit)
        self.best_params_ = dict(results["params"][self.best_index_])
        if not callable(self.refit):
            self.best_score_ = float(results[f"mean_test_{metric}"][self.best_index_])

    def _refit(
        self, data: SearchData, weights: Floats, gram: TrainingMatrix | None
    ) -> list[Warning]:
        """Fit the winner on all rows. Only its solver's warnings are returned: advice on C and
        gamma is the search's to give."""
        start = time.perf_counter()
        best = self._unfitted_estimator().set_params(**clone(self.best_params_, safe=False))
        if gram is not None and not gram.in_parts:  # its entries may depend on the dropped rows
            kept = best._targets(data.y, weights, best._parameters()).weights > 0
            if not np.array_equal(kept, data.has_weight):
                gram = None
        _, report = best._fit(best._inputs(data.X, data.y, weights, gram))
        self.best_estimator_ = best
        self.refit_time_ = time.perf_counter() - start
        found: list[Warning] = best._warnings(report)
        return found

    def _best(self) -> Any:
        check_is_fitted(self, "best_estimator_")
        return self.best_estimator_

    @property
    def n_iter_(self) -> Any:
        """The pair steps of the refit."""
        return self._best().n_iter_

    @property
    def gamma_(self) -> float:
        """The gamma of `best_estimator_`, as a number."""
        return float(self._best().gamma_)

    @property
    def coef_(self) -> Any:
        """The weights of `best_estimator_`, if its kernel is linear."""
        return self._best().coef_

    @property
    def scorer_(self) -> Any:
        """The scorer, or with several scores a dict of them."""
        check_is_fitted(self, "cv_results_")
        return public_scorer(self._unfitted_estimator(), self.scoring)

    def score(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> float:
        """Score `best_estimator_` by the measure that chose it.

        {takes_samples}
        y : array-like of shape (n_samples,)
            Their true labels or target values.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights, if the scorer takes them.
        **params : dict
            With metadata routing enabled, what a scorer requests.

        Returns
        -------
        score : float
            By `scoring`; without it, accuracy or R^2.
        """
        if not self.refit:
            raise AttributeError("score is not available when refit=False")
        best = self._best()
        X = computed(X)
        y = computed(y)
        scoring = Scoring(best, self.scoring)
        metadata = self._route(scoring, "score", {"sample_weight": sample_weight, **params}).scores
        if self.scoring is None or self.scoring == "accuracy":  # this one checks y
            return float(best.score(X, y, **metadata["score"]))
        if sample_weight is not None:
            scoring.warn_of_ignored_weights(metadata)
        scores = {}
        for name in scoring.scorers:
            scores.update(scoring.scores(name, best, X, y, metadata[name]))
        metric = deciding_score(list(scores), self.refit)
        if metric is None:
            raise ValueError(f"score needs refit to name one of {list(scores)}.")
        return scores[metric]
