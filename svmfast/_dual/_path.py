"""Fits along a path of C, for a search."""

import contextlib
import copy
import math
from collections.abc import Sequence

from svmfast._dual._fit import Report, fit_each_C
from svmfast._dual._formulations import Parameters
from svmfast._dual._training_set import TrainingSet
from svmfast._dual._warm_start import WarmStart
from svmfast._model._model import Model

_MAX_AT_ONCE = 32  # values of C in one solve; by then the shared work is a small part of each
_ARRAYS = 2  # of packed coefficients for each C: the solution's and the model's


class CPath:
    """Call `fit` with each of the ascending `Cs` in turn. The fits share their training set, and
    start from one another. Several are solved at once, as far as the context's memory allows."""

    def __init__(self, data: TrainingSet, parameters: Parameters, Cs: Sequence[float]) -> None:
        self._data = data
        targets = data.targets
        self._parameters = parameters
        kernel = data.kernel
        # An indefinite kernel has many KKT points, and each fit should end where a cold one does.
        self._is_warm = kernel.kind.semidefinite(kernel)
        # So should a fit that max_iter cuts short, which would have to be repeated.
        self._ahead: list[float] = []
        if self._is_warm and parameters.max_iter < 0:
            least_weight = targets.weights.min(initial=math.inf, where=targets.weights > 0)
            weights = float(least_weight), float(targets.weights.max())
            self._ahead = [C for C in Cs if C * weights[0] > 0 and C * weights[1] < math.inf]
        n_bytes = 8 * _ARRAYS * len(targets.weights) * max(targets.n_classes - 1, 1)
        self._n_at_once = int(min(data.K.context.cache_bytes / n_bytes, _MAX_AT_ONCE))
        self._ready: dict[float, tuple[Model, Report]] = {}
        self._last: tuple[Model, float] | None = None

    def fit(self, C: float) -> tuple[Model, Report]:
        if self._ahead[:1] == [C]:
            self._fit_ahead()
        last = self._last
        self._last = None
        ready = self._ready.pop(C, None)
        if ready is not None and not ready[1].outcome:
            model, report = ready
        else:  # where a fit from the one before has not converged, a cold one may
            warm = None if last is None or ready is not None else self._start(*last, C)
            model, report = self._fit_each([C], warm)[0]
        if self._is_warm and not report.outcome:
            self._last = model, C
        return model, report

    def _fit_each(self, Cs: list[float], warm: WarmStart | None) -> list[tuple[Model, Report]]:
        parameters = copy.deepcopy(self._parameters)  # so that every C draws the same folds
        return fit_each_C(self._data, parameters, Cs, warm)

    def _start(self, model: Model, old_C: float, C: float) -> WarmStart:
        assert model.support is not None
        return WarmStart.of(model, self._data.places_of(model.support), C / old_C)

    def _fit_ahead(self) -> None:
        """If that fails, the fits go one by one, and the error meets only the C that it is for."""
        Cs = self._ahead[: self._n_at_once]
        rest = self._ahead[self._n_at_once :]
        self._ahead = []
        if len(Cs) > 1:
            with contextlib.suppress(ValueError):
                fits = self._fit_each(Cs, None)
                self._ready = dict(zip(Cs, fits, strict=True))
                self._ahead = rest
