"""The gamma="scale" of `_kernel/_gamma.py`, for rows that are read in pieces."""

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from svmfast._data._samples import as_stored, renumbered, to_samples
from svmfast._kernel._gamma import column_sums, follows_distances, reciprocal, sum_of_distances
from svmfast._linear._problem import Shard
from svmfast._linear._shards import Shards, Survey
from svmfast._nystroem._landmarks import read_rows
from svmfast._parallel._pieces import COPIED_NUMBERS, pieces
from svmfast._types import Table

# It keeps this many bits, so that the order in which the rows were summed changes none.
_GAMMA_BITS = 32


def scale_gamma(name: str, shards: Shards, found: Survey) -> float:
    distance = found.n_features * found.variance
    with np.errstate(all="ignore"):  # the fit refuses data that overflows
        if follows_distances(name):
            mean_row = functools.reduce(sp.csr_array.__add__, shards.each(_sum_of_rows))
            mean_row /= found.n_rows
            total = sum(shards.each(functools.partial(_sum_of_distances, name, mean_row)))
            distance = total / found.n_rows
        fraction, exponent = math.frexp(distance)
        return reciprocal(math.ldexp(np.rint(fraction * 2**_GAMMA_BITS), exponent - _GAMMA_BITS))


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
        total += sum_of_distances(name, samples, point)
    return total
