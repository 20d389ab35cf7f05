"""A job's estimator, targets and weights, taken apart and checked once for many fits.

Whatever is unusual raises ValueError here. Such fits are then done one by one, and meet the
estimator's own errors.
"""

import contextlib
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import _safe_indexing  # public, despite its name

from svmfast._dual._stack import Scaler
from svmfast._estimators._validation import check_targets, check_weights
from svmfast._jobs._job import Fit
from svmfast._types import Floats, Indices


class Steps(NamedTuple):
    scaler: Scaler
    estimator: Any
    weights_name: str  # the argument of `fit` that has the last step's weights


def scaler_and_estimator(estimator: Any) -> Steps:
    """Of a lone estimator, or of a pipeline with at most a StandardScaler before it."""
    if type(estimator) is not Pipeline:
        return Steps(Scaler(), estimator, "sample_weight")
    *earlier, (name, last) = estimator.steps
    scalers = [step for _, step in earlier if step not in (None, "passthrough")]
    if estimator.verbose or len(scalers) > 1 or len(dict(estimator.steps)) <= len(earlier):
        raise ValueError("The pipeline must run its own steps.")
    scaler = Scaler()
    for step in scalers:
        is_standard = type(step) is StandardScaler
        if not (is_standard and type(step.with_mean) is type(step.with_std) is bool):
            raise ValueError("The pipeline must run its own steps.")
        scaler = Scaler(step.with_mean, step.with_std)
    return Steps(scaler, last, f"{name}__sample_weight")


def are_rows(rows: Any) -> bool:
    """Whether they have the form that compiled code takes, whatever their values."""
    if type(rows) is not np.ndarray:
        return False
    return rows.dtype == np.int64 and rows.ndim == 1 and len(rows) > 0 and rows.flags.c_contiguous


class FoldInputs:
    """Checks each y and each array of weights once. It lasts no longer than its fits do."""

    def __init__(self, steps: Steps, n_rows: int) -> None:
        self.steps = steps
        self._n_rows = n_rows
        self._dtype = None if is_classifier(steps.estimator) else np.float64
        self._ys: dict[int, Any] = {}
        self._weights: dict[int, Floats] = {}

    def rows(self, rows: Indices | None) -> Indices:
        if rows is None:
            return np.arange(self._n_rows, dtype=np.int64)
        if not are_rows(rows) or rows.view(np.uint64).max() >= self._n_rows:  # or below 0
            raise ValueError("These are not numbers of rows.")
        return rows

    def y(self, fit: Fit, rows: Indices) -> Any:
        """Rows that no fit uses may hold anything."""
        if fit.y is None:
            return None
        if id(fit.y) not in self._ys:
            self._ys[id(fit.y)] = None
            if len(np.shape(fit.y)) != 1 or len(fit.y) != self._n_rows:
                raise ValueError("y is not a vector with an entry for each row.")
            with contextlib.suppress(ValueError):
                self._ys[id(fit.y)] = self._checked(fit.y, self._n_rows)
        y = self._ys[id(fit.y)]
        return self._checked(_safe_indexing(fit.y, rows), len(rows)) if y is None else y[rows]

    def _checked(self, y: Any, n_rows: int) -> Any:
        if len(np.shape(y)) != 1:
            raise ValueError("y is not a vector.")
        return check_targets(self.steps.estimator, y, n_rows, self._dtype)

    def weights(self, fit: Fit, rows: Indices) -> Floats:
        if not fit.params:
            return np.ones(len(rows))
        if list(fit.params) != [self.steps.weights_name]:
            raise ValueError("The fit has other arguments than weights.")
        (given,) = fit.params.values()
        if id(given) not in self._weights:
            self._weights[id(given)] = check_weights(given, self._n_rows)
        weights = self._weights[id(given)][rows]
        if not weights.any():
            raise ValueError("No row has weight.")
        return weights
