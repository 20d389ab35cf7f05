"""StratifiedKFold for many permutations of one y. Its checks take longer than a small fit does.

Without shuffling, it deals each class's rows to the folds in their order. How many go to each fold
depends only on the classes' sizes, and on the order in which they first appear. So it is asked once
for each such order.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold

from svmfast._types import Indices

_MAX_ORDERS = 24  # all those of four classes


class CachedStratifiedKFold:
    """Has the `split` of `cv`, for permutations of y."""

    @staticmethod
    def suits(cv: Any, y: Any) -> bool:
        is_plain = np.ndim(y) == 1 and np.asarray(y).dtype.kind in "biufU"
        return type(cv) is StratifiedKFold and not cv.shuffle and is_plain

    def __init__(self, cv: Any, y: Any) -> None:
        self._cv = cv
        _, sizes = np.unique(y, return_counts=True)
        self._class_starts = np.cumsum(sizes) - sizes
        self._folds: dict[bytes, Indices] = {}  # of the rows, class by class

    def split(self, X: Any, y: Any, **metadata: Any) -> Iterator[tuple[Indices, Indices]]:
        by_class = np.asarray(y).argsort(kind="stable")
        order = by_class[self._class_starts].argsort().tobytes()
        folds = np.empty(len(by_class), np.intp)
        if order in self._folds:
            folds[by_class] = self._folds[order]
        else:
            for number, (_, test) in enumerate(self._cv.split(X, y, **metadata)):
                folds[test] = number
            if len(self._folds) < _MAX_ORDERS:
                self._folds[order] = folds[by_class]
        for number in range(self._cv.n_splits):
            yield (folds != number).nonzero()[0], (folds == number).nonzero()[0]
