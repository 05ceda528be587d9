"""The one type for a stretch of speech. Each stage of the pipeline fills in more of its fields."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from tonfall.runtime.arrays import Array, read_only

_EMPTY = read_only(np.zeros(0, np.float32))


class Extractor(Protocol):
    def extract(self, samples: Array, device: str) -> Array: ...


def _empty() -> Array:
    return _EMPTY


@dataclass(frozen=True, slots=True, eq=False)
class Segment:
    """Up to 8 s of speech as the VAD finds it, or several such segments added together.

    An array that no stage has filled in yet, or that is no longer needed, is empty.

    Attributes:
        start: Seconds from the beginning of the recording.
        end: Likewise.
        samples: Mono, at 16 kHz. They also hold the breaths around the speech.
        lead: The seconds by which the samples begin before `start`.
        frames: The VAD's results for the frames of the samples, if it has run on them.
        seconds: The length of the speech. In a sum, the pauses do not count.
        settled: No segment that the VAD finds later starts before this time.
        channel: From 1, where channels are scored apart.
        span: The index of the transcript line or clip that it lies in.
        device: Where its features are computed.
        known: The features that have been computed, by their front end.
        embedding: The speaker embedding.
        level: The standard deviation of the samples.
        parts: They take the segment's place if they turn out to have different speakers.
        outputs: What the model's head gives, as a mean over `seconds`. Later stages revise it.
        raw_outputs: The outputs without a neutral clip, normalisation or smoothing.
        neutral: The outputs for the speaker's neutral clip, until normalisation has used them.
        speaker: The speaker's name.
        text: The words, where they are scored too.
        language: Their language's code.
        text_outputs: What the text model gives for them, as a mean over `seconds`.
        role: The speaker's part in a service call.
    """

    start: float
    end: float
    samples: Array = field(default_factory=_empty)
    lead: float = 0.0
    frames: Array | None = None
    seconds: float = 0.0
    settled: float = 0.0
    channel: int | None = None
    span: int | None = None
    device: str = "cpu"
    known: dict[Any, Array] = field(default_factory=dict)
    embedding: Array = field(default_factory=_empty)
    level: float = 0.0
    parts: Sequence[Segment] = ()
    outputs: Array = field(default_factory=_empty)
    raw_outputs: Array = field(default_factory=_empty)
    neutral: Array | None = None
    speaker: str | None = None
    text: str | None = None
    language: str | None = None
    text_outputs: Array = field(default_factory=_empty)
    role: str | None = None

    def __post_init__(self) -> None:
        if not self.seconds:
            object.__setattr__(self, "seconds", self.end - self.start)

    def __add__(self, other: Segment) -> Segment:
        """Both as one, in which each counts by its length. This is the only way of pooling."""
        seconds = self.seconds + other.seconds

        def mean(own: Array, others: Array) -> Array:
            if not (own.size and others.size):
                return own if own.size else others
            return (own * self.seconds + others * other.seconds) / seconds

        return replace(
            self.without_audio(),
            start=min(self.start, other.start),
            end=max(self.end, other.end),
            seconds=seconds,
            embedding=mean(self.embedding, other.embedding),
            outputs=mean(self.outputs, other.outputs),
            raw_outputs=mean(self.raw_outputs, other.raw_outputs),
            neutral=None if other.neutral is None else self.neutral,
            text=" ".join(filter(None, [self.text, other.text])) or self.text,
            text_outputs=mean(self.text_outputs, other.text_outputs),
        )

    @property
    def origin(self) -> float:
        """The time of the first sample."""
        return self.start - self.lead

    def features(self, front_end: Extractor) -> Array:
        if front_end not in self.known and self.samples.size:
            self.known[front_end] = front_end.extract(self.samples, self.device)
        return self.known[front_end]

    def on(self, device: str) -> Segment:
        """A copy whose features are still to be computed, on `device`."""
        return replace(self, device=device, known={})

    def excerpt(self, start: float, end: float, samples: Array, **fields: Any) -> Segment:
        """Some of the speech, of the same channel, span and speaker."""
        fresh: dict[str, Any] = {"lead": 0.0, "frames": None, "seconds": 0.0, "known": {}}
        return replace(self, start=start, end=end, samples=samples, **fresh | fields)

    def without_audio(self, **fields: Any) -> Segment:
        """What is left is small enough to keep for a whole recording."""
        return replace(self, samples=_EMPTY, frames=None, known={}, **fields)


def pool(segments: Iterable[Segment]) -> Segment | None:
    """The sum of the segments, if there are any. It defines the result of a whole recording."""
    remaining = iter(segments)
    first = next(remaining, None)
    return first and sum(remaining, first)
