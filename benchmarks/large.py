"""Fits on up to a million rows. Each library or commit runs in a process of its own.

race    the large jobs beside a commit, by default release 1, with a sampled KKT check
refit   warm against cold fits on 100,000 rows, after 1% are added, removed or relabelled
growth  time against rows, with the peers as far as they go within --limit seconds a fit
"""

import argparse
import copy
import importlib
import importlib.util
import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import commits
import jobs
import numpy as np
from kkt import sampled_gap
from race import MODULES, best_time, each, ours, print_tables, score, speedup, time_and_memory
from sklearn.base import clone

RELEASE_1 = "614e32e"
SIZES = 1000, 3000, 10_000, 30_000, 100_000, 300_000, 1_000_000
RACE_TABLE = {
    "fit, s": (ours("fit"), "{:.3g}"),
    "over the commit": (speedup("fit", "commit"), "{:.1f}x"),
    "predict, s": (ours("predict"), "{:.2g}"),
    "predict over the commit": (speedup("predict", "commit"), "{:.1f}x"),
    "score (now / the commit)": (each("score", ["svmfast", "commit"]), "{:.4f}"),
    "added peak memory, MB": (each("memory", ["svmfast", "commit"]), "{:.0f}"),
    "sampled KKT gap": (ours("gap"), "{:.2e}"),
}


def aside(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def checked_gap(model, X, y):
    gap = sampled_gap(model, X, y)
    if not gap <= model.tol:
        raise SystemExit(f"The sampled KKT gap is {gap:.3g}, above tol.")
    return gap


def run(name, n_rows, path):
    sys.path[:0] = [] if path is None else [str(path)]
    job = jobs.large_job(name, n_rows)
    model = getattr(importlib.import_module("svmfast"), job.estimator)(**job.params)
    fit, memory = time_and_memory(lambda: model.fit(job.X, job.y))
    result = {"fit": fit, "memory": memory, "predict": best_time(lambda: model.predict(job.X_test))}
    result["score"] = score(model, job)
    return result if path else result | {"gap": checked_gap(model, job.X, job.y)}


def race(options):
    built = options.against if Path(options.against).is_dir() else commits.build(options.against)
    sides = {"svmfast": None, "commit": built}
    results = {
        name: {side: aside(run, name, options.rows, path) for side, path in sides.items()}
        for name in options.jobs
    }
    print_tables(results, [RACE_TABLE])


def changes(job):
    """The data with 1% of its rows added, removed or relabelled, in a new order."""
    random, n = np.random.default_rng(0), len(job.y)
    few, order, y = n // 100, random.permutation(n), job.y.copy()
    y[:few] = 1 - y[:few] if job.estimator == "SVC" else random.choice(y, few)
    more = np.r_[n : n + few, order]
    yield "added", np.r_[job.X, job.X_test][more], np.r_[job.y, job.y_test][more]
    yield "removed", job.X[order[few:]], job.y[order[few:]]
    yield "relabelled", job.X[order], y[order]


def seconds(model, X, y):
    start = time.perf_counter()
    model.fit(X, y)
    return time.perf_counter() - start


def refit(options):
    results = {}
    for name in options.jobs:
        job = jobs.large_job(name, options.rows or 100_000)
        estimator = getattr(importlib.import_module("svmfast"), job.estimator)
        first = estimator(warm_start=True, **job.params).fit(job.X, job.y)
        for change, X, y in changes(job):
            warm = [copy.deepcopy(first) for _ in range(2)]
            cold = seconds(clone(first).set_params(warm_start=False), X, y)
            fit = min(seconds(model, X, y) for model in warm)
            figures = {"fit": fit, "gap": checked_gap(warm[0], X, y)}
            results[f"{name.split('-')[0]}, {change}"] = {"svmfast": figures, "cold": {"fit": cold}}
    table = {
        "refit, s": (ours("fit"), "{:.2g}"),
        "over a cold fit": (speedup("fit", "cold"), "{:.1f}x"),
        "sampled KKT gap": (ours("gap"), "{:.2e}"),
    }
    print_tables(results, [table])


def curve(library, name, limit):
    """Seconds for each size, until the next would pass the limit, going by the last two."""
    times = []
    for n_rows in SIZES:
        if len(times) > 1 and times[-1] * max(times[-1] / times[-2], 3) > limit:
            break
        job = jobs.large_job(name, n_rows)
        model = getattr(importlib.import_module(MODULES[library]), job.estimator)(**job.params)
        times.append(best_time(lambda model=model, job=job: model.fit(job.X, job.y), repeats=3))
    return times


def growth(options):
    from matplotlib.figure import Figure

    labels = {"svmfast": "svmfast", "sklearn": "scikit-learn", "intelex": "scikit-learn-intelex"}
    if not importlib.util.find_spec("sklearnex"):
        del labels["intelex"]
    picture = Figure(figsize=(2.5 + 3.5 * len(options.jobs), 3.8), layout="constrained")
    panels = picture.subplots(1, len(options.jobs), sharey=True, squeeze=False)[0]
    for ax, name in zip(panels, options.jobs, strict=True):
        for (library, label), marker in zip(labels.items(), "osD", strict=False):
            times = aside(curve, library, name, options.limit)
            print(name, label, *(f"{value:.3g}" for value in times), flush=True)
            ax.loglog(SIZES[: len(times)], times, f"-{marker}", label=label)
        ax.set(xlabel="rows", title=name.split("-")[0])
        ax.xaxis.set_major_formatter("{x:,.0f}")
        ax.yaxis.set_major_formatter("{x:g}")
        ax.grid(alpha=0.3)
    panels[0].set_ylabel("fit, seconds")
    panels[0].legend()
    picture.savefig(options.plot, dpi=100)


def main():
    commands = {command.__name__: command for command in (race, refit, growth)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", choices=commands)
    parser.add_argument("--jobs", nargs="+", choices=jobs.LARGE, default=list(jobs.LARGE))
    parser.add_argument("--rows", type=int, help="for race and refit, in place of the usual number")
    parser.add_argument("--against", default=RELEASE_1, help="a commit, or a folder with a build")
    parser.add_argument("--limit", type=float, default=60, help="for growth")
    parser.add_argument("--plot", default="rows.png", help="the picture that growth draws")
    options = parser.parse_args()
    commands[options.command](options)


if __name__ == "__main__":
    main()
