"""Newton's passes and the certificate's sums, over rows that stay in their shards.

They serve a squared loss under the l2 penalty, whose duals follow from w and need not be kept.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from svmfast._linear._certificate import DualTotals, Sums
from svmfast._linear._certifying import CertifyingPass
from svmfast._linear._design import DesignMatrix, padded
from svmfast._linear._intercept import Origin
from svmfast._linear._passes import ArrayPasses
from svmfast._linear._problem import Problem, pad
from svmfast._linear._rows import shifted
from svmfast._linear._shards import Shard, Shards
from svmfast._parallel._poll import let_signals_in
from svmfast._types import Floats

_MakePasses = Callable[[Shard, int], ArrayPasses]


class ShardedDesign(NamedTuple):
    """It stands in for a DesignMatrix. The shards hold the targets and weights too."""

    shards: Shards
    n_features: int
    bias: float
    origin: Origin | None = None  # which each shard subtracts from its rows

    @property
    def stride(self) -> int:
        return padded(self.n_features + 1)


def sharded_passes(problem: Problem) -> Any:
    return problem.design.shards.passes(_maker(problem))


def sharded_sums(problem: Problem, w: Floats, scales: Floats | None) -> tuple[Sums, DualTotals]:
    """The `add_up` of `certificate_of`."""
    parts = problem.design.shards.each(functools.partial(_sums, _maker(problem), w, scales))
    sums, totals = zip(*parts, strict=True)
    return Sums(*_added(sums)), DualTotals(*_added(totals))


def _added(records: tuple[Any, ...]) -> list[Floats]:
    return [functools.reduce(np.add, field) for field in zip(*records, strict=True)]


def _maker(problem: Problem) -> _MakePasses:
    """It travels to the workers, so it must not hold the shards."""
    design = problem.design
    return functools.partial(_passes, problem._replace(design=None), design.bias, design.origin)


def _sums(
    make: _MakePasses, w: Floats, scales: Floats | None, shard: Shard, n_threads: int
) -> tuple[Sums, DualTotals]:
    passes = make(shard, n_threads)
    passes.evaluate(w)
    return CertifyingPass(passes.problem, passes.duals, n_threads, let_signals_in).certify(
        w, scales
    )


def _passes(
    problem: Problem, bias: float, origin: Origin | None, shard: Shard, n_threads: int
) -> ArrayPasses:
    X, targets, weights, kept = shard
    if not shard.n_kept:  # the passes need a row
        X = np.zeros((1, X.shape[1]))
        targets = np.zeros(1)
        weights = np.zeros(1)
    elif kept is not None:
        X = X[kept]
        targets = targets[kept]
        weights = weights[kept]
    if origin is not None:
        X = shifted(X, origin.offsets)
        targets = targets - origin.target
    if isinstance(X, np.ndarray):
        X = np.require(X, np.float32 if X.dtype == np.float32 else np.float64, ["C", "A", "E"])
    design = DesignMatrix(X, bias, n_threads)
    problem = problem._replace(design=design, targets=pad(targets), weights=pad(weights))
    return ArrayPasses(problem, n_threads, let_signals_in)
