"""Sharing threads and memory among the problems of one fit."""

import collections
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from svmfast._common._threads import run_team
from svmfast._common._types import Poll
from svmfast._smo import block_bytes
from svmfast._solvers._solve import Gram, Settings, Worker
from svmfast._training._progress import Progress

Result = TypeVar("Result")

# Smaller problems spend most of their time in Python, where threads only take turns.
_LEAST_SHARED_SIZE = 300
# Blocks may always take this much in all, whatever `cache_size` says.
_LEAST_BLOCK_BYTES = 32 * 2**20


class Trainer:
    """Runs tasks that each solve problems over one Gram matrix.

    `counts` adds up the kernel entries computed and the cache's hits and misses.
    """

    def __init__(self, gram: Gram, settings: Settings, n_threads: int, verbose: bool) -> None:
        self._gram, self._settings, self._n_threads = gram, settings, n_threads
        self._verbose, self._lock = verbose, threading.Lock()
        self.counts: collections.Counter[str] = collections.Counter()

    def map(self, task: Callable[[int, Worker], Result], sizes: Sequence[int]) -> list[Result]:
        """`task(index, worker)` for each of `sizes`, the number of variables in its problems.

        Tasks run side by side, largest first, which leaves no thread waiting for another's
        serial part. One that is more than a thread's share of the work gets all the threads.
        No result depends on which way it ran.
        """
        work = np.square(sizes, dtype=float)
        order = np.argsort(-work, kind="stable")
        rest = np.cumsum(work[order][::-1])[::-1]
        n_alone = int(np.argmin(np.append(work[order] * self._n_threads > rest, False)))
        results: dict[int, Result] = {}
        with Progress(len(sizes), self._settings.tol, self._verbose) as progress:
            for indices, team in (order[:n_alone], 1), (order[n_alone:], self._n_threads):
                if len(indices):
                    self._run(task, indices.tolist(), sizes[indices[0]], team, progress, results)
        return [results[index] for index in range(len(sizes))]

    def _run(
        self,
        task: Callable[[int, Worker], Result],
        indices: list[int],
        capacity: int,
        team: int,
        progress: Progress,
        results: dict[int, Result],
    ) -> None:
        budget, block = self._settings.cache_bytes, block_bytes(max(capacity, 1))
        team = min(team, len(indices), int(max(budget, _LEAST_BLOCK_BYTES) // block))
        if capacity < _LEAST_SHARED_SIZE:
            team = 1
        cache_bytes, queue = max(budget / team - block, 0), iter(indices)

        def work(check_stop: Poll) -> None:
            def poll() -> None:
                check_stop()
                progress.show(watched.solver.gap)

            worker = Worker(
                self._gram, self._settings, capacity, cache_bytes, self._n_threads // team, poll
            )
            watched = weakref.proxy(worker)  # a cycle through `poll` would keep the memory
            for index in queue:
                check_stop()
                results[index] = task(index, worker)
                progress.show(worker.solver.gap, n_done=1)
            with self._lock:
                self.counts.update(worker.solver.counts)

        run_team(work, team)
