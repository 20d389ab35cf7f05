"""The rule of `_kernel/_gamma.py`, from sums over shards, and blind to offsets of the columns."""

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from svmfast._data._samples import Samples, as_stored, renumbered, to_samples
from svmfast._kernel._gamma import column_sums, follows_distances, reciprocal, sum_of_distances
from svmfast._kernel._kernels import Kernel
from svmfast._linear._shards import Shard, Shards, Summary, read_rows
from svmfast._parallel._pieces import COPIED_NUMBERS, pieces
from svmfast._types import Floats, Indices, Table

# A distance keeps this many bits, so that the order in which the rows were summed changes none.
_DISTANCE_BITS = 32
# Past this share of X.var(), the differences between the columns' means are taken for offsets.
_MAX_MEANS_SHARE = 0.75

SparseRow = tuple[Indices, Floats]  # its ascending columns, and their values


def with_gamma(kernel: Kernel, gamma: str | float, shards: Shards, summary: Summary) -> Kernel:
    """The kernel with the number that the user's `gamma` stands for."""

    def mean_distance() -> float:
        return _mean_distance(kernel.name, shards, summary, _mean_row(shards, summary))

    def total_variance() -> float:
        if _ignores_origin(kernel):
            mean_row = _mean_row(shards, summary)
            if mean_row.sizes(1).variance > _MAX_MEANS_SHARE * summary.variance:
                return _mean_distance("rbf", shards, summary, mean_row)  # the columns' variances
        return _rounded(summary.n_features * summary.variance)

    if gamma == "auto":
        gamma = 1 / summary.n_features
    elif gamma == "scale":
        gamma = reciprocal(mean_distance() if follows_distances(kernel.name) else total_variance())
    return kernel._replace(gamma=float(gamma))


def _ignores_origin(kernel: Kernel) -> bool:
    """Whether moving X changes no fit at a fixed gamma. At degree 1, the intercept follows."""
    return kernel.kind.radial or (kernel.name == "poly" and kernel.degree == 1)


def _rounded(distance: float) -> float:
    fraction, exponent = math.frexp(distance)
    return math.ldexp(np.rint(fraction * 2**_DISTANCE_BITS), exponent - _DISTANCE_BITS)


def _mean_row(shards: Shards, summary: Summary) -> Samples:
    """As one sparse row, since X may be too wide for a dense one."""
    columns, sums = functools.reduce(_added, shards.each(_sum_of_rows))
    starts = np.array([0, len(columns)], np.int64)
    return Samples(sums / summary.n_rows, starts, columns, summary.n_features)


def _mean_distance(name: str, shards: Shards, summary: Summary, mean_row: Samples) -> float:
    sums = shards.each(functools.partial(_sum_of_distances, name, mean_row))
    return _rounded(sum(sums) / summary.n_rows)


def _tables(shard: Shard) -> Iterator[Table]:
    X = shard.X
    for part in pieces(shard.n_kept, COPIED_NUMBERS / (8 + X.size / X.shape[0])):
        yield read_rows(X, part if shard.kept is None else shard.kept[part])


def _sum_of_rows(shard: Shard, n_threads: int) -> SparseRow:
    total = np.zeros(0, np.intp), np.zeros(0)
    for table in _tables(shard):
        samples = renumbered(as_stored(table), None) if sp.issparse(table) else as_stored(table)
        sums = column_sums(samples)
        places = np.flatnonzero(sums)
        columns = places if samples.used is None else samples.used[places // 2]
        total = _added(total, (columns, sums[places]))
    return total


def _added(first: SparseRow, second: SparseRow) -> SparseRow:
    """SciPy's sparse sum would take a tenth of a small fit."""
    first_columns, first_values = first
    second_columns, second_values = second
    if not len(first_columns):
        return second
    columns, places = np.unique(np.append(first_columns, second_columns), return_inverse=True)
    values: Any = np.bincount(places, np.append(first_values, second_values))
    return columns, values


def _sum_of_distances(name: str, mean_row: Samples, shard: Shard, n_threads: int) -> float:
    mean = renumbered(mean_row, None)
    point = sp.csr_array(mean.table()).toarray()[0]
    total = 0.0
    for table in _tables(shard):
        samples = as_stored(table) if mean.used is None else to_samples(table, n_threads, mean)
        total += sum_of_distances(name, samples, point)
    return total
