"""What the pipelines and ensembles around one of our estimators need from it."""

from typing import Any

from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType, Int64TensorType
from sklearn.base import is_classifier
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import LinearSVC

# skl2onnx 1.20 gives all the inputs of these steps the first one's type, and joins them in float32.
_JOINING_STEPS = {
    "SklearnBinarizer",
    "SklearnImputer",
    "SklearnMaxAbsScaler",
    "SklearnMinMaxScaler",
    "SklearnNormalizer",
    "SklearnRobustScaler",
    "SklearnScaler",
    "SklearnSimpleImputer",
}
_NARROW_TO_WIDE = Int64TensorType, FloatTensorType, DoubleTensorType


def _steps_on_frames(scope: Any) -> list[Any]:
    operators = scope.operators.values()
    return [each for each in operators if each.type in _JOINING_STEPS and len(each.inputs) > 1]


def join_float64_frames(scope: Any) -> None:
    """Give each earlier step that begins with a float64 column one input, which loses no digit."""
    for step in _steps_on_frames(scope):
        if isinstance(step.inputs[0].type, DoubleTensorType):
            join = scope.declare_local_operator("SklearnConcat")
            join.inputs = list(step.inputs)
            joined = scope.declare_local_variable("joined", DoubleTensorType())
            join.outputs.append(joined)
            for column in step.inputs:
                column.operators_inputs_.remove(step)
            step.inputs = [joined]


def check_frame_types(scope: Any) -> None:
    """Refuse a frame whose later columns an earlier step would cut down to the first one's type."""
    for step in _steps_on_frames(scope):
        kinds = [type(column.type) for column in step.inputs]
        widths = [_NARROW_TO_WIDE.index(kind) for kind in kinds if kind in _NARROW_TO_WIDE]
        if widths and widths[0] < max(widths):
            raise ValueError(
                f"skl2onnx's {type(step.raw_operator).__name__} would round every column to the "
                f"type of the first, {step.inputs[0].raw_name!r}. Give the columns one type, as "
                'with frame.astype("float64").'
            )


def options_in_context(scope: Any, container: Any, model: Any) -> dict[str, Any]:
    """The model's options. Raises if skl2onnx would get the ensemble that holds it wrong."""
    options: dict[str, Any] = container.get_options(model)
    if not is_classifier(model):
        return options
    for operator in reversed(scope.operators.values()):  # the inner ones come last
        holder = operator.raw_operator
        if isinstance(holder, Pipeline) and holder.steps[-1][1] is model:
            # A calibrator asks its pipeline for raw scores, and skl2onnx does not pass that on.
            model = holder
            if container.get_options(holder).get("raw_scores"):
                options["raw_scores"] = True
        elif any(each is model for each in getattr(holder, "estimators_", ())):
            if fault := _fault(holder, model, options.get("raw_scores", False)):
                raise ValueError(f"skl2onnx cannot convert this {type(holder).__name__}: {fault}.")
            if isinstance(holder, OneVsRestClassifier) and isinstance(model, LinearSVC):
                options["raw_scores"] = False  # one column is expected of it, and not two
        elif isinstance(holder, StackingClassifier) and holder.final_estimator_ is model:
            options["raw_scores"] = not hasattr(model, "predict_proba")
    return options


def _fault(ensemble: Any, member: Any, raw_scores: bool) -> str | None:
    """As measured with skl2onnx 1.20, whose graphs for these give other labels, or fail to run."""
    probable = hasattr(member, "predict_proba")
    if isinstance(ensemble, AdaBoostClassifier) or (
        isinstance(ensemble, VotingClassifier) and ensemble.voting == "hard"
    ):
        return "it would not count the SVMs' own votes"
    if isinstance(ensemble, BaggingClassifier) and not probable:
        return "its SVMs need probability=True"
    if isinstance(ensemble, StackingClassifier) and raw_scores and len(ensemble.classes_) == 2:
        return "with two classes, its SVMs need probability=True"
    if isinstance(ensemble, OneVsRestClassifier):
        if ensemble.multilabel_ and (raw_scores or not probable):
            return "it would take decision values for probabilities"
        if len(ensemble.estimators_) == 1 and not (raw_scores or probable):
            return 'with two classes, it needs options={"raw_scores": True}'
    return None
