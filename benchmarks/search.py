"""Time SVCCV against GridSearchCV on 5 values of C x 4 of gamma x 5 folds, refit included.

    python benchmarks/search.py [--data FOLDER] [--skip-sklearn] [--quick]

Each timing is the first search of a new process, so it includes starting any workers. With
--quick, scikit-learn fits one fold of the larger sets, which counts five times, and does no refit.
"""

import argparse
import json
import os
import subprocess
import sys
import time
import warnings

import numpy as np
import sklearn.svm
from jobs import load_job
from scipy.stats import gmean
from sklearn.model_selection import GridSearchCV, StratifiedKFold

import svmfast

PUBLIC = [("magic", 3000), ("magic", 10_000), ("letter", 3000), ("letter", 10_000)]
SEEDED = [("clusters-3k", 3000), ("digits", 1200)]
CS = [0.1, 1, 10, 100, 1000]
GAMMA_FACTORS = [0.1, 0.3, 1, 3]  # times "scale"
SEARCHES = {
    "SVCCV": lambda grid: svmfast.SVCCV(Cs=grid["C"], gammas=grid["gamma"]),
    "GridSearchCV(svmfast)": lambda grid: GridSearchCV(svmfast.SVC(), grid),
    "GridSearchCV(sklearn)": lambda grid: GridSearchCV(sklearn.svm.SVC(), grid, n_jobs=2),
}
ONE_FOLD, QUICK_FROM = "one fold of GridSearchCV(sklearn)", 5000


def measure(search, job, n_rows, folder):
    X, y = (part[: int(n_rows)] for part in load_job(job, folder)[:2])
    gammas = [factor / (X.shape[1] * X.var()) for factor in GAMMA_FACTORS]
    warnings.filterwarnings("ignore", "The best point lies on the edge")
    grid, repeats = {"C": CS, "gamma": gammas}, 5 if search == ONE_FOLD else 1
    model = SEARCHES[search.split()[-1]](grid)
    if search == ONE_FOLD:
        model.set_params(cv=[next(StratifiedKFold().split(X, y))], refit=False)
    start = time.perf_counter()
    results = model.fit(X, y).cv_results_
    return repeats * (time.perf_counter() - start), results["split0_test_score"].tolist()


def measure_apart(search, job, n_rows, folder):
    command = [sys.executable, __file__, "--one", search, job, str(n_rows)]
    return json.loads(subprocess.check_output(command + (["--data", folder] if folder else [])))


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=os.path.abspath, help="the folder with magic and letter")
    parser.add_argument("--skip-sklearn", action="store_true", help="leave out the slow peer")
    parser.add_argument("--quick", action="store_true", help="estimate it on the larger sets")
    parser.add_argument("--one", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.one:
        print(json.dumps(measure(*args.one, args.data)))
        return

    names = list(SEARCHES)[: 2 if args.skip_sklearn else 3]
    print_row("Data", "Rows", *names, "Largest difference in a score of fold 0")
    print_row(*["---"] * (len(names) + 3))
    ratios = []
    for job, n_rows in PUBLIC if args.data else SEEDED:
        quick = args.quick and n_rows >= QUICK_FROM
        searches = [ONE_FOLD if quick and "sklearn" in name else name for name in names]
        runs = [measure_apart(name, job, n_rows, args.data) for name in searches]
        (ours, *peers), scores = zip(*runs, strict=True)
        ratios.append([peer / ours for peer in peers])
        cells = [f"{peer:.2f} s ({peer / ours:.1f}x)" for peer in peers]
        difference = np.abs(np.subtract(scores, scores[0])).max()
        print_row(job, f"{n_rows:,}", f"{ours:.2f} s", *cells, f"{difference:.4f}")
    print_row("Geometric mean", "", "", *(f"{ratio:.1f}x" for ratio in gmean(ratios)), "")


if __name__ == "__main__":
    main()
