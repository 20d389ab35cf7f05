"""A fitted kernel SVM as scikit-learn's estimator of the same name."""

from typing import Any

from svmfast._common._sklearn_private import build_twin


def kernel_svm_to_sklearn(estimator: Any) -> Any:
    model = estimator._model()
    function, rows = estimator._callable or (None, None)
    kernel = function or model.kernel.kind.sklearn
    if kernel is None:
        raise ValueError(f"scikit-learn's SVMs have no {model.kernel.name} kernel.")
    twin = build_twin(estimator, estimator._twin_name, model, rows)
    return twin.set_params(kernel=kernel, degree=model.kernel.degree, coef0=model.kernel.coef0)
