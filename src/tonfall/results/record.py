"""The one record that the library, the command line and the server give."""

from dataclasses import dataclass, fields
from typing import Any, Literal

Status = Literal["ok", "no_speech", "error"]

_ALWAYS_PRESENT = ("file", "start", "end", "status")


@dataclass(frozen=True, slots=True, kw_only=True)
class Prediction:
    """What a model made of the speech from `start` to `end`, in seconds.

    `scores` holds a probability for each label, or a value for each continuous target.
    """

    file: str | None = None
    channel: int | None = None
    speaker: str | None = None
    start: float | None = None
    end: float | None = None
    status: Status = "ok"
    emotion: str | None = None
    confidence: float | None = None
    language: str | None = None
    language_confidence: float | None = None
    scores: dict[str, float] | None = None
    error: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """The JSON form, which leaves out the fields that do not apply."""
        values = ((field.name, getattr(self, field.name)) for field in fields(self))
        return {name: v for name, v in values if v is not None or name in _ALWAYS_PRESENT}
