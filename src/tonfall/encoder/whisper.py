"""The first layers of Whisper small, compressed, on the clip's own length."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from tonfall.audio.resample import RATE
from tonfall.encoder.checkpoints import WHISPER
from tonfall.encoder.encoder import Encoder
from tonfall.encoder.weights import Weights
from tonfall.features.spectral import decibels, mel_filters, power_spectrogram
from tonfall.runtime.arrays import Array
from tonfall.runtime.onnx_session import cached_graph

PLAN = Path(__file__).with_name("encoder-plan.safetensors")
CORRECTIONS = Path(__file__).with_name("fast-corrections.safetensors")

_LEVEL = 0.1
HOP = 160
# The graph halves the frame rate up to three times.
_FRAME_MULTIPLE = 8
_MOST_FRAMES = 1024


def mel_frames(samples: Array) -> int:
    return min(-(-len(samples) // (HOP * _FRAME_MULTIPLE)) * _FRAME_MULTIPLE, _MOST_FRAMES)


def log_mel(samples: Array) -> Array:
    """Whisper's input, (frames, 80), for the samples at one fixed loudness."""
    frames = mel_frames(samples)
    levelled = (samples - samples.mean()) * np.float32(_LEVEL / (samples.std() + 1e-12))
    filled = np.pad(levelled, (0, max(0, frames * HOP - len(samples))), mode="reflect")
    power = power_spectrogram(filled, fft_size=400, hop=HOP, pad_mode="reflect")[:frames]
    # Small products stay on this thread; BLAS would wake its own and keep them spinning.
    blocks = power.reshape(-1, _FRAME_MULTIPLE, power.shape[1])
    mel = (blocks @ mel_filters(rate=RATE, fft_size=400, bands=80)).reshape(frames, -1)
    return decibels(mel, dynamic_range=80) / 40 + 1


def _small_graph(weights: Weights) -> bytes:
    """Both encoders start from this graph, so whoever has it does not fetch the weights again."""
    from tonfall.encoder.whisper_compression import narrowed
    from tonfall.encoder.whisper_graph import build

    plan = load_file(PLAN)
    return cached_graph(
        "encoder-1", lambda: build(narrowed(weights.part, plan), plan["halve_before"])
    )


def _build_small(weights: Weights, stage: int) -> bytes:
    from tonfall.encoder.whisper_graph import with_frames

    return with_frames(_small_graph(weights))


def _build_fast(weights: Weights, stage: int) -> bytes:
    from tonfall.encoder.whisper_compression import FAST_HALVE_BEFORE, corrected, pruned
    from tonfall.encoder.whisper_graph import build, weights_of, with_frames

    fast = corrected(pruned(weights_of(_small_graph(weights))), load_file(CORRECTIONS))
    return with_frames(build(fast, FAST_HALVE_BEFORE, strided=True))


# Statistics over time of layers 2 to 7: for each, 768 means, 768 spreads and 512 neurons.
WHISPER_SMALL = Encoder(
    name="encoder-2",
    short_name="small",
    checkpoint=WHISPER,
    build=_build_small,
    inputs=log_mel,
    layers=6,
    widths=(768, 768, 512),
)
# Trained to give nearly the same, from half of the frames and fewer neurons.
WHISPER_FAST = replace(WHISPER_SMALL, name="fast-encoder-1", short_name="fast", build=_build_fast)
