"""Running a search's tasks on our own threads, or through joblib on processes or a Dask cluster."""

import contextlib
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import joblib
import sklearn
from joblib.parallel import ThreadingBackend, get_active_backend

from svmfast._parallel._threads import abandoned_at, room_for_threads, run_team
from svmfast._types import Poll

Task = Callable[[int, int], Any]  # from the task's index and its number of threads

# Threads with which joblib feeds and watches its worker processes.
_JOBLIB_THREADS = 3


class _Shipment:
    """All that the tasks need. Dask does not look inside a plain object."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.config = sklearn.get_config()
        self.ended = threading.Event()

    def __reduce__(self) -> tuple[Any, ...]:
        # An event stays in its process. joblib or Dask stops work in the others.
        return _Shipment, (self.task,), {"config": self.config}


def run_tasks(
    task: Task,
    n_tasks: int,
    n_jobs: int | None,
    n_threads: int,
    collect: Callable[[Any], None],
) -> None:
    """Pass each task's result to `collect`, one at a time, as they arrive.

    Local tasks share `n_threads`. On a cluster, a task has the one thread that it occupies.
    """
    if n_jobs is None:
        n_jobs = get_active_backend()[1] or min(n_threads, n_tasks)
    backend = get_active_backend(prefer="threads")[0]
    client = getattr(backend, "client", None)
    team = min(backend.effective_n_jobs(n_jobs), n_tasks)
    if type(backend) is ThreadingBackend:
        _run_in_team(_Shipment(task), n_tasks, team, n_threads, collect)
        return
    if client is None and not room_for_threads(_JOBLIB_THREADS):
        _run_in_team(_Shipment(task), n_tasks, 1, n_threads, collect)
        return
    share = 1 if client else max(n_threads // team, 1)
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


def _run_in_team(
    shipment: _Shipment, n_tasks: int, team: int, n_threads: int, collect: Callable[[Any], None]
) -> None:
    """Unlike joblib's pool, a team goes on with the threads that it can get."""
    queue = iter(range(n_tasks))
    lock = threading.Lock()

    def work(poll: Poll) -> None:
        for index in queue:
            poll()
            result = _run(shipment, index, max(n_threads // team, 1))
            with lock:
                collect(result)

    run_team(work, team)


@contextlib.contextmanager
def _shipped(shipment: _Shipment, client: Any) -> Iterator[Any]:
    """The shipment, or on Dask a future of it. Leaving stops the tasks that remain.

    joblib would scatter the data, and scattered data is lost with the worker that holds it.
    The result of a task is not: the scheduler can make it again.
    """
    with contextlib.ExitStack() as stack:
        if client is None:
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
    with abandoned_at(shipment.ended), sklearn.config_context(**shipment.config):
        return shipment.task(index, n_threads)
