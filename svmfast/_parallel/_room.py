"""Room under a limit on address space, for libraries that hang or exit when they find none."""

import mmap
import sys

# Python's threads and OpenBLAS's take the size of their stacks from `ulimit -s`. This is the usual.
STACK_BYTES = 8 * 2**20

if sys.platform == "win32":

    def has_room(n_bytes: int) -> bool:
        return True

else:
    import resource

    def has_room(n_bytes: int) -> bool:
        """Whether `ulimit -v` and `ulimit -d` let the process map this much more."""
        limits = resource.getrlimit(resource.RLIMIT_AS), resource.getrlimit(resource.RLIMIT_DATA)
        if limits[0][0] == limits[1][0] == resource.RLIM_INFINITY:
            return True
        try:
            mmap.mmap(-1, n_bytes, mmap.MAP_PRIVATE).close()
        except OSError:
            return False
        return True
