"""Live audio to results as the speech goes on. The final ones are the timeline's segments."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from tonfall.audio import RATE, Segment, pool
from tonfall.audio.resample import Resampler
from tonfall.audio.sources import Chunk, ChunkDecoder
from tonfall.errors import UsageError
from tonfall.pipeline.scorer import Scorer
from tonfall.pipeline.smoothing import Smoother
from tonfall.pipeline.transcription import Transcription
from tonfall.pipeline.vad import Segmentation
from tonfall.pipeline.words import Words, score_words
from tonfall.results import Update
from tonfall.results.peaks import upset_now

# Work is done in fixed steps, so tiny chunks cost little and no result depends on their size.
STEP_SECONDS = 0.256
_STEPS_PER_INTERIM = 3
_INTERIM_SAMPLES = round(2.5 * RATE)
_REMEMBERED_SEGMENTS = 40


class Flushed(list[Update]):
    """The segments that `Stream.flush` completes.

    Attributes:
        turn: One record for all speech since the flush before, with `upset` over the stream's
            latest speech. Without speech, its status is `no_speech`.
    """

    def __init__(self, segments: Iterable[Update], turn: Update) -> None:
        super().__init__(segments)
        self.turn = turn


class Stream:
    """One live mono signal, from `Model.open_stream`. Use it from one thread at a time."""

    def __init__(
        self,
        scorer: Scorer,
        rate: int,
        encoding: str,
        words: Words,
        *,
        interim: bool,
        one_speaker: bool,
    ) -> None:
        self._decoder, self._resampler = ChunkDecoder(encoding), Resampler(rate)
        scorer.prepare()
        words.prepare()
        self._transcription = Transcription(words) if words else None
        self._scorer, self._interim, self._one_speaker = scorer, interim, one_speaker
        self._step = round(rate * STEP_SECONDS)
        self._segmentation, self._smoother = Segmentation(), Smoother()
        self._past: deque[Segment] = deque(maxlen=_REMEMBERED_SEGMENTS)
        self._reported: deque[Update] = deque(maxlen=_REMEMBERED_SEGMENTS)
        self._turn: Segment | None = None
        self._pending = np.zeros(0, np.float32)
        self._steps_to_interim = 0
        self._reported_end = 0.0
        self._finished = False

    def push(self, chunk: Chunk) -> list[Update]:
        """Take more audio.

        Args:
            chunk: Bytes in the stream's encoding, or an array, of any length.

        Returns:
            The results that it completes.

        Raises:
            AudioError: If it is not raw audio.
            UsageError: If the stream has finished.
        """
        if self._finished:
            raise UsageError("This stream has finished. Start a new one.")
        samples = np.concatenate([self._pending, self._decoder.samples(chunk)])
        whole = len(samples) - len(samples) % self._step
        self._pending = samples[whole:].copy()
        updates = []
        for step in samples[:whole].reshape(-1, 1, self._step):
            segments = self._segmentation.push(self._resampler.push(step))
            updates += self._finals(segments, self._segmentation.settled) + self._interims()
        return updates

    def flush(self) -> Flushed:
        """End the turn without waiting for a pause, and give its segments. The stream goes on."""
        rest = np.hstack([self._resampler.push(self._pending[None]), self._resampler.flush()])
        self._pending, self._resampler = self._pending[:0], Resampler(self._resampler.rate)
        finals = self._finals(self._segmentation.push(rest, last=True), np.inf)
        turn = self._update(self._turn, final=True)
        if turn.scores:
            turn = self._with_upset(turn)
        self._smoother, self._turn = Smoother(), None
        return Flushed(finals, turn)

    def finish(self) -> list[Update]:
        """The remaining segments, or a `no_speech` record if the stream had none at all."""
        if self._finished:
            return []
        finals, self._finished = list(self.flush()), True
        return finals if self._past else [self._update(None, final=True)]

    def follow(self, chunks: Iterable[Chunk]) -> Iterator[Update]:
        """Push each chunk, then finish.

        Args:
            chunks: As for `push`.

        Returns:
            The results, as they come.

        Raises:
            AudioError: As for `push`.
            UsageError: Likewise.
        """
        for chunk in chunks:
            yield from self.push(chunk)
        yield from self.finish()

    def _finals(self, segments: list[Segment], settled: float) -> list[Update]:
        for segment in segments:
            if self._transcription:
                (segment,) = score_words([self._transcription.of_segment(segment)], 1)
            scored = self._scorer.score(segment.on(self._scorer.device))
            self._smoother.add(self._with_past(scored))
            self._past.append(scored)
        return list(map(self._report, self._smoother.release(settled)))

    def _report(self, scored: Segment) -> Update:
        # Pooled traits count all of the speaker's seconds, of which the turn has only its own.
        self._turn = pool(filter(None, [self._turn, replace(scored, seconds=0)]))
        self._reported.append(update := self._update(scored, final=True))
        return self._with_upset(update) if self._one_speaker else update

    def _with_upset(self, update: Update) -> Update:
        return replace(update, upset=upset_now(list(self._reported)))

    def _interims(self) -> list[Update]:
        self._steps_to_interim -= 1
        if not self._interim or self._steps_to_interim > 0:
            return []
        segment = self._segmentation.open_segment()
        if segment is None or segment.end <= self._reported_end:
            return []
        self._steps_to_interim, self._reported_end = _STEPS_PER_INTERIM, segment.end
        recent = replace(segment, samples=segment.samples[-_INTERIM_SAMPLES:])
        latest = self._scorer.score(recent.on(self._scorer.device))
        return [self._update(self._with_past(latest), final=False)]

    def _with_past(self, scored: Segment) -> Segment:
        if not self._one_speaker:
            return scored
        return self._scorer.fitted.normalise([*self._past, scored])[-1]

    def _update(self, scored: Segment | None, *, final: bool) -> Update:
        speaker = "1" if self._one_speaker and scored else None
        record = self._scorer.fitted.record(scored, speaker=speaker)
        return Update(**record.to_dict(), anger_log_odds=record.anger_log_odds, final=final)
