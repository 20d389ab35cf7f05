"""tqdm's progress bar, without its monitor thread.

Even a disabled bar starts that thread, which outlives the call, and short of memory its start can
hang. It only redraws bars that skip updates, so this one skips none.
"""

from typing import Any

from tqdm import tqdm as _monitored


class tqdm(_monitored):  # type: ignore[misc]
    monitor_interval = 0

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, miniters=0, **options)
