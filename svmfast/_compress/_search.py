"""Finding how many vectors it takes to agree with a Model, on rows that are held out."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from svmfast._compress._imitation import Imitation, Outputs, imitating_sigmoids, vector_labels
from svmfast._dual._formulations import FORMULATIONS
from svmfast._model._model import Model
from svmfast._model._predictor import Predictor
from svmfast._parallel._blas import serial_blas
from svmfast._parallel._context import Context
from svmfast._types import Floats, Indices, Table

MOST_VECTORS = 4000  # of a result. The normal equations of so many take up to 256 MB.
_MOST_ENTRIES = 2 * MOST_VECTORS**2  # of the normal equations of all the pairs
# The work goes with the square of the candidates, so a few come first. With four for each vector
# that is chosen, more of them gain little.
_FIRST_CANDIDATES = 1500
_CANDIDATES_PER_VECTOR = 4
_LEAST_CLASS_CANDIDATES = 8
# A third of these rows measure a share of 0.99 to within 0.001.
_MOST_ROWS = 30_000
_LEAST_CLASS_ROWS = 30
_ROWS_PER_HELD_OUT = 3
# A class may lose this many times the share of labels that all may. Without that, a constant would
# keep 99% of the labels where one row in a hundred is the one that matters.
_CLASS_ALLOWANCE = 10
_GROWTH = 1.25  # from one size that is tried to the next
# The better half of twice as many vectors agrees about as well as a third more of the first ones.
_SURPLUS = 2
_MOST_REORDERED = 2000  # the work goes with the cube


class Reached(NamedTuple):
    model: Model
    agreement: float
    suffices: bool


class Search:
    """X is a finite Table. Nothing here is random: the same call gives the same model."""

    def __init__(self, predictor: Predictor, X: Table, break_ties: bool, context: Context) -> None:
        self._predictor = predictor
        self._model = predictor.model
        self._break_ties = break_ties
        self._context = context
        self._has_labels = FORMULATIONS[self._model.formulation].task != "regression"
        labels = np.zeros(X.shape[0], np.intp)
        if self._has_labels:
            labels = predictor.labels(X, context, break_ties)
        ranks = _ranks_in_class(labels)
        sizes = np.bincount(labels)[labels]
        is_used = ranks < np.maximum(sizes * _MOST_ROWS / len(labels), _LEAST_CLASS_ROWS)
        is_held_out = ranks % _ROWS_PER_HELD_OUT == 1
        self._held_out = X[np.flatnonzero(is_used & is_held_out)]
        if not self._held_out.shape[0]:
            raise ValueError("X has too few rows to hold any out: it needs two of some class.")
        self._expected = self._predictions(self._model)
        rows = np.flatnonzero(is_used & ~is_held_out)
        self._X = X[rows]
        self._outputs = Outputs.of(predictor, self._X, labels[rows], context)

    def with_size(self, n_vectors: int) -> Reached:
        with serial_blas():
            n_wanted = max(_FIRST_CANDIDATES, _CANDIDATES_PER_VECTOR * n_vectors)
            imitation = self._imitation(self._candidates(n_wanted))
            n_vectors = imitation.choose(n_vectors)
            _reorder(imitation, n_vectors)
            return self._finished(self._judged(imitation.model(n_vectors), 0))

    def with_agreement(self, agreement: float) -> Reached:
        """The smallest imitation that suffices, or else the largest that was tried. It has fewer
        vectors than the model."""
        n_wanted = _FIRST_CANDIDATES
        candidates = self._candidates(n_wanted)
        with serial_blas():
            while True:
                n_wanted *= 2
                more = self._candidates(n_wanted)
                is_last = len(more) == len(candidates)
                most = min(self._model.coef.shape[1] - 1, MOST_VECTORS)
                if not is_last:
                    most = len(candidates) // _CANDIDATES_PER_VECTOR
                reached = self._smallest(self._imitation(candidates), most, agreement)
                if reached.suffices or is_last:
                    return self._finished(reached)
                candidates = more

    def _smallest(self, imitation: Imitation, most: int, agreement: float) -> Reached:
        """Sizes grow until one suffices, and then the vectors are put in a better order."""
        too_few = 0
        for wanted in _growing_sizes(most):
            enough = imitation.choose(wanted)
            best = self._judged(imitation.model(enough), agreement)
            if best.suffices or enough < wanted:
                break
            too_few = enough
        if not best.suffices:
            return best
        best = self._bisected(imitation, too_few, best, agreement)
        if _reorder(imitation, best.model.coef.shape[1]):
            best = self._bisected(imitation, 0, best, agreement)
        return best

    def _bisected(
        self, imitation: Imitation, too_few: int, best: Reached, agreement: float
    ) -> Reached:
        """A size up to that of `best` which suffices, where one vector less does not."""
        enough = best.model.coef.shape[1]
        while enough - too_few > 1:
            middle = (too_few + enough) // 2
            reached = self._judged(imitation.model(middle), agreement)
            if reached.suffices:
                best = reached
                enough = middle
            else:
                too_few = middle
        return best

    def _candidates(self, n_wanted: int) -> Indices:
        """About so many vectors, or as many as the memory allows, with some of each class."""
        labels = vector_labels(self._model)
        sizes = np.bincount(labels).astype(float)
        entries = np.square(sizes.sum()) + max(len(sizes) - 2, 0) * np.square(sizes).sum()
        share = min(n_wanted / len(labels), math.sqrt(_MOST_ENTRIES / entries))
        counts = np.maximum(share * sizes, _LEAST_CLASS_CANDIDATES)
        return np.flatnonzero(_ranks_in_class(labels) < counts[labels])

    def _imitation(self, candidates: Indices) -> Imitation:
        return Imitation(self._predictor, self._X, self._outputs, candidates, self._context)

    def _predictor_of(self, model: Model) -> Predictor:
        return Predictor(model, self._predictor.n_features, self._context, in_place=False)

    def _predictions(self, model: Model) -> Floats | Indices:
        predictor = self._predictor_of(model)
        if self._has_labels:
            return predictor.labels(self._held_out, self._context, self._break_ties)
        return np.sort(predictor.decision(self._held_out, self._context))  # as quantiles are

    def _judged(self, model: Model, wanted: float) -> Reached:
        found = self._predictions(model)
        expected = self._expected
        if not self._has_labels:
            agreement = _least_r2(expected, found)
            return Reached(model, agreement, agreement >= wanted)
        is_lost = found != expected
        agreement = float(np.mean(~is_lost))
        allowed = _CLASS_ALLOWANCE * (1 - wanted) * np.bincount(expected)
        keeps_each_class = bool((np.bincount(expected, is_lost) <= allowed).all())
        # Of many sizes, the first to reach a share has had some luck. So it must pass it by a
        # standard error.
        needed = min(wanted + math.sqrt(wanted * (1 - wanted) / len(expected)), 1)
        return Reached(model, agreement, agreement >= needed and keeps_each_class)

    def _finished(self, reached: Reached) -> Reached:
        if self._model.sigmoids is None:
            return reached
        predictor = self._predictor_of(reached.model)
        outputs = Outputs.of(predictor, self._X, self._outputs.labels, self._context)
        sigmoids = imitating_sigmoids(self._model, self._outputs, outputs)
        return reached._replace(model=reached.model._replace(sigmoids=sigmoids))


def _reorder(imitation: Imitation, n_vectors: int) -> bool:
    """Choose more than will stay, and reorder them, unless they are too many."""
    n_wanted = min(_SURPLUS * n_vectors, _MOST_REORDERED)
    if n_wanted <= n_vectors:
        return False
    imitation.choose(n_wanted)
    imitation.reorder()
    return True


def _ranks_in_class(labels: Indices) -> Indices:
    """Each item's place among those with its label, in a fixed shuffled order."""
    shuffled = np.random.default_rng(0).permutation(len(labels))
    order = shuffled[labels[shuffled].argsort(kind="stable")]
    ranks = np.empty(len(labels), np.intp)
    ranks[order] = np.arange(len(labels)) - labels[order].searchsorted(labels[order])
    return ranks


def _growing_sizes(most: int) -> Iterator[int]:
    size = 1
    while size < most:
        yield size
        size = math.ceil(_GROWTH * size)
    yield most


def _least_r2(expected: Floats, found: Floats) -> float:
    """Of the columns. A constant one is either met or not."""
    errors = np.square(found - expected).mean(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(1 - np.where(errors == 0, 0, errors / expected.var(axis=0)).max())
