"""Finding the SVM inside a user's model, and telling whether it can be diagnosed."""

from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from svmfast._diagnose._fitted_linear import is_linear_svm
from svmfast._estimators._from_sklearn import our_kernel_svm_class
from svmfast._estimators._kernel_svm import KernelSVM
from svmfast._types import Floats


def unwrap(model: Any, X: Any, y: Any = None) -> tuple[Any, Any, Any]:
    """The estimator inside any searches, pipelines and transformed targets, with X and y as they
    reach it."""
    if hasattr(model, "best_estimator_"):
        return unwrap(model.best_estimator_, X, y)
    if isinstance(model, Pipeline):
        if len(model) > 1:
            X = model[:-1].transform(X)
        return unwrap(model[-1], X, y)
    if isinstance(model, TransformedTargetRegressor):
        check_is_fitted(model)
        if y is not None:
            y = np.ravel(model.transformer_.transform(np.asarray(y, float).reshape(-1, 1)))
        return unwrap(model.regressor_, X, y)
    check_refitted(model)
    return model, X, y


def in_target_units(model: Any, values: Floats) -> Floats:
    """Predictions of the estimator that `unwrap` finds, as the whole model gives them."""
    if hasattr(model, "best_estimator_"):
        return in_target_units(model.best_estimator_, values)
    if isinstance(model, Pipeline):
        return in_target_units(model[-1], values)
    if isinstance(model, TransformedTargetRegressor):
        column = in_target_units(model.regressor_, values).reshape(-1, 1)
        return np.asarray(model.transformer_.inverse_transform(column)).reshape(values.shape)
    return values


def check_refitted(model: Any) -> None:
    """Refuse a search that has no best estimator."""
    if hasattr(model, "refit"):
        check_is_fitted(model)
        if not model.refit:
            raise ValueError(f"This {type(model).__name__} has no model. Fit it with refit=True.")


def _is_kernel_svm(model: Any) -> bool:
    return isinstance(model, KernelSVM) or our_kernel_svm_class(model) is not None


def knows_its_rows(model: Any) -> bool:
    """Whether this is a kernel SVM that records which training rows are its support vectors."""
    is_whole = not getattr(model, "n_removed_", 0)
    return _is_kernel_svm(model) and is_whole and getattr(model, "_loaded", None) is None


def check_svm(model: Any) -> None:
    """Refuse a model that cannot be checked against its training data."""
    if is_linear_svm(model):
        check_is_fitted(model)
        return
    advice = ""
    if hasattr(model, "classes_") and hasattr(model, "decision_function"):
        advice = " svmfast.plot.margins takes it."
    if not _is_kernel_svm(model):
        raise TypeError(
            "Expected a fitted kernel SVM, linear SVM or Nystroem model, of svmfast or "
            "scikit-learn, alone or in a pipeline or refitted search; got "
            f"{type(model).__name__}.{advice}"
        )
    check_is_fitted(model)
    if getattr(model, "n_removed_", 0):
        raise ValueError(
            "This model was compressed: its coefficients imitate another model's, and solve no "
            f"dual problem. Diagnose the original, and see this one's agreement_.{advice}"
        )
    if not knows_its_rows(model):
        raise ValueError(
            "A LIBSVM model file records neither C nor which rows are its support vectors, so a "
            f"model loaded from one cannot be checked against its training data.{advice}"
        )
