"""The cores that this process may use, and the limit that the user has put on threads.

We run no OpenMP code. But `OMP_NUM_THREADS`, threadpoolctl and joblib's workers all set the limit
of scikit-learn's OpenMP runtime, so we read it there.
"""

import ctypes
import functools
import os
import sys
from collections.abc import Callable
from typing import NamedTuple

import joblib

from svmfast._estimators._sklearn_private import OPENMP_MODULE, openmp_threads
from svmfast._parallel import _team
from svmfast._parallel._cgroup import cpu_quota

_SIBLINGS = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"

# Symbols are also looked up in the libraries that a module needs, except on Windows.
_openmp = ctypes.PyDLL(OPENMP_MODULE)
thread_limit: Callable[[], int] = getattr(_openmp, "omp_get_max_threads", openmp_threads)


class Cores(NamedTuple):
    physical: int
    logical: int
    # The process's CPUs, if OpenMP has bound the main thread to a part of them. Otherwise empty.
    unbound: set[int]


@functools.cache
def cores() -> Cores:
    """What affinity and the CPU quota allow, at the first call in each process."""
    if sys.platform == "linux":
        cpus = os.sched_getaffinity(os.getpid())
        places = _openmp_places()
        unbound = set().union(*places) if cpus in places[:1] else set()
        logical = _count_on(unbound or cpus)
        physical = _count_physical(unbound or cpus)
        logical = min(logical, cpu_quota() or logical)
    else:
        logical = joblib.cpu_count()
        physical = _team.physical_cores()
        unbound = set()
    found = Cores(min(physical or logical, logical), logical, unbound)
    _team.set_cores(found.physical, unbound)
    return found


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=cores.cache_clear)


def unbind() -> None:
    """Free a thread that we started from the binding that it inherited."""
    if sys.platform == "linux" and cores().unbound:
        os.sched_setaffinity(0, cores().unbound)


def _openmp_places() -> list[set[int]]:
    """The groups of CPUs from `OMP_PLACES` or `OMP_PROC_BIND`, within the process's affinity.

    With either set, loading the runtime binds the main thread to the first.
    """
    places = []
    for place in range(getattr(_openmp, "omp_get_num_places", int)()):
        cpus = (ctypes.c_int * _openmp.omp_get_place_num_procs(place))()
        _openmp.omp_get_place_proc_ids(place, cpus)
        places.append(set(cpus))
    return places


if sys.platform == "linux":

    def _count_on(cpus: set[int]) -> int:
        """joblib's count, which follows LOKY_MAX_CPU_COUNT, for a thread that may run on `cpus`."""
        own = os.sched_getaffinity(0)
        if own == cpus:
            return int(joblib.cpu_count())
        try:
            os.sched_setaffinity(0, cpus)
            return int(joblib.cpu_count())
        finally:
            os.sched_setaffinity(0, own)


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
