"""The decision values of a linear SVM's fits on their test rows."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from svmfast._data._stack import stack
from svmfast._estimators._copies import shallow_copy
from svmfast._estimators._linear_svm import report_warnings
from svmfast._jobs._inputs import FoldInputs
from svmfast._jobs._job import Fit
from svmfast._jobs._outputs import FoldValues
from svmfast._linear._fit import fit
from svmfast._linear._warm_start import Start
from svmfast._model._predictor import Predictor
from svmfast._parallel._context import Context
from svmfast._parallel._poll import let_signals_in
from svmfast._types import Indices, Table

# A fit starts from the first of its batch if each lacks at most this share of all rows.
_MAX_LEFT_OUT = 0.15


class LinearFolds:
    """For one batch. X is C-ordered or CSR, and dense if there is a scaler."""

    def __init__(self, X: Table, inputs: FoldInputs, context: Context) -> None:
        self._X = X
        self._inputs = inputs
        self._context = context
        self._estimator = shallow_copy(inputs.steps.estimator)
        self._estimator.warm_start = False  # which would keep the duals
        self._is_classifier = is_classifier(self._estimator)
        self._starts: dict[tuple[int, ...], Start] = {}

    def values(self, fits: Sequence[Fit]) -> list[FoldValues | None]:
        """None for a fit that fails."""
        found: list[FoldValues | None] = []
        for each in fits:
            let_signals_in()
            try:
                found.append(None if each.test is None else self._values(each))
            except (ValueError, TypeError):
                found.append(None)
        return found

    def _values(self, own: Fit) -> FoldValues:
        inputs = self._inputs
        estimator = self._estimator
        train = inputs.rows(own.train)
        X_train, X_test = self._samples(train, inputs.rows(own.test), own.columns)
        y = estimator._targets(inputs.y(own, train), len(train))
        weights = inputs.weights(own, train)
        classes = estimator.classes_ if self._is_classifier else None
        key = id(own.y), id(own.columns), id(own.params), 0 if classes is None else len(classes)
        is_close = len(train) >= (1 - _MAX_LEFT_OUT) * self._X.shape[0]
        start = self._starts.get(key) if is_close else None
        model, report = fit(X_train, y, weights, estimator._parameters(), self._context, start)
        warnings = report_warnings(estimator, report)
        if is_close and start is None and not warnings:
            is_free = report.intercept_scaling == math.inf
            self._starts = {key: Start(model.coef, model.intercept, None, is_free)}
        values = Predictor(model, X_test.shape[1], self._context).decision(X_test, self._context)
        return FoldValues(values.T, classes, warnings)

    def _samples(self, train: Indices, test: Indices, columns: Indices | None) -> tuple[Any, Any]:
        X = self._X
        scaler = self._inputs.steps.scaler
        if columns is None and not any(scaler):
            return X[train], X[test]
        if not isinstance(X, np.ndarray):
            X = X[:, columns].sorted_indices()
            return X[train], X[test]
        rows = np.concatenate([train, test])
        if X.dtype != np.float64:
            X = (X[rows] if columns is None else X[np.ix_(rows, columns)]).astype(np.float64)
            rows = np.arange(len(rows))
            columns = None
        column_starts = None if columns is None else np.array([0, len(columns)])
        sizes = np.array([0, len(rows)]), np.array([len(train)])
        table, _ = stack(X, rows, *sizes, columns, column_starts, *scaler)
        return table[: len(train)], table[len(train) :]
