"""A small builder for ONNX graphs. Importing `onnx` is slow, so only building code comes here."""

from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError, Message
from onnx import helper, numpy_helper

from tonfall.runtime.arrays import Array

Operand = str | Array
Tensors = dict[str, Array]
RUNTIME_DOMAIN = "com.microsoft"
_STANDARD_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
# Seven bits: with eight, x86 without VNNI saturates when it adds pairs of products in 16 bits.
_LARGEST_WEIGHT = 63


def ints(*values: int) -> Array:
    return np.array(values, np.int64)


def quantise(weight: Array) -> tuple[Array, Array]:
    """Integers, and one scale for each column."""
    scale = np.abs(weight).max(axis=0) / _LARGEST_WEIGHT + 1e-12
    return np.rint(weight / scale).astype(np.int8), scale.astype(np.float32)


def after_norm(layer: Tensors, norm: str, linear: str) -> tuple[Array, Array]:
    """A linear map with the gain and bias of the layer norm before it folded in."""
    weight = layer[f"{linear}.weight"].T
    bias = layer[f"{norm}.bias"] @ weight + layer.get(f"{linear}.bias", 0)
    return layer[f"{norm}.weight"][:, None] * weight, bias


class Graph:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def multi(self, kind: str, *operands: Operand, outputs: int, **attributes: Any) -> list[str]:
        """Add a node. Operands are names of earlier values, or arrays that become constants."""
        names = [f"{kind}{len(self._nodes)}.{index}" for index in range(outputs)]
        inputs = [o if isinstance(o, str) else self._constant(o) for o in operands]
        self._nodes.append(helper.make_node(kind, inputs, names, **attributes))
        return names

    def node(self, kind: str, *operands: Operand, **attributes: Any) -> str:
        return self.multi(kind, *operands, outputs=1, **attributes)[0]

    def dense(self, value: str, weight: Array, bias: Array) -> str:
        return self.node("Add", self.node("MatMul", value, weight), bias)

    def linear(self, value: str, weight: Array, bias: Array | None = None) -> str:
        """Like `dense`, in int8."""
        operands = (*quantise(weight), *(() if bias is None else ("", bias)))
        return self.node("DynamicQuantizeMatMul", value, *operands, domain=RUNTIME_DOMAIN)

    def normed(self, frames: str, width: int) -> str:
        return self.node("LayerNormalization", frames, np.ones(width), np.zeros(width))

    def averaging(self, frames: str) -> str:
        """The vector whose product with the frames is their mean over time.

        ReduceMean on a middle axis would take a tenth of the whole run.
        """
        count = self.node("Shape", frames, start=1, end=2)
        share = self.node("Reciprocal", self.node("Cast", count, to=onnx.TensorProto.FLOAT))
        return self.node("Expand", share, count)

    def serialise(
        self,
        inputs: dict[str, list[int | None]],
        outputs: dict[str, str],
        input_type: int = onnx.TensorProto.FLOAT,
    ) -> bytes:
        """`inputs` gives each input's shape, `outputs` the value behind each output's name."""
        real = onnx.TensorProto.FLOAT
        named = [helper.make_node("Identity", [value], [name]) for name, value in outputs.items()]
        graph = helper.make_graph(
            self._nodes + named,
            "tonfall",
            [helper.make_tensor_value_info(name, input_type, s) for name, s in inputs.items()],
            [helper.make_tensor_value_info(name, real, None) for name in outputs],
            self._constants,
        )
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(RUNTIME_DOMAIN, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()

    def _constant(self, array: Array) -> str:
        name = f"constant{len(self._constants)}"
        stored = array.astype(np.float32) if array.dtype.kind == "f" else array
        self._constants.append(numpy_helper.from_array(stored, name))
        return name


def as_float(int8_graph: bytes) -> bytes:
    """The same graph and rounded weights in float32, with operators that CUDA has kernels for."""
    model = onnx.load_from_string(int8_graph)
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    nodes = []
    for node in model.graph.node:
        between = f"{node.output[0]}.between"
        if node.op_type == "DynamicQuantizeMatMul":
            value, weight, scale, *rest = node.input
            constants[weight] = constants[weight] * constants.pop(scale)
            nodes.append(helper.make_node("MatMul", [value, weight], [between]))
            nodes.append(
                helper.make_node("Add" if rest else "Identity", [between, *rest[1:]], node.output)
            )
        elif node.op_type == "Clip":  # CUDA has none for int32.
            value, low, high = node.input
            nodes.append(helper.make_node("Max", [value, low], [between]))
            nodes.append(helper.make_node("Min", [between, high], node.output))
        else:
            nodes.append(node)
    tensors = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    graph = helper.make_graph(nodes, "tonfall", model.graph.input, model.graph.output, tensors)
    model.graph.CopyFrom(graph)
    return model.SerializeToString()


def check_self_contained(network: bytes) -> None:
    """Raise ValueError unless the graph has only standard operators and names no other file."""

    def visit(message: Message) -> None:
        if isinstance(message, onnx.TensorProto) and (
            message.external_data or message.data_location
        ):
            raise ValueError("a network refers to data in another file")
        if isinstance(message, onnx.NodeProto) and message.domain not in _STANDARD_DOMAINS:
            raise ValueError(f"a network uses the non-standard operator {message.op_type}")
        for field, value in message.ListFields():
            if field.message_type is not None:
                for child in [value] if isinstance(value, Message) else value:
                    visit(child)

    try:
        visit(onnx.load_model_from_string(network))
    except DecodeError as error:
        raise ValueError("a network is not an ONNX graph") from error
