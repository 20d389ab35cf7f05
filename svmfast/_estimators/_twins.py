"""Which of our estimators stands for which of scikit-learn's, and converting a single one."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import sklearn.kernel_ridge
from sklearn.base import is_classifier
from sklearn.metrics.pairwise import kernel_metrics, pairwise_kernels
from sklearn.utils.validation import check_is_fitted

from svmfast._estimators._attributes import model_of
from svmfast._estimators._base import BaseSVM
from svmfast._estimators._classification import SVC, NuSVC
from svmfast._estimators._export import check_subclass, with_requests
from svmfast._estimators._linear import LinearSVC, LinearSVR, from_linear_twin
from svmfast._estimators._outliers import OneClassSVM
from svmfast._estimators._regression import SVR, NuSVR
from svmfast._estimators._ridge import KernelRidge
from svmfast._estimators._settings import with_settings_of
from svmfast._estimators._sklearn_private import (
    coefficients_in_use,
    narrow_indices,
    read_twin,
    twin_class,
)
from svmfast._kernel._kernels import KINDS, Kernel
from svmfast._model._comparison import check_same_in_libsvm, check_same_values, sample_rows
from svmfast._parallel._threads import serial_blas

ESTIMATORS: dict[str, Any] = {
    cls._formulation: cls for cls in (SVC, NuSVC, OneClassSVM, SVR, NuSVR)
}
TWINS: dict[Any, Any] = {
    **{cls: twin_class(cls.__name__) for cls in (*ESTIMATORS.values(), LinearSVC, LinearSVR)},
    KernelRidge: sklearn.kernel_ridge.KernelRidge,
}
RIDGE_FIT = "X_fit_", "dual_coef_", "n_features_in_", "feature_names_in_"


def is_fitted(estimator: Any) -> bool:
    return any(name.endswith("_") and not name.startswith("__") for name in vars(estimator))


def as_theirs(estimator: Any, ours: Any) -> Any:
    """scikit-learn's twin of an instance of `ours`, fitted or not. They may share arrays."""
    check_subclass(estimator, ours)
    fitted = is_fitted(estimator)
    if fitted and ours is not KernelRidge:
        return with_requests(estimator, ours.to_sklearn(estimator))
    check_kernel(ours, getattr(estimator, "kernel", None))
    twin = with_settings_of(estimator, TWINS[ours]())
    if getattr(estimator, "probability", None) is False and "probability" in twin.get_params():
        twin.probability = TWINS[ours]().probability  # any other value warns at its next fit
    if getattr(twin, "intercept_scaling", None) == "auto":
        twin.intercept_scaling = TWINS[ours]().intercept_scaling
    if fitted:
        _share_ridge(estimator, twin)
        twin.X_fit_ = rows_for_sklearn(estimator)
        if twin.kernel == "chi2":
            twin.gamma = estimator._gamma(twin.X_fit_)
        check_same_ridge(estimator, twin, "scikit-learn")
    return with_requests(estimator, twin)


def check_kernel(ours: Any, kernel: Any) -> None:
    """Refuse a kernel that the twin of the class `ours` lacks."""
    if ours is KernelRidge:
        known = {*kernel_metrics(), "precomputed"}
    else:
        known = {name for name, kind in KINDS.items() if kind.sklearn}
    if isinstance(kernel, str) and kernel not in known:
        raise ValueError(f"scikit-learn's {ours.__name__} has no {kernel} kernel.")


def as_ours(twin: Any, ours: Any) -> Any:
    """An instance of `ours` for its twin, fitted or not. They may share arrays."""
    check_subclass(twin, TWINS[ours])
    if not is_fitted(twin):
        converted = _with_settings(twin, ours)
    elif ours is KernelRidge:
        converted = _share_ridge(twin, _with_settings(twin, ours))
        check_same_ridge(converted, twin, "svmfast")
    elif issubclass(ours, BaseSVM):
        converted = svm_like(twin)
        check_same_svm(converted, "svmfast")
    else:
        converted = from_linear_twin(twin)
    return with_requests(twin, converted)


def svm_like(theirs: Any) -> Any:
    """Our kernel SVM with the coefficients that scikit-learn's predicts from."""
    ours: Any = from_twin(theirs)
    sign = -1 if is_classifier(theirs) and len(theirs.classes_) == 2 else 1
    ours.dual_coef_, ours.intercept_ = (sign * each for each in coefficients_in_use(theirs))
    return ours


def check_same_svm(ours: Any, destination: str) -> None:
    """Refuse a kernel SVM from whose fit the two libraries would predict differently."""
    # `_model` would make the arrays read-only, before any prediction.
    model = model_of(vars(ours), ours._formulation, ours._kernel, type(ours).__name__)
    check_same_in_libsvm(model, destination)


def check_same_ridge(ours: Any, theirs: Any, destination: str) -> None:
    """Likewise for KernelRidge. A callable kernel gives both libraries the same values."""
    if callable(ours.kernel):
        return
    if ours.kernel == "chi2" and sp.issparse(ours.X_fit_):
        raise ValueError("scikit-learn's KernelRidge has no chi2 kernel for sparse X.")
    if ours.kernel == "chi2" and theirs.gamma is None:
        raise ValueError("scikit-learn's KernelRidge needs a gamma for the chi2 kernel.")
    rows = sample_rows(theirs.X_fit_, np.size(theirs.dual_coef_))
    settings = {name: getattr(theirs, name) for name in ("gamma", "degree", "coef0")}
    with serial_blas(), np.errstate(all="ignore"):
        K = pairwise_kernels(rows, theirs.X_fit_, theirs.kernel, filter_params=True, **settings)
        found = K @ theirs.dual_coef_
    check_same_values(ours._outputs(rows), found, ours.dual_coef_, 0.0, destination)


def rows_for_sklearn(ridge: Any) -> Any:
    """`X_fit_` in a form from which scikit-learn computes the kernel in float64."""
    rows = ridge.X_fit_
    if callable(ridge.kernel) or ridge.kernel == "precomputed":
        return rows
    rows = rows.astype(np.float64, copy=sp.issparse(rows))
    narrow_indices(rows)
    return rows


def _with_settings(twin: Any, ours: Any) -> Any:
    converted = with_settings_of(twin, ours())
    if getattr(converted, "probability", None) == "deprecated":
        converted.set_params(probability=False)
    if ours is not KernelRidge:  # a subclass may have these two names for purposes of its own
        converted.n_threads = None
        converted.warm_start = False
    return converted


def _share_ridge(source: Any, target: Any) -> Any:
    vars(target).update({name: value for name, value in vars(source).items() if name in RIDGE_FIT})
    return target


def from_twin(twin: Any) -> BaseSVM | None:
    """Our estimator with the same fit, or None if this is none of scikit-learn's five SVMs."""
    for ours in ESTIMATORS.values():
        if isinstance(twin, twin_class(ours._twin_name)):
            break
    else:
        return None
    check_is_fitted(twin)
    converted: BaseSVM = _with_settings(twin, ours)
    state, gamma, training_rows = read_twin(twin)
    if sp.issparse(state["support_vectors_"]) and not len(state["support_"]):
        state["support_vectors_"].resize(0, twin.n_features_in_)
    state["kkt_gap_"] = np.full(len(twin.intercept_), np.nan)
    name = "precomputed" if callable(twin.kernel) else twin.kernel
    converted._adopt(state, Kernel(name, gamma, twin.degree, twin.coef0), training_rows)
    return converted
