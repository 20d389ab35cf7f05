"""`svmfast train`: the job of LIBSVM's svm-train."""

import math
import os

import numpy as np

from svmfast._cli import _summary
from svmfast._cli._arguments import Arguments
from svmfast._cli._overwrite import check_target
from svmfast._cli._predict import FilePredictor
from svmfast._cli._trainer import Trainer
from svmfast._dual._probability import N_FOLDS
from svmfast._io._data_file import read_data
from svmfast._io._density_marks import marks_of
from svmfast._io._model_file import write_model

# As in LIBSVM, errors beyond this many standard deviations are left out of SVR's Laplace fit.
_OUTLIER_DEVIATIONS = 5


def train(arguments: Arguments) -> list[str]:
    data_path = arguments.files[0]
    if arguments.n_folds:
        return _cross_validate(Trainer(arguments, read_data(data_path)), arguments)
    model_path = os.path.basename(data_path) + ".model"
    if len(arguments.files) > 1:
        model_path = arguments.files[1]
    check_target(model_path, [data_path])

    trainer = Trainer(arguments, read_data(data_path))
    file, lines = trainer.fit_all(summarize=not arguments.quiet)
    if arguments.probability and file.task == "novelty":
        values = FilePredictor(file, trainer.data.X, trainer.context).decision_values()
        file = file._replace(marks=marks_of(values.ravel()))
    elif arguments.probability and file.task == "regression":
        scale = _laplace_scale(trainer)
        file = file._replace(prob_a=np.array([scale]))
        lines.insert(0, f"{_summary.LAPLACE} {scale:g}")
    write_model(file, model_path)
    return [] if arguments.quiet else lines


def _cross_validate(trainer: Trainer, arguments: Arguments) -> list[str]:
    folds = trainer.requested_folds()
    predicted, lines = trainer.cross_validate(folds, summarize=not arguments.quiet)
    return lines + _summary.score_lines(predicted, trainer.data.y, trainer.task, is_test=False)


def _laplace_scale(trainer: Trainer) -> float:
    """Of the distribution of a regression's errors on held-out rows."""
    predicted, _ = trainer.cross_validate(trainer.folds(N_FOLDS), summarize=False)
    errors = np.abs(trainer.data.y - predicted)
    return float(errors[errors <= _OUTLIER_DEVIATIONS * math.sqrt(2) * errors.mean()].mean())
