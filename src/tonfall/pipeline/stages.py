"""The stages of a timeline, in order. Each takes segments and gives segments with more fields."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from tonfall.audio import Segment
from tonfall.pipeline.diarization import diarize
from tonfall.pipeline.normalisation import normalise, restrict_neutral
from tonfall.pipeline.options import Job
from tonfall.pipeline.scorer import Scorer, score
from tonfall.pipeline.smoothing import smooth
from tonfall.pipeline.spans import cut_at_turns, join_by_span, name_the_rest
from tonfall.pipeline.transcription import transcribe
from tonfall.pipeline.words import assign_roles, identify_languages, score_words
from tonfall.results import Party


def run_stages(
    segments: Iterable[Segment],
    job: Job,
    scorer: Scorer,
    jobs: int | None,
    totals: dict[Party, Segment],
) -> Iterable[Segment]:
    """From the VAD's segments to those that are reported. `totals` gets each party's sum.

    Scoring comes before diarization, so that no audio has to be kept until the speakers are known.
    """
    words = job.words
    diarizes = job.by_speaker and not job.names_speakers
    completes_names = job.by_speaker and job.names_some_speakers
    compares = (diarizes and job.most != 1) or completes_names
    embeds = compares or (job.by_speaker and bool(scorer.baseline))

    if job.turns is not None and not job.lines:
        segments = cut_at_turns(segments, job.turns)
    segments = score(segments, scorer, jobs, embeds=embeds, splits=compares and not job.lines)
    if job.lines and words.transcribe:  # A line may be longer than Whisper's window.
        segments = transcribe(segments, job.recording, words, jobs)
    if job.lines:
        segments = join_by_span(segments)
    if diarizes:
        segments = diarize(segments, job.fewest, job.most)
    if completes_names:
        segments = name_the_rest(segments)
    if words.use_text:
        lines = (replace(one, text=job.lines[one.span or 0].text) for one in segments)
        segments = identify_languages(lines, words.language)
    elif words.transcribe and not job.lines:
        segments = transcribe(segments, job.recording, words, jobs)
    if words:
        segments = assign_roles(score_words(segments, jobs), words.role)
    if job.by_speaker:
        segments = restrict_neutral(segments, scorer)
    segments = _add_up(segments, totals)
    if job.by_speaker:
        segments = normalise(segments, scorer.fitted)
    return segments if job.lines else smooth(segments)


def _add_up(segments: Iterable[Segment], totals: dict[Party, Segment]) -> Iterator[Segment]:
    """A summary pools the scores as they are before normalisation and smoothing."""
    for segment in segments:
        counted = replace(segment, text=None) if segment.text else segment
        for party in {Party(), Party.of(segment)}:
            totals[party] = totals[party] + counted if party in totals else counted
        yield segment
