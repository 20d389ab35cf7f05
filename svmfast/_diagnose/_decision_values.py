"""Decision values on the training rows, computed afresh in float64.

Dropped rows may hold anything, so they are kept apart and change no other row's value. If the
kernel cannot take them, their own values are NaN.
"""

import abc
import contextlib
from typing import Any

import numpy as np

from svmfast._data._gram_check import call_kernel
from svmfast._data._samples import to_samples
from svmfast._dual._formulations import FORMULATIONS
from svmfast._kernel._operator import FormulaOperator, PrecomputedOperator
from svmfast._model._model import Model
from svmfast._model._predictor import Predictor
from svmfast._parallel._context import Context
from svmfast._types import Floats, Indices, Table


class DecisionValues(abc.ABC):
    """Rows are int32 indices into X, and `is_kept` is a mask over X."""

    def __init__(self, is_kept: Any) -> None:
        self._is_kept = is_kept

    def of_problem(self, rows: Indices, coef: Floats, intercept: float) -> tuple[Floats, float]:
        """The values on one problem's `rows`, which have these coefficients, and |w|^2."""
        rows = rows.astype(np.int32)
        if not coef.any():
            return np.full(len(rows), intercept), 0.0
        kept = self._is_kept[rows]
        values = np.full(len(rows), np.nan)
        values[kept], squared_norm = self._on_kept(rows[kept], coef[kept], intercept)
        if not kept.all():
            used = np.flatnonzero(coef)
            with contextlib.suppress(ValueError), np.errstate(all="ignore"):
                values[~kept] = self._on_dropped(rows[~kept], rows[used], coef[used], intercept)
        return values, squared_norm

    @abc.abstractmethod
    def _on_kept(self, rows: Indices, coef: Floats, intercept: float) -> tuple[Floats, float]:
        """`of_problem`, for rows that are all kept."""

    @abc.abstractmethod
    def _on_dropped(
        self, rows: Indices, support: Indices, coef: Floats, intercept: float
    ) -> Floats:
        """The values on `rows`. Raises ValueError if the kernel cannot take them."""


class FormulaValues(DecisionValues):
    def __init__(self, model: Model, X: Table, is_kept: Any, context: Context) -> None:
        super().__init__(is_kept)
        self._model = model
        self._X = X
        self._place_in_K = (np.cumsum(is_kept) - 1).astype(np.int32)
        samples = to_samples(X if is_kept.all() else X[np.flatnonzero(is_kept)], context.n_threads)
        self.kept_samples = samples
        # Coefficients that sum to 0 give the same w from any origin m: w.x = w.(x - m) + w.m.
        self._along_centre = np.zeros(len(samples))
        if model.kernel.kind.linear and FORMULATIONS[model.formulation].task != "novelty":
            samples, self._along_centre, _ = samples.near_origin(context.n_threads)
        self._K = FormulaOperator(model.kernel, samples, samples, context)

    def _on_kept(self, rows: Indices, coef: Floats, intercept: float) -> tuple[Floats, float]:
        places = self._place_in_K[rows]
        used = np.flatnonzero(coef)
        sums = self._K.matmul(places, places[used], coef[used])
        return sums + (intercept + self._along_centre[places] @ coef), float(coef @ sums)

    def _on_dropped(
        self, rows: Indices, support: Indices, coef: Floats, intercept: float
    ) -> Floats:
        whole = self._model
        vectors = self._X[support]
        model = Model(
            whole.formulation, whole.kernel, vectors, coef[None], np.array([intercept]), support
        )
        context = self._K.context
        return Predictor(model, self._X.shape[1], context).decision(self._X[rows], context)[:, 0]


class PrecomputedValues(DecisionValues):
    def __init__(self, matrix: Any, is_kept: Any, context: Context) -> None:
        super().__init__(is_kept)
        self._K = PrecomputedOperator(matrix, context)
        self._K_of_dropped: PrecomputedOperator | None = self._K

    def _on_kept(self, rows: Indices, coef: Floats, intercept: float) -> tuple[Floats, float]:
        used = np.flatnonzero(coef)
        sums = self._K.matmul(rows, rows[used], coef[used])
        return sums + intercept, float(coef @ sums)

    def _on_dropped(
        self, rows: Indices, support: Indices, coef: Floats, intercept: float
    ) -> Floats:
        if self._K_of_dropped is None:
            return np.full(len(rows), np.nan)
        return self._K_of_dropped.matmul(rows, support, coef) + intercept


class CallableValues(PrecomputedValues):
    """`as_fitted` is X as the fit showed it to the function, which may be without dropped rows."""

    def __init__(
        self, function: Any, X: Any, as_fitted: Any, is_kept: Any, context: Context
    ) -> None:
        super().__init__(call_kernel(function, as_fitted, as_fitted), is_kept, context)
        if as_fitted is not X:
            self._K_of_dropped = None
            with contextlib.suppress(ValueError), np.errstate(all="ignore"):
                matrix = call_kernel(function, X, as_fitted)
                self._K_of_dropped = PrecomputedOperator(matrix, context)
