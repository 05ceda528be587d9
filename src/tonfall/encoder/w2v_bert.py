"""The middle layers of w2v-BERT 2.0 (Seamless Communication et al. 2023)."""

import functools

import numpy as np

from tonfall.audio.resample import RATE
from tonfall.encoder.checkpoints import W2V_BERT
from tonfall.encoder.encoder import Encoder
from tonfall.encoder.weights import Weights
from tonfall.features.framing import at_unit_level, split_frames
from tonfall.runtime.arrays import Array
from tonfall.runtime.fourier import frame_power

FIRST_POOLED, LAST_POOLED = 10, 16

_WINDOW, _HOP, _FFT_SIZE, _BANDS = 400, 160, 512, 80
_SHORTEST, _DITHER_PERIOD = RATE // 10, 8 * RATE
# 70 dB under the speech.
_DITHER = 10**-3.5


def dithered(samples: Array) -> Array:
    """At one level, over a fixed faint noise.

    Each band is standardised, so digital silence or an empty band would otherwise set its scale.
    """
    levelled = np.pad(at_unit_level(samples), (0, max(0, _SHORTEST - len(samples))))
    return levelled + np.resize(_noise(), len(levelled))


def filter_bank(samples: Array) -> Array:
    """The network's input, (frames, 160): Kaldi's log mel bands, standardised, two frames a row."""
    frames = split_frames(samples, size=_WINDOW, hop=_HOP)
    frames = frames - frames.mean(axis=1, keepdims=True)
    emphasised = frames - 0.97 * np.hstack([frames[:, :1], frames[:, :-1]])
    povey = (np.hanning(_WINDOW) ** 0.85).astype(np.float32)
    power = frame_power(emphasised * povey, "rectangular", _FFT_SIZE)
    # BLAS would wake its own threads for this product, and keep them spinning.
    bands = np.log(np.einsum("fb,bm->fm", power, _kaldi_filters()))
    standard = (bands - bands.mean(axis=0)) / np.sqrt(bands.var(axis=0, ddof=1) + 1e-7)
    return standard[: len(standard) // 2 * 2].reshape(-1, 2 * _BANDS)


@functools.cache
def _noise() -> Array:
    # Only this generator is promised to give the same numbers in every NumPy.
    return (_DITHER * np.random.RandomState(0).standard_normal(_DITHER_PERIOD)).astype(np.float32)


@functools.cache
def _kaldi_filters() -> Array:
    """Triangles of equal height on Kaldi's mel scale, from 20 Hz: (bins, bands)."""
    mels = np.log1p(np.fft.rfftfreq(_FFT_SIZE, 1 / RATE) / 700)
    peaks, step = np.linspace(np.log1p(20 / 700), mels[-1], _BANDS + 2, retstep=True)
    return (1 - np.abs(mels[:, None] - peaks[1:-1]) / step).clip(0).astype(np.float32)


def _inputs(samples: Array) -> Array:
    return filter_bank(dithered(samples))


def _build(weights: Weights, stage: int) -> bytes:
    from tonfall.encoder import w2v_bert_graph

    stem = None if stage else weights.part("feature_projection")
    layer = weights.part(f"layers.{stage}")
    return w2v_bert_graph.build(layer, stem, pooled=stage + 1 >= FIRST_POOLED)


# The mean over time of each pooled layer's normalised frames. Spreads and neurons add nothing.
W2V_BERT_MIDDLE = Encoder(
    name="large-encoder-1",
    short_name="large",
    checkpoint=W2V_BERT,
    build=_build,
    inputs=_inputs,
    layers=LAST_POOLED - FIRST_POOLED + 1,
    widths=(1024,),
    stages=LAST_POOLED,
)
