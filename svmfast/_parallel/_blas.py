"""The loaded BLAS libraries: their thread counts, and OpenBLAS's work buffers.

threadpoolctl finds the libraries, but cannot serve threads that overlap. It lets only the first
thread that asks set OpenBLAS's count, and ignores the others, so a limit that one thread sets and
another lifts would stay for good. Whether it sets a count for the thread or for the process also
depends on its version. So the counts are set here.
"""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg  # It brings a BLAS of its own, which must be there to be found.
from threadpoolctl import ThreadpoolController

from svmfast._parallel._room import STACK_BYTES, has_room

# OpenBLAS's buffer in the wheels of NumPy and SciPy, and in a default build.
_WHEEL_BUFFER_BYTES = 32 * 2**20
_BUFFER_BYTES = 128 * 2**20
# For the small allocations that OpenBLAS and the loader make without a check.
_SPARE_BYTES = 4 * 2**20
_OPENBLAS_SETTERS = [
    f"{prefix}openblas_set_num_threads{suffix}"
    for prefix in ("", "scipy_")
    for suffix in ("", "64_", "_64")
]


class Library:
    """`set_threads` acts on the calling thread if `per_thread`, and otherwise on the process."""

    def __init__(self, controller: Any) -> None:
        self._code = code = ctypes.PyDLL(controller.filepath)
        self._is_openblas = controller.internal_api == "openblas"
        self._buffer_bytes = _WHEEL_BUFFER_BYTES if "scipy" in controller.prefix else _BUFFER_BYTES
        self.threads: Callable[[], int] = controller.get_num_threads
        self.set_threads: Callable[[int], object] = controller.set_num_threads
        self.per_thread = False
        if controller.internal_api == "mkl":
            self.per_thread = True
            self.set_threads = code.MKL_Set_Num_Threads_Local
        elif self._is_openblas and controller.threading_layer == "openmp":
            if hasattr(code, "omp_set_num_threads"):
                self.threads = code.omp_get_max_threads
                self.set_threads = code.omp_set_num_threads
                self.per_thread = True
        elif self._is_openblas:
            setters = (getattr(code, name) for name in _OPENBLAS_SETTERS if hasattr(code, name))
            self.set_threads = next(setters, self.set_threads)

    def require_stacks(self) -> None:
        """OpenBLAS ends its threads at a fork. It starts them again when its count is next set,
        and ends the process if it cannot."""
        if self._is_openblas:
            require_room((self.threads() - 1) * STACK_BYTES)

    def reserve(self, n_calls: int) -> None:
        """Have OpenBLAS map the buffers for this many calls at once, or raise MemoryError.

        It maps one when a call finds none free, and keeps it. If that fails it tries for ever, or
        ends the process.
        """
        if not self._is_openblas:
            return
        if not hasattr(self._code, "blas_memory_alloc"):
            # NumPy's hides it from 2.6 on. A factorisation maps one buffer; the rest must fit now.
            for factorise in np.linalg.cholesky, scipy.linalg.cholesky:
                require_room(n_calls * self._buffer_bytes)
                factorise(np.eye(2))
            return
        take = self._code.blas_memory_alloc
        release = self._code.blas_memory_free
        take.restype = ctypes.c_void_p
        buffers = []
        try:
            for _ in range(n_calls):
                require_room(self._buffer_bytes)
                buffers.append(take(0))
        finally:
            for buffer in buffers:
                release(ctypes.c_void_p(buffer))


@functools.cache
def libraries() -> list[Library]:
    require_room(0)  # threadpoolctl passes over a library that it fails to open
    return [
        Library(each) for each in ThreadpoolController().select(user_api="blas").lib_controllers
    ]


def require_room(n_bytes: int) -> None:
    if not has_room(n_bytes + _SPARE_BYTES):
        raise MemoryError(
            f"BLAS needs {(n_bytes + _SPARE_BYTES) // 2**20} MB more than the limit on this "
            "process's memory allows (ulimit -v or -d)."
        )
