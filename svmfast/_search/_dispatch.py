"""Running a search's tasks through joblib, on threads, processes or a Dask cluster."""

import contextlib
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import joblib
import sklearn
from joblib.parallel import get_active_backend

from svmfast._common._threads import abandon

Task = Callable[[int, int], Any]  # from the task's index and its number of threads


class _Shipment:
    """All that the tasks need. Dask does not look inside a plain object."""

    def __init__(self, task: Task) -> None:
        self.task, self.config = task, sklearn.get_config()
        self.ended: threading.Event | None = threading.Event()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "ended": None}  # joblib or Dask stops work in other processes


def run_tasks(
    task: Task,
    n_tasks: int,
    n_jobs: int | None,
    n_threads: int,
    collect: Callable[[Any], None],
) -> None:
    """Pass each task's result to `collect`, as they arrive.

    Local tasks share `n_threads`. On a cluster, a task has the one thread that it occupies.
    """
    if n_jobs is None:
        n_jobs = get_active_backend()[1] or min(n_threads, n_tasks)
    backend = get_active_backend(prefer="threads")[0]
    client = getattr(backend, "client", None)
    share = 1 if client else max(n_threads // min(backend.effective_n_jobs(n_jobs), n_tasks), 1)
    parallel = joblib.Parallel(
        n_jobs,
        prefer="threads",
        batch_size=1,
        pre_dispatch="all",  # Dask drops a worker's copy of the data when no task waits for it
        return_as="generator_unordered" if backend.supports_return_generator else "list",
    )
    with _shipped(_Shipment(task), client) as shipment:
        results = parallel(joblib.delayed(_run)(shipment, i, share) for i in range(n_tasks))
        for result in results:
            collect(result)


@contextlib.contextmanager
def _shipped(shipment: _Shipment, client: Any) -> Iterator[Any]:
    """The shipment, or on Dask a future of it. Leaving stops the tasks that remain.

    joblib would scatter the data, and scattered data is lost with the worker that holds it.
    The result of a task is not: the scheduler can make it again.
    """
    with contextlib.ExitStack() as stack:
        if client is None:
            assert shipment.ended is not None
            stack.callback(shipment.ended.set)
            yield shipment
        else:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                future = client.submit(_hold, shipment, pure=False)
            stack.callback(future.cancel)
            yield future


def _hold(shipment: _Shipment) -> _Shipment:
    return shipment


def _run(shipment: Any, index: int, n_threads: int) -> Any:
    if not isinstance(shipment, _Shipment):  # joblib bypasses a cluster that has one thread
        shipment = shipment.result()
    token = abandon.set(shipment.ended)
    try:
        with sklearn.config_context(**shipment.config):
            return shipment.task(index, n_threads)
    finally:
        abandon.reset(token)
