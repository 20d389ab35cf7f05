"""Time the grid of LIBSVM's guide as 110 plain fits, against scikit-learn.

    python benchmarks/grid.py [--data FOLDER] [--rows N] [--cells] [--skip-sklearn]

C is 2^-5, 2^-3 ... 2^15 and gamma is 2^-15, 2^-13 ... 2^3. The data is the first rows of magic, or
of a seeded job without --data, scaled to [-1, 1]. Every fit of ours goes before the KKT judge.
"""

import argparse
import itertools
import time

import numpy as np
import sklearn.svm
from jobs import load_job
from kkt import kkt_gaps
from sklearn.preprocessing import minmax_scale

import svmfast

LOG_CS, LOG_GAMMAS = range(-5, 16, 2), range(-15, 4, 2)


def fit_grid(library, X, y):
    """The models, and the seconds of each fit as a table of C by gamma."""
    library.SVC().fit(X, y)
    models, seconds = [], []
    for log_c, log_gamma in itertools.product(LOG_CS, LOG_GAMMAS):
        start = time.perf_counter()
        models.append(library.SVC(C=2.0**log_c, gamma=2.0**log_gamma).fit(X, y))
        seconds.append(time.perf_counter() - start)
    return models, np.reshape(seconds, (len(LOG_CS), -1))


def print_cells(title, table):
    print(f"| {title}: log2 C, log2 gamma |", " | ".join(map(str, LOG_GAMMAS)), "|")
    print("|---" * (len(LOG_GAMMAS) + 1) + "|")
    for log_c, row in zip(LOG_CS, table, strict=True):
        print(f"| {log_c} |", " | ".join(f"{cell:.0f}" for cell in row), "|")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", help="the folder with magic")
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--cells", action="store_true", help="show each fit too")
    parser.add_argument("--skip-sklearn", action="store_true", help="leave out the slow peer")
    args = parser.parse_args()
    job = load_job("magic" if args.data else "clusters-3k", args.data)
    X, y = minmax_scale(job.X[: args.rows], (-1, 1)), job.y[: args.rows]

    models, ours = fit_grid(svmfast, X, y)
    gap = max(kkt_gaps(model, X, y).max() for model in models)
    print(f"svmfast {ours.sum():.2f} s, largest KKT gap {gap:.2e}")
    if gap > models[0].tol:
        raise SystemExit("A fit is not optimal, so the time does not count.")
    if args.cells:
        print_cells("Milliseconds", 1e3 * ours)
    if not args.skip_sklearn:
        theirs = fit_grid(sklearn.svm, X, y)[1]
        print(
            f"scikit-learn {theirs.sum():.2f} s: {theirs.sum() / ours.sum():.1f}x in all,", end=""
        )
        print(f" {(theirs / ours).min():.1f}x in the worst fit")
        if args.cells:
            print_cells("Speed-up", theirs / ours)


if __name__ == "__main__":
    main()
