"""The linear and Nystroem estimators' checks of a Dask array, which stays on its workers.

Dask is optional, so `_dask` is imported only once X has proved to be a Dask array.
"""

import contextlib
import copy
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier

from svmfast._data._check import check_size
from svmfast._data._containers import is_dask
from svmfast._data._missing import refuse_missing_numbers
from svmfast._data._table import as_table
from svmfast._estimators._validation import check_targets, check_weights, check_X, encode_classes
from svmfast._linear._shards import Shard, Shards
from svmfast._nystroem._fit import shard_of

# Of a Dask array that a fit must hold whole. Computing it takes twice this.
MAX_COMPUTED_BYTES = 2**32


def fits_on_workers(estimator: Any, X: Any) -> bool:
    """Whether X is a Dask array that can stay where it is. One that cannot, and is too large to
    compute, is refused."""
    if not is_dask(X):
        return False
    if (
        estimator.loss.startswith("squared")
        and getattr(estimator, "penalty", "l2") == "l2"
        and getattr(estimator, "multi_class", "ovr") == "ovr"
        and not getattr(estimator, "probability", False)
    ):
        return True
    if X.nbytes <= MAX_COMPUTED_BYTES:
        return False

    from svmfast._dask._arrays import stored_bytes

    n_bytes = stored_bytes(X)
    if n_bytes > MAX_COMPUTED_BYTES:
        loss = "squared_hinge" if is_classifier(estimator) else "squared_epsilon_insensitive"
        raise ValueError(
            f"X is a Dask array of {n_bytes / 2**30:.3g} GiB. Past "
            f"{MAX_COMPUTED_BYTES / 2**30:.3g} GiB, {type(estimator).__name__} fits only a squared "
            "loss with the l2 penalty, each class against the rest, without probabilities: use "
            f"loss={loss!r}, or pass X.compute() to fit in memory."
        )
    return False


def predict_lazily(
    estimator: Any, method: str, X: Any, dtype: Any, width: int | None = None
) -> Any:
    """A Dask array of the method's results for each chunk: `width` of them a row, or one."""
    from svmfast._dask._predictions import map_rows

    X = _check_dask_X(estimator, X, reset=False)
    model = copy.deepcopy(estimator)  # a later fit must not change what is computed
    model.n_threads = 1
    vars(model).pop("feature_names_in_", None)
    return map_rows(getattr(model, method), X, dtype, width)


@contextlib.contextmanager
def cluster_of(
    estimator: Any, X: Any, y: Any, sample_weight: Any, sum_size: Callable[[int], int]
) -> Iterator[Shards]:
    """The training data, with the estimator's features and any classes set. `sum_size` gives the
    numbers in a pass's largest sum, from the columns of X."""
    from svmfast._dask._arrays import as_vector, with_known_shape
    from svmfast._dask._cluster import Cluster

    X = with_known_shape(_check_dask_X(estimator, X, reset=True))
    if not X.shape[0]:
        raise ValueError(f"Found array with 0 sample(s) (shape={X.shape}), but 1 is required.")
    if y is None:
        check_targets(estimator, y, X.shape[0])  # which raises
    arrays = [X, as_vector(y, X, "y")]
    if sample_weight is not None:
        if not is_dask(sample_weight):
            sample_weight = check_weights(sample_weight, X.shape[0])
        arrays.append(as_vector(sample_weight, X, "sample_weight"))
    with Cluster(arrays, _targets, 8 * sum_size(X.shape[1])) as cluster:
        classes = None
        if is_classifier(estimator):
            classes = np.unique(np.concatenate(cluster.each(_classes)))
            estimator.classes_ = classes
        cluster.read = functools.partial(_shard_of_blocks, classes)
        yield cluster


def _check_dask_X(estimator: Any, X: Any, reset: bool) -> Any:
    from svmfast._dask._arrays import as_matrix

    X = as_matrix(X)
    check_X(estimator, sp.csr_array((1, X.shape[1])), reset=reset, in_place=False)
    return X


def _targets(X: Any, y: Any, weights: Any = None) -> Any:
    return y


def _classes(y: Any, n_threads: int) -> Any:
    classes, _ = encode_classes(check_targets(None, y, len(y)))
    return classes


def _shard_of_blocks(classes: Any, X: Any, y: Any, weights: Any = None) -> Shard:
    """Runs on a worker. It checks all but the entries of X."""
    if not (sp.issparse(X) or isinstance(X, np.ndarray)):
        raise TypeError(f"The chunks of X must be NumPy's or SciPy's arrays, not {type(X)}.")
    check_size(X)
    refuse_missing_numbers(X, X, "X")
    X = as_table(X) if sp.issparse(X) else np.asarray(X)
    y = check_targets(None, y, X.shape[0], np.float64 if classes is None else None)
    if weights is not None:
        # A last weight of 1 lets blocks without any weight through the check.
        refuse_missing_numbers(weights, weights, "sample_weight")
        weights = check_weights(np.append(weights, 1), X.shape[0] + 1)[:-1]
    return shard_of(X, y if classes is None else np.searchsorted(classes, y), weights)
