"""How many threads a call may use, and how many of them a pass gets."""

from svmfast._parallel import _team
from svmfast._parallel._cores import cores
from svmfast._parallel._share import own_share

# Numbers that a pass over memory must have per thread before threads pay.
_PASS_SIZE = 20_000
# An explicit n_threads is cut to this or the number of CPUs, whichever is more.
_MAX_THREADS = 64


def thread_count(requested: int | None) -> int:
    """The threads to use for the parameter `n_threads`."""
    allowed = cores()
    if requested is None:
        return min(allowed.thread_limit(), allowed.physical, own_share().n_threads)
    return int(min(requested, max(allowed.logical, _MAX_THREADS), own_share().n_threads))


def threads_for_pass(size: float, n_threads: int) -> int:
    """The threads for a pass over `size` numbers, by the rule in _grain.pxd."""
    if n_threads == 1:
        return 1
    return _team.threads_for_work(size, _PASS_SIZE, n_threads)
