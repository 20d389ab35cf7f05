"""Joining a linear or Nystroem model to its training data again."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp
import sklearn.svm
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from svmfast._data._class_weights import class_weights
from svmfast._diagnose._fitted import encode_labels
from svmfast._estimators._nystroem import NystroemSVM
from svmfast._estimators._validation import check_targets, check_weights
from svmfast._kernel._kernels import Kernel
from svmfast._kernel._operator import every_row
from svmfast._model._model import Model
from svmfast._nystroem._row_blocks import landmark_operator
from svmfast._parallel._context import Context
from svmfast._parallel._threads import thread_count
from svmfast._types import Floats


def is_linear_svm(model: Any) -> bool:
    """Ours derive from scikit-learn's."""
    return isinstance(model, NystroemSVM | sklearn.svm.LinearSVC | sklearn.svm.LinearSVR)


class FittedLinear:
    """An SVM that is linear in X or in Nystroem's features, with the checked data of its fit.

    `values` has the rows' decision values or predictions, with a column for each output. `norms`,
    `penalties` and `intercept` have an entry for each output.
    """

    def __init__(self, svm: Any, X: Any, y: Any, sample_weight: Any) -> None:
        check_is_fitted(svm)
        self.estimator = svm
        values = svm.decision_function(X) if is_classifier(svm) else svm.predict(X)
        n_rows = len(values)
        self.values: Floats = np.asarray(values, float).reshape(n_rows, -1)
        self.weights = check_weights(sample_weight, n_rows)
        self.intercept = np.zeros(self.values.shape[1]) + svm.intercept_
        self.is_joint = getattr(svm, "multi_class", "ovr") == "crammer_singer"
        self.is_squared = svm.loss.startswith("squared") and not self.is_joint
        self.is_l1 = getattr(svm, "penalty", "l2") == "l1" and not self.is_joint
        self.title = f"{type(svm).__name__} with the {svm.loss} loss"
        if self.is_joint:
            self.title = f"{type(svm).__name__} with Crammer and Singer's loss"

        has_both_costs = True
        if is_classifier(svm):
            self.labels = encode_labels(svm.classes_, check_targets(svm, y, n_rows))
            self.factors = class_weights(svm.class_weight, svm.classes_, self.labels, self.weights)
            self.has_weight = np.bincount(self.labels, self.weights) > 0
            has_both_costs = bool(self.factors[self.has_weight].all())
        else:
            self.targets: Floats = check_targets(svm, y, n_rows, np.float64)

        # `scaling` is that of the intercept: 0 if there is none, and inf if it is free.
        if isinstance(svm, NystroemSVM):
            model = svm._model()
            self.kernel = model.kernel
            self.title += f" and the {self.kernel.name} kernel"
            squares = _squared_norms(model, Context(thread_count(svm.n_threads)))
            is_free = not is_classifier(svm) or (self.kernel.kind.unbounded and has_both_costs)
            self.scaling = math.inf if is_free else 1.0
            self.penalties = squares / 2
        else:
            self.kernel = Kernel("linear")
            w = svm.coef_
            w = sp.csr_array(w) if sp.issparse(w) else np.atleast_2d(w)
            squares = (w * w).sum(axis=1)
            scaling = getattr(svm, "intercept_scaling_", svm.intercept_scaling)
            self.scaling = float(scaling) if svm.fit_intercept else 0.0
            self.penalties = abs(w).sum(axis=1) if self.is_l1 else squares / 2
        self.norms = np.sqrt(np.maximum(squares, 0))

    def penalty(self, outputs: slice, stretch: float = 1, shift: float = 0) -> float:
        """Of these outputs, times `stretch` and plus `shift`."""
        power = 1 if self.is_l1 else 2
        penalty = stretch**power * self.penalties[outputs].sum()
        if self.scaling:
            weights = (stretch * self.intercept[outputs] + shift) / self.scaling
            penalty += (np.abs(weights) ** power).sum() / power
        return float(penalty)


def _squared_norms(model: Model, context: Context) -> Floats:
    """|w|^2 = coef' K coef. The features of an indefinite K have its eigenvalues' sizes."""
    K = landmark_operator(model.kernel, model.vectors, context)
    every = every_row(K.shape[0])
    if model.kernel.kind.semidefinite(model.kernel):
        return np.asarray((model.coef.T * K.matmul(every, every, model.coef.T)).sum(axis=0))
    eigenvalues, eigenvectors = np.linalg.eigh(K.block(every, every))
    return np.asarray(np.square(model.coef @ eigenvectors) @ np.abs(eigenvalues))
