"""Taking over a model that scikit-learn fitted."""

from typing import Any

from svmfast._estimators._linear import from_linear_twin
from svmfast._estimators._twins import from_twin


def from_sklearn(model: Any) -> Any:
    """Convert a fitted scikit-learn SVM to svmfast's class of the same name, without refitting.

    Parameters
    ----------
    model : estimator
        Any fitted estimator of `sklearn.svm`.

    Returns
    -------
    converted : estimator
        It predicts as `model` does. Its `kkt_gap_` or `duality_gap_` is NaN, since that needs the
        training data.
    """
    converted = from_twin(model) or from_linear_twin(model)
    if converted is None:
        raise TypeError(
            "from_sklearn takes an SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC or LinearSVR "
            f"from sklearn.svm; got {type(model).__module__}.{type(model).__name__}."
        )
    return converted
