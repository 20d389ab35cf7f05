"""Fits of one training set along C, which share their set-up and start from one another."""

import copy
import math
from typing import Any

import numpy as np

from svmfast._base import BaseSVM, Fit
from svmfast._types import Floats
from svmfast._validation import box_bounds
from svmfast._warm import LastFit


class Path:
    """Takes over `model`, an SVC or SVR with C=1 and valid parameters."""

    def __init__(self, model: BaseSVM, X: Any, y: Any, sample_weight: Floats | None) -> None:
        self._model = model
        self._setup, self._weights = model._set_up(X, y, sample_weight)
        self._last: tuple[float, Fit] | None = None

    def fit(self, C: float) -> Any:
        """A new fitted model. C must be no smaller than in the last call."""
        model: Any = copy.copy(self._model)
        model.C = C
        fit = model._solve(self._setup, box_bounds(C, self._weights), self._start(float(C)))
        # The sigmoid kernel has many KKT points, and a score should be that of a cold fit's.
        reusable = not model.fit_status_ and model.kernel != "sigmoid"
        self._last = (float(C), fit) if reusable else None
        return model

    def _start(self, C: float) -> LastFit | None:
        if self._last is None:
            return None
        old_C, fit = self._last
        growth = C / old_C
        last = LastFit(
            len(self._weights), fit.support, fit.dual_coef, growth if growth < math.inf else 1.0
        )
        # A pair that touches no bound has the same KKT gap in any larger box. Its sigmoid may
        # change, though, since that comes from other problems.
        if not getattr(self._model, "probability", False):
            bounds = box_bounds(old_C, self._weights)
            last.settled = {
                index: pair
                for index, pair in enumerate(fit.pairs)
                if (np.abs(pair.coef) < bounds.take(pair.rows)).all()
            }
        return last
