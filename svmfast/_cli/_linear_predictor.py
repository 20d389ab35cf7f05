"""What LIBLINEAR predicts from a model file."""

import numpy as np

from svmfast._io._csr import CSR
from svmfast._io._linear_model_file import LinearModelFile
from svmfast._model._linear import linear_outputs
from svmfast._parallel._context import Context
from svmfast._types import Floats


class LinearPredictor:
    """Column j of X is index j + 1. Indices past the model's count for nothing."""

    def __init__(self, file: LinearModelFile, X: CSR, context: Context) -> None:
        self._file = file
        weights = file.weights if len(file.weights) else np.zeros((1, len(file.intercept)))
        X = X.with_width(len(weights))
        self._values, _ = linear_outputs(X, weights.T, file.intercept, context.n_threads)
        if not np.isfinite(self._values).all():
            raise ValueError("the model's outputs overflow. Is the file scaled as in training?")

    def predict(self, probability: bool) -> tuple[Floats, Floats | None]:
        """The predictions. With `probability`, also those of a logistic model's labels."""
        file = self._file
        first = self._values[:, 0]
        if file.task == "regression":
            return first, None
        labels = np.array([1, -1]) if file.task == "novelty" else file.labels
        best = (first <= 0).astype(np.intp) if len(labels) == 2 else self._values.argmax(axis=1)
        return labels[best], self._probabilities() if probability else None

    def decision_values(self) -> Floats:
        """As LIBLINEAR's predict_values gives them: a column for each of the file's."""
        return self._values + 0.0  # no "-0"

    def _probabilities(self) -> Floats:
        """Each label's own sigmoid, as a share of their sum."""
        values = self._values
        if len(self._file.labels) == 2:
            with np.errstate(over="ignore"):
                first = 1 / (1 + np.exp(-values))
            return np.hstack([first, 1 - first])
        logs = -np.logaddexp(0, -values)  # since all the sigmoids of a row may round to 0
        shares = np.exp(logs - logs.max(axis=1, keepdims=True))
        probabilities: Floats = shares / shares.sum(axis=1, keepdims=True)
        return probabilities
