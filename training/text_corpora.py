"""The lines that the text model learns from, and how they are made to look like speech."""

import csv
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from made_up_calls import half

from tonfall.runtime.arrays import Array
from tonfall.text.emotion import LABELS

# What each label of GoEmotions counts as. Thanks and apologies are politeness, and so neutral.
GOEMOTIONS = {
    **dict.fromkeys(("anger", "annoyance"), ("anger",)),
    "disapproval": ("anger", "anger", "neutral"),
    "disappointment": ("anger", "sadness"),
    "disgust": ("disgust",),
    **dict.fromkeys(("fear", "nervousness"), ("fear",)),
    **dict.fromkeys(("joy", "excitement", "amusement", "love", "pride"), ("happiness",)),
    **dict.fromkeys(("admiration", "relief"), ("happiness", "happiness", "neutral")),
    **dict.fromkeys(("sadness", "grief"), ("sadness",)),
    "embarrassment": ("sadness", "neutral"),
    "surprise": ("surprise",),
}
# Plutchik's anticipation and trust have no label here.
XED = {label: label for label in LABELS} | {"joy": "happiness"}
# These show how the model carries to a language that it had no lines of.
UNSEEN_LANGUAGES = ("it", "zh")
APOLOGY = re.compile(r"\b(sorry|apolog)", re.IGNORECASE)
FILLERS = ("um", "uh", "uhm", "er", "you know", "like", "i mean", "well", "so", "okay")


class Line(NamedTuple):
    """`shares` has a share for each of `LABELS`. Only service talk has a `role`."""

    corpus: str
    language: str
    split: str
    text: str
    shares: Array
    role: str | None = None


def read_lines(corpora: Path) -> list[Line]:
    folder = corpora / "text"
    return [*_goemotions(folder), *_xed(folder), *_taskmaster(folder)]


def rows_of(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _shares(labels: tuple[str, ...]) -> Array:
    return np.array([labels.count(label) for label in LABELS], np.float32) / len(labels)


def _split(key: str) -> str:
    return {0: "test", 1: "dev"}.get(zlib.crc32(key.encode()) % 12, "train")


def _goemotions(folder: Path) -> Iterator[Line]:
    for row in rows_of(folder / "goemotions.csv"):
        felt = [GOEMOTIONS[label] for label in row["labels"].split() if label in GOEMOTIONS]
        shares = np.mean([_shares(labels) for labels in felt or [("neutral",)]], axis=0)
        text = re.sub(r"\[[A-Z]+\]", "Sam", row["text"])
        split = row["split"] if row["split"] in ("train", "test") else "dev"
        yield Line("goemotions", "en", split, text, shares)


def _xed(folder: Path) -> Iterator[Line]:
    for row in rows_of(folder / "xed.csv"):
        labels = tuple(XED[label] for label in row["labels"].split() if label in XED)
        text = re.sub(r" ([,.!?'])", r"\1", re.sub(r"\[[A-Z]+\]", "Sam", row["text"]))
        if labels and any(map(str.isalpha, text)):
            split = "test" if row["language"] in UNSEEN_LANGUAGES else _split(text)
            yield Line("xed", row["language"], split, text, _shares(labels))


def _taskmaster(folder: Path) -> Iterator[Line]:
    for row in rows_of(folder / "taskmaster.csv"):
        split, neutral = _split(row["conversation"]), _shares(("neutral",))
        yield Line("taskmaster", "en", split, row["text"], neutral, row["role"])


def call_lines(corpora: Path, *, test: bool) -> list[Line]:
    """Of one half of the bank calls."""
    calls = {clip.path.stem for clip in half(corpora, "calls", test=test)}
    roles, neutral = {"agent": "agent", "caller": "customer"}, _shares(("neutral",))
    return [
        Line(
            "calls", "en", "test" if test else "train", row["text"], neutral, roles[row["speaker"]]
        )
        for row in rows_of(corpora / "text/calls.csv")
        if Path(row["file"]).stem in calls and not row["text"].startswith("[")
    ]


def as_spoken(text: str, language: str, random: np.random.Generator) -> str:
    """In lower case without punctuation, with fillers, and with words lost, doubled or misheard."""
    words = []
    for word in re.sub(r"[^\w\s']", " ", text.lower()).split():
        chance = random.random()
        if chance < 0.03 and language == "en":
            words += [random.choice(FILLERS), word]
        elif chance < 0.05:
            words += [word, word]
        elif chance < 0.08:
            words.append(word[:-1] if len(word) > 3 else "")
        else:
            words.append(word)
    return " ".join(filter(None, words)) or text
