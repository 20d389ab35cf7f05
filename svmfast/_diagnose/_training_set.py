"""Joining a fitted SVM to its training data again."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import sklearn.svm
from sklearn.base import is_classifier, is_regressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from svmfast._data._containers import computed
from svmfast._data._samples import Samples, to_samples
from svmfast._dual._formulations import FORMULATIONS, Parameters, box_bounds, make_targets
from svmfast._estimators import _validation
from svmfast._estimators._base import BaseSVM
from svmfast._estimators._from_sklearn import KERNEL_SVMS, kernel_svm_from_sklearn
from svmfast._kernel._kernel_blocks import GivenBlocks, KernelBlocks, tiled_blocks
from svmfast._parallel._threads import thread_count
from svmfast._types import Floats, Indices

_THEIRS = tuple(getattr(sklearn.svm, ours.__name__) for ours in KERNEL_SVMS.values())
# A transformer may round `transform` and `fit_transform` differently. This share covers that.
_SAME_ROWS = 1e-12


def unwrap(model: Any, X: Any, y: Any = None) -> tuple[Any, Any, Any]:
    """The estimator inside any searches, pipelines and transformed targets, with X and y as they
    reach it."""
    if hasattr(model, "best_estimator_"):
        return unwrap(model.best_estimator_, X, y)
    if isinstance(model, Pipeline):
        return unwrap(model[-1], model[:-1].transform(X) if len(model) > 1 else X, y)
    if isinstance(model, TransformedTargetRegressor):
        check_is_fitted(model)
        if y is not None:
            y = np.ravel(model.transformer_.transform(np.asarray(y, float).reshape(-1, 1)))
        return unwrap(model.regressor_, X, y)
    if hasattr(model, "refit"):
        check_is_fitted(model)
        if not model.refit:
            raise ValueError(f"This {type(model).__name__} has no model. Fit it with refit=True.")
    return model, X, y


def knows_its_rows(model: Any) -> bool:
    """Whether this is a kernel SVM that records which training rows are its support vectors."""
    return isinstance(model, (BaseSVM, *_THEIRS)) and getattr(model, "_loaded", None) is None


def check_kernel_svm(model: Any) -> None:
    """Refuse a model that has no multiplier for each training row."""
    advice = ""
    if hasattr(model, "classes_") and hasattr(model, "decision_function"):
        advice = " svmfast.plot.margins takes it."
    if not isinstance(model, (BaseSVM, *_THEIRS)):
        if hasattr(model, "duality_gap_"):
            advice += " Its duality_gap_ says how near optimal it is."
        raise TypeError(
            "Expected a fitted SVC, NuSVC, SVR, NuSVR or OneClassSVM, of svmfast or scikit-learn, "
            f"alone or in a pipeline or refitted search; got {type(model).__name__}.{advice}"
        )
    check_is_fitted(model)
    if not knows_its_rows(model):
        raise ValueError(
            "A LIBSVM model file records neither C nor which rows are its support vectors, so a "
            f"model loaded from one cannot be checked against its training data.{advice}"
        )


def _fitted_parameters(model: Any, ours: BaseSVM) -> dict[str, float]:
    """Those of C, nu and epsilon that `ours`, the model in our own class, takes. They are as the
    fit recorded them, or else as they are now."""
    recorded = getattr(model, "_fitted", {})
    names: list[str] = [name for name in ("C", "nu", "epsilon") if name in ours._constraints]
    values = {name: float(recorded.get(name, getattr(model, name))) for name in names}
    if hasattr(model, "nu_"):
        values["nu"] = float(model.nu_)
    return values


def mismatch(cause: str) -> ValueError:
    return ValueError(f"This is not the model's training set: {cause}.")


class TrainingSet:
    """The checked data, with each row's weight, bound on alpha, and coefficients."""

    def __init__(
        self, model: Any, X: Any, y: Any, sample_weight: Any, *, use_class_weight: bool = True
    ) -> None:
        if is_classifier(model) and model.dual_coef_.shape[0] != len(model.classes_) - 1:
            raise ValueError(
                "The model lost a class that had no weight, and its pairs are amiss. Fit it "
                "without that class's rows."
            )
        twin = None if isinstance(model, BaseSVM) else kernel_svm_from_sklearn(model)
        self.fitted = _fitted_parameters(model, twin or model)
        self.is_recorded = "epsilon" in getattr(model, "_fitted", {})  # and so met `self.tol`
        self._theirs = twin is not None
        model = twin or model
        self.estimator = model
        self.model = model._model()
        X = computed(X)
        y = computed(y)
        self.function = model._callable and model._callable[0]
        n_rows = _validation.count_rows(X)
        shape = (n_rows,) if self.function else tuple(np.shape(X))
        if shape != tuple(model.shape_fit_)[: max(len(shape), 1)]:
            raise mismatch(f"X has shape {shape}, and the fit had {tuple(model.shape_fit_)}")
        if not self.function:
            X = _validation.check_samples(model, X, reset=False)
        self.is_sparse = sp.issparse(X)
        self.weights = _validation.check_weights(computed(sample_weight), n_rows)
        self.nu = self.model.formulation.startswith("nu_")
        self.targets = np.zeros(n_rows)
        self.bounds = self.weights
        if is_classifier(model):
            self.labels = _encode(model.classes_, _validation.check_targets(model, y, n_rows))
            if use_class_weight:
                self.bounds = self.weights * model.class_weight_[self.labels]
        elif is_regressor(model):
            self.targets = _validation.check_targets(model, y, n_rows, np.float64)
        self.bounds = box_bounds(self.fitted.get("C", 1.0), self.bounds)
        self.tol = float(model.tol)
        if is_regressor(model):  # small targets scale it down
            parameters = Parameters("epsilon_svr", tol=self.tol)
            targets = make_targets(parameters, self.targets, self.weights)
            self.tol = (
                FORMULATIONS["epsilon_svr"].pose(parameters, targets).problems.variants[0].tol
            )
        self._coef = self.model.by_output()
        self.support = self._locate_support(X)
        self._prepare_kernel(X)

    def coefficients(self, problem: int, rows: Indices) -> Floats:
        """A problem's signed coefficients on `rows`, which ascend and hold its support."""
        entries = slice(*self._coef.indptr[problem : problem + 2])
        coef = np.zeros(len(rows))
        used = self.support[self._coef.indices[entries]]
        coef[np.searchsorted(rows, used)] = self._coef.data[entries]
        return coef

    def expand(self, rows: Indices, coef: Floats, intercept: float) -> tuple[Floats, float]:
        """The decision values on `rows`, and |w|^2."""
        rows = rows.astype(np.int32)
        used = np.flatnonzero(coef)
        sums = np.zeros(len(rows))
        if len(used):
            sums = self._kernel.product(rows, rows[used], coef[used, None])[:, 0]
        return sums + (intercept + self._along_centre[rows] @ coef), float(coef @ sums)

    def _locate_support(self, X: Any) -> Indices:
        support: Indices = self.estimator.support_
        cause = self._disagreement(X, support)
        if cause is None:
            return support
        # scikit-learn numbers only the rows that have weight.
        kept = np.flatnonzero(self.weights)
        if self._theirs and support.max(initial=0) < len(kept):
            support = kept[support]
            if self._disagreement(X, support) is None:
                return support
        raise mismatch(cause)

    def _disagreement(self, X: Any, support: Indices) -> str | None:
        vectors = self.model.vectors
        n_support = self.model.n_support
        if len(support) and vectors is not None:
            error = abs(X[support] - vectors).max()
            if error > _SAME_ROWS * abs(vectors).max():
                return "X[support_] differs from support_vectors_"
        if n_support is not None:
            labels = np.repeat(np.arange(len(n_support)), n_support)
            if (self.labels[support] != labels).any():
                return "the labels of the support vectors differ from those of the fit"
        if not self.bounds[support].all():
            return "a support vector has no weight in sample_weight"
        return None

    def _prepare_kernel(self, X: Any) -> None:
        kernel = self.model.kernel
        n_threads = thread_count(self.estimator.n_threads)
        self.samples: Samples | None = None
        self._kernel: KernelBlocks
        self._along_centre = np.zeros(len(self.weights))
        if kernel.kind.given:
            matrix = _validation.call_kernel(self.function, X, X) if self.function else X
            self._kernel = GivenBlocks(matrix)
            return
        self.samples = samples = to_samples(X, n_threads)
        # Coefficients that sum to 0 give the same w from any origin m: w.x = w.(x - m) + w.m.
        if kernel.kind.linear and self.model.formulation != "one_class":
            samples, self._along_centre, _ = samples.near_origin(n_threads)
        self._kernel = tiled_blocks(kernel, samples, samples, n_threads)


def _encode(classes: Any, y: Any) -> Indices:
    seen, labels = np.unique(y, return_inverse=True)
    if seen.tolist() != classes.tolist():
        raise mismatch(f"y has the labels {seen}, and the fit had {classes}")
    return labels
