"""The fits of a kernel or linear SVM on one X, which is checked and prepared once."""

import abc
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from svmfast._data._check import count_rows
from svmfast._data._containers import is_dask
from svmfast._data._table import as_float_rows
from svmfast._dual._folds import may_start_warm
from svmfast._dual._shared import SharedSamples
from svmfast._estimators._kernel_svm import KernelSVM
from svmfast._estimators._linear_svm import LinearSVM, check_method
from svmfast._estimators._sklearn_private import check_parameters
from svmfast._estimators._validation import check_for_kernel, check_X
from svmfast._jobs._by_models import by_model
from svmfast._jobs._inputs import FoldInputs, Steps, scaler_and_estimator
from svmfast._jobs._job import Fit, Job, Result, is_ours
from svmfast._jobs._kernel_folds import KernelFolds
from svmfast._jobs._linear_folds import LinearFolds
from svmfast._jobs._outputs import FoldValues, Outputs, outputs_for
from svmfast._kernel._kernels import KINDS
from svmfast._parallel._context import Context
from svmfast._parallel._threads import thread_count

# Those with one output for each pair of classes, or one in all, and coefficients that sum to 0.
_BY_VALUES = "c_svc", "nu_svc", "epsilon_svr", "nu_svr"
_NUMBERS_PER_ROW = 12  # of a fold: its rows, bounds, start and solution
_NUMBERS_PER_COLUMN = 3  # its scaler's moments


def together_for(job: Job, n_fits: int) -> "Together | None":
    """None if the job is of another kind, or has a bad X or parameter."""
    try:
        steps = scaler_and_estimator(job.estimator)
        if not (is_ours(steps.estimator) and isinstance(steps.estimator, KernelSVM | LinearSVM)):
            return None
        estimator = clone(steps.estimator)
        check_parameters(estimator, estimator._constraints)
        family = _KernelFits if isinstance(estimator, KernelSVM) else _LinearFits
        return family(job, steps._replace(estimator=estimator), n_fits)
    except (ValueError, TypeError):
        return None


class Together(abc.ABC):
    """Several threads may use an instance at once."""

    is_compiled = False  # whether a batch is one call of compiled code, however small its fits
    copies_rows = False  # whether each fit takes a copy of its own

    def __init__(self, job: Job, steps: Steps, X: Any, outputs: Outputs | None) -> None:
        if any(steps.scaler) and not isinstance(X, np.ndarray):
            raise TypeError("The scaler has its own rules for such an X.")
        self._job = job
        self._steps = steps
        self._outputs = outputs
        self._n_rows, self._n_columns = X.shape

    @abc.abstractmethod
    def _values(self, fits: Sequence[Fit], inputs: FoldInputs) -> list[FoldValues | None]:
        """The decision values of each fit's test rows."""

    def numbers_held(self) -> int:
        """About how many a batch holds for each of its fits."""
        n_columns = self._n_columns if any(self._steps.scaler) else 0
        return int(_NUMBERS_PER_ROW * self._n_rows + _NUMBERS_PER_COLUMN * n_columns)

    def starts_warm(self, fit: Fit) -> bool:
        """Whether a few such fits had better be in one batch, and start from one another."""
        return False

    def results(self, fits: Sequence[Fit]) -> list[Result | None]:
        """None for each fit that must be done by itself. The others divide their time equally."""
        if self._outputs is None:
            return [None] * len(fits)
        inputs = FoldInputs(self._steps, self._n_rows)
        start = time.perf_counter()
        found = self._values(fits, inputs)
        middle = time.perf_counter()
        results = self._outputs.results(fits, found, inputs)
        end = time.perf_counter()
        for result in filter(None, results):
            result.fit_time = (middle - start) / len(fits)
            result.score_time = (end - middle) / len(fits)
        return results


class _LinearFits(Together):
    copies_rows = True

    def __init__(self, job: Job, steps: Steps, n_fits: int) -> None:
        estimator = steps.estimator
        outputs = outputs_for(job, estimator)
        if outputs is None or is_dask(job.X):
            raise TypeError("The fits have nothing to share.")
        check_method(estimator)
        self._X = as_float_rows(check_X(estimator, job.X, reset=True, in_place=True))
        super().__init__(job, steps, self._X, outputs)

    def _values(self, fits: Sequence[Fit], inputs: FoldInputs) -> list[FoldValues | None]:
        context = Context(thread_count(self._steps.estimator.n_threads))
        return LinearFolds(self._X, inputs, context).values(fits)


class _KernelFits(Together):
    def __init__(self, job: Job, steps: Steps, n_fits: int) -> None:
        estimator = steps.estimator
        outputs = outputs_for(job, estimator) if estimator._formulation in _BY_VALUES else None
        # That of a pipeline or a callable kernel must hold its own steps or samples.
        self._makes_models = type(job.estimator) is not Pipeline and not callable(estimator.kernel)
        if outputs is None and not self._makes_models:
            raise TypeError("The fits have nothing to share.")
        context = estimator._fit_context()
        samples = _samples(estimator, job.X, context)
        super().__init__(job, steps, samples, outputs)
        parameters = estimator._parameters()
        has_gamma = "gamma" in KINDS[parameters.kernel].parameters
        has_one_kernel = job.has_one_training_set or not (has_gamma and parameters.gamma == "scale")
        self._shared = SharedSamples(samples, parameters.kernel, n_fits, context, has_one_kernel)
        self.is_compiled = outputs is not None

    def starts_warm(self, fit: Fit) -> bool:
        if fit.train is None or not self.is_compiled:
            return False
        return may_start_warm(self._steps.estimator._parameters(), len(fit.train), self._n_rows)

    def _values(self, fits: Sequence[Fit], inputs: FoldInputs) -> list[FoldValues | None]:
        return KernelFolds(self._shared, inputs, self._steps.estimator._fit_context()).values(fits)

    def results(self, fits: Sequence[Fit]) -> list[Result | None]:
        results = super().results(fits)
        inputs = FoldInputs(self._steps, self._n_rows)
        for place, fit in enumerate(fits):
            if self._makes_models and (self._outputs is None or fit.test is None):
                context = self._steps.estimator._fit_context()
                results[place] = by_model(self._job, fit, self._shared, inputs, context)
        return results


def _samples(estimator: Any, X: Any, context: Context) -> Any:
    """A table, or the kernel matrix of all rows if the user computes it."""
    if estimator.kernel == "precomputed" and not hasattr(X, "shape"):
        raise TypeError("scikit-learn cuts only arrays into folds.")
    X = check_for_kernel(estimator, X)
    if not callable(estimator.kernel) and estimator.kernel != "precomputed":
        return X
    if callable(estimator.kernel) and 8 * count_rows(X) ** 2 > context.cache_bytes:
        raise ValueError("The callable's matrix does not fit the cache.")
    K, in_parts = estimator._users_kernel_matrix(X, context)
    if callable(estimator.kernel) and not in_parts:
        raise ValueError("The callable's values may depend on the other rows.")
    return K
