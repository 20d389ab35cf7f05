"""The progress bar of `verbose=True`."""

import threading
from types import TracebackType

from tqdm import tqdm

# Seconds before a bar appears, so that quick fits print nothing.
_DELAY = 0.5


class Progress:
    """Shows the problems done, and the gap of one that is being solved. Thread-safe."""

    def __init__(self, n_problems: int, tol: float, shown: bool) -> None:
        self._tol, self._lock, self._bar = tol, threading.Lock(), None
        if shown:
            self._bar = tqdm(
                total=n_problems, desc="svmfast", unit="problem", delay=_DELAY, miniters=0
            )

    def show(self, gap: float, n_done: int = 0) -> None:
        if self._bar is not None:
            with self._lock:
                self._bar.set_postfix_str(f"gap {gap:.2g}, tol {self._tol:.2g}", refresh=False)
                self._bar.update(n_done)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if self._bar is not None:
            self._bar.close()
