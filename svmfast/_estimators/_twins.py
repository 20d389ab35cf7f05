"""The five SVMs by formulation, and taking over one that scikit-learn fitted."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import sklearn.svm
from sklearn.utils.validation import check_is_fitted

from svmfast._common._settings import with_settings_of
from svmfast._common._sklearn_private import read_twin
from svmfast._estimators._base import BaseSVM
from svmfast._estimators._classification import SVC, NuSVC
from svmfast._estimators._outliers import OneClassSVM
from svmfast._estimators._regression import SVR, NuSVR
from svmfast._gram._kernels import Kernel

ESTIMATORS: dict[str, Any] = {
    cls._formulation: cls for cls in (SVC, NuSVC, OneClassSVM, SVR, NuSVR)
}


def from_twin(twin: Any) -> BaseSVM | None:
    """Our estimator with the same fit, or None if this is none of scikit-learn's five SVMs."""
    for ours in ESTIMATORS.values():
        if isinstance(twin, getattr(sklearn.svm, ours._twin_name)):
            break
    else:
        return None
    check_is_fitted(twin)
    converted: BaseSVM = with_settings_of(twin, ours())
    if getattr(converted, "probability", None) == "deprecated":
        converted.set_params(probability=False)

    state, gamma, training_rows = read_twin(twin)
    if sp.issparse(state["support_vectors_"]) and not len(state["support_"]):
        state["support_vectors_"].resize(0, twin.n_features_in_)
    state["kkt_gap_"] = np.full(len(twin.intercept_), np.nan)
    name = "precomputed" if callable(twin.kernel) else twin.kernel
    converted._adopt(state, Kernel(name, gamma, twin.degree, twin.coef0), training_rows)
    return converted
