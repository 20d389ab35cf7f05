"""How many threads a call may use, and running tasks side by side."""

import contextlib
import contextvars
import functools
import mmap
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor

import joblib
from threadpoolctl import ThreadpoolController

from svmfast._common import _team

# Numbers that a pass over memory must have per thread before threads pay.
_PASS_SIZE = 20_000
# An explicit n_threads is cut to this or the number of cores, whichever is more.
_MAX_THREADS = 64
_STACK_BYTES = 10 * 2**20  # a thread's stack on Linux, with some to spare


class _Process:
    """State that a fork must not inherit."""

    def __init__(self, forked: bool) -> None:
        self.forked = forked
        self.blas_lock = threading.Lock()
        self.blas_users = 0
        self.blas_limit = contextlib.ExitStack()


_process = _Process(forked=False)
_started = threading.local()  # OpenMP keeps a team for each calling thread


def _after_fork() -> None:
    global _process
    _process = _Process(forked=True)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)

_cpu_quota = functools.cache(joblib.cpu_count)
_thread_pools = functools.cache(ThreadpoolController)


def thread_count(requested: int | None) -> int:
    """The threads to use for the parameter `n_threads`."""
    if _process.forked:  # libgomp would wait for threads that the child does not have
        return 1
    if requested is None:
        count = int(min(_team.max_threads(), _cpu_quota()))
    else:
        count = int(min(requested, max(_cpu_quota(), _MAX_THREADS)))
    if count > getattr(_started, "size", 1):
        # OpenMP ends the process if it cannot start a thread. So start the team before any large
        # allocation, and only if its stacks fit.
        try:
            mmap.mmap(-1, count * _STACK_BYTES).close()
        except OSError:
            return 1
        _started.size = _team.start_threads(count)
    return count


def threads_for_pass(size: int, n_threads: int) -> int:
    """All the threads or one, for a pass over `size` numbers."""
    return n_threads if size >= _PASS_SIZE * n_threads else 1


class Abandoned(BaseException):
    """Nobody waits for this thread's result any more."""


# Signals reach only the main thread. Work on another ends when it finds this event set.
abandon: contextvars.ContextVar[threading.Event | None] = contextvars.ContextVar(
    "abandon", default=None
)


def let_signals_in() -> None:
    """The usual poll. Python runs signal handlers on entering any function."""
    event = abandon.get()
    if event is not None and event.is_set():
        raise Abandoned


@contextlib.contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, since its rounding depends on the count.

    The limit is process-wide, so the first user sets it and the last lifts it.
    """
    process = _process
    with process.blas_lock:
        if process.blas_users == 0:
            process.blas_limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        process.blas_users += 1
    try:
        yield
    finally:
        with process.blas_lock:
            process.blas_users -= 1
            if process.blas_users == 0:
                process.blas_limit.close()


def run_team(work: Callable[[Callable[[], None]], None], size: int) -> None:
    """Run `work(poll)` on `size` threads, the caller's among them. They share one queue.

    When one fails or the caller is interrupted, the others' polls raise.
    """
    if size == 1:
        work(let_signals_in)
        return
    stop = threading.Event()

    def poll() -> None:
        let_signals_in()
        if stop.is_set():
            raise CancelledError

    def member() -> None:
        try:
            work(poll)
        except CancelledError:
            pass
        except BaseException:
            stop.set()
            raise

    with ThreadPoolExecutor(size - 1) as pool:
        try:
            others = []
            with contextlib.suppress(RuntimeError):  # no room for a thread: go on with fewer
                for _ in range(size - 1):
                    others.append(pool.submit(member))
            member()
            for other in others:
                other.result()
        finally:
            stop.set()
