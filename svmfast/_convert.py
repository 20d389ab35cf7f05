"""Taking over a model that scikit-learn fitted."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import sklearn.svm
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from svmfast._common._sklearn_private import read_twin
from svmfast._estimators._base import BaseSVM
from svmfast._estimators._classification import SVC, NuSVC
from svmfast._estimators._outliers import OneClassSVM
from svmfast._estimators._regression import SVR, NuSVR
from svmfast._gram._kernel import Kernel


def from_sklearn(model: Any) -> BaseSVM:
    """Convert a fitted scikit-learn SVM to svmfast's class of the same name, without refitting.

    Parameters
    ----------
    model : estimator
        A fitted SVC, NuSVC, SVR, NuSVR or OneClassSVM from `sklearn.svm`.

    Returns
    -------
    converted : estimator
        It predicts as `model` does. Its `kkt_gap_` is NaN, since that needs the training data.
    """
    for ours in SVC, NuSVC, SVR, NuSVR, OneClassSVM:
        if isinstance(model, getattr(sklearn.svm, ours.__name__)):
            break
    else:
        raise TypeError(
            "from_sklearn takes an SVC, NuSVC, SVR, NuSVR or OneClassSVM from sklearn.svm; got "
            f"{type(model).__module__}.{type(model).__name__}."
        )
    check_is_fitted(model)
    converted: BaseSVM = ours()
    params = clone(model).get_params(deep=False)
    if params.get("probability") == "deprecated":
        params["probability"] = False
    converted.set_params(**{key: params[key] for key in converted.get_params() if key in params})

    state, gamma, training_rows = read_twin(model)
    if sp.issparse(state["support_vectors_"]) and not len(state["support_"]):
        state["support_vectors_"].resize(0, model.n_features_in_)
    converted.__dict__.update(state, kkt_gap_=np.full(len(model.intercept_), np.nan))
    function = callable(model.kernel)
    kernel = Kernel("precomputed" if function else model.kernel, gamma, model.degree, model.coef0)
    converted._set_kernel(kernel, training_rows if function else None)
    return converted
