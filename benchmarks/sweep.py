"""Never slower: seeded problems of every shape, kernel and estimator, beside scikit-learn.

Each cell of rows x columns draws several problems, and shows the worst of their speed-ups in `fit`,
in `predict` of many rows and in `predict` of one. A fit of scikit-learn's is stopped once it has
clearly lost, so a large speed-up is a lower bound. Both libraries predict from our fitted model.
"""

import argparse
import itertools
import json
import multiprocessing
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import scipy.sparse as sp
import sklearn.svm

import svmfast

ROWS, COLUMNS = (20, 200, 2000, 20_000), (2, 20, 200, 2000, 20_000)
ESTIMATORS = ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "SVC", "LinearSVC", "LinearSVR")
KERNELS = ("rbf", "linear", "poly", "sigmoid", "precomputed")
CALLS = ("fit", "predict", "one row")
N_TEST = 500
LOST = 2  # scikit-learn is stopped after this many times our time
MAX_DENSE, MAX_PRECOMPUTED = 4e6, 2000  # entries of X, and rows


def draw(n_rows, n_columns, number, random):
    """The estimators and kernels take turns, so that a few dozen draws meet every pair of them."""
    name, kernel = ESTIMATORS[number % len(ESTIMATORS)], KERNELS[number % len(KERNELS)]
    if kernel == "precomputed" and n_rows > MAX_PRECOMPUTED:
        kernel = "rbf"
    params = {} if name.startswith("Linear") else {"kernel": kernel}
    if name not in ("NuSVC", "OneClassSVM"):
        params["C"] = 10.0 ** int(random.integers(-2, 5))
    choices = [k for k in (2, 2, 3, 10, 50, 300) if 2 * k <= n_rows]
    n_classes = int(random.choice(choices)) if name.endswith("SVC") else 0
    sparse = n_rows * n_columns > MAX_DENSE or (n_columns > 2 and random.random() < 0.35)
    return name, params, n_classes, bool(sparse)


def make_data(n_rows, n_columns, n_classes, sparse, random):
    """Noisy clusters of about unit length, with a class or a target that follows from them."""
    total, length = n_rows + N_TEST, min(n_columns // 5, 40) if sparse else n_columns
    y = np.arange(total) % (n_classes or 4)
    if sparse:
        own = random.integers(n_columns, size=(y.max() + 1, length))[y]
        columns = np.where(
            random.random(own.shape) < 0.3, own, random.integers(n_columns, size=own.shape)
        )
        values = random.uniform(0.5, 1.5, columns.size) / np.sqrt(length)
        rows = np.repeat(np.arange(total), length).astype(np.int32)
        X = sp.csr_array((values, (rows, columns.ravel().astype(np.int32))), (total, n_columns))
    else:
        centres = random.normal(size=(y.max() + 1, n_columns)) * min(1.5, 3 / np.sqrt(n_columns))
        X = (centres[y] + random.normal(size=(total, n_columns))) / np.sqrt(n_columns)
    if not n_classes:
        y = np.sin(X @ random.normal(size=n_columns)) + y / 4 + 0.05 * random.normal(size=total)
    return X[:n_rows], y[:n_rows], X[n_rows:]


def best_time(call, seconds=0.03):
    times = []
    while (len(times) < 3 and sum(times) < 10 * seconds) or sum(times) < seconds:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def time_or_limit(call, limit):
    """`best_time` in a forked process, or `limit` if one call takes longer."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()

    def run():
        theirs.send(None)
        theirs.send(best_time(call))

    child = context.Process(target=run)
    child.start()
    ours.recv()
    seconds = ours.recv() if ours.poll(limit + 0.3) else limit
    child.kill()
    child.join()
    return seconds


def race(n_rows, n_columns, number, seed):
    random = np.random.default_rng([seed, number])
    name, params, n_classes, sparse = draw(n_rows, n_columns, number, random)
    X, y, X_test = make_data(n_rows, n_columns, n_classes, sparse, random)
    if params.get("kernel") == "precomputed":
        X, X_test = (svmfast.kernels.gram(part, X) for part in (X, X_test))
    ours, theirs = (getattr(library, name)(**params) for library in (svmfast, sklearn.svm))
    fit = best_time(lambda: ours.fit(X, y))
    times = {"fit": (fit, time_or_limit(lambda: theirs.fit(X, y), LOST * fit))}
    twin = ours.to_sklearn()
    for call, rows in ("predict", X_test), ("one row", X_test[:1]):
        seconds = best_time(lambda rows=rows: ours.predict(rows), 0.01)
        if seconds < 2e-3:
            times[call] = seconds, best_time(lambda rows=rows: twin.predict(rows), 0.01)
        else:
            limit = LOST * seconds
            times[call] = seconds, time_or_limit(lambda rows=rows: twin.predict(rows), limit)
    what = f"{name} {params} classes={n_classes} {'sparse' if sparse else 'dense'}"
    return {"rows": n_rows, "columns": n_columns, "number": number, "what": what, "times": times}


def speedup(result, call):
    ours, theirs = result["times"][call]
    return theirs / ours


def plot(results, path):
    from matplotlib.colors import LogNorm
    from matplotlib.figure import Figure

    picture = Figure(figsize=(10, 3), layout="constrained")
    for ax, call in zip(picture.subplots(1, 3, sharey=True), CALLS, strict=True):
        worst = np.full((len(ROWS), len(COLUMNS)), np.nan)
        for result in results:
            cell = ROWS.index(result["rows"]), COLUMNS.index(result["columns"])
            worst[cell] = np.fmin(worst[cell], speedup(result, call))
        ax.imshow(worst, cmap="RdBu", norm=LogNorm(1 / 16, 16), aspect="auto", origin="lower")
        for (row, column), ratio in np.ndenumerate(worst):
            colour = "white" if not 1 / 6 < ratio < 6 else "black"
            label = f"≥{LOST}x" if ratio == LOST else f"{ratio:.1f}x"
            ax.text(column, row, label, ha="center", va="center", color=colour)
        ax.set_xticks(range(len(COLUMNS)), [f"{n:,}" for n in COLUMNS])
        ax.set_yticks(range(len(ROWS)), [f"{n:,}" for n in ROWS])
        ax.set(title=f"{call}: the worst speed-up", xlabel="columns")
    picture.axes[0].set_ylabel("rows")
    picture.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--draws", type=int, default=8, help="in a cell; a quarter at most rows")
    parser.add_argument("--rows", type=int, nargs="*", choices=ROWS, default=ROWS)
    parser.add_argument("--json", type=Path, help="also write the raw figures here")
    parser.add_argument("--plot", type=Path, help="also draw the heat map here")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    results, numbers = [], itertools.count()
    for n_rows, n_columns in itertools.product(ROWS, COLUMNS):
        count = max(options.draws // 4, 1) if n_rows == ROWS[-1] else options.draws
        for number in itertools.islice(numbers, count):
            if n_rows in options.rows:
                results.append(result := race(n_rows, n_columns, number, options.seed))
                ratios = " ".join(f"{speedup(result, call):7.2f}x" for call in CALLS)
                line = f"{ratios} {result['times']['fit'][0]:8.4f} s  {n_rows} x {n_columns}"
                print(line, result["what"], file=sys.stderr, flush=True)
    for call in CALLS:
        worst = min(results, key=lambda result: speedup(result, call))
        n_slower = sum(speedup(result, call) < 1 for result in results)
        print(
            f"{call}: slower in {n_slower} of {len(results)}; worst {speedup(worst, call):.2f}x,"
            f" on {worst['rows']} x {worst['columns']}, {worst['what']}"
        )
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))
    if options.plot:
        plot(results, options.plot)


if __name__ == "__main__":
    main()
