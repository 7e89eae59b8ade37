"""Converts a function of Keras tensors to an ONNX graph, in milliseconds and on any backend.

The function is called on a symbolic tensor. Each layer is expanded by calling its `call` method
symbolically, so only the operations of `keras.ops` need a rule.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx

from weakjets.errors import WeakjetsError
from weakjets.models.backend import Tensor, keras
from weakjets.models.onnx_session import INPUT_NAME, OUTPUT_NAME

OPSET, IR_VERSION = 17, 8
# Operations whose ONNX operator takes the same inputs, and needs no attribute.
_DIRECT_OPERATORS = {
    "Add": "Add",
    "Arcsinh": "Asinh",
    "ConvertToTensor": "Identity",
    "Divide": "Div",
    "Elu": "Elu",
    "Equal": "Equal",
    "Greater": "Greater",
    "Less": "Less",
    "LessEqual": "LessOrEqual",
    "Log": "Log",
    "Matmul": "MatMul",
    "Maximum": "Max",
    "Multiply": "Mul",
    "ReLU": "Relu",
    "Reciprocal": "Reciprocal",
    "Round": "Round",
    "Sigmoid": "Sigmoid",
    "Softsign": "Softsign",
    "Sqrt": "Sqrt",
    "Subtract": "Sub",
    "TrueDivide": "Div",
}


def convert_to_onnx(function: Callable[[Tensor], Any], shape: Sequence[int | None]) -> bytes:
    """Return the serialised graph of `function`, whose float32 input is batch × `shape`.

    `function` returns one tensor, or several by name.
    """
    inputs = keras.Input(tuple(shape), dtype="float32")
    result = function(inputs)
    outputs = result if isinstance(result, dict) else {OUTPUT_NAME: result}
    builder = _GraphBuilder(inputs)
    for name, output in outputs.items():
        builder.nodes.append(onnx.helper.make_node("Identity", [builder.visit(output)], [name]))
    graph = onnx.helper.make_graph(
        builder.nodes,
        "network",
        [_describe_tensor(INPUT_NAME, inputs)],
        [_describe_tensor(name, output) for name, output in outputs.items()],
        builder.constants,
    )
    opset = onnx.helper.make_opsetid("", OPSET)
    model = onnx.helper.make_model(graph, opset_imports=[opset], ir_version=IR_VERSION)
    return model.SerializeToString()


def _describe_tensor(name: str, tensor: Tensor) -> onnx.ValueInfoProto:
    return onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, tensor.shape)


class _GraphBuilder:
    """Collects the nodes and constants that a symbolic tensor depends on."""

    def __init__(self, inputs: Tensor) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        # By id; each tensor is kept beside its name, so that no id is reused.
        self._visited = {id(inputs): (inputs, INPUT_NAME)}

    def visit(self, value: Any) -> str:
        """Return the name in the graph of a symbolic tensor or a float constant."""
        if not keras.backend.is_keras_tensor(value):
            return self.add_constant(value, np.float32)
        if id(value) not in self._visited:
            operation, node_index, _ = value._keras_history
            arguments = operation._inbound_nodes[node_index].arguments
            if isinstance(operation, keras.Layer):
                # Keyword arguments, such as `training`, take their defaults.
                name = self.visit(operation.call(*arguments.args))
            else:
                name = self._convert_operation(operation, arguments.args)
            self._visited[id(value)] = (value, name)
        return self._visited[id(value)][1]

    def add_constant(self, value: Any, dtype: type = np.int64) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(onnx.numpy_helper.from_array(np.asarray(value).astype(dtype), name))
        return name

    def add_node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator}_{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(operator, inputs, [name], **attributes))
        return name

    def _convert_operation(self, operation: Any, arguments: Sequence[Any]) -> str:
        kind = type(operation).__name__
        if kind in _DIRECT_OPERATORS:
            return self.add_node(_DIRECT_OPERATORS[kind], *map(self.visit, arguments))
        if kind in ("Concatenate", "Stack"):
            parts = [self.visit(part) for part in arguments[0]]
            if kind == "Stack":
                axes = self.add_constant([operation.axis])
                parts = [self.add_node("Unsqueeze", part, axes) for part in parts]
            return self.add_node("Concat", *parts, axis=operation.axis)
        return self._convert_unary(kind, operation, self.visit(arguments[0]), arguments[1:])

    def _convert_unary(self, kind: str, operation: Any, x: str, parameters: Sequence[Any]) -> str:
        match kind:
            case "Cast":
                dtype = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(operation.dtype))
                return self.add_node("Cast", x, to=dtype)
            case "Conv" if operation.padding == "valid" and operation.strides == 1:
                kernel = self.add_node("Transpose", self.visit(parameters[0]), perm=(3, 2, 0, 1))
                return self._add_channels_first_node("Conv", x, kernel)
            case "Cumsum":
                return self.add_node("CumSum", x, self.add_constant(operation.axis))
            case "GetItem":
                return self._add_subscript(x, parameters[0])
            case "Max" | "Min":
                return self.add_node(
                    f"Reduce{kind}", x, axes=list(operation.axis), keepdims=operation.keepdims
                )
            case "MaxPool" if operation.padding == "valid":
                size, strides = [operation.pool_size] * 2, [operation.strides] * 2
                return self._add_channels_first_node(
                    "MaxPool", x, kernel_shape=size, strides=strides
                )
            case "OnesLike":
                return self.add_node("Expand", self.visit(1), self.add_node("Shape", x))
            case "Reshape":
                return self.add_node("Reshape", x, self.add_constant(operation.newshape))
            case "Silu":
                return self.add_node("Mul", x, self.add_node("Sigmoid", x))
            case "Square":
                return self.add_node("Mul", x, x)
            case "Sum":
                axes = self.add_constant(operation.axis)
                return self.add_node("ReduceSum", x, axes, keepdims=operation.keepdims)
            case "Take":
                [index] = parameters
                is_symbolic = keras.backend.is_keras_tensor(index)
                indices = self.visit(index) if is_symbolic else self.add_constant(index)
                return self.add_node("Gather", x, indices, axis=operation.axis)
            case "Transpose":
                return self.add_node("Transpose", x, perm=operation.axes)
        raise WeakjetsError(f"the Keras operation {kind} has no conversion to ONNX")

    def _add_channels_first_node(self, operator: str, x: str, *inputs: str, **options: Any) -> str:
        x = self.add_node("Transpose", x, perm=(0, 3, 1, 2))
        x = self.add_node(operator, x, *inputs, **options)
        return self.add_node("Transpose", x, perm=(0, 2, 3, 1))

    def _add_subscript(self, x: str, key: Any) -> str:
        """Convert `x[key]`, where `key` consists of integers, slices and None."""
        axis = 0
        for entry in key if isinstance(key, tuple) else (key,):
            if isinstance(entry, int):
                x = self.add_node("Gather", x, self.add_constant(entry), axis=axis)
                continue
            if entry is None:
                x = self.add_node("Unsqueeze", x, self.add_constant([axis]))
            elif entry != slice(None):
                limits = ([limit] for limit in (*entry.indices(2**31)[:2], axis))
                x = self.add_node("Slice", x, *map(self.add_constant, limits))
            axis += 1
        return x
