_POOLED = {"filters": 16, "epochs": 25, "batch_size": 4, "learning_rate": 3e-3, "volume": 0.2}

SETTINGS = {
    "waveform-cnn": _POOLED,
    "spectrogram-cnn": _POOLED,
    "map-cnn": {"size": 36, "filters": (8, 8, 8), "noise": (30,), "epochs": 12, "batch_size": 8},
}
