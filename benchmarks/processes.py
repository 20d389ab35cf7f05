"""The measures that start other processes: commands, neighbours and Dask workers."""

import multiprocessing
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

import clock
from job import Figures, Trial
from measures import judged
from recipes import Data
from sklearn.base import clone
from sklearn.datasets import dump_svmlight_file

ARGUMENTS = {
    "train": "-g 0.05 train.txt a.model",
    "predict": "test.txt a.model out.txt",
    "grid": "-gnuplot null -out out.txt train.txt",
    "--help": "",
}
RESULTS = {"train": r"obj = [-.\d]+", "predict": r"Accuracy = \S+", "grid": r"(?m)^\d.*"}
N_ROUNDS = 7
N_FITS = 30  # in each process and round
REST = 0.05  # seconds before a round, in which the last one's threads fall asleep


def write_files(data: Data) -> None:
    dump_svmlight_file(data.X, data.y, "train.txt", zero_based=False)
    dump_svmlight_file(data.X_test, data.y_test, "test.txt", zero_based=False)


def run_command(side: str, name: str) -> str:
    environment = dict(os.environ)
    if side != "libsvm":
        import svmfast

        environment["PYTHONPATH"] = str(Path(svmfast.__file__).parents[1])
        program = [sys.executable, "-m", "svmfast", name]
    elif name == "grid":
        program = [sys.executable, shutil.which("svm-grid"), "-svmtrain", shutil.which("svm-train")]
    else:
        program = [f"svm-{name}"]
    words = [*program, *ARGUMENTS[name].split()]
    return subprocess.run(words, env=environment, check=True, capture_output=True, text=True).stdout


def command(trial: Trial, name: str) -> Figures:
    """From the start of the process to its end. Both sides predict from a model that we trained."""
    write_files(trial.data)
    if name == "predict" and not Path("a.model").exists():
        run_command(trial.side, "train")
    printed = []
    seconds = clock.best_time(lambda: printed.append(run_command(trial.side, name)))
    figures: Figures = {"seconds": {"whole call": seconds}}
    if name in RESULTS:
        figures["result"] = re.findall(RESULTS[name], printed[0])[0]
    if name == "train":
        # The dual's objective is below 0. A verdict compares positive values, the lower the better.
        objective = float(figures["result"].split()[-1])
        figures |= {"objectives": [-1 / objective], "tol": 1e-5}
    if name == "predict":
        accuracy = float(figures["result"].split()[-1].rstrip("%")) / 100
        figures |= {"score": accuracy, "test rows": len(trial.data.y_test)}
    return figures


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
