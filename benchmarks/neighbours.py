"""Time processes that fit side by side, with the default threads and with one thread each.

    python benchmarks/neighbours.py [--processes 1 2 4] [--rows 1000] [--classes 2] [--fits 30]

Exits with an error if the default threads take more than 1.5 times as long as one.
"""

import argparse
import multiprocessing
import statistics
import sys
import time

import numpy as np

import svmfast

TARGET = 1.5
ROUNDS = 7
COLUMNS = 20
REST = 0.05  # seconds before a round, in which the last one's threads fall asleep


def neighbour(args, barrier):
    """Fit in step with the other processes: with one thread and with the default, in turn."""
    random = np.random.default_rng(0)
    X = random.normal(size=(args.rows, COLUMNS))
    t = X[:, 0] + X[:, 1] * X[:, 2] + random.normal(size=args.rows) / 2
    y = t.argsort().argsort() * args.classes // args.rows
    svmfast.SVC().fit(X, y)
    for n_threads in [1, None] * ROUNDS:
        time.sleep(REST)
        barrier.wait()
        for _ in range(args.fits):
            svmfast.SVC(n_threads=n_threads).fit(X, y)
        barrier.wait()


def measure(args, n_processes):
    """The median seconds until all have finished, with one thread each and with the default."""
    context = multiprocessing.get_context("spawn")
    barrier, seconds = context.Barrier(n_processes + 1, timeout=600), []
    for _ in range(n_processes):
        context.Process(target=neighbour, args=(args, barrier), daemon=True).start()
    for _ in range(2 * ROUNDS):
        barrier.wait()
        start = time.perf_counter()
        barrier.wait()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[::2]), statistics.median(seconds[1::2])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--processes", type=int, nargs="+", default=[1, 2, 4])
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--classes", type=int, default=2)
    parser.add_argument("--fits", type=int, default=30, help="in each process and round")
    args = parser.parse_args()
    print("| processes | one thread each, s | default threads, s | ratio |")
    print("| --- | --- | --- | --- |")
    worst = 0
    for n_processes in args.processes:
        one, default = measure(args, n_processes)
        print(f"| {n_processes} | {one:.3f} | {default:.3f} | {default / one:.2f} |", flush=True)
        worst = max(worst, default / one)
    if worst > TARGET:
        sys.exit(f"The default threads took {worst:.2f} times as long. The target is {TARGET}.")


if __name__ == "__main__":
    main()
