"""How many fits of a job run side by side in threads. The fewer, the more threads each gets."""

import math
from collections.abc import Sized
from numbers import Integral, Real
from typing import Any

from svmfast._data._check import count_rows
from svmfast._dual._working_set import block_bytes
from svmfast._estimators._kernel_svm import KernelSVM
from svmfast._jobs._job import Job, last_step
from svmfast._jobs._sklearn_private import calls_score_method, metric_of, named_scorers
from svmfast._jobs._together import Together
from svmfast._parallel._threads import thread_count

# A fit by itself on fewer numbers is mostly Python, for which threads would only take turns.
_LEAST_NUMBERS = 50_000
_WORKER_BYTES = 8 * 2**20  # for a batch of small fits
# Megabytes: for an estimator without `cache_size`, and whatever that says.
_USUAL_CACHE = 200
_LEAST_CACHE = 96
_MAX_CACHE = 1e9


def threads_of(job: Job) -> int:
    """Those that all its fits share. A fit checks the parameter."""
    n_threads = getattr(last_step(job.estimator), "n_threads", None)
    return thread_count(int(n_threads) if isinstance(n_threads, Integral) else None)


def max_workers(job: Job, together: Together | None) -> int:
    """As many fits run at once as have room in `cache_size` for their blocks and their copies."""
    last = last_step(job.estimator)
    cache_size = getattr(last, "cache_size", None)
    megabytes = cache_size if isinstance(cache_size, Real) else _USUAL_CACHE  # a fit checks it
    budget = max(_LEAST_CACHE, min(float(megabytes), _MAX_CACHE)) * 2**20
    n_bytes = _WORKER_BYTES
    if isinstance(last, KernelSVM):
        n_bytes += block_bytes(count_rows(job.X))
    if together is None or together.copies_rows:
        n_bytes += 8 * _size_of(job.X)
    return max(int(budget // n_bytes), 1)


def _size_of(X: Any) -> int:
    """The numbers that it stores, or for a list of texts their characters."""
    if hasattr(X, "shape"):
        return int(getattr(X, "nnz", math.prod(X.shape)))
    return sum(len(row) if isinstance(row, Sized) else 1 for row in X)


def suits_threads(job: Job, together: Together | None) -> bool:
    """Users' code may not be safe in threads, and their order must not decide who draws what from
    NumPy's global generator."""
    scorers = named_scorers(job.scorer) or {"score": job.scorer}
    if not all(map(_is_known_scorer, scorers.values())):
        return False
    last = last_step(job.estimator)
    is_calibrated = getattr(last, "probability", False) not in (False, "deprecated")
    if is_calibrated and getattr(last, "random_state", 0) is None:
        return False
    is_large = _size_of(job.X) >= _LEAST_NUMBERS
    if together is not None:
        return is_large or not together.copies_rows
    parts = [job.estimator, *job.estimator.get_params(deep=True).values()]
    return is_large and all(_is_known_part(part, last) for part in parts)


def _is_known_scorer(scorer: Any) -> bool:
    if scorer is None or calls_score_method(scorer):
        return True
    metric = metric_of(scorer)
    return metric is not None and _library_of(metric.function) == "sklearn"


def _is_known_part(part: Any, last: Any) -> bool:
    """An estimator, or the value of a parameter."""
    if not hasattr(part, "fit"):
        return not callable(part) or _library_of(part) in ("sklearn", "numpy")
    if not (getattr(part, "copy", True) and getattr(part, "copy_X", True)):
        return False  # it would write into an X that all the fits read
    draws = getattr(part, "random_state", 0) is None and (part is not last or _has_landmarks(last))
    return _library_of(part) in ("sklearn", "svmfast") and not draws


def _has_landmarks(estimator: Any) -> bool:
    return hasattr(estimator, "n_components")


def _library_of(thing: Any) -> str:
    return str(getattr(thing, "__module__", "")).partition(".")[0]
