"""What a linear fit asks of its rows besides the solvers' passes: a sample, moments, a shift."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from svmfast._data import _sparse as sp
from svmfast._linear._columns import (
    column_moments,
    dense_columns,
    power_sums,
    scores_of,
    shifted_entries,
)
from svmfast._linear._shards import Shard, Shards
from svmfast._parallel._pieces import COPIED_NUMBERS, pieces
from svmfast._types import Floats, Indices

SAMPLE_ROWS = 64


class Entries(NamedTuple):
    """Some rows of CSR, in 64 bits. SciPy's own selection would take as long as a small fit."""

    counts: Indices
    columns: Indices
    values: Floats


class Sample(NamedTuple):
    """Evenly spaced rows."""

    table: Floats | Entries
    targets: Floats
    mean: Floats
    variances: Floats

    def scores(self, coef: Floats, intercept: Floats) -> Floats:
        """Rows x outputs."""
        return scores_of(self.table, coef) + intercept

    def medians(self) -> Floats:
        """Each is a value of its column, so that subtracting it from others like it is exact."""
        middle = len(self.targets) // 2
        if not isinstance(self.table, Entries):
            medians: Floats = np.partition(self.table, middle, axis=0)[middle]
            return medians
        medians = np.zeros(len(self.mean))
        common = (np.bincount(self.table.columns) >= len(self.targets) - middle).nonzero()[0]
        if len(common):
            values = dense_columns(self.table, len(medians), common)
            values.partition(middle, axis=0)
            medians[common] = values[middle]
        return medians


class Moments(NamedTuple):
    """Weighted averages over the rows."""

    mean: Floats
    mean_square: float  # of a row's norm


class Rows:
    """The rows of positive weight. `n_kept` counts them in each shard."""

    def __init__(self, shards: Shards, n_kept: Sequence[int], n_features: int) -> None:
        self._shards = shards
        self._n_kept = n_kept
        self.n_rows = sum(n_kept)
        self.n_features = n_features
        self._sample: Sample | None = None

    def sample(self) -> Sample:
        """How the rows are split does not change it."""
        if self._sample is None:
            step = (self.n_rows // SAMPLE_ROWS) | 1  # odd, in case classes alternate
            first = 0
            places = []
            for count in self._n_kept:
                places.append(np.arange(-first % step, count, step))
                first += count
            tables, targets = zip(*self._shards.each(_take, places), strict=True)
            table = _joined(tables)
            all_targets = np.concatenate(targets, dtype=float)
            self._sample = Sample(table, all_targets, *column_moments(table, self.n_features))
        return self._sample

    def moments(self, offsets: Floats) -> Moments:
        """Those of the rows less the offsets."""
        sums = self._shards.each(functools.partial(_power_sums, offsets))
        weights, totals, squares = zip(*sums, strict=True)
        return Moments(functools.reduce(np.add, totals) / sum(weights), sum(squares) / sum(weights))


def shifted(X: Any, offsets: Floats) -> Any:
    """X - offsets in float64, or X itself if they are all 0. CSR stays canonical CSR."""
    moved = offsets.nonzero()[0]
    if not len(moved) or not X.shape[0]:
        return X
    size = COPIED_NUMBERS / (1 + X.size / X.shape[0])
    if isinstance(X, np.ndarray):
        result = np.empty(X.shape)
        for rows in pieces(len(X), size):
            np.subtract(X[rows], offsets, out=result[rows])
        return result
    index_type = np.int32 if X.nnz + X.shape[0] * len(moved) < 2**31 else np.int64
    blocks = [(np.zeros(1, index_type), np.zeros(0, index_type), np.zeros(0))]
    for rows in pieces(X.shape[0], size):
        entries = _table(X, np.arange(rows.start, rows.stop))
        counts, columns, values = shifted_entries(entries, moved, offsets)
        blocks.append((counts, columns.astype(index_type), values))
    counts, columns, values = map(np.concatenate, zip(*blocks, strict=True))
    return sp.csr_array((values, columns, counts.cumsum(dtype=index_type)), X.shape)


def _table(X: Any, rows: Indices) -> Floats | Entries:
    """The rows ascend."""
    if isinstance(X, np.ndarray):
        return np.ascontiguousarray(X[rows], float)
    starts = X.indptr[rows]
    counts = np.subtract(X.indptr[1:][rows], starts, dtype=np.int64)
    places: Any
    if len(rows) and rows[-1] - rows[0] == len(rows) - 1:
        places = slice(starts[0], starts[-1] + counts[-1])
    else:
        places = (starts - counts.cumsum() + counts).repeat(counts)
        places += np.arange(len(places))
    return Entries(counts, X.indices[places].astype(np.int64), X.data[places].astype(float))


def _take(shard: Shard, n_threads: int, places: Indices) -> tuple[Any, Any]:
    rows = shard.rows(places)
    return _table(shard.X, rows), shard.targets[rows]


def _as_entries(table: Any) -> Any:
    if isinstance(table, Entries):
        return table
    is_stored = table != 0
    return Entries(is_stored.sum(axis=1), is_stored.nonzero()[1], table[is_stored])


def _joined(tables: Sequence[Any]) -> Any:
    if len(tables) == 1:
        return tables[0]
    if all(isinstance(table, np.ndarray) for table in tables):
        return np.concatenate(tables)
    return Entries(*map(np.concatenate, zip(*map(_as_entries, tables), strict=True)))


def _power_sums(offsets: Floats, shard: Shard, n_threads: int) -> tuple[float, Floats, float]:
    weight = 0.0
    total = np.zeros(len(offsets))
    square = 0.0
    for part in pieces(shard.n_kept, COPIED_NUMBERS / (1 + shard.X.size / len(shard.targets))):
        rows = shard.rows(np.arange(part.start, part.stop))
        weights = np.asarray(shard.weights[rows], float)
        totals, squares = power_sums(_table(shard.X, rows), weights, offsets)
        total += totals
        square += squares
        weight += float(weights.sum())
    return weight, total, square
