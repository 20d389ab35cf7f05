"""`svmfast predict`: the job of LIBSVM's svm-predict."""

from collections.abc import Iterator

import numpy as np

from svmfast._cli import _summary
from svmfast._cli._arguments import Arguments, UsageError
from svmfast._cli._overwrite import check_target
from svmfast._data._check import as_table, widened
from svmfast._io._conversion import least_width, to_model
from svmfast._io._data_file import read_data
from svmfast._io._density_marks import probabilities_of
from svmfast._io._model_file import ModelFile, read_model
from svmfast._io._output_file import write_lines
from svmfast._model._model import reordered_pairs
from svmfast._model._predictor import Predictor
from svmfast._parallel._context import Context
from svmfast._parallel._threads import thread_count
from svmfast._types import Floats, Table


def predict(arguments: Arguments) -> list[str]:
    data_path, model_path, output_path = arguments.files
    if arguments.probability and arguments.decision_values:
        raise UsageError("-b 1 and --decision-values fill the same columns, so give one of them")
    check_target(output_path, [data_path, model_path])
    file = read_model(model_path, zero_based=True)
    lines = []
    if file.prob_a is None and file.marks is None:
        if arguments.probability:
            raise ValueError(f"{model_path}: the model does not support probability estimates")
    elif not arguments.probability:
        lines.append("Model supports probability estimates, but disabled in prediction.")
    elif file.task == "regression" and file.prob_a is not None:
        lines.append(f"{_summary.LAPLACE}{file.prob_a[0]:g}")

    data = read_data(data_path, needs_labels=False)
    try:
        predictor = FilePredictor(file, data.X, Context(thread_count(arguments.n_threads)))
        predicted, columns = predictor.predict(probability=bool(arguments.probability))
        if arguments.decision_values:
            columns = predictor.decision_values()
    except ValueError as error:
        raise ValueError(f"{data_path}: {error}") from None
    number_format = ".17g" if arguments.decision_values else "g"
    write_lines(output_path, _output_lines(file, predicted, columns, number_format))
    if data.labelled:
        lines += _summary.score_lines(predicted, data.y, file.task, is_test=True)
    return [] if arguments.quiet else lines


class FilePredictor:
    """What LIBSVM predicts from a model file for X, whose column j is a data file's index j."""

    def __init__(self, file: ModelFile, X: Table, context: Context) -> None:
        model = to_model(file, zero_based=True)
        width = least_width(model)
        if file.kernel.kind.precomputed:
            if X.shape[1] <= width:
                raise ValueError(
                    f"the model needs kernel values up to index {width}, but the highest index is "
                    f"{X.shape[1] - 1}"
                )
            X = X[:, 1 : width + 1]
        elif X.shape[1] < width:
            X = widened(X, width)
        self._file = file
        self._X = as_table(X)
        self._context = context
        self._order = model.label_order
        self._predictor = Predictor(model, X.shape[1], context)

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


def _output_lines(
    file: ModelFile, predicted: Floats, columns: Floats | None, number_format: str
) -> Iterator[str]:
    if columns is None:
        yield from (f"{prediction:.17g}" for prediction in predicted.tolist())
        return
    if file.task == "classification":
        yield "labels" + "".join(f" {label}" for label in file.labels)
    elif columns.shape[1] == 2:  # a one-class model's probabilities
        yield "label normal outlier"
    for prediction, row in zip(predicted.tolist(), columns, strict=True):
        yield f"{prediction:.17g}" + "".join(f" {value:{number_format}}" for value in row.tolist())
