"""Which of our estimators stands for which of scikit-learn's, and converting a single one."""

import warnings
from typing import Any

import numpy as np
import scipy.sparse as sp
import sklearn.kernel_ridge
from sklearn.metrics.pairwise import kernel_metrics
from sklearn.utils.validation import check_is_fitted

from svmfast._common._pieces import spaced
from svmfast._common._settings import with_settings_of
from svmfast._common._sklearn_private import read_twin, twin_class
from svmfast._estimators._base import BaseSVM
from svmfast._estimators._classification import SVC, NuSVC
from svmfast._estimators._linear import LinearSVC, LinearSVR, from_linear_twin
from svmfast._estimators._outliers import OneClassSVM
from svmfast._estimators._regression import SVR, NuSVR
from svmfast._estimators._ridge import KernelRidge
from svmfast._gram._kernels import KINDS, Kernel

ESTIMATORS: dict[str, Any] = {
    cls._formulation: cls for cls in (SVC, NuSVC, OneClassSVM, SVR, NuSVR)
}
TWINS: dict[Any, Any] = {
    **{cls: twin_class(cls.__name__) for cls in (*ESTIMATORS.values(), LinearSVC, LinearSVR)},
    KernelRidge: sklearn.kernel_ridge.KernelRidge,
}
RIDGE_FIT = "X_fit_", "dual_coef_", "n_features_in_", "feature_names_in_"
# A converted KernelRidge warns if its predictions move by more than this share of the largest.
_RIDGE_DRIFT = 1e-6
_N_PROBES = 16


def is_fitted(estimator: Any) -> bool:
    return any(name.endswith("_") and not name.startswith("__") for name in vars(estimator))


def as_theirs(estimator: Any, ours: Any) -> Any:
    """scikit-learn's twin of an instance of `ours`, fitted or not. They may share arrays."""
    fitted = is_fitted(estimator)
    if fitted and ours is not KernelRidge:
        return estimator.to_sklearn()
    check_kernel(ours, getattr(estimator, "kernel", None))
    twin = with_settings_of(estimator, TWINS[ours]())
    if getattr(estimator, "probability", None) is False and "probability" in twin.get_params():
        twin.probability = TWINS[ours]().probability  # any other value warns at its next fit
    if fitted:
        _share_ridge(estimator, twin)
        if twin.kernel == "chi2":  # which there takes neither sparse rows nor gamma=None
            if sp.issparse(twin.X_fit_):
                raise ValueError("scikit-learn's KernelRidge has no chi2 kernel for sparse X.")
            twin.gamma = estimator._gamma(twin.X_fit_)
        warn_of_drift(estimator)
    return twin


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
    if is_fitted(twin) and ours is not KernelRidge:
        return from_twin(twin) or from_linear_twin(twin)
    return _share_ridge(twin, _with_settings(twin, ours))


def _with_settings(twin: Any, ours: Any) -> Any:
    converted = with_settings_of(twin, ours())
    if getattr(converted, "probability", None) == "deprecated":
        converted.set_params(probability=False)
    return converted


def _share_ridge(source: Any, target: Any) -> Any:
    vars(target).update({name: value for name, value in vars(source).items() if name in RIDGE_FIT})
    return target


def warn_of_drift(ridge: Any) -> None:
    """With a tiny alpha ours predicts from weights, where others have only sums that cancel."""
    if ridge._primal is None:
        return
    twin = _share_ridge(ridge, with_settings_of(ridge, TWINS[KernelRidge]()))
    rows = spaced(ridge.X_fit_, _N_PROBES)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        ours, theirs = ridge.predict(rows), twin.predict(rows)
    drift = np.abs(ours - theirs).max()
    if drift > _RIDGE_DRIFT * np.abs(ours).max():
        warnings.warn(
            f"A converted KernelRidge loses digits at alpha={ridge.alpha}: its predictions for "
            f"training rows differ from this model's by {drift:.2g}. Scale X or raise alpha.",
            stacklevel=2,
        )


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
