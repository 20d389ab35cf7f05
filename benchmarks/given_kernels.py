"""Precomputed and callable kernels against scikit-learn: `python benchmarks/given_kernels.py`."""

import argparse
import functools
import timeit
import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np
import sklearn.svm
from sklearn.datasets import make_classification
from sklearn.metrics.pairwise import rbf_kernel

import svmfast

KERNEL = functools.partial(rbf_kernel, gamma=0.05)


def draw(n_rows: int, n_classes: int) -> tuple[Any, Any, Any]:
    """Training samples, their labels, and as many new samples."""
    X, y = make_classification(
        2 * n_rows, 20, n_informative=10, n_classes=n_classes, random_state=0
    )
    X /= X.std(axis=0)
    return X[:n_rows], y[:n_rows], X[n_rows:]


def race(name: str, X: Any, y: Any, new: Any, repeats: int, **params: Any) -> None:
    def best(call: Callable[..., Any], *arguments: Any) -> float:
        return min(timeit.repeat(functools.partial(call, *arguments), number=1, repeat=repeats))

    models = sklearn.svm.SVC(**params), svmfast.SVC(**params)
    fit = [best(model.fit, X, y) for model in models]
    predict = [best(model.predict, new) for model in models]
    same = np.mean(models[0].predict(new) == models[1].predict(new))
    tracemalloc.start()
    models[1].fit(X, y).predict(new)
    peak = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    times = " | ".join(
        f"{1e3 * ours:.0f} | {theirs / ours:.1f}x" for theirs, ours in (fit, predict)
    )
    print(f"| {name} | {times} | {peak:.0f} | {same:.2%} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print("| Kernel | Fit, ms | Speed-up | Predict, ms | Speed-up | Peak, MB | Same labels |")
    print("|---" * 7 + "|")
    for n_classes in 2, 10, 100:
        X, y, new = draw(options.rows, n_classes)
        data = KERNEL(X), y, KERNEL(new, X)
        race(f"Precomputed, {n_classes} classes", *data, options.repeats, kernel="precomputed")
    race("Callable", *draw(options.rows, 2), options.repeats, kernel=KERNEL)
    name = "Callable, twice the rows, `cache_size=50`"
    race(name, *draw(2 * options.rows, 2), 1, kernel=KERNEL, cache_size=50)


if __name__ == "__main__":
    main()
