"""What is left for one task of a job, when several run side by side."""

import contextlib
import contextvars
import sys
from collections.abc import Iterator
from typing import NamedTuple


class Share(NamedTuple):
    n_threads: int = sys.maxsize  # at most
    of_cache: float = 1.0  # of `cache_size`, for what only saves time and changes no result


_share = contextvars.ContextVar("share", default=Share())  # noqa: B039  It is a tuple.


def own_share() -> Share:
    return _share.get()


@contextlib.contextmanager
def within(share: Share) -> Iterator[None]:
    """It holds for every call that this thread makes, however deep in a pipeline."""
    token = _share.set(share)
    try:
        yield
    finally:
        _share.reset(token)
