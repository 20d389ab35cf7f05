"""The rows and columns that a linear fit works on, from an array or from shards."""

import math
from typing import Any, NamedTuple

import numpy as np

from svmfast._data import _sparse as sp
from svmfast._data import _storage
from svmfast._data._check import require_finite
from svmfast._linear._design import DesignMatrix
from svmfast._linear._problem import Parameters
from svmfast._linear._rows import Rows
from svmfast._linear._sharded import ShardedDesign
from svmfast._linear._shards import OneShard, Shard, Shards, summarize
from svmfast._parallel._pieces import COPIED_NUMBERS, pieces
from svmfast._parallel._threads import threads_for_pass
from svmfast._types import Floats, Indices

# Below this share of nonzero entries, passes over CSR are quicker. Some rows stand for all.
_SPARSE_DENSITY = 0.25
_SAMPLE_ENTRIES = 2**16
_SAMPLE_ROWS = 64
_BLOCK_ENTRIES = 2**22


class TrainingSet(NamedTuple):
    """The rows of positive weight."""

    design: DesignMatrix | ShardedDesign
    rows: Rows
    totals: Floats  # the weight of each class, or in regression of all rows
    largest_square: float  # of a row's norm, with the constant column
    largest_target: float
    # The rest are None for shards.
    targets: Any = None
    weights: Any = None
    kept: Indices | None = None  # the rows of X that these are, or None for all
    columns: Indices | None = None  # likewise


def training_set(
    samples: Any, y: Any, weights: Any, parameters: Parameters, n_threads: int
) -> TrainingSet:
    """Raises if an entry of X is not finite."""
    n_classes = 0 if parameters.classes is None else len(parameters.classes)
    if y is None:
        return _on_shards(samples, n_classes, parameters.bias)
    kept = None
    if not weights.all():
        require_finite(samples)
        kept = np.flatnonzero(weights)
        samples = rows_of(samples, kept)
        y = y[kept]
        weights = weights[kept]
    table, columns = _without_empty_columns(_by_content(samples, n_threads))
    design = DesignMatrix(table, parameters.bias, n_threads)
    largest_square = float(design.norms.max())
    if not math.isfinite(largest_square):
        require_finite(table)
    totals: Any
    if n_classes:
        totals = np.bincount(y, weights, n_classes)
        largest_target = n_classes - 1.0
    else:
        totals = weights.sum(keepdims=True)
        largest_target = float(np.abs(y).max())
    shard = OneShard(Shard(table, y, weights, None), n_threads)
    rows = Rows(shard, [design.n_rows], design.n_features)
    return TrainingSet(
        design, rows, totals, largest_square, largest_target, y, weights, kept, columns
    )


def _on_shards(shards: Shards, n_classes: int, bias: float) -> TrainingSet:
    summary = summarize(shards, n_classes)
    return TrainingSet(
        ShardedDesign(shards, summary.n_features, bias),
        Rows(shards, summary.n_kept, summary.n_features),
        summary.totals,
        summary.largest_square + bias * bias,
        summary.largest_target,
    )


def spread_out(values: Any, places: Indices, length: int) -> Any:
    """The rows at their places, among rows of zeros. A first write to fresh memory is slow, so
    each piece covers a short stretch of the result."""
    result = np.zeros((length, values.shape[1]), values.dtype)
    for stretch in pieces(length, COPIED_NUMBERS / values.shape[1]):
        part = slice(*np.searchsorted(places, [stretch.start, stretch.stop]))
        result[places[part]] = values[part]
    return result


def rows_of(X: Any, rows: Indices) -> Any:
    if not isinstance(X, np.ndarray):
        return X[rows]
    result = np.empty((len(rows), X.shape[1]), X.dtype)
    for part in pieces(len(rows), COPIED_NUMBERS / X.shape[1]):
        result[part] = X[rows[part]]
    return result


def _by_content(X: Any, n_threads: int) -> Any:
    """X dense or sparse, as its values decide. So its container changes no bit.

    Unlike `to_samples`, it leaves float32 as it is, and reads only a sample of a dense X.
    """
    n_rows, n_features = X.shape
    n_sampled = max(_SAMPLE_ENTRIES // n_features, _SAMPLE_ROWS)
    step = (n_rows // n_sampled) | 1  # odd, in case classes alternate
    least = _SPARSE_DENSITY * n_features * len(range(0, n_rows, step))
    if not isinstance(X, np.ndarray):
        return X if np.diff(X.indptr)[::step].sum() < least else X.toarray()
    return _compressed(X, n_threads) if np.count_nonzero(X[::step] != 0) < least else X


def _compressed(X: Any, n_threads: int) -> Any:
    n_threads = threads_for_pass(X.size, n_threads)
    counts = [np.zeros(1, np.int64)]
    entries = []
    for rows in pieces(len(X), _BLOCK_ENTRIES / X.shape[1]):
        block = X[rows].astype(np.float64, copy=False)
        starts = _storage.nonzero_starts(block, n_threads)
        counts.append(starts[1:] + counts[-1][-1])
        entries.append(_storage.compress(block, starts, n_threads))
    values, columns = map(np.concatenate, zip(*entries, strict=True))
    offsets = np.concatenate(counts).astype(np.int32 if len(values) < 2**31 else np.int64)
    return sp.csr_array((values, columns, offsets), X.shape)


def _without_empty_columns(X: Any) -> tuple[Any, Indices | None]:
    """Very wide sparse X without its empty columns, and the numbers of those that it keeps."""
    if isinstance(X, np.ndarray) or not 0 < X.nnz < X.shape[1]:
        return X, None
    used = np.zeros(X.shape[1], bool)
    places = np.empty(X.shape[1], X.indices.dtype)
    indices = X.indices.astype(np.intp, copy=False)  # NumPy is slower to index with others
    used[indices] = True
    columns = used.nonzero()[0]
    places[columns] = np.arange(len(columns))
    return sp.csr_array((X.data, places[indices], X.indptr), (X.shape[0], len(columns))), columns
