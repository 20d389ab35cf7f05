"""Joining a linear or Nystroem model to its training data again, and solving its problem anew."""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
import sklearn.svm
from sklearn.base import is_classifier

from svmfast._data._class_weights import class_weights
from svmfast._data._table import as_float_rows, as_table
from svmfast._diagnose._fitted import encode_labels
from svmfast._estimators._nystroem import NystroemSVM
from svmfast._estimators._validation import check_targets, check_weights, check_X
from svmfast._linear import _fit as linear
from svmfast._linear._problem import Parameters
from svmfast._model._model import Model
from svmfast._model._predictor import Predictor
from svmfast._nystroem import _fit as nystroem
from svmfast._nystroem._features import Landmarks
from svmfast._nystroem._landmarks import factor_of
from svmfast._parallel._context import Context
from svmfast._parallel._threads import thread_count
from svmfast._types import Floats

# The new fit's gap widens the reported one, so it is this share of the model's tol.
_TIGHTER = 0.1
_USUAL_TOL = 1e-4  # a looser model is still measured against this
_MAX_ITER = 1000


def is_linear_svm(model: Any) -> bool:
    """Ours derive from scikit-learn's."""
    return isinstance(model, NystroemSVM | sklearn.svm.LinearSVC | sklearn.svm.LinearSVR)


class Solution(NamedTuple):
    """A model on the training data. Each array has a column or an entry for each output."""

    values: Floats  # the rows' decision values or predictions
    norms: Floats  # |w|
    penalties: Floats  # with that of the intercept


class FittedLinear:
    """An SVM that is linear in X or in Nystroem's features, with the checked data of its fit.

    `y` has class numbers or targets. A classifier also has `factors`, the classes' weights, and
    `has_weight`, which says whether any of a class's rows has.
    """

    def __init__(self, svm: Any, X: Any, y: Any, sample_weight: Any) -> None:
        self.estimator = svm
        self.X = check_X(svm, X, reset=False, in_place=True)
        n_rows = self.X.shape[0]
        self.weights = check_weights(sample_weight, n_rows)
        self._context = Context(thread_count(getattr(svm, "n_threads", None)))
        has_every_cost = True
        if is_classifier(svm):
            self.y: Any = encode_labels(svm.classes_, check_targets(svm, y, n_rows))
            self.factors = class_weights(svm.class_weight, svm.classes_, self.y, self.weights)
            self.has_weight = np.bincount(self.y, self.weights) > 0
            has_every_cost = bool(self.factors[self.has_weight].all())
        else:
            self.y = check_targets(svm, y, n_rows, np.float64)

        self._landmarks = None
        if isinstance(svm, NystroemSVM):
            self.model = svm._model()
            kernel = self.model.kernel
            vectors = self.model.vectors
            self._landmarks = Landmarks(vectors, factor_of(kernel, vectors, self._context), vectors)
            is_free = not is_classifier(svm) or (kernel.kind.unbounded and has_every_cost)
            self._scaling = math.inf if is_free else 1.0
        else:
            w = as_table(svm.coef_ if sp.issparse(svm.coef_) else np.atleast_2d(svm.coef_))
            intercept = np.zeros(w.shape[0]) + svm.intercept_
            self.model = Model("linear", linear.LINEAR_KERNEL, None, w, intercept)
            scaling = getattr(svm, "intercept_scaling_", svm.intercept_scaling)
            self._scaling = float(scaling) if svm.fit_intercept else 0.0
        self.parameters = _parameters(svm, self._scaling)
        loss = "Crammer and Singer's" if self.parameters.joint else f"the {svm.loss}"
        self.title = f"{type(svm).__name__} with {loss} loss"

    def solution_of(self, model: Model) -> Solution:
        values = Predictor(model, self.X.shape[1], self._context).decision(self.X, self._context)
        w = model.coef if self._landmarks is None else model.coef @ self._landmarks.factor.T
        squares = (w * w).sum(axis=1)
        bias = np.abs(model.intercept) / (self._scaling or math.inf)
        penalties = abs(w).sum(axis=1) + bias if self.parameters.l1 else (squares + bias**2) / 2
        return Solution(values, np.sqrt(squares), penalties)

    def solved_again(self) -> tuple[Solution, Floats]:
        """A new fit of the same problem, on the same features, and its relative duality gaps."""
        if self._landmarks is None:
            rows = as_float_rows(self.X)
            model, report = linear.fit(rows, self.y, self.weights, self.parameters, self._context)
        else:
            parameters = nystroem.Parameters(
                self.parameters._replace(free_intercept=False),  # that fit has its own rule
                *self.model.kernel,
                n_components=len(self._landmarks.factor),
                seed=0,
                landmarks=self._landmarks,
            )
            model, report = nystroem.fit(self.X, self.y, self.weights, parameters, self._context)
        return self.solution_of(model), report.gaps


def _parameters(svm: Any, scaling: float) -> Parameters:
    """`scaling` is that of the intercept: 0 if there is none, and inf if it is free."""
    is_joint = getattr(svm, "multi_class", "ovr") == "crammer_singer"
    return Parameters(
        C=float(svm.C),
        squared=svm.loss.startswith("squared") and not is_joint,
        tol=_TIGHTER * min(svm.tol, _USUAL_TOL),
        max_iter=_MAX_ITER,
        classes=getattr(svm, "classes_", None),
        class_weight=getattr(svm, "class_weight", None),
        epsilon=float(getattr(svm, "epsilon", 0)),
        l1=getattr(svm, "penalty", "l2") == "l1" and not is_joint,
        joint=is_joint,
        bias=1.0 if scaling == math.inf else scaling,
        free_intercept=scaling == math.inf,
    )
