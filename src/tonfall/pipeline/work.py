"""What is done with one recording: a timeline, a prediction or an embedding.

Each function takes the scorer, the job and the number of cores. Audio that cannot be read, and
times that do not fit it, become the result's `error`.
"""

import functools
import math
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from tonfall.audio import Segment
from tonfall.encoder.front_ends import EncoderFeatures
from tonfall.errors import TonfallError
from tonfall.pipeline.normalisation import restrict_neutral
from tonfall.pipeline.options import Job
from tonfall.pipeline.scorer import Scorer, score
from tonfall.pipeline.stages import run_stages
from tonfall.pipeline.transcription import transcribe
from tonfall.pipeline.vad import Vad
from tonfall.pipeline.words import score_words
from tonfall.results import Party, Prediction
from tonfall.results.record import Embedding
from tonfall.results.result import Result
from tonfall.results.summary import summarise_recording
from tonfall.runtime.arrays import Array
from tonfall.runtime.parallel import ordered_map

PROJECTION = Path(__file__).parents[1] / "encoder" / "embedding.safetensors"
EMBEDDING_SIZE = 512


def timeline(scorer: Scorer, job: Job, jobs: int | None) -> Result:
    """Without speakers, lines and words, each record comes as soon as its audio is read."""
    result = Result()
    records = functools.partial(_timeline_records, scorer, job, jobs, result)
    waits = job.by_speaker or job.lines or job.words
    result.records = list(records()) if waits else _OnDemand(records)
    return result


def predict(scorer: Scorer, job: Job, jobs: int | None) -> Result:
    job.words.prepare()
    vad, compares = Vad(job, jobs), job.split and bool(scorer.baseline)
    segments: Iterable[Segment] = score(vad, scorer, jobs, embeds=compares)
    if compares:
        segments = restrict_neutral(segments, scorer)
    if job.words:
        segments = score_words(transcribe(segments, job.recording, job.words, jobs), jobs)
    pools, name = _pools(segments, vad), job.recording.name
    if vad.error:
        return Result([Prediction.failed(name, vad.error)] * len(job.spans or [0]), error=vad.error)
    return Result(
        [
            scorer.fitted.record(pooled, file=name, channel=key if job.split else None)
            for key, pooled in pools.items()
        ]
    )


def embed(scorer: Scorer, job: Job, jobs: int | None) -> Result:
    """The vectors are a projection of the small encoder's features, whatever the model."""

    def encode(segment: Segment) -> Segment:
        features = segment.on(scorer.device).features(EncoderFeatures())
        return segment.without_audio(outputs=features.astype(np.float64))

    vad, records = Vad(job, jobs), []
    for key, pooled in _pools(ordered_map(encode, vad, jobs=jobs), vad).items():
        record = Embedding(file=job.recording.name, status="no_speech")
        if vad.error:
            record = Embedding.failed(record.file, vad.error)
        elif pooled:
            start, end = round(pooled.start, 3), round(pooled.end, 3)
            record = Embedding(file=record.file, start=start, end=end, embedding=_project(pooled))
        if key is not None:
            start, end, *_ = vad.job.spans[key]
            record = replace(record, start=start, end=record.end if end == math.inf else end)
        records.append(record)
    return Result(records, error=vad.error)


def _timeline_records(
    scorer: Scorer, job: Job, jobs: int | None, result: Result
) -> Iterator[Prediction]:
    """The rest of `result` is filled in as the records come."""
    scorer.prepare()
    job.words.prepare()
    vad, records = Vad(job, jobs, measures_coverage=True), []
    totals: dict[Party, Segment] = {}
    segments = run_stages(vad, vad.job, scorer, jobs, totals)
    for record in (_of_lines if job.lines else _of_segments)(segments, vad, scorer):
        result.duration = vad.duration
        records.append(record)
        yield record
    result.duration, result.error = vad.duration, vad.error
    if not (records or vad.error):
        result.error = TonfallError(
            f"{job.recording.name or 'The audio'}: no speaker is clearly the {job.words.role}, so "
            "nobody is shown. Leave out --role to see all speakers."
        )
    if result.error:
        records.append(Prediction.failed(job.recording.name, result.error))
        yield records[-1]
    overall = {party: scorer.fitted.record(total) for party, total in totals.items()}
    whole, *parties = summarise_recording(records, overall)
    result.summaries = [replace(whole, coverage=vad.coverage), *parties]


def _of_segments(segments: Iterable[Segment], vad: Vad, scorer: Scorer) -> Iterator[Prediction]:
    """A record for each segment, and then one for each channel without speech."""
    name, spoken = vad.job.recording.name, set()
    if vad.job.turns is not None:
        segments = list(segments)
    for segment in () if vad.is_refused else segments:
        spoken.add(segment.channel)
        yield scorer.fitted.record(segment, file=name, **Party.of(segment)._asdict())
    for channel in vad.channels:
        if channel not in spoken and not vad.error and not vad.job.words.role:
            yield scorer.fitted.record(None, file=name, channel=channel)


def _of_lines(segments: Iterable[Segment], vad: Vad, scorer: Scorer) -> Iterator[Prediction]:
    """Exactly one record for each line, or each of the chosen role, in the order given."""
    by_line = {segment.span: segment for segment in segments}
    for index, line in enumerate(() if vad.is_refused else vad.job.lines):
        segment = by_line.get(index)
        if vad.job.words.role and not segment:
            continue
        if vad.error and line.end > vad.duration:  # The damage is in this line or before it.
            if not segment:
                continue
            line = line._replace(end=vad.duration)
        line = line._replace(speaker=segment.speaker if segment else line.speaker)
        if vad.job.words.transcribe:
            line = line._replace(text=segment.text if segment else None)
        yield scorer.fitted.record(segment, file=vad.job.recording.name, **line._asdict())


def _pools(segments: Iterable[Segment], vad: Vad) -> dict[int | None, Segment | None]:
    """The sum of the segments of each span by its index, or else of each channel."""
    pools: dict[int | None, Segment] = {}
    for segment in segments:
        key = segment.span if vad.job.spans else segment.channel
        pools[key] = pools[key] + segment if key in pools else segment
    return {key: pools.get(key) for key in range(len(vad.job.spans)) or vad.channels}


def _project(pooled: Segment) -> Array:
    stored = _projection()
    standard = (pooled.outputs.astype(np.float32) - stored["mean"]) / stored["spread"]
    return standard @ stored["projection"]


@functools.cache
def _projection() -> dict[str, Array]:
    stored = load_file(PROJECTION)
    return stored | {"projection": stored["projection"] * stored["steps"]}


class _OnDemand(Iterable[Prediction]):
    """Records that are made when the first reader asks for them, and kept for the others."""

    def __init__(self, make: Callable[[], Iterator[Prediction]]) -> None:
        self._make = make
        self._made: list[Prediction] = []
        self._remaining: Iterator[Prediction] | None = None
        self._lock = threading.Lock()

    def __iter__(self) -> Iterator[Prediction]:
        index = 0
        while record := self._at(index):
            yield record
            index += 1

    def _at(self, index: int) -> Prediction | None:
        with self._lock:
            if self._remaining is None:
                self._made, self._remaining = [], self._make()
            try:
                while len(self._made) <= index and (record := next(self._remaining, None)):
                    self._made.append(record)
            except BaseException:
                # After an interruption, the next reader starts again and never sees only a part.
                self._remaining = None
                raise
            return self._made[index] if index < len(self._made) else None
