"""Solving any number of duals on one K: sharing threads and memory among them."""

import functools
import math
import weakref
from collections.abc import Callable
from typing import NamedTuple

from svmfast._dual._batch import Batch
from svmfast._dual._driver import finish
from svmfast._dual._duplicates import merger_for
from svmfast._dual._iterate import Iterate, wanted_cache_bytes
from svmfast._dual._plan import Plan
from svmfast._dual._precision import Precision
from svmfast._dual._problems import Point, Problems, Solution, SolverOptions, empty_solutions
from svmfast._dual._start import Starter
from svmfast._dual._stored_pair import ClassBlocks, StoredPair
from svmfast._dual._warm_state import EarlierGradients, Gradients
from svmfast._dual._working_set import block_bytes
from svmfast._kernel._operator import FormulaOperator, KernelOperator
from svmfast._parallel._context import Context
from svmfast._parallel._progress import Progress
from svmfast._parallel._share import own_share
from svmfast._parallel._tasks import run_team
from svmfast._smo import Solver
from svmfast._types import Floats, Poll

# Blocks may always take this much in all, whatever `cache_size` says.
_LEAST_BLOCK_BYTES = 32 * 2**20
# Each thread's share of the work comes in about this many pieces, so that all end together.
_PIECES = 16
# Entries of K, about 0.1 ms of work, below which a piece is not worth a call or a thread.
_LEAST_PIECE = 1e5


class Start(NamedTuple):
    """Where the first variant begins, and what it leaves for a later warm start."""

    coef: Floats | None = None  # packed. It is overwritten.
    earlier: EarlierGradients | None = None
    keeps_gradients: bool = False


class Solved(NamedTuple):
    solutions: list[Solution]
    counts: dict[str, int]  # of kernel entries, Newton steps and the like
    gradients: Gradients  # of the large problems, if they were to be kept


_COLD = Start()


def solve(
    K: KernelOperator, problems: Problems, options: SolverOptions, start: Start = _COLD
) -> Solved:
    """With the threads and memory of K's context."""
    plan = _plan_for(K, problems)
    merger = merger_for(K, problems) if plan.n_computed else None
    if merger is None:
        return _Schedule(K, problems, plan, options, start).run()
    if start.coef is not None:
        start = start._replace(coef=merger.merge(start.coef))
    plan = _plan_for(K, merger.merged)
    solved = _Schedule(K, merger.merged, plan, options, start).run()
    return solved._replace(solutions=merger.split(solved.solutions))


def _plan_for(K: KernelOperator, problems: Problems) -> Plan:
    kind = K.kernel.kind
    if kind.linear and isinstance(K, FormulaOperator):
        return Plan(problems, False, K.A.width)
    return Plan(problems, kind.precomputed)


class _Schedule:
    """One call of `solve`. No result depends on which thread does which task."""

    def __init__(
        self,
        K: KernelOperator,
        problems: Problems,
        plan: Plan,
        options: SolverOptions,
        start: Start,
    ) -> None:
        self._K = K
        self._problems = problems
        self._plan = plan
        self._options = options
        self._start = start
        self._solutions = empty_solutions(problems, start.coef)
        self._counts: list[dict[str, int]] = []
        self._gradients: Gradients = {}
        self._progress = Progress(problems.n_problems, problems.variants[0].tol, K.context.verbose)

    def run(self) -> Solved:
        with self._progress:
            if len(self._plan.tasks) > 1:
                self._run_tasks()
            elif self._has_large_folds():
                self._run_folds()
            else:
                self._run_pieces([0, 1], 1)
        counts = self._counts.pop()
        for each in self._counts:
            for name, count in each.items():
                counts[name] += count
        return Solved(self._solutions, counts, self._gradients)

    def _has_large_folds(self) -> bool:
        """Whether there is one problem, too large to store, with one solution and its folds."""
        is_one = self._plan.n_computed == self._problems.n_problems == len(self._solutions) == 1
        return is_one and len(self._problems.variants) > 1

    def _run_folds(self) -> None:
        """Every fold begins at the solution, so they can run side by side. They do if each can have
        a thread: otherwise the last would leave some idle."""
        whole, *folds = self._problems.variants
        (task,) = self._plan.tasks
        points = []

        def solve_whole(batch: Batch, solver: Solver, _: int) -> None:
            batch.solve(self._plan.tasks)
            points.append(Point(*(array.copy() for array in solver.active.point)))

        def solve_fold(batch: Batch, _: Solver, fold: int) -> None:
            batch.solve_from(points[0], task, 1 + fold)

        self._run_workers(self._problems._replace(variants=[whole]), range(1), solve_whole, 1, 1)
        n_workers = len(folds) if self._K.context.n_threads >= len(folds) else 1
        self._run_workers(self._problems, range(1), solve_fold, len(folds), n_workers)
        self._progress.show(float(self._solutions[0].gap[0]), n_done=1)

    def _run_tasks(self) -> None:
        """Tasks run side by side, largest first, which leaves no thread waiting for another's
        serial part. But one that is more than all the rest gets all the threads."""
        plan = self._plan
        n_threads = self._K.context.n_threads
        n_alone = 0
        while n_alone < plan.n_computed and self._n_alike(n_alone) < min(n_threads, 2):
            n_alone += 1
        if n_alone:
            self._run_pieces(list(range(n_alone + 1)), 1)
        if n_alone < plan.n_computed:
            n_workers = min(n_threads, math.ceil(self._n_alike(n_alone)))
            self._run_pieces(self._cuts(n_alone, plan.n_computed), n_workers)
        if plan.n_computed < len(plan.tasks):
            self._run_pieces(self._cuts(plan.n_computed, len(plan.tasks)), n_threads)

    def _n_alike(self, first: int) -> float:
        """The work of the computed tasks from this one on, in units of its own."""
        plan = self._plan
        return plan.work(first, plan.n_computed) / max(plan.work(first, first + 1), 1)

    def _cuts(self, first: int, end: int) -> list[int]:
        return self._plan.cuts(first, end, _PIECES * self._K.context.n_threads, _LEAST_PIECE)

    def _run_pieces(self, cuts: list[int], n_workers: int) -> None:
        """Workers take the tasks between two cuts at a time. All store their K, or none does."""
        plan = self._plan

        def solve_piece(batch: Batch, solver: Solver, piece: int) -> None:
            first, end = cuts[piece : piece + 2]
            batch.solve(plan.tasks[first:end])
            if self._K.context.verbose:
                self._progress.show(solver.gap, n_done=plan.n_problems(first, end))

        tasks = range(cuts[0], cuts[-1])
        self._run_workers(self._problems, tasks, solve_piece, len(cuts) - 1, n_workers)

    def _run_workers(
        self,
        problems: Problems,
        tasks: range,
        solve_piece: Callable[[Batch, Solver, int], None],
        n_pieces: int,
        n_workers: int,
    ) -> None:
        """As many as have room share the pieces and the threads. Each has its own solver."""
        plan = self._plan
        context = self._K.context
        capacity = max(plan.size(tasks.start, tasks.stop), 1)
        budget = max(context.cache_bytes, _LEAST_BLOCK_BYTES)
        worker_bytes = block_bytes(capacity)
        class_blocks = None
        if tasks.start >= plan.n_computed:
            class_blocks = self._class_blocks(budget / 2)
            worker_bytes += 8 * (capacity**2 + 2 * plan.n_covered**2)
        elif n_workers > 1:  # the reader's tables are made once, by all the threads
            reader = self._K.float32_reader() or self._K.reader()
            worker_bytes += wanted_cache_bytes(reader, capacity)
        n_workers = min(n_workers, n_pieces, max(int(budget // worker_bytes), 1))
        cache_bytes = context.cache_bytes * own_share().of_cache / n_workers
        cache_bytes = max(cache_bytes - block_bytes(capacity), 0)
        pieces = iter(list(range(n_pieces)))
        shares = iter([(context.n_threads + i) // n_workers for i in range(n_workers)])

        def work(check_stop: Poll) -> None:
            def poll() -> None:
                check_stop()
                foreseen = starter.share_done(watched) if starter else None
                self._progress.show(watched.gap, foreseen=foreseen)

            own = Context(next(shares), context.cache_bytes, poll=poll)
            K = self._K.using(own)
            iterate = Iterate(self._precision(K, class_blocks, capacity), capacity, cache_bytes)
            solver = Solver(iterate, *self._options)
            watched = weakref.proxy(solver)  # a cycle through `poll` would keep the memory
            starter = None if class_blocks else self._starter(capacity, check_stop)
            batch = Batch(problems, self._solutions, solver, starter, functools.partial(finish, K))
            for piece in pieces:
                check_stop()
                solve_piece(batch, solver, piece)
            self._counts.append(_counts_of(solver))

        run_team(work, n_workers)

    def _precision(
        self, K: KernelOperator, class_blocks: ClassBlocks | None, capacity: int
    ) -> Precision:
        if class_blocks is None:
            return Precision(K.reader(), K.float32_reader())
        return Precision(StoredPair(K.reader(), class_blocks, self._plan.n_covered, capacity), None)

    def _starter(self, capacity: int, poll: Poll) -> Starter | None:
        if capacity < Starter.least_size or not isinstance(self._K, FormulaOperator):
            return None
        return Starter(
            self._K.using(self._K.context._replace(poll=poll)),
            self._options,
            is_warm=self._start.coef is not None,
            needs_all_gradients=len(self._solutions) < len(self._problems.variants),
            earlier=self._start.earlier,
            gradients=self._gradients if self._start.keeps_gradients else None,
        )

    def _class_blocks(self, budget: float) -> ClassBlocks:
        """The shared blocks, as far as they fit. The others are computed for each pair."""
        kept = []
        for size, number in self._plan.shared:
            budget -= 8 * size**2
            if budget < 0:
                break
            kept.append(number)
        reader = self._K.reader() if kept else None
        blocks = ClassBlocks(reader, self._problems, kept)
        if reader is not None:
            self._counts.append({"entries": reader.n_entries})
        return blocks


def _counts_of(solver: Solver) -> dict[str, int]:
    precision = solver.iterate.precision
    cache = solver.iterate.cache
    n_entries = solver.certificate.from_samples.n_entries - solver.certificate.n_sampled_entries
    if precision.float32 is not None:
        n_entries += precision.float32.n_entries
    return {
        "entries": n_entries,
        "cache_hits": cache.hits if cache else 0,
        "cache_misses": cache.misses if cache else 0,
        "newton_steps": solver.newton.n_taken,
        "momentum_steps": solver.momentum.n_taken,
        "sampled_gradients": solver.certificate.n_sampled,
        "sampled_entries": solver.certificate.n_sampled_entries,
        "disagreements": solver.certificate.n_disagreements,
    }
