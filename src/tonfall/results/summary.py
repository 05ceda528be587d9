"""What a timeline adds up to, for each recording and each of its voices."""

import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tonfall.results.record import DIMENSIONS, Prediction, Voice
from tonfall.runtime.arrays import softmax

_DECIMALS = 6
_RESULT_FIELDS = ("emotion", "confidence", "scores", *DIMENSIONS, "ratings")


@dataclass(frozen=True, slots=True, kw_only=True)
class Summary(Prediction):
    """A recording, or one of its voices. `emotion` and `scores` are what `predict` makes of it.

    Attributes:
        segments: How many segments of speech it has.
        seconds: Their length in all.
        shares: The part of that time under each label.
        peaks: For each label, and each rating but valence, the segment that stands out most: its
            `score`, `start`, `end`, and its `speaker` or `channel`.
    """

    segments: int = 0
    seconds: float = 0.0
    shares: dict[str, float] | None = None
    peaks: dict[str, dict[str, Any]] | None = None


def summarise(segments: Iterable[Prediction]) -> list[Summary]:
    """Add up segments.

    Args:
        segments: A timeline, or records from any number of them. Loose records are pooled as they
            are, so their overall result includes any context and smoothing.

    Returns:
        For each recording a summary of the whole, then one for each channel or speaker.
    """
    if hasattr(segments, "summary"):
        return list(segments.summary())
    files: dict[str | None, list[Prediction]] = {}
    for segment in segments:
        files.setdefault(segment.file, []).append(segment)
    return [summary for records in files.values() for summary in summarise_recording(records, {})]


def summarise_recording(
    records: Sequence[Prediction], overall: Mapping[Voice, Prediction]
) -> list[Summary]:
    """`overall` holds the result of each voice's speech taken together, where it is known."""
    voices = {Voice(): list(records)}
    for record in records:
        if (voice := Voice(record.channel, record.speaker)) != Voice():
            voices.setdefault(voice, []).append(record)
    in_order = sorted(voices, key=lambda voice: voice.channel or 0)
    return [_summary(voice, voices[voice], overall.get(voice)) for voice in in_order]


def ranked(recordings: Iterable[Sequence[Summary]], key: str) -> list[Summary]:
    """The recording with the highest peak first, each followed by its voices in that order."""

    def rank(summary: Summary) -> float:
        return -summary.peaks[key]["score"] if summary.peaks else np.inf

    in_order = sorted(recordings, key=lambda rows: rank(rows[0]))
    return [row for whole, *voices in in_order for row in (whole, *sorted(voices, key=rank))]


def _summary(voice: Voice, records: Sequence[Prediction], overall: Prediction | None) -> Summary:
    error = next((record.error for record in records if record.error), None)
    spoken = [record for record in records if record.status == "ok"]
    summary = Summary(
        file=records[0].file,
        channel=voice.channel,
        speaker=voice.speaker,
        status="error" if error else "ok" if spoken else "no_speech",
        error=error,
    )
    if not spoken:
        return summary
    lengths = [(record.end or 0) - (record.start or 0) for record in spoken]
    overall = overall or _pooled(spoken, lengths)
    shares = {
        label: _mean([record.emotion == label for record in spoken], lengths)
        for label in overall.scores or ()
    }
    return replace(
        summary,
        **{name: getattr(overall, name) for name in _RESULT_FIELDS},
        start=min(record.start or 0.0 for record in spoken),
        end=max(record.end or 0.0 for record in spoken),
        segments=len(spoken),
        seconds=round(math.fsum(lengths), 3),
        shares=shares if overall.emotion else None,
        peaks=_peaks(spoken),
    )


def _values(record: Prediction) -> dict[str, float]:
    dimensions = {name: getattr(record, name) for name in DIMENSIONS}
    known = {name: value for name, value in dimensions.items() if value is not None}
    return (record.scores or {}) | known | (record.ratings or {})


def _peaks(spoken: Sequence[Prediction]) -> dict[str, dict[str, Any]]:
    values = list(map(_values, spoken))
    peaks = {}
    for key in values[0]:
        if key != "valence":
            scores = [one[key] for one in values]
            peak = spoken[scores.index(max(scores))]
            where = {name: getattr(peak, name) for name in ("start", "end", "speaker", "channel")}
            peaks[key] = {"score": max(scores)} | {k: v for k, v in where.items() if v is not None}
    return peaks


def _mean(values: Sequence[float], lengths: Sequence[float]) -> float:
    """Most summaries have few segments, on which NumPy's calls cost more than the sums."""
    return round(math.fsum(map(operator.mul, values, lengths)) / math.fsum(lengths), _DECIMALS)


def _pooled(spoken: Sequence[Prediction], lengths: Sequence[float]) -> Prediction:
    """As `predict` pools windows: the mean of the ratings, and of the labels' logits."""
    values, first = list(map(_values, spoken)), spoken[0]
    means = {key: _mean([one[key] for one in values], lengths) for key in values[0]}
    if first.emotion is None:
        return Prediction(scores=means)
    labels = list(first.scores or ())
    logits = np.log(np.array([[one[label] for label in labels] for one in values]).clip(1e-7))
    chances = softmax(np.average(logits, axis=0, weights=lengths)).round(_DECIMALS)
    return Prediction(
        emotion=labels[chances.argmax()],
        confidence=float(chances.max()),
        scores=dict(zip(labels, chances.tolist(), strict=True)),
        arousal=means.get("arousal"),
        valence=means.get("valence"),
        ratings=first.ratings and {name: means[name] for name in first.ratings},
    )
