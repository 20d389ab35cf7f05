"""The predictions of all the members of a meta-estimator, from as few passes over X as can be."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import _safe_indexing, indexable  # the first is public, despite its name

from svmfast._data._check import count_rows
from svmfast._estimators._voting import VotingSVM
from svmfast._meta._groups import GROUPS, ConstantGroup, Group
from svmfast._meta._sklearn_private import ConstantPredictor
from svmfast._model import _calibration, _pairwise
from svmfast._parallel._lazy import cached_property
from svmfast._parallel._pieces import pieces
from svmfast._types import Floats, Indices

# Outputs of class pairs that are held at a time. There are far more of them than of classes.
_MOST_PAIR_OUTPUTS = 2**22


class Joint:
    """`estimators` are the members' last steps. Each group has some `places` among them."""

    def __init__(self, estimators: list[Any], groups: list[Group], places: list[list[int]]) -> None:
        self.estimators = estimators
        self.groups = groups
        widths = [GROUPS[type(each)].width(each) for each in estimators]
        starts = np.cumsum([0, *widths]).tolist()
        self.slices = list(map(slice, starts, starts[1:]))  # of each member's outputs
        self.n_outputs: int = starts[-1]
        every = np.arange(self.n_outputs)
        self.columns: list[Indices] = [
            np.concatenate([every[self.slices[place]] for place in each]) for each in places
        ]
        self.has_one_output_each = self.n_outputs == len(estimators)
        self.are_classifiers = all(map(is_classifier, estimators))
        self.has_classifier = any(map(is_classifier, estimators))
        self.has_regressor = any(map(is_regressor, estimators))

    def outputs(self, X: Any) -> Floats:
        """Samples x the outputs of all members."""
        if len(self.groups) == 1:
            return self.groups[0].outputs(X)
        parts = [group.outputs(X) for group in self.groups]
        outputs = np.empty((max(map(len, parts)), self.n_outputs))
        for columns, part in zip(self.columns, parts, strict=True):
            outputs[:, columns] = part
        return outputs

    def decisions(self, X: Any) -> list[Floats]:
        """Each classifier's `decision_function`, as a column if it has two classes."""
        return self._for_each(_decision, X)

    def labels(self, X: Any) -> Any:
        """The classifiers' `predict`, as samples x members."""
        if not self.has_one_output_each:
            return np.asarray(self._for_each(_labels, X)).T
        least, first, second = self._two_classes
        return np.where(self.outputs(X) >= least, second, first)

    def probabilities(self, X: Any) -> list[Floats]:
        """Each member's `predict_proba`, if they all have `sigmoids`."""
        if not self.has_one_output_each:
            return self._for_each(_probabilities, X)
        return list(self.binary_probabilities(X).transpose(1, 0, 2).copy())

    def binary_probabilities(self, X: Any) -> Floats:
        """Samples x members x two classes."""
        outputs = self.outputs(X)
        assert self.sigmoids is not None
        slopes, constants = self.sigmoids
        odds = _odds(-slopes * outputs + constants)  # a Model is positive for its first class
        probabilities = _calibration.couple(odds.reshape(1, -1), 2, 1).reshape(*odds.shape, 2)
        for group, columns in zip(self.groups, self.columns, strict=True):
            if isinstance(group, ConstantGroup):
                probabilities[:, columns, 0] = 1 - outputs[:, columns]
                probabilities[:, columns, 1] = outputs[:, columns]
        return probabilities

    @cached_property
    def sigmoids(self) -> Floats | None:
        """Each output's A, and each one's B. None unless all members have Platt's sigmoids."""
        parts: list[Any] = []
        for each in self.estimators:
            if isinstance(each, ConstantPredictor):
                parts.append(np.zeros((1, 2)))
            elif not isinstance(each, VotingSVM):
                return None
            elif hasattr(each, "predict_proba") and each._model().sigmoids is not None:
                parts.append(each._model().sigmoids)
            else:
                return None
        return np.concatenate(parts).T

    @cached_property
    def _two_classes(self) -> tuple[Floats, Any, Any]:
        """Each member's least output that gives its second class, and those classes."""
        above_zero = np.nextafter(0, 1)
        least = [0 if isinstance(each, VotingSVM) else above_zero for each in self.estimators]
        first, second = np.array([each.classes_ for each in self.estimators]).T
        return np.array(least), first, second

    def _for_each(self, finish: Callable[[Any, Floats], Any], X: Any) -> list[Any]:
        """What `finish` makes of each estimator and its outputs."""

        def results(batch: Any) -> list[Any]:
            outputs = self.outputs(batch)
            return [
                finish(e, outputs[:, s]) for e, s in zip(self.estimators, self.slices, strict=True)
            ]

        n_rows = count_rows(X)
        if n_rows * self.n_outputs <= _MOST_PAIR_OUTPUTS:
            return results(X)
        (X,) = indexable(X)
        batches = pieces(n_rows, _MOST_PAIR_OUTPUTS / self.n_outputs)
        parts = [results(_safe_indexing(X, np.arange(rows.start, rows.stop))) for rows in batches]
        return [np.concatenate(own) for own in zip(*parts, strict=True)]


def has_pairs(estimator: Any) -> bool:
    return isinstance(estimator, VotingSVM) and len(estimator.classes_) > 2


def _decision(estimator: Any, outputs: Floats) -> Floats:
    if not has_pairs(estimator) or estimator.decision_function_shape == "ovo":
        return outputs
    return _pairwise.one_vs_rest(np.ascontiguousarray(outputs.T), len(estimator.classes_))


def _labels(estimator: Any, outputs: Floats) -> Any:
    classes = np.asarray(estimator.classes_)
    n_rows, n_outputs = outputs.shape
    if n_outputs == 1:
        is_second = outputs >= 0 if isinstance(estimator, VotingSVM) else outputs > 0
        return classes.take(is_second[:, 0])
    if not has_pairs(estimator) or estimator.break_ties:
        return classes.take(_decision(estimator, outputs).argmax(axis=1))
    values = np.ascontiguousarray(outputs.T)
    no_errors = np.zeros(n_rows), np.zeros(n_outputs)
    return classes.take(_pairwise.winners(values, len(classes), *no_errors, 1))


def _probabilities(estimator: Any, outputs: Floats) -> Floats:
    n_classes = len(estimator.classes_)
    slopes, constants = estimator._model().sigmoids.T
    values = -outputs if n_classes == 2 else outputs
    odds = _odds(slopes * values + constants)
    return _calibration.couple(np.ascontiguousarray(odds.T), n_classes, 1)


def _odds(log_odds: Floats) -> Floats:
    with np.errstate(over="ignore", under="ignore"):
        odds: Floats = np.exp(log_odds)
    return odds
