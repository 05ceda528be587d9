"""Builds the text model's int8 ONNX graph from the published encoder and what was trained."""

import numpy as np
from onnx import TensorProto

from tonfall.runtime.arrays import Array
from tonfall.runtime.onnx_graph import RUNTIME_DOMAIN, Graph, Tensors, ints, quantise

_HEADS = 12


def build(published: Tensors, trained: Tensors) -> bytes:
    """From (1, tokens) to (1, outputs). `trained` has the head and the low-rank changes."""
    graph = _BertGraph(published, {name: a.astype(np.float32) for name, a in trained.items()})
    frames = graph.embeddings("tokens")
    for index in range(sum(name.endswith("query.weight") for name in published)):
        frames = graph.layer(frames, f"encoder.layer.{index}")
    mean = graph.node("MatMul", graph.averaging(frames), frames)
    outputs = graph.dense(mean, trained["head.weight"].T, trained["head.bias"])
    return graph.serialise({"tokens": [1, None]}, {"outputs": outputs}, TensorProto.INT64)


class _BertGraph(Graph):
    def __init__(self, published: Tensors, trained: Tensors) -> None:
        super().__init__()
        self._published, self._trained = published, trained

    def embeddings(self, tokens: str) -> str:
        words, places, kinds = (
            self._published.pop(f"embeddings.{name}_embeddings.weight")
            for name in ("word", "position", "token_type")
        )
        # In blocks, since the table is most of the model.
        integers, scales = zip(*(quantise(b.T) for b in np.array_split(words, 64)), strict=True)
        chosen = self.node("Gather", np.vstack([block.T for block in integers]), tokens)
        scale = self.node("Gather", np.concatenate(scales)[:, None], tokens)
        frames = self.node("Mul", self.node("Cast", chosen, to=TensorProto.FLOAT), scale)
        count = self.node("Shape", tokens, start=1, end=2)
        used = self.node("Slice", places + kinds[0], ints(0), count, ints(0))
        return self._sum_normed(frames, used, "embeddings")

    def layer(self, frames: str, name: str) -> str:
        maps = [self._map(f"{name}.attention.self.{part}") for part in ("query", "key", "value")]
        joined = self.linear(frames, *map(np.hstack, zip(*maps, strict=True)))
        parts = self.multi("Split", joined, outputs=3, axis=2)
        mixed = self.node("MultiHeadAttention", *parts, domain=RUNTIME_DOMAIN, num_heads=_HEADS)
        written = self.linear(mixed, *self._map(f"{name}.attention.output.dense"))
        frames = self._sum_normed(frames, written, f"{name}.attention.output")
        neurons = self.linear(frames, *self._map(f"{name}.intermediate.dense"))
        neurons = self.node("Gelu", neurons, domain=RUNTIME_DOMAIN)
        written = self.linear(neurons, *self._map(f"{name}.output.dense"))
        return self._sum_normed(frames, written, f"{name}.output")

    def _map(self, name: str) -> tuple[Array, Array]:
        weight = self._published[f"{name}.weight"].T
        if f"{name}.down" in self._trained:
            weight = weight + self._trained[f"{name}.down"] @ self._trained[f"{name}.up"]
        return weight, self._published[f"{name}.bias"]

    def _sum_normed(self, frames: str, added: str, name: str) -> str:
        gain, shift = (self._published[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        summed = self.node("Add", frames, added)
        return self.node("LayerNormalization", summed, gain, shift, epsilon=1e-12)
