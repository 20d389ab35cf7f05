"""Solving all the problems of a fit: sharing threads and memory among them."""

import collections
import itertools
import threading
import weakref
from typing import NamedTuple

import numpy as np

from svmfast._dual._batch import Batch
from svmfast._dual._copies import Merger
from svmfast._dual._driver import Driver
from svmfast._dual._plan import Plan, plan_for
from svmfast._dual._problems import Problems, Settings, Solutions, unsolved
from svmfast._dual._starter import Starter
from svmfast._dual._stored_pair import HeldPair, SideBlocks
from svmfast._dual._traces import Recall, Traces
from svmfast._kernel._shared_kernel import SharedKernel, TiledKernel
from svmfast._parallel._progress import Progress
from svmfast._parallel._threads import let_signals_in, run_team
from svmfast._smo import Solver, block_bytes
from svmfast._types import Floats, Indices, Poll

# Blocks may always take this much in all, whatever `cache_size` says.
_LEAST_BLOCK_BYTES = 32 * 2**20
# Each thread's share of the work comes in about this many pieces, so that all end together.
_PIECES = 16
# Entries of K, about 0.1 ms of work, below which a piece is not worth a call or a thread.
_LEAST_PIECE = 1e5


class Job(NamedTuple):
    problems: Problems
    solutions: Solutions
    warm: bool
    recall: Recall | None


class Trainer:
    """`counts` adds up the kernel entries computed and the cache's hits and misses. If `traces`
    is set to a dict, the large problems of a solve leave theirs in it."""

    def __init__(
        self, kernel: SharedKernel, settings: Settings, n_threads: int, verbose: bool
    ) -> None:
        self.kernel = kernel
        self.settings = settings
        self.n_threads = n_threads
        self._verbose = verbose
        self._lock = threading.Lock()
        self.counts: collections.Counter[str] = collections.Counter()
        self.traces: Traces | None = None

    def solve(
        self, problems: Problems, guess: Floats | None = None, recall: Recall | None = None
    ) -> Solutions:
        """Solve from near the packed `guess`, which is overwritten, or from near 0."""
        kernel = self.kernel
        plan = plan_for(problems.starts, self.kernel.formula.kind.given)
        merger = None
        if not plan.tasks[0, -1] and kernel.first_copy is not None:  # some problem is large
            merger = Merger(problems, kernel.first_copy)
            problems = merger.merged
            guess = None if guess is None else merger.gather(guess)
            plan = plan_for(problems.starts)
        if kernel.centre_square:
            along = kernel.along_centre[problems.rows]
            lone = problems.share and problems.n_sides == 1  # the others sum to 0
            total = problems.share * problems.high.sum() if lone else 0.0
            problems = problems._replace(linear=problems.linear - total * along)
        warm = guess is not None
        if guess is None:
            guess = np.zeros((max(problems.n_sides - 1, 1), len(problems.rows)))
        solutions = unsolved(problems, guess)
        self._share_out(Job(problems, solutions, warm, recall), plan)
        if kernel.centre_square:
            constant = problems.sums(solutions.coef * along)
            solutions.intercept[:] -= constant + total * kernel.centre_square
        return solutions._replace(coef=merger.share_out(solutions.coef)) if merger else solutions

    def block(self, rows: Indices, columns: Indices) -> Floats:
        return self.kernel.blocks(1, let_signals_in).block(rows, columns)

    def _share_out(self, job: Job, plan: Plan) -> None:
        """Tasks run side by side, largest first, which leaves no thread waiting for another's
        serial part. One that is more than a thread's share of the work gets all the threads.
        No result depends on which way it ran."""
        n_tasks = len(plan.tasks)
        with Progress(job.problems.n_problems, self.settings.tol, self._verbose) as progress:
            if n_tasks == 1:
                self._run(job, plan, [0, 1], 1, progress)
                return
            n_lazy = n_tasks - int(plan.tasks[:, -1].sum())
            rest = np.cumsum(plan.work[:n_lazy][::-1])[::-1]
            alone = plan.work[:n_lazy] * self.n_threads > rest
            n_alone = int(np.argmin(np.append(alone, False))) if n_lazy else 0
            if n_alone:
                self._run(job, plan, list(range(n_alone + 1)), 1, progress)
            for first, end in (n_alone, n_lazy), (n_lazy, n_tasks):
                if first < end:
                    done = np.cumsum(plan.work[first:end])
                    piece = done // max(done[-1] / _PIECES / self.n_threads, _LEAST_PIECE)
                    cuts = np.flatnonzero(piece[1:] != piece[:-1]) + first + 1
                    self._run(job, plan, [first, *cuts.tolist(), end], self.n_threads, progress)

    def _run(self, job: Job, plan: Plan, cuts: list[int], team: int, progress: Progress) -> None:
        """Do the tasks between each two cuts as one piece. They are all held, or none is."""
        capacity = max(int(plan.size[cuts[0] : cuts[-1]].max()), 1)
        budget = max(self.settings.cache_bytes, _LEAST_BLOCK_BYTES)
        block = block_bytes(capacity)
        sides = (
            self._side_blocks(job.problems, plan, budget / 2) if plan.tasks[cuts[0], -1] else None
        )
        each = block + (8 * (capacity**2 + 2 * plan.n_covered**2) if sides else 0)
        team = min(team, len(cuts) - 1, max(int(budget // each), 1))
        cache_bytes = max(self.settings.cache_bytes / team - block, 0)
        settings = self.settings._replace(cache_bytes=cache_bytes)
        queue = iter(list(itertools.pairwise(cuts)))
        n_threads = self.n_threads // team

        def work(check_stop: Poll) -> None:
            def poll() -> None:
                check_stop()
                progress.show(watched.gap, foreseen=starter.share(watched) if starter else None)

            starter = None if sides else self._starter(job, capacity, check_stop)
            exact = self.kernel.exact(n_threads, poll)
            if sides is None:
                solver = Solver(exact, self.kernel.float32(n_threads, poll), capacity, settings)
            else:
                held = HeldPair(exact, sides, plan.n_covered, capacity)
                solver = Solver(held, None, capacity, settings)
            watched = weakref.proxy(solver)  # a cycle through `poll` would keep the memory
            batch = Batch(job.problems, job.solutions, settings.tol, solver, starter)
            driver = Driver(self.kernel, self.settings, n_threads, poll)
            for first, end in queue:
                check_stop()
                batch.solve(plan.tasks[first:end], driver.finish)
                if self._verbose:
                    progress.show(solver.gap, n_done=int(plan.n_problems[first:end].sum()))
            with self._lock:
                self.counts.update(solver.counts)

        if sides is None:
            self.kernel.float32(1, let_signals_in)  # its tables are made once, by all the threads
        run_team(work, team)

    def _starter(self, job: Job, capacity: int, poll: Poll) -> Starter | None:
        if capacity < Starter.least_size or not isinstance(self.kernel, TiledKernel):
            return None
        folds = job.problems.folds is not None
        return Starter(self.kernel, self.settings, job.warm, folds, job.recall, self.traces, poll)

    def _side_blocks(self, problems: Problems, plan: Plan, budget: float) -> SideBlocks:
        """The shared blocks, as far as they fit. The others are computed for each pair."""
        kept = plan.shared
        tiles = None
        if len(kept):
            sizes = problems.starts[kept + 1] - problems.starts[kept]
            kept = kept[8 * np.cumsum(sizes * sizes) <= budget]
            tiles = self.kernel.exact(self.n_threads, let_signals_in)
        sides = SideBlocks(tiles, problems.rows, problems.starts, kept)
        self.counts["entries"] += tiles.n_entries if tiles else 0
        return sides
