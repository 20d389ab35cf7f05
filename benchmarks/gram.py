"""Time svmfast.kernels.gram against scikit-learn's rbf_kernel, and print a Markdown table.

python benchmarks/gram.py [--data FOLDER]
"""

import argparse
import time

import numpy as np
from jobs import load_job
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import rbf_kernel

from svmfast.kernels import gram

REPEATS = 3
CHECKED_ROWS = 500
OFFSET = 1e8


def seconds(function, X, gamma):
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        function(X, gamma=gamma)
        times.append(time.perf_counter() - start)
    return min(times)


def error(function, X, gamma):
    """The largest error of an entry, against distances by direct differences."""
    X = X[:CHECKED_ROWS]
    return np.abs(function(X, gamma=gamma) - np.exp(-gamma * cdist(X, X, "sqeuclidean"))).max()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="the folder that holds magic.bz2 and magic.t.bz2")
    folder = parser.parse_args().data
    name = "magic" if folder else "clusters-3k"
    X = load_job(name, folder).X
    gamma = 1 / X.shape[1]
    print(f"| {name}, {len(X):,} x {X.shape[1]} | Seconds | Speed-up | Error | Error on X + 1e8 |")
    print("|---|---|---|---|---|")
    times = {function: seconds(function, X, gamma) for function in (rbf_kernel, gram)}
    for function, taken in times.items():
        errors = " | ".join(f"{error(function, data, gamma):.0e}" for data in (X, X + OFFSET))
        ratio = times[rbf_kernel] / taken
        print(f"| `{function.__name__}` | {taken:.2f} | {ratio:.1f}x | {errors} |")


if __name__ == "__main__":
    main()
