"""The stage that gives each segment its words. It decodes the recording a second time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from tonfall.audio import RATE, Recording, Segment
from tonfall.audio.recording import Decoding
from tonfall.io import Span
from tonfall.pipeline.vad import read_parts
from tonfall.pipeline.words import Words
from tonfall.results import Party
from tonfall.runtime.arrays import Array
from tonfall.runtime.parallel import job_count, ordered_map
from tonfall.text.transcriber import GAP, WINDOW, WORKERS, Window

# In seconds. The VAD's edges are tight, and a word may begin or fade outside them.
_MARGIN = 0.12
# A speaker's language is settled from this probability on. Until then, one that somebody else in
# the recording speaks counts this many times.
_SURE, _SHARED_LANGUAGE = 0.6, 20


class Transcription:
    """The state of one recording or stream: the languages that its speakers turned out to have."""

    def __init__(self, words: Words) -> None:
        self._transcriber, self._given = words.transcriber, words.language
        self._languages: dict[Party, str] = {}

    def start(self, party: Party, clips: Sequence[Array]) -> tuple[Window, str]:
        """The clips as a window, and their language. Call it in order, from one thread."""
        window = Window(clips)
        if language := self._given or self._languages.get(party):
            return window, language
        window, spoken = self._transcriber.encode(clips), set(self._languages.values())
        odds = {
            language: probability * (_SHARED_LANGUAGE if language in spoken else 1)
            for language, probability in self._transcriber.languages(window).items()
        }
        language = max(odds, key=odds.__getitem__)
        if odds[language] > _SURE * sum(odds.values()):
            self._languages[party] = language
        return window, language

    def of_segment(self, segment: Segment) -> Segment:
        """For a stream, whose segments cannot wait for others."""
        window, language = self.start(Party.of(segment), [segment.samples])
        (text,) = self._transcriber.texts(window, language)
        return replace(segment, text=text, language=language)


def transcribe(
    segments: Iterable[Segment], recording: Recording, words: Words, jobs: int | None
) -> list[Segment]:
    """A window holds one speaker's segments only, so that no word can go to another speaker."""
    segments, transcription = list(segments), Transcription(words)
    started = (
        (list(clips), *transcription.start(party, list(clips.values())))
        for party, clips in _windows(segments, recording)
    )

    def finish(work: tuple[list[int], Window, str]) -> list[tuple[int, Segment]]:
        indices, window, language = work
        texts = zip(indices, words.transcriber.texts(window, language), strict=True)
        return [(i, replace(segments[i], text=text, language=language)) for i, text in texts]

    # With few windows ahead, the progress of decoding is that of the transcription.
    finished = ordered_map(finish, started, jobs=min(job_count(jobs), WORKERS), ahead=2)
    done = dict(pair for pairs in finished for pair in pairs)
    return [done.get(index, segment) for index, segment in enumerate(segments)]


def _windows(
    segments: Sequence[Segment], recording: Recording
) -> Iterator[tuple[Party, dict[int, Array]]]:
    """Each speaker's samples by their segment's index, as many at a time as fit a window."""
    blocks: dict[int, list[Array]] = defaultdict(list)
    waiting: dict[Party, dict[int, Array]] = defaultdict(dict)

    def seconds(party: Party) -> float:
        return sum(len(clip) / RATE + GAP for clip in waiting[party].values())

    for index, block, last in read_parts(Decoding(recording), _spans(segments)):
        blocks[index].append(block)
        if last and len(clip := np.concatenate(blocks.pop(index))):
            party = Party.of(segments[index])
            if seconds(party) + len(clip) / RATE + GAP > WINDOW:
                yield party, waiting.pop(party)
            waiting[party][index] = clip
    # The longest speech tells its language best, and so helps with the others.
    for party in sorted(waiting, key=seconds, reverse=True):
        yield party, waiting[party]


def _spans(segments: Sequence[Segment]) -> list[Span]:
    """With a margin, except towards a neighbour that nearly touches."""
    spans = [Span(max(0, s.start - _MARGIN), s.end + _MARGIN, channel=s.channel) for s in segments]
    latest: dict[int | None, int] = {}
    for index in sorted(range(len(segments)), key=lambda index: segments[index].start):
        segment = segments[index]
        before, latest[segment.channel] = latest.get(segment.channel), index
        if before is not None and 0 <= (gap := segment.start - segments[before].end) < 2 * _MARGIN:
            spans[before] = spans[before]._replace(end=segment.start - gap / 2)
            spans[index] = spans[index]._replace(start=segment.start - gap / 2)
    return spans
