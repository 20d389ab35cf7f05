"""Training data that is only read in pieces: in memory, in a memory map or on a cluster."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from svmfast._data._check import NO_WEIGHT, require_finite
from svmfast._data._samples import as_stored
from svmfast._data._table import as_table
from svmfast._parallel._pieces import COPIED_NUMBERS, pieces
from svmfast._types import Floats, Indices, Table

Result = TypeVar("Result")


class Shard(NamedTuple):
    """Rows that lie together, in the types that they came in. Nothing is padded."""

    X: Any  # an array, or canonical CSR
    targets: Any
    weights: Floats
    kept: Indices | None  # the ascending rows that count, or None for all

    @property
    def n_kept(self) -> int:
        return len(self.targets if self.kept is None else self.kept)

    def rows(self, places: Indices) -> Indices:
        """The rows at these places among the kept."""
        return places if self.kept is None else self.kept[places]


class Shards(Protocol):
    """The rows in order, as one Shard or several. A function gets a shard and a thread count."""

    def each(self, function: Callable[..., Result], *arguments: Sequence[Any]) -> list[Result]:
        """The function's result for each shard. Each sequence gives it one more argument."""

    def passes(self, make: Callable[[Shard, int], Any]) -> Any:
        """Passes that are the sum of those that `make` returns for the shards."""


class OneShard(NamedTuple):
    shard: Shard
    n_threads: int

    def each(self, function: Callable[..., Result], *arguments: Sequence[Any]) -> list[Result]:
        return [function(self.shard, self.n_threads, *(each[0] for each in arguments))]

    def passes(self, make: Callable[[Shard, int], Any]) -> Any:
        return make(self.shard, self.n_threads)


class Summary(NamedTuple):
    """What one look at some rows finds. Rows of weight 0 do not count."""

    n_rows: int
    n_features: int
    mean: float  # of the entries of X
    variance: float
    largest_square: float  # the largest squared norm of a row
    least_target: float
    greatest_target: float
    totals: Floats  # the weight of each class, or in regression of all rows
    n_kept: tuple[int, ...] = ()  # the rows of positive weight, in each shard

    @property
    def largest_target(self) -> float:
        return max(-self.least_target, self.greatest_target)

    def joined(self, other: "Summary") -> "Summary":
        n_rows = self.n_rows + other.n_rows
        share = other.n_rows / max(n_rows, 1)
        difference = other.mean - self.mean
        return Summary(
            n_rows,
            self.n_features,
            self.mean + share * difference,
            (1 - share) * self.variance
            + (1 - share) * share * difference * difference
            + share * other.variance,
            max(self.largest_square, other.largest_square),
            min(self.least_target, other.least_target),
            max(self.greatest_target, other.greatest_target),
            self.totals + other.totals,
            self.n_kept + other.n_kept,
        )


def read_rows(X: Any, rows: slice | Indices) -> Table:
    """Some rows of canonical CSR, or of an array of any numbers."""
    return as_table(X[rows])


def summarize(shards: Shards, n_classes: int) -> Summary:
    """Also raises if an entry of X is not finite. Regression has 0 classes."""
    summary = functools.reduce(
        Summary.joined, shards.each(functools.partial(_summary_of, n_classes))
    )
    if not summary.totals.any():
        raise ValueError(NO_WEIGHT)
    return summary


def _summary_of(n_classes: int, shard: Shard, n_threads: int) -> Summary:
    n_features = shard.X.shape[1]
    totals = np.zeros(max(n_classes, 1))
    summary = Summary(0, n_features, 0.0, 0.0, 0.0, math.inf, -math.inf, np.zeros(1))
    with np.errstate(all="ignore"):
        for rows in _row_pieces(shard.X):
            table = read_rows(shard.X, rows)
            targets = shard.targets[rows]
            weights = shard.weights[rows]
            if shard.kept is not None:
                require_finite(table)
                kept = np.flatnonzero(weights)
                if not len(kept):
                    continue
                table = read_rows(table, kept)
                targets = targets[kept]
                weights = weights[kept]
            samples = as_stored(table)
            sizes = samples.sizes(n_threads)
            if not math.isfinite(sizes.mean_square):
                require_finite(table)
            # Row by row, so that the size of the blocks changes no bit.
            np.add.at(totals, targets if n_classes else np.zeros(len(targets), int), weights)
            piece = Summary(
                len(samples),
                n_features,
                mean=float(samples.values.sum()) / len(samples) / n_features,
                variance=sizes.variance,
                largest_square=sizes.largest_square,
                least_target=float(targets.min()),
                greatest_target=float(targets.max()),
                totals=np.zeros(1),
            )
            summary = summary.joined(piece)
    return summary._replace(totals=totals, n_kept=(shard.n_kept,))


def _row_pieces(X: Any) -> Iterator[slice]:
    return pieces(X.shape[0], COPIED_NUMBERS / (8 + X.size / X.shape[0]))
