"""How many threads a call may use, and how many of them a pass gets."""

from svmfast._parallel import _team
from svmfast._parallel._blas import guarded_blas as guarded_blas  # OLD NAME
from svmfast._parallel._blas import serial_blas as serial_blas  # OLD NAME
from svmfast._parallel._cores import cores
from svmfast._parallel._poll import Abandoned as Abandoned  # OLD NAME
from svmfast._parallel._poll import abandoned_at as abandoned_at  # OLD NAME
from svmfast._parallel._poll import let_signals_in as let_signals_in  # OLD NAME
from svmfast._parallel._tasks import run_team as run_team  # OLD NAME
from svmfast._parallel._ulimit import room_for_threads as room_for_threads  # OLD NAME

# Numbers that a pass over memory must have per thread before threads pay.
_PASS_SIZE = 20_000
# An explicit n_threads is cut to this or the number of CPUs, whichever is more.
_MAX_THREADS = 64


def thread_count(requested: int | None) -> int:
    """The threads to use for the parameter `n_threads`."""
    allowed = cores()
    if requested is None:
        return min(allowed.thread_limit(), allowed.physical)
    return int(min(requested, max(allowed.logical, _MAX_THREADS)))


def threads_for_pass(size: float, n_threads: int) -> int:
    """The threads for a pass over `size` numbers, by the rule in _grain.pxd."""
    if n_threads == 1:
        return 1
    return _team.threads_for_work(size, _PASS_SIZE, n_threads)
