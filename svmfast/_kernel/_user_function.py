"""The samples of a kernel that is the user's function. They stay in the user's own container."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from svmfast._data import _sparse as sp
from svmfast._types import Indices

Function = Callable[[Any, Any], Any]  # from two sets of samples to their kernel matrix


def can_be_cut(X: Any) -> bool:
    """Whether X is of a type whose rows can be taken without losing anything else."""
    library = type(X).__module__.partition(".")[0]
    return type(X) in (list, tuple) or library in ("numpy", "scipy", "pandas", "polars")


def take_rows(X: Any, rows: Indices) -> Any:
    """In a container of X's type. X must pass `can_be_cut`."""
    if type(X) in (list, tuple):
        return type(X)([X[i] for i in rows])
    if hasattr(X, "iloc"):  # brackets would go by pandas's labels
        return X.take(rows)
    if sp.issparse(X) and X.format in ("coo", "dia", "bsr"):
        return X.tocsr()[rows].asformat(X.format)
    return X[rows]


def own_rows(X: Any, kept: Any) -> Any:
    """A copy of the training samples for a model to keep, in which kept rows stand in for the
    others. Objects that are neither arrays nor lists are shared, since a kernel may go by their
    identity."""
    if not can_be_cut(X):
        return X
    if not kept.all():
        rows = np.arange(len(kept))
        n_dropped = len(kept) - np.count_nonzero(kept)
        rows[~kept] = np.resize(rows[kept], n_dropped)
        X = take_rows(X, rows)
    if type(X) in (list, tuple):
        return type(X)(copy.copy(x) if isinstance(x, np.ndarray | list) else x for x in X)
    return X.copy() if hasattr(X, "copy") else X.clone()  # polars has its own word
