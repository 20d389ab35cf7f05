"""Converting one estimator to the class of the same name in the other library."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import sklearn.kernel_ridge
from sklearn.base import is_classifier
from sklearn.metrics.pairwise import kernel_metrics, pairwise_kernels

from svmfast._estimators._attributes import model_of
from svmfast._estimators._copies import with_requests, with_settings_of
from svmfast._estimators._from_sklearn import (
    KERNEL_SVMS,
    kernel_svm_from_sklearn,
    linear_svm_from_sklearn,
    unfitted_svm_from_sklearn,
)
from svmfast._estimators._kernel_svm import KernelSVM
from svmfast._estimators._linear import LinearSVC, LinearSVR
from svmfast._estimators._probabilities import refuse_probabilities
from svmfast._estimators._ridge import KernelRidge
from svmfast._estimators._sklearn_private import coefficients_in_use, narrow_indices, sklearn_class
from svmfast._estimators._subclasses import check_subclass
from svmfast._kernel._kernels import KINDS
from svmfast._model._comparison import check_same_in_libsvm, check_same_values, sample_rows
from svmfast._parallel._blas import serial_blas

# scikit-learn's class for each of ours that has one.
SKLEARN_CLASSES: dict[Any, Any] = {
    **{cls: sklearn_class(cls.__name__) for cls in (*KERNEL_SVMS.values(), LinearSVC, LinearSVR)},
    KernelRidge: sklearn.kernel_ridge.KernelRidge,
}
# What a fit of KernelRidge sets, in both libraries.
RIDGE_ATTRIBUTES = "X_fit_", "dual_coef_", "n_features_in_", "feature_names_in_"


def is_fitted(estimator: Any) -> bool:
    return any(name.endswith("_") and not name.startswith("__") for name in vars(estimator))


def estimator_to_sklearn(ours: Any, our_class: Any) -> Any:
    """For an instance of `our_class`, fitted or not. The result may share its arrays."""
    check_subclass(ours, our_class)
    if not is_fitted(ours):
        theirs = _unfitted_to_sklearn(ours, our_class)
    elif our_class is KernelRidge:
        theirs = _ridge_to_sklearn(ours)
    else:
        theirs = our_class.to_sklearn(ours)
    return with_requests(ours, theirs)


def estimator_from_sklearn(theirs: Any, our_class: Any) -> Any:
    """An instance of `our_class`, fitted if theirs is. A KernelRidge shares their arrays."""
    check_subclass(theirs, SKLEARN_CLASSES[our_class])
    if our_class is KernelRidge:
        ours = _ridge_from_sklearn(theirs)
    elif not is_fitted(theirs):
        ours = unfitted_svm_from_sklearn(theirs, our_class)
    elif issubclass(our_class, KernelSVM):
        ours = svm_that_predicts_like(theirs)
        check_same_svm(ours, "svmfast")
    else:
        ours = linear_svm_from_sklearn(theirs, our_class)
    return with_requests(theirs, ours)


def _unfitted_to_sklearn(ours: Any, our_class: Any) -> Any:
    check_sklearn_has_kernel(our_class, getattr(ours, "kernel", None))
    if our_class is LinearSVC:
        refuse_probabilities(ours, "scikit-learn's LinearSVC")
    their_class = SKLEARN_CLASSES[our_class]
    theirs = with_settings_of(ours, their_class())
    if getattr(ours, "probability", None) is False and "probability" in theirs.get_params():
        theirs.probability = their_class().probability  # any other value warns at its next fit
    if getattr(theirs, "intercept_scaling", None) == "auto":
        theirs.intercept_scaling = their_class().intercept_scaling
    return theirs


def check_sklearn_has_kernel(our_class: Any, kernel: Any) -> None:
    if our_class is KernelRidge:
        known = {*kernel_metrics(), "precomputed"}
    else:
        known = {name for name, kind in KINDS.items() if kind.sklearn}
    if isinstance(kernel, str) and kernel not in known:
        raise ValueError(f"scikit-learn's {our_class.__name__} has no {kernel} kernel.")


def svm_that_predicts_like(theirs: Any) -> Any:
    """Our kernel SVM, with the private coefficients that scikit-learn's predicts from."""
    ours: Any = kernel_svm_from_sklearn(theirs)
    coef, intercept = coefficients_in_use(theirs)
    is_binary = is_classifier(theirs) and len(theirs.classes_) == 2
    sign = -1 if is_binary else 1
    ours.dual_coef_ = sign * coef
    ours.intercept_ = sign * intercept
    return ours


def check_same_svm(ours: Any, destination: str) -> None:
    """Refuse a kernel SVM from whose fit the two libraries would predict differently."""
    # `_model` would make the arrays read-only, before any prediction.
    model = model_of(vars(ours), ours._formulation, ours._kernel, type(ours).__name__)
    check_same_in_libsvm(model, destination)


def _ridge_to_sklearn(ours: Any) -> Any:
    theirs = _unfitted_to_sklearn(ours, KernelRidge)
    _share_ridge_attributes(ours, theirs)
    theirs.X_fit_ = ridge_rows_for_sklearn(ours)
    if theirs.kernel == "chi2":
        theirs.gamma = ours._gamma(theirs.X_fit_)
    check_same_ridge(ours, theirs, "scikit-learn")
    return theirs


def _ridge_from_sklearn(theirs: Any) -> Any:
    ours = with_settings_of(theirs, KernelRidge())
    if is_fitted(theirs):
        _share_ridge_attributes(theirs, ours)
        check_same_ridge(ours, theirs, "svmfast")
    return ours


def _share_ridge_attributes(source: Any, target: Any) -> None:
    for name, value in vars(source).items():
        if name in RIDGE_ATTRIBUTES:
            vars(target)[name] = value


def ridge_rows_for_sklearn(ridge: Any) -> Any:
    """`X_fit_` in a form from which scikit-learn computes the kernel in float64."""
    rows = ridge.X_fit_
    if callable(ridge.kernel) or ridge.kernel == "precomputed":
        return rows
    rows = rows.astype(np.float64, copy=sp.issparse(rows))
    narrow_indices(rows)
    return rows


def check_same_ridge(ours: Any, theirs: Any, destination: str) -> None:
    """Refuse a KernelRidge from whose fit the two libraries would predict differently."""
    if callable(ours.kernel):  # it gives both the same values
        return
    if ours.kernel == "chi2" and sp.issparse(ours.X_fit_):
        raise ValueError("scikit-learn's KernelRidge has no chi2 kernel for sparse X.")
    if ours.kernel == "chi2" and theirs.gamma is None:
        raise ValueError("scikit-learn's KernelRidge needs a gamma for the chi2 kernel.")
    rows = sample_rows(theirs.X_fit_, np.size(theirs.dual_coef_))
    parameters = {name: getattr(theirs, name) for name in ("gamma", "degree", "coef0")}
    with serial_blas(), np.errstate(all="ignore"):
        K = pairwise_kernels(rows, theirs.X_fit_, theirs.kernel, filter_params=True, **parameters)
        found = K @ theirs.dual_coef_
    check_same_values(ours._outputs(rows), found, ours.dual_coef_, 0.0, destination)
