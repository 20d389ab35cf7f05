"""Time the whole `svmfast train`, `predict` and `grid` commands against LIBSVM's programs.

With --data the job is a9a; without, a seeded one. Needs Debian's libsvm-tools.
"""

import argparse
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from jobs import load_job
from sklearn.datasets import dump_svmlight_file

SVMFAST = [sys.executable, "-m", "svmfast"]
FLAGS = ["-g", "0.05"]
# svmfast's time is the median of this many runs. LIBSVM is slow enough to run once.
N_RUNS = 5
N_GRID_ROWS = 1000


def timed(command: list[str | Path], n_runs: int) -> tuple[float, str]:
    """Seconds from the start of the process to its end, and what it printed."""
    seconds = []
    for _ in range(n_runs):
        start = time.perf_counter()
        printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), printed


def compare(title: str, command: str, words: list[str | Path], result: str) -> None:
    """Print a row. svmfast runs last, so a later command reads the files that it wrote."""
    program = [sys.executable] * (command == "grid") + [shutil.which(f"svm-{command}")]
    runs = timed([*program, *words], 1), timed([*SVMFAST, command, *words], N_RUNS)
    (theirs, ours), printed = zip(*runs, strict=True)
    results = " | ".join(re.findall(result, text)[0] for text in printed)
    print(f"| {title} | {theirs:.1f} s | {ours:.2f} s | {theirs / ours:.1f}x | {results} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="the folder with a9a.bz2 and a9a.t.bz2")
    data = parser.parse_args().data
    if not shutil.which("svm-train"):
        raise SystemExit("svm-train is missing: install libsvm-tools.")
    name = "a9a" if data else "one-hot"
    job = load_job(name, data)
    with tempfile.TemporaryDirectory() as folder:
        train, test, model, output = (Path(folder, n) for n in ("train", "test", "model", "out"))
        dump_svmlight_file(job.X, job.y, str(train), zero_based=False)
        dump_svmlight_file(job.X_test, job.y_test, str(test), zero_based=False)
        print(f"| {name} | LIBSVM | svmfast | Ratio | LIBSVM's result | svmfast's result |")
        print("|---|---|---|---|---|---|")
        compare(f"`train {' '.join(FLAGS)}`", "train", [*FLAGS, train, model], r"obj = [-.\d]+")
        compare("`predict`", "predict", [test, model, output], r"Accuracy = \S+")
        dump_svmlight_file(job.X[:N_GRID_ROWS], job.y[:N_GRID_ROWS], str(train), zero_based=False)
        words = ["-svmtrain", shutil.which("svm-train"), "-gnuplot", "null", "-out", output, train]
        compare(f"`grid`, {N_GRID_ROWS:,} rows", "grid", words, r"(?m)^\d.*")
        print(f"| `--help` | | {timed([*SVMFAST, '--help'], N_RUNS)[0]:.2f} s | | | |")


if __name__ == "__main__":
    main()
