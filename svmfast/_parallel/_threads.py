"""How many threads a call may use, running tasks side by side, and BLAS beside them."""

import _thread
import contextlib
import contextvars
import os
import threading
from collections.abc import Callable, Iterator

from svmfast._parallel import _blas
from svmfast._parallel._cores import cores, thread_limit, unbind
from svmfast._parallel._room import STACK_BYTES, has_room

# Numbers that a pass over memory must have per thread before threads pay.
_PASS_SIZE = 20_000
# An explicit n_threads is cut to this or the number of CPUs, whichever is more.
_MAX_THREADS = 64
# Address space for a Python thread: its stack, and twice the 64 MB of its heap, which glibc maps
# in order to align it. A thread that starts with less can end the process at its first call.
_THREAD_BYTES = STACK_BYTES + 128 * 2**20
# With this much room, none of our uses of BLAS comes near a limit on address space.
_AMPLE_BYTES = 8 * 2**30


def thread_count(requested: int | None) -> int:
    """The threads to use for the parameter `n_threads`."""
    if requested is None:
        return min(thread_limit(), cores().physical)
    return int(min(requested, max(cores().logical, _MAX_THREADS)))


def threads_for_pass(size: int, n_threads: int) -> int:
    """All the threads or one, for a pass over `size` numbers."""
    return n_threads if size >= _PASS_SIZE * n_threads else 1


class Abandoned(BaseException):
    """Nobody waits for this thread's result any more."""


# Signals reach only the main thread. Work on another ends when it finds one of these events set.
_stops: contextvars.ContextVar[tuple[threading.Event, ...]] = contextvars.ContextVar(
    "stops", default=()
)


def let_signals_in() -> None:
    """The usual poll. Python runs signal handlers on entering any function."""
    for event in _stops.get():
        if event.is_set():
            raise Abandoned


@contextlib.contextmanager
def abandoned_at(*events: threading.Event) -> Iterator[None]:
    """This thread's polls raise `Abandoned` once one of the events is set."""
    token = _stops.set((*_stops.get(), *events))
    try:
        yield
    finally:
        _stops.reset(token)


def room_for_threads(count: int) -> bool:
    """Whether a limit on address space lets this many more Python threads start."""
    return has_room(count * _THREAD_BYTES)


def run_team(work: Callable[[Callable[[], None]], None], size: int) -> None:
    """Run `work(poll)` on up to `size` threads, the caller's among them. They share one queue.

    A thread that has not begun when the caller's `work` returns is left out. When one fails or
    the caller is interrupted, the others' polls raise.
    """
    while size > 1 and not room_for_threads(size - 1):
        size -= 1
    if size == 1:
        work(let_signals_in)
        return
    stop = threading.Event()
    outer_stops = _stops.get()
    failures: list[BaseException] = []

    def member(seat: threading.RLock) -> None:
        if seat.acquire(blocking=False):
            try:
                unbind()
                with abandoned_at(*outer_stops, stop):
                    work(let_signals_in)
            except BaseException as error:
                failures.append(error)
                stop.set()
            finally:
                seat.release()

    # The caller ends by taking every seat. That waits for members at work, and shuts out the late.
    seats = [threading.RLock() for _ in range(size - 1)]
    try:
        with contextlib.suppress(RuntimeError):  # no thread to be had: go on with fewer
            for seat in seats:
                _thread.start_new_thread(member, (seat,))  # Thread.start would wait for it to run
        try:
            with abandoned_at(stop):
                work(let_signals_in)
        except Abandoned:
            if not failures:
                raise
        for seat in seats:
            seat.acquire()
        if failures:
            raise failures[0]
    finally:
        stop.set()
        for seat in seats:
            seat.acquire()
        failures.clear()  # their tracebacks hold this list, and that cycle would keep the memory


class _BlasUsers:
    """The threads that are inside `serial_blas`, and what the last to leave must put back."""

    def __init__(self, forked: bool) -> None:
        self.lock = threading.Lock()
        self.inside: dict[object, int] = {}  # the thread of each entry
        self.counts: dict[_blas.Library, int] = {}
        self.n_reserved = 0  # calls at once for which the libraries have buffers
        self.forked = forked

    def enter(self, entry: object, own_counts: dict[_blas.Library, int]) -> None:
        with self.lock:
            self.inside[entry] = threading.get_ident()
            for library in _blas.libraries():
                if (count := library.threads()) != 1:
                    if self.forked:
                        library.require_stacks()
                    (own_counts if library.per_thread else self.counts)[library] = count
                    library.set_threads(1)
            self.forked = False
            n_calls = len(set(self.inside.values()))
            if n_calls > self.n_reserved and not has_room(_AMPLE_BYTES):
                for library in _blas.libraries():
                    library.reserve(n_calls)
                self.n_reserved = n_calls

    def leave(self, entry: object, own_counts: dict[_blas.Library, int]) -> None:
        with self.lock:
            self.inside.pop(entry, None)
            _put_back(own_counts)
            if not self.inside:
                _put_back(self.counts)


def _put_back(counts: dict[_blas.Library, int]) -> None:
    for library, count in counts.items():
        library.set_threads(count)
    counts.clear()


_blas_users = _BlasUsers(forked=False)


def _after_fork_in_child() -> None:
    """The threads that held BLAS to one are gone, and will never leave."""
    global _blas_users
    _put_back(_blas_users.counts)
    _blas_users = _BlasUsers(forked=True)


def _after_fork_in_parent() -> None:
    _blas_users.forked = True
    _blas_users.n_reserved = 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork_in_child, after_in_parent=_after_fork_in_parent)


@contextlib.contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, since its rounding depends on the count.

    Each thread that calls BLAS enters for itself. Near a limit on address space, this raises
    MemoryError where OpenBLAS would hang or end the process.
    """
    users = _blas_users
    entry = object()
    own_counts: dict[_blas.Library, int] = {}
    try:
        users.enter(entry, own_counts)
        yield
    finally:
        users.leave(entry, own_counts)


@contextlib.contextmanager
def guarded_blas() -> Iterator[None]:
    """Leave BLAS its threads, unless a limit on address space is near. Then it is `serial_blas`,
    because OpenBLAS's threaded routines allocate, and end the process if they cannot."""
    with contextlib.nullcontext() if has_room(_AMPLE_BYTES) else serial_blas():
        yield
