"""Training data that is only read in pieces: in memory, in a memory map or on a cluster."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from sklearn.utils import assert_all_finite

from svmfast._data._samples import as_stored
from svmfast._estimators._validation import NO_WEIGHT
from svmfast._linear._problem import Shard
from svmfast._nystroem._landmarks import read_rows
from svmfast._parallel._pieces import COPIED_NUMBERS, pieces
from svmfast._types import Floats

Result = TypeVar("Result")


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


class Survey(NamedTuple):
    """What one look at some rows finds. Rows of weight 0 do not count."""

    n_rows: int
    n_features: int
    mean: float  # of the entries of X
    variance: float
    longest: float  # the largest squared norm of a row
    least_target: float
    greatest_target: float
    totals: Floats  # the weight of each class, or in regression of all rows
    n_kept: tuple[int, ...] = ()  # the rows of positive weight, in each shard

    @property
    def largest_target(self) -> float:
        return max(-self.least_target, self.greatest_target)

    def joined(self, other: "Survey") -> "Survey":
        n_rows = self.n_rows + other.n_rows
        share = other.n_rows / max(n_rows, 1)
        apart = other.mean - self.mean
        return Survey(
            n_rows,
            self.n_features,
            self.mean + share * apart,
            (1 - share) * self.variance
            + (1 - share) * share * apart * apart
            + share * other.variance,
            max(self.longest, other.longest),
            min(self.least_target, other.least_target),
            max(self.greatest_target, other.greatest_target),
            self.totals + other.totals,
            self.n_kept + other.n_kept,
        )


def survey(shards: Shards, n_classes: int) -> Survey:
    """Also raises if an entry of X is not finite. Regression has 0 classes."""
    found = functools.reduce(Survey.joined, shards.each(functools.partial(_survey, n_classes)))
    if not found.totals.any():
        raise ValueError(NO_WEIGHT)
    return found


def _survey(n_classes: int, shard: Shard, n_threads: int) -> Survey:
    n_features = shard.X.shape[1]
    totals = np.zeros(max(n_classes, 1))
    found = Survey(0, n_features, 0.0, 0.0, 0.0, math.inf, -math.inf, np.zeros(1))
    with np.errstate(all="ignore"):
        for rows in _row_pieces(shard.X):
            table = read_rows(shard.X, rows)
            targets = shard.targets[rows]
            weights = shard.weights[rows]
            if shard.kept is not None:
                assert_all_finite(table, input_name="X")
                kept = np.flatnonzero(weights)
                if not len(kept):
                    continue
                table = read_rows(table, kept)
                targets = targets[kept]
                weights = weights[kept]
            samples = as_stored(table)
            sizes = samples.sizes(n_threads)
            if not math.isfinite(sizes.mean_square):
                assert_all_finite(table, input_name="X")
            # Row by row, so that the size of the blocks changes no bit.
            np.add.at(totals, targets if n_classes else np.zeros(len(targets), int), weights)
            mean = float(samples.values.sum()) / len(samples) / n_features
            ends = float(targets.min()), float(targets.max())
            moments = mean, sizes.variance, sizes.largest_square
            found = found.joined(Survey(len(samples), n_features, *moments, *ends, np.zeros(1)))
    return found._replace(totals=totals, n_kept=(shard.n_kept,))


def _row_pieces(X: Any) -> Iterator[slice]:
    return pieces(X.shape[0], COPIED_NUMBERS / (8 + X.size / X.shape[0]))
