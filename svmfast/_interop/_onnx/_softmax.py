"""From a score for each class to probabilities, as `_model/_softmax.pyx` does."""

import numpy as np
from onnx import TensorProto

from svmfast._interop._onnx._graph import Graph
from svmfast._model._softmax import LEAST_LEAD, MOST_LEAD
from svmfast._types import Floats


def probabilities(graph: Graph, scores: str, calibration: Floats) -> str:
    """A lone score is that of the second class, against 0 for the first."""
    node = graph.node
    if len(calibration) == 1:
        scores = node("Mul", scores, [0, 1])
        calibration = calibration * [[1, 0], [1, 1]]
    slopes, offsets = calibration.T
    ones = np.ones((len(slopes), 1))
    logits = node("Add", node("Mul", scores, slopes), offsets)

    classes = graph.constant(np.arange(len(slopes)), TensorProto.INT64)
    is_best = node("Equal", node("ArgMax", scores, axis=1), classes)
    best_score = node("MatMul", node("Where", is_best, scores, 0), ones)
    best_slope = node("MatMul", graph.double(is_best), np.abs(slopes)[:, None])
    leads = node("Mul", best_slope, node("Sub", best_score, scores))
    leads = node(
        "Add", node("Div", node("Mul", leads, MOST_LEAD), node("Add", leads, 1)), LEAST_LEAD
    )
    top = graph.top_k(node("Where", is_best, logits, node("Add", logits, leads)), 1, largest=True)

    shares = node("Exp", node("Where", is_best, 0, node("Sub", logits, top)))
    return node("Div", shares, node("MatMul", shares, ones))
