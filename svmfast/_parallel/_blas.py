"""Holding BLAS to one thread while we need that, and no longer.

threadpoolctl finds the libraries, but cannot serve threads that overlap. It lets only the first
thread that asks set OpenBLAS's count, and ignores the others, so a limit that one thread sets and
another lifts would stay for good. Whether it sets a count for the thread or for the process also
depends on its version. So the counts are set here.
"""

import contextlib
import ctypes
import functools
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any

from svmfast._parallel import _ulimit

_OPENBLAS_SETTERS = [
    f"{prefix}openblas_set_num_threads{suffix}"
    for prefix in ("", "scipy_")
    for suffix in ("", "64_", "_64")
]


class Library:
    """`set_threads` acts on the calling thread if `per_thread`, and otherwise on the process."""

    def __init__(self, controller: Any) -> None:
        code = ctypes.PyDLL(controller.filepath)
        self.is_openblas = controller.internal_api == "openblas"
        self.buffer_bytes = _ulimit.openblas_buffer_bytes(from_wheel="scipy" in controller.prefix)
        self.threads: Callable[[], int] = controller.get_num_threads
        self.set_threads: Callable[[int], object] = controller.set_num_threads
        self.per_thread = False
        if controller.internal_api == "mkl":
            self.per_thread = True
            self.set_threads = code.MKL_Set_Num_Threads_Local
        elif self.is_openblas and controller.threading_layer == "openmp":
            if hasattr(code, "omp_set_num_threads"):
                self.threads = code.omp_get_max_threads
                self.set_threads = code.omp_set_num_threads
                self.per_thread = True
        elif self.is_openblas:
            setters = (getattr(code, name) for name in _OPENBLAS_SETTERS if hasattr(code, name))
            self.set_threads = next(setters, self.set_threads)


@functools.cache
def libraries() -> list[Library]:
    import scipy.linalg  # noqa: F401  It brings a BLAS of its own, which must be there to be found.
    from threadpoolctl import ThreadpoolController

    _ulimit.require_room_for_blas(0)  # threadpoolctl passes over a library that it fails to open
    controllers = ThreadpoolController().select(user_api="blas").lib_controllers
    return [Library(controller) for controller in controllers]


class _BlasUsers:
    """The threads that are inside `serial_blas`, and what the last to leave must put back."""

    def __init__(self, forked: bool) -> None:
        self.lock = threading.Lock()
        self.inside: dict[object, int] = {}  # the thread of each entry
        self.counts: dict[Library, int] = {}
        self.n_reserved = 0  # calls at once for whose buffers there was room
        self.forked = forked

    def enter(self, entry: object, own_counts: dict[Library, int]) -> None:
        with self.lock:
            self.inside[entry] = threading.get_ident()
            for library in libraries():
                count = library.threads()
                if count == 1:
                    continue
                if self.forked and library.is_openblas:
                    _ulimit.require_openblas_stacks(count)
                if library.per_thread:
                    own_counts[library] = count
                else:
                    self.counts[library] = count
                library.set_threads(1)
            self.forked = False
            n_calls = len(set(self.inside.values()))
            if n_calls > self.n_reserved and _ulimit.limit_is_near():
                buffers = [library.buffer_bytes for library in libraries() if library.is_openblas]
                _ulimit.require_openblas_buffers(buffers, n_calls)
                self.n_reserved = n_calls

    def leave(self, entry: object, own_counts: dict[Library, int]) -> None:
        with self.lock:
            self.inside.pop(entry, None)
            _put_back(own_counts)
            if not self.inside:
                _put_back(self.counts)


def _put_back(counts: dict[Library, int]) -> None:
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
    own_counts: dict[Library, int] = {}
    try:
        users.enter(entry, own_counts)
        yield
    finally:
        users.leave(entry, own_counts)


@contextlib.contextmanager
def guarded_blas() -> Iterator[None]:
    """Leave BLAS its threads, unless a limit on address space is near. Then it is `serial_blas`,
    because OpenBLAS's threaded routines allocate, and end the process if they cannot."""
    with serial_blas() if _ulimit.limit_is_near() else contextlib.nullcontext():
        yield
