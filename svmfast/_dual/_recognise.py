"""Finding the last fit's rows among those of a warm fit, in any order."""

from typing import Any

import numpy as np

from svmfast._data._digests import digests_of, first_equals
from svmfast._dual._formulations import Targets
from svmfast._dual._traces import Identities, Recall
from svmfast._dual._trainer import Trainer
from svmfast._dual._warm import Start
from svmfast._kernel._kernels import Kernel
from svmfast._kernel._shared_kernel import TiledKernel
from svmfast._model._model import Model
from svmfast._types import Indices

# With a smaller share of the support vectors left, a start from them is no better than none.
_LEAST_FOUND = 0.5
_MAX_GROWTH = 4  # nor is it when the rows have grown by more than this factor


def memory_of(trainer: Trainer, digests: Indices | None) -> dict[str, Any] | None:
    """The fit's traces with what they rest on, as plain data, if it left any."""
    if digests is None or not trainer.traces:
        return None
    traces = list(trainer.traces.items())
    return {"kernel": tuple(trainer.kernel.formula), "digests": digests, "traces": traces}


def recognise(
    start: Start,
    old_shape: tuple[int, ...],
    shape: tuple[int, ...],
    kept: Indices | None,
    memory: dict[str, Any] | None,
    trainer: Trainer,
    targets: Targets,
    digests: Indices | None,
) -> Start | None:
    """Give the start its support vectors' places among the new rows, if enough have one.

    They are found by their digests and labels. Failing that, as when the columns were scaled again
    or the kernel is the user's, data of the same shape is taken for the same rows. The places
    count only the `kept` rows.
    """
    model = start.model
    kernel = trainer.kernel
    assert model.support is not None
    labels = targets.y if targets.n_classes else np.zeros(len(targets.weights), np.intp)
    unmoved = _among_kept(model.support, shape[0], kept)
    old_labels = _labels_of(model)
    if digests is not None and model.vectors is not None and old_shape[1:] == shape[1:]:
        parts = digests, digests_of(model.vectors), memory["digests"] if memory else digests[:0]
        ends = np.cumsum([len(part) for part in parts])
        identities = Identities(*np.split(first_equals(np.concatenate(parts)), ends[:2]))
        n_labels = np.int64(max(targets.n_classes, 1))
        keys = identities.new * n_labels + labels, identities.vectors * n_labels + old_labels
        places = _match(*keys, unmoved)
        if _are_enough(places) and shape[0] <= _MAX_GROWTH * old_shape[0]:
            recall = None
            if memory and isinstance(kernel, TiledKernel):
                old = Kernel(*memory["kernel"])
                recall = Recall(
                    dict(memory["traces"]),
                    identities,
                    model.vectors,
                    old,
                    kernel,
                    trainer.n_threads,
                )
            return start._replace(places=places, recall=recall)
    if old_shape != shape:
        return None
    places = np.where(labels[unmoved] == old_labels, unmoved, -1)
    return start._replace(places=places) if _are_enough(places) else None


def _among_kept(rows: Indices, n_rows: int, kept: Indices | None) -> Indices:
    """Each row's place among the kept ones, or -1."""
    every = np.arange(n_rows) if kept is None else kept
    places = np.searchsorted(every, rows)
    return np.where(every.take(places, mode="clip") == rows, places, -1)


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
    open_places = np.isin(keys, sought[rest])
    open_places[places[places >= 0]] = False
    candidates = np.flatnonzero(open_places)
    candidates = candidates[np.argsort(keys[candidates], kind="stable")]
    wanted = sought[rest]
    offered = keys[candidates]
    # The k-th copy that is sought gets the k-th that is offered.
    at = np.searchsorted(offered, wanted) + np.arange(len(rest)) - np.searchsorted(wanted, wanted)
    found = at < np.searchsorted(offered, wanted, "right")
    places[rest[found]] = candidates[at[found]]
    return places
