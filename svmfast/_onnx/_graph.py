"""What ONNX can hold, and adding nodes to skl2onnx's graph."""

from typing import Any

import numpy as np
from onnx import TensorProto
from skl2onnx.common.data_types import DoubleTensorType, guess_proto_type

# Those of ONNX's SVM operators. Each follows from one matrix product.
_KERNELS = "linear", "poly", "rbf", "sigmoid"


def check_kernel(model: Any, kernel: Any) -> None:
    if callable(kernel) or kernel not in _KERNELS:
        name = "a callable" if callable(kernel) else f"the {kernel}"
        raise ValueError(
            f"{type(model).__name__} with {name} kernel cannot be converted to ONNX. These "
            f"kernels can: {', '.join(_KERNELS)}."
        )


class Graph:
    """Adds one operator's nodes. A value is a name in the graph, or a float64 constant."""

    def __init__(self, scope: Any, container: Any) -> None:
        self._scope, self._container = scope, container

    def read(self, variable: Any) -> str:
        return self.node("Cast", variable.full_name, to=TensorProto.DOUBLE)

    def node(self, kind: str, *values: Any, output: str | None = None, **attributes: Any) -> str:
        output = output or self._scope.get_unique_variable_name(kind)
        inputs = [v if isinstance(v, str) else self.constant(v, DoubleTensorType()) for v in values]
        name = self._scope.get_unique_operator_name(kind)
        self._container.add_node(kind, inputs, output, name=name, **attributes)
        return output

    def write(self, value: str, output: Any) -> None:
        self.node("Cast", value, output=output.full_name, to=guess_proto_type(output.type))

    def constant(self, value: Any, tensor_type: Any) -> str:
        kind = guess_proto_type(tensor_type)
        types = {TensorProto.DOUBLE: np.float64, TensorProto.INT64: np.int64}
        array = np.asarray(value, types.get(kind, object))
        name: str = self._scope.get_unique_variable_name("constant")
        self._container.add_initializer(name, kind, array.shape, array.ravel())
        return name
