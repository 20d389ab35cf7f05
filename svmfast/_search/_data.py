"""The data of a search: checking it, and taking a fold's rows."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.utils import (
    _safe_indexing,  # public, despite its name
    indexable,
)

from svmfast._data._gram_check import check_gram
from svmfast._data._samples import as_stored
from svmfast._estimators import _validation
from svmfast._estimators._sklearn_private import metadata_of_rows
from svmfast._jobs._job import Metadata
from svmfast._kernel._kernels import KINDS, Kernel
from svmfast._search._routing import Routed
from svmfast._types import Floats, Indices


class SearchData(NamedTuple):
    X: Any
    y: Any
    weights: Floats | None  # of the fits, if the user gave any
    metadata: dict[str, Metadata]  # by the name of the scorer
    has_weight: Any  # a mask of the rows that count, in the fits or in a scorer

    def of_rows(self, rows: Indices, columns: Indices | None) -> "SearchData":
        """A kernel matrix also loses all but the training rows' `columns`."""
        return SearchData(
            _safe_indexing(self.X, rows) if columns is None else self.X[np.ix_(rows, columns)],
            _safe_indexing(self.y, rows),
            None if self.weights is None else self.weights[rows],
            {name: metadata_of_rows(self.y, each, rows) for name, each in self.metadata.items()},
            self.has_weight[rows],
        )


def check_samples(search: Any, X: Any, kernels: list[Any]) -> Any:
    """X as it is if every kernel is a callable, and else a table in each kernel's domain."""
    names = [kernel for kernel in kernels if isinstance(kernel, str)]
    if not names:
        return indexable(X)[0]
    if names == ["precomputed"]:
        matrix = _validation.check_for_kernel(search, X)
        check_gram(matrix)
        return matrix
    table = _validation.check_X(search, X, reset=True, in_place=False)
    for name in names:
        KINDS[name].check(Kernel(name), as_stored(table))
    return table


def check_targets(estimator: Any, y: Any, weights: Floats, class_weights: list[Any]) -> Any:
    """Class numbers or target values, as the estimator's own fit would check them."""
    parameters = estimator._parameters()
    targets = estimator._targets(y, weights, parameters)
    for class_weight in class_weights:  # it may name a class that y lacks
        clone(estimator).set_params(class_weight=class_weight)._targets(y, weights, parameters)
    return targets.y


def search_data(X: Any, y: Any, weights: Floats, routed: Routed) -> SearchData:
    """X, y and the fits' `weights` have been checked. This checks the scorers' own weights."""
    has_weight = weights > 0
    for metadata in routed.scores.values():
        if "sample_weight" in metadata:
            checked = _validation.check_weights(metadata["sample_weight"], len(weights))
            metadata["sample_weight"] = checked
            has_weight |= checked > 0
    if len(getattr(y, "shape", ())) != 1:
        y = np.asarray(y).ravel()
    return SearchData(X, y, None if routed.weights is None else weights, routed.scores, has_weight)
