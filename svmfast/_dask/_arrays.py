"""The shapes, types and sizes of Dask arrays. Their entries are checked later, on the workers."""

import math
from typing import Any

import dask
import dask.array as da
import numpy as np
import scipy.sparse as sp

from svmfast._data._containers import computed, is_dask
from svmfast._data._missing import refuse_missing_targets


def as_matrix(X: Any) -> Any:
    """X with real numbers, and a known number of columns."""
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D array, got a Dask array of shape {X.shape}.")
    if math.isnan(X.shape[1]):
        X = with_known_shape(X)
    if X.dtype.kind in "cV":
        raise ValueError(f"A Dask array X must hold real numbers, and not {X.dtype}. Use astype.")
    if X.dtype.kind in "OSUT":  # such as the objects of a frame with mixed columns
        return X.astype(np.float64)
    return X


def as_vector(values: Any, X: Any, name: str) -> Any:
    """The values as a Dask array with an entry for each row of X."""
    if not is_dask(values):
        values = computed(values)
        refuse_missing_targets(values)
        values = np.asarray(values)
        # Dask cannot choose the chunks of objects, such as pandas' strings.
        chunks = (X.chunks[0], *values.shape[1:]) if values.shape[:1] == X.shape[:1] else -1
        values = da.from_array(values, chunks, name=False)
    values = with_known_shape(values)
    if values.shape not in ((X.shape[0],), (X.shape[0], 1)):
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples, or {name} is no vector: their "
            f"shapes are {X.shape} and {values.shape}."
        )
    return values if values.ndim == 1 else values[:, 0]


def with_known_shape(array: Any) -> Any:
    """With the sizes of its chunks, which a filter or a data frame leaves unknown."""
    return array.copy().compute_chunk_sizes() if math.isnan(array.size) else array


def stored_bytes(X: Any) -> int:
    """Dask's own count takes sparse chunks for dense ones, and is NaN for an unknown shape. This
    one then has to compute the chunks."""
    if not (math.isnan(X.size) or sp.issparse(X._meta)):
        return int(X.nbytes)
    sizes = dask.compute(*(block.size for block in X.to_delayed().ravel()))
    return int(sum(sizes) * X.dtype.itemsize)
