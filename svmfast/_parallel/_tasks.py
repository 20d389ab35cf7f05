"""Running Python tasks side by side."""

import _thread
import contextlib
import threading
from collections.abc import Callable

from svmfast._parallel._cores import unbind
from svmfast._parallel._poll import Abandoned, abandoned_at, let_signals_in, stop_events
from svmfast._parallel._ulimit import room_for_threads
from svmfast._types import Poll


def run_team(work: Callable[[Poll], None], size: int) -> None:
    """Run `work(poll)` on up to `size` threads, the caller's among them. They share one queue.

    A thread that has not begun when the caller's `work` returns is left out. When one fails or
    the caller is interrupted, the others' polls raise. `work` itself should poll before each item
    of the queue, which is also how benchmarks/simulation.py tells the items apart.
    """
    while size > 1 and not room_for_threads(size - 1):
        size -= 1
    if size == 1:
        work(let_signals_in)
        return
    stop = threading.Event()
    outer_stops = stop_events()
    failures: list[BaseException] = []

    def member(lock: threading.RLock) -> None:
        if lock.acquire(blocking=False):
            try:
                unbind()
                with abandoned_at(*outer_stops, stop):
                    work(let_signals_in)
            except BaseException as error:
                failures.append(error)
                stop.set()
            finally:
                lock.release()

    # The caller ends by taking every lock. That waits for members at work, and shuts out the late.
    locks = [threading.RLock() for _ in range(size - 1)]
    try:
        with contextlib.suppress(RuntimeError):  # no thread to be had: go on with fewer
            for lock in locks:
                _thread.start_new_thread(member, (lock,))  # Thread.start would wait for it to run
        try:
            with abandoned_at(stop):
                work(let_signals_in)
        except Abandoned:
            if not failures:
                raise
        for lock in locks:
            lock.acquire()
        if failures:
            raise failures[0]
    finally:
        stop.set()
        for lock in locks:
            lock.acquire()
        failures.clear()  # their tracebacks hold this list, and that cycle would keep the memory
