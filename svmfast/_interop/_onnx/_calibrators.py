"""From a classifier's scores to calibrated probabilities, as `_meta/_calibrators.py` does."""

from typing import Any

import numpy as np

from svmfast._interop._onnx._graph import Graph
from svmfast._meta._calibrators import scored_classes


def probabilities(graph: Graph, pair: Any, scores: str) -> str:
    """`scores` has a column for each class of the calibrated classifier's estimator."""
    node = graph.node
    n_classes = len(pair.classes)
    if pair.method == "temperature":
        return node("Softmax", node("Mul", scores, float(pair.calibrators[0].beta_)), axis=1)
    places = scored_classes(pair.estimator, pair.classes, len(pair.calibrators))
    columns = [1] if len(pair.estimator.classes_) == 2 else list(range(len(places)))
    if pair.method == "sigmoid":
        values = _sigmoids(graph, graph.columns(scores, columns), pair.calibrators)
    else:
        each = zip(columns, pair.calibrators, strict=True)
        parts = [_isotonic(graph, graph.columns(scores, [column]), own) for column, own in each]
        values = node("Concat", *parts, axis=1)
    if n_classes == 2:
        return node("Concat", node("Sub", 1, values), values, axis=1)
    values = node("MatMul", values, np.eye(n_classes)[places])
    ones = np.ones((n_classes, 1))
    is_flat = graph.double(node("Not", node("Greater", node("MatMul", values, ones), 0)))
    values = node("Add", values, is_flat)
    return node("Div", values, node("MatMul", values, ones))


def _sigmoids(graph: Graph, scores: str, calibrators: list[Any]) -> str:
    node = graph.node
    slopes, constants = np.array([(each.a_, each.b_) for each in calibrators]).T
    odds = node("Exp", node("Add", node("Mul", scores, slopes), constants))
    return node("Div", 1, node("Add", odds, 1))


def _isotonic(graph: Graph, score: str, calibrator: Any) -> str:
    """The first value, and the share of each rise that lies below the score."""
    node = graph.node
    x = np.asarray(calibrator.X_thresholds_, np.float64)
    y = np.asarray(calibrator.y_thresholds_, np.float64)
    if len(x) == 1:
        return node("Add", node("Mul", score, 0), y[0])
    shares = node("Div", node("Sub", score, x[:-1]), np.diff(x))
    shares = node("Where", node("Less", shares, 0), 0, shares)
    shares = node("Where", node("Greater", shares, 1), 1, shares)
    return node("Add", node("MatMul", shares, np.diff(y)[:, None]), y[0])
