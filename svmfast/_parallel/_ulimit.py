"""Surviving `ulimit -v` and `ulimit -d`.

Under such a limit a call gives its answer or raises MemoryError. But glibc and OpenBLAS hang, or
end the process, when they cannot map memory. So we look for room before they need it.
"""

import mmap
import sys

import numpy as np

# Python's threads and OpenBLAS's take the size of their stacks from `ulimit -s`. This is the usual.
_STACK_BYTES = 8 * 2**20
# Address space for a Python thread: its stack, and twice the 64 MB of its heap, which glibc maps
# in order to align it. A thread that starts with less can end the process at its first call.
_THREAD_BYTES = _STACK_BYTES + 128 * 2**20
# With this much room, none of our uses of BLAS comes near the limit.
_AMPLE_BYTES = 8 * 2**30
# OpenBLAS's work buffer in the wheels of NumPy and SciPy, and in a default build.
_WHEEL_BUFFER_BYTES = 32 * 2**20
_BUFFER_BYTES = 128 * 2**20
# For the small allocations that OpenBLAS and the loader make without a check.
_SPARE_BYTES = 4 * 2**20

if sys.platform == "win32":

    def _has_room(n_bytes: int) -> bool:
        return True

else:
    import resource

    def _has_room(n_bytes: int) -> bool:
        """Whether the limits let the process map this much more."""
        address_limit, _ = resource.getrlimit(resource.RLIMIT_AS)
        data_limit, _ = resource.getrlimit(resource.RLIMIT_DATA)
        if address_limit == data_limit == resource.RLIM_INFINITY:
            return True
        try:
            mmap.mmap(-1, n_bytes, mmap.MAP_PRIVATE).close()
        except OSError:
            return False
        return True


def limit_is_near() -> bool:
    return not _has_room(_AMPLE_BYTES)


def room_for_threads(count: int) -> bool:
    """Whether this many more Python threads can start."""
    return _has_room(count * _THREAD_BYTES)


def require_room_for_blas(n_bytes: int) -> None:
    if not _has_room(n_bytes + _SPARE_BYTES):
        raise MemoryError(
            f"BLAS needs {(n_bytes + _SPARE_BYTES) // 2**20} MB more than the limit on this "
            "process's memory allows (ulimit -v or -d)."
        )


def require_openblas_stacks(n_threads: int) -> None:
    """OpenBLAS ends its threads at a fork. It starts them again when its count is next set, and
    ends the process if it cannot."""
    require_room_for_blas((n_threads - 1) * _STACK_BYTES)


def openblas_buffer_bytes(from_wheel: bool) -> int:
    return _WHEEL_BUFFER_BYTES if from_wheel else _BUFFER_BYTES


def require_openblas_buffers(buffer_bytes: list[int], n_calls: int) -> None:
    """Raise MemoryError unless there is room for this many calls at once in each loaded OpenBLAS.
    `buffer_bytes` has the size of each one's buffer.

    It maps a buffer when a call finds none free, and keeps it. If that fails it tries for ever, or
    ends the process. A small factorisation maps the first now, in NumPy's copy and in SciPy's.
    """
    import scipy.linalg

    if not buffer_bytes:
        return
    for factorise in np.linalg.cholesky, scipy.linalg.cholesky:
        require_room_for_blas(max(buffer_bytes))
        factorise(np.eye(2))
    require_room_for_blas((n_calls - 1) * sum(buffer_bytes))
