"""What skl2onnx calls for our four meta-estimators.

Around any estimator but ours, they go to skl2onnx's converters of scikit-learn's classes. Two of
those are wrong for our estimators, so scikit-learn's classes come here too: skl2onnx 1.20 divides
one-vs-rest decision values by their sum, which is mostly negative, and takes the nearest knot of an
isotonic calibrator.
"""

from typing import Any

import numpy as np
from skl2onnx import update_registered_converter
from skl2onnx._parse import (
    _parse_sklearn_classifier,
    _parse_sklearn_multi_output_classifier,
    _parse_sklearn_simple_model,
)
from skl2onnx.common._registration import get_converter, get_shape_calculator
from skl2onnx.common.data_types import (
    DoubleTensorType,
    FloatTensorType,
    Int64TensorType,
    SequenceType,
    StringTensorType,
    guess_proto_type,
)
from skl2onnx.common.utils_classifier import get_label_classes
from sklearn import calibration, multiclass
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from svmfast._interop._onnx._calibrators import probabilities
from svmfast._interop._onnx._converters import CLASSIFIER_OPTIONS, parse
from svmfast._interop._onnx._ensembles import options_in_ensemble
from svmfast._interop._onnx._estimator import best_classes, needs_double
from svmfast._interop._onnx._frames import join_float64_frames
from svmfast._interop._onnx._graph import Graph
from svmfast._interop._onnx._members import Member, is_exported_by_us, written_members
from svmfast._jobs._job import last_step
from svmfast._meta._calibrated import CalibratedClassifierCV, unfrozen
from svmfast._meta._multi_output import MultiOutputClassifier, MultiOutputRegressor
from svmfast._meta._one_vs_rest import OneVsRestClassifier, threshold_for
from svmfast._meta._sklearn_private import ConstantPredictor


def register() -> None:
    for cls in _WRITERS:
        options = None if cls is MultiOutputRegressor else CLASSIFIER_OPTIONS
        alias = f"Svmfast{cls.__name__}"  # of ours, and of scikit-learn's
        update_registered_converter(cls, alias, _shape, _convert, parser=_parse, options=options)


def _members_of(model: Any) -> list[Any]:
    """Those that read X."""
    check_is_fitted(model)
    if isinstance(model, calibration.CalibratedClassifierCV):
        return [unfrozen(pair.estimator) for pair in model.calibrated_classifiers_]
    return [each for each in model.estimators_ if not isinstance(each, ConstantPredictor)]


def _is_written_here(model: Any) -> bool:
    members = _members_of(model)
    return bool(members) and all(map(is_exported_by_us, members))


def _their_alias(model: Any) -> str:
    return f"Sklearn{type(model).__name__}"


def _parse(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    """Declare the outputs."""
    is_written_here = _is_written_here(model)
    if is_written_here:
        join_float64_frames(scope)
    if isinstance(model, MultiOutputRegressor):
        results = _parse_sklearn_simple_model(scope, model, inputs)
        if is_written_here and any(needs_double(last_step(each)) for each in model.estimators_):
            results[0].type = DoubleTensorType()
        return results
    if isinstance(model, MultiOutputClassifier):
        if is_written_here:
            scope.add_options(id(model), {"zipmap": False})
        return _parse_sklearn_multi_output_classifier(scope, model, inputs)
    if not is_written_here:
        return _parse_sklearn_classifier(scope, model, inputs, custom_parsers)
    if getattr(model, "multilabel_", False):
        scope.add_options(id(model), {"zipmap": False})
    return parse(scope, model, inputs, custom_parsers)


def _shape(operator: Any) -> None:
    model = operator.raw_operator
    if not _is_written_here(model):
        get_shape_calculator(_their_alias(model))(operator)
        return
    n_rows = operator.inputs[0].get_first_dimension()
    labels = operator.outputs[0]
    scores = operator.outputs[-1]
    if isinstance(model, MultiOutputClassifier):
        labels.type = _label_type(model.classes_)([n_rows, len(model.classes_)])
        is_double = any(isinstance(each.type, DoubleTensorType) for each in operator.inputs)
        scores.type = SequenceType(DoubleTensorType() if is_double else FloatTensorType())
        return
    if is_classifier(model):
        classes = get_label_classes(operator.scope_inst, model)
        n_columns = len(classes)
        shape = [n_rows, n_columns] if getattr(model, "multilabel_", False) else [n_rows]
        labels.type = _label_type([classes])(shape)
    else:
        n_columns = len(model.estimators_)
    if not isinstance(scores.type, DoubleTensorType):
        scores.type = FloatTensorType()
    scores.type.shape = [n_rows, n_columns]


def _label_type(classes_of_each: list[Any]) -> Any:
    are_strings = {isinstance(classes[0], str) for classes in classes_of_each}
    if len(are_strings) > 1:
        raise ValueError("ONNX has one type for all labels, but these have strings and numbers.")
    return StringTensorType if are_strings.pop() else Int64TensorType


def _convert(scope: Any, operator: Any, container: Any) -> None:
    model = operator.raw_operator
    if not _is_written_here(model):
        get_converter(_their_alias(model))(scope, operator, container)
        return
    raw_scores = bool(options_in_ensemble(scope, container, model).get("raw_scores"))
    graph = Graph(scope, container)
    members = written_members(graph, scope, operator.inputs, _members_of(model))
    _WRITERS[type(model)](graph, operator, members, raw_scores)


def _write_classes(graph: Graph, operator: Any, ranking: str) -> None:
    labels = operator.outputs[0]
    classes = get_label_classes(operator.scope_inst, operator.raw_operator)
    graph.add("Identity", [best_classes(graph, ranking, classes, labels)], [labels.full_name])


def _one_vs_rest(graph: Graph, operator: Any, members: list[Member], raw_scores: bool) -> None:
    node = graph.node
    model = operator.raw_operator

    def positive_scores(raw: bool) -> str:
        columns = [_positive_score(graph, member, raw) for member in members]
        zeros = node("Mul", columns[0], 0)
        for place, each in enumerate(model.estimators_):
            if isinstance(each, ConstantPredictor):
                columns.insert(place, node("Add", zeros, float(each.y_[0])))
        return node("Concat", *columns, axis=1)

    is_raw = raw_scores or not all(hasattr(each.estimator, "predict_proba") for each in members)
    decisions = positive_scores(raw=True)
    scores = decisions if is_raw else positive_scores(raw=False)
    margins = node("Sub", decisions, threshold_for(model))
    if model.multilabel_:
        graph.write(node("Greater", margins, 0), operator.outputs[0])
    elif len(model.estimators_) == 1:
        _write_classes(graph, operator, node("Mul", margins, [-1, 1]))
        scores = node("Concat", node("Sub", 0 if is_raw else 1, scores), scores, axis=1)
    else:
        _write_classes(graph, operator, decisions)
        if not is_raw:
            scores = node("Div", scores, node("MatMul", scores, np.ones((model.n_classes_, 1))))
    graph.write(scores, operator.outputs[1])


def _positive_score(graph: Graph, member: Member, raw: bool) -> str:
    if not is_classifier(member.estimator):
        return member.values
    return graph.columns(member.classified(graph, raw)[1], [1])


def _regressors(graph: Graph, operator: Any, members: list[Member], raw_scores: bool) -> None:
    if any(len(each.model.intercept) > 1 for each in members):
        raise ValueError("The graph of a MultiOutputRegressor holds one value for each target.")
    graph.write(
        graph.node("Concat", *(each.values for each in members), axis=1), operator.outputs[0]
    )


def _classifiers(graph: Graph, operator: Any, members: list[Member], raw_scores: bool) -> None:
    labels, sequence = operator.outputs
    columns = []
    all_scores = []
    for member in members:
        ranking, scores = member.classified(graph, raw_scores)
        columns.append(
            best_classes(graph, ranking, member.estimator.classes_, labels, as_column=True)
        )
        all_scores.append(
            graph.node("Cast", scores, to=guess_proto_type(sequence.type.element_type))
        )
    graph.add("Concat", columns, [labels.full_name], axis=1)
    graph.add("SequenceConstruct", all_scores, [sequence.full_name])


def _calibrated(graph: Graph, operator: Any, members: list[Member], raw_scores: bool) -> None:
    pairs = operator.raw_operator.calibrated_classifiers_
    parts = [
        probabilities(graph, pair, member.classified(graph, raw_scores=True)[1])
        for pair, member in zip(pairs, members, strict=True)
    ]
    mean = graph.node("Div", graph.node("Sum", *parts), len(parts))
    _write_classes(graph, operator, mean)
    graph.write(mean, operator.outputs[1])


_WRITERS = {
    OneVsRestClassifier: _one_vs_rest,
    MultiOutputRegressor: _regressors,
    MultiOutputClassifier: _classifiers,
    CalibratedClassifierCV: _calibrated,
    multiclass.OneVsRestClassifier: _one_vs_rest,
    calibration.CalibratedClassifierCV: _calibrated,
}
