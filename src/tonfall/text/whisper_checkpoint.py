"""Converts a published Whisper checkpoint to CTranslate2's int8 format, without PyTorch."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open

from tonfall.runtime.arrays import Array

FILES = ("config.json", "generation_config.json", "tokenizer.json", "model.safetensors")

Read = Callable[[str], Array]


def convert(source: Path, target: Path) -> None:
    """`source` holds `FILES`, as `transformers` saves them."""
    from ctranslate2.specs import WhisperSpec
    from tokenizers import Tokenizer

    config, generation = (json.loads((source / name).read_bytes()) for name in FILES[:2])
    shape = (
        "encoder_layers",
        "encoder_attention_heads",
        "decoder_layers",
        "decoder_attention_heads",
    )
    spec = WhisperSpec(*(config[key] for key in shape))

    def read(name: str) -> Array:
        # Opened anew each time, so that the mapped file does not add up in memory.
        with safe_open(source / "model.safetensors", "numpy") as file:
            return file.get_tensor(f"model.{name}").astype(np.float16)

    for name in ("conv1", "conv2"):
        _set_linear(getattr(spec.encoder, name), read, f"encoder.{name}")
    _set_stack(spec.encoder, read, "encoder")
    _set_stack(spec.decoder, read, "decoder")
    embeddings = read("decoder.embed_tokens.weight")
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = embeddings

    tokenizer = Tokenizer.from_file(str(source / "tokenizer.json"))
    # Older checkpoints leave out the names of the timestamps, which come last.
    names = (tokenizer.id_to_token(index) for index in range(len(embeddings)))
    spec.register_vocabulary([f"<|{i}|>" if n is None else n for i, n in enumerate(names)])
    spec.register_file(str(source / "tokenizer.json"))
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.alignment_heads = generation["alignment_heads"]
    spec.config.lang_ids = sorted(generation.get("lang_to_id", {}).values())
    spec.validate()
    spec.optimize("int8_float32")
    target.mkdir()
    spec.save(str(target))
    bands = {"feature_size": config["num_mel_bins"]}
    (target / "preprocessor_config.json").write_text(json.dumps(bands))


def _set_stack(stack: Any, read: Read, name: str) -> None:
    stack.position_encodings.encodings = read(f"{name}.embed_positions.weight")
    _set_norm(stack.layer_norm, read, f"{name}.layer_norm")
    for index, layer in enumerate(stack.layer):
        prefix = f"{name}.layers.{index}"
        _set_attention(layer.self_attention, read, f"{prefix}.self_attn", ["qkv"])
        if name == "decoder":
            _set_attention(layer.attention, read, f"{prefix}.encoder_attn", ["q", "kv"])
        _set_norm(layer.ffn.layer_norm, read, f"{prefix}.final_layer_norm")
        _set_linear(layer.ffn.linear_0, read, f"{prefix}.fc1")
        _set_linear(layer.ffn.linear_1, read, f"{prefix}.fc2")


def _set_attention(attention: Any, read: Read, name: str, groups: list[str]) -> None:
    """The projections in each of `groups` become one matrix. That of the keys has no bias."""
    _set_norm(attention.layer_norm, read, f"{name}_layer_norm")
    biases = {part: read(f"{name}.{part}_proj.bias") for part in "qv"}
    biases["k"] = np.zeros_like(biases["q"])
    for linear, group in zip(attention.linear, groups, strict=False):
        linear.weight = np.vstack([read(f"{name}.{part}_proj.weight") for part in group])
        linear.bias = np.concatenate([biases[part] for part in group])
    _set_linear(attention.linear[-1], read, f"{name}.out_proj")


def _set_linear(linear: Any, read: Read, name: str) -> None:
    linear.weight, linear.bias = read(f"{name}.weight"), read(f"{name}.bias")


def _set_norm(norm: Any, read: Read, name: str) -> None:
    norm.gamma, norm.beta = read(f"{name}.weight"), read(f"{name}.bias")
