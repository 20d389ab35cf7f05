"""Probabilities for a model with a score for each class, from the scores of held-out rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from svmfast._linear._problem import Parameters
from svmfast._model._plain_weights import largest_outputs
from svmfast._model._vector_scaling import fit_lines
from svmfast._types import Floats, Indices

# Three folds of three gave a lower log loss on small data than three of five, at the same cost.
_N_FOLDS = 3
# C makes up for a fold's missing rows. So its scores are as large as the model's, and the model is
# a nearer start.
C_FACTOR = _N_FOLDS / (_N_FOLDS - 1)
# A fold starts from a model that has seen its rows, which would show if it stopped too soon. Tiny
# scores are a tiny part of the objective, so below this deviation the tolerance shrinks with them.
_FOLD_TOL = 1e-3
_USUAL_DEVIATION = 0.25
_LEAST_TOL = 1e-12
# No further fold is fitted once the held-out rows have this many errors, and these for each output.
# Fitting a sigmoid to a hundred errors adds about a third of a percent to the log loss.
_ENOUGH_ERRORS = 100
_ERRORS_PER_OUTPUT = 3
# Of a fold's scores, about so many are used, but this many rows for each class up to the most.
_USUAL_SCORES = 2**20
_ROWS_PER_CLASS = 8
_MOST_SCORES = 2**22
_SAMPLE_ROWS = 200
_ABSENT = -700.0  # the logit of a class without weight

Scorer = Callable[[Indices], Floats]  # a model's outputs on some training rows
# Fits on these ascending rows to this tolerance, from the model, and with C times C_FACTOR.
Refit = Callable[[Indices, float], Scorer]


def calibration_of(
    model: Scorer, refit: Refit, y: Any, weights: Any, parameters: Parameters
) -> Floats:
    """A slope and an offset for each output. Rows count by their weights, whatever `class_weight`
    says. The same data always gives the same folds."""
    n_classes = len(parameters.classes)
    has_weight = weights > 0
    counts = np.bincount(y[has_weight], minlength=n_classes)
    (present,) = counts.nonzero()
    lines = np.zeros((n_classes, 2))
    lines[:, 1] = _ABSENT
    if len(present) == 1:
        lines[present] = 0
    else:
        (dealt,) = (has_weight & (counts > 1)[y]).nonzero()  # a class's only row is never left out
        if len(dealt):
            rows, scores = _held_out(model, refit, dealt, y, has_weight, parameters)
        else:
            (rows,) = has_weight.nonzero()
            scores = model(rows)
        scores = scores * (-0.5, 0.5) if n_classes == 2 else scores.take(present, axis=1)
        labels = present.searchsorted(y[rows]).astype(np.int64, copy=False)
        lines[present] = fit_lines(scores, labels, weights[rows])
    if n_classes > 2:
        return lines
    (first_slope, first_offset), (slope, offset) = lines.tolist()
    return np.array([[(first_slope + slope) / 2, offset - first_offset]])


def _held_out(
    model: Scorer, refit: Refit, dealt: Indices, y: Any, has_weight: Any, parameters: Parameters
) -> tuple[Indices, Floats]:
    """Some of the `dealt` rows, and their outputs from fits without them. Every class is spread
    evenly over the folds."""
    n_classes = len(parameters.classes)
    n_scores = min(max(_USUAL_SCORES, _ROWS_PER_CLASS * n_classes**2), _MOST_SCORES)
    np.random.default_rng(0).shuffle(dealt)
    dealt = dealt[y[dealt].astype(np.min_scalar_type(n_classes)).argsort(kind="stable")]
    sample = np.sort(dealt[:: 1 + len(dealt) // _SAMPLE_ROWS // _N_FOLDS * _N_FOLDS])
    on_sample = model(sample)
    deviation = float(on_sample.std(axis=0).max())
    tol = max(_FOLD_TOL * min(deviation / _USUAL_DEVIATION, 1), _LEAST_TOL)

    all_rows = []
    all_scores = []
    n_errors = 0
    for number in range(min(_N_FOLDS, len(dealt))):
        left_out = dealt[number::_N_FOLDS]
        is_kept = has_weight.copy()
        is_kept[left_out] = False
        fold = refit(is_kept.nonzero()[0], tol)
        rows = np.sort(left_out[:: 1 + len(left_out) * n_classes // n_scores])
        scores = fold(rows)
        if parameters.l1 or not parameters.squared:
            seen = is_kept[sample]
            scores = _rescaled(scores, fold(sample[seen]), on_sample[seen])
        all_rows.append(rows)
        all_scores.append(scores)
        n_errors += int(np.count_nonzero(largest_outputs(scores) != y[rows]))
        enough = _ENOUGH_ERRORS + _ERRORS_PER_OUTPUT * scores.shape[1]
        if n_errors >= enough or len(rows) < len(left_out):
            break
    return np.concatenate(all_rows), np.concatenate(all_scores)


def _rescaled(scores: Floats, of_fold: Floats, of_model: Floats) -> Floats:
    """A fold's scores in the model's units, from what both give to rows that both have seen.

    Under a loss or penalty with a kink, a class that no plane helps gets a w of about 0. Its size
    then differs many times over from one fit to the next.
    """
    deviations = of_fold.std(axis=0)
    factors = of_model.std(axis=0) / np.where(deviations > 0, deviations, np.inf)
    rescaled: Floats = (scores - of_fold.mean(axis=0)) * factors + of_model.mean(axis=0)
    return rescaled
