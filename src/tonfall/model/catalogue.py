"""Finds a built-in model by its name or a saved one by its folder, and gives its card."""

import os
import re
from pathlib import Path

from tonfall.errors import UsageError
from tonfall.model.folder import read_model
from tonfall.runtime.storage import recover

BUILT_IN = ("emotion", "emotion-large", "personality")
CARDS = (*BUILT_IN, "text")
# Those whose encoder is fetched without being asked for by name.
STANDARD = ("emotion", "personality")
BUILT_IN_FOLDER = Path(__file__).with_name("built_in")


def find_folder(model: str | os.PathLike[str]) -> Path:
    folder = BUILT_IN_FOLDER / model if model in BUILT_IN else Path(model)
    if not folder.is_dir():
        recover(folder)
    if not folder.is_dir():
        raise UsageError(
            f"Unknown model '{model}'. Choose from: {', '.join(BUILT_IN)}, or a model folder."
        )
    return folder


def model_card(model: str | os.PathLike[str] = "emotion") -> str:
    """In Markdown: written out for the built-in models, and a list of facts for others."""
    if model in CARDS:
        return (BUILT_IN_FOLDER / f"{model}.md").read_text(encoding="utf-8")
    info = read_model(find_folder(model)).info
    settings = ", ".join(f"{name}={value}" for name, value in info.settings.items())
    lines = [
        f"# Model card: {_plain(model)}",
        "",
        f"- Predicts: {_plain(', '.join([*info.class_labels, *(r.name for r in info.ratings)]))}",
        f"- Recipe: {_plain(info.recipe)} ({_plain(settings)})",
        *([f"- {_plain(info.caveat)}"] if info.caveat else []),
        "",
        "| Trained on | Clips | Speakers | Languages | Credit and terms |",
        "| --- | --- | --- | --- | --- |",
    ]
    for corpus in info.corpora:
        languages, terms = ", ".join(corpus.languages), corpus.terms or "not stated"
        cells = (corpus.name, corpus.clips, corpus.speakers or "unknown", languages, terms)
        lines.append(f"| {' | '.join(map(_plain, cells))} |")
    return "\n".join([*lines, "", "`tonfall evaluate CORPUS --model DIR` measures it.", ""])


def _plain(value: object) -> str:
    printable = "".join(c if c.isprintable() else " " for c in str(value))
    return re.sub(r"([\\`*<>\[\]|])", r"\\\1", printable)
