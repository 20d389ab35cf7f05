"""The cores that this process may use."""

import functools
import os
import sys
from collections.abc import Callable
from types import ModuleType
from typing import NamedTuple

from svmfast._parallel import _openmp, _team
from svmfast._parallel._cgroup import cpu_quota

_SIBLINGS = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"


class Cores(NamedTuple):
    physical: int
    logical: int
    # The process's CPUs, if OpenMP has bound the main thread to a part of them. Otherwise empty.
    unbound: set[int]
    thread_limit: Callable[[], int]  # the user's limit, which may change from call to call


def cores() -> Cores:
    """What affinity and the CPU quota allow, at the first call in each process. They are counted
    again if scikit-learn is loaded later, since its OpenMP runtime may bind the main thread."""
    return _count_cores(sys.modules.get(_openmp.SKLEARN_MODULE))


@functools.cache
def _count_cores(openmp_module: ModuleType | None) -> Cores:
    unbound: set[int] = set()
    if sys.platform == "linux":
        cpus = os.sched_getaffinity(os.getpid())
        places = _openmp.places(openmp_module)
        if places and cpus == places[0]:
            unbound = unbound.union(*places)
            cpus = unbound
        logical = _count_logical(cpus)
        physical = _count_physical(cpus)
    else:
        import joblib

        logical = joblib.cpu_count()
        physical = _team.physical_cores()
    if not 0 < physical <= logical:
        physical = logical
    _team.set_cores(physical, unbound)
    return Cores(physical, logical, unbound, _openmp.limit_reader(openmp_module))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_count_cores.cache_clear)


def unbind() -> None:
    """Free a thread that we started from the binding that it inherited."""
    if sys.platform == "linux" and cores().unbound:
        os.sched_setaffinity(0, cores().unbound)


def _count_logical(cpus: set[int]) -> int:
    """The CPUs, within the quota and within the limit that joblib's users set."""
    limits = [len(cpus), cpu_quota(), os.environ.get("LOKY_MAX_CPU_COUNT")]
    return max(1, min(int(limit) for limit in limits if limit is not None))


def _count_physical(cpus: set[int]) -> int:
    """Hyper-threads of one core have the same list of siblings. 0 if Linux does not say."""
    lists = set()
    try:
        for cpu in cpus:
            with open(_SIBLINGS.format(cpu), "rb", buffering=0) as file:
                lists.add(file.read())
    except OSError:
        return 0
    return len(lists)
