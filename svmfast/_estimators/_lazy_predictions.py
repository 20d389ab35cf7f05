"""Predictions for a Dask array. Only a caller that holds one imports this module."""

import math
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


def lazy_predictions(array: Any) -> LazyPredictions:
    return LazyPredictions(array.dask, array.name, array.chunks, meta=array._meta)
