"""tqdm's progress bar, without its monitor thread.

Even a disabled bar starts that thread, which outlives the call, and short of memory its start can
hang. It only redraws bars that skip updates, so this one skips none.
"""

import os
import threading
from typing import Any

from tqdm import tqdm as _monitored


class tqdm(_monitored):  # type: ignore[misc]
    monitor_interval = 0

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, miniters=0, **options)


def _after_fork_in_child() -> None:
    """A thread that was drawing a bar is gone, and will never release the lock."""
    tqdm.set_lock(threading.RLock())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork_in_child)
