"""Fits of which only the decision values on the test rows are needed. No estimator is made."""

import collections
import contextlib
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from svmfast._dual._folds import Fold, FoldSolver, Part, pose_fold
from svmfast._dual._shared import SharedSamples
from svmfast._dual._stack import starts_of
from svmfast._jobs._inputs import Inputs, blank_copy
from svmfast._jobs._job import Fit, Result
from svmfast._jobs._outputs import Outputs, Values
from svmfast._parallel._context import Context

_MAX_VALUES = 2**22  # of one fold. A fit by itself predicts more than that in batches.


class _Posed(NamedTuple):
    fold: Fold
    y_test: Any
    classes: Any  # None for a regression
    labels: tuple[Any, ...]  # the same as a key


class _Member(NamedTuple):
    place: int  # in the batch
    fit: Fit
    posed: _Posed
    part: Part


class ByValues:
    """For one batch."""

    def __init__(
        self, outputs: Outputs, shared: SharedSamples, inputs: Inputs, context: Context
    ) -> None:
        self._outputs = outputs
        self._shared = shared
        self._inputs = inputs
        self._scaler = inputs.steps.scaler
        self._estimator = blank_copy(inputs.steps.estimator)
        self._parameters = self._estimator._parameters()
        self._solver = FoldSolver(shared, self._parameters, self._scaler, context)

    def results(self, fits: Sequence[Fit]) -> list[Result | None]:
        """None for each fit that must be done by itself. The others divide their time equally."""
        results: list[Result | None] = [None] * len(fits)
        for members in self._alike(fits):
            with contextlib.suppress(ValueError, TypeError):
                for place, result in self._solve_and_score(members):
                    results[place] = result
        return results

    def _alike(self, fits: Sequence[Fit]) -> list[list[_Member]]:
        """The fits that can be solved and scored at once."""
        all_posed: dict[tuple[int, ...], _Posed | None] = {}
        groups: dict[tuple[int, int], int] = {}
        alike = collections.defaultdict(list)
        for place, fit in enumerate(fits):
            key = id(fit.y), id(fit.train), id(fit.test), id(fit.params)
            if key not in all_posed:
                all_posed[key] = self._pose(fit)
            posed = all_posed[key]
            if posed is not None:
                group = groups.setdefault((id(fit.y), id(fit.columns)), len(groups))
                member = _Member(place, fit, posed, Part(posed.fold, fit.columns, group))
                alike[posed.labels, id(fit.score_params)].append(member)
        return list(alike.values())

    def _pose(self, fit: Fit) -> _Posed | None:
        inputs = self._inputs
        if fit.test is None or fit.y is None:
            return None
        if fit.columns is not None and not self._takes_columns():
            return None
        try:
            train = inputs.rows(fit.train)
            test = inputs.rows(fit.test)
            weights = inputs.weights(fit, train)
            targets = self._estimator._targets(inputs.y(fit, train), weights, self._parameters)
            y_test = inputs.y(fit, test)
            fold = pose_fold(train, test, targets, self._parameters)
        except (ValueError, TypeError):
            return None
        if any(self._scaler) and fold.n_train < len(train):  # it would count rows of weight 0
            return None
        if fold.problems.n_problems * len(test) > _MAX_VALUES:
            return None
        classes = getattr(self._estimator, "classes_", None)
        return _Posed(fold, y_test, classes, () if classes is None else tuple(classes.tolist()))

    def _takes_columns(self) -> bool:
        if self._shared.dense is None:
            return False
        return self._scaler.centres or not self._shared.is_far

    def _solve_and_score(self, members: list[_Member]) -> list[tuple[int, Result | None]]:
        start = time.perf_counter()
        all_values = self._solver.test_values([member.part for member in members])
        fit_time = (time.perf_counter() - start) / len(members)
        solved = [m for m, values in zip(members, all_values, strict=True) if values is not None]
        if not solved:
            return []

        start = time.perf_counter()
        ys = [member.posed.y_test for member in solved]
        folds = Values(
            np.concatenate([values for values in all_values if values is not None], axis=1),
            starts_of([len(y) for y in ys]),
            np.concatenate([np.asarray(member.fit.test) for member in solved]),
            np.concatenate(ys),
            solved[0].posed.classes,
        )
        results = self._outputs.results(folds, solved[0].fit.score_params)
        score_time = (time.perf_counter() - start) / len(solved)
        for result in filter(None, results):
            result.fit_time = fit_time
            result.score_time = score_time
        return [(member.place, result) for member, result in zip(solved, results, strict=True)]
