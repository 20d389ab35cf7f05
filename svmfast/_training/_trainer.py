"""Solving all the problems of a fit: sharing threads and memory among them."""

import collections
import functools
import threading
import weakref

import numpy as np

from svmfast._common._samples import Samples
from svmfast._common._threads import run_team
from svmfast._common._types import Floats, Indices, Poll
from svmfast._gram._kernels import Kernel
from svmfast._smo import block_bytes
from svmfast._solvers._batch import Batch
from svmfast._solvers._copies import Merger
from svmfast._solvers._driver import Driver
from svmfast._solvers._problem import Problems, Settings, Solutions, unsolved
from svmfast._solvers._shared_kernel import SharedKernel
from svmfast._training._progress import Progress

Job = tuple[Problems, Solutions]
# Blocks may always take this much in all, whatever `cache_size` says.
_LEAST_BLOCK_BYTES = 32 * 2**20
# Each thread's share of the work comes in about this many pieces, so that all end together.
_PIECES = 32


class Trainer:
    """`counts` adds up the kernel entries computed and the cache's hits and misses."""

    def __init__(
        self, kernel: Kernel, samples: Samples, settings: Settings, n_threads: int, verbose: bool
    ) -> None:
        self.kernel = SharedKernel(kernel, samples, n_threads)
        self.settings, self._n_threads = settings, n_threads
        self._verbose, self._lock = verbose, threading.Lock()
        self.counts: collections.Counter[str] = collections.Counter()

    def solve(self, problems: Problems, guess: Floats | None = None) -> Solutions:
        """Solve from near the packed `guess`, which is overwritten, or from near 0."""
        kernel = self.kernel
        merger = None if kernel.first_copy is None else Merger(problems, kernel.first_copy)
        if merger is not None:
            problems, guess = merger.merged, None if guess is None else merger.gather(guess)
        if kernel.centre_square:
            along = kernel.along_centre[problems.rows]
            lone = problems.share and problems.n_sides == 1  # the others sum to 0
            total = problems.share * problems.high.sum() if lone else 0.0
            problems = problems._replace(linear=problems.linear - total * along)
        if guess is None:
            guess = np.zeros((max(problems.n_sides - 1, 1), len(problems.rows)))
        solutions = unsolved(problems, guess)
        self._share_out(problems, solutions)
        if kernel.centre_square:
            constant = problems.sums(solutions.coef * along)
            solutions.intercept[:] -= constant + total * kernel.centre_square
        return solutions._replace(coef=merger.share_out(solutions.coef)) if merger else solutions

    def _share_out(self, problems: Problems, solutions: Solutions) -> None:
        """Problems run side by side, largest first, which leaves no thread waiting for another's
        serial part. One that is more than a thread's share of the work gets all the threads.
        No result depends on which way it ran."""
        pairs = np.column_stack(np.triu_indices(max(problems.n_sides, 2), 1)).astype(np.int32)
        sizes = np.diff(problems.starts, append=len(problems.rows))[pairs].sum(axis=1)
        order = np.argsort(-sizes, kind="stable")
        pairs, sizes = pairs[order], sizes[order]
        work = np.square(sizes, dtype=float)
        rest = np.cumsum(work[::-1])[::-1]
        n_alone = int(np.argmin(np.append(work * self._n_threads > rest, False)))
        cuts = np.flatnonzero(np.diff(rest[n_alone:] // (rest[0] / _PIECES / self._n_threads))) + 1
        with Progress(len(pairs), self.settings.tol, self._verbose) as progress:
            run = functools.partial(self._run, (problems, solutions), progress)
            if n_alone:
                run(np.split(pairs[:n_alone], n_alone), int(sizes[0]), 1)
            if n_alone < len(pairs):
                run(np.split(pairs[n_alone:], cuts), max(int(sizes[n_alone]), 1), self._n_threads)

    def _run(
        self, job: Job, progress: Progress, pieces: list[Indices], capacity: int, team: int
    ) -> None:
        budget, block = self.settings.cache_bytes, block_bytes(capacity)
        team = min(team, len(pieces), int(max(budget, _LEAST_BLOCK_BYTES) // block))
        settings = self.settings._replace(cache_bytes=max(budget / team - block, 0))
        queue, n_threads = iter(pieces), self._n_threads // team

        def work(check_stop: Poll) -> None:
            def poll() -> None:
                check_stop()
                progress.show(watched.gap)

            solver = self.kernel.solver(settings, capacity, n_threads, poll)
            watched = weakref.proxy(solver)  # a cycle through `poll` would keep the memory
            batch = Batch(*job, settings.tol, solver)
            driver = Driver(self.kernel, self.settings, n_threads, poll)
            for pairs in queue:
                check_stop()
                batch.solve(pairs, driver.finish)
                progress.show(solver.gap, n_done=len(pairs))
            with self._lock:
                self.counts.update(solver.counts)

        run_team(work, team)
