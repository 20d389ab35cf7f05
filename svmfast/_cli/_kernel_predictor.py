"""What LIBSVM predicts from a model file."""

import numpy as np

from svmfast._io._conversion import least_width, to_model
from svmfast._io._csr import CSR
from svmfast._io._density_marks import probabilities_of
from svmfast._io._model_file import ModelFile
from svmfast._model._model import reordered_pairs
from svmfast._model._predictor import Predictor
from svmfast._parallel._context import Context
from svmfast._types import Floats


class KernelPredictor:
    """Column j of X is index j."""

    def __init__(self, file: ModelFile, X: CSR, context: Context) -> None:
        width = max(X.shape[1], file.vectors.shape[1])
        model = to_model(file, zero_based=True, width=width)
        if file.kernel.kind.precomputed:
            width = least_width(model)
            if X.shape[1] <= width:
                raise ValueError(
                    f"the model needs kernel values up to index {width}, but the highest index is "
                    f"{X.shape[1] - 1}"
                )
            X = CSR.of(X.only(X.indices > 0), -1)
        self._file = file
        self._X = X.with_width(width).table()
        self._context = context
        self._order = model.label_order
        self._predictor = Predictor(model, width, context, in_place=False)

    def predict(self, probability: bool) -> tuple[Floats, Floats | None]:
        """The predictions. With `probability`, also those of the file's labels, or of 1 and -1,
        and each prediction is then the likeliest."""
        file = self._file
        if file.task == "regression":
            return self.decision_values().ravel(), None
        if probability and file.marks is not None:
            values = self.decision_values().ravel()
            return np.where(values > 0, 1.0, -1.0), probabilities_of(values, file.marks)
        if probability and file.task == "classification":
            probabilities = self._predictor.probabilities(self._X, self._context)
            if self._order is not None:
                probabilities = probabilities[:, self._order]
            return file.labels[probabilities.argmax(axis=1)], probabilities
        labels = np.array([-1, 1]) if file.task == "novelty" else np.sort(file.labels)
        return labels[self._predictor.labels(self._X, self._context)], None

    def decision_values(self) -> Floats:
        """As LIBSVM's svm_predict_values gives them: a column for each pair of the file's labels,
        positive for its first. Other models have one column."""
        values = self._predictor.decision(self._X, self._context)
        if self._file.task != "classification":
            return values
        if self._order is None:  # one class has no pair
            return values[:, :0]
        pairs, signs = reordered_pairs(self._order)
        return values[:, pairs] * signs + 0.0  # no "-0"
