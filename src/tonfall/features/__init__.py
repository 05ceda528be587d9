"""Stateless functions of a signal. Each loads on first use, to keep the command line quick."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tonfall.features.auditory import cochleagram as cochleagram
    from tonfall.features.cepstral import mfcc as mfcc
    from tonfall.features.cepstral import mfcc_sdc as mfcc_sdc
    from tonfall.features.cepstral import shifted_delta_cepstra as shifted_delta_cepstra
    from tonfall.features.descriptors import chroma as chroma
    from tonfall.features.descriptors import spectral_centroid as spectral_centroid
    from tonfall.features.filters import band_pass as band_pass
    from tonfall.features.filters import pre_emphasis as pre_emphasis
    from tonfall.features.fractal import fractal_dimensions as fractal_dimensions
    from tonfall.features.fusion import fused_maps as fused_maps
    from tonfall.features.maps import log_spectrogram as log_spectrogram
    from tonfall.features.maps import mel_cepstrogram as mel_cepstrogram
    from tonfall.features.maps import resize_map as resize_map
    from tonfall.features.maps import tukey_spectrogram as tukey_spectrogram
    from tonfall.features.spectral import decibels as decibels
    from tonfall.features.spectral import mel_filters as mel_filters
    from tonfall.features.spectral import power_spectrogram as power_spectrogram
    from tonfall.features.summaries import central_excerpt as central_excerpt
    from tonfall.features.summaries import elm_features as elm_features
    from tonfall.features.summaries import multisource_features as multisource_features
    from tonfall.features.temporal import autocorrelation as autocorrelation
    from tonfall.features.temporal import rms as rms
    from tonfall.features.temporal import zero_crossing_rate as zero_crossing_rate

_MODULE_OF = {
    "autocorrelation": "temporal",
    "band_pass": "filters",
    "central_excerpt": "summaries",
    "chroma": "descriptors",
    "cochleagram": "auditory",
    "decibels": "spectral",
    "elm_features": "summaries",
    "fractal_dimensions": "fractal",
    "fused_maps": "fusion",
    "log_spectrogram": "maps",
    "mel_cepstrogram": "maps",
    "mel_filters": "spectral",
    "mfcc": "cepstral",
    "mfcc_sdc": "cepstral",
    "multisource_features": "summaries",
    "power_spectrogram": "spectral",
    "pre_emphasis": "filters",
    "resize_map": "maps",
    "rms": "temporal",
    "shifted_delta_cepstra": "cepstral",
    "spectral_centroid": "descriptors",
    "tukey_spectrogram": "maps",
    "zero_crossing_rate": "temporal",
}

__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
