"""One Model for several that have the same kernel, so that each kernel value is computed once."""

import numpy as np

from svmfast._data import _sparse as sp
from svmfast._data._digests import digests_of, first_equals
from svmfast._model._model import Model
from svmfast._types import Indices, Table

# Costs are in multiply-adds, as in _sums.py.
_ENTRY_COST = 16  # the kernel's formula
_CALL_COST = 30_000  # a call from Python


def joined(models: list[Model], signs: list[int], n_threads: int) -> Model | None:
    """Its outputs are all of theirs in turn, each model's times its sign. None if they share so
    few vectors that one row would take longer, and so their coefficients too much memory.

    The models have a `support`, and store their vectors alike.
    """
    first = models[0]
    if first.vectors is None:
        supports = np.concatenate([model.support for model in models])
        support, places = np.unique(supports, return_inverse=True)
        vectors = None
        row_length = 0.0
    else:
        vectors, places = _distinct_rows([model.vectors for model in models], n_threads)
        support = np.arange(vectors.shape[0])
        row_length = vectors.size / max(len(support), 1)

    intercept = np.concatenate(
        [sign * model.intercept for sign, model in zip(signs, models, strict=True)]
    )
    vector_cost = row_length + _ENTRY_COST
    apart = sum(
        _CALL_COST + model.coef.shape[1] * vector_cost + model.coef.size for model in models
    )
    if len(support) * (vector_cost + len(intercept)) > apart:
        return None

    coef = np.empty((len(intercept), len(support)))
    rows = iter(coef)
    ends = np.cumsum([model.coef.shape[1] for model in models])
    for sign, model, own in zip(signs, models, np.split(places, ends[:-1]), strict=True):
        for weights in model.coef if len(model.coef) == 1 else model.by_output().toarray():
            next(rows)[:] = np.bincount(own, sign * weights, len(support))  # adds repeated rows
    return Model(first.formulation, first.kernel, vectors, coef, intercept, support)


def _distinct_rows(tables: list[Table], n_threads: int) -> tuple[Table, Indices]:
    """The rows of all the tables, each once, and the place there of every row."""
    first_equal = first_equals(np.concatenate([digests_of(table, n_threads) for table in tables]))
    is_new = first_equal == np.arange(len(first_equal))
    places = (np.cumsum(is_new) - 1)[first_equal]
    ends = np.cumsum([table.shape[0] for table in tables])
    parts = [table[new] for table, new in zip(tables, np.split(is_new, ends[:-1]), strict=True)]
    rows = sp.vstack(parts, format="csr") if sp.issparse(parts[0]) else np.concatenate(parts)
    return rows, places
