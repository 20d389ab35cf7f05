"""The Passes of `_linear/_newton.pyi`, as sums over the partitions of a Cluster.

A worker keeps a partition's Passes between tasks, but only to save time. Each task is told the
whole state of the solver, and brings the Passes there if they are behind or new. So Dask may move a
task, repeat it, or lose a worker.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import dask
import numpy as np

from svmfast._dask._tasks import Box
from svmfast._linear._certificate import Sums
from svmfast._types import Floats, Indices

_FAN_IN = 8  # sums that one task adds


class SolverState(NamedTuple):
    live: Indices  # the outputs that are still being improved
    point: Floats
    direction: Floats | None = None

    def only(self, mask: Any) -> "SolverState":
        direction = None if self.direction is None else self.direction[mask]
        return SolverState(self.live[mask], self.point[mask], direction)

    def moved(self, steps: Floats) -> "SolverState":
        assert self.direction is not None
        return SolverState(self.live, self.point + steps[:, None] * self.direction)


class PassesCache:
    """Where a worker keeps a partition's Passes. It travels empty."""

    def __init__(self, blocks: Any = None) -> None:
        self.passes: Any = None
        self.state: SolverState | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return PassesCache, ()


def _call(
    n_outputs: int,
    state: SolverState,
    method: str,
    arguments: tuple[Any, ...],
    blocks: Any,
    cache: PassesCache,
    make: Box,
) -> Any:
    """Bring the cache's Passes to the state, and call the method."""
    known = cache.state
    cache.state = None  # which makes the next task start afresh if this one fails
    if known is None:
        cache.passes = make.content(blocks)
        known = SolverState(np.arange(n_outputs), np.full((n_outputs, 1), np.nan))
    passes = cache.passes
    if len(known.live) > len(state.live):
        mask = np.isin(known.live, state.live)
        passes.keep(mask)
        known = known.only(mask)
    if method != "evaluate" and not np.array_equal(known.point, state.point):
        passes.evaluate(state.point)
    aimed: Any = known.direction
    if state.direction is not None and not np.array_equal(aimed, state.direction):
        passes.aim(state.direction)
    result = getattr(passes, method)(*arguments)
    cache.state = state.moved(*arguments) if method == "move" else state
    return tuple(result) if isinstance(result, Sums) else (result,)


def _add(*sums: Any) -> Any:
    if any(each is None for each in sums):  # abandoned
        return None
    return tuple(functools.reduce(np.add, field) for field in zip(*sums, strict=True))


class ClusterPasses:
    """For a squared loss. The partitions' sums are added in a fixed order.

    `tasks` is the Cluster's, and `make` a boxed function from a partition's blocks to its Passes.
    """

    _state: SolverState

    def __init__(self, tasks: Callable[..., list[Any]], make: Any, caches: Sequence[Any]) -> None:
        self._tasks = tasks
        self._make = make
        self._caches = caches
        self._n_outputs = 0

    def evaluate(self, w: Floats) -> Sums:
        if self._n_outputs == 0:
            self._n_outputs = len(w)
            live = np.arange(len(w))
        else:
            live = self._state.live
        self._state = SolverState(live, w.copy())
        return Sums(*self._sum("evaluate", self._state.point))

    def aim(self, direction: Floats) -> None:
        self._state = self._state._replace(direction=direction.copy())

    def along(self, steps: Any) -> Floats:
        return self._sum("along", steps.copy())[0]

    def move(self, steps: Any) -> Sums:
        sums = self._sum("move", steps.copy())
        self._state = self._state.moved(steps)
        return Sums(*sums)

    def hessian(self, *options: Any) -> Floats:
        return self._sum("hessian", *options)[0]

    def diagonal(self) -> Floats:
        return self._sum("diagonal")[0]

    def product(self, vectors: Floats) -> Floats:
        return self._sum("product", vectors.copy())[0]

    def dual_totals(self, scales: Floats) -> Floats:
        return self._sum("dual_totals", scales)[0]

    def scaled_sums(self, scales: Floats) -> Sums:
        return Sums(*self._sum("scaled_sums", scales))

    def keep(self, mask: Any) -> None:
        self._state = self._state.only(mask)

    def _sum(self, method: str, *arguments: Any) -> list[Floats]:
        call = functools.partial(_call, self._n_outputs, self._state, method, arguments)
        sums = self._tasks(call, self._caches, [self._make] * len(self._caches), name=method)
        while len(sums) > 1:
            sums = [
                dask.delayed(_add)(*sums[at : at + _FAN_IN]) for at in range(0, len(sums), _FAN_IN)
            ]
        return [np.array(field, order="C") for field in sums[0].compute()]
