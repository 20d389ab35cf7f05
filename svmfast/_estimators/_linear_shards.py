"""Checking input that is read in pieces: arrays that must not be copied, and Dask arrays.

Dask is optional. Whoever has one of its arrays has imported it, so nothing here does before that.
"""

import contextlib
import copy
import functools
import math
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier
from sklearn.utils.validation import validate_data

from svmfast._data._containers import computed
from svmfast._data._containers import is_dask as is_dask
from svmfast._data._missing import refuse_missing_numbers, refuse_missing_targets
from svmfast._estimators import _validation
from svmfast._estimators._linear_input import check_training, encode_classes
from svmfast._linear._problem import Shard
from svmfast._linear._shards import OneShard, Shards
from svmfast._types import Floats

# Rows become float64 a piece at a time, so either byte order will do.
_NUMBERS = [np.dtype(order + code) for order in "=<>" for code in "dfe?bBhHiIqQ"]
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
    ):
        return True
    n_bytes = _stored_bytes(X)
    if n_bytes > MAX_COMPUTED_BYTES:
        loss = "squared_hinge" if is_classifier(estimator) else "squared_epsilon_insensitive"
        raise ValueError(
            f"X is a Dask array of {n_bytes / 2**30:.3g} GiB. Past "
            f"{MAX_COMPUTED_BYTES / 2**30:.3g} GiB, {type(estimator).__name__} fits only a squared "
            f"loss with the l2 penalty, each class against the rest: use loss={loss!r}, or pass "
            "X.compute() to fit in memory."
        )
    return False


def _stored_bytes(X: Any) -> int:
    """Dask's own count takes sparse chunks for dense ones."""
    if X.nbytes <= MAX_COMPUTED_BYTES or not (math.isnan(X.size) or sp.issparse(X._meta)):
        return int(X.nbytes)
    sizes = sys.modules["dask"].compute(*(block.size for block in X.to_delayed().ravel()))
    return int(sum(sizes) * X.dtype.itemsize)


def check_in_place(estimator: Any, X: Any, reset: bool) -> Any:
    """X as canonical CSR, or as an array of any numbers and order, whose entries are not read."""
    X = _validation.in_memory(X)
    if sp.issparse(X):
        return (
            check_training(estimator, X)
            if reset
            else _validation.check_samples(estimator, X, False)
        )
    plain = type(X) is np.ndarray and X.dtype in _NUMBERS and X.ndim == 2 and X.size
    if plain and _validation.has_known_features(estimator, X, reset):
        return X
    table = validate_data(
        estimator, X, reset=reset, accept_sparse="csr", dtype=_NUMBERS, ensure_all_finite=False
    )
    refuse_missing_numbers(X, table, "X")
    return _validation.own_table(table) if sp.issparse(table) else table


@contextlib.contextmanager
def shards_of(
    estimator: Any,
    X: Any,
    y: Any,
    sample_weight: Any,
    n_threads: int,
    sum_size: Callable[[int], int],
) -> Iterator[Shards]:
    """The training data, with the estimator's features and any classes set. `sum_size` gives the
    numbers in a pass's largest sum, from the columns of X."""
    classifier = is_classifier(estimator)
    if not fits_on_workers(estimator, X):
        X = check_in_place(estimator, X, reset=True)
        weights = (
            None if sample_weight is None else _validation.check_weights(sample_weight, X.shape[0])
        )
        y = _validation.check_targets(estimator, y, X.shape[0], None if classifier else np.float64)
        if classifier:
            estimator.classes_, y = encode_classes(y)
            y = y.astype(np.min_scalar_type(len(estimator.classes_)))
        yield OneShard(_shard(X, y, weights), n_threads)
        return

    from svmfast._dask._cluster import Cluster

    X = _known(_check_shape(estimator, X, reset=True))
    if not X.shape[0]:
        raise ValueError(f"Found array with 0 sample(s) (shape={X.shape}), but 1 is required.")
    if y is None:
        _validation.check_targets(estimator, y, X.shape[0])
    arrays = [X, _beside(X, y, "y")]
    if sample_weight is not None:
        if not is_dask(sample_weight):
            sample_weight = _validation.check_weights(sample_weight, X.shape[0])
        arrays.append(_beside(X, sample_weight, "sample_weight"))
    with Cluster(arrays, _targets, 8 * sum_size(X.shape[1])) as cluster:
        classes = None
        if classifier:
            classes = estimator.classes_ = np.unique(np.concatenate(cluster.each(_classes)))
        cluster.read = functools.partial(_read, classes)
        yield cluster


def map_rows(estimator: Any, method: str, X: Any, dtype: Any, width: int | None = None) -> Any:
    """A Dask array of the method's results for each chunk: `width` of them a row, or one."""
    from svmfast._estimators._lazy_predictions import lazy_predictions

    X = _check_shape(estimator, X, reset=False).rechunk({1: -1})
    model = copy.deepcopy(estimator)  # a later fit must not change what is computed
    model.n_threads = 1
    vars(model).pop("feature_names_in_", None)
    empty = np.empty((0,) if width is None else (0, width), dtype)
    shape: dict[str, Any] = (
        {"drop_axis": 1} if width is None else {"chunks": (X.chunks[0], (width,))}
    )
    delayed = sys.modules["dask"].delayed(getattr(model, method), traverse=False)  # sent once
    return lazy_predictions(
        X.map_blocks(_on_block, delayed, empty, dtype=dtype, meta=empty, **shape)
    )


def _on_block(X: Any, method: Callable[[Any], Any], empty: Any) -> Any:
    return method(X) if X.shape[0] else empty


def _check_shape(estimator: Any, X: Any, reset: bool) -> Any:
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D array, got a Dask array of shape {X.shape}.")
    X = _known(X) if math.isnan(X.shape[1]) else X
    if X.dtype.kind in "cV":
        raise ValueError(f"A Dask array X must hold real numbers, and not {X.dtype}. Use astype.")
    if X.dtype.kind in "OSUT":  # such as the objects of a frame with mixed columns
        X = X.astype(np.float64)
    validate_data(estimator, sp.csr_array((1, X.shape[1])), reset=reset, accept_sparse=True)
    return X


def _known(array: Any) -> Any:
    """With the sizes of its chunks, which a filter or a data frame leaves unknown."""
    return array.copy().compute_chunk_sizes() if math.isnan(array.size) else array


def _beside(X: Any, values: Any, name: str) -> Any:
    """A Dask array with an entry for each row of X."""
    if not is_dask(values):
        values = computed(values)
        refuse_missing_targets(values)
        values = np.asarray(values)
        # Dask cannot choose the chunks of objects, such as pandas' strings.
        chunks = (X.chunks[0], *values.shape[1:]) if values.shape[:1] == X.shape[:1] else -1
        values = sys.modules["dask.array"].from_array(values, chunks, name=False)
    values = _known(values)
    if values.shape not in ((X.shape[0],), (X.shape[0], 1)):
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples, or {name} is no vector: their "
            f"shapes are {X.shape} and {values.shape}."
        )
    return values if values.ndim == 1 else values[:, 0]


def _shard(X: Any, targets: Any, weights: Floats | None) -> Shard:
    if weights is None:
        return Shard(X, targets, np.broadcast_to(1.0, len(targets)), None)
    return Shard(X, targets, weights, None if weights.all() else np.flatnonzero(weights))


def _targets(X: Any, y: Any, weights: Any = None) -> Any:
    return y


def _classes(y: Any, n_threads: int) -> Any:
    return encode_classes(_validation.check_targets(None, y, len(y)))[0]


def _read(classes: Any, X: Any, y: Any, weights: Any = None) -> Shard:
    """One part's blocks, checked but for the entries of X."""
    if not (sp.issparse(X) or isinstance(X, np.ndarray)):
        raise TypeError(f"The chunks of X must be NumPy's or SciPy's arrays, not {type(X)}.")
    _validation.check_size(X)
    refuse_missing_numbers(X, X, "X")
    X = _validation.own_table(X) if sp.issparse(X) else np.asarray(X)
    y = _validation.check_targets(None, y, X.shape[0], np.float64 if classes is None else None)
    if weights is not None:
        # A last weight of 1 lets a part without any weight through the check.
        refuse_missing_numbers(weights, weights, "sample_weight")
        weights = _validation.check_weights(np.append(weights, 1), X.shape[0] + 1)[:-1]
    return _shard(X, y if classes is None else np.searchsorted(classes, y), weights)
