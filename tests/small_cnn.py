_POOLED = {"filters": 16, "epochs": 15, "batch_size": 4, "volume": 0.1}

SETTINGS = {
    "waveform-cnn": _POOLED | {"learning_rate": 2e-3, "band_pass": True},
    "spectrogram-cnn": _POOLED | {"learning_rate": 3e-3},
    "map-cnn": {"size": 36, "filters": (8, 8, 8), "noise": (30,), "epochs": 12, "batch_size": 8},
}
