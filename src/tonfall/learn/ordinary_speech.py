"""Aggregates of an encoder's features over unlabelled speech, which `training/` fits."""

import functools
from dataclasses import dataclass
from pathlib import Path

from safetensors.numpy import load_file

from tonfall.encoder.encoder import Encoder
from tonfall.runtime.arrays import Array

# How features vary with words, microphones and voices in read speech.
NUISANCE = "nuisance"
# Where read speech, stories and calls lie, and how they spread.
ORDINARY = "ordinary"


@dataclass(frozen=True)
class Variation:
    """The Gram matrix of `directions` is a second moment. `spread` standardises the features."""

    directions: Array
    spread: Array
    mean: Array | None


def variation_file(encoder: Encoder, kind: str) -> Path:
    return Path(__file__).with_name(f"{encoder.short_name}-{kind}.safetensors")


@functools.cache
def read_variation(encoder: Encoder, kind: str) -> Variation:
    stored = load_file(variation_file(encoder, kind))
    directions = stored["strengths"][:, None] * stored["directions"] * stored["spread"]
    return Variation(directions, stored["spread"], stored.get("mean"))
