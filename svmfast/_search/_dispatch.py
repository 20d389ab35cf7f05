"""Running a search's tasks on our own threads, or through joblib on processes or a Dask cluster."""

import contextlib
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import joblib
import sklearn
from joblib.parallel import ThreadingBackend, get_active_backend

from svmfast._parallel._poll import abandoned_at
from svmfast._parallel._tasks import run_team
from svmfast._parallel._ulimit import room_for_threads
from svmfast._types import Poll

Task = Callable[[int, int], Any]  # from the task's index and its number of threads

# Threads with which joblib feeds and watches its worker processes.
_JOBLIB_THREADS = 3


class _Payload:
    """All that the tasks need. Dask does not look inside a plain object."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.config = sklearn.get_config()
        self.ended = threading.Event()

    def __reduce__(self) -> tuple[Any, ...]:
        # An event stays in its process. joblib or Dask stops work in the others.
        return _Payload, (self.task,), {"config": self.config}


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
        _, n_jobs = get_active_backend()  # from the caller's `parallel_config`
    if not n_jobs:
        n_jobs = min(n_threads, n_tasks)
    backend, _ = get_active_backend(prefer="threads")
    client = getattr(backend, "client", None)
    n_workers = min(backend.effective_n_jobs(n_jobs), n_tasks)
    if type(backend) is ThreadingBackend:
        _run_on_threads(_Payload(task), n_tasks, n_workers, n_threads, collect)
        return
    if client is None and not room_for_threads(_JOBLIB_THREADS):
        _run_on_threads(_Payload(task), n_tasks, 1, n_threads, collect)
        return
    task_threads = 1 if client else max(n_threads // n_workers, 1)
    parallel = joblib.Parallel(
        n_jobs,
        prefer="threads",
        batch_size=1,
        pre_dispatch="all",  # Dask drops a worker's copy of the data when no task waits for it
        return_as="generator_unordered" if backend.supports_return_generator else "list",
    )
    with _sent(_Payload(task), client) as payload:
        results = parallel(joblib.delayed(_run)(payload, i, task_threads) for i in range(n_tasks))
        for result in results:
            collect(result)


def _run_on_threads(
    payload: _Payload, n_tasks: int, n_workers: int, n_threads: int, collect: Callable[[Any], None]
) -> None:
    """Unlike joblib's pool, this goes on with the threads that it can get."""
    queue = iter(range(n_tasks))
    lock = threading.Lock()

    def work(poll: Poll) -> None:
        for index in queue:
            poll()
            result = _run(payload, index, max(n_threads // n_workers, 1))
            with lock:
                collect(result)

    run_team(work, n_workers)


@contextlib.contextmanager
def _sent(payload: _Payload, client: Any) -> Iterator[Any]:
    """The payload, or on Dask a future of it. Leaving stops the tasks that remain.

    joblib would scatter the data, and scattered data is lost with the worker that holds it.
    The result of a task is not: the scheduler can make it again.
    """
    with contextlib.ExitStack() as stack:
        if client is None:
            stack.callback(payload.ended.set)
            yield payload
        else:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                future = client.submit(_identity, payload, pure=False)
            stack.callback(future.cancel)
            yield future


def _identity(payload: _Payload) -> _Payload:
    return payload


def _run(payload: Any, index: int, n_threads: int) -> Any:
    if not isinstance(payload, _Payload):  # joblib bypasses a cluster that has one thread
        payload = payload.result()
    with abandoned_at(payload.ended), sklearn.config_context(**payload.config):
        return payload.task(index, n_threads)
