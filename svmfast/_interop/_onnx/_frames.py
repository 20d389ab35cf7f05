"""Keeping the digits of a data frame, whose columns skl2onnx makes into separate inputs."""

from typing import Any

from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType, Int64TensorType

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
