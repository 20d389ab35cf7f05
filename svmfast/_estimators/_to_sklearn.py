"""A fitted kernel SVM as scikit-learn's estimator of the same name."""

from typing import Any

from svmfast._estimators._copies import with_requests
from svmfast._estimators._sklearn_private import build_sklearn_svm
from svmfast._estimators._subclasses import check_subclass, public_class
from svmfast._model._comparison import check_same_in_libsvm


def kernel_svm_to_sklearn(estimator: Any) -> Any:
    """It shares no array with `estimator`. Raises ValueError if it would predict differently."""
    our_class = public_class(estimator)
    check_subclass(estimator, our_class)
    model = estimator._model()
    check_tied_votes(estimator)
    if estimator._callable is None:
        kernel = model.kernel.kind.sklearn
        training_rows = None
    else:
        kernel, training_rows = estimator._callable
    if kernel is None:
        raise ValueError(f"scikit-learn's SVMs have no {model.kernel.name} kernel.")
    check_same_in_libsvm(model, "scikit-learn")
    converted = build_sklearn_svm(estimator, our_class.__name__, model, training_rows)
    converted.set_params(kernel=kernel, degree=model.kernel.degree, coef0=model.kernel.coef0)
    return with_requests(estimator, converted)


def check_tied_votes(estimator: Any) -> None:
    """Refuse a model from a LIBSVM file that breaks ties otherwise than by the lowest label."""
    if estimator._loaded is None:
        return
    order = list(estimator._loaded.get("label_order", ()))
    if len(order) > 2 and order != sorted(order):
        raise ValueError(
            "This model gives tied votes to the earlier label of its LIBSVM file, and a converted "
            "one would give them to the lowest. Fit it again, or keep svmfast's model."
        )
