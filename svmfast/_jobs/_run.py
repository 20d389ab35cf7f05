"""Running a job: its batches, its progress bar and its one warning."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from svmfast._estimators._warnings import warn_of
from svmfast._jobs._alone import fit_alone
from svmfast._jobs._job import Fit, Job, Result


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
    for number, fit in enumerate(fits):
        result = fit_alone(job, fit)
        warn_of(result.warnings)
        collect(number, result)


def results_of(job: Job, fits: Iterable[Fit], **options: Any) -> list[Result]:
    """`run`, with the results in the order of the fits."""
    results: dict[int, Result] = {}
    run(job, fits, results.__setitem__, **options)
    return [results[number] for number in range(len(results))]


def fit_each(estimator: Any, X: Any, fits: Sequence[Fit], **options: Any) -> list[Any]:
    """A fitted clone for each fit. The options are `n_jobs` and `verbose`."""
    job = Job(estimator, X, keeps_estimators=True)
    return [result.estimator for result in results_of(job, fits, n_fits=len(fits), **options)]


def predict_each(
    estimator: Any, X: Any, fits: Sequence[Fit], method: str, **options: Any
) -> list[Any]:
    """What the estimator's `method` gives on each fit's test rows."""
    job = Job(estimator, X, method=method)
    return [result.output for result in results_of(job, fits, n_fits=len(fits), **options)]
