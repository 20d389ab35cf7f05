"""The gamma="scale" of `_kernel/_gamma.py`, for rows that are read in pieces."""

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from svmfast._data._samples import Samples, as_stored, renumbered, to_samples
from svmfast._kernel._gamma import column_sums, follows_distances, reciprocal, sum_of_distances
from svmfast._kernel._kernels import KINDS
from svmfast._linear._problem import Shard
from svmfast._linear._shards import Shards, Survey
from svmfast._nystroem._landmarks import read_rows
from svmfast._parallel._pieces import COPIED_NUMBERS, pieces
from svmfast._types import Floats, Table

# It keeps this many bits, so that the order in which the rows were summed changes none.
_GAMMA_BITS = 32
# Past this share of X.var(), the differences between the columns' means are taken for offsets.
_MAX_MEANS_SHARE = 0.75


def scale_gamma(name: str, degree: int, shards: Shards, found: Survey) -> float:
    distance = found.n_features * found.variance
    with np.errstate(all="ignore"):  # the fit refuses data that overflows
        if follows_distances(name):
            distance = _mean_distance(name, shards, found, _mean_row(shards, found))
        elif KINDS[name].radial or (name == "poly" and degree == 1):  # the origin is immaterial
            mean_row = _mean_row(shards, found)
            if _variance_of_entries(mean_row) > _MAX_MEANS_SHARE * found.variance:
                distance = _mean_distance("rbf", shards, found, mean_row)
        fraction, exponent = math.frexp(distance)
        return reciprocal(math.ldexp(np.rint(fraction * 2**_GAMMA_BITS), exponent - _GAMMA_BITS))


def _mean_row(shards: Shards, found: Survey) -> Any:
    mean_row = functools.reduce(sp.csr_array.__add__, shards.each(_sum_of_rows))
    mean_row /= found.n_rows
    return mean_row


def _mean_distance(name: str, shards: Shards, found: Survey, mean_row: Any) -> float:
    return sum(shards.each(functools.partial(_sum_of_distances, name, mean_row))) / found.n_rows


def _variance_of_entries(row: Any) -> float:
    return as_stored(row).sizes(1).variance


def _tables(shard: Shard) -> Iterator[Table]:
    X = shard.X
    for part in pieces(shard.n_kept, COPIED_NUMBERS / (8 + X.size / X.shape[0])):
        yield read_rows(X, part if shard.kept is None else shard.kept[part])


def _sum_of_rows(shard: Shard, n_threads: int) -> Any:
    """As one row of CSR, since X may be too wide for a dense one."""
    total = sp.csr_array((1, shard.X.shape[1]))
    for table in _tables(shard):
        samples = renumbered(as_stored(table), None) if sp.issparse(table) else as_stored(table)
        sums = column_sums(samples)
        places = np.flatnonzero(sums)
        columns = places if samples.used is None else samples.used[places // 2]
        total += sp.csr_array((sums[places], columns, [0, len(places)]), total.shape)
    return total


def _sum_of_distances(name: str, mean_row: Any, shard: Shard, n_threads: int) -> float:
    mean = renumbered(as_stored(mean_row), None)
    point = sp.csr_array(mean.table()).toarray()[0]
    total = 0.0
    for table in _tables(shard):
        samples = as_stored(table) if mean.used is None else to_samples(table, n_threads, mean)
        if name == "rbf":
            total += _sum_of_squares(samples, point)
        else:
            total += sum_of_distances(name, samples, point)
    return total


def _sum_of_squares(samples: Samples, point: Floats) -> float:
    """Of the rows' differences from the point."""
    if samples.columns is None:
        return float(np.square(samples.table() - point).sum())
    n_zeros = len(samples) - np.bincount(samples.columns, minlength=samples.width)
    stored = np.square(samples.values - point[samples.columns]).sum()
    return float(stored + (n_zeros * np.square(point)).sum())
