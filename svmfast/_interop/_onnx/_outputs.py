"""A model's outputs, K(X, vectors) @ coef + intercept, from ONNX's general operators.

They compute in float64. ONNX's SVM operators have only float32, in which large coefficients and
unscaled columns cancel to noise.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from svmfast._data._samples import as_stored
from svmfast._estimators._base import BaseSVM
from svmfast._estimators._linear import LinearSVM
from svmfast._estimators._ridge import KernelRidge
from svmfast._estimators._validation import own_table
from svmfast._interop._onnx._graph import NumPyGraph
from svmfast._kernel._kernels import Kernel
from svmfast._model._comparison import check_same_values, outputs_of, sample_rows
from svmfast._model._model import Model
from svmfast._parallel._threads import serial_blas
from svmfast._types import Floats, Table

# Each follows from one matrix product.
_KERNELS = "linear", "poly", "rbf", "sigmoid"
# A squared distance from dot products is off by the rounding of the squares. Up to this many times
# 1 / gamma, that leaves the kernel twelve digits.
_MAX_SQUARE = 1e4


def check_kernel(estimator: Any, kernel: Any) -> None:
    if callable(kernel) or kernel not in _KERNELS:
        name = "a callable" if callable(kernel) else f"the {kernel}"
        raise ValueError(
            f"{type(estimator).__name__} with {name} kernel cannot be converted to ONNX. These "
            f"kernels can: {', '.join(_KERNELS)}."
        )


def exported_model(estimator: Any) -> tuple[Model, Floats | None]:
    """The Model for the graph, and its outputs on some stored rows, if it has any.

    A linear one has no vectors, and its `coef` is w. Raises if the graph would give other values.
    """
    check_is_fitted(estimator)
    if isinstance(estimator, LinearSVM):
        coef, intercept = estimator._weights()
        return Model("linear", Kernel("linear"), None, _dense(coef), intercept), None
    is_ridge = isinstance(estimator, KernelRidge)
    model = _ridge_model(estimator) if is_ridge else _svm_model(estimator)
    assert model.vectors is not None
    if not model.vectors.shape[0]:
        zeros = np.zeros((len(model.intercept), model.vectors.shape[1]))
        return _with_weights(model, zeros), None
    rows = sample_rows(model.vectors, model.coef.size)
    expected = estimator._outputs(rows) if is_ridge else outputs_of(model, rows)
    if model.kernel.name == "linear" and isinstance(estimator, BaseSVM):
        # No sum over the vectors is more exact than `coef_`.
        return _with_weights(model, _weights(estimator, model)), expected
    exported = model
    with serial_blas(), np.errstate(all="ignore"):
        if model.kernel.name == "linear":
            exported = _with_weights(model, _weights(estimator, model))
        found = outputs(NumPyGraph(), _dense(rows), exported)
    check_same_values(expected, found, model.coef, model.intercept, "ONNX")
    return exported, expected


def _svm_model(estimator: Any) -> Model:
    model: Model = estimator._model()
    function = getattr(estimator, "_callable", None)
    check_kernel(estimator, function[0] if function else model.kernel.name)
    return model


def _ridge_model(ridge: Any) -> Model:
    name = "poly" if ridge.kernel == "polynomial" else ridge.kernel
    check_kernel(ridge, name)
    vectors = own_table(ridge.X_fit_)
    kernel = Kernel(name, ridge._gamma(vectors), ridge.degree, ridge.coef0)
    coef = np.asarray(ridge.dual_coef_, np.float64).reshape(vectors.shape[0], -1).T
    return Model("ridge", kernel, vectors, coef, np.zeros(len(coef)))


def _weights(estimator: Any, model: Model) -> Floats:
    """A linear kernel's w, with a row for each output, as the estimator itself finds it."""
    assert model.vectors is not None
    if isinstance(estimator, KernelRidge):
        w = estimator._feature_weights(model.coef.T)
        return np.asarray(model.coef @ model.vectors) if w is None else w.T
    return _dense(model.weights(model.centred(as_stored(model.vectors), 1), 1))


def _with_weights(model: Model, weights: Floats) -> Model:
    return model._replace(kernel=Kernel("linear"), vectors=None, coef=weights)


def outputs(graph: Any, X: Any, model: Model) -> Any:
    """A column for each output of an `exported_model`."""
    if model.vectors is None:
        sums = graph.node("MatMul", X, model.coef.T)
    elif model.n_support is None or len(model.n_support) == 2:
        sums = _kernel_sums(graph, X, model.kernel, model.vectors, model.coef)
    else:
        sums = _pair_sums(graph, X, model)
    return graph.node("Add", sums, model.intercept)


def _pair_sums(graph: Any, X: Any, model: Model) -> Any:
    """Each class's vectors give a sum against each other class, and a pair adds two of those."""
    assert model.n_support is not None
    assert model.vectors is not None
    n_classes = len(model.n_support)
    ends = np.cumsum(model.n_support)
    by_class = [
        _kernel_sums(graph, X, model.kernel, model.vectors[start:end], model.coef[:, start:end])
        for start, end in zip(ends - model.n_support, ends, strict=True)
    ]
    sums = graph.node("Concat", *by_class, axis=1)
    first, second = np.triu_indices(n_classes, 1)
    of_first = graph.columns(sums, first * (n_classes - 1) + second - 1)
    of_second = graph.columns(sums, second * (n_classes - 1) + first)
    return graph.node("Add", of_first, of_second)


def _kernel_sums(graph: Any, X: Any, kernel: Kernel, table: Table, coef: Floats) -> Any:
    node = graph.node
    vectors = _dense(table)
    if not len(vectors):
        return node("MatMul", X, np.zeros((vectors.shape[1], len(coef))))
    if kernel.name == "rbf":
        K = node("Exp", node("Mul", _distances(graph, X, vectors, kernel.gamma), -kernel.gamma))
    else:
        inner = node("Add", node("MatMul", X, kernel.gamma * vectors.T), kernel.coef0)
        K = node("Pow", inner, kernel.degree) if kernel.name == "poly" else node("Tanh", inner)
    return node("MatMul", K, coef.T)


def _distances(graph: Any, X: Any, vectors: Floats, gamma: float) -> Any:
    """Squared distances: from one product of centred rows, and from differences in each column
    whose squares would still cancel."""
    node = graph.node
    centre = np.median(vectors, axis=0)
    centred = vectors - centre
    wide = gamma * np.square(centred).max(axis=0) > _MAX_SQUARE
    centred[:, wide] = 0
    moved = node("Sub", X, centre)
    own = node("MatMul", node("Mul", moved, moved), np.where(wide, 0.0, 1.0)[:, None])
    squares = node("Add", own, np.square(centred).sum(axis=1))
    squares = node("Sub", squares, node("MatMul", moved, 2 * centred.T))
    for column in np.flatnonzero(wide):
        difference = node("Sub", graph.columns(X, [column]), vectors[:, column])
        squares = node("Add", squares, node("Mul", difference, difference))
    return squares


def _dense(table: Any) -> Floats:
    return np.asarray(table.toarray() if sp.issparse(table) else table, np.float64)
