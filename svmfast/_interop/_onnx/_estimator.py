"""The nodes before and after an estimator's outputs: its input, its scores and its labels."""

from typing import Any

import numpy as np
from skl2onnx.common.data_types import guess_proto_type

from svmfast._estimators._linear import LinearSVC
from svmfast._estimators._probabilities import fitted_calibration
from svmfast._estimators._to_sklearn import check_tied_votes
from svmfast._estimators._voting import VotingSVM
from svmfast._interop._onnx import _pairwise, _softmax
from svmfast._interop._onnx._exported_model import exported_model
from svmfast._interop._onnx._graph import Graph
from svmfast._model._model import Model
from svmfast._search._search import BaseSearch

# Targets come as float64 if float32 would round them by more than this share of their deviation.
_MAX_TARGET_ROUNDING = 1e-3


def final_estimator(estimator: Any) -> Any:
    """The one that predicts."""
    return estimator._best() if isinstance(estimator, BaseSearch) else estimator


def needs_double(regressor: Any) -> bool:
    targets = exported_model(final_estimator(regressor)).sample_outputs
    if targets is None:
        return False
    rounding = np.finfo(np.float32).eps / 2 * np.abs(targets).max(axis=0)
    return bool((rounding > _MAX_TARGET_ROUNDING * targets.std(axis=0)).any())


def samples_for(graph: Graph, inputs: list[Any], estimator: Any) -> str:
    """The inputs side by side, in float64. skl2onnx makes one of each column of a data frame."""
    shapes = [variable.type.shape for variable in inputs]
    widths: list[Any] = [shape[1] if len(shape) == 2 else None for shape in shapes]
    if all(isinstance(width, int) for width in widths) and sum(widths) != estimator.n_features_in_:
        raise ValueError(
            f"The graph's input has {sum(widths)} features, but {type(estimator).__name__} is "
            f"expecting {estimator.n_features_in_}."
        )
    by_name = {variable.raw_name: variable for variable in inputs}
    names = list(getattr(estimator, "feature_names_in_", ()))
    if set(names) == by_name.keys():
        inputs = [by_name[name] for name in names]
    columns = [graph.double(variable.full_name) for variable in inputs]
    return columns[0] if len(columns) == 1 else graph.node("Concat", *columns, axis=1)


def best_classes(
    graph: Graph, ranking: str, classes: Any, labels: Any, as_column: bool = False
) -> str:
    """Each row's class with the highest ranking, in the type of the variable `labels`."""
    names = graph.constant(classes.tolist(), guess_proto_type(labels.type))
    return graph.node(
        "Gather", names, graph.node("ArgMax", ranking, axis=1, keepdims=int(as_column))
    )


def classify(
    graph: Graph, values: str, estimator: Any, model: Model, raw_scores: bool
) -> tuple[str, str]:
    """From a classifier's outputs: what the predicted class has most of, and the scores."""
    method = _by_pairs if isinstance(estimator, VotingSVM) else _by_class
    return method(graph, values, estimator, model, raw_scores)


def _by_pairs(
    graph: Graph, values: str, estimator: Any, model: Model, raw_scores: bool
) -> tuple[str, str]:
    """For one-against-one voting."""
    n_classes = len(estimator.classes_)
    check_tied_votes(estimator)
    if estimator.break_ties and n_classes > 2:
        raise ValueError(
            "The ONNX graph gives tied votes to the earlier class, so it cannot hold "
            "break_ties=True. Call set_params(break_ties=False) first; no refit is needed."
        )
    if hasattr(estimator, "predict_proba") and not raw_scores:
        if model.sigmoids is None:
            raise ValueError("This model has probability=True, but was fitted without it.")
        scores = _pairwise.probabilities(graph, values, model.sigmoids, n_classes)
    elif n_classes == 2:
        scores = graph.node("Mul", values, [1, -1])
    elif estimator.decision_function_shape == "ovo":
        scores = values
    else:
        scores = _pairwise.one_vs_rest(graph, values, n_classes)
    return _pairwise.votes(graph, values, n_classes), scores


def _by_class(
    graph: Graph, values: str, estimator: Any, model: Model, raw_scores: bool
) -> tuple[str, str]:
    """Where each class has an output."""
    ranking = values if len(model.intercept) > 1 else graph.node("Mul", values, [-1, 1])
    if raw_scores:
        return ranking, ranking
    if hasattr(estimator, "predict_proba"):
        return ranking, _softmax.probabilities(graph, values, fitted_calibration(estimator))
    return ranking, values if has_one_column(estimator) else ranking


def has_one_column(classifier: Any) -> bool:
    """skl2onnx expects that of a binary LinearSVC's scores, unless it asks for raw ones."""
    is_binary = isinstance(classifier, LinearSVC) and len(classifier.classes_) == 2
    return is_binary and not classifier.probability
