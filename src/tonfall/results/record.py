"""The one record that the library, the command line and the server give, and its columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple, Self

from tonfall.audio import Segment
from tonfall.runtime.arrays import Array

Status = Literal["ok", "no_speech", "too_short", "error"]

# The ratings that have a field of their own.
DIMENSIONS = ("arousal", "valence")
# The key of the peak that tells whether a speaker was angry or displeased.
UPSET = "upset"

DECIMALS = 6
_ALWAYS_PRESENT = ("file", "start", "end", "status")


@dataclass(frozen=True, slots=True, kw_only=True)
class Prediction:
    """What a model made of the speech from `start` to `end`, in seconds.

    Attributes:
        file: The recording's name, if it has one.
        channel: Its channel, from 1, where channels are scored apart.
        speaker: Whose speech it is, in a timeline.
        role: `agent` or `customer`, where the words of a service call make it clear.
        start: When the speech begins. None without speech.
        end: When it ends.
        status: `ok`, `no_speech`, `too_short` for personality, or `error` with a sentence in
            `error`.
        text: The words, as transcribed or as a transcript gave them.
        emotion: The likeliest label. None for a model without labels.
        confidence: Its probability.
        language: The language of the words that were scored, or that a `two-pass` model found.
        language_confidence: That model's probability for it.
        scores: A probability for each label. For a model without labels, its ratings.
        voice_scores: Where words were scored too, the probabilities from the voice alone.
        text_scores: Those from the words alone. None if the voice had to decide alone.
        intervals: For each trait of the built-in personality model, an 80% interval.
        arousal: From calm to agitated; 0 to 1 for the built-in model.
        valence: From unpleasant to pleasant, likewise.
        ratings: The other ratings of a model that also has labels.
        error: Why the recording could not be read.
    """

    file: str | None = None
    channel: int | None = None
    speaker: str | None = None
    role: str | None = None
    start: float | None = None
    end: float | None = None
    status: Status = "ok"
    text: str | None = None
    emotion: str | None = None
    confidence: float | None = None
    language: str | None = None
    language_confidence: float | None = None
    scores: dict[str, float] | None = None
    voice_scores: dict[str, float] | None = None
    text_scores: dict[str, float] | None = None
    intervals: dict[str, list[float]] | None = None
    arousal: float | None = None
    valence: float | None = None
    ratings: dict[str, float] | None = None
    error: str | None = None
    # What `upset` goes by. It is no result, so nothing shows or saves it.
    anger_log_odds: float | None = field(default=None, repr=False, compare=False)

    @classmethod
    def failed(cls, file: str | None, error: object) -> Self:
        return cls(file=file, status="error", error=str(error))

    def to_dict(self) -> dict[str, Any]:
        """The JSON form, which leaves out the fields that do not apply."""
        values = ((field.name, getattr(self, field.name)) for field in fields(self) if field.repr)
        return {name: v for name, v in values if v is not None or name in _ALWAYS_PRESENT}


@dataclass(frozen=True, slots=True, kw_only=True)
class Update(Prediction):
    """The record of a live stream.

    Attributes:
        final: True for a finished segment, False for speech that is still going on.
        upset: The probability that the speaker has been angry or displeased in their latest
            speech. A turn has it, and so do final segments if the stream has one speaker.
    """

    final: bool
    upset: float | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Embedding(Prediction):
    """The record of `embed`, with a vector in place of scores."""

    embedding: Array | None = None


class Party(NamedTuple):
    """Whose speech a segment or record is. The default stands for the whole recording."""

    channel: int | None = None
    speaker: str | None = None

    @classmethod
    def of(cls, speech: Segment | Prediction) -> Party:
        return cls(speech.channel, speech.speaker)


def values_of(record: Prediction) -> dict[str, float]:
    """Its scores, and then its other ratings, by name."""
    known = {name: value for name in DIMENSIONS if (value := getattr(record, name)) is not None}
    return (record.scores or {}) | known | (record.ratings or {})


def has_upset(labels: Iterable[str]) -> bool:
    return {"anger", "neutral"}.issubset(labels)


def rounded(values: dict[str, float]) -> dict[str, float]:
    return {name: round(value, DECIMALS) for name, value in values.items()}


def score_fields(labels: dict[str, float], ratings: dict[str, float]) -> dict[str, Any]:
    """The fields of a record that show the labels' probabilities and the ratings."""
    ratings = rounded(ratings)
    if not labels:
        return {"scores": ratings}
    emotion = max(labels, key=labels.__getitem__)
    scores = rounded(labels)
    dimensions = {name: ratings.pop(name) for name in DIMENSIONS if name in ratings}
    return dimensions | {
        "emotion": emotion,
        "confidence": scores[emotion],
        "scores": scores,
        "ratings": ratings or None,
    }


@dataclass(frozen=True)
class Legend:
    """`ratings` gives the range of each. `fields` names the optional fields that records have.

    Among them, `excerpts` says that the records are not about all of the recording.
    """

    labels: Sequence[str]
    ratings: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    tells_language: bool = False
    has_intervals: bool = False
    caveat: str | None = None
    fields: Sequence[str] = ()

    @property
    def peak_keys(self) -> list[str]:
        keys = [*self.labels, *self.ratings]
        return [UPSET, *keys] if has_upset(self.labels) else keys

    def columns(self, *, brief: bool = False) -> list[str]:
        """Of segments and predictions. A `brief` table is for reading, and leaves out detail."""
        columns = [
            "final" if "final" in self.fields else "file",
            *self._present("channel", "speaker", "role"),
            "start",
            "end",
            "status",
        ]
        if self.labels:
            columns += ["emotion", "confidence"]
        if self.tells_language:
            columns += ["language", "language_confidence"]
        elif "text_scores" in self.fields and not brief:
            columns.append("language")
        columns += self._of_ratings + self._present(UPSET)
        if not brief:
            columns += [f"scores.{label}" for label in self.labels] + self._of_intervals
        if "text_scores" in self.fields and not brief:
            columns += [f"{s}_scores.{label}" for s in ("voice", "text") for label in self.labels]
        columns += self._present("text")
        return columns if brief else [*columns, "error"]

    def summary_columns(self, sort: str | None = None, *, brief: bool = False) -> list[str]:
        """The peak that the rows are ranked by comes first, since it says where to listen."""
        columns = ["file", *self._present("channel", "speaker", "role")]
        if sort:
            columns += [*self._of_peak(sort, brief), "listen_at"]
        columns += ["status", "segments", "seconds", *self._present("coverage")]
        if self.labels:
            columns.append("emotion")
        columns += self._of_ratings
        if "valence" in self.ratings:
            columns.append("valence_change")
        if brief:
            if has_upset(self.labels) and sort != UPSET:
                columns.append(f"peaks.{UPSET}.score")
            return [*columns, "time"] if self.labels else columns
        columns += self._of_intervals
        columns += [f"{part}.{label}" for part in ("shares", "scores") for label in self.labels]
        columns += [name for key in self.peak_keys if key != sort for name in self._of_peak(key)]
        return [*columns, "error"]

    def _present(self, *names: str) -> list[str]:
        return [name for name in names if name in self.fields]

    @property
    def _of_intervals(self) -> list[str]:
        names = self.ratings if self.has_intervals else ()
        return [f"intervals.{name}.{end}" for name in names for end in ("low", "high")]

    @property
    def _of_ratings(self) -> list[str]:
        if not self.labels:
            return [f"scores.{name}" for name in self.ratings]
        return [name if name in DIMENSIONS else f"ratings.{name}" for name in self.ratings]

    def _of_peak(self, key: str, brief: bool = False) -> list[str]:
        more = self._present("channel", "speaker") + ([] if brief else self._present("text"))
        return [f"peaks.{key}.{name}" for name in ("score", "start", "end", *more)]
