"""`svmfast linear`: the job of LIBLINEAR's train, for its SVMs."""

from dataclasses import replace

import numpy as np

from svmfast._cli._arguments import Arguments, UsageError
from svmfast._cli._linear_search import search_lines
from svmfast._cli._linear_trainer import LinearTrainer
from svmfast._cli._overwrite import model_target
from svmfast._cli._scores import score_lines
from svmfast._cli._training_data import ALL_ROWS
from svmfast._io._linear_model_file import write_linear_model


def linear(arguments: Arguments) -> list[str]:
    if arguments.searches:
        if "-s" not in arguments.flags:
            arguments = replace(arguments, solver=2)
        if arguments.solver not in (2, 11):
            raise UsageError(f"-C searches with -s 2 or -s 11; got -s {arguments.solver}")
        return search_lines(LinearTrainer(arguments), arguments)
    if arguments.n_folds:
        return _cross_validate(LinearTrainer(arguments), arguments)
    model_path = model_target(arguments.files)
    trainer = LinearTrainer(arguments)
    fitted = trainer.fit(ALL_ROWS, trainer.parameters)
    lines = [] if arguments.quiet else list(trainer.summary(fitted, ALL_ROWS))
    write_linear_model(fitted.file, model_path)
    return lines


def _cross_validate(trainer: LinearTrainer, arguments: Arguments) -> list[str]:
    data = trainer.data
    predicted = np.empty(len(data.y))
    lines: list[str] = []
    for held_out in data.with_progress_bar(data.requested_folds(arguments.n_folds), "fold"):
        rows = data.rows_outside(held_out)
        fitted = trainer.fit(rows, trainer.parameters)
        predicted[held_out] = trainer.predictions(fitted.file, held_out)
        if not arguments.quiet:
            lines += trainer.summary(fitted, rows)
    return lines + score_lines(predicted, data.y, data.task)
