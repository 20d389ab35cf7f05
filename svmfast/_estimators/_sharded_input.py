# OLD NAME: this whole module
from collections.abc import Callable
from typing import Any

from svmfast._estimators._dask_input import cluster_of
from svmfast._estimators._dask_input import fits_on_workers as fits_on_workers
from svmfast._estimators._dask_input import predict_lazily as predict_lazily


def shards_of(estimator: Any, X: Any, y: Any, w: Any, _: int, size: Callable[[int], int]) -> Any:
    return cluster_of(estimator, X, y, w, size)
