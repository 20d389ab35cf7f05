"""Warm starts: finding an earlier model's rows among today's, in any order."""

import math
from typing import Any, NamedTuple

import numpy as np

from svmfast._data._digests import digests_of, first_equals
from svmfast._dual._problems import Problems
from svmfast._dual._training_set import TrainingSet
from svmfast._dual._warm_state import EarlierGradients, Gradients, RowIds
from svmfast._kernel._kernels import Kernel
from svmfast._model._model import Model
from svmfast._types import Floats, Indices

# With a smaller share of the support vectors left, a start from them is no better than none.
_LEAST_FOUND = 0.5
_MAX_ROW_GROWTH = 4  # nor is it when the rows have grown by more than this factor


class EarlierFit(NamedTuple):
    """What a warm fit knows of the one before. The first has no model."""

    model: Model | None = None  # with the same classes
    C: float | None = None  # a converted model does not know its own
    shape: tuple[int, ...] = ()  # of its X
    warm_state: dict[str, Any] | None = None  # from its Report


class WarmStart(NamedTuple):
    model: Model | None = None
    places: Indices | None = None  # its vectors' rows in the training set, or -1
    growth: float = 1.0  # the new C over the model's
    digests: Indices | None = None  # of the training rows, if the next fit is to know them
    gradients: EarlierGradients | None = None

    @classmethod
    def of(cls, model: Model, places: Indices, growth: float) -> "WarmStart":
        return cls(model, places, growth if 0 < growth < math.inf else 1.0)

    def coefficients(self, problems: Problems) -> Floats:
        """The model's, packed for the problems' variables."""
        assert self.model is not None
        assert self.places is not None
        n_vectors = len(self.places)
        n_rows = max(problems.rows.max(), self.places.max(initial=0)) + 1
        column_of_row = np.full(n_rows, n_vectors)  # the column of zeros that is appended below
        is_found = self.places >= 0
        column_of_row[self.places[is_found]] = np.flatnonzero(is_found)
        coef = np.pad(self.model.coef, ((0, 0), (0, 1)))
        return coef.take(column_of_row[problems.rows], axis=1)

    def next_state(self, data: TrainingSet, gradients: Gradients) -> dict[str, Any] | None:
        """A fit's gradients with what they rest on, as plain data, if it left any."""
        if not gradients:
            return None
        kernel = tuple(data.K.kernel)
        return {"kernel": kernel, "digests": self.digests, "traces": list(gradients.items())}


def warm_start_from(earlier: EarlierFit, data: TrainingSet, C: float) -> WarmStart:
    """It has a model if enough of the support vectors are still there.

    They are found by their digests and labels. Failing that, as when the columns were scaled again
    or the user computes the kernel, data of the same shape is taken for the same rows.
    """
    digests = None if data.X is None else digests_of(data.X)
    model = earlier.model
    if model is None:
        return WarmStart(digests=digests)
    assert model.support is not None
    growth = 1.0 if earlier.C is None else C / earlier.C
    n_labels = np.int64(max(data.targets.n_classes, 1))
    labels = data.targets.y if n_labels > 1 else np.zeros(len(data.targets.weights), np.intp)
    old_labels = _labels_of(model)
    same_rows = data.places_of(model.support)

    if digests is not None and model.vectors is not None and earlier.shape[1:] == data.shape[1:]:
        state = earlier.warm_state
        ids = _row_ids(
            digests, digests_of(model.vectors), state["digests"] if state else digests[:0]
        )
        places = _match(ids.new * n_labels + labels, ids.vectors * n_labels + old_labels, same_rows)
        if _are_enough(places) and data.shape[0] <= _MAX_ROW_GROWTH * earlier.shape[0]:
            gradients = None
            if state:
                old_kernel = Kernel(*state["kernel"])
                gradients = EarlierGradients(dict(state["traces"]), ids, model.vectors, old_kernel)
            return WarmStart.of(model, places, growth)._replace(
                digests=digests, gradients=gradients
            )

    if earlier.shape == data.shape:
        places = np.where(labels[same_rows] == old_labels, same_rows, -1)
        if _are_enough(places):
            return WarmStart.of(model, places, growth)._replace(digests=digests)
    return WarmStart(digests=digests)


def _row_ids(new: Indices, vectors: Indices, old: Indices) -> RowIds:
    """From the digests of each set of rows."""
    ids = first_equals(np.concatenate([new, vectors, old]))
    return RowIds(*np.split(ids, [len(new), len(new) + len(vectors)]))


def _labels_of(model: Model) -> Indices:
    counts = [model.coef.shape[1]] if model.n_support is None else model.n_support
    return np.repeat(np.arange(len(counts)), counts)


def _are_enough(places: Indices) -> bool:
    return bool(np.count_nonzero(places >= 0) >= _LEAST_FOUND * len(places))


def _match(keys: Indices, sought: Indices, hints: Indices) -> Indices:
    """A place of its own for each sought key, or -1. A hint that is right is taken, so that
    repeated rows which have not moved keep their own coefficients."""
    places = np.where(keys[hints] == sought, hints, -1)
    rest = np.flatnonzero(places < 0)
    rest = rest[np.argsort(sought[rest], kind="stable")]
    is_open = np.isin(keys, sought[rest])
    is_open[places[places >= 0]] = False
    candidates = np.flatnonzero(is_open)
    candidates = candidates[np.argsort(keys[candidates], kind="stable")]
    wanted = sought[rest]
    offered = keys[candidates]
    # The k-th copy that is sought gets the k-th that is offered.
    copy_number = np.arange(len(rest)) - np.searchsorted(wanted, wanted)
    match = np.searchsorted(offered, wanted) + copy_number
    is_found = match < np.searchsorted(offered, wanted, "right")
    places[rest[is_found]] = candidates[match[is_found]]
    return places
