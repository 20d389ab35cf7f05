"""Race LinearSVC and LinearSVR against scikit-learn's and, if it is installed, Snap ML's.

Each library runs each job in a process of its own, with its default threads. Objectives come from
linear_judge.py. Prints Markdown tables, and exits with 1 if a target is missed.
"""

import argparse
import importlib
import importlib.util
import multiprocessing
import os
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor

import linear_jobs
import numpy as np
import scipy.sparse as sp
from jobs import Job, clusters
from linear_judge import Judge
from race import best_time, each, ours, print_tables, speedup, time_and_memory
from sklearn import svm

LEAST_MEAN, LEAST_GAIN, TOL = 20, 3, 1e-4
MOST_GROWTH = 12  # of the time, for ten times the rows


def build(library, job):
    if library != "snapml":
        module = importlib.import_module({"sklearn": "sklearn.svm"}.get(library, library))
        return getattr(module, job.estimator)(**job.params)
    if job.estimator != "LinearSVC" or job.params.keys() - {"C", "loss"}:
        return None
    loss, C = job.params.get("loss", "squared_hinge"), job.params.get("C", 1.0)
    return importlib.import_module("snapml").SupportVectorMachine(
        loss=loss, regularizer=1 / C, fit_intercept=True, n_jobs=os.cpu_count()
    )


def run(library, job):
    warnings.simplefilter("ignore")
    if (model := build(library, job)) is None:
        return {}
    seconds, memory = time_and_memory(lambda: model.fit(job.X, job.y))
    if library == "snapml":  # it stops by a rule of its own, and is only timed
        return {"fit": seconds}
    one_row = job.X_test[:1]
    return {
        "fit": seconds,
        "memory": memory,
        "predict": best_time(lambda: model.predict(job.X_test), repeats=20),
        "one_row": best_time(lambda: model.predict(one_row), repeats=200),
        "objectives": Judge(model, job.X, job.y).primal(model),
        "gap": np.max(getattr(model, "duality_gap_", np.nan)),
        "score": model.score(job.X_test, job.y_test),
    }


def run_aside(*arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(run, *arguments).result()


def allowed_megabytes(job):
    """X once as float32, the model, 16 bytes for each row and class, and 64 MB."""
    n_classes = len(np.unique(job.y)) if job.estimator == "LinearSVC" else 1
    table = job.X.size * (8 if sp.issparse(job.X) else 4)
    model = 8 * job.X.shape[1] * (n_classes if n_classes > 2 else 1)
    return 64 + (table + model + 16 * len(job.y) * n_classes) / 2**20


def excess(result):
    """How far our objective lies above scikit-learn's, in the worst class."""
    theirs = result.get("sklearn", {}).get("objectives", np.nan)
    return np.max(result["svmfast"]["objectives"] / theirs - 1)


TABLES = [
    {
        "fit, s": (ours("fit"), "{:.3g}"),
        "over sklearn": (speedup("fit", "sklearn"), "{:.1f}x"),
        "over Snap ML": (speedup("fit", "snapml"), "{:.1f}x"),
        "predict over sklearn": (speedup("predict", "sklearn"), "{:.1f}x"),
        "one row over sklearn": (speedup("one_row", "sklearn"), "{:.1f}x"),
        "duality gap": (ours("gap"), "{:.0e}"),
        "objective over sklearn's, less 1": (excess, "{:.0e}"),
        "score (svmfast / sklearn)": (each("score", ["svmfast", "sklearn"]), "{:.4f}"),
        "added MB / allowed": (lambda r: [r["svmfast"]["memory"], r["allowed"]], "{:.0f}"),
    }
]


def misses(results):
    gains = {name: speedup("fit", "sklearn")(result) for name, result in results.items()}
    for name, result in results.items():
        checks = {
            "speed": gains[name] < (LEAST_GAIN if name in linear_jobs.SUITE else 1),
            "gap": result["svmfast"]["gap"] > TOL,
            "objective": excess(result) > 2 * TOL,
            "memory": result["svmfast"]["memory"] > result["allowed"],
            "one row": speedup("one_row", "sklearn")(result) < 1,
        }
        yield from (f"{name}: {check}" for check, missed in checks.items() if missed)
    if np.log([gains.get(name, np.nan) for name in linear_jobs.SUITE]).mean() < np.log(LEAST_MEAN):
        yield "the geometric mean"


def growth():
    """For each loss, the time of a million rows over that of a tenth of them."""
    X, y, X_test, y_test = clusters(1_000_000, 20)
    for params in {}, linear_jobs.HINGE, linear_jobs.L1:
        few, many = (
            run_aside("svmfast", Job(X[:n], y[:n], X_test, y_test, "LinearSVC", params))
            for n in (100_000, 1_000_000)
        )
        print(f"{svm.LinearSVC(**params)}: {many['fit'] / few['fit']:.1f} times the time")
        if many["fit"] > MOST_GROWTH * few["fit"]:
            yield f"growth with {params}"


def main():
    installed = [name for name in ("sklearn", "snapml") if importlib.util.find_spec(name)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"any of: {', '.join(linear_jobs.JOBS)}")
    parser.add_argument("--data", help="the folder of the public data sets")
    parser.add_argument("--peers", nargs="*", choices=installed, default=installed)
    parser.add_argument("--others", action="store_true", help="the jobs outside the suite")
    parser.add_argument("--growth", action="store_true", help="only time ten times the rows")
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(linear_jobs.JOBS):
        parser.error(f"no such job: {', '.join(sorted(unknown))}")
    if options.growth:
        missed = list(growth())
    elif options.data is None:
        parser.error("the jobs read public data: give its folder with --data")
    else:
        results = {}
        for name in options.jobs or (linear_jobs.OTHERS if options.others else linear_jobs.SUITE):
            print(name, file=sys.stderr, flush=True)
            job = linear_jobs.load_job(name, options.data)
            results[name] = {side: run_aside(side, job) for side in ("svmfast", *options.peers)}
            results[name]["allowed"] = allowed_megabytes(job)
        print_tables(results, TABLES)
        missed = list(misses(results))
    sys.exit(f"Missed: {'; '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
