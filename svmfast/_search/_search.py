"""The cross-validated grid search that SVCCV and SVRCV share."""

import abc
import copy
import functools
import time
import warnings
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import ParameterGrid
from sklearn.utils import indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from svmfast._data._containers import computed
from svmfast._data._samples import as_stored, to_samples
from svmfast._estimators import _validation
from svmfast._estimators._base import BaseSVM, all_or_nothing
from svmfast._estimators._docs import documented
from svmfast._estimators._settings import with_settings_of
from svmfast._estimators._sklearn_private import Interval, StrOptions, check_parameters
from svmfast._estimators._stored import StoredEstimator
from svmfast._kernel._callable import CalledKernel, own_rows, training_matrix
from svmfast._kernel._gamma import choose_kernel
from svmfast._kernel._kernels import KINDS, Kernel
from svmfast._parallel._bar import tqdm
from svmfast._parallel._threads import thread_count
from svmfast._search import _constant
from svmfast._search._dispatch import run_tasks
from svmfast._search._grid import (
    Grid,
    check_axis,
    default_gammas,
    edge_warnings,
    is_list,
    uses_gamma,
)
from svmfast._search._routing import Metadata, Routed, ScoreTakesWeights, route, router_of
from svmfast._search._scoring import Scoring, public_scorer
from svmfast._search._splits import Split, make_splits, rows_with_weight
from svmfast._search._trials import Candidate, Data, Trial, Walks, remarks_on, tabulate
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
        return hasattr(getattr(search, "best_estimator_", None) or search._model(), name)

    @functools.wraps(method)
    def call(self: "BaseSearch", X: Any) -> Any:
        return getattr(self._best(), name)(X)

    return available_if(check)(call)


def _on_precomputed(model: Any) -> Any:
    """A fitted model with a callable kernel, as one that is given that kernel's values."""
    model = copy.copy(model)
    model._callable = None
    return model


@documented
class BaseSearch(ScoreTakesWeights, StoredEstimator, metaclass=abc.ABCMeta):
    """A subclass names its estimator, and has a parameter `xs` for each searched `x`.

    The parameters in `_LISTED` are searched too, if they are given as lists.
    """

    _estimator: ClassVar[type[BaseSVM]]
    _searched: ClassVar[tuple[str, ...]]

    cv: Any
    scoring: Any
    n_jobs: int | None
    refit: bool | str | Callable[[dict[str, Any]], int]
    kernel: Any
    degree: int
    verbose: bool
    n_threads: int | None
    # A search that was stored without these parameters finds their defaults here.
    error_score: float | str = np.nan
    return_train_score: bool = False

    @abc.abstractmethod
    def _default_grid(self, targets: Any) -> Grid:
        """The values of each searched parameter but gamma, from the targets that have weight."""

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
            remarks = self._fit(X, y, {"sample_weight": sample_weight, "groups": groups, **params})
        for remark in remarks:
            warnings.warn(remark, stacklevel=2)
        return self

    def _fit(self, X: Any, y: Any, metadata: Metadata) -> list[Warning]:
        model = self._model()
        given = {name: check_axis(model, name, values, name) for name, values in self._lists()}
        check_parameters(model, model._constraints)
        for name in self._searched:
            if (values := getattr(self, f"{name}s")) is not None:
                given[name] = check_axis(model, name, values, f"{name}s")
        scoring = Scoring(model, self.scoring)
        if scoring.names:
            self._metric(scoring.names)
        routed = self._route(scoring, "fit", metadata)
        X = _validation.in_memory(X)
        y = computed(y)

        for stale in [name for name in self.__dict__ if name.endswith("_")]:
            delattr(self, stale)
        table = self._check_samples(X, given.get("kernel", [model.kernel]))
        n_rows = _validation.count_rows(table)
        weights = _validation.check_weights(routed.weights, n_rows)
        for each in routed.scores.values():
            if "sample_weight" in each:
                each["sample_weight"] = _validation.check_weights(each["sample_weight"], n_rows)
        targets = model._targets(y, weights, model._parameters()).y
        for class_weight in given.get("class_weight", ()):  # it may name a class that y lacks
            clone(model).set_params(class_weight=class_weight)._targets(
                y, weights, model._parameters()
            )
        if len(getattr(y, "shape", ())) != 1:
            y = np.asarray(y).ravel()
        if routed.weights is not None:
            scoring.warn_of_ignored_weights(routed.scores)
        grid = self._default_grid(targets[weights > 0]) | given
        candidates = self._candidates(grid, table, weights)
        # Frames stay as they are, for the scorers and splitters that read their index or names.
        X = indexable(X)[0] if hasattr(X, "columns") and model.kernel != "precomputed" else table

        has_weight = rows_with_weight(weights, routed.scores)
        data = Data(X, y, None if routed.weights is None else weights, routed.scores, has_weight)
        splits = make_splits(
            self.cv, X, y, routed.split, has_weight, classifier=is_classifier(self)
        )
        model = clone(model).set_params(verbose=False)
        if scoring.needs_only_labels:
            model.set_params(probability=False)
        raises = self.error_score == "raise"
        train = bool(self.return_train_score)
        called = self._call_once(data, scoring)
        shared = data
        if called and called.in_parts:
            model.set_params(kernel="precomputed")
            shared = data._replace(X=called.matrix, is_precomputed=True)
        walks = Walks(
            model, shared, splits, candidates, scoring, raises=raises, scores_training=train
        )
        trials = self._run(walks, len(candidates) * len(splits))
        found = dict.fromkeys(name for trial in trials for name in trial.scores)
        names = list(found or scoring.scorers)
        fill = np.nan if raises else float(self.error_score)
        if len(scoring.scorers) > 1:
            names = list(dict.fromkeys([*scoring.scorers, *names]))
        remarks = remarks_on(trials, candidates, self._metric(names), fill, model)
        self.cv_results_ = tabulate(trials, candidates, names, fill, train)
        self.n_splits_ = len(splits)
        if not self._choose(names):
            return remarks
        if self.refit:
            remarks += self._refit(data, weights, called)
        metric = self._metric(names)
        accuracy = metric if scoring.is_accuracy(metric) else None
        return remarks + self._judge_winner(shared, splits, targets, weights, accuracy)

    def _refit(self, data: Data, weights: Floats, called: CalledKernel | None) -> list[Warning]:
        """Fit the winner on all rows. Only its solver's warnings are returned: advice on C and
        gamma is the search's to give."""
        start = time.perf_counter()
        best = self._model().set_params(**clone(self.best_params_, safe=False))
        if called and not called.in_parts:  # its entries may depend on which rows were dropped
            kept = best._targets(data.y, weights, best._parameters()).weights > 0
            called = called if np.array_equal(kept, data.has_weight) else None
        report = best._fit(best._inputs(data.X, data.y, weights, called))[1]
        self.best_estimator_ = best
        self.refit_time_ = time.perf_counter() - start
        remarks: list[Warning] = best._warnings(report)
        return remarks

    def _judge_winner(
        self, data: Data, splits: list[Split], targets: Any, weights: Floats, accuracy: str | None
    ) -> list[Warning]:
        """A warning if the winner is no better than a constant, or else if it is on the grid's
        edge. `accuracy` names the score that chose it, if that is accuracy."""
        is_constant = False
        if self.refit:
            winner = self.best_estimator_
            model = _on_precomputed(winner) if data.is_precomputed else winner
            is_constant = _constant.is_constant_on_own_rows(model, data.X, targets, weights)
        else:
            winner = self._model().set_params(**self.best_params_)
        if accuracy and not is_constant:
            score = self.cv_results_[f"mean_test_{accuracy}"][self.best_index_]
            test_weights = data.metadata[accuracy].get("sample_weight")
            is_constant = _constant.is_constant_on_test_rows(score, splits, targets, test_weights)
        if not is_constant:
            return edge_warnings(self.cv_results_["params"], winner, weights)
        if is_classifier(self):
            by_accuracy = accuracy is not None
            return [_constant.classifier_warning(winner, targets, weights, by_accuracy=by_accuracy)]
        return [_constant.regressor_warning(winner, targets, weights)]

    def _call_once(self, data: Data, scoring: Scoring) -> CalledKernel | None:
        """A callable kernel's matrix for all the fits, if it fits the cache and no scorer looks
        at the samples."""
        room = float(self.cache_size) * 2**20
        fits = 8 * _validation.count_rows(data.X) ** 2 <= room
        if callable(self.kernel) and scoring.needs_only_outputs and fits:
            return training_matrix(self.kernel, own_rows(data.X, data.has_weight), room)
        return None

    def _model(self) -> Any:
        """An unfitted estimator with the parameters that are not searched, and a list's first."""
        firsts = {name: next(iter(values), None) for name, values in self._lists()}
        return with_settings_of(self, self._estimator()).set_params(**firsts)

    def _lists(self) -> list[tuple[str, Any]]:
        values = {name: getattr(self, name, None) for name in _LISTED}
        return [(name, value) for name, value in values.items() if is_list(value)]

    def get_metadata_routing(self) -> Any:
        """The router that takes metadata to the fits, the splitter and the scorers."""
        scorers = Scoring(self._model(), self.scoring).scorers
        return router_of(super().get_metadata_routing(), self.cv, scorers)

    def _route(self, scoring: Scoring, method: str, metadata: Metadata) -> Routed:
        metadata = {name: computed(value) for name, value in metadata.items()}
        return route(super().get_metadata_routing(), self.cv, scoring.scorers, method, metadata)

    def _check_samples(self, X: Any, kernels: list[Any]) -> Any:
        """X as it is if every kernel is a callable, and else a table in each kernel's domain."""
        names = [kernel for kernel in kernels if isinstance(kernel, str)]
        if not names:
            return indexable(X)[0]
        if names == ["precomputed"]:
            matrix = _validation.check_for_kernel(self, X)
            _validation.check_gram(matrix)
            return matrix
        table = _validation.check_samples(self, X, reset=True)
        for name in names:
            KINDS[name].check(Kernel(name), as_stored(table))
        return table

    def _candidates(self, grid: Grid, table: Any, weights: Floats) -> list[Candidate]:
        """In GridSearchCV's order. Default gammas differ by kernel, so each then has its grid."""
        if "gamma" in grid:
            return list(ParameterGrid(grid))
        grids = []
        for kernel in grid.get("kernel", [self.kernel]):
            own: Grid = {"gamma": ["scale"]} | ({"kernel": [kernel]} if "kernel" in grid else {})
            if uses_gamma(kernel):
                kept = table if weights.all() else table[np.flatnonzero(weights)]
                settled = choose_kernel(kernel, "scale", self.degree, 0, to_samples(kept, 1), 1)
                own["gamma"] = default_gammas(settled)
            grids.append(grid | own)
        return list(ParameterGrid(grids))

    def _run(self, walks: Walks, n_fits: int) -> list[Trial]:
        trials: list[Trial] = []
        with tqdm(
            total=n_fits, desc=type(self).__name__, unit="fit", disable=not self.verbose
        ) as bar:

            def collect(walk: list[Trial]) -> None:
                trials.extend(walk)
                bar.update(len(walk))

            run_tasks(walks, len(walks), self.n_jobs, thread_count(self.n_threads), collect)
        return sorted(trials, key=lambda trial: (trial.candidate, trial.fold))

    def _metric(self, names: list[str]) -> str | None:
        """The score that decides, if there is one."""
        if names == ["score"]:
            return "score"
        if isinstance(self.refit, str) and self.refit in names:
            return self.refit
        if self.refit and not callable(self.refit):
            raise ValueError(
                f"With several scores, refit must be one of {names}, a function that picks a "
                f"candidate, or False; got {self.refit!r}."
            )
        return None

    def _choose(self, names: list[str]) -> bool:
        """Set the attributes of the best candidate. Returns whether anything decides it."""
        results = self.cv_results_
        metric = self._metric(names)
        if callable(self.refit):
            index = self.refit(results)
            if not (isinstance(index, int | np.integer) and 0 <= index < len(results["params"])):
                raise ValueError(f"refit must return the index of a candidate; got {index!r}.")
        elif metric is None:
            return False
        else:
            index = results[f"rank_test_{metric}"].argmin()
            self.best_score_ = float(results[f"mean_test_{metric}"][index])
            if np.isnan(self.best_score_):
                raise ValueError(
                    "No candidate has a score on every fold, as the scorer gave NaN. Are the "
                    "folds too small for it?"
                )
        self.best_index_ = int(index)
        self.best_params_ = dict(results["params"][index])
        return True

    def _best(self) -> Any:
        check_is_fitted(self, "best_estimator_")
        return self.best_estimator_

    @property
    def n_iter_(self) -> Any:
        """The pair steps of the refit."""
        return self._best().n_iter_

    @property
    def coef_(self) -> Any:
        """The weights of `best_estimator_`, if its kernel is linear."""
        return self._best().coef_

    @property
    def scorer_(self) -> Any:
        """The scorer, or with several scores a dict of them."""
        check_is_fitted(self, "cv_results_")
        return public_scorer(self._model(), self.scoring)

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
        model = self._best()
        X = computed(X)
        y = computed(y)
        scoring = Scoring(model, self.scoring)
        metadata = self._route(scoring, "score", {"sample_weight": sample_weight, **params}).scores
        if self.scoring is None or self.scoring == "accuracy":  # this one checks y
            return float(model.score(X, y, **metadata["score"]))
        if sample_weight is not None:
            scoring.warn_of_ignored_weights(metadata)
        scores = {}
        for name in scoring.scorers:
            scores.update(scoring.scores(name, model, X, y, metadata[name]))
        metric = self._metric(list(scores))
        if metric is None:
            raise ValueError(f"score needs refit to name one of {list(scores)}.")
        return scores[metric]
