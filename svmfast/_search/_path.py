"""The fits of one fold that differ only in C."""

import contextlib
import copy
from typing import Any

from svmfast._dual._fit import Report
from svmfast._dual._ladder import fit_ladder
from svmfast._dual._warm import Start
from svmfast._estimators._base import BaseSVM
from svmfast._model._model import Model


class FitsAlongC:
    """Call it with each of the ascending `Cs` in turn, for a fitted copy of `estimator`, which it
    takes over. The fits share their set-up, start from one another, and do not warn."""

    def __init__(self, estimator: BaseSVM, X: Any, y: Any, weights: Any, Cs: list[float]) -> None:
        self._estimator = estimator
        self._setup = estimator._set_up(X, y, weights)
        kernel = self._setup.kernel
        # An indefinite kernel has many KKT points, and each fit should end where a cold one does.
        self._warm = kernel.kind.semidefinite(kernel)
        # So should a fit that max_iter cuts short, which a ladder would have to repeat.
        self._ahead = Cs if self._warm and estimator.max_iter < 0 else []
        self._ready: dict[float, tuple[Model, Report]] = {}
        self._last: tuple[Model, float] | None = None

    def __call__(self, C: float) -> Any:
        if not self._ready and self._ahead:
            self._climb()
        last = self._last
        self._last = None
        solved = self._ready.pop(C, None)
        fitted = self._with(C)
        if solved and solved[1].outcome:
            last = solved = None
        model, report = fitted._train(self._setup, last and Start(last[0], C / last[1]), solved)
        if self._warm and not report.outcome:
            self._last = model, C
        return fitted

    def _with(self, C: float) -> Any:
        estimator: Any = copy.copy(self._estimator)
        estimator.C = C
        return estimator

    def _climb(self) -> None:
        """If that fails, the fits go one by one, and the error meets only the C that it is for."""
        setup = self._setup
        Cs = self._ahead
        self._ahead = []
        with contextlib.suppress(ValueError):
            goals = (self._with(C)._goal() for C in Cs)
            fits = fit_ladder(setup.trainer, setup.X, setup.targets, goals)
            self._ready = dict(zip(Cs, fits, strict=False))
            self._ahead = Cs[len(fits) :] if fits else []
