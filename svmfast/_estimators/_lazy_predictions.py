"""Predictions for a Dask array. Only a caller that holds one imports this module."""

from typing import Any

import dask.array as da
import numpy as np


class LazyPredictions(da.Array):  # type: ignore[misc]
    """A Dask array that `np.ravel` computes.

    That is how scikit-learn's wrappers for many classes read an estimator's scores, and they go on
    with calls that Dask lacks. Its own `ravel` method, and all else, stays lazy.
    """

    __slots__ = ()

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.ravel and args:
            return np.ravel(self.compute(), *args[1:], **kwargs)
        types = tuple(da.Array if each is LazyPredictions else each for each in types)
        return super().__array_function__(function, types, args, kwargs)


def lazy_predictions(array: Any) -> LazyPredictions:
    return LazyPredictions(array.dask, array.name, array.chunks, meta=array._meta)
