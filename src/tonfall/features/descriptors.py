"""Descriptors of a power spectrogram's frames: brightness and pitch classes."""

from functools import lru_cache

import numpy as np

from tonfall.errors import UsageError
from tonfall.features.framing import as_map, require_positive
from tonfall.runtime.arrays import Array, read_only

_SEMITONES = 12
_A0_HZ = 27.5
_SEMITONES_FROM_A_TO_C = 3
# A Gaussian over octaves above A0 plays down rumble and hiss.
_CENTRE_OCTAVE = 5
_OCTAVE_SPREAD = 2
_TINY = np.finfo(np.float32).tiny


def spectral_centroid(power: Array, *, rate: int, fft_size: int) -> Array:
    """The magnitude-weighted mean frequency of each frame.

    A silent frame gives 0. Grey and Gordon (1978), "Perceptual effects of spectral modifications
    on musical timbres".

    Args:
        power: (frames, bins), from `power_spectrogram`.
        rate: The sample rate.
        fft_size: Samples in each Fourier transform.

    Returns:
        (frames,), float32, in Hz.

    Raises:
        UsageError: If the power is negative or not finite, or its bins do not fit `fft_size`.
    """
    magnitudes = np.sqrt(_as_power(power, rate, fft_size))
    hz = np.fft.rfftfreq(fft_size, 1 / rate).astype(np.float32)
    return magnitudes @ hz / np.maximum(magnitudes.sum(axis=1), _TINY)


def chroma(power: Array, *, rate: int, fft_size: int) -> Array:
    """Energy by pitch class, from C.

    Each frame's strongest class is 1; a silent frame gives 0. A is fixed at 440 Hz, as speech has
    no tuning to estimate. Ellis (2007), "Chroma feature analysis and synthesis".

    Args:
        power: (frames, bins), from `power_spectrogram`.
        rate: The sample rate.
        fft_size: Samples in each Fourier transform.

    Returns:
        (frames, 12), float32.

    Raises:
        UsageError: If the power is negative or not finite, or its bins do not fit `fft_size`.
    """
    energy = _as_power(power, rate, fft_size) @ _chroma_filters(rate, fft_size)
    return energy / np.maximum(energy.max(axis=1, keepdims=True), _TINY)


def _as_power(power: Array, rate: int, fft_size: int) -> Array:
    require_positive(rate=rate, fft_size=fft_size)
    power = as_map(power)
    if power.shape[1] != fft_size // 2 + 1 or power.min() < 0:
        raise UsageError(
            f"Expected {fft_size // 2 + 1} bins of power, none negative, as power_spectrogram "
            f"gives for an FFT size of {fft_size}."
        )
    return power


@lru_cache(maxsize=32)
def _chroma_filters(rate: int, fft_size: int) -> Array:
    pitches = _SEMITONES * np.log2(np.arange(1, fft_size // 2 + 2) * rate / fft_size / _A0_HZ)
    # 0 Hz has no pitch. By convention it lies an octave and a half under the next bin.
    pitches = np.insert(pitches, 0, pitches[0] - 1.5 * _SEMITONES)[:, None]
    widths = np.maximum(np.diff(pitches, axis=0), 1)
    pitches = pitches[:-1]
    offsets = (pitches - _SEMITONES_FROM_A_TO_C - np.arange(_SEMITONES)) % _SEMITONES
    weights = np.exp(-2 * (np.minimum(offsets, _SEMITONES - offsets) / widths) ** 2)
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    weights *= np.exp(-0.5 * ((pitches / _SEMITONES - _CENTRE_OCTAVE) / _OCTAVE_SPREAD) ** 2)
    # Subnormal weights would slow every product on many processors.
    return read_only(np.where(weights < 1e-15, 0, weights).astype(np.float32))
