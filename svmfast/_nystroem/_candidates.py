"""Drawing candidates for landmarks from shards. How the rows are split changes nothing.

The rows fall into *strata*: two for each class, of which the second holds its heavy rows. Each
stratum is sure of some landmarks, however few its rows.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from svmfast._data._table import as_table
from svmfast._kernel._kernels import Kernel
from svmfast._linear._shards import Shard, Shards, Summary, read_rows
from svmfast._nystroem._features import Landmarks
from svmfast._nystroem._landmarks import Quotas, choose_landmarks
from svmfast._nystroem._synthetic_landmarks import choose_linear_landmarks, stretched
from svmfast._parallel._context import Context
from svmfast._parallel._pieces import spaced
from svmfast._types import Indices, Table

MAX_LANDMARKS = 2**14  # six matrices of their size take 13 GB
_CANDIDATES = 4  # rows drawn for each landmark
_QUOTA = 0.5  # of an even share of the landmarks
_HEAVY = 10  # times the mean weight
_SURE_COUNT = 20  # a uniform draw that should have so many rows of a stratum will not miss it
_SAMPLE_ROWS = 256


def find_landmarks(
    shards: Shards,
    summary: Summary,
    kernel: Kernel,
    n_components: int,
    random: Any,
    context: Context,
) -> Landmarks:
    count = min(n_components, summary.n_rows)
    if count > MAX_LANDMARKS:
        raise ValueError(
            f"n_components={n_components:,} is too many: a fit takes at most "
            f"{MAX_LANDMARKS:,} landmarks, as it holds several square matrices of that size."
        )
    candidates, quotas = _draw_candidates(shards, summary, count, random)
    sample = as_table(spaced(candidates, _SAMPLE_ROWS).copy())
    if kernel.name == "poly":
        candidates = stretched(candidates, context.n_threads)
    if kernel.kind.linear:
        rows, factor = choose_linear_landmarks(candidates, count, quotas, random, context)
    else:
        rows, factor = choose_landmarks(kernel, candidates, count, quotas, random, context)
    return Landmarks(rows, factor, sample)


def _draw_candidates(
    shards: Shards, summary: Summary, n_landmarks: int, random: Any
) -> tuple[Table, Quotas]:
    """A uniform draw, and more rows from each stratum of which that may have too few."""
    n_classes = len(summary.totals)
    heavy_weight = _HEAVY * summary.totals.sum() / summary.n_rows
    strata_of = functools.partial(_strata, n_classes, heavy_weight)
    counts = np.array(shards.each(functools.partial(_count, strata_of, 2 * n_classes)))
    sizes = counts.sum(axis=0)
    even_share = n_landmarks // np.count_nonzero(sizes)
    quota = int(np.ceil(_QUOTA * even_share))

    n_drawn = min(_CANDIDATES * n_landmarks, summary.n_rows)
    drawn = random.choice(summary.n_rows, n_drawn, replace=False)
    places = _by_shard(drawn, np.array(summary.n_kept))
    n_expected = sizes * (n_drawn / summary.n_rows)
    n_wanted = _CANDIDATES * quota
    rare = n_expected < np.minimum(sizes, max(n_wanted, _SURE_COUNT))
    extras: list[dict[int, Indices]] = [{} for _ in places]
    for stratum in np.flatnonzero(rare).tolist():
        drawn = random.choice(sizes[stratum], min(n_wanted, sizes[stratum]), replace=False)
        for extra, ranks in zip(extras, _by_shard(drawn, counts[:, stratum]), strict=True):
            if len(ranks):
                extra[stratum] = ranks

    taken = shards.each(functools.partial(_take, strata_of), places, extras)
    tables, strata = zip(*taken, strict=True)
    joined = np.concatenate(strata)
    return _stacked(tables), Quotas(joined, quota, n_expected[joined] < n_wanted)


def _stacked(tables: Sequence[Table]) -> Table:
    if any(map(sp.issparse, tables)):
        return as_table(sp.vstack([sp.csr_array(table) for table in tables]))
    return tables[0] if len(tables) == 1 else np.concatenate(tables)


def _by_shard(drawn: Indices, counts: Indices) -> list[Indices]:
    """Places among all the rows, as places within shards that have `counts` of them."""
    drawn = np.sort(drawn)
    ends = np.cumsum(counts)
    parts = np.split(drawn, np.searchsorted(drawn, ends[:-1]))
    return [part - first for part, first in zip(parts, ends - counts, strict=True)]


def _strata(n_classes: int, heavy_weight: float, shard: Shard) -> Indices:
    """Of the kept rows. Regression has one class."""
    kept = slice(None) if shard.kept is None else shard.kept
    is_heavy = shard.weights[kept] > heavy_weight
    strata: Indices = is_heavy.astype(np.min_scalar_type(2 * n_classes))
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
