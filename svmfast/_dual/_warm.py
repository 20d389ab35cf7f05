"""Warm starts: an earlier model's coefficients as the starting point of new problems."""

import contextlib
from typing import NamedTuple

import numpy as np

from svmfast._dual._problems import Outcome, Problems, Solutions
from svmfast._dual._traces import Recall
from svmfast._dual._trainer import Trainer
from svmfast._model._model import Model
from svmfast._types import Floats, Indices

# A rescaled coefficient that is this close to its bound, relatively, was at its bound.
_AT_BOUND = 1 - 1e-12
# Steps keep the coefficients' sum only to the rounding of the largest. From a start this many
# times larger than its solution, that error could matter.
_MAX_SHRINKAGE = 1e4
_NEARLY_FULL = 0.25  # how far from its bound, relatively, NuSVC's largest may land and be put back


class Start(NamedTuple):
    model: Model  # with the same classes
    growth: float  # the new C over the model's
    places: Indices | None = None  # its vectors' new rows, or -1; None if the rows are the same
    recall: Recall | None = None


def solve_warm(trainer: Trainer, problems: Problems, start: Start) -> Solutions:
    """Solve from the model's coefficients. If that goes wrong, solve cold."""
    model = start.model
    places = start.model.support if start.places is None else start.places
    assert places is not None
    guess = _adapt(problems, model, places, start.growth if 0 < start.growth < np.inf else 1.0)
    size = problems.sums(np.abs(guess))
    with contextlib.suppress(ValueError):  # "not separable", which a cold solve has to confirm
        solved = trainer.solve(problems, guess, start.recall)
        sound = np.isin(solved.outcome, (Outcome.CONVERGED, Outcome.OUT_OF_STEPS)).all()
        if sound and (size <= _MAX_SHRINKAGE * problems.sums(np.abs(solved.coef))).all():
            return solved
    return trainer.solve(problems)


def _adapt(problems: Problems, model: Model, places: Indices, growth: float) -> Floats:
    """Packed coefficients in the problems' boxes, with the shape of the old solution."""
    column = np.full(max(problems.rows.max(), places.max(initial=0)) + 2, -1)
    column[places] = np.arange(len(places))  # those of -1 land in a spare place
    coef = np.pad(model.coef, ((0, 0), (0, 1))).take(column[problems.rows], axis=1)
    if problems.rescaled:  # the sum of the alphas tells by how much NuSVC's were
        sums = problems.sums(np.broadcast_to(problems.high, coef.shape)) * 2 * problems.share
        sizes = problems.sums(np.abs(coef))
        coef *= problems.spread(sums / np.where(sizes > 0, sizes, 1))
        # With other rows that is a little off, and the largest ones show where the bounds were.
        fullest = np.zeros(problems.n_problems)
        which = problems.spread(np.arange(problems.n_problems)).astype(np.intp)
        np.maximum.at(fullest, which.ravel(), (np.abs(coef) / problems.high).ravel())
        coef /= np.where(np.abs(fullest - 1) < _NEARLY_FULL, fullest, 1)[which]
    elif model.formulation == "nu_svr":
        coef = _split_in_two(problems, coef[0, : problems.starts[1]] * growth)
    elif growth != 1:
        # Where most support vectors are at their bound, the solution grows with C; else it stays.
        # Along grids of C on magic, letter and diamonds, always scaling took up to 1.7 times as
        # long as this rule, and never scaling up to 1.4 times.
        at_bound = np.abs(coef) * growth >= _AT_BOUND * problems.high
        grows = 2 * problems.sums(at_bound) > problems.sums(coef != 0)
        coef *= problems.spread(np.where(grows, growth, 1))
    # Clip to the box, and put back on its bound what rounding moved off it.
    sizes = np.abs(coef)
    return np.copysign(np.where(sizes >= _AT_BOUND * problems.high, problems.high, sizes), coef)


def _split_in_two(problems: Problems, coef: Floats) -> Floats:
    """NuSVR's alpha and -alpha*. What their sums lack goes to both, which changes no score."""
    high = problems.high[: len(coef)]
    total = problems.share * problems.high.sum()
    above = coef.clip(0, high)
    below = coef.clip(-high, 0)
    lack = total - above.sum()
    room = high - above + below
    extra = (lack - (np.cumsum(room) - room)).clip(0, room) * (lack > (1 - _AT_BOUND) * total)
    return np.concatenate([above + extra, below - extra])[None]
