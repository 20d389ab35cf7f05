"""`svmfast predict`: the job of LIBSVM's svm-predict, and of LIBLINEAR's predict."""

import itertools
from collections.abc import Iterator

import numpy as np

from svmfast._cli._arguments import Arguments, UsageError
from svmfast._cli._kernel_predictor import KernelPredictor
from svmfast._cli._linear_predictor import LinearPredictor
from svmfast._cli._overwrite import check_target
from svmfast._cli._scores import LAPLACE, score_lines
from svmfast._io._data_file import read_data, renumber_from_index_one
from svmfast._io._linear_model_file import LinearModelFile
from svmfast._io._model_file import ModelFile, read_model
from svmfast._io._output_file import encoded, write_bytes
from svmfast._io._rows_text import BRIEF, FULL, rows_text
from svmfast._parallel._context import Context
from svmfast._parallel._threads import thread_count
from svmfast._types import FileName, Floats


def predict(arguments: Arguments) -> list[str]:
    data_path, model_path, output_path = arguments.files
    if arguments.probability and arguments.decision_values:
        raise UsageError("-b 1 and --decision-values fill the same columns, so give one of them")
    check_target(output_path, [data_path, model_path])
    context = Context(thread_count(arguments.n_threads))
    file = read_model(model_path, True, context.n_threads)
    lines = _probability_lines(file, model_path, bool(arguments.probability))

    data = read_data(data_path, context.n_threads, needs_labels=False)
    is_linear = isinstance(file, LinearModelFile)
    X = renumber_from_index_one(data) if is_linear else data.X
    try:
        predictor: KernelPredictor | LinearPredictor
        if isinstance(file, LinearModelFile):
            predictor = LinearPredictor(file, X, context)
        else:
            predictor = KernelPredictor(file, X, context)
        predicted, columns = predictor.predict(probability=bool(arguments.probability))
        if arguments.decision_values:
            columns = predictor.decision_values()
    except ValueError as error:
        raise ValueError(f"{data_path}: {error}") from None
    precision = FULL if arguments.decision_values else BRIEF
    write_bytes(output_path, _output(file, predicted, columns, precision))
    if data.is_labelled:
        lines += score_lines(predicted, data.y, file.task, "liblinear" if is_linear else "libsvm")
    return [] if arguments.quiet else lines


def _probability_lines(file: ModelFile | LinearModelFile, path: FileName, asked: bool) -> list[str]:
    """What svm-predict says of the model's probabilities. Raises if they are asked for in vain."""
    if isinstance(file, LinearModelFile):
        if asked and file.solver.loss != "logistic":
            raise ValueError(
                f"{path}: of LIBLINEAR's models, only logistic ones give probabilities"
            )
    elif file.prob_a is None and file.marks is None:
        if asked:
            raise ValueError(f"{path}: the model does not support probability estimates")
    elif not asked:
        return ["Model supports probability estimates, but disabled in prediction."]
    elif file.task == "regression" and file.prob_a is not None:
        return [f"{LAPLACE}{file.prob_a[0]:g}"]
    return []


def _output(
    file: ModelFile | LinearModelFile, predicted: Floats, columns: Floats | None, precision: int
) -> Iterator[bytes]:
    if columns is None:
        return rows_text(predicted[:, None], end_blank=False)
    header = []
    if file.task == "classification":
        header = ["labels" + "".join(f" {label}" for label in file.labels)]
    elif columns.shape[1] == 2:  # a one-class model's probabilities
        header = ["label normal outlier"]
    precisions = [FULL] + [precision] * columns.shape[1]
    rows = rows_text(np.column_stack([predicted, columns]), precisions=precisions, end_blank=False)
    return itertools.chain(encoded(header), rows)
