"""Joining a fitted SVM to its training data again."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier

from svmfast._data._check import count_rows
from svmfast._data._containers import computed
from svmfast._diagnose._decision_values import (
    CallableValues,
    DecisionValues,
    FormulaValues,
    PrecomputedValues,
)
from svmfast._dual._formulations import FORMULATIONS, Parameters, box_bounds, make_targets
from svmfast._estimators._from_sklearn import kernel_svm_from_sklearn
from svmfast._estimators._kernel_svm import KernelSVM
from svmfast._estimators._validation import check_targets, check_weights, check_X
from svmfast._kernel._user_function import own_rows
from svmfast._parallel._context import Context
from svmfast._parallel._threads import thread_count
from svmfast._types import Floats, Indices

# A transformer may round `transform` and `fit_transform` differently. This share covers that.
_SAME_ROWS = 1e-12


def mismatch(cause: str) -> ValueError:
    return ValueError(f"This is not the model's training set: {cause}.")


class FittedSVM:
    """A kernel SVM of either library, with the checked data of its fit.

    `weights`, `bounds` (on alpha; 0 drops the row), and `labels` (class numbers) or `targets` have
    an entry for each row of X. Raises ValueError if the data cannot be that of the fit.
    """

    def __init__(
        self, svm: Any, X: Any, y: Any, sample_weight: Any, *, use_class_weight: bool = True
    ) -> None:
        if is_classifier(svm) and svm.dual_coef_.shape[0] != len(svm.classes_) - 1:
            raise ValueError(
                "The model lost a class that had no weight, and its pairs are amiss. Fit it "
                "without that class's rows."
            )
        self._is_sklearns = not isinstance(svm, KernelSVM)
        estimator = kernel_svm_from_sklearn(svm) if self._is_sklearns else svm
        self.estimator: Any = estimator
        self.model = estimator._model()
        self.formulation = FORMULATIONS[self.model.formulation]
        self.parameters = _fitted_parameters(svm, self.formulation.parameters)
        self._function = None
        if estimator._callable is not None:
            self._function, _ = estimator._callable
        kernel_name = self.model.kernel.name if self._function is None else "callable"
        self.title = f"{type(svm).__name__} with the {kernel_name} kernel"

        X = self._check_samples(computed(X))
        n_rows = count_rows(X)
        self.is_sparse = sp.issparse(X)
        self.weights = check_weights(sample_weight, n_rows)
        self.tol = float(estimator.tol)  # what a fit of ours aims at on this data
        row_weights = self.weights
        if self.formulation.task == "classification":
            self.labels = encode_labels(estimator.classes_, check_targets(estimator, y, n_rows))
            if use_class_weight:
                row_weights = self.weights * estimator.class_weight_[self.labels]
        elif self.formulation.task == "regression":
            self.targets: Floats = check_targets(estimator, y, n_rows, np.float64)
            self.tol = _regression_tol(self.tol, self.targets, self.weights)
        self.bounds = box_bounds(self.parameters.get("C", 1.0), row_weights)
        # Other solvers take tol as it is, and their fits record no parameters.
        is_our_fit = "epsilon" in getattr(svm, "_fitted", {})
        self.solver_tol = self.tol if is_our_fit else float(estimator.tol)

        self._coef = self.model.by_output()
        self.support = self._locate_support(X)
        self.values = self._decision_values(X)

    def coefficients(self, problem: int, rows: Indices) -> Floats:
        """A problem's signed coefficients on `rows`, which ascend and hold its support."""
        entries = slice(self._coef.indptr[problem], self._coef.indptr[problem + 1])
        coef = np.zeros(len(rows))
        used = self.support[self._coef.indices[entries]]
        coef[np.searchsorted(rows, used)] = self._coef.data[entries]
        return coef

    def _check_samples(self, X: Any) -> Any:
        """A callable kernel's samples may be anything, and stay as they are."""
        fitted_shape = tuple(self.estimator.shape_fit_)
        shape = tuple(np.shape(X)) if self._function is None else (count_rows(X),)
        if shape != fitted_shape[: len(shape)]:
            raise mismatch(f"X has shape {shape}, and the fit had {fitted_shape}")
        if self._function is not None:
            return X
        return check_X(self.estimator, X, reset=False, in_place=False)

    def _locate_support(self, X: Any) -> Indices:
        support: Indices = self.estimator.support_
        cause = self._disagreement(X, support)
        if cause is None:
            return support
        # scikit-learn numbers only the rows that have weight.
        kept = np.flatnonzero(self.weights)
        if self._is_sklearns and support.max(initial=0) < len(kept):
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

    def _decision_values(self, X: Any) -> DecisionValues:
        context = Context(thread_count(self.estimator.n_threads))
        is_kept = self.bounds > 0
        if self._function is not None:
            saw_every_row = self._is_sklearns or is_kept.all()
            as_fitted = X if saw_every_row else own_rows(X, is_kept)
            return CallableValues(self._function, X, as_fitted, is_kept, context)
        if self.model.kernel.kind.precomputed:
            return PrecomputedValues(X, is_kept, context)
        return FormulaValues(self.model, X, is_kept, context)


def _fitted_parameters(svm: Any, names: tuple[str, ...]) -> dict[str, float]:
    """As the fit recorded them, or else as they are now."""
    recorded = getattr(svm, "_fitted", {})
    values = {name: float(recorded.get(name, getattr(svm, name))) for name in names}
    if hasattr(svm, "nu_"):
        values["nu"] = float(svm.nu_)
    return values


def _regression_tol(tol: float, targets: Floats, weights: Floats) -> float:
    """Targets with a small spread scale it down."""
    parameters = Parameters("epsilon_svr", tol=tol)
    posed = FORMULATIONS["epsilon_svr"].pose(parameters, make_targets(parameters, targets, weights))
    return posed.problems.variants[0].tol


def encode_labels(classes: Any, y: Any) -> Indices:
    seen, labels = np.unique(y, return_inverse=True)
    if seen.tolist() != classes.tolist():
        raise mismatch(f"y has the labels {seen}, and the fit had {classes}")
    return labels
