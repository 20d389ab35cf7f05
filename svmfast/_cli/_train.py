"""`svmfast train`: the job of LIBSVM's svm-train."""

import math

import numpy as np

from svmfast._cli._arguments import Arguments
from svmfast._cli._kernel_predictor import KernelPredictor
from svmfast._cli._overwrite import model_target
from svmfast._cli._scores import LAPLACE, score_lines
from svmfast._cli._trainer import Trainer
from svmfast._dual._probability import N_FOLDS
from svmfast._io._density_marks import marks_of
from svmfast._io._model_file import write_model
from svmfast._types import Floats, Indices

# As in LIBSVM, errors beyond this many standard deviations are left out of SVR's Laplace fit.
_OUTLIER_DEVIATIONS = 5


def train(arguments: Arguments) -> list[str]:
    if arguments.n_folds:
        return _cross_validate(Trainer(arguments), arguments)
    model_path = model_target(arguments.files)
    trainer = Trainer(arguments)
    data = trainer.data
    file, lines = trainer.fit_all(summarize=not arguments.quiet)
    if arguments.probability and file.task == "novelty":
        values = KernelPredictor(file, data.rows.X, data.context).decision_values()
        file = file._replace(marks=marks_of(values.ravel()))
    elif arguments.probability and file.task == "regression":
        scale = _laplace_scale(trainer)
        file = file._replace(prob_a=np.array([scale]))
        lines.insert(0, f"{LAPLACE} {scale:g}")
    write_model(file, model_path)
    return [] if arguments.quiet else lines


def _cross_validate(trainer: Trainer, arguments: Arguments) -> list[str]:
    data = trainer.data
    folds = data.requested_folds(arguments.n_folds)
    predicted, lines = _predictions(trainer, folds, summarize=not arguments.quiet)
    return lines + score_lines(predicted, data.y, data.task)


def _laplace_scale(trainer: Trainer) -> float:
    """Of the distribution of a regression's errors on held-out rows."""
    predicted, _ = _predictions(trainer, trainer.data.folds(N_FOLDS), summarize=False)
    errors = np.abs(trainer.data.y - predicted)
    return float(errors[errors <= _OUTLIER_DEVIATIONS * math.sqrt(2) * errors.mean()].mean())


def _predictions(
    trainer: Trainer, folds: list[Indices], summarize: bool
) -> tuple[Floats, list[str]]:
    from svmfast._cli._cross_validation import CrossValidation  # a plain fit starts sooner without

    return CrossValidation(trainer, folds).predictions(summarize)
