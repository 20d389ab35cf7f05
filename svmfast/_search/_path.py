"""Fits of one training set along C, which share their set-up and start from one another."""

import copy
import math
from typing import Any

import numpy as np

from svmfast._common._types import Floats
from svmfast._common._validation import box_bounds
from svmfast._estimators._base import BaseSVM, Fit
from svmfast._estimators._voting import VotingSVM
from svmfast._search._pair_path import PairPath
from svmfast._training._warm import LastFit

# A PairPath takes about 100 bytes a variable, and each row is a variable of k - 1 pairs.
_MAX_FLAT_VARIABLES = 2_000_000


class Path:
    """Takes over `model`, an SVC or SVR with C=1 and valid parameters."""

    def __init__(self, model: BaseSVM, X: Any, y: Any, sample_weight: Floats | None) -> None:
        self._model = model
        self._setup, self._weights = model._set_up(X, y, sample_weight)
        self._last: tuple[float, Fit] | None = None
        self._pairs: PairPath | None = None
        if (
            isinstance(model, VotingSVM)
            and not model._wants_probability()
            and model.kernel not in ("linear", "sigmoid")
            and len(model.classes_) > 2
            and (len(model.classes_) - 1) * len(self._weights) <= _MAX_FLAT_VARIABLES
        ):
            self._pairs = PairPath(self._setup.targets, len(model.classes_), self._weights)

    def fit(self, C: float) -> Any:
        """A new fitted model. C must be no smaller than in the last call."""
        model: Any = copy.copy(self._model)
        model.C = C
        fit = model._solve(self._setup, box_bounds(C, self._weights), self._start(float(C)))
        # The sigmoid kernel has many KKT points, and a score should be that of a cold fit.
        reusable = not model.fit_status_ and model.kernel != "sigmoid"
        self._last = (float(C), fit) if reusable else None
        return model

    def _start(self, C: float) -> LastFit | None:
        n_rows = len(self._weights)
        if self._pairs is not None:  # this leaves the estimator only to pack the pairs
            solved = LastFit(n_rows, np.empty(0, int), np.empty((1, 0)), 1.0)
            solved.settled = self._pairs.solve(self._setup.trainer, C)
            return solved
        if self._last is None:
            return None
        old_C, fit = self._last
        growth = C / old_C
        return LastFit(n_rows, fit.support, fit.dual_coef, growth if growth < math.inf else 1.0)
