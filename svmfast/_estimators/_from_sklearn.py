"""One of scikit-learn's seven SVMs as our estimator of the same name."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from svmfast._estimators._classification import SVC, NuSVC
from svmfast._estimators._copies import with_settings_of
from svmfast._estimators._kernel_svm import KernelSVM
from svmfast._estimators._linear_svm import LinearSVM
from svmfast._estimators._outliers import OneClassSVM
from svmfast._estimators._regression import SVR, NuSVR
from svmfast._estimators._sklearn_private import read_sklearn_svm, sklearn_class
from svmfast._kernel._kernels import Kernel

# Our classes, by the name of their formulation.
KERNEL_SVMS: dict[str, Any] = {
    cls._formulation: cls for cls in (SVC, NuSVC, OneClassSVM, SVR, NuSVR)
}


def our_kernel_svm_class(estimator: Any) -> Any:
    """Our class for one of scikit-learn's kernel SVMs, or None for anything else."""
    for our_class in KERNEL_SVMS.values():
        if isinstance(estimator, sklearn_class(our_class.__name__)):
            return our_class
    return None


def kernel_svm_from_sklearn(theirs: Any) -> KernelSVM:
    """Our estimator with a copy of the public attributes of their fit."""
    check_is_fitted(theirs)
    ours: KernelSVM = unfitted_svm_from_sklearn(theirs, our_kernel_svm_class(theirs))
    attributes, gamma, training_rows = read_sklearn_svm(theirs)
    if sp.issparse(attributes["support_vectors_"]) and not len(attributes["support_"]):
        attributes["support_vectors_"].resize(0, theirs.n_features_in_)
    attributes["kkt_gap_"] = np.full(len(theirs.intercept_), np.nan)
    name = "precomputed" if callable(theirs.kernel) else theirs.kernel
    ours._adopt(attributes, Kernel(name, gamma, theirs.degree, theirs.coef0), training_rows)
    return ours


def unfitted_svm_from_sklearn(theirs: Any, our_class: Any) -> Any:
    """A kernel or linear SVM of ours, with their parameters."""
    ours = with_settings_of(theirs, our_class())
    if getattr(ours, "probability", None) == "deprecated":
        ours.probability = False
    # A subclass of theirs may have these two names for purposes of its own.
    ours.n_threads = None
    ours.warm_start = False
    return ours


def linear_svm_from_sklearn(theirs: Any, our_class: Any) -> LinearSVM:
    """Our estimator with a copy of their fit."""
    ours: LinearSVM = our_class._copied(theirs, our_class())
    unknown = np.full(theirs.coef_.shape[0], np.nan) if is_classifier(theirs) else np.nan
    ours.duality_gap_ = getattr(theirs, "duality_gap_", unknown)
    ours.intercept_scaling_ = ours._numeric_scaling
    return ours
