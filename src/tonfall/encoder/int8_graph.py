"""The parts that the encoders' int8 graphs share."""

import numpy as np
from onnx import TensorProto

from tonfall.runtime.arrays import Array
from tonfall.runtime.onnx_graph import RUNTIME_DOMAIN, Graph

Tensors = dict[str, Array]

# Seven bits: with eight, x86 without VNNI saturates when it adds pairs of products in 16 bits.
_LARGEST_WEIGHT = 63


def quantise(weight: Array) -> tuple[Array, Array]:
    """Integers, and one scale for each column."""
    scale = np.abs(weight).max(axis=0) / _LARGEST_WEIGHT + 1e-12
    return np.rint(weight / scale).astype(np.int8), scale.astype(np.float32)


def after_norm(layer: Tensors, norm: str, linear: str) -> tuple[Array, Array]:
    """A linear map with the gain and bias of the layer norm before it folded in."""
    weight = layer[f"{linear}.weight"].T
    bias = layer[f"{norm}.bias"] @ weight + layer.get(f"{linear}.bias", 0)
    return layer[f"{norm}.weight"][:, None] * weight, bias


class Int8Graph(Graph):
    def linear(self, value: str, weight: Array, bias: Array | None = None) -> str:
        operands = (*quantise(weight), *(() if bias is None else ("", bias)))
        return self.node("DynamicQuantizeMatMul", value, *operands, domain=RUNTIME_DOMAIN)

    def normed(self, frames: str, width: int) -> str:
        return self.node("LayerNormalization", frames, np.ones(width), np.zeros(width))

    def averaging(self, frames: str) -> str:
        """The vector whose product with the frames is their mean over time.

        ReduceMean on a middle axis would take a tenth of the whole run.
        """
        count = self.node("Shape", frames, start=1, end=2)
        share = self.node("Reciprocal", self.node("Cast", count, to=TensorProto.FLOAT))
        return self.node("Expand", share, count)
