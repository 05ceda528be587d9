"""Smaller networks, at which the CNN recipes train on a thousand clips in minutes on one core.

They were chosen on EmoDB speakers 11 and 13 and EMOVO speaker f2, not on a test score.
"""

_POOLED = {"filters": 64, "batch_size": 8, "learning_rate": 1e-3, "epochs": 45, "patience": 15}

RANKING_SETTINGS = {
    "waveform-cnn": _POOLED,
    "spectrogram-cnn": _POOLED,
    "map-cnn": {"size": 54, "filters": (16, 32, 32), "epochs": 8, "patience": 4},
}
