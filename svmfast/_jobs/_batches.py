"""Cutting a stream of fits into batches. It follows from sizes alone, and not from the threads."""

import math
from collections.abc import Iterable, Iterator

from svmfast._data._check import count_rows
from svmfast._jobs._dispatch import is_on_cluster
from svmfast._jobs._job import Fit, Job
from svmfast._jobs._together import Together

Batch = tuple[int, list[Fit]]  # with the number of its first fit

# Small fits are gathered up to this many entries of K, so that a batch's own Python does not show.
_BATCH_ENTRIES = 8e6
_FIT_ENTRIES = 2e4  # the fixed cost of a fit
# From this many fits on, there are at least as many in a batch as there are batches.
_MANY_FITS = 64
# A batch ends when it holds this many numbers: its fits' rows, and any copies of their samples.
_MAX_NUMBERS = 2**21
_NUMBERS_PER_ROW = 12


def batches_of(
    fits: Iterable[Fit], job: Job, n_fits: int, together: Together | None
) -> Iterator[Batch]:
    n_rows = count_rows(job.X)
    first = 0
    batch: list[Fit] = []
    length = 0
    n_numbers = 0
    for fit in fits:
        length = length or _length(fit, n_rows, n_fits, together)
        batch.append(fit)
        if together is not None:
            n_numbers += n_rows * (_NUMBERS_PER_ROW + together.copied_columns(fit))
        if len(batch) >= length or n_numbers >= _MAX_NUMBERS:
            yield first, batch
            first += len(batch)
            batch = []
            n_numbers = 0
    if batch:
        yield first, batch


def _length(fit: Fit, n_rows: int, n_fits: int, together: Together | None) -> int:
    """Of a batch, in a job that begins with this fit."""
    length = math.isqrt(n_fits) if n_fits >= _MANY_FITS else 1
    if together is None or not together.makes_no_models:
        return math.isqrt(length)
    if n_fits < _MANY_FITS and together.starts_warm(fit) and not is_on_cluster():
        return n_fits  # the threads share the batch
    length = max(length, int(_BATCH_ENTRIES / (n_rows**2 + _FIT_ENTRIES)))
    return math.ceil(n_fits / math.ceil(n_fits / length))
