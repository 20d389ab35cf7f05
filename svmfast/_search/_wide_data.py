"""The paths of a search on wide data, whose dot products are computed once for all of them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import clone

from svmfast._dual._path import CPath
from svmfast._dual._shared import SharedSamples
from svmfast._estimators._copies import shallow_copy
from svmfast._estimators._kernel_svm import Inputs
from svmfast._estimators._validation import check_X
from svmfast._kernel._kernels import Kernel
from svmfast._kernel._operator import every_row
from svmfast._parallel._context import Context
from svmfast._search._data import SearchData
from svmfast._types import Indices


class WideData:
    """For scorers that look only at a model's outputs. Its estimators take row numbers as X."""

    def __init__(
        self, estimator: Any, X: Any, kernels: set[str], n_paths: int, n_threads: int
    ) -> None:
        table = check_X(clone(estimator), X, reset=True, in_place=False)
        context = Context(n_threads, float(estimator.cache_size) * 2**20 / len(kernels))
        n_paths //= len(kernels)
        self._shared = {name: SharedSamples(table, name, n_paths, context) for name in kernels}

    def serves(self, estimator: Any, rows: Indices) -> bool:
        shared = self._shared.get(estimator.kernel) if isinstance(estimator.kernel, str) else None
        if shared is None or not shared.stores_sums(estimator._parameters()):
            return False
        return bool((np.diff(rows) > 0).all())  # another order would draw other folds for Platt

    def fitter_along(
        self, estimator: Any, rows: Indices, train: SearchData, Cs: list[float]
    ) -> Callable[[float], Any]:
        """As the estimator's own `_fitter_along`, for these rows of X."""
        shared = self._shared[estimator.kernel]
        parameters = estimator._parameters()
        context = estimator._fit_context()
        weights = np.ones(len(rows)) if train.weights is None else train.weights
        targets = estimator._targets(train.y, weights, parameters)
        data = shared.training_set(rows.astype(np.int64), targets, parameters, context)
        path = CPath(data._replace(X=None), parameters, Cs)

        def fitted_at(C: float) -> Any:
            fitted = shallow_copy(estimator)
            fitted.C = C
            fitted.shape_fit_ = (shared.n_rows,)
            inputs = Inputs(None, data.K, data.targets, parameters._replace(C=C), context, False)
            model, report = path.fit(C)
            fitted._keep(inputs, model._replace(kernel=Kernel("precomputed")), report)
            fitted._callable = data.K, every_row(shared.n_rows)
            return fitted

        return fitted_at
