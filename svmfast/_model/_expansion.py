"""OLD NAME: this whole file. Use Predictor."""

from collections.abc import Iterator

from svmfast._model._model import Model
from svmfast._model._predictor import Predictor
from svmfast._parallel._context import Context
from svmfast._parallel._pieces import pieces
from svmfast._types import Floats, Indices, Table


class Expansion:
    def __init__(self, model: Model, width: int, n_threads: int) -> None:
        self._predictor = Predictor(model, width, Context(n_threads), in_place=False)

    def batches(self, X: Table) -> Iterator[tuple[slice, Table]]:
        size = self._predictor._batch_rows(X)
        if X.shape[0] <= size:
            yield slice(None), X
            return
        for rows in pieces(X.shape[0], -(-X.shape[0] // -(-X.shape[0] // size))):
            yield rows, X[rows]

    def exact(self, X: Table, n_threads: int) -> Floats:
        return self._predictor._outputs(X, Context(n_threads))

    def winners(self, X: Table, n_threads: int, order: Indices | None = None) -> Indices:
        self._predictor.model = self._predictor.model._replace(label_order=order)
        return self._predictor._winners(X, Context(n_threads))

    def shares(self, X: Table, n_threads: int, order: Indices | None = None) -> Floats:
        self._predictor.model = self._predictor.model._replace(label_order=order)
        return self._predictor._probabilities(X, Context(n_threads))
