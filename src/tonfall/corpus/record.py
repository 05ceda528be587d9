"""One labelled stretch of audio. It holds metadata only: the audio is read late."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Clip:
    path: Path
    corpus: str
    emotion: str | None = None
    targets: Mapping[str, float] = field(default_factory=dict, hash=False)
    speaker: str | None = None
    language: str | None = None
    sentence: str | None = None
    age: float | None = None
    gender: str | None = None
    start: float | None = None
    end: float | None = None
    fold: str | None = None


def speaker_key(clip: Clip) -> str | None:
    """Who speaks, across merged corpora: speaker 03 of EmoDB is not speaker 03 of RAVDESS."""
    return None if clip.speaker is None else f"{clip.corpus}/{clip.speaker}"
