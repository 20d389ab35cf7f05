"""Kernel expansions in ONNX's general operators, for models that skl2onnx has no converter for.

They are computed in float64, as their coefficients can be large and cancel.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
import scipy.sparse as sp
from onnx import TensorProto
from skl2onnx.common.data_types import guess_proto_type

from svmfast._common._types import Floats
from svmfast._gram._kernels import Kernel

# Those that follow from one matrix product.
KERNELS = "linear", "poly", "rbf", "sigmoid"


def check_kernel(model: Any, kernel: Any, known: Collection[str]) -> None:
    if callable(kernel) or kernel not in known:
        name = "a callable" if callable(kernel) else f"the {kernel}"
        raise ValueError(
            f"{type(model).__name__} with {name} kernel cannot be converted to ONNX. These "
            f"kernels can: {', '.join(known)}."
        )


class Graph:
    """Adds one operator's nodes. A value is a name in the graph, or a float64 constant."""

    def __init__(self, scope: Any, container: Any) -> None:
        self._scope, self._container = scope, container

    def read(self, variable: Any) -> str:
        return self.node("Cast", variable.full_name, to=TensorProto.DOUBLE)

    def node(self, kind: str, *values: Any, output: str | None = None, **attributes: Any) -> str:
        output = output or self._scope.get_unique_variable_name(kind)
        name = self._scope.get_unique_operator_name(kind)
        self._container.add_node(kind, [*map(self._name, values)], output, name=name, **attributes)
        return output

    def write(self, value: str, output: Any) -> None:
        self.node("Cast", value, output=output.full_name, to=guess_proto_type(output.type))

    def _name(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = np.asarray(value, np.float64)
        name: str = self._scope.get_unique_variable_name("constant")
        self._container.add_initializer(name, TensorProto.DOUBLE, array.shape, array.ravel())
        return name


def expansion(graph: Graph, X: str, kernel: Kernel, vectors: Any, coef: Floats) -> str:
    """K(X, vectors) @ coef."""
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


def ridge_graph(graph: Graph, X: str, ridge: Any) -> str:
    name = "poly" if ridge.kernel == "polynomial" else ridge.kernel
    check_kernel(ridge, name, KERNELS)
    vectors, coef = ridge.X_fit_, ridge.dual_coef_.reshape(ridge.X_fit_.shape[0], -1)
    kernel = Kernel(name, ridge._gamma(vectors), ridge.degree, ridge.coef0)
    return expansion(graph, X, kernel, vectors, coef)
