"""The measures that start other processes: neighbours and Dask workers."""

import multiprocessing
import statistics
import time
from functools import partial
from typing import Any

import clock
from job import Figures, Trial
from measures import judged
from recipes import Data
from sklearn.base import clone

N_ROUNDS = 7
N_FITS = 30  # in each process and round
REST = 0.05  # seconds before a round, in which the last one's threads fall asleep


def neighbour(model: Any, data: Data, barrier: Any) -> None:
    model.fit(data.X, data.y)
    for _ in range(N_ROUNDS):
        time.sleep(REST)
        barrier.wait()
        for _ in range(N_FITS):
            clone(model).fit(data.X, data.y)
        barrier.wait()


def neighbours(trial: Trial, n_processes: int) -> Figures:
    """The median time until processes that fit side by side have all finished."""
    context = multiprocessing.get_context("spawn")
    barrier = context.Barrier(n_processes + 1, timeout=600)
    for _ in range(n_processes):
        context.Process(target=neighbour, args=(trial.model(), trial.data, barrier)).start()
    times = []
    for _ in range(N_ROUNDS):
        barrier.wait()
        times.append(clock.seconds(barrier.wait))
    model = trial.model().fit(trial.data.X, trial.data.y)
    return {"seconds": {"fit": statistics.median(times)}} | judged(trial, model)


def on_dask(trial: Trial) -> Figures:
    """Two workers of one thread each, or one, on this machine."""
    import dask.array as da
    import distributed

    import svmfast

    n_workers = 1 if trial.side == "one-worker" else 2
    cluster = distributed.LocalCluster(
        n_workers=n_workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, distributed.Client(cluster) as client:
        arrays = [da.from_array(a, (len(a) // 8, *a.shape[1:])) for a in trial.data[:2]]
        arrays = client.persist(arrays)
        distributed.wait(arrays)
        svmfast.LinearSVC().fit(*arrays)  # so that the workers have done their imports
        model = trial.model()
        seconds = clock.best_time(partial(model.fit, *arrays))
    return {"seconds": {"fit": seconds}} | judged(trial, model)
