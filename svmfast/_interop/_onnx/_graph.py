"""Adding nodes to skl2onnx's graph, or to the body of a loop in it."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from skl2onnx.common.data_types import guess_proto_type


class Graph:
    """Adds one operator's nodes. A value is a name in the graph, or a float64 constant."""

    def __init__(self, scope: Any, container: Any) -> None:
        self._scope = scope
        self._container = container

    def name(self, stem: str) -> str:
        name: str = self._scope.get_unique_variable_name(stem)
        return name

    def node(self, kind: str, *values: Any, **attributes: Any) -> str:
        output = self.name(kind)
        self.add(kind, values, [output], **attributes)
        return output

    def add(self, kind: str, values: Any, outputs: list[str], **attributes: Any) -> None:
        inputs = [v if isinstance(v, str) else self.constant(v, TensorProto.DOUBLE) for v in values]
        name = self._scope.get_unique_operator_name(kind)
        self._append(kind, inputs, outputs, name, attributes)

    def _append(self, kind: str, inputs: Any, outputs: Any, name: str, attributes: Any) -> None:
        self._container.add_node(kind, inputs, outputs, name=name, **attributes)

    def constant(self, value: Any, kind: int) -> str:
        array = np.asarray(value, helper.tensor_dtype_to_np_dtype(kind))
        name = self.name("constant")
        self._container.add_initializer(name, kind, array.shape, array.ravel())
        return name

    def double(self, value: str) -> str:
        return self.node("Cast", value, to=TensorProto.DOUBLE)

    def columns(self, value: str, places: Any) -> str:
        """value[:, places]"""
        return self.node("Gather", value, self.constant(places, TensorProto.INT64), axis=1)

    def top_k(self, value: str, k: int, largest: bool) -> str:
        """Each row's k largest or smallest entries, from the furthest on."""
        results = [self.name("entries"), self.name("places")]
        count = self.constant([k], TensorProto.INT64)
        self.add("TopK", [value, count], results, axis=1, largest=int(largest))
        return results[0]

    def write(self, value: str, output: Any) -> None:
        self.add("Cast", [value], [output.full_name], to=guess_proto_type(output.type))

    def body(self) -> "Body":
        return Body(self._scope)


class Body(Graph):
    """The nodes of a loop, which skl2onnx's container cannot take."""

    def __init__(self, scope: Any) -> None:
        super().__init__(scope, None)
        self.nodes: list[Any] = []

    def _append(self, kind: str, inputs: Any, outputs: Any, name: str, attributes: Any) -> None:
        self.nodes.append(helper.make_node(kind, inputs, outputs, name, **attributes))

    def constant(self, value: Any, kind: int) -> str:
        array = np.asarray(value, helper.tensor_dtype_to_np_dtype(kind))
        return self.node("Constant", value=numpy_helper.from_array(array))


class NumPyGraph:
    """Computes the nodes of a kernel's sums at once, to show what the graph will give."""

    def node(self, kind: str, *values: Any, axis: int = 0) -> Any:
        if kind == "Concat":
            return np.concatenate(values, axis=axis)
        return _FUNCTIONS[kind](*values)

    def columns(self, value: Any, places: Any) -> Any:
        return value[:, places]


_FUNCTIONS: dict[str, Any] = {
    "Add": np.add,
    "Exp": np.exp,
    "MatMul": np.matmul,
    "Mul": np.multiply,
    "Pow": np.power,
    "Sub": np.subtract,
    "Tanh": np.tanh,
}
