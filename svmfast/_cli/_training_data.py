"""A training file with checked labels, and what LIBSVM's and LIBLINEAR's commands both do to it."""

import sys
import warnings
from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np

from svmfast._cli._arguments import Arguments
from svmfast._data._check import MAX_CLASSES, MAX_ROWS
from svmfast._io._data_file import read_data
from svmfast._io._text import MAX_INT, MIN_INT
from svmfast._parallel._context import Context
from svmfast._parallel._threads import thread_count
from svmfast._types import Floats, Indices

Item = TypeVar("Item")

# Like LIBSVM's, a command gives the same folds and probabilities at every run.
SEED = 0
ALL_ROWS = slice(None)
SEARCH_FOLDS = 5  # the default of grid.py, and of LIBLINEAR's -C


class TrainingData:
    """`y` holds the labels. A classifier also has the sorted `classes`, each row's class number in
    `targets`, and each class's place in LIBSVM's order in `ranks`. Otherwise `targets` is y.

    `regression_flags` is the advice for labels that are no classes.
    """

    def __init__(self, arguments: Arguments, task: str, regression_flags: str) -> None:
        self.task = task
        self.context = Context(
            thread_count(arguments.n_threads),
            cache_bytes=arguments.cache_size * 2**20,
            verbose=not arguments.quiet and sys.stderr.isatty(),
        )
        self.rows = read_data(arguments.files[0], self.context.n_threads)
        self.path = self.rows.path
        self.y = self.rows.y
        self.targets: Any = self.y
        self.classes = np.empty(0, np.int64)
        self.ranks = np.empty(0, np.intp)
        self._weights = arguments.weights
        if len(self.y) > MAX_ROWS:
            raise ValueError(f"{self.path} has {len(self.y):,} rows; the limit is {MAX_ROWS:,}.")
        if task != "novelty":
            self.rows.require(np.isfinite(self.y), "the label is NaN or infinite")
        if task == "classification":
            self._find_classes(regression_flags)

    def _find_classes(self, regression_flags: str) -> None:
        """LIBSVM's order is that of first appearance, except that +1 comes before -1."""
        y = self.y
        self.rows.require(
            (np.floor(y) == y) & (y >= MIN_INT) & (y <= MAX_INT),
            f"a class label must be a 32-bit integer; for regression use {regression_flags}",
        )
        ascending = np.sort(y)  # np.unique would import more of NumPy
        classes = ascending[np.append(True, ascending[1:] != ascending[:-1])]
        if len(classes) > MAX_CLASSES:
            raise ValueError(
                f"{self.path} has {len(classes):,} classes; svmfast takes at most "
                f"{MAX_CLASSES:,}. For regression use {regression_flags}."
            )
        self.classes = classes.astype(np.int64)
        self.targets = np.searchsorted(classes, y)
        first_rows = np.full(len(classes), len(y))
        np.minimum.at(first_rows, self.targets, np.arange(len(y)))
        order = np.array([1, 0]) if classes.tolist() == [-1, 1] else np.argsort(first_rows)
        self.ranks = np.argsort(order)
        for label in sorted(self._weights.keys() - set(self.classes.tolist())):
            warnings.warn(f"class label {label} specified in weight is not found", stacklevel=1)

    def targets_of(self, rows: Indices | slice) -> tuple[Any, Indices]:
        """The rows' targets, with only their own classes numbered, and those classes' numbers."""
        targets = self.targets[rows]
        if self.task != "classification":
            return targets, np.empty(0, np.intp)
        is_present = np.bincount(targets, minlength=len(self.classes)) > 0
        return (np.cumsum(is_present) - 1)[targets], np.flatnonzero(is_present)

    def order_of(self, present: Indices) -> Indices | None:
        """LIBSVM's order for some of the classes, or None if there are no classes."""
        return np.argsort(self.ranks[present]) if len(present) else None

    def class_weights(self) -> Floats:
        """What -wLABEL gives each of the classes."""
        return np.array([self._weights.get(label, 1.0) for label in self.classes.tolist()])

    def requested_folds(self, n_folds: int) -> list[Indices]:
        """The folds of -v."""
        if n_folds > len(self.y):
            warnings.warn("-v exceeds the number of rows, so each row is a fold", stacklevel=1)
        return self.folds(n_folds)

    def folds(self, n_folds: int) -> list[Indices]:
        """The rows that each holds out. Classes are spread evenly over them."""
        n_rows = len(self.y)
        if n_rows < 2:
            raise ValueError(f"{self.path}: cross-validation needs at least 2 rows")
        n_folds = min(n_folds, n_rows)
        shuffled = np.random.default_rng(SEED).permutation(n_rows)
        if self.task == "classification":
            shuffled = shuffled[np.argsort(self.y[shuffled], kind="stable")]
        return [np.sort(shuffled[fold::n_folds]) for fold in range(n_folds)]

    def rows_outside(self, held_out: Indices) -> Indices:
        return np.delete(np.arange(len(self.y)), held_out)

    def with_progress_bar(self, items: list[Item], unit: str) -> Iterable[Item]:
        if not self.context.verbose:
            return items
        from svmfast._parallel._bar import tqdm  # only now, as it is slow to import

        bar: Iterable[Item] = tqdm(items, "svmfast", unit=unit)
        return bar
