"""The first stage: a recording to segments of speech, by channel or within given spans."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tonfall.audio import RATE, Segment, Segmenter
from tonfall.audio.channels import has_party_per_channel, mix, without_crosstalk
from tonfall.audio.decode import Bounds, cut_spans
from tonfall.audio.recording import Decoding
from tonfall.audio.vad import marking_last
from tonfall.errors import TonfallError, UsageError
from tonfall.io import Span, fit_to_recording
from tonfall.pipeline.options import Job
from tonfall.pipeline.spans import Turns
from tonfall.runtime.arrays import Array

# In seconds. A transcript's edges are rough, so speech this near to a line counts as covered.
_ROUGH_EDGE = 0.25


class Vad(Iterable[Segment]):
    """Decodes a job's recording once, and finds the speech that the job asks for.

    Attributes:
        job: The job as it fits the recording: its channels at once, and its times in the end.
        error: Why the recording could not be read to its end, or the job does not fit it.
        coverage: In the end, the share of all speech that lies within the transcript's lines.
    """

    def __init__(self, job: Job, jobs: int | None, *, measures_coverage: bool = False) -> None:
        self._audio, self._measures_coverage = Decoding(job.recording, jobs), measures_coverage
        self.job = _with_speakers_of_lines(job, self._audio) if job.lines else job
        self._splits_parties = _is_split_by_party(job, self._audio)
        if self._splits_parties:
            self.job = replace(job, split=True)
        self.error: TonfallError | None = None
        self.coverage: float | None = None

    @property
    def duration(self) -> float:
        return self._audio.duration

    @property
    def channels(self) -> list[int | None]:
        """Those that get a record even without speech."""
        if self._splits_parties:
            return []
        return list(range(1, self._audio.channels + 1)) if self.job.split else [None]

    @property
    def is_refused(self) -> bool:
        return isinstance(self.error, UsageError)

    def __iter__(self) -> Iterator[Segment]:
        job = self.job
        yield from self._in_spans() if job.spans else self._everywhere()
        self.error = self._audio.error
        if not self.error:
            try:
                self.job = _fitted(job, self._audio)
            except UsageError as error:
                self.error = UsageError(f"{job.recording.name or 'The audio'}: {error}")

    def _everywhere(self) -> Iterator[Segment]:
        audio, split = self._audio, self.job.split
        blocks = without_crosstalk(audio) if split else (block[None] for block in mix(audio))
        segmentation = Segmentation(split=split)
        for block, last in marking_last(blocks):
            for segment in segmentation.push(block, last=last):
                speaker = str(segment.channel) if self._splits_parties else None
                yield replace(segment, speaker=speaker) if speaker else segment

    def _in_spans(self) -> Iterator[Segment]:
        given = self.job.spans
        whole = [Span(0, math.inf)] if self.job.lines and self._measures_coverage else []
        spans, speech = [*given, *whole], []
        bounds = [(span.start, span.end) for span in spans]
        for segment in segments_in_spans(read_parts(self._audio, spans), bounds):
            span = spans[index := segment.span or 0]
            if index < len(given):
                yield replace(segment, channel=span.channel, speaker=span.speaker)
            else:
                speech.append(Span(segment.start, segment.end))
        if whole:
            self.coverage = _coverage(speech, given)


class Segmentation:
    """Takes (channels, samples) blocks, from a file or as they arrive."""

    def __init__(self, *, split: bool = False) -> None:
        self._split = split
        # For each channel, its segmenter and the time at which that began.
        self._lanes: list[tuple[Segmenter, float]] = []
        self._samples = 0

    @property
    def settled(self) -> float:
        times = (began + segmenter.settled for segmenter, began in self._lanes)
        return min(times, default=self._samples / RATE)

    def push(self, block: Array, *, last: bool = False) -> list[Segment]:
        """The segments that a block completes. `last` ends those still open; more may follow."""
        settled, segments = self.settled, []
        while len(self._lanes) < len(block):
            self._lanes.append((Segmenter(), self._samples / RATE))
        for index, (segmenter, began) in enumerate(self._lanes):
            samples = block[index] if index < len(block) else np.zeros_like(block[0])
            channel = index + 1 if self._split else None
            for segment in segmenter.push(samples, last=last):
                segments.append(_later(segment, began, channel=channel, settled=settled))
        self._samples += block.shape[1]
        if last:
            self._lanes = []
        return segments

    def open_segment(self) -> Segment | None:
        """The first channel's speech that no pause has ended yet."""
        for segmenter, began in self._lanes[:1]:
            if segment := segmenter.open_segment():
                return _later(segment, began)
        return None


def read_parts(audio: Decoding, spans: Sequence[Span]) -> Iterator[tuple[int, Array, bool]]:
    """Like `read_spans`, from each span's channel, or without one from all of them mixed."""
    bounds = [(span.start, span.end) for span in spans]
    if not any(span.channel for span in spans):
        return cut_spans(mix(audio), bounds)
    parts = cut_spans(without_crosstalk(audio), bounds)
    return ((index, _channel(block, spans[index].channel), last) for index, block, last in parts)


def segments_in_spans(
    parts: Iterable[tuple[int, Array, bool]], spans: Sequence[Bounds]
) -> Iterator[Segment]:
    """The speech in what `read_spans` gives. Each span is taken as a clip of its own."""
    segmenters: dict[int, Segmenter] = {}
    for index, block, last in parts:
        segmenter = segmenters.pop(index, None) or Segmenter()
        for segment in segmenter.push(block, last=last):
            yield _later(segment, spans[index][0] or 0, span=index)
        if not last:
            segmenters[index] = segmenter


def _later(segment: Segment, seconds: float, **fields: Any) -> Segment:
    return replace(segment, start=segment.start + seconds, end=segment.end + seconds, **fields)


def _is_split_by_party(job: Job, audio: Decoding) -> bool:
    """Whether the channels can take the place of speaker diarization."""
    if not job.by_speaker or job.names_speakers or job.spans:
        return False
    channels = len(next(audio.peek(), ()))
    fits = max(2, job.fewest) <= channels <= (job.most or channels)
    return fits and has_party_per_channel(audio.peek())


def _with_speakers_of_lines(job: Job, audio: Decoding) -> Job:
    """A line without a speaker takes that of the turns, or else is named after its channel."""
    turns, channels = Turns(job.turns or ()), {line.channel for line in job.lines} - {None}
    names = {channel: f"channel {channel}" for channel in channels if len(channels) > 1}
    # A call that was mixed down after it was transcribed has one channel for all lines.
    is_mono = bool(channels) and len(next(audio.peek(), ())) == 1
    lines = [
        line._replace(
            speaker=line.speaker or turns.main(line) or names.get(line.channel),
            channel=None if is_mono else line.channel,
        )
        for line in job.lines
    ]
    return replace(job, lines=lines)


def _fitted(job: Job, audio: Decoding) -> Job:
    """The one check that turns and lines belong to a recording of this length."""
    if (channel := max((line.channel or 0 for line in job.lines), default=0)) > audio.channels:
        raise UsageError(
            f"A line is on channel {channel}, but the recording has {audio.channels}. Check that "
            "the transcript is this recording's."
        )
    if job.turns and not job.lines:
        fit_to_recording(job.turns, audio.duration)
    return replace(job, lines=fit_to_recording(job.lines, audio.duration)) if job.lines else job


def _coverage(speech: Sequence[Span], lines: Sequence[Span]) -> float:
    widened = Turns(Span(line.start - _ROUGH_EDGE, line.end + _ROUGH_EDGE) for line in lines)
    covered = sum(widened.seconds(part).get(None, 0) for part in speech)
    return round(covered / sum(part.end - part.start for part in speech), 3) if speech else 1.0


def _channel(block: Array, channel: int | None) -> Array:
    """One channel of a block, or without that the mean of all."""
    block = np.atleast_2d(block)
    return block[channel - 1] if channel and channel <= len(block) else block.mean(axis=0)
