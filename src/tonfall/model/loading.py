"""Opens a built-in model by name, or a saved one by its folder."""

import os
from pathlib import Path

from tonfall.errors import UsageError
from tonfall.model.folder import read_folder
from tonfall.model.model import Model

BUILT_IN = ("emotion", "personality")
BUILT_IN_FOLDER = Path(__file__).with_name("built_in")


def load(model: str | os.PathLike[str] = "emotion") -> Model:
    """Open `emotion`, `personality` or a model folder. Write `./emotion` for a folder so named."""
    folder = BUILT_IN_FOLDER / model if model in BUILT_IN else Path(model)
    if not folder.is_dir():
        raise UsageError(
            f"Unknown model '{model}'. Choose from: {', '.join(BUILT_IN)}, or a model folder."
        )
    return Model(*read_folder(folder))
