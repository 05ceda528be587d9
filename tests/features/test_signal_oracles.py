"""Each signal feature agrees with an independent implementation."""

import runpy
from pathlib import Path

import librosa
import numpy as np
import pytest
from gammatone.gtgram import gtgram
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, signal

from tonfall import features

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "signal_features.py"))
seeded = settings(derandomize=True, max_examples=25, deadline=None, database=None)


def vowel(length, rate=16_000):
    """A gliding, swelling harmonic tone over faint noise."""
    time = np.arange(length) / rate
    phase = 2 * np.pi * (120 * time + 20 * time**2)
    tone = sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 15))
    noise = np.random.default_rng(0).normal(0, 0.01, length)
    return (0.2 * tone * np.sin(5 * time + 0.3) + noise).astype(np.float32)


def assert_close(ours, expected, tolerance=1e-5):
    assert ours.shape == expected.shape
    assert ours.dtype == np.float32
    np.testing.assert_allclose(ours, expected, rtol=0, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize("seconds", [0.2, 2.5])
@pytest.mark.parametrize("name", BENCHMARK["PAIRS"])
def test_the_benchmarked_pairs_agree(name, seconds):
    pair = BENCHMARK["PAIRS"][name]
    clip = vowel(round(seconds * pair.rate), pair.rate)
    # The logarithm magnifies rounding in the valleys of a spectrum.
    assert_close(pair.ours(clip), pair.oracle(clip), 1e-3 if name == "log_spectrogram" else 1e-5)


def test_each_multisource_value_agrees_on_its_own_scale():
    pair = BENCHMARK["PAIRS"]["multisource_features"]
    clip = vowel(40_001)
    np.testing.assert_allclose(pair.ours(clip), pair.oracle(clip), rtol=1e-4, atol=1e-4)


@seeded
@given(
    fft_size=st.integers(32, 600),
    shortening=st.integers(0, 16),
    hop=st.integers(5, 700),
    window=st.sampled_from(["hann", "hamming", "tukey", "rectangular"]),
    center=st.booleans(),
    pad_mode=st.sampled_from(["constant", "reflect", "edge"]),
)
def test_power_spectrogram_with_any_framing(fft_size, shortening, hop, **options):
    clip, window_size = vowel(3000), fft_size - shortening
    ours = features.power_spectrogram(
        clip, fft_size=fft_size, hop=hop, window_size=window_size, **options
    )
    options["window"] = {"tukey": ("tukey", 0.25), "rectangular": "boxcar"}.get(
        options["window"], options["window"]
    )
    spectra = librosa.stft(clip, n_fft=fft_size, hop_length=hop, win_length=window_size, **options)
    assert_close(ours, np.abs(spectra.T) ** 2)


@pytest.mark.parametrize(
    ("rate", "fft_size", "bands", "low", "high"),
    [(16_000, 400, 80, 0, None), (8000, 255, 20, 300, 3400), (44_100, 2048, 64, 1200, 9000)],
)
def test_mel_filters(rate, fft_size, bands, low, high):
    ours = features.mel_filters(rate=rate, fft_size=fft_size, bands=bands, low=low, high=high)
    expected = librosa.filters.mel(sr=rate, n_fft=fft_size, n_mels=bands, fmin=low, fmax=high)
    assert_close(ours, expected.T)


@pytest.mark.parametrize("rate", [8000, 48_000])
def test_every_cochleagram_band_down_to_20_hz(rate):
    clip = vowel(rate // 2, rate)
    expected = gtgram(clip, rate, 512 / rate, 112 / rate, 50, 20, min(rate / 2, 20_000)).T
    peaks = expected.max(axis=0)
    ours = features.cochleagram(clip, rate=rate)
    np.testing.assert_allclose(ours / peaks, expected / peaks, atol=1e-4)


@seeded
@given(
    rate=st.sampled_from([8000, 16_000, 48_000]),
    low=st.integers(50, 1000),
    width=st.integers(100, 2900),
    order=st.integers(1, 8),
    length=st.integers(1, 20_000),
)
def test_band_pass_with_any_design(rate, low, width, order, length):
    clip = vowel(length, rate)
    sections = signal.butter(order, [low, low + width], "bandpass", fs=rate, output="sos")
    ours = features.band_pass(clip, rate=rate, low=low, high=low + width, order=order)
    np.testing.assert_allclose(ours, signal.sosfilt(sections, clip), atol=1e-6)


@seeded
@given(length=st.integers(1, 2000), lags=st.integers(1, 600))
def test_autocorrelation_is_the_mean_of_lagged_products(length, lags):
    clip = vowel(length).astype(float)
    expected = [
        np.mean(clip[lag:] * clip[: -lag or None]) if lag < length else 0 for lag in range(lags)
    ]
    assert_close(features.autocorrelation(clip, lags=lags), np.array(expected), 1e-4)


def test_castiglioni_dimension_follows_its_definition():
    frame = vowel(512).astype(float)
    length = np.abs(np.diff(frame)).sum()
    expected = np.log(511) / (np.log(511) + np.log(np.ptp(frame) / length))
    assert features.fractal_dimensions(frame)[0, 1] == pytest.approx(expected, rel=1e-5)


def test_pre_emphasis():
    clip = vowel(500)
    assert_close(features.pre_emphasis(clip), signal.lfilter([1, -0.97], 1, clip))


def test_growing_a_map_interpolates_linearly():
    values = vowel(60).reshape(20, 3)
    expected = ndimage.zoom(values, (2.5, 3), order=1, mode="nearest", grid_mode=True)
    assert_close(features.resize_map(values, frames=50, bins=9), expected)
