"""From a caller's options to the job for each recording: its channels, speakers and spans."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

from tonfall.audio import Recording
from tonfall.errors import UsageError, unknown_name
from tonfall.io import Annotations, GivenSpans, Span
from tonfall.pipeline.words import Words

Channels = Literal["mix", "split"]
Speakers = Literal["auto", "none"] | int | GivenSpans | None

_COUNT = re.compile(r"(-?\d+)(?:\s*[-\N{EN DASH}]\s*(\d+))?")


@dataclass(frozen=True)
class Job:
    """The work on one recording. It names no file of spans, so any machine can do it.

    Attributes:
        split: Whether each channel is scored apart.
        by_speaker: Whether segments get speakers, and are normalised by them.
        fewest: The least number of speakers that diarization may find.
        most: The greatest, if there is one.
        turns: Who speaks when, in place of diarization.
        lines: A transcript. Each line gets a record.
        clips: Parts of the recording that are taken for recordings of their own.
        words: Whether its words are found and scored, and how.
    """

    recording: Recording = field(repr=False)
    split: bool = False
    by_speaker: bool = False
    fewest: int = 1
    most: int | None = None
    turns: Sequence[Span] | None = None
    lines: Sequence[Span] = ()
    clips: Sequence[Span] = ()
    words: Words = field(default_factory=Words)

    @property
    def spans(self) -> Sequence[Span]:
        return self.lines or self.clips

    @property
    def names_speakers(self) -> bool:
        """Whether channels, turns or lines say who speaks, so that no diarization is needed."""
        return self.split or self.turns is not None or any(line.speaker for line in self.lines)

    @property
    def names_some_speakers(self) -> bool:
        """Whether the transcript leaves out the speaker of some lines only."""
        return self.turns is None and len({bool(line.speaker) for line in self.lines}) > 1


def as_clips(*bounds: tuple[float | None, float | None]) -> list[Span]:
    """None is an open end. A single clip with two of them is just the recording."""
    if bounds == ((None, None),):
        return []
    return [Span(start or 0.0, math.inf if end is None else end) for start, end in bounds]


class Options:
    """Those of one call, for any number of recordings.

    Attributes:
        fields: The optional fields that the records have.
        files: Those that the turns and spans are read from.
    """

    def __init__(
        self,
        channels: str = "mix",
        speakers: Speakers = "none",
        spans: GivenSpans | None = None,
        words: Words | None = None,
    ) -> None:
        if channels not in get_args(Channels):
            raise unknown_name("way to treat channels", channels, get_args(Channels))
        word = str(speakers).lower() if isinstance(speakers, str | int | None) else ""
        self._split, self._by_speaker = channels == "split", word != "none"
        self._count = _speaker_count(word)
        if self._split and word not in ("auto", "none"):
            raise UsageError("Speakers come from split channels or from `speakers`, not both.")
        has_turns = not self._count and word not in ("auto", "none")
        self._turns = Annotations(speakers, only_rttm=True) if has_turns else None  # type: ignore[arg-type]
        self._lines = None if spans is None else Annotations(spans)
        self.words = Words() if words is None else words
        if self.words.use_text and not self._lines:
            raise UsageError("--use-text scores the words of a transcript. Give it with --spans.")
        if self.words.role and not (self._by_speaker or self._split):
            raise UsageError("--role needs speakers. Leave out --speakers none.")
        present = {
            "channel": self._split or (self._lines and self._lines.names_channels),
            "speaker": self._lines or (self._by_speaker and not self._split),
            "text": self._lines or self.words,
            "coverage": self._lines,
            "text_scores": self.words,
            "role": self.words and (self._by_speaker or self._lines or self._split),
            "excerpts": self._lines or self.words.role,
        }
        self.fields = [name for name in present if present[name]]
        self.files: list[Path] = [
            file for given in (self._turns, self._lines) if given for file in given.files
        ]

    def job(self, recording: Recording, clips: Sequence[Span] = (), *, alone: bool = True) -> Job:
        """`alone` says that the call has no other recording.

        Raises:
            UsageError: If there are no turns or spans for this recording.
        """
        if clips and self._split:
            raise UsageError("A corpus's spans are scored with their channels mixed.")
        turns = self._turns.spans_of(recording.name, alone=alone) if self._turns else None
        lines = self._lines.spans_of(recording.name, alone=alone) if self._lines else []
        if self._lines and not lines:
            raise UsageError("The list of spans is empty. Leave it out, or give at least one.")
        if self._split and not all(line.channel for line in lines):
            raise UsageError(
                "Each span gets one record, from all channels unless it names its `channel`. "
                "Leave the channels mixed."
            )
        if self.words.use_text and not any(line.text for line in lines):
            raise UsageError(f"The lines for {recording.name or 'the audio'} have no text to use.")
        fewest, most = self._count or (1, None)
        split = self._split and not lines
        return Job(
            recording, split, self._by_speaker, fewest, most, turns, lines, clips, self.words
        )


def _speaker_count(word: str) -> tuple[int, int] | None:
    """The fewest and the most speakers, if `word` is a number or a range such as 2-4."""
    if not (match := _COUNT.fullmatch(word)):
        return None
    fewest, most = int(match[1]), int(match[2] or match[1])
    if not 1 <= fewest <= most:
        raise UsageError(
            f"The number of speakers must be at least 1, or a range such as 2-4, not {word}."
        )
    return fewest, most
