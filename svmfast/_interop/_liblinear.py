"""LinearSVC and LinearSVR to and from LIBLINEAR's model files."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from svmfast._estimators._linear import LinearSVC, LinearSVR
from svmfast._estimators._probabilities import refuse_probabilities
from svmfast._io._linear_model_file import SOLVERS, LinearModelFile, Solver, check_size, linear_file
from svmfast._io._text import MAX_INT, MIN_INT
from svmfast._types import Floats, Indices

# An intercept that decides a tie at 0, and changes no other score.
_TIE_BREAKER = np.finfo(np.float64).tiny


def integer_labels(classes: Any) -> Indices:
    for label in classes.tolist():
        if not (isinstance(label, int | float) and MIN_INT <= label <= MAX_INT):
            raise ValueError(
                f"A LIBSVM model file holds only 32-bit integer labels, not {label!r}. Encode "
                "the labels as integers, for instance with LabelEncoder, and refit."
            )
    return np.asarray(classes, np.int64)


def linear_file_of(estimator: Any, zero_based: bool) -> LinearModelFile:
    """Its labels are in the order in which LIBLINEAR settles ties as the estimator does."""
    check_is_fitted(estimator, "coef_")
    refuse_probabilities(estimator, "A LIBLINEAR model file")
    coef, intercept = estimator._weights()
    check_size(coef.shape[1], coef.shape[0])
    coef = coef.toarray() if sp.issparse(coef) else coef
    if not (np.isfinite(coef).all() and np.isfinite(intercept).all()):
        raise ValueError("A LIBLINEAR model file needs finite coef_ and intercept_.")
    if zero_based:
        if coef[:, 0].any():
            raise ValueError(
                "A LIBLINEAR model file has no index 0. Save with zero_based=False, and write the "
                "data files so too."
            )
        coef = coef[:, 1:]
    bias = -1.0
    if estimator.fit_intercept or intercept.any():
        scaling = estimator.intercept_scaling_
        bias = scaling if math.isfinite(scaling) else 1.0
    classes = integer_labels(getattr(estimator, "classes_", np.empty(0)))
    order = np.array([1, 0]) if len(classes) == 2 else np.arange(len(classes))
    return linear_file(_solver_of(estimator), coef, intercept, bias, classes, order)


def _solver_of(estimator: Any) -> Solver:
    """One that poses the estimator's problem: the dual one, unless `dual` is False."""
    is_joint = getattr(estimator, "multi_class", "ovr") == "crammer_singer"
    loss = "crammer_singer" if is_joint else estimator.loss
    l1 = getattr(estimator, "penalty", "l2") == "l1"
    solvers = [solver for solver in SOLVERS.values() if solver.loss == loss]
    is_dual = estimator.dual is not False
    return min(solvers, key=lambda solver: (solver.l1 != l1, solver.is_dual != is_dual))


def linear_estimator_of(file: LinearModelFile, zero_based: bool) -> LinearSVC | LinearSVR:
    """The estimator that predicts as LIBLINEAR would from `file`."""
    solver = file.solver
    if file.task == "novelty":
        raise ValueError(
            "A one-class model of LIBLINEAR's has no estimator. Use `svmfast predict`."
        )
    # Index 0 has no weight, and a model of no features must still take a column.
    n_added = int(zero_based or not len(file.weights))
    coef = np.pad(file.weights, ((n_added, 0), (0, 0))).T
    intercept = file.intercept
    estimator: Any
    if file.task == "regression":
        estimator = LinearSVR(loss=solver.loss)
        estimator.coef_ = coef[0]
        estimator.duality_gap_ = np.nan
    else:
        estimator = LinearSVC(penalty="l1" if solver.l1 else "l2")
        if solver.is_joint:
            estimator.multi_class = solver.loss
        elif solver.loss != "logistic":
            estimator.loss = solver.loss
        estimator.classes_ = np.sort(file.labels)
        estimator.coef_, intercept = _by_sorted_classes(file, coef, intercept)
        estimator.duality_gap_ = np.full(len(intercept), np.nan)
    estimator.dual = solver.is_dual
    estimator.fit_intercept = file.bias > 0
    if file.bias > 0:
        estimator.intercept_scaling = file.bias
    estimator.intercept_scaling_ = estimator._numeric_scaling
    estimator.intercept_ = intercept if file.bias > 0 or intercept.any() else 0.0
    estimator.n_features_in_ = coef.shape[1]
    estimator.n_iter_ = 0
    return estimator  # type: ignore[no-any-return]


def _by_sorted_classes(
    file: LinearModelFile, coef: Floats, intercept: Floats
) -> tuple[Floats, Floats]:
    """Without an intercept, a row with no known feature ties all classes at 0. LIBLINEAR then
    takes the first label of many, or the second of two, where an estimator takes the lowest."""
    order = np.argsort(file.labels)
    if len(order) == 1:  # the one output must never be positive
        return np.zeros_like(coef), np.zeros(1)
    if len(order) == 2:
        is_turned = order[0] == 0
        factor = (-1 if is_turned else 1) * (2 if file.solver.is_joint else 1)
        coef = factor * coef[:1] + 0.0
        intercept = factor * intercept[:1] + 0.0
        favoured = 0 if is_turned else None
    else:
        coef = coef[order]
        intercept = intercept[order]
        favoured = int(order.argmin()) or None
    if favoured is not None and not intercept.any():
        intercept[favoured] = _TIE_BREAKER
    return coef, intercept
