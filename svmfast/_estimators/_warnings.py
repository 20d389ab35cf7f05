"""Where a fit's warnings go: to the user, or to a job that sums up those of many fits."""

import contextlib
import contextvars
import warnings
from collections.abc import Iterable, Iterator

_collected: contextvars.ContextVar[list[Warning] | None] = contextvars.ContextVar(
    "collected_warnings", default=None
)


def warn_of(found: Iterable[Warning], stacklevel: int = 2) -> None:
    """`stacklevel` counts from the caller, as that of `warnings.warn` does."""
    collected = _collected.get()
    for warning in found:
        if collected is None:
            warnings.warn(warning, stacklevel=stacklevel + 1)
        else:
            collected.append(warning)


@contextlib.contextmanager
def collected_warnings() -> Iterator[list[Warning]]:
    """Unlike `warnings.catch_warnings`, this acts on one thread alone."""
    collected: list[Warning] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)
