"""Running tasks on our own threads, or through joblib on processes or a Dask cluster."""

import contextlib
import itertools
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import joblib
import sklearn
from joblib.parallel import ThreadingBackend, get_active_backend

from svmfast._parallel._poll import abandoned_at
from svmfast._parallel._share import Share, own_share, within
from svmfast._parallel._tasks import run_team
from svmfast._parallel._ulimit import room_for_threads
from svmfast._types import Poll

Work = Callable[[Any], Any]  # from a task to its result

# Threads with which joblib feeds and watches its worker processes.
_JOBLIB_THREADS = 3
_NO_TASK = object()


class _Payload:
    """All that the tasks need. Dask does not look inside a plain object."""

    def __init__(self, work: Work) -> None:
        self.work = work
        self.config = sklearn.get_config()
        self.ended = threading.Event()

    def __reduce__(self) -> tuple[Any, ...]:
        # An event stays in its process. joblib or Dask stops work in the others.
        return _Payload, (self.work,), {"config": self.config}


def run_tasks(
    work: Work,
    tasks: Iterable[Any],
    collect: Callable[[Any], None],
    n_jobs: int | None,
    n_threads: int,
    *,
    max_workers: int = sys.maxsize,
    suits_threads: bool = True,
) -> None:
    """Pass each task's result to `collect`, one at a time, as they arrive.

    Local workers share `n_threads` and the cache, and at most `max_workers` of them are threads. On
    a cluster, a task has the one thread that it occupies. Work that does not suit threads runs side
    by side only where `n_jobs` asks for it, and then on joblib's usual backend.
    """
    if n_jobs is None:
        _, n_jobs = get_active_backend()  # from the caller's `parallel_config`
    if not n_jobs:
        n_jobs = n_threads if suits_threads else 1
    prefer = "threads" if suits_threads else None
    backend, _ = get_active_backend(prefer=prefer)
    client = getattr(backend, "client", None)
    tasks = iter(tasks)
    first = list(itertools.islice(tasks, max(backend.effective_n_jobs(n_jobs), 1)))
    tasks = itertools.chain(first, tasks)
    n_workers = max(len(first), 1)
    if type(backend) is ThreadingBackend:
        _run_on_threads(_Payload(work), tasks, min(n_workers, max_workers), n_threads, collect)
        return
    if client is None and (n_workers == 1 or not room_for_threads(_JOBLIB_THREADS)):
        _run_on_threads(_Payload(work), tasks, 1, n_threads, collect)
        return
    share = Share(1) if client else _share_of(n_threads, n_workers)
    parallel = joblib.Parallel(
        n_jobs,
        prefer=prefer,
        batch_size=1,
        # Dask drops a worker's copy of the data when no task waits for it.
        pre_dispatch="all" if client else "2*n_jobs",
        return_as="generator_unordered" if backend.supports_return_generator else "list",
    )
    with _sent(_Payload(work), client) as payload:
        for result in parallel(joblib.delayed(_run)(payload, task, share) for task in tasks):
            collect(result)


def is_on_cluster() -> bool:
    return getattr(get_active_backend()[0], "client", None) is not None


def _share_of(n_threads: int, n_workers: int) -> Share:
    return Share(max(n_threads // n_workers, 1), own_share().of_cache / n_workers)


def _run_on_threads(
    payload: _Payload,
    tasks: Iterator[Any],
    n_workers: int,
    n_threads: int,
    collect: Callable[[Any], None],
) -> None:
    """Unlike joblib's pool, this goes on with the threads that it can get."""
    share = _share_of(n_threads, n_workers)
    lock = threading.Lock()

    def work(poll: Poll) -> None:
        with sklearn.config_context(**payload.config), within(share):
            while True:
                poll()
                with lock:
                    task = next(tasks, _NO_TASK)
                if task is _NO_TASK:
                    return
                result = payload.work(task)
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


def _run(payload: Any, task: Any, share: Share) -> Any:
    if not isinstance(payload, _Payload):  # joblib bypasses a cluster that has one thread
        payload = payload.result()
    with abandoned_at(payload.ended), sklearn.config_context(**payload.config), within(share):
        return payload.work(task)
