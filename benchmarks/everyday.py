"""Many small classes, and scikit-learn's loops around a small fit, beside its own SVC.

The ten everyday jobs themselves are in race.py. Prints a Markdown table.
"""

import argparse
import multiprocessing
import time
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import sklearn.svm
from race import best_time, time_and_memory
from sklearn.feature_selection import RFE
from sklearn.model_selection import LeaveOneOut, cross_val_score, permutation_test_score
from sklearn.multiclass import OneVsRestClassifier

import svmfast


def classes(n_classes, n_rows, n_columns):
    random, y = np.random.default_rng(0), np.repeat(np.arange(n_classes), n_rows)
    return random.normal(size=(n_classes, n_columns))[y] + random.normal(
        size=(len(y), n_columns)
    ), y


def fit(*shape, **params):
    def run(SVC):
        X, y = classes(*shape)
        return time_and_memory(lambda: SVC(**params).fit(X, y))

    return run


def loop(call, n_classes=2):
    def run(SVC):
        X, y = classes(n_classes, 100 // n_classes, 500)
        X += 5 * np.random.default_rng(1).normal(size=X.shape)
        return best_time(lambda: call(SVC(kernel="linear"), X, y), 3), np.nan

    return run


def first_prediction(SVC):
    (X, y), times = classes(200, 3, 4096), []
    for _ in range(2):
        model = SVC(kernel="linear").fit(X, y)
        start = time.perf_counter()
        model.predict(X[:1])
        times.append(time.perf_counter() - start)
    return min(times), time_and_memory(lambda: model.predict(X[:1]))[1]


JOBS = {
    "100 classes of 5 rows x 128": fit(100, 5, 128),
    "the same, with probabilities": fit(100, 5, 128, probability=True, random_state=0),
    "92 classes of 2 rows x 300, linear": fit(92, 2, 300, kernel="linear"),
    "1,000 classes of 10 rows x 20": fit(1000, 10, 20),
    "first one-row predict, 200 classes, 600 x 4,096, linear": first_prediction,
    "RFE": loop(lambda model, X, y: RFE(model, step=5).fit(X, y)),
    "LeaveOneOut": loop(lambda model, X, y: cross_val_score(model, X, y, cv=LeaveOneOut())),
    "permutation_test_score": loop(
        lambda model, X, y: permutation_test_score(model, X, y, n_permutations=10)
    ),
    "OneVsRestClassifier": loop(
        lambda model, X, y: OneVsRestClassifier(model).fit(X, y).predict(X), 10
    ),
}


def run(library, names):
    warnings.simplefilter("ignore", FutureWarning)
    return [JOBS[name]({"svmfast": svmfast, "sklearn": sklearn.svm}[library].SVC) for name in names]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--without", default="\0", help="leave out the jobs with this in their name"
    )
    names = [name for name in JOBS if parser.parse_args().without not in name]
    results = []
    for library in "svmfast", "sklearn":
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            results.append(process.submit(run, library, names).result())
    print("| job | ms | over sklearn | added peak memory, MB (svmfast / sklearn) |")
    print("| --- | --- | --- | --- |")
    for name, (ours, our_memory), (theirs, their_memory) in zip(names, *results, strict=True):
        memory = "" if np.isnan(our_memory) else f"{our_memory:.0f} / {their_memory:.0f}"
        print(f"| {name} | {ours * 1e3:,.1f} | {theirs / ours:.1f}x | {memory} |")


if __name__ == "__main__":
    main()
