"""Running a job: its batches, its progress bar and its warnings."""

import contextlib
import itertools
import sys
import traceback
import warnings
from collections.abc import Callable, Iterable
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from svmfast._estimators._warnings import warn_of
from svmfast._jobs._alone import fit_alone
from svmfast._jobs._batches import Batch, batches_of
from svmfast._jobs._dispatch import run_tasks
from svmfast._jobs._job import Fit, Job, Result
from svmfast._jobs._threads import max_workers, suits_threads, threads_of
from svmfast._jobs._together import Together, together_for
from svmfast._parallel._lazy import cached_property
from svmfast._parallel._poll import let_signals_in

_UNKNOWN_COUNT = 10


def run(
    job: Job,
    fits: Iterable[Fit],
    collect: Callable[[int, Result], None],
    *,
    n_fits: int | None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> None:
    """Pass each fit's number and result to `collect`, one at a time and in any order."""
    work = _Work(job, n_fits or _UNKNOWN_COUNT)
    tally = _Tally()
    with contextlib.ExitStack() as stack:
        bar = None
        if verbose:
            from svmfast._parallel._bar import tqdm

            bar = stack.enter_context(tqdm(total=n_fits, unit="fit"))
        # Threads that save and restore the filters, as scikit-learn's checks do, can mix them up.
        stack.enter_context(warnings.catch_warnings())

        def collect_batch(done: tuple[int, list[Result]]) -> None:
            first, results = done
            for number, result in enumerate(results, first):
                collect(number, result)
            tally.add(first, results)
            if bar is not None:
                bar.update(len(results))

        together = work.together
        run_tasks(
            work,
            batches_of(fits, job, work.n_fits, together),
            collect_batch,
            n_jobs,
            threads_of(job),
            max_workers=max_workers(job, together),
            suits_threads=suits_threads(job, together),
        )
    warn_of(tally.warnings(), stacklevel=_users_stack_level())


def results_of(job: Job, fits: Iterable[Fit], **options: Any) -> list[Result]:
    """`run`, with the results in the order of the fits."""
    results: dict[int, Result] = {}
    run(job, fits, results.__setitem__, **options)
    return [results[number] for number in range(len(results))]


def _users_stack_level() -> int:
    """As the caller counts it. scikit-learn's decorators lie among our own frames."""
    frames = traceback.walk_stack(sys._getframe(1))
    packages = (frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in frames)
    return 1 + len(list(itertools.takewhile({"svmfast", "sklearn"}.__contains__, packages)))


class _Work:
    """Calling it does a batch, in any thread or process. Each process prepares for itself."""

    def __init__(self, job: Job, n_fits: int) -> None:
        self.job = job
        self.n_fits = n_fits

    def __reduce__(self) -> tuple[Any, ...]:
        return _Work, (self.job, self.n_fits)

    @cached_property
    def together(self) -> Together | None:
        return together_for(self.job, self.n_fits)

    def __call__(self, batch: Batch) -> tuple[int, list[Result]]:
        first, fits = batch
        shared = [None] * len(fits) if self.together is None else self.together.results(fits)
        results = []
        for fit, result in zip(fits, shared, strict=True):
            let_signals_in()
            results.append(result or fit_alone(self.job, fit))
        return first, results


class _Tally:
    """One warning for each class of the fits' own, with their count and the first one's words."""

    def __init__(self) -> None:
        self._n_fits = 0
        self._counts: dict[type[Warning], int] = {}
        self._firsts: dict[type[Warning], tuple[int, str]] = {}

    def add(self, first: int, results: list[Result]) -> None:
        self._n_fits += len(results)
        for number, result in enumerate(results, first):
            for kind, warning in {type(each): each for each in result.warnings}.items():
                self._counts[kind] = self._counts.get(kind, 0) + 1
                own = number, str(warning)
                self._firsts[kind] = min(self._firsts.get(kind, own), own)

    def warnings(self) -> list[Warning]:
        found = []
        for kind, count in self._counts.items():
            verb = "did not converge" if issubclass(kind, ConvergenceWarning) else "warned"
            _, message = self._firsts[kind]
            found.append(kind(f"{count} of {self._n_fits} fits {verb}. The first: {message}"))
        return found
