"""The Model that the graph of an estimator computes."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted

from svmfast._data._table import as_table
from svmfast._estimators._kernel_svm import KernelSVM
from svmfast._estimators._linear_svm import LinearSVM
from svmfast._estimators._ridge import KernelRidge
from svmfast._interop._onnx._graph import NumPyGraph
from svmfast._interop._onnx._outputs import KERNELS, dense, outputs
from svmfast._kernel._kernels import Kernel
from svmfast._model._comparison import check_same_values, outputs_of, sample_rows
from svmfast._model._model import Model
from svmfast._parallel._blas import serial_blas
from svmfast._parallel._context import Context
from svmfast._types import Floats


class ExportedModel(NamedTuple):
    model: Model  # a linear one has no vectors, and its `coef` is w
    sample_outputs: Floats | None = None  # on some of the estimator's stored rows, if it has any


def _check_kernel(estimator: Any, kernel: Any) -> None:
    if callable(kernel) or kernel not in KERNELS:
        name = "a callable" if callable(kernel) else f"the {kernel}"
        raise ValueError(
            f"{type(estimator).__name__} with {name} kernel cannot be converted to ONNX. These "
            f"kernels can: {', '.join(KERNELS)}."
        )


def exported_model(estimator: Any) -> ExportedModel:
    """Raises ValueError if the graph would give other values than the estimator does."""
    check_is_fitted(estimator)
    if isinstance(estimator, LinearSVM):
        coef, intercept = estimator._weights()
        return ExportedModel(Model("linear", Kernel("linear"), None, dense(coef), intercept))
    is_ridge = isinstance(estimator, KernelRidge)
    model = _ridge_model(estimator) if is_ridge else _svm_model(estimator)
    assert model.vectors is not None
    if not model.vectors.shape[0]:
        zeros = np.zeros((len(model.intercept), model.vectors.shape[1]))
        return ExportedModel(_with_weights(model, zeros))
    rows = sample_rows(model.vectors, model.coef.size)
    expected = estimator._outputs(rows) if is_ridge else outputs_of(model, rows)
    if model.kernel.name == "linear" and isinstance(estimator, KernelSVM):
        # No sum over the vectors is more exact than `coef_`.
        return ExportedModel(_with_weights(model, _weights(estimator, model)), expected)
    exported = model
    with serial_blas(), np.errstate(all="ignore"):
        if model.kernel.name == "linear":
            exported = _with_weights(model, _weights(estimator, model))
        found = outputs(NumPyGraph(), dense(rows), exported)
    check_same_values(expected, found, model.coef, model.intercept, "ONNX")
    return ExportedModel(exported, expected)


def _svm_model(estimator: Any) -> Model:
    model: Model = estimator._model()
    kernel = model.kernel.name
    if getattr(estimator, "_callable", None) is not None:
        kernel, _ = estimator._callable
    _check_kernel(estimator, kernel)
    return model


def _ridge_model(ridge: Any) -> Model:
    name = "poly" if ridge.kernel == "polynomial" else ridge.kernel
    _check_kernel(ridge, name)
    vectors = as_table(ridge.X_fit_)
    kernel = Kernel(name, ridge._gamma(vectors), ridge.degree, ridge.coef0)
    coef = np.asarray(ridge.dual_coef_, np.float64).reshape(vectors.shape[0], -1).T
    return Model("ridge", kernel, vectors, coef, np.zeros(len(coef)))


def _weights(estimator: Any, model: Model) -> Floats:
    """A linear kernel's w, with a row for each output, as the estimator itself finds it."""
    assert model.vectors is not None
    if isinstance(estimator, KernelRidge):
        w = estimator._feature_weights(model.coef.T)
        return np.asarray(model.coef @ model.vectors) if w is None else w.T
    return dense(model.primal_weights(Context(1)))


def _with_weights(model: Model, weights: Floats) -> Model:
    return model._replace(kernel=Kernel("linear"), vectors=None, coef=weights)
