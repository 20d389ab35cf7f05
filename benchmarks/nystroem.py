"""Time NystroemSVC and NystroemSVR. Prints Markdown tables, and exits with 1 if a target is missed.

race        against scikit-learn's Nystroem and linear SVM, on 200,000 rows
components  score and time against n_components, beside the exact fit
growth      one and ten million rows from a float32 memory map
dask        one worker against two, on a LocalCluster
"""

import argparse
import functools
import json
import multiprocessing
import sys
import tempfile
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from jobs import LARGE, large_job
from nystroem_judge import NystroemJudge
from race import each, ours, print_tables, resident_megabytes, speedup
from sklearn import svm
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline

import svmfast

ROWS, COMPONENTS = 200_000, 1000
LEAST_MEAN, LEAST_GAIN, MOST_SCORE_LOSS, MOST_GROWTH, LEAST_SCALING = 10, 4, 0.002, 12, 1.6


JOBS = {name.split("-")[0]: functools.partial(large_job, name) for name in LARGE}


def approximate(job, n_components=COMPONENTS):
    cls = getattr(svmfast, f"Nystroem{job.estimator}")
    return cls(n_components=n_components, random_state=0, **job.params)


def pipeline(job):
    params = dict(job.params, loss=approximate(job).loss)
    gamma = params.pop("gamma", 1 / (job.X.shape[1] * job.X.var()))
    features = Nystroem(gamma=gamma, n_components=COMPONENTS, random_state=0)
    return make_pipeline(features, getattr(svm, f"Linear{job.estimator}")(**params))


def seconds(call, *arguments):
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def run(build, name):
    job = JOBS[name](ROWS)
    model = build(job)
    Path("/proc/self/clear_refs").write_text("5")
    before = resident_megabytes("VmRSS")
    result = {"fit": seconds(model.fit, job.X, job.y)}
    result["memory"] = resident_megabytes("VmHWM") - before
    if build is approximate:
        result["gap"] = NystroemJudge(model, job.X, job.y).primal_and_gap()[1].max()
    return result | {"score": model.score(job.X_test, job.y_test)}


def run_aside(*arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(run, *arguments).result()


def allowed_megabytes(n_rows):
    """`cache_size`, six matrices, 16 bytes a row, and 64 MB."""
    return 200 + (6 * 8 * COMPONENTS**2 + 16 * n_rows) / 2**20 + 64


def race(options):
    peers = json.loads(options.peers.read_text()) if options.peers.is_file() else {}
    results, gain = {}, speedup("fit", "sklearn")
    for name in options.jobs:
        if name not in peers:
            peers[name] = run_aside(pipeline, name)
            options.peers.write_text(json.dumps(peers))
        mine = run_aside(approximate, name)
        results[name] = {"svmfast": mine, "sklearn": peers[name]}
        checks = {
            "speed": gain(results[name]) < LEAST_GAIN,
            "score": mine["score"] < peers[name]["score"] - MOST_SCORE_LOSS,
            "gap": mine["gap"] > 1e-4,
            "memory": mine["memory"] > allowed_megabytes(ROWS),
        }
        yield from (f"{name}: {check}" for check, missed in checks.items() if missed)
    both = ["svmfast", "sklearn"]
    columns = {
        "fit, s (svmfast / sklearn)": (each("fit", both), "{:.3g}"),
        "gain": (gain, "{:.1f}x"),
        "score": (each("score", both), "{:.4f}"),
        "added MB": (each("memory", both), "{:.0f}"),
        "judge's gap": (ours("gap"), "{:.0e}"),
    }
    print_tables(results, [columns])
    if np.log([gain(result) for result in results.values()]).mean() < np.log(LEAST_MEAN):
        yield "the geometric mean"


def components(options):
    sizes = 100, 300, 1000, 3000
    print(f"| job | {' | '.join(map(str, sizes))} | exact |\n{'| --- ' * (len(sizes) + 2)}|")
    for name in options.jobs:
        job, cells = JOBS[name](ROWS), [name]
        exact = getattr(svmfast, job.estimator)(**job.params)
        for model in *(approximate(job, size) for size in sizes), exact:
            taken = seconds(model.fit, job.X, job.y)
            cells.append(f"{model.score(job.X_test, job.y_test):.4f}, {taken:.2g} s")
        print(f"| {' | '.join(cells)} |", flush=True)
    return ()


def growth(options):
    """A memory map's pages count as resident, so this measures what NumPy allocates."""
    job, times = JOBS["clusters"](10_000_000), []
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "X.npy"), job.X.astype(np.float32))
        job = job._replace(X=np.load(Path(folder, "X.npy"), mmap_mode="r"))
        for n_rows in 1_000_000, 10_000_000:
            model = approximate(job)
            tracemalloc.start()
            times.append(seconds(model.fit, job.X[:n_rows], job.y[:n_rows]))
            memory = tracemalloc.get_traced_memory()[1] / 2**20
            tracemalloc.stop()
            score = model.score(job.X_test, job.y_test)
            print(
                f"{n_rows:,} rows: {times[-1]:.1f} s, {model.n_iter_} steps, {memory:.0f} MB, "
                f"score {score:.4f}",
                flush=True,
            )
            if memory > allowed_megabytes(n_rows):
                yield f"memory at {n_rows:,} rows"
    if times[1] > MOST_GROWTH * times[0]:
        yield "growth"


def dask(options):
    import dask.array as da
    import distributed

    job, times = JOBS["clusters"](options.rows), []
    for n_workers in 1, 2:
        cluster = distributed.LocalCluster(
            n_workers=n_workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        )
        with cluster, distributed.Client(cluster) as client:
            X, y = (da.from_array(a, (len(a) // 8, *a.shape[1:])) for a in (job.X, job.y))
            distributed.wait(arrays := client.persist([X, y]))
            svmfast.LinearSVC().fit(*arrays)  # so that the workers have done their imports
            times.append(seconds(approximate(job).fit, *arrays))
            linear = seconds(svmfast.LinearSVC().fit, *arrays)
            print(
                f"{n_workers} x 1 thread: {times[-1]:.1f} s; LinearSVC {linear:.2f} s", flush=True
            )
    print(f"Two workers are {times[0] / times[1]:.2f} times as fast as one.")
    if times[0] < LEAST_SCALING * times[1]:
        yield "scaling"


def main():
    commands = {command.__name__: command for command in (race, components, growth, dask)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", choices=commands)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--peers", type=Path, help="a file that keeps scikit-learn's results")
    parser.add_argument("--rows", type=int, default=1_000_000, help="for dask")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        options.peers = options.peers or Path(folder, "peers.json")
        missed = list(commands[options.command](options))
    sys.exit(f"Missed: {'; '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
