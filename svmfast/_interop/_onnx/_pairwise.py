"""From the outputs of class pairs to votes, scores and probabilities, as `_model` does.

`values` has a column for each pair, which is positive for its first class.
"""

from typing import Any

import numpy as np
from onnx import GraphProto, TensorProto, helper

from svmfast._interop._onnx._graph import Graph
from svmfast._model._model import pair_index
from svmfast._types import Floats, Indices

# LIBSVM's values, as in _model/_calibration.pyx.
_LEAST_PROBABILITY = 1e-7
_COUPLING_TOLERANCE = 0.005
_LEAST_MAX_PASSES = 100


def votes(graph: Graph, values: str, n_classes: int) -> str:
    """A value of 0 votes for the second class."""
    wins = graph.double(graph.node("Greater", values, 0))
    return _class_totals(graph, wins, graph.node("Sub", 1, wins), n_classes)


def one_vs_rest(graph: Graph, values: str, n_classes: int) -> str:
    """Votes, plus the sum of a class's values squeezed into (-1/3, 1/3). Here a value of 0 votes
    for the first class."""
    node = graph.node
    losses = graph.double(node("Less", values, 0))
    counts = _class_totals(graph, node("Sub", 1, losses), losses, n_classes)
    sums = _class_totals(graph, values, node("Neg", values), n_classes)
    return node("Add", counts, node("Div", sums, node("Mul", node("Add", node("Abs", sums), 1), 3)))


def probabilities(graph: Graph, values: str, sigmoids: Floats, n_classes: int) -> str:
    node = graph.node
    odds = node("Exp", node("Add", node("Mul", values, sigmoids[:, 0]), sigmoids[:, 1]))
    first = node("Div", 1, node("Add", odds, 1))
    first = node("Where", node("Less", first, _LEAST_PROBABILITY), _LEAST_PROBABILITY, first)
    most = 1 - _LEAST_PROBABILITY
    first = node("Where", node("Greater", first, most), most, first)
    second = node("Sub", 1, first)
    if n_classes == 2:
        return node("Concat", first, second, axis=1)
    diagonal = _class_totals(
        graph, node("Mul", second, second), node("Mul", first, first), n_classes
    )
    entries = node("Concat", diagonal, node("Neg", node("Mul", first, second)), axis=1)
    places = n_classes + _pairs(n_classes)
    np.fill_diagonal(places, np.arange(n_classes))
    return _minimum_on_simplex(graph, graph.columns(entries, places), n_classes)


def _pairs(n_classes: int) -> Indices:
    """The pair of each two classes. The diagonal means nothing."""
    classes = np.arange(n_classes)
    return pair_index(classes[:, None], classes, n_classes)


def _class_totals(graph: Graph, for_first: str, for_second: str, n_classes: int) -> str:
    """Each class's sum of what its pairs give it."""
    n_pairs = n_classes * (n_classes - 1) // 2
    places = _pairs(n_classes) + n_pairs * np.tri(n_classes, dtype=int)
    places = places[~np.eye(n_classes, dtype=bool)].reshape(n_classes, -1)
    shares = graph.columns(graph.node("Concat", for_first, for_second, axis=1), places)
    return graph.node("MatMul", shares, np.ones(n_classes - 1))


def _minimum_on_simplex(graph: Graph, form: str, n_classes: int) -> str:
    """The p that minimises p.form.p for each row, by the same passes as `predict_proba` takes."""
    gradient = graph.node("MatMul", form, np.full(n_classes, 1 / n_classes))
    p = graph.node("Add", graph.node("Mul", gradient, 0), 1 / n_classes)
    max_passes = graph.constant(max(_LEAST_MAX_PASSES, n_classes), TensorProto.INT64)
    go_on = graph.constant(True, TensorProto.BOOL)
    minimum = graph.name("probabilities")
    results = [minimum, graph.name("gradient")]
    body = _coupling_pass(graph, form, n_classes)
    graph.add("Loop", [max_passes, go_on, p, gradient], results, body=body)
    return minimum


def _coupling_pass(graph: Graph, form: str, n_classes: int) -> GraphProto:
    """A coordinate step for each class, in the rows that have not converged."""
    body = graph.body()
    node = body.node
    p = body.name("p")
    gradient = body.name("gradient")
    inputs = [body.name("go_on"), p, gradient]
    ones = np.ones((n_classes, 1))
    value = node("MatMul", node("Mul", p, gradient), ones)
    residuals = node("Abs", node("Sub", gradient, value))
    large = body.double(node("Greater", residuals, _COUPLING_TOLERANCE / n_classes))
    unfinished = body.double(node("Greater", node("MatMul", large, ones), 0))
    total = node("MatMul", p, ones)
    for i, unit in enumerate(np.eye(n_classes)):
        row = body.columns(form, i)
        curvature = body.columns(row, [i])
        own_gradient = body.columns(gradient, [i])
        step = node("Div", node("Sub", node("Div", value, total), own_gradient), curvature)
        step = node("Mul", step, unfinished)
        change = node("Add", node("Mul", step, curvature), node("Mul", own_gradient, 2))
        value = node("Add", value, node("Mul", step, change))
        p = node("Add", p, node("Mul", step, unit))
        total = node("Add", total, step)
        gradient = node("Add", gradient, node("Mul", step, row))
    go_on = node("Greater", node("ReduceSum", unfinished, keepdims=0), 0)
    outputs = [go_on, node("Div", p, total), node("Div", gradient, total)]

    def declared(go_on: str, p: str, gradient: str) -> list[Any]:
        """What one pass hands to the next."""
        return [
            helper.make_tensor_value_info(go_on, TensorProto.BOOL, []),
            helper.make_tensor_value_info(p, TensorProto.DOUBLE, [None, n_classes]),
            helper.make_tensor_value_info(gradient, TensorProto.DOUBLE, [None, n_classes]),
        ]

    counter = helper.make_tensor_value_info(body.name("pass"), TensorProto.INT64, [])
    name = body.name("coupling")
    return helper.make_graph(body.nodes, name, [counter, *declared(*inputs)], declared(*outputs))
