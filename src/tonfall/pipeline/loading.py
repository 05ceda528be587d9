"""Opens a built-in model or a model folder, and checks that a folder's parts fit together."""

import os
from pathlib import Path

import numpy as np

from tonfall.audio import RATE, Segment
from tonfall.model.catalogue import BUILT_IN, find_folder
from tonfall.model.folder import damaged, read_model
from tonfall.pipeline.model import Model


def load(model: str | os.PathLike[str] = "emotion", *, device: str = "cpu") -> Model:
    """Open a model.

    Args:
        model: `emotion`, `emotion-large`, `personality` or a model folder. Write `./emotion` for a
            folder so named.
        device: Where the encoder runs: `cpu`, `cuda` or `cuda:N`.

    Returns:
        The model, ready to predict.

    Raises:
        UsageError: If there is no such model or device.
        ModelError: If the folder is damaged, or the encoder cannot be fetched.
    """
    folder = find_folder(model)
    opened = Model(read_model(folder), files=tuple(folder.iterdir())).on(device)
    if device != "cpu":
        opened.prepare()
    if model not in BUILT_IN:
        _try_out(opened, folder)
    return opened


def as_model(model: Model | str | os.PathLike[str]) -> Model:
    return model if isinstance(model, Model) else load(model)


def _try_out(model: Model, folder: Path) -> None:
    """Parts that do not fit together should fail here, not in the middle of a batch."""
    model.prepare()
    noise = np.random.default_rng(0).standard_normal(RATE, np.float32)
    try:  # It counts as 8 s, which is long enough for any model.
        scored = model.score(Segment(0, 8, noise).on(model.device))
        scores = model.fitted.record(scored).scores or {}
    # NumPy and ONNX Runtime raise many kinds of error for shapes that do not match.
    except Exception as error:
        raise damaged(folder, "its parts do not fit together") from error
    if not np.isfinite(list(scores.values())).all():
        raise damaged(folder, "its scores are not numbers")
