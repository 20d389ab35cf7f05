"""What the user has asked of OpenMP: a limit on threads, and the CPUs to run on.

We run no OpenMP code. But `OMP_NUM_THREADS`, threadpoolctl and joblib's workers all set the limit
of scikit-learn's OpenMP runtime, so we read it there. A program that has not loaded scikit-learn
has only the variable.
"""

import ctypes
import functools
import os
import sys
from collections.abc import Callable
from types import ModuleType

# A private compiled module that `import sklearn` loads. It is linked to the runtime, if any.
SKLEARN_MODULE = "sklearn.utils._openmp_helpers"


def limit_reader(module: ModuleType | None) -> Callable[[], int]:
    """A function that gives the calling thread's limit. `module` is SKLEARN_MODULE, if loaded."""
    if module is None:
        return limit_in_environment
    # Symbols are also looked up in the libraries that a module needs, except on Windows.
    runtime = ctypes.PyDLL(module.__file__)
    return getattr(runtime, "omp_get_max_threads", functools.partial(limit_in_module, module))


def limit_in_module(module: ModuleType) -> int:
    """The slower way, through scikit-learn's own functions."""
    if not module._openmp_parallelism_enabled():
        return limit_in_environment()
    return int(module._openmp_effective_n_threads(only_physical_cores=False))


def limit_in_environment() -> int:
    """`OMP_NUM_THREADS` may list a number for each level of nesting."""
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if outermost.isdecimal() and int(outermost) > 0:
        return int(outermost)
    return sys.maxsize


def places(module: ModuleType | None) -> list[set[int]]:
    """The groups of CPUs from `OMP_PLACES` or `OMP_PROC_BIND`, within the process's affinity.

    With either set, loading the runtime binds the main thread to the first.
    """
    if module is None:
        return []
    runtime = ctypes.PyDLL(module.__file__)
    if not hasattr(runtime, "omp_get_num_places"):
        return []
    groups = []
    for place in range(runtime.omp_get_num_places()):
        cpus = (ctypes.c_int * runtime.omp_get_place_num_procs(place))()
        runtime.omp_get_place_proc_ids(place, cpus)
        groups.append(set(cpus))
    return groups
