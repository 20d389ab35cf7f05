"""Predictions for a Dask array."""

import math
from collections.abc import Callable
from typing import Any

import dask
import dask.array as da
import numpy as np


class LazyPredictions(da.Array):  # type: ignore[misc]
    """A Dask array that `np.ravel` computes.

    scikit-learn's meta-estimators read an estimator's scores through it, and go on with calls
    that Dask lacks. Its own `ravel` method, and all else, stays lazy.
    """

    __slots__ = ()

    def __len__(self) -> int:
        """The metrics ask for it, and a filter or a data frame leaves it unknown."""
        if math.isnan(self.shape[0]):
            self.compute_chunk_sizes()
        return int(self.shape[0])

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.ravel:
            args, kwargs = dask.compute(args, kwargs)
            return function(*args, **kwargs)
        return super().__array_function__(function, types, args, kwargs)


def map_rows(predict: Callable[[Any], Any], X: Any, dtype: Any, width: int | None) -> Any:
    """`predict` of each chunk of rows. A row gets `width` numbers, or one if that is None."""
    X = X.rechunk({1: -1})
    function = dask.delayed(predict, traverse=False)  # which each worker is sent once
    if width is None:
        empty = np.empty(0, dtype)
        layout: dict[str, Any] = {"drop_axis": 1}
    else:
        empty = np.empty((0, width), dtype)
        layout = {"chunks": (X.chunks[0], (width,))}
    result = X.map_blocks(_predict_block, function, empty, dtype=dtype, meta=empty, **layout)
    return LazyPredictions(result.dask, result.name, result.chunks, meta=result._meta)


def _predict_block(X: Any, predict: Callable[[Any], Any], empty: Any) -> Any:
    return predict(X) if X.shape[0] else empty
