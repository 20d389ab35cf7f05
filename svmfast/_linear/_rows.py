"""What a linear fit asks of its rows besides the solvers' passes: a sample, moments, a shift."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from svmfast._data import _sparse as sp
from svmfast._linear._shards import Shard, Shards
from svmfast._linear._vectors import column_moments
from svmfast._parallel._pieces import COPIED_NUMBERS, pieces
from svmfast._types import Floats, Indices

SAMPLE_ROWS = 64


class Sample(NamedTuple):
    """Evenly spaced rows."""

    values: Floats  # dense
    columns: Any  # of X, that those are. If X is sparse, the others are zero in these rows.
    targets: Floats
    mean: Floats
    deviations: Floats
    variances: Floats

    def scores(self, coef: Floats, intercept: Floats) -> Floats:
        """Rows x outputs. It calls no BLAS, which rounds differently with its threads."""
        scores: Floats = np.einsum("ij,kj->ik", self.values, coef[:, self.columns]) + intercept
        return scores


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
            values, columns = _dense_columns(tables)
            all_targets = np.concatenate(targets, dtype=float)
            self._sample = Sample(values, columns, all_targets, *column_moments(values))
        return self._sample

    def moments(self, offsets: Floats) -> Moments:
        """Those of the rows less the offsets."""
        sums = self._shards.each(functools.partial(_power_sums, offsets))
        weights, totals, squares = zip(*sums, strict=True)
        return Moments(np.sum(totals, axis=0) / sum(weights), sum(squares) / sum(weights))


def shifted(X: Any, offsets: Floats) -> Any:
    """X - offsets in float64, or X itself if they are all 0. CSR stays canonical CSR."""
    if not offsets.any():
        return X
    size = COPIED_NUMBERS / (1 + X.size / max(X.shape[0], 1))
    if isinstance(X, np.ndarray):
        result = np.empty(X.shape)
        for rows in pieces(len(X), size):
            np.subtract(X[rows], offsets, out=result[rows])
        return result
    X = sp.csr_array(X)
    row = sp.csr_array(offsets[None])
    blocks = [
        X[rows] - sp.csr_array(np.ones((rows.stop - rows.start, 1))) @ row
        for rows in pieces(X.shape[0], size)
    ]
    table = sp.vstack(blocks or [X], "csr")
    table.sort_indices()
    return table


class _Entries(NamedTuple):
    """Some rows of CSR. SciPy's own selection would take as long as a small fit."""

    counts: Indices
    columns: Indices
    values: Floats


def _entries(X: Any, rows: Indices) -> _Entries:
    starts = X.indptr[rows]
    counts = X.indptr[rows + 1] - starts
    places = np.repeat(starts - counts.cumsum() + counts, counts)
    places += np.arange(len(places))
    return _Entries(counts, X.indices[places], X.data[places])


def _take(shard: Shard, n_threads: int, places: Indices) -> tuple[Any, Any]:
    rows = shard.rows(places)
    table = shard.X[rows] if isinstance(shard.X, np.ndarray) else _entries(shard.X, rows)
    return table, shard.targets[rows]


def _as_entries(table: Any) -> Any:
    if isinstance(table, _Entries):
        return table
    is_stored = table != 0
    return _Entries(is_stored.sum(axis=1), is_stored.nonzero()[1], table[is_stored])


def _dense_columns(tables: Sequence[Any]) -> tuple[Floats, Any]:
    if all(isinstance(table, np.ndarray) for table in tables):
        return np.concatenate(tables, dtype=float), slice(None)
    entries = _Entries(*map(np.concatenate, zip(*map(_as_entries, tables), strict=True)))
    columns, places = np.unique(entries.columns, return_inverse=True)
    values = np.zeros((len(entries.counts), len(columns)))
    values[np.repeat(np.arange(len(values)), entries.counts), places] = entries.values
    return values, columns


def _power_sums(offsets: Floats, shard: Shard, n_threads: int) -> tuple[float, Floats, float]:
    """It calls no BLAS, which rounds differently with its threads."""
    weight = 0.0
    total = np.zeros(len(offsets))
    square = 0.0
    for part in pieces(shard.n_kept, COPIED_NUMBERS / (1 + shard.X.size / len(shard.targets))):
        rows = shard.rows(np.arange(part.start, part.stop))
        weights = shard.weights[rows]
        if isinstance(shard.X, np.ndarray):
            table = shard.X[rows] - offsets
            total += np.einsum("i,ij->j", weights, table)
            square += float(np.einsum("i,ij,ij->", weights, table, table))
        else:
            counts, columns, values = _entries(shard.X, rows)
            values = values - offsets[columns]
            repeated = np.repeat(weights, counts)
            # The weight of each column's zeros, with no rounding left in a full column.
            zeros = weights.sum() - np.bincount(columns, repeated, len(offsets))
            zeros[np.bincount(columns, minlength=len(offsets)) == len(rows)] = 0
            total += np.bincount(columns, repeated * values, len(offsets)) - zeros * offsets
            square += float((repeated * values * values).sum() + (zeros * offsets * offsets).sum())
        weight += float(weights.sum())
    return weight, total, square
