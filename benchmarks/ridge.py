"""Time KernelRidge against scikit-learn's, with its peak memory, and print a Markdown table.

    python benchmarks/ridge.py [--data FOLDER]

Each fit has a process of its own. Memory is that process's peak resident size, libraries and
data included. scikit-learn fits only the smaller size, since it holds K twice.
"""

import argparse
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import sklearn.kernel_ridge
from jobs import load_job

import svmfast

LIBRARIES = {"scikit-learn": sklearn.kernel_ridge, "svmfast": svmfast}
SHARE_COMPARED = 3 / 8  # of diamonds, the first 15,000 rows


def measure(library, job, n_rows):
    model = LIBRARIES[library].KernelRidge(alpha=0.1, kernel="rbf")
    start = time.perf_counter()
    model.fit(job.X[:n_rows], job.y[:n_rows])
    seconds = time.perf_counter() - start
    predictions = model.predict(job.X_test)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak * (1 if sys.platform == "darwin" else 1024), predictions


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="the folder that holds diamonds.bz2 and diamonds.t.bz2")
    folder = parser.parse_args().data
    job = load_job("diamonds-svr" if folder else "friedman-nusvr", folder)
    some, theirs = int(SHARE_COMPARED * len(job.y)), None
    print("| Library | Rows | Fit, s | Peak, GB | Test RMSE | Speed-up | Largest difference |")
    print("|---|---|---|---|---|---|---|")
    for library, n_rows in ("scikit-learn", some), ("svmfast", some), ("svmfast", len(job.y)):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            seconds, peak, predictions = process.submit(measure, library, job, n_rows).result()
        rmse, compared = np.sqrt(np.mean((predictions - job.y_test) ** 2)), " | "
        if theirs is None:
            theirs = seconds, predictions
        elif n_rows == some:
            compared = f"{theirs[0] / seconds:.1f}x | {np.abs(predictions - theirs[1]).max():.0e}"
        figures = f"{n_rows:,} | {seconds:.2f} | {peak / 1e9:.2f} | {rmse:.4f}"
        print(f"| {library} | {figures} | {compared} |")


if __name__ == "__main__":
    main()
