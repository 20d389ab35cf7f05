"""The fits of a kernel SVM on shared samples: X is checked once, and K is prepared once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from svmfast._data._check import count_rows
from svmfast._data._gram_check import check_gram
from svmfast._dual._folds import may_start_warm
from svmfast._dual._shared import SharedSamples
from svmfast._estimators._kernel_svm import KernelSVM
from svmfast._estimators._sklearn_private import check_parameters
from svmfast._estimators._validation import check_for_kernel
from svmfast._jobs._by_models import by_model
from svmfast._jobs._by_values import ByValues
from svmfast._jobs._inputs import Inputs, steps_of
from svmfast._jobs._job import Fit, Job, Result
from svmfast._jobs._outputs import outputs_for
from svmfast._kernel._callable import training_matrix
from svmfast._kernel._operator import KernelOperator, PrecomputedOperator
from svmfast._parallel._context import Context
from svmfast._parallel._threads import thread_count

# Those with one output for each pair of classes, or one in all, and coefficients that sum to 0.
_BY_VALUES = "c_svc", "nu_svc", "epsilon_svr", "nu_svr"
_NUMBERS_PER_ROW = 12  # of a fold: its rows, bounds, start and solution
_NUMBERS_PER_COLUMN = 3  # its scaler's moments


class Together:
    """Raises ValueError or TypeError if the job is of another kind, or has a bad X or parameter.

    Several threads may use an instance at once.
    """

    def __init__(self, job: Job, n_fits: int) -> None:
        steps = steps_of(job.estimator)
        if not isinstance(steps.estimator, KernelSVM):
            raise TypeError("Only kernel SVMs share their K.")
        estimator = clone(steps.estimator)
        check_parameters(estimator, estimator._constraints)
        self._job = job
        self._steps = steps._replace(estimator=estimator)
        self._outputs = None
        if estimator._formulation in _BY_VALUES:
            self._outputs = outputs_for(job, estimator)
        self.needs_only_values = self._outputs is not None
        # That of a pipeline or a callable kernel must hold its own steps or samples.
        self._makes_models = type(job.estimator) is not Pipeline and not callable(estimator.kernel)
        if not (self.needs_only_values or self._makes_models):
            raise TypeError("The fits have nothing to share.")
        context = self._context()
        samples = _samples(estimator, job.X, context)
        if any(steps.scaler) and not isinstance(samples, np.ndarray):
            raise TypeError("The scaler has its own rules for such an X.")
        self._shared = SharedSamples(samples, estimator._parameters().kernel, n_fits, context)

    def _context(self) -> Context:
        """With the calling task's share of the threads."""
        estimator = self._steps.estimator
        return Context(thread_count(estimator.n_threads), float(estimator.cache_size) * 2**20)

    def numbers_held(self) -> int:
        """About how many a batch holds for each of its fits."""
        n_columns = self._shared.n_columns if any(self._steps.scaler) else 0
        return int(_NUMBERS_PER_ROW * self._shared.n_rows + _NUMBERS_PER_COLUMN * n_columns)

    def starts_warm(self, fit: Fit) -> bool:
        """Whether such fits start from one another, if they are in one batch."""
        if fit.train is None:
            return False
        parameters = self._steps.estimator._parameters()
        return may_start_warm(parameters, len(fit.train), self._shared.n_rows)

    def results(self, fits: Sequence[Fit]) -> list[Result | None]:
        """None for each fit that must be done by itself."""
        inputs = Inputs(self._steps, self._shared.n_rows)
        context = self._context()
        results: list[Result | None] = [None] * len(fits)
        if self._outputs is not None:
            results = ByValues(self._outputs, self._shared, inputs, context).results(fits)
        for place, fit in enumerate(fits):
            if self._makes_models and (self._outputs is None or fit.test is None):
                results[place] = by_model(self._job, fit, self._shared, inputs, context)
        return results


def _samples(estimator: Any, X: Any, context: Context) -> Any:
    """A table, or the kernel matrix of all rows if the user computes it."""
    X = check_for_kernel(estimator, X)
    if callable(estimator.kernel):
        if 8 * count_rows(X) ** 2 > context.cache_bytes:
            raise ValueError("The callable's matrix does not fit the cache.")
        X, in_parts = training_matrix(estimator.kernel, X, context.cache_bytes)
        if isinstance(X, KernelOperator) or not in_parts:
            raise ValueError("The callable's values may depend on the other rows.")
    elif estimator.kernel != "precomputed":
        return X
    check_gram(X, context.n_threads)
    return PrecomputedOperator(X, context)
