"""The progress bar of `verbose=True`."""

import math
import threading

# Seconds before a bar appears, so that quick fits print nothing.
_DELAY = 0.5
_FORMAT = "svmfast: {percentage:3.0f}%|{bar}| {desc} [{elapsed}]"
# The most that an unfinished problem counts for: its gap may yet rise when it is certified.
_NEARLY_DONE = 0.99
# Past this share of the foreseen work the bar slows, in case the forecast was low.
_KNEE = 0.8


class Progress:
    """Shows the class pairs done, and the gap of a problem that is being solved. Thread-safe.

    The gap falls about geometrically, so a running problem fills its share of the bar by the
    logarithm of its gap, from the largest seen down to `tol`. One whose work can be foreseen fills
    it by the share of that work which is done. The bar never moves back.
    """

    def __init__(self, n_problems: int, tol: float, shown: bool) -> None:
        self._n_problems = n_problems
        self._n_done = 0
        self._tol = tol
        self._running: dict[int, tuple[float, float]] = {}  # by thread: largest gap, share done
        self._lock = threading.Lock()
        self._bar = None
        if shown:
            from svmfast._parallel._bar import tqdm

            self._bar = tqdm(total=n_problems, bar_format=_FORMAT, delay=_DELAY)

    def show(self, gap: float, n_done: int = 0, foreseen: float | None = None) -> None:
        """Report the gap of the calling thread's problem, and with `n_done` its end."""
        if self._bar is None:
            return
        with self._lock:
            largest, share = self._running.pop(threading.get_ident(), (0.0, 0.0))
            self._n_done += n_done
            if not n_done:
                if foreseen is not None:
                    rest = (1 - _KNEE) ** 2 / (1 - 2 * _KNEE + max(foreseen, _KNEE))
                    share = max(share, min(foreseen, 1 - rest))
                elif self._tol < gap < math.inf:
                    largest = max(largest, gap)
                    share = max(share, math.log(largest / gap) / math.log(largest / self._tol))
                self._running[threading.get_ident()] = largest, min(share, _NEARLY_DONE)
            text = f"gap {gap:.2g}, tol {self._tol:.2g}"
            if self._n_problems > 1:
                text += f", {self._n_done}/{self._n_problems} pairs"
            self._bar.set_description_str(text, refresh=False)
            self._bar.n = self._n_done + sum(share for _, share in self._running.values())
            self._bar.update(0)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
