"""What a timeline adds up to, for each recording and each of its speakers."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from tonfall.results.record import Prediction


@dataclass(frozen=True, slots=True, kw_only=True)
class Summary(Prediction):
    """`seconds` of speech in so many `segments`. `scores` is their mean, by length.

    `shares` is the part of that time under each label, and `emotion` has the largest.
    """

    segments: int = 0
    seconds: float = 0.0
    shares: dict[str, float] | None = None


@dataclass
class _Total:
    segments: int = 0
    seconds: float = 0.0
    start: float | None = None
    end: float | None = None
    error: str | None = None
    scores: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    times: dict[str, float] = field(default_factory=lambda: defaultdict(float))

    def add(self, segment: Prediction) -> None:
        self.error = self.error or segment.error
        if segment.start is None or segment.end is None or segment.scores is None:
            return
        seconds = segment.end - segment.start
        self.segments += 1
        self.seconds += seconds
        self.start = segment.start if self.start is None else min(self.start, segment.start)
        self.end = max(self.end or 0, segment.end)
        for label, score in segment.scores.items():
            self.scores[label] += score * seconds
            if segment.emotion is not None:
                self.times[label] += seconds * (label == segment.emotion)

    def summary(self, file: str | None, channel: int | None, speaker: str | None) -> Summary:
        return Summary(
            file=file,
            channel=channel,
            speaker=speaker,
            start=self.start,
            end=self.end,
            status="error" if self.error else "ok" if self.segments else "no_speech",
            emotion=max(self.times, key=self.times.__getitem__, default=None),
            scores=self._per_second(self.scores),
            error=self.error,
            segments=self.segments,
            seconds=round(self.seconds, 3),
            shares=self._per_second(self.times),
        )

    def _per_second(self, sums: dict[str, float]) -> dict[str, float] | None:
        return {label: round(total / self.seconds, 6) for label, total in sums.items()} or None


class Tally:
    """Adds segments up as they pass, without keeping them."""

    def __init__(self) -> None:
        self._files: dict[str | None, dict[tuple[int | None, str | None], _Total]] = {}

    def add(self, segment: Prediction) -> Prediction:
        voices = self._files.setdefault(segment.file, defaultdict(_Total))
        for voice in dict.fromkeys([(None, None), (segment.channel, segment.speaker)]):
            voices[voice].add(segment)
        return segment

    def summaries(self) -> list[Summary]:
        return [
            voices[voice].summary(file, *voice)
            for file, voices in self._files.items()
            for voice in sorted(voices, key=lambda voice: voice[0] or 0)
        ]


def summarise(segments: Iterable[Prediction]) -> list[Summary]:
    """For each recording a summary of the whole, then one for each channel or speaker."""
    tally = Tally()
    for segment in segments:
        tally.add(segment)
    return tally.summaries()
