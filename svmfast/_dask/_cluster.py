"""Shards that are the chunks of Dask arrays. They stay on the workers, and only sums travel.

A worker keeps a part's Passes between tasks, but only to save time. Each task is told the whole
state of the solver, and brings the Passes there if they are behind or new. So Dask may move a task,
repeat it, or lose a worker.

Only a caller that holds a Dask array imports this module.
"""

import contextlib
import functools
import pickle
import threading
import uuid
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import dask
import numpy as np

from svmfast._linear._certificate import Sums
from svmfast._linear._problem import Shard
from svmfast._parallel._threads import Abandoned, abandoned_at
from svmfast._types import Floats, Indices

Result = TypeVar("Result")

_FAN_IN = 8  # sums that one task adds
_LEAST_PARTS = 16  # that merging leaves of evenly chunked rows


class Cluster:
    """`arrays` have the same rows, and `read` makes a Shard of a block of each.

    Neighbouring chunks are merged into *parts* of `part_bytes`, so that their sums do not outweigh
    them. Use it as a context: leaving it stops the tasks, and lets the workers drop the parts.
    """

    def __init__(self, arrays: Sequence[Any], read: Callable[..., Any], part_bytes: int) -> None:
        X = arrays[0]
        self.read = read
        self._token = uuid.uuid4().hex
        least = min(part_bytes / (X.shape[1] * X.dtype.itemsize), X.shape[0] // _LEAST_PARTS)
        sizes = _merged(X.chunks[0], least)
        arrays = [each.rechunk((sizes, *each.shape[1:]), method="tasks") for each in arrays]
        # A `distributed` Client, or else one of Dask's local schedulers runs the tasks.
        client = getattr(dask.base.get_scheduler(collections=[X]), "__self__", None)
        self._client: Any = client if hasattr(client, "futures_of") else None
        self._arrays = self._persist(arrays)
        self._seats: tuple[Any, ...] = ()
        blocks = (each.to_delayed(optimize_graph=False).ravel() for each in self._arrays)
        self._parts = list(zip(*blocks, strict=True))
        self._homes = [""] * len(sizes)  # the worker that should run each part's tasks

    def __enter__(self) -> "Cluster":
        return self

    def __exit__(self, _: object, error: BaseException | None, frames: object) -> None:
        self._release(self._arrays + self._seats)  # a traceback would hold them
        if error is not None:
            _abandon(self._token)
            if self._client is not None:
                with contextlib.suppress(Exception):  # the cluster may be what has failed
                    self._client.run(_abandon, self._token, on_error="ignore")

    def _persist(self, collections: list[Any]) -> tuple[Any, ...]:
        """With a client that is not the default one, an older `dask.persist` would bring all the
        data to this process."""
        if self._client is None:
            return tuple(dask.persist(*collections))
        return tuple(self._client.persist(collections))

    def _release(self, persisted: Sequence[Any]) -> None:
        """Only our own claim ends. What the caller has persisted stays."""
        for future in () if self._client is None else self._client.futures_of(persisted):
            future.release()

    def each(self, function: Callable[..., Result], *arguments: Sequence[Any]) -> list[Result]:
        return list(
            dask.compute(*self.tasks(functools.partial(_on_shard, self.read, function), *arguments))
        )

    def passes(self, make: Callable[[Shard, int], Any]) -> "ClusterPasses":
        """They take the place of the last ones."""
        self._release(self._seats)
        self._find_homes()
        maker = _boxed(functools.partial(_on_shard, self.read, make))
        self._seats = self._persist([maker, *self.tasks(_Seat, name="seat")])
        return ClusterPasses(self, self._seats[0], self._seats[1:])

    def tasks(
        self, function: Callable[..., Any], *arguments: Sequence[Any], name: str = "read"
    ) -> list[Any]:
        """For each part, the delayed function of its blocks and its item of each sequence."""
        task = dask.delayed(_unless_abandoned, name=f"svmfast-{name}")
        shared = _boxed(function)
        tasks = []
        for home, *each in zip(self._homes, self._parts, *arguments, strict=True):
            key = f"svmfast-{name}-{uuid.uuid4().hex}"
            with dask.annotate(**{"workers": [home], "allow_other_workers": True} if home else {}):
                tasks.append(task(self._token, shared, *each, dask_key_name=key))
        return tasks

    def _find_homes(self) -> None:
        """Left to itself, Dask would keep a lopsided array so, and move the Passes to and fro."""
        if self._client is None or not (threads := self._client.nthreads()):
            return
        futures = self._client.futures_of(self._arrays[0])
        holders = self._client.who_has(futures)
        where = [holders.get(blocks[0].key, ()) for blocks in self._parts]
        self._homes = deal(self._arrays[0].chunks[0], where, threads)


def deal(sizes: Sequence[int], holders: Sequence[Any], threads: dict[str, int]) -> list[str]:
    """A worker for each part: one that holds it, unless that has its share of the rows already."""
    room = {worker: sum(sizes) * n / sum(threads.values()) for worker, n in threads.items()}
    homes = [""] * len(sizes)
    for settling in False, True:
        for part in np.argsort(sizes, kind="stable")[::-1]:
            near = [each for each in holders[part] if room.get(each, 0) > sizes[part] / 2]
            if not homes[part] and (near or settling):
                homes[part] = max(near or room, key=room.__getitem__)
                room[homes[part]] -= sizes[part]
    return homes


def _merged(sizes: Sequence[int], least: float) -> tuple[int, ...]:
    merged = [0]
    for size in filter(None, sizes):
        if merged[-1] >= max(least, 1):
            merged.append(0)
        merged[-1] += size
    return tuple(merged)


class _Box:
    """Dask does not look inside a plain object."""

    def __init__(self, content: Any) -> None:
        self.content = content

    def __reduce__(self) -> tuple[Any, ...]:
        # Dask would leave the arrays where they lie in its message, at addresses that compiled code
        # must not read numbers from. Protocol 4 gives each its own memory.
        return _unboxed, (pickle.dumps(self.content, protocol=4),)


def _unboxed(pickled: bytes) -> _Box:
    return _Box(pickle.loads(pickled))


def _boxed(content: Any) -> Any:
    """A task's argument that each worker is sent once."""
    return dask.delayed(_Box(content), traverse=False)


@functools.lru_cache(256)
def _stop(token: str) -> threading.Event:
    return threading.Event()


def _abandon(token: str) -> None:
    _stop(token).set()


def _unless_abandoned(token: str, function: _Box, *arguments: Any) -> Any:
    """Dask cannot stop a task that has begun, so ours look at an event."""
    with contextlib.suppress(Abandoned), abandoned_at(_stop(token)), np.errstate(all="ignore"):
        return function.content(*arguments)
    return None


def _on_shard(
    read: Callable[..., Any], function: Callable[..., Any], blocks: Any, *more: Any
) -> Any:
    return function(read(*blocks), 1, *more)  # a task has the one thread that it occupies


class _State(NamedTuple):
    live: Indices
    point: Floats
    direction: Floats | None = None

    def only(self, mask: Any) -> "_State":
        direction = None if self.direction is None else self.direction[mask]
        return _State(self.live[mask], self.point[mask], direction)

    def moved(self, steps: Floats) -> "_State":
        assert self.direction is not None
        return _State(self.live, self.point + steps[:, None] * self.direction)


class _Seat:
    """Where a worker keeps a part's Passes. It travels empty."""

    def __init__(self, blocks: Any = None) -> None:
        self.passes: Any = None
        self.state: _State | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Seat, ()


def _answer(
    n_outputs: int,
    state: _State,
    method: str,
    arguments: tuple[Any, ...],
    blocks: Any,
    seat: _Seat,
    make: _Box,
) -> Any:
    """Bring the seat's Passes to the state, and call the method."""
    known = seat.state
    seat.state = None  # which makes the next task start afresh if this one fails
    if known is None:
        seat.passes = make.content(blocks)
        known = _State(np.arange(n_outputs), np.full((n_outputs, 1), np.nan))
    passes = seat.passes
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
    seat.state = state.moved(*arguments) if method == "move" else state
    return tuple(result) if isinstance(result, Sums) else (result,)


def _add(*sums: Any) -> Any:
    if any(each is None for each in sums):  # abandoned
        return None
    return tuple(functools.reduce(np.add, field) for field in zip(*sums, strict=True))


class ClusterPasses:
    """`_newton.Passes` for a squared loss. The parts' sums are added in a fixed order."""

    _state: _State

    def __init__(self, cluster: Cluster, make: Any, seats: Sequence[Any]) -> None:
        self._cluster = cluster
        self._make = make
        self._seats = seats
        self._n_outputs = 0

    def evaluate(self, w: Floats) -> Sums:
        live = self._state.live if self._n_outputs else np.arange(len(w))
        self._state = _State(live, w.copy())
        self._n_outputs = self._n_outputs or len(w)
        return Sums(*self._sum("evaluate", self._state.point))

    def aim(self, direction: Floats) -> None:
        self._state = self._state._replace(direction=direction.copy())

    def along(self, steps: Any) -> Floats:
        return self._sum("along", steps.copy())[0]

    def move(self, steps: Any) -> Sums:
        sums = self._sum("move", steps.copy())
        self._state = self._state.moved(steps)
        return Sums(*sums)

    def hessian(self, *form: Any) -> Floats:
        return self._sum("hessian", *form)[0]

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
        call = functools.partial(_answer, self._n_outputs, self._state, method, arguments)
        sums = self._cluster.tasks(call, self._seats, [self._make] * len(self._seats), name=method)
        while len(sums) > 1:
            sums = [
                dask.delayed(_add)(*sums[at : at + _FAN_IN]) for at in range(0, len(sums), _FAN_IN)
            ]
        return [np.array(field, order="C") for field in sums[0].compute()]
