"""What skl2onnx calls for each of our classes.

The graphs have the outputs that skl2onnx gives scikit-learn's classes, so its pipelines and
ensembles take them.
"""

from typing import Any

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
)
from skl2onnx.common.utils_classifier import get_label_classes
from sklearn.base import ClassifierMixin, is_classifier, is_regressor

from svmfast._estimators._nystroem import NystroemSVC, NystroemSVR
from svmfast._estimators._quantiles import QuantileSVR, ranks_of
from svmfast._interop._convert_estimator import SKLEARN_CLASSES
from svmfast._interop._onnx._ensembles import options_in_ensemble
from svmfast._interop._onnx._estimator import (
    best_classes,
    classify,
    final_estimator,
    has_one_column,
    needs_double,
    samples_for,
)
from svmfast._interop._onnx._exported_model import exported_model
from svmfast._interop._onnx._frames import check_frame_types, join_float64_frames
from svmfast._interop._onnx._graph import Graph
from svmfast._interop._onnx._outputs import outputs
from svmfast._search._tuning import SVCCV, SVRCV

CLASSIFIER_OPTIONS = {
    "zipmap": [True, False, "columns"],
    "nocl": [True, False],
    "raw_scores": [True, False],
    "output_class_labels": [True, False],
}


def register() -> None:
    for cls in *SKLEARN_CLASSES, SVCCV, SVRCV, NystroemSVC, NystroemSVR, QuantileSVR:
        options = CLASSIFIER_OPTIONS if issubclass(cls, ClassifierMixin) else None
        alias = f"Svmfast{cls.__name__}"
        update_registered_converter(cls, alias, _shape, _convert, parser=parse, options=options)


def parse(scope: Any, estimator: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    """Declare the outputs. Only probabilities are put in a map by class, which takes float32."""
    join_float64_frames(scope)
    is_double = any(isinstance(variable.type, DoubleTensorType) for variable in inputs)
    if not is_classifier(estimator):
        results = _parse_sklearn_simple_model(scope, estimator, inputs)
        if is_double or (is_regressor(estimator) and needs_double(estimator)):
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


def _shape(operator: Any) -> None:
    estimator = final_estimator(operator.raw_operator)
    n_rows = operator.inputs[0].get_first_dimension()
    n_columns = len(exported_model(estimator).model.intercept)
    if is_classifier(estimator):
        classes = get_label_classes(operator.scope_inst, operator.raw_operator)
        kind = StringTensorType if isinstance(classes[0], str) else Int64TensorType
        operator.outputs[0].type = kind([n_rows])
        n_columns = 1 if has_one_column(estimator) else len(classes)
    elif not is_regressor(estimator):
        operator.outputs[0].type = Int64TensorType([n_rows, 1])
    scores = operator.outputs[-1]
    if not isinstance(scores.type, DoubleTensorType):  # an ensemble passes its input's type on
        scores.type = FloatTensorType()
    scores.type.shape = [n_rows, n_columns]


def _convert(scope: Any, operator: Any, container: Any) -> None:
    estimator = final_estimator(operator.raw_operator)
    raw_scores = options_in_ensemble(scope, container, operator.raw_operator).get("raw_scores")
    check_frame_types(scope)
    graph = Graph(scope, container)
    model = exported_model(estimator).model
    values = outputs(graph, samples_for(graph, operator.inputs, estimator), model)
    if is_classifier(estimator):
        ranking, values = classify(graph, values, estimator, model, bool(raw_scores))
        labels = operator.outputs[0]
        classes = get_label_classes(scope, operator.raw_operator)
        graph.add("Identity", [best_classes(graph, ranking, classes, labels)], [labels.full_name])
    elif not is_regressor(estimator):
        inlier = graph.node("Greater", values, 0)
        graph.write(graph.node("Where", inlier, 1, -1), operator.outputs[0])
    elif isinstance(estimator, QuantileSVR) and len(model.intercept) > 1:
        rising = graph.top_k(values, len(model.intercept), largest=False)
        values = graph.columns(rising, ranks_of(estimator.quantile_))
    graph.write(values, operator.outputs[-1])
