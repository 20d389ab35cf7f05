"""Taking over a model that scikit-learn fitted."""

from typing import Any

from svmfast._estimators._base import BaseSVM
from svmfast._estimators._twins import from_twin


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
    converted = from_twin(model)
    if converted is None:
        raise TypeError(
            "from_sklearn takes an SVC, NuSVC, SVR, NuSVR or OneClassSVM from sklearn.svm; got "
            f"{type(model).__module__}.{type(model).__name__}."
        )
    return converted
