"""The common metrics, for the test rows of many folds at once.

Each gives NaN for a fold where scikit-learn's would warn, raise or choose by convention. That fold
then goes to scikit-learn's.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn import metrics

from svmfast._types import Floats, Indices


class Tested(NamedTuple):
    """The folds' test rows, one fold after another."""

    truth: Any  # targets, or class numbers
    output: Any  # the same, or the decision values of two classes
    weights: Floats
    folds: Indices  # each row's
    classes: Any  # None for a regression

    def sums(self, values: Any) -> Floats:
        return np.bincount(self.folds, self.weights * values).astype(np.float64, copy=False)

    def means(self, values: Any) -> Floats:
        return self.sums(values) / self.sums(1)

    def by_class(self, labels: Indices, counted: Any = 1) -> Floats:
        """Folds x classes: the weight of the rows with each label."""
        n_classes = len(self.classes)
        size = (int(self.folds[-1]) + 1) * n_classes
        sums = np.bincount(self.folds * n_classes + labels, self.weights * counted, size)
        return sums.astype(np.float64, copy=False).reshape(-1, n_classes)


def _accuracy(tested: Tested) -> Floats:
    return tested.means(tested.truth == tested.output)


def _balanced_accuracy(tested: Tested) -> Floats:
    return _recall(tested, average="macro")


def _by_classes(of_output: float) -> Callable[..., Floats]:
    """A class's hits, over a mean of its true and its predicted rows that has this share of the
    latter."""

    def score(tested: Tested, average: str | None = "binary", pos_label: Any = 1) -> Floats:
        actual = tested.by_class(tested.truth)
        predicted = tested.by_class(tested.output)
        hits = tested.by_class(tested.truth, tested.truth == tested.output)
        scores = hits / (of_output * predicted + (1 - of_output) * actual)
        result: Floats = np.full(len(scores), np.nan)
        classes = tested.classes.tolist()
        if average == "binary" and len(classes) == 2 and pos_label in classes:
            result = scores[:, classes.index(pos_label)]
        elif average == "macro" and pos_label in (None, 1):
            result = scores.mean(axis=1)
        elif average == "weighted" and pos_label in (None, 1):
            result = (scores * actual).sum(axis=1) / actual.sum(axis=1)
        return np.where(actual.all(axis=1), result, np.nan)

    return score


_recall = _by_classes(0)


def _roc_auc(tested: Tested) -> Floats:
    """The chance that a positive row scores above a negative one, where a tie counts half."""
    order = np.lexsort((tested.output, tested.folds))
    values = tested.output[order]
    is_new = np.append(True, (values[1:] != values[:-1]) | (np.diff(tested.folds) > 0))
    ties = np.cumsum(is_new) - 1
    positives = np.bincount(ties, (tested.weights * tested.truth)[order])
    negatives = np.bincount(ties, (tested.weights * (1 - tested.truth))[order])
    folds = tested.folds[is_new]
    all_negatives = np.bincount(folds, negatives)
    shares = negatives / np.where(all_negatives > 0, all_negatives, 1)[folds]
    if (tested.weights == 1).all():  # whole numbers add up exactly, and equal scores stay equal
        shares = negatives
    in_earlier_folds = np.cumsum(np.bincount(folds, shares)) - np.bincount(folds, shares)
    below = np.cumsum(shares) - shares / 2 - in_earlier_folds[folds]
    n_pairs = np.bincount(folds, positives) * np.bincount(folds, shares)
    areas: Floats = np.bincount(folds, positives * below) / np.where(n_pairs > 0, n_pairs, np.nan)
    return areas


def _squared_error(tested: Tested) -> Floats:
    return tested.means(np.square(tested.truth - tested.output))


def _r2(tested: Tested) -> Floats:
    means = tested.means(tested.truth)
    variances = tested.means(np.square(tested.truth - means[tested.folds]))
    is_constant = variances <= np.square(1e-12 * means)
    return np.where(is_constant, np.nan, 1 - _squared_error(tested) / variances)


class QuickMetric(NamedTuple):
    compute: Callable[..., Floats]
    method: str = "predict"  # whose output it takes
    classifies: bool = True
    options: frozenset[str] = frozenset()  # that it knows


_AVERAGING = frozenset({"average", "pos_label"})
QUICK_METRICS: dict[Any, QuickMetric] = {
    metrics.accuracy_score: QuickMetric(_accuracy),
    metrics.balanced_accuracy_score: QuickMetric(_balanced_accuracy),
    metrics.recall_score: QuickMetric(_recall, options=_AVERAGING),
    metrics.precision_score: QuickMetric(_by_classes(1), options=_AVERAGING),
    metrics.f1_score: QuickMetric(_by_classes(0.5), options=_AVERAGING),
    metrics.roc_auc_score: QuickMetric(_roc_auc, "decision_function"),
    metrics.r2_score: QuickMetric(_r2, classifies=False),
    metrics.mean_squared_error: QuickMetric(_squared_error, classifies=False),
    metrics.root_mean_squared_error: QuickMetric(
        lambda tested: np.sqrt(_squared_error(tested)), classifies=False
    ),
    metrics.mean_absolute_error: QuickMetric(
        lambda tested: tested.means(np.abs(tested.truth - tested.output)), classifies=False
    ),
}
