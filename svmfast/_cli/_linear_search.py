"""`svmfast linear -C`: LIBLINEAR's search for C, and in regression for p, over its own values."""

import math
import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from svmfast._cli._arguments import Arguments
from svmfast._cli._linear_trainer import LinearTrainer
from svmfast._cli._scores import score
from svmfast._cli._training_data import SEARCH_FOLDS
from svmfast._linear._warm_start import Start
from svmfast._types import Indices

_LARGEST_C = {"classification": 2.0**10, "regression": 2.0**20}
_N_EPSILONS = 20
# C stops doubling once the weights of every fold have rested so many times in a row. They rest if
# they move by less than this share, which halves with each doubling as they near their limit.
_N_RESTS = 5
_REST = 1e-3


class _Point(NamedTuple):
    C: float
    epsilon: float
    score: float


def search_lines(trainer: LinearTrainer, arguments: Arguments) -> list[str]:
    """Of equal scores, the first wins."""
    data = trainer.data
    folds = data.requested_folds(arguments.n_folds or SEARCH_FOLDS)
    is_regression = data.task == "regression"
    epsilons = _epsilons(trainer, arguments) if is_regression else [0.0]
    points: list[_Point] = []
    for epsilon in data.with_progress_bar(epsilons, "path"):
        first_C = arguments.C if "-c" in arguments.flags else _first_C(trainer, epsilon)
        points += _path(trainer, folds, min(first_C, _LARGEST_C[data.task]), epsilon)
    if is_regression:
        best = min(points, key=lambda point: point.score)
        last = f"Best C = {best.C:g} Best p = {best.epsilon:g}  CV MSE = {best.score:g}"
    else:
        best = max(points, key=lambda point: point.score)
        last = f"Best C = {best.C:g}  CV accuracy = {best.score:g}%"
    if _LARGEST_C[data.task] < 2 * best.C:
        message = "the best C is the largest that -C tries. Scale the data, or try -v with more -c"
        warnings.warn(message, stacklevel=1)
    lines = [] if arguments.quiet else [_line(point, is_regression) for point in points]
    return [f"Doing parameter search with {len(folds)}-fold cross validation.", *lines, last]


def _line(point: _Point, is_regression: bool) -> str:
    result = f"rate={point.score:g}"
    if is_regression:
        result = f"p={point.epsilon:7.2f}\tMean squared error={point.score:g}"
    return f"log2c={math.log2(point.C):7.2f}\t{result}"


def _epsilons(trainer: LinearTrainer, arguments: Arguments) -> list[float]:
    """Twentieths of the largest label, downwards from -p."""
    largest = float(np.abs(trainer.data.y).max())
    first = _N_EPSILONS - 1 if largest else 0
    if "-p" in arguments.flags and 0 < arguments.epsilon < largest:
        first = min(first, int(arguments.epsilon / (largest / _N_EPSILONS)))
    return [step * largest / _N_EPSILONS for step in range(first, -1, -1)]


def _first_C(trainer: LinearTrainer, epsilon: float) -> float:
    """The power of two below which every C gives much the same predictions, by LIBLINEAR's rule."""
    X = trainer.X
    y = np.abs(trainer.data.y)
    with np.errstate(all="ignore"):
        squares = np.bincount(X.row_of_each_entry(), np.square(X.data), len(y))
        largest_square = squares.max() + np.square(trainer.parameters.bias)
        if trainer.data.task == "regression":
            loss = np.square((y - epsilon).clip(min=0)).sum()
            bound = 0.1**2 * loss / (8 * np.square(y.sum()) * largest_square)
        else:
            bound = 1 / (2 * len(y) * largest_square)
    return float(2 ** np.floor(np.log2(bound))) if 0 < bound < np.inf else math.inf


def _path(
    trainer: LinearTrainer, folds: list[Indices], C: float, epsilon: float
) -> Iterator[_Point]:
    """Each fold starts from its weights at the C before."""
    data = trainer.data
    starts: list[Start | None] = [None] * len(folds)
    predicted = np.empty(len(data.y))
    n_rests = 0
    while _LARGEST_C[data.task] >= C and n_rests < _N_RESTS:
        parameters = trainer.parameters._replace(C=C, epsilon=epsilon)
        n_rests += 1
        for number, held_out in enumerate(folds):
            file, model, _ = trainer.fit(data.rows_outside(held_out), parameters, starts[number])
            predicted[held_out] = trainer.predictions(file, held_out)
            start = Start(model.coef, model.intercept, None)
            if _has_moved(starts[number], start):
                n_rests = 0
            starts[number] = start
        yield _Point(C, epsilon, score(predicted, data.y, data.task))
        C *= 2


def _has_moved(old: Start | None, new: Start) -> bool:
    if old is None:
        return True
    move = np.square(new.coef - old.coef).sum() + np.square(new.intercept - old.intercept).sum()
    return bool(move > _REST**2 * (np.square(new.coef).sum() + np.square(new.intercept).sum()))
