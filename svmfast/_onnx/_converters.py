"""What skl2onnx calls for each of our classes.

An exact SVM is handed to skl2onnx's converter for its scikit-learn twin, so the graph has the usual
operators and outputs. What that converter would get wrong is mended or refused here.
"""

import copy
import warnings
from typing import Any

import numpy as np
import scipy.sparse as sp
from skl2onnx import get_model_alias, update_registered_converter
from skl2onnx._parse import _parse_sklearn_classifier
from skl2onnx.common._registration import get_converter, get_shape_calculator
from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType
from sklearn.base import ClassifierMixin, is_regressor
from sklearn.utils.validation import check_is_fitted

from svmfast._common._sklearn_private import drop_sigmoids
from svmfast._convert import to_sklearn
from svmfast._estimators._base import BaseSVM
from svmfast._estimators._classification import SVC
from svmfast._estimators._nystroem import NystroemSVC, NystroemSVR
from svmfast._estimators._regression import SVR
from svmfast._estimators._ridge import KernelRidge
from svmfast._estimators._twins import TWINS
from svmfast._estimators._voting import VotingSVM
from svmfast._onnx import _expansions
from svmfast._onnx._context import options_in_context
from svmfast._onnx._graph import Graph, check_kernel
from svmfast._search._search import BaseSearch
from svmfast._search._tuning import SVCCV, SVRCV

_CLASSIFIER_OPTIONS = {
    "zipmap": [True, False, "columns"],
    "raw_scores": [True, False],
    "output_class_labels": [True, False],
}


def register() -> None:
    searches = {SVCCV: TWINS[SVC], SVRCV: TWINS[SVR]}
    expansions = KernelRidge, NystroemSVC, NystroemSVR
    for cls, twin in (TWINS | searches | dict.fromkeys(expansions)).items():
        options: dict[str, Any] = {}
        if twin is None:
            steps = _expansions.shape, _expansions.convert
        else:
            steps = _shape, _convert
            options = get_converter(get_model_alias(twin)).get_allowed_options() or {}
        parser = None
        if issubclass(cls, ClassifierMixin):
            options, parser = options | _CLASSIFIER_OPTIONS, _parse_classifier
        alias = f"Svmfast{cls.__name__}"
        update_registered_converter(cls, alias, *steps, parser=parser, options=options or None)


def _parse_classifier(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    """Only probabilities are put in a map by class, and that map takes only float32."""
    if not hasattr(model, "predict_proba"):
        scope.add_options(id(model), {"zipmap": False})
    elif scope.get_options(model, {"zipmap": True})["zipmap"] is True and _is_double(inputs[0]):
        cast = scope.declare_local_operator("SklearnCast")
        cast.inputs, cast.outputs = inputs, [_single(scope, inputs[0])]
        inputs = cast.outputs
    return _parse_sklearn_classifier(scope, model, inputs, custom_parsers)


def _is_double(variable: Any) -> bool:
    return isinstance(variable.type, DoubleTensorType)


def _single(scope: Any, variable: Any) -> Any:
    """A new variable like this one, but never float64, for which runtimes have no SVMs."""
    kind = FloatTensorType(variable.type.shape) if _is_double(variable) else variable.type
    return scope.declare_local_variable("svm", kind)


def _checked(model: Any) -> Any:
    """The SVM that makes the predictions, if ONNX's operators can make them too."""
    model = model._best() if isinstance(model, BaseSearch) else model
    check_is_fitted(model)
    if isinstance(model, BaseSVM):
        kernel = model._callable[0] if model._callable else model._model().kernel.name
        check_kernel(model, kernel)
        if getattr(model, "break_ties", False) and len(model.classes_) > 2:
            raise ValueError(
                "ONNX's SVMClassifier cannot hold break_ties=True: it gives tied votes to the "
                "earlier class. Call set_params(break_ties=False) first; no refit is needed."
            )
    return model


def _for_twin(operator: Any) -> Any:
    """The same operator for the twin, whose arrays are as skl2onnx expects them."""
    twin = to_sklearn(_checked(operator.raw_operator))
    for name in "support_vectors_", "dual_coef_", "coef_":
        if sp.issparse(vars(twin).get(name)):
            setattr(twin, name, getattr(twin, name).toarray())
    if np.ndim(twin.intercept_) == 0:
        twin.intercept_ = np.full(len(np.atleast_2d(twin.coef_)), twin.intercept_)
    if is_regressor(twin) and not len(getattr(twin, "support_", [0])):  # a constant
        twin.support_, twin.dual_coef_ = np.zeros(1), np.zeros((1, 1))
        twin.support_vectors_ = np.zeros((1, twin.n_features_in_))
    operator = copy.copy(operator)
    operator.raw_operator, operator.type = twin, get_model_alias(type(twin))
    return operator


def _shape(operator: Any) -> None:
    operator = _for_twin(operator)
    get_shape_calculator(operator.type)(operator)


def _convert(scope: Any, operator: Any, container: Any) -> None:
    model, inner = _checked(operator.raw_operator), _for_twin(operator)
    operator.twin = twin = inner.raw_operator  # options go by its id, which must stay taken
    options, sigmoid = options_in_context(scope, container, operator.raw_operator), None
    options.pop("zipmap", None)  # the parser has seen to it
    if isinstance(model, VotingSVM):
        raw = options.get("raw_scores") or not hasattr(model, "predict_proba")
        binary = len(model.classes_) == 2
        if binary and not raw:  # the runtime would iterate towards it, and stop 0.005 short
            sigmoid = model.probA_[0], model.probB_[0]
        if raw or binary:
            drop_sigmoids(twin)
            options["raw_scores"] = True  # without it, two classes get each other's scores
    for holder in scope, container:
        holder.add_options(id(twin), options)

    graph = Graph(scope, container)
    inner.inputs = [_single(scope, operator.inputs[0])]
    inner.outputs = [_single(scope, variable) for variable in operator.outputs]
    graph.write(operator.inputs[0].full_name, inner.inputs[0])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Attribute `prob[AB]_` was deprecated", FutureWarning)
        get_converter(inner.type)(scope, inner, container)
    values = [variable.full_name for variable in inner.outputs]
    if sigmoid is not None:
        (A, B), scores = sigmoid, graph.read(inner.outputs[1])
        values[1] = graph.node("Sigmoid", graph.node("Add", graph.node("Mul", scores, -A), [-B, B]))
    for value, variable in zip(values, operator.outputs, strict=True):
        graph.write(value, variable)
