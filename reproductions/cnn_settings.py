"""Smaller networks, at which the CNN recipes train on a thousand clips in minutes on one core.

The sizes are set by cost. The learning rate was checked on EmoDB speakers 11 and 13 and on EMOVO
speaker f2, none of whom `cnn_waveform.py` tests on.
"""

_POOLED = {"filters": 64, "batch_size": 8, "learning_rate": 1e-3, "epochs": 45, "patience": 15}

RANKING_SETTINGS = {
    "waveform-cnn": _POOLED,
    "spectrogram-cnn": _POOLED,
    "map-cnn": {"size": 54, "filters": (16, 32, 32), "epochs": 8, "patience": 4},
}
