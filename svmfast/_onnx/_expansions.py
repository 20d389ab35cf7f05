"""KernelRidge and the Nystroem models, for which skl2onnx has no converter.

Each is K(X, vectors) @ coef + intercept. That is computed in float64 by ONNX's general operators,
as the coefficients can be large and cancel.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
from skl2onnx.common.data_types import Int64TensorType, StringTensorType
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from svmfast._common._types import Floats
from svmfast._estimators._ridge import KernelRidge
from svmfast._gram._kernels import Kernel
from svmfast._onnx._context import options_in_context
from svmfast._onnx._graph import Graph, check_kernel


def shape(operator: Any) -> None:
    model, n_rows = operator.raw_operator, operator.inputs[0].get_first_dimension()
    operator.outputs[-1].type.shape = [n_rows, _parts(model)[2].shape[1]]
    if is_classifier(model):
        kind = StringTensorType if isinstance(model.classes_[0], str) else Int64TensorType
        operator.outputs[0].type = kind([n_rows])


def convert(scope: Any, operator: Any, container: Any) -> None:
    model, graph = operator.raw_operator, Graph(scope, container)
    options_in_context(scope, container, model)  # for its refusals: the scores are always raw
    kernel, vectors, coef, intercept = _parts(model)
    sums = _sums(graph, graph.read(operator.inputs[0]), kernel, vectors, coef)
    values = graph.node("Add", sums, intercept)
    graph.write(values, operator.outputs[-1])
    if is_classifier(model):
        labels = operator.outputs[0]
        classes = graph.constant(model.classes_.tolist(), labels.type)
        places = graph.node("ArgMax", values, axis=1, keepdims=0)
        graph.node("Gather", classes, places, output=labels.full_name)


def _parts(estimator: Any) -> tuple[Kernel, Any, Floats, Floats]:
    """The kernel, vectors, coef and intercept. A classifier gets a column for each class."""
    check_is_fitted(estimator)
    if isinstance(estimator, KernelRidge):
        name: Any = "poly" if estimator.kernel == "polynomial" else estimator.kernel
        vectors, degree = estimator.X_fit_, estimator.degree
        kernel = Kernel(name, estimator._gamma(vectors), degree, estimator.coef0)
        coef, intercept = estimator.dual_coef_.reshape(vectors.shape[0], -1), np.zeros(1)
    else:
        model = estimator._model()
        kernel, vectors, coef, intercept = (
            model.kernel,
            model.vectors,
            model.coef.T,
            model.intercept,
        )
        if is_classifier(estimator) and len(intercept) == 1:
            coef, intercept = coef * [-1, 1], intercept * [-1, 1]
    check_kernel(estimator, kernel.name)
    return kernel, vectors, coef, intercept


def _sums(graph: Graph, X: str, kernel: Kernel, vectors: Any, coef: Floats) -> str:
    node = graph.node
    if kernel.name == "linear":
        return node("MatMul", X, vectors.T @ coef)
    vectors = np.asarray(vectors.toarray() if sp.issparse(vectors) else vectors, np.float64)
    if kernel.name == "rbf":
        centre = vectors.mean(axis=0)  # far from the origin, the squares would cancel
        X, vectors = node("Sub", X, centre), vectors - centre
        own = node("MatMul", node("Mul", X, X), np.ones((len(centre), 1)))
        squares = node("Add", own, np.square(vectors).sum(axis=1))
        squares = node("Sub", squares, node("MatMul", X, 2 * vectors.T))
        K = node("Exp", node("Mul", squares, -kernel.gamma))
    else:
        inner = node("Add", node("MatMul", X, kernel.gamma * vectors.T), kernel.coef0)
        K = node("Pow", inner, kernel.degree) if kernel.name == "poly" else node("Tanh", inner)
    return node("MatMul", K, coef)
