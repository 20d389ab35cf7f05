"""Drawing Nystroem's landmarks from shards. How the rows are split changes nothing.

The rows fall into *strata*: two for each class, of which the second holds its heavy rows. Each
stratum is sure of some landmarks, however few its rows.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from svmfast._data._samples import to_samples
from svmfast._estimators._validation import own_table
from svmfast._kernel._kernel_blocks import every_row, tiled_blocks
from svmfast._kernel._kernels import Kernel
from svmfast._linalg._eigen import absolute_factor
from svmfast._linear._problem import Shard
from svmfast._linear._shards import Shards, Survey
from svmfast._nystroem._landmarks import EXPLAINED, Quotas, choose_landmarks, read_rows
from svmfast._nystroem._synthetic_landmarks import choose_linear_landmarks, stretched
from svmfast._parallel._pieces import spaced
from svmfast._types import Floats, Indices, Table

MAX_LANDMARKS = 2**14  # six matrices of their size take 13 GB
_CANDIDATES = 4  # rows drawn for each landmark
_QUOTA = 0.5  # of an even share of the landmarks
_HEAVY = 10  # times the mean weight
_SURE_COUNT = 20  # a uniform draw that should have so many rows of a stratum will not miss it
_SAMPLE_ROWS = 256


class Landmarks(NamedTuple):
    rows: Table
    factor: Floats  # the upper triangle U whose U'U is their K
    sample: Table  # of the training rows


def find_landmarks(
    shards: Shards, found: Survey, kernel: Kernel, n_components: int, seed: int, n_threads: int
) -> Landmarks:
    count = min(n_components, found.n_rows)
    if count > MAX_LANDMARKS:
        raise ValueError(
            f"n_components={n_components:,} is too many: a fit takes at most "
            f"{MAX_LANDMARKS:,} landmarks, as it holds several square matrices of that size."
        )
    random = np.random.default_rng(seed)
    candidates, quotas = _draw_candidates(shards, found, count, random)
    sample = own_table(spaced(candidates, _SAMPLE_ROWS).copy())
    if kernel.kind.linear:
        rows, factor = choose_linear_landmarks(candidates, count, random, n_threads, quotas)
        return Landmarks(rows, factor, sample)
    if kernel.name == "poly":
        candidates = stretched(candidates, n_threads)
    if kernel.kind.semidefinite(kernel):
        chosen, factor = choose_landmarks(kernel, candidates, count, random, n_threads, quotas)
        return Landmarks(own_table(candidates[chosen]), factor, sample)

    # As in scikit-learn's Nystroem, they are drawn plainly, and K's eigenvalues are made positive.
    queue = random.permutation(every_row(candidates.shape[0]))
    owed = quotas.owed(queue[:0], queue)
    chosen = np.concatenate([queue[owed], queue[~owed]])[:count]
    samples = to_samples(candidates, n_threads)
    matrix = tiled_blocks(kernel, samples, samples, n_threads).block(chosen, chosen)
    return Landmarks(own_table(candidates[chosen]), absolute_factor(matrix, EXPLAINED), sample)


def _draw_candidates(
    shards: Shards, found: Survey, n_landmarks: int, random: Any
) -> tuple[Table, Quotas]:
    """A uniform draw, and more rows from each stratum of which that may have too few."""
    n_classes = len(found.totals)
    strata_of = functools.partial(_strata, n_classes, _HEAVY * found.totals.sum() / found.n_rows)
    counts = np.array(shards.each(functools.partial(_count, strata_of, 2 * n_classes)))
    sizes = counts.sum(axis=0)
    even_share = n_landmarks // np.count_nonzero(sizes)
    quota = int(np.ceil(_QUOTA * even_share))

    n_drawn = min(_CANDIDATES * n_landmarks, found.n_rows)
    places = _by_shard(random.choice(found.n_rows, n_drawn, replace=False), np.array(found.n_kept))
    n_wanted = _CANDIDATES * quota
    rare = sizes * (n_drawn / found.n_rows) < np.minimum(sizes, max(n_wanted, _SURE_COUNT))
    extras: list[dict[int, Indices]] = [{} for _ in places]
    for stratum in np.flatnonzero(rare).tolist():
        drawn = random.choice(sizes[stratum], min(n_wanted, sizes[stratum]), replace=False)
        for extra, ranks in zip(extras, _by_shard(drawn, counts[:, stratum]), strict=True):
            if len(ranks):
                extra[stratum] = ranks

    taken = shards.each(functools.partial(_take, strata_of), places, extras)
    tables, strata = zip(*taken, strict=True)
    if any(map(sp.issparse, tables)):
        candidates = own_table(sp.vstack([sp.csr_array(table) for table in tables]))
    else:
        candidates = tables[0] if len(tables) == 1 else np.concatenate(tables)
    joined = np.concatenate(strata)
    return candidates, Quotas(joined, quota, sizes[joined] * (n_drawn / found.n_rows) < n_wanted)


def _by_shard(drawn: Indices, counts: Indices) -> list[Indices]:
    """Places among all the rows, as places within shards that have `counts` of them."""
    drawn = np.sort(drawn)
    ends = np.cumsum(counts)
    parts = np.split(drawn, np.searchsorted(drawn, ends[:-1]))
    return [part - first for part, first in zip(parts, ends - counts, strict=True)]


def _strata(n_classes: int, heavy_weight: float, shard: Shard) -> Indices:
    """Of the kept rows. Regression has one class."""
    kept = slice(None) if shard.kept is None else shard.kept
    strata: Indices = (shard.weights[kept] > heavy_weight).astype(np.min_scalar_type(2 * n_classes))
    if n_classes > 1:
        strata += 2 * shard.targets[kept].astype(strata.dtype)
    return strata


def _count(strata_of: Any, n_strata: int, shard: Shard, n_threads: int) -> Indices:
    return np.bincount(strata_of(shard), minlength=n_strata)


def _take(
    strata_of: Any, shard: Shard, n_threads: int, places: Indices, extra: dict[int, Indices]
) -> tuple[Table, Indices]:
    """The rows at `places`, and at the `extra` places within strata, with their strata."""
    strata = strata_of(shard)
    if extra:
        members = np.flatnonzero(np.isin(strata, list(extra)))
        members = members[np.argsort(strata[members], kind="stable")]
        firsts = np.searchsorted(strata[members], list(extra))
        more = [members[first + ranks] for first, ranks in zip(firsts, extra.values(), strict=True)]
        places = np.unique(np.concatenate([places, *more]))
    return read_rows(shard.X, shard.rows(places)), strata[places].astype(np.intp)
