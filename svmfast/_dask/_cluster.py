"""Shards that are the chunks of Dask arrays. They stay on the workers, and only sums travel."""

import contextlib
import functools
import uuid
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import dask
import numpy as np

from svmfast._dask._passes import ClusterPasses, PassesCache
from svmfast._dask._tasks import abandon, boxed, unless_abandoned
from svmfast._linear._shards import Shard

Result = TypeVar("Result")

_LEAST_PARTITIONS = 16  # that remain when evenly chunked rows are merged


class Cluster:
    """`arrays` have the same rows, and `read` makes a Shard of a block of each.

    Neighbouring chunks are merged into partitions of `sum_bytes`, so that their sums do not
    outweigh them. Use it as a context: leaving it stops the tasks, and frees the workers' data.
    """

    def __init__(self, arrays: Sequence[Any], read: Callable[..., Any], sum_bytes: int) -> None:
        X = arrays[0]
        self.read = read
        self._token = uuid.uuid4().hex
        least = min(sum_bytes / (X.shape[1] * X.dtype.itemsize), X.shape[0] // _LEAST_PARTITIONS)
        sizes = _merged(X.chunks[0], least)
        arrays = [each.rechunk((sizes, *each.shape[1:]), method="tasks") for each in arrays]
        # A `distributed` Client, or else one of Dask's local schedulers runs the tasks.
        client = getattr(dask.base.get_scheduler(collections=[X]), "__self__", None)
        self._client: Any = client if hasattr(client, "futures_of") else None
        self._arrays = self._persist(arrays)
        self._caches: tuple[Any, ...] = ()
        blocks = (each.to_delayed(optimize_graph=False).ravel() for each in self._arrays)
        self._partitions = list(zip(*blocks, strict=True))
        self._workers = [""] * len(sizes)  # the one that should run each partition's tasks

    def __enter__(self) -> "Cluster":
        return self

    def __exit__(self, _: object, error: BaseException | None, frames: object) -> None:
        self._release(self._arrays + self._caches)  # a traceback would hold them
        if error is not None:
            abandon(self._token)
            if self._client is not None:
                with contextlib.suppress(Exception):  # the cluster may be what has failed
                    self._client.run(abandon, self._token, on_error="ignore")

    def _persist(self, collections: list[Any]) -> tuple[Any, ...]:
        """With a client that is not the default one, an older `dask.persist` would bring all the
        data to this process."""
        if self._client is None:
            return tuple(dask.persist(*collections))
        return tuple(self._client.persist(collections))

    def _release(self, persisted: Sequence[Any]) -> None:
        """Only our own claim ends. What the caller has persisted stays."""
        if self._client is not None:
            for future in self._client.futures_of(persisted):
                future.release()

    def each(self, function: Callable[..., Result], *arguments: Sequence[Any]) -> list[Result]:
        on_blocks = functools.partial(_on_shard, self.read, function)
        return list(dask.compute(*self.tasks(on_blocks, *arguments)))

    def passes(self, make: Callable[[Shard, int], Any]) -> ClusterPasses:
        """They take the place of the last ones."""
        self._release(self._caches)
        self._place_partitions()
        maker = boxed(functools.partial(_on_shard, self.read, make))
        self._caches = self._persist([maker, *self.tasks(PassesCache, name="cache")])
        maker, *caches = self._caches
        return ClusterPasses(self.tasks, maker, caches)

    def tasks(
        self, function: Callable[..., Any], *arguments: Sequence[Any], name: str = "read"
    ) -> list[Any]:
        """For each partition, the delayed function of its blocks and its item of each sequence."""
        task = dask.delayed(unless_abandoned, name=f"svmfast-{name}")
        shared = boxed(function)
        tasks = []
        for worker, *each in zip(self._workers, self._partitions, *arguments, strict=True):
            key = f"svmfast-{name}-{uuid.uuid4().hex}"
            placement = {"workers": [worker], "allow_other_workers": True} if worker else {}
            with dask.annotate(**placement):
                tasks.append(task(self._token, shared, *each, dask_key_name=key))
        return tasks

    def _place_partitions(self) -> None:
        """Left to itself, Dask would keep a lopsided array so, and move the Passes to and fro."""
        threads = {} if self._client is None else self._client.nthreads()
        if not threads:
            return
        futures = self._client.futures_of(self._arrays[0])
        holders = self._client.who_has(futures)
        where = [holders.get(blocks[0].key, ()) for blocks in self._partitions]
        self._workers = assign_workers(self._arrays[0].chunks[0], where, threads)


def assign_workers(
    sizes: Sequence[int], holders: Sequence[Any], threads: dict[str, int]
) -> list[str]:
    """A worker for each partition: one that holds it, unless that has its share of the rows."""
    room = {worker: sum(sizes) * n / sum(threads.values()) for worker, n in threads.items()}
    workers = [""] * len(sizes)
    for may_move in False, True:
        for index in np.argsort(sizes, kind="stable")[::-1]:
            choices = [each for each in holders[index] if room.get(each, 0) > sizes[index] / 2]
            if may_move and not choices:
                choices = list(room)
            if choices and not workers[index]:
                workers[index] = max(choices, key=room.__getitem__)
                room[workers[index]] -= sizes[index]
    return workers


def _merged(sizes: Sequence[int], least: float) -> tuple[int, ...]:
    """The sizes of runs of chunks that have at least `least` rows, but for the last."""
    merged = [0]
    for size in filter(None, sizes):
        if merged[-1] >= max(least, 1):
            merged.append(0)
        merged[-1] += size
    return tuple(merged)


def _on_shard(
    read: Callable[..., Any], function: Callable[..., Any], blocks: Any, *more: Any
) -> Any:
    return function(read(*blocks), 1, *more)  # a task has the one thread that it occupies
