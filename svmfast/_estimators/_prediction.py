"""How an estimator keeps its Model and Predictor until its public attributes change."""

import abc
import copy
from typing import Any, ClassVar

import numpy as np

from svmfast._estimators._stored import StoredEstimator
from svmfast._model._model import Model
from svmfast._model._predictor import Predictor
from svmfast._parallel._context import Context


def content(values: Any) -> tuple[Any, ...]:
    """For a stamp: it changes with the numbers, also if they are edited in place."""
    array = np.asarray(values)
    return array.shape, array.dtype, array.tobytes()


class KeepsPredictor(StoredEstimator, metaclass=abc.ABCMeta):
    """A subclass makes a Model from its attributes, and says how to tell that they have changed.

    Its `fit` sets `_made` to a new dict.
    """

    # The tables that are too large to compare at each prediction. A Predictor derives its own from
    # them, so they are read-only once a Model has been made.
    _read_only: ClassVar[tuple[str, ...]] = ()
    # False if X is made a finite Table before the Predictor gets it.
    _in_place: ClassVar[bool] = True
    _made: dict[str, Any]  # derived on first use, and never pickled

    @abc.abstractmethod
    def _make_model(self) -> Model:
        """Check the attributes, since compiled code trusts a Model. Copy those whose `content` is
        in the stamp."""

    @abc.abstractmethod
    def _stamp(self) -> tuple[Any, ...]:
        """All that the Model is made from, but for the read-only tables. It is asked first, so it
        may raise NotFittedError."""

    def _model(self) -> Model:
        """The Model that the public attributes describe."""
        stamp = self._stamp()
        arrays: list[Any] = []
        for name in self._read_only:
            table = getattr(self, name)
            if hasattr(table, "indptr"):
                arrays += table.data, table.indices, table.indptr
            else:
                arrays.append(table)
        stamp += tuple(map(id, arrays))
        model: Model
        old_stamp, _, model = self._made.get("model", (None, None, None))
        if stamp != old_stamp:
            model = self._make_model()
            for array in arrays:
                if isinstance(array, np.ndarray):
                    array.flags.writeable = False
            self._made["model"] = stamp, arrays, model  # holding the arrays keeps their ids taken
        return model

    def _predictor(self, n_features: int, context: Context) -> Predictor:
        model = self._model()
        predictor: Predictor | None = self._made.get("predictor")
        if predictor is None or predictor.model is not model or predictor.n_features != n_features:
            predictor = Predictor(model, n_features, context, self._in_place)
            self._made["predictor"] = predictor
        return predictor

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._read_only:
            value = copy.deepcopy(value)  # the caller's own array must stay writable
        super().__setattr__(name, value)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._made = {}
