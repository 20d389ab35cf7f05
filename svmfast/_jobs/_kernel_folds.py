"""The decision values of a kernel SVM's fits on their test rows."""

import collections
import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from svmfast._dual._fold_sets import Fold, pose_target
from svmfast._dual._folds import FoldSolver
from svmfast._dual._formulations import Posed
from svmfast._dual._shared import SharedSamples
from svmfast._estimators._copies import shallow_copy
from svmfast._jobs._inputs import FoldInputs, are_rows
from svmfast._jobs._job import Fit
from svmfast._jobs._outputs import FoldValues
from svmfast._parallel._context import Context
from svmfast._types import Indices

_MAX_VALUES = 2**22  # of one fold. A fit by itself predicts more than that in batches.


class _Target(NamedTuple):
    posed: Posed
    classes: Any  # None for a regression
    labels: tuple[Any, ...]  # the same as a key
    has_weight: Any  # a mask of X's rows, or None if all have


class KernelFolds:
    """For one batch."""

    def __init__(self, shared: SharedSamples, inputs: FoldInputs, context: Context) -> None:
        self._shared = shared
        self._inputs = inputs
        self._scaler = inputs.steps.scaler
        self._estimator = shallow_copy(inputs.steps.estimator)
        self._parameters = self._estimator._parameters()
        is_balanced = isinstance(getattr(self._estimator, "class_weight", None), str)
        if is_balanced:  # each fold has its own factors
            self._estimator.class_weight = None
        self._solver = FoldSolver(shared, self._parameters, context, self._scaler, is_balanced)

    def values(self, fits: Sequence[Fit]) -> list[FoldValues | None]:
        """Each y is posed on all rows. A fit that this does not serve is posed on its own rows."""
        every = np.arange(self._shared.n_rows)
        by_key = {(id(fit.y), id(fit.params)): fit for fit in fits}
        posed = {key: self._target(fit, every) for key, fit in by_key.items()}
        targets = [posed[id(fit.y), id(fit.params)] for fit in fits]
        found = self._values(fits, targets)

        again = {}
        for place in [place for place, values in enumerate(found) if values is None]:
            with contextlib.suppress(ValueError, TypeError):
                own = self._target(fits[place], np.unique(self._inputs.rows(fits[place].train)))
                shared = targets[place]
                if own is not None and (shared is None or own.labels != shared.labels):
                    again[place] = own
        retried = self._values([fits[place] for place in again], list(again.values()))
        for place, values in zip(again, retried, strict=True):
            found[place] = values
        return found

    def _target(self, fit: Fit, rows: Indices) -> _Target | None:
        estimator = self._estimator
        try:
            weights = self._inputs.weights(fit, rows)
            targets = estimator._targets(self._inputs.y(fit, rows), weights, self._parameters)
            posed = pose_target(targets, self._parameters, rows)
        except (ValueError, TypeError):
            return None
        has_weight = None
        if not targets.weights.all():
            has_weight = np.zeros(self._shared.n_rows, bool)
            has_weight[rows] = targets.weights > 0
        classes = getattr(estimator, "classes_", None)
        labels = () if classes is None else tuple(classes.tolist())
        return _Target(posed, classes, labels, has_weight)

    def _values(
        self, fits: Sequence[Fit], targets: Sequence[_Target | None]
    ) -> list[FoldValues | None]:
        alike = collections.defaultdict(list)
        for place, (fit, target) in enumerate(zip(fits, targets, strict=True)):
            fold = None if target is None else self._fold(fit, target)
            if target is not None and fold is not None:
                alike[target.labels].append((place, fold, target.classes))
        found: list[FoldValues | None] = [None] * len(fits)
        for members in alike.values():
            places, folds, classes = zip(*members, strict=True)
            with contextlib.suppress(ValueError):
                for place, values in zip(places, self._solver.test_values(folds), strict=True):
                    found[place] = None if values is None else FoldValues(values, classes[0])
        return found

    def _fold(self, fit: Fit, target: _Target) -> Fold | None:
        train = fit.train
        test = fit.test
        if train is None or test is None or not (are_rows(train) and are_rows(test)):
            return None
        if fit.columns is not None and not self._takes_columns():
            return None
        if target.posed.problems.n_problems * len(test) > _MAX_VALUES:
            return None
        if target.has_weight is not None:
            train = train[target.has_weight[train]]
            if any(self._scaler) or not len(train):  # a scaler counts rows of weight 0 too
                return None
        return Fold(target.posed, train, test, fit.columns)

    def _takes_columns(self) -> bool:
        if self._shared.dense is None:
            return False
        return self._scaler.centres or not self._shared.is_far
