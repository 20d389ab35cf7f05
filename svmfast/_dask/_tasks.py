"""What our Dask tasks share: how their arguments travel, and how they are stopped."""

import contextlib
import functools
import pickle
import threading
from typing import Any

import dask
import numpy as np

from svmfast._parallel._poll import Abandoned, abandoned_at


class Box:
    """Dask does not look inside a plain object."""

    def __init__(self, content: Any) -> None:
        self.content = content

    def __reduce__(self) -> tuple[Any, ...]:
        # Dask would leave the arrays where they lie in its message, at addresses that compiled code
        # must not read numbers from. Protocol 4 gives each its own memory.
        return _unboxed, (pickle.dumps(self.content, protocol=4),)


def _unboxed(pickled: bytes) -> Box:
    return Box(pickle.loads(pickled))


def boxed(content: Any) -> Any:
    """A task's argument that each worker is sent once."""
    return dask.delayed(Box(content), traverse=False)


@functools.lru_cache(256)
def _stop_event(token: str) -> threading.Event:
    return threading.Event()


def abandon(token: str) -> None:
    _stop_event(token).set()


def unless_abandoned(token: str, function: Box, *arguments: Any) -> Any:
    """Dask cannot stop a task that has begun, so ours look at an event."""
    with (
        contextlib.suppress(Abandoned),
        abandoned_at(_stop_event(token)),
        np.errstate(all="ignore"),
    ):
        return function.content(*arguments)
    return None
