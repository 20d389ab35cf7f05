"""Cutting a stream of fits into batches. It follows from sizes alone, and not from the threads."""

import itertools
import math
from collections.abc import Iterable, Iterator

from svmfast._data._check import count_rows
from svmfast._jobs._dispatch import is_on_cluster
from svmfast._jobs._job import Fit, Job
from svmfast._jobs._threads import suits_threads
from svmfast._jobs._together import Together

Batch = tuple[int, list[Fit]]  # with the number of its first fit

# Small fits are gathered up to this many entries of K, so that a batch's own Python does not show.
_BATCH_ENTRIES = 8e6
_FIT_ENTRIES = 2e4  # the fixed cost of a fit
# From this many fits on, there are at least as many in a batch as there are batches.
_MANY_FITS = 64
_MAX_NUMBERS = 2**21  # that a batch may hold


def batches_of(
    fits: Iterable[Fit], job: Job, n_fits: int, together: Together | None
) -> Iterator[Batch]:
    fits = iter(fits)
    batch = list(itertools.islice(fits, 1))
    length = _length(batch[0], job, n_fits, together) if batch else 0
    first = 0
    while batch:
        batch += itertools.islice(fits, length - 1)
        yield first, batch
        first += len(batch)
        batch = list(itertools.islice(fits, 1))


def _length(fit: Fit, job: Job, n_fits: int, together: Together | None) -> int:
    """Of a batch, in a job that begins with this fit."""
    length = math.isqrt(n_fits) if n_fits >= _MANY_FITS else 1
    if together is None:
        return math.isqrt(length)
    if n_fits < _MANY_FITS and together.starts_warm(fit) and not is_on_cluster():
        length = n_fits  # the threads share the batch
    if together.is_compiled or not suits_threads(job, together):
        n_rows = count_rows(job.X)
        length = max(length, int(_BATCH_ENTRIES / (n_rows**2 + _FIT_ENTRIES)))
    length = min(length, 1 + _MAX_NUMBERS // together.numbers_held())
    return math.ceil(n_fits / math.ceil(n_fits / length))
