"""Race svmfast against scikit-learn and, if it is installed, scikit-learn-intelex.

Each library runs each job in a process of its own, with its default threads. A time is that of
the whole call: the best of up to five, as many as start within two seconds. Every model's KKT
gap is recomputed by kkt.py. Prints Markdown tables.

With --against COMMIT the rival is that commit of svmfast, built aside. The two take turns in fresh
processes, and each keeps its best times.
"""

import argparse
import importlib
import importlib.util
import json
import multiprocessing
import re
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

import commits
import jobs
import numpy as np
import scipy.sparse as sp
from kkt import kkt_gaps
from sklearn.base import clone, is_classifier, is_regressor

MODULES = {"svmfast": "svmfast", "sklearn": "sklearn.svm", "intelex": "sklearnex.svm"}


def best_time(call, repeats=5):
    times = []
    while len(times) < repeats and sum(times) < 2:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def resident_megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def time_and_memory(call):
    """`best_time`, and how far the calls raise the peak of resident memory (on Linux)."""
    if sys.platform != "linux":
        return best_time(call), np.nan
    with suppress(OSError):  # without the reset, the peak can only be overstated
        Path("/proc/self/clear_refs").write_text("5")
    before = resident_megabytes("VmRSS")
    return best_time(call), resident_megabytes("VmHWM") - before


def score(model, job):
    """Accuracy, RMSE, or the share of inliers."""
    predicted = model.predict(job.X_test)
    if is_regressor(model):
        return np.sqrt(np.mean((predicted - job.y_test) ** 2))
    return np.mean(predicted == (job.y_test if is_classifier(model) else 1))


def floor_seconds(model, job):
    """Rows x support vectors kernel entries, at the rate of float32 tiles on this data."""
    from svmfast._common._samples import to_samples
    from svmfast._common._threads import let_signals_in, thread_count
    from svmfast._common._validation import own_table
    from svmfast._gram._tiling import Tiling

    n_threads = thread_count(None)
    tiling = Tiling(model._kernel, to_samples(own_table(job.X), n_threads), n_threads)
    matrix = tiling.matrix(tiling.single or tiling.exact, n_threads, let_signals_in)
    if matrix.keeps_w:
        return np.nan
    rows, sources = np.arange(min(len(job.y), 8192), dtype=np.int32), model.support_[:2000]
    seconds = best_time(lambda: matrix.product(rows, sources, np.ones(len(sources))))
    return seconds * len(job.y) * len(model.support_) / (len(rows) * len(sources))


def details(model, job):
    """What only svmfast is asked."""

    def refit(**change):
        return best_time(lambda: clone(model).set_params(**change).fit(job.X, job.y))

    method = getattr(model, "decision_function", model.predict)
    return dict(model._counts) | {
        "one_thread": refit(n_threads=1),
        "no_cache": refit(cache_size=1e-3) if model._counts["cache_hits"] else np.nan,
        "decision": best_time(lambda: method(job.X_test)),
        "floor": floor_seconds(model, job),
        "floor_entries": len(job.y) * len(model.support_),
    }


def run(library, job, path=None, thorough=True):
    """One library's figures for one job, or nothing if it lacks the estimator."""
    sys.path[:0] = [] if path is None else [str(path)]
    estimator = getattr(importlib.import_module(MODULES[library]), job.estimator, None)
    if estimator is None:
        return {}
    model, one_row = estimator(**job.params), job.X_test[:1]
    result = dict(
        zip(("fit", "memory"), time_and_memory(lambda: model.fit(job.X, job.y)), strict=True)
    )
    scores = []
    result["predict"] = best_time(lambda: scores.append(score(model, job)))
    result["one_row"] = best_time(lambda: model.predict(one_row), repeats=50)
    if not thorough:
        return result | {"score": scores[0]}
    if library == "svmfast":
        result |= details(model, job)
    # Rows that are mostly zeros are judged sooner as CSR.
    X = sp.csr_array(job.X) if (job.X != 0).mean() < 0.05 else job.X
    return result | {"score": scores[0], "gap": kkt_gaps(model, X, job.y).max()}


def run_aside(*arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(run, *arguments).result()


def race(name, folder, libraries):
    job, results = jobs.load_job(name, folder), {}
    for library in libraries:
        print(f"{name}: {library}", file=sys.stderr, flush=True)
        results[library] = run_aside(library, job)
    return results


def race_commit(name, folder, built, n_turns):
    print(name, file=sys.stderr, flush=True)
    job, paths = jobs.load_job(name, folder), {"svmfast": None, "commit": built}
    turns = [
        {side: run_aside("svmfast", job, path, False) for side, path in paths.items()}
        for _ in range(n_turns)
    ]
    return {
        side: {key: min(turn[side][key] for turn in turns) for key in turns[0][side]}
        for side in paths
    }


def figure(result, library, key):
    return result.get(library, {}).get(key, np.nan)


def speedup(key, *peers):
    """A column: the fastest of these peers' times over ours."""
    return lambda r: np.fmin.reduce([figure(r, peer, key) for peer in peers]) / r["svmfast"][key]


def ours(key, over=None, unit=1):
    return lambda r: r["svmfast"][key] / (r["svmfast"][over] if over else unit)


def each(key, sides=MODULES):
    return lambda r: [figure(r, side, key) for side in sides]


# heading: (column, format). A column of ratios, whose format ends in x, gets a geometric mean.
TABLES = [
    {
        "fit, s": (ours("fit"), "{:.3g}"),
        "over sklearn": (speedup("fit", "sklearn"), "{:.1f}x"),
        "over faster peer": (speedup("fit", "sklearn", "intelex"), "{:.1f}x"),
        "predict, s": (ours("predict"), "{:.2g}"),
        "predict over sklearn": (speedup("predict", "sklearn"), "{:.0f}x"),
        "predict over faster peer": (speedup("predict", "sklearn", "intelex"), "{:.1f}x"),
        "one row over sklearn": (speedup("one_row", "sklearn"), "{:.1f}x"),
    },
    {
        "score (svmfast / sklearn / intelex)": (each("score"), "{:.4f}"),
        "KKT gap": (each("gap"), "{:.2e}"),
        "added peak memory, MB": (each("memory"), "{:.0f}"),
    },
    {
        "entries, millions": (ours("entries", unit=1e6), "{:,.0f}"),
        "entries over floor": (ours("entries", "floor_entries"), "{:.1f}x"),
        "time over floor": (ours("fit", "floor"), "{:.1f}x"),
        "cache hits": (ours("cache_hits"), "{:,.0f}"),
        "gain from cache": (ours("no_cache", "fit"), "{:.1f}x"),
        "gain from threads": (ours("one_thread", "fit"), "{:.2f}x"),
        "decision over predict": (ours("decision", "predict"), "{:.1f}x"),
    },
]
COMMIT_TABLE = {
    "fit, s": (ours("fit"), "{:.3g}"),
    "over the commit": (speedup("fit", "commit"), "{:.2f}x"),
    "predict, s": (ours("predict"), "{:.2g}"),
    "predict over the commit": (speedup("predict", "commit"), "{:.2f}x"),
    "one row over the commit": (speedup("one_row", "commit"), "{:.2f}x"),
    "score (now / the commit)": (each("score", ["svmfast", "commit"]), "{:.4f}"),
}


def print_tables(results, tables):
    def line(*cells):
        print(f"| {' | '.join(cells)} |")

    def cell(values, form):
        return " / ".join("-" if np.isnan(v) else form.format(v) for v in np.atleast_1d(values))

    for table in tables:
        print()
        line("job", *table)
        line(*["---"] * (len(table) + 1))
        for name, result in results.items():
            line(name, *(cell(column(result), form) for column, form in table.values()))
        means = []
        for column, form in table.values():
            values = np.array([column(r) for r in results.values()] if form[-1] == "x" else [])
            values = values[values > 0]
            means.append(cell(np.exp(np.log(values).mean()), form) if len(values) else "")
        if any(means):
            line("geometric mean", *means)


def plot(results, path):
    from matplotlib.figure import Figure

    picture = Figure(figsize=(8, 1.2 + 0.3 * len(results)), layout="constrained")
    panels = picture.subplots(1, 2, sharey=True)
    for ax, key in zip(panels, ("fit", "predict"), strict=True):
        for peer, label, marker in ("sklearn", "scikit-learn", "o"), ("intelex", "intelex", "D"):
            ratios = [speedup(key, peer)(result) for result in results.values()]
            ax.plot(ratios, list(results), marker, label=f"over {label}")
        ax.set(xscale="log", xlim=(1, None), xlabel=f"svmfast's speed-up in {key}")
        ax.xaxis.set_major_formatter("{x:g}x")
        ax.grid(alpha=0.3)
    panels[0].invert_yaxis()
    picture.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    picture.savefig(path, dpi=100)


def main():
    installed = ["sklearn", *(["intelex"] if importlib.util.find_spec("sklearnex") else [])]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"any of: {', '.join(jobs.JOBS)}")
    parser.add_argument("--data", help="the folder of the suite's files; without it, seeded data")
    parser.add_argument("--peers", nargs="*", choices=installed, default=installed)
    parser.add_argument("--against", metavar="COMMIT", help="race this commit, and not the peers")
    parser.add_argument("--turns", type=int, default=2, help="for each side, with --against")
    parser.add_argument("--json", type=Path, help="also write the raw figures here")
    parser.add_argument("--plot", type=Path, help="also draw the speed-ups here")
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(jobs.JOBS):
        parser.error(f"no such job: {', '.join(sorted(unknown))}")
    names = options.jobs or (jobs.SUITE if options.data else jobs.SEEDED)
    if options.against:
        built = commits.build(options.against)
        results = {name: race_commit(name, options.data, built, options.turns) for name in names}
    else:
        results = {name: race(name, options.data, ["svmfast", *options.peers]) for name in names}
    print_tables(results, [COMMIT_TABLE] if options.against else TABLES)
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))
    if options.plot:
        plot(results, options.plot)


if __name__ == "__main__":
    main()
