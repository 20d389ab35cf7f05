"""A model's outputs, K(X, vectors) @ coef + intercept, from ONNX's general operators.

They compute in float64. ONNX's SVM operators have only float32, in which large coefficients and
unscaled columns cancel to noise.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp

from svmfast._kernel._kernels import Kernel
from svmfast._model._model import Model
from svmfast._types import Floats, Table

# Each follows from one matrix product.
KERNELS = "linear", "poly", "rbf", "sigmoid"
# A squared distance from dot products is off by the rounding of the squares. Up to this many times
# 1 / gamma, that leaves the kernel twelve digits.
_MAX_SQUARE = 1e4


def outputs(graph: Any, X: Any, model: Model) -> Any:
    """A column for each output of a Model with one of the KERNELS, or with w."""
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
    vectors = dense(table)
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


def dense(table: Any) -> Floats:
    return np.asarray(table.toarray() if sp.issparse(table) else table, np.float64)
