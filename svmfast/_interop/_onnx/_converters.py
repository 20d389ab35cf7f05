"""What skl2onnx calls for each of our classes.

The graphs have the outputs that skl2onnx gives scikit-learn's classes, so its pipelines and
ensembles take them.
"""

from typing import Any

import numpy as np
from onnx import TensorProto
from skl2onnx import update_registered_converter
from skl2onnx._parse import (
    _apply_zipmap,
    _parse_sklearn_classifier,
    _parse_sklearn_simple_model,
)
from skl2onnx.common.data_types import (
    DoubleTensorType,
    FloatTensorType,
    Int64TensorType,
    StringTensorType,
    guess_proto_type,
)
from skl2onnx.common.utils_classifier import get_label_classes
from sklearn.base import ClassifierMixin, is_classifier, is_regressor

from svmfast._estimators._linear import LinearSVC
from svmfast._estimators._nystroem import NystroemSVC, NystroemSVR
from svmfast._estimators._quantiles import QuantileSVR, ranks_of
from svmfast._estimators._to_sklearn import check_tied_votes
from svmfast._estimators._voting import VotingSVM
from svmfast._interop._convert_estimator import SKLEARN_CLASSES
from svmfast._interop._onnx import _pairwise
from svmfast._interop._onnx._ensembles import options_in_ensemble
from svmfast._interop._onnx._exported_model import exported_model
from svmfast._interop._onnx._frames import check_frame_types, join_float64_frames
from svmfast._interop._onnx._graph import Graph
from svmfast._interop._onnx._outputs import outputs
from svmfast._model._model import Model
from svmfast._search._search import BaseSearch
from svmfast._search._tuning import SVCCV, SVRCV

_CLASSIFIER_OPTIONS = {
    "zipmap": [True, False, "columns"],
    "nocl": [True, False],
    "raw_scores": [True, False],
    "output_class_labels": [True, False],
}
# Targets come as float64 if float32 would round them by more than this share of their deviation.
_MAX_TARGET_ROUNDING = 1e-3


def register() -> None:
    for cls in *SKLEARN_CLASSES, SVCCV, SVRCV, NystroemSVC, NystroemSVR, QuantileSVR:
        options = _CLASSIFIER_OPTIONS if issubclass(cls, ClassifierMixin) else None
        alias = f"Svmfast{cls.__name__}"
        update_registered_converter(cls, alias, _shape, _convert, parser=_parse, options=options)


def _final_estimator(estimator: Any) -> Any:
    """The one that predicts."""
    return estimator._best() if isinstance(estimator, BaseSearch) else estimator


def _parse(scope: Any, estimator: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    """Declare the outputs. Only probabilities are put in a map by class, which takes float32."""
    join_float64_frames(scope)
    is_double = any(isinstance(variable.type, DoubleTensorType) for variable in inputs)
    if not is_classifier(estimator):
        results = _parse_sklearn_simple_model(scope, estimator, inputs)
        if is_double or (is_regressor(estimator) and _needs_double(estimator)):
            results[-1].type = DoubleTensorType()
        return results
    if not hasattr(estimator, "predict_proba"):
        scope.add_options(id(estimator), {"zipmap": False})
    options = scope.get_options(estimator, {"zipmap": True, "output_class_labels": False})
    if options["zipmap"] is not True or options["output_class_labels"]:
        return _parse_sklearn_classifier(scope, estimator, inputs, custom_parsers)
    results = _parse_sklearn_simple_model(scope, estimator, inputs)
    results[1].type = FloatTensorType()
    return _apply_zipmap(True, scope, estimator, results[1].type, results)


def _needs_double(regressor: Any) -> bool:
    targets = exported_model(_final_estimator(regressor)).sample_outputs
    if targets is None:
        return False
    rounding = np.finfo(np.float32).eps / 2 * np.abs(targets).max(axis=0)
    return bool((rounding > _MAX_TARGET_ROUNDING * targets.std(axis=0)).any())


def _shape(operator: Any) -> None:
    estimator = _final_estimator(operator.raw_operator)
    n_rows = operator.inputs[0].get_first_dimension()
    n_columns = len(exported_model(estimator).model.intercept)
    if is_classifier(estimator):
        classes = get_label_classes(operator.scope_inst, operator.raw_operator)
        kind = StringTensorType if isinstance(classes[0], str) else Int64TensorType
        operator.outputs[0].type = kind([n_rows])
        n_columns = 1 if isinstance(estimator, LinearSVC) and len(classes) == 2 else len(classes)
    elif not is_regressor(estimator):
        operator.outputs[0].type = Int64TensorType([n_rows, 1])
    scores = operator.outputs[-1]
    if not isinstance(scores.type, DoubleTensorType):  # an ensemble passes its input's type on
        scores.type = FloatTensorType()
    scores.type.shape = [n_rows, n_columns]


def _convert(scope: Any, operator: Any, container: Any) -> None:
    estimator = _final_estimator(operator.raw_operator)
    raw_scores = options_in_ensemble(scope, container, operator.raw_operator).get("raw_scores")
    check_frame_types(scope)
    graph = Graph(scope, container)
    model = exported_model(estimator).model
    values = outputs(graph, _samples(graph, operator.inputs, estimator), model)
    if is_classifier(estimator):
        classify = _by_pairs if isinstance(estimator, VotingSVM) else _by_class
        ranking, values = classify(graph, values, estimator, model, bool(raw_scores))
        labels = operator.outputs[0]
        classes = get_label_classes(scope, operator.raw_operator).tolist()
        names = graph.constant(classes, guess_proto_type(labels.type))
        places = graph.node("ArgMax", ranking, axis=1, keepdims=0)
        graph.add("Gather", [names, places], [labels.full_name])
    elif not is_regressor(estimator):
        inlier = graph.node("Greater", values, 0)
        graph.write(graph.node("Where", inlier, 1, -1), operator.outputs[0])
    elif isinstance(estimator, QuantileSVR) and len(model.intercept) > 1:
        values = graph.columns(_sorted(graph, values, model), ranks_of(estimator.quantile_))
    graph.write(values, operator.outputs[-1])


def _sorted(graph: Graph, values: str, model: Model) -> str:
    """Each row's outputs, in rising order."""
    n_outputs = graph.constant([len(model.intercept)], TensorProto.INT64)
    results = [graph.name("sorted"), graph.name("places")]
    graph.add("TopK", [values, n_outputs], results, axis=1, largest=0)
    return results[0]


def _samples(graph: Graph, inputs: list[Any], estimator: Any) -> str:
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


def _by_pairs(
    graph: Graph, values: str, estimator: Any, model: Model, raw_scores: bool
) -> tuple[str, str]:
    """What the predicted class has most of, and the scores, for one-against-one voting."""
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
    """Likewise where each class has an output. skl2onnx expects one column of a binary LinearSVC,
    unless it asks for raw scores."""
    if len(model.intercept) > 1:
        return values, values
    both = graph.node("Mul", values, [-1, 1])
    if isinstance(estimator, LinearSVC) and not raw_scores:
        return both, values
    return both, both
